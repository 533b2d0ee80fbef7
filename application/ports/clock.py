"""The port through which time passes."""

from datetime import UTC, datetime
from typing import Protocol

import anyio


class Clock(Protocol):
    """Dates events, and times back-offs. Subclass it unchanged and you have the system's clock."""

    def now(self) -> datetime:
        """The time, in UTC. Called from any thread."""
        return datetime.now(UTC)

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)


class SystemClock(Clock):
    pass
