"""What a connection shares with its transport: how much the server may say, and why it ended."""

from contextvars import ContextVar

import anyio
from attrs import define

MAX_BYTES = 8 * 2**20
"""For one request: its answer, and all that comes beside it."""


@define
class Exchange:
    """What HTTP said of one request, which the SDK does not pass on."""

    status: int = 200


EXCHANGE: ContextVar[Exchange] = ContextVar("exchange")


class Watch:
    def __init__(self) -> None:
        self.scope = anyio.CancelScope()
        self.fault: str | None = None
        """Worded to follow "Connector NAME"."""
        self._left = MAX_BYTES

    def expect(self, requests: int) -> None:
        self._left = MAX_BYTES * requests

    def admit(self, size: int) -> bool:
        self._left -= size
        if self._left < 0:
            self.flooded()
        return self.fault is None

    def flooded(self) -> None:
        self.fail(f"sent over {MAX_BYTES // 2**20} MiB and was cut off. Ask it for less.")

    def fail(self, fault: str) -> None:
        self.fault = self.fault or fault
        self.scope.cancel()
