"""A bound on concurrent calls, which work gives back whenever it has to wait."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio


class Slots:
    """No bound at all: for work that its caller awaits, and so bounds."""

    async def take(self) -> None:
        pass

    def give_back(self) -> None:
        pass

    @contextmanager
    def resting(self) -> Iterator[None]:
        """Around a wait for budget or for a back-off."""
        yield


UNBOUNDED = Slots()


class BoundedSlots(Slots):
    def __init__(self, size: int, on_rest: Callable[[], object]) -> None:
        self._free = anyio.Semaphore(size, fast_acquire=True)
        self._on_rest = on_rest
        self.at_rest = 0

    async def take(self) -> None:
        await self._free.acquire()

    def give_back(self) -> None:
        self._free.release()

    @contextmanager
    def resting(self) -> Iterator[None]:
        self.at_rest += 1
        self._on_rest()
        try:
            yield
        finally:
            self.at_rest -= 1
