"""What the stores share: one connection that writes, a few that read, and their care at a fork."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from botledger.application.forks import ForkHooks

READERS = 4


class Lockable(Protocol):
    lock: threading.Lock

    def close(self) -> None: ...


C = TypeVar("C", bound=Lockable)


class Pool(ABC, Generic[C]):
    """Readers have connections of their own, so that a long read never delays a commit."""

    def __init__(self, writer: C, reader: Callable[[], C] | None) -> None:
        """With no way to make a `reader`, the one connection does everything."""
        self._writer = writer
        self._lookout = reader() if reader else writer
        self._readers = [reader() for _ in range(READERS)] if reader else []
        self._connections = [writer, self._lookout, *self._readers] if reader else [writer]
        _FORKS.add(self)

    def close(self) -> None:
        for connection in self._connections:
            with connection.lock:
                connection.close()

    def _reader(self) -> C:
        idle = (reader for reader in self._readers if not reader.lock.locked())
        return next(idle, self._connections[-1])

    def _before_fork(self) -> None:
        for connection in self._connections:
            connection.lock.acquire()

    def _after_fork(self) -> None:
        for connection in self._connections:
            connection.lock.release()

    def _in_child(self) -> None:
        self._disown()
        self._after_fork()

    @abstractmethod
    def _disown(self) -> None:
        """In a forked child: let go of what is the parent's, without disturbing it."""


_FORKS: ForkHooks[Pool[Any]] = ForkHooks(
    before=lambda pool: pool._before_fork(), parent=Pool._after_fork, child=Pool._in_child
)
