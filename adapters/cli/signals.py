"""Ctrl-C and SIGTERM, for commands that must put things in order before they end."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

from anyio.lowlevel import current_token

from botledger.application.log.bell import call_soon

_ECHO_S = 0.2
"""`timeout` and `uv run` pass on a signal that the process group also got. That is one signal."""


def stopping(*steps: Callable[[], object]) -> AbstractContextManager[None]:
    """Each signal takes the next step, in the event loop. One more ends the process as it is."""
    token, left, last = current_token(), list(steps), -_ECHO_S

    def handle(number: int, _: FrameType | None) -> None:
        nonlocal last
        if time.monotonic() - last < _ECHO_S:
            return
        last = time.monotonic()
        if left:
            call_soon(token, left.pop(0))
        else:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    return _handling(handle)


def blocking() -> AbstractContextManager[None]:
    """Around a read that blocks the event loop, which would put Ctrl-C off until it returned."""
    return _handling(signal.default_int_handler)


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
