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
    def __init__(self, size: int, on_free: Callable[[], object]) -> None:
        self._size = size
        self._free = anyio.Semaphore(size, fast_acquire=True)
        self._on_free = on_free
        self.at_rest = 0
        self.is_closed = False

    @property
    def in_use(self) -> int:
        return self._size - self._free.value

    async def take(self) -> None:
        """Once closed, it waits to be cancelled: a call begun now might be cut off as unknown."""
        await self._free.acquire()
        if self.is_closed:
            self.give_back()
            with self.resting():
                await anyio.sleep_forever()

    def give_back(self) -> None:
        self._free.release()
        self._on_free()

    @contextmanager
    def resting(self) -> Iterator[None]:
        self.at_rest += 1
        self._on_free()
        try:
            yield
        finally:
            self.at_rest -= 1
