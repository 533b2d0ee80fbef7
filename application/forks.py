"""Surviving `fork`, which copies locks and connections but not the threads that use them."""

import os
import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class ForkHooks(Generic[T]):
    """Calls methods of every live object that was added, around each fork. Make one per class."""

    def __init__(
        self,
        *,
        child: Callable[[T], None],
        before: Callable[[T], None] = lambda _: None,
        parent: Callable[[T], None] = lambda _: None,
    ) -> None:
        self._members: list[weakref.ref[T]] = []
        self._forking: list[T] = []
        self._before = before
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._begin,
                after_in_parent=lambda: self._end(parent),
                after_in_child=lambda: self._end(child),
            )

    def add(self, member: T) -> None:
        self._members.append(weakref.ref(member, self._members.remove))

    def _begin(self) -> None:
        members = [member for ref in self._members[:] if (member := ref()) is not None]
        for member in members:
            self._before(member)
        self._forking = members

    def _end(self, hook: Callable[[T], None]) -> None:
        members, self._forking = self._forking, []
        for member in members:
            hook(member)
