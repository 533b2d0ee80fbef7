"""A provider that does as it is told, and a clock that moves when it is told."""

from collections import deque
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

import anyio
from attrs import evolve

from botledger.application.ports.clock import Clock
from botledger.application.ports.provider import OnText, Provider
from botledger.domain.call import Call, Reply
from botledger.domain.pricing import Usage

Turn = str | Reply | Exception | Callable[[Call], Awaitable["str | Reply"]]


class ScriptedProvider(Provider):
    """Takes the turns in order, then answers `otherwise` for ever. `calls` is what it was sent.

    A turn is an answer, a whole Reply, an exception to raise, or an async function of the call.
    A plain answer has `usage`, and ends as cut if that is over the call's output limit.
    """

    def __init__(self, *turns: Turn, otherwise: Turn = "ok", usage: Usage | None = None) -> None:
        self.turns = deque(turns)
        self.calls: list[Call] = []
        self._otherwise = otherwise
        self._usage = usage or Usage(input=10, output=5)

    async def complete(self, call: Call, on_text: OnText) -> Reply:
        self.calls.append(call)
        turn = self.turns.popleft() if self.turns else self._otherwise
        await anyio.lowlevel.checkpoint()
        if isinstance(turn, Exception):
            raise turn
        answer = await turn(call) if callable(turn) else turn
        reply = self._reply(answer, call) if isinstance(answer, str) else answer
        if isinstance(reply, Reply) and reply.text:
            await on_text(reply.text)
        return reply

    def _reply(self, answer: str, call: Call) -> Reply:
        if self._usage.output <= call.max_output_tokens:
            return Reply(answer, self._usage)
        return Reply(answer, evolve(self._usage, output=call.max_output_tokens), "length")


class FakeClock(Clock):
    """Stands still until `advance`. A back-off moves it on at once, and is noted in `slept`."""

    def __init__(self, start: datetime = datetime(2030, 1, 15, 12, tzinfo=UTC)) -> None:
        self._now = start.astimezone(UTC)
        self.slept: list[float] = []

    def now(self) -> datetime:
        return self._now

    def advance(self, by: timedelta | float) -> None:
        self._now += by if isinstance(by, timedelta) else timedelta(seconds=by)

    async def sleep(self, seconds: float) -> None:
        self.slept.append(seconds)
        self.advance(seconds)
        await anyio.lowlevel.checkpoint()
