"""Following a tool's output: what it said, what it used, and how it says that it ended."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from attrs import astuple, frozen

from botledger.domain.call import Failure, Finish
from botledger.domain.money import Usd, add, usd
from botledger.domain.pricing import Usage

Json = dict[str, Any]

_OBJECT = re.compile(rb"^[ \t]*(\{.*)", re.MULTILINE)
_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError)


@frozen(kw_only=True)
class Job:
    prompt: str
    folder: str
    edit: bool
    scratch: Path


class Reader:
    """Reads one run. Subclass it, write `event`, and report through the methods below it.

    An event of an unexpected shape may simply raise: the run goes on, but its usage is then
    known to be incomplete.
    """

    counts_steps: ClassVar[bool] = False
    """It calls `step` as the run goes, so that the run can be stopped at its ceiling."""
    costs_steps: ClassVar[bool] = False
    """And with an amount, so that no price is needed."""
    converses: ClassVar[bool] = False
    """Its input is what it puts in `outbox`, in place of the prompt."""
    linger_s: ClassVar[float] = 5.0
    """How long the tool may stay once it is `closed`."""
    greetings: ClassVar[tuple[str, ...]] = ()
    """The types of the events that come before any request to a model."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.outbox: list[bytes] = []
        self.progress: list[str] = []
        self.answer: list[str] = []
        self.finish: Finish | None = None
        self.error: str | None = None
        self.failure: Failure | None = None
        """The kind of error, if the tool says. If not, its words are judged."""
        self.resets_at: float | None = None
        self.closed = False
        """Its last event has come."""
        self.hopeless = False
        """It should be stopped, as when it goes on retrying a bad key."""
        self.usage: Usage | None = None
        self.cost: Usd | None = None
        self.raw_usage: Json | None = None
        self.models: set[str] = set()
        self.events = self.steps = 0
        self.totalled = self.gaps = self.cost_unknown = False
        self.zero_rated = False
        """It put $0 on real work, which is also what such a tool does when it has no price."""
        self.silent = True
        self.worked = False
        """A model may have been paid."""
        self._line = bytearray()
        self._spoke = self._mid_message = False

    def event(self, event: Json) -> None:
        raise NotImplementedError

    def say(self, text: str) -> None:
        """A whole message. The last one is the answer."""
        self._mid_message = False
        self.say_more(text)

    def say_more(self, piece: str) -> None:
        if not isinstance(piece, str):
            raise TypeError("Not text.")
        if not piece:
            return
        if not self._mid_message:
            self.answer = []
            self.progress += ["\n\n"] * self._spoke
        self.answer.append(piece)
        self.progress.append(piece)
        self.worked = self._spoke = self._mid_message = True

    def conclude(self, text: str) -> None:
        """The answer as a last event repeats it."""
        if text != "".join(self.answer):
            self.say(text)

    def use_tool(self) -> None:
        self.worked, self._mid_message = True, False

    @property
    def speaking(self) -> bool:
        """Its latest act was to speak, not to use a tool, so this may be its last step."""
        return self._mid_message

    @property
    def model(self) -> str | None:
        """The model that did all the work, if the tool names exactly one."""
        first = next(iter(self.models), None)
        return first if len(self.models) == 1 and isinstance(first, str) else None

    def step(self, usage: Usage, cost: object = None) -> None:
        """What one more request to a model used."""
        amount = None if cost is None else read_usd(cost)
        self.steps += 1
        self.worked |= any(astuple(usage))
        self.usage = summed([self.usage or Usage(0, 0), usage])
        self.cost_unknown |= amount is None
        self.zero_rated |= amount == 0 and any(astuple(usage))
        self.cost = None if amount is None or self.cost_unknown else add(self.cost or 0, amount)

    def total(self, usage: Usage, raw: Json, cost: object = None) -> None:
        """What the whole run used. It replaces the steps."""
        amount = None if cost is None else read_usd(cost)
        self.usage, self.raw_usage, self.cost = usage, dict(raw), amount
        self.worked |= any(astuple(usage)) or bool(amount)
        self.totalled, self.gaps = True, False

    def succeed(self, finish: Finish = "stop") -> None:
        self.finish, self.error, self.failure = finish, None, None

    def fail(self, message: object, kind: Failure | None = None) -> None:
        self.finish, self.error, self.failure = None, str(message), kind

    def feed(self, chunk: bytes) -> None:
        """Lines that are not JSON objects are noise."""
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            lines, self._line = self._line + whole, bytearray()
            objects = _OBJECT.findall(lines)
            self.silent &= bool(objects) or not lines.strip()
            for line in objects:
                self._hear(line)
        self._line += rest

    def end(self) -> None:
        """The tool has ended by itself."""
        self.feed(b"\n")

    def _hear(self, line: bytes) -> None:
        self.events += 1
        try:
            event = msgspec.json.decode(line)
        except (ValueError, RecursionError):
            self.silent = False
            self.gaps |= line.startswith(b'{"')  # An event that noise has cut in two.
            return
        self.silent &= event.get("type") in self.greetings
        try:
            self.event(event)
        except _MISSHAPEN:
            self.gaps = self.worked = True


def counts(raw: Json, input: str, output: str, cache_read: str, cache_write: str) -> Usage:
    """Disjoint counts by those names. The last two may be absent."""
    return Usage(raw[input], raw[output], raw.get(cache_read) or 0, raw.get(cache_write) or 0)


def summed(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*map(astuple, usages), strict=True)))


def read_usd(amount: Any) -> Usd:
    """Tools add money up in floats, whose noise is dropped here."""
    if type(amount) not in (int, float):
        raise TypeError("Not an amount.")
    return usd(f"{amount:.12f}" if isinstance(amount, float) else amount)
