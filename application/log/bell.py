"""Waking a task from another thread."""

from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.lowlevel import EventLoopToken, current_token


def call_soon(token: EventLoopToken, function: Callable[[], object]) -> None:
    """Run a function in an event loop. If that loop has ended, nobody is left to tell."""
    with suppress(anyio.RunFinishedError):
        token.try_run_sync_soon(function)


class Bell:
    """Any thread may ring it, and one task waits for it. A ring before the wait is not lost."""

    def __init__(self) -> None:
        self._token = current_token()
        self._event = anyio.Event()
        self._ringing = False

    def ring(self, _: object = None) -> None:
        if not self._ringing:
            self._ringing = True
            call_soon(self._token, lambda: self._event.set())

    async def wait(self, seconds: float | None = None) -> None:
        with anyio.move_on_after(seconds):
            await self._event.wait()
            self._event = anyio.Event()
            self._ringing = False
