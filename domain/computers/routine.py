"""Routine: input that a person showed once, for one Bot to repeat on one display.

Single keys spell words as well as typed text does, so all the steps are one erasable text. The
events say only how many there are, and which display they need.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Generic, Protocol, TypeVar, assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.bots import bot
from botledger.domain.computers.computer import Display
from botledger.domain.errors import Refused, WrongState

MAX_STEPS = 200
MAX_PAUSE_MS = 60_000
MOVE_EVERY_MS = 200

_AT_THE_POINTER = frozenset({"move", "down", "up", "click", "wheel"})
_GREY_LEVELS = 16
_MAY_DIFFER = 0.02
"""A cell differs if it is more than _GREY_LEVELS off. This share may, as for a blinking caret."""


class Gesture(Protocol):
    """What the rules need to know of one input."""

    @property
    def kind(self) -> str: ...
    @property
    def x(self) -> int | None: ...
    @property
    def y(self) -> int | None: ...


G = TypeVar("G", bound=Gesture)


@frozen
class Look:
    """How a region looked, as a small grid of grey levels."""

    x: int
    y: int
    width: int
    height: int
    greys: bytes = attrs.field(repr=False)

    def matches(self, greys: bytes) -> bool:
        if len(greys) != len(self.greys):
            return False
        off = sum(abs(a - b) > _GREY_LEVELS for a, b in zip(greys, self.greys, strict=True))
        return off <= _MAY_DIFFER * len(greys)


@frozen
class Step(Generic[G]):
    """After the pause, exactly one of the three."""

    pause_ms: int = 0
    input: G | None = None
    credential: str | None = None
    """The name of a stored secret to type."""
    look: Look | None = None

    @property
    def kind(self) -> str:
        return self.input.kind if self.input else "credential" if self.credential else "check"


@frozen
class Recording(Generic[G]):
    """Show it each step once that is acknowledged, with the time at which it was made."""

    steps: tuple[Step[G], ...] = ()
    spoiled: str | None = None
    last_at: int | None = None
    moved_at: int | None = None
    hovering: tuple[Step[G], int] | None = None
    """The last move, if sampling dropped it. A key may go to the window under the pointer."""

    def add(self, step: Step[G], at_ms: int) -> "Recording[G]":
        if step.kind == "move":
            if self.moved_at is not None and at_ms - self.moved_at < MOVE_EVERY_MS:
                return attrs.evolve(self, hovering=(step, at_ms))
            return attrs.evolve(self._keep(step, at_ms), moved_at=at_ms)
        if self.hovering and step.kind not in _AT_THE_POINTER:
            return self._keep(*self.hovering)._keep(step, at_ms)
        return self._keep(step, at_ms)

    def spoil(self, why: str) -> "Recording[G]":
        return Recording(spoiled=self.spoiled or why)

    def finish(self) -> tuple[Step[G], ...]:
        if self.spoiled:
            raise WrongState(f"The recording was not saved: {self.spoiled} Record it again.")
        if not self.steps:
            raise WrongState("The recording was not saved: it has no step. Record it again.")
        return self.steps

    def _keep(self, step: Step[G], at_ms: int) -> "Recording[G]":
        """Half a routine could do harm, so one that overflows is not cut short but given up."""
        if self.spoiled or len(self.steps) == MAX_STEPS:
            return self.spoil(f"it had more than {MAX_STEPS} steps.")
        pause = 0 if self.last_at is None else min(max(at_ms - self.last_at, 0), MAX_PAUSE_MS)
        steps = (*self.steps, attrs.evolve(step, pause_ms=pause))
        return Recording(steps, last_at=at_ms, moved_at=self.moved_at)


@frozen(kw_only=True)
class Saved:
    bot: str
    name: str
    computer: str
    agent: str
    display: Display
    steps: int
    text: TextRef
    tenant: str | None
    actor: str | None


@frozen
class Ran:
    task: str


@frozen
class Deleted:
    actor: str | None


Event = Saved | Ran | Deleted


@frozen
class Routine:
    saved: Saved
    saved_at: datetime
    runs: int = 0
    last_run: str | None = None
    deleted: bool = False

    @property
    def id(self) -> str:
        return id_of(self.saved.bot, self.saved.name)

    def is_for(self, tenant: str | None) -> bool:
        return self.saved.tenant in (None, tenant)


class Changed(Refused):
    """The desktop is not as it was when the routine was recorded."""


def id_of(bot_id: str, name: object) -> str:
    """It owns the text of the steps too."""
    return prefix(bot_id) + bot.id_of(name, "A routine's name")


def prefix(bot_id: str) -> str:
    return f"routine-{bot_id}:"


def check_free(routine: Routine | None) -> None:
    if routine and not routine.deleted:
        raise WrongState(
            f"Bot {routine.saved.bot} already has a routine named {routine.saved.name}. Delete it, "
            "or pick another name."
        )


def save(routine: Routine | None, saved: Saved) -> list[Event]:
    check_free(routine)
    return [saved]


def run(routine: Routine, task: str, agent: str) -> list[Event]:
    if agent != routine.saved.agent:
        raise Changed(f"{routine.saved.computer} is now another computer. Record it again.")
    return [Ran(task)]


def delete(routine: Routine, actor: str | None) -> list[Event]:
    return [] if routine.deleted else [Deleted(actor)]


def check_display(recorded: Display, now: Display, steps: Sequence[Step[G]]) -> None:
    if now != recorded:
        raise Changed(
            f"The display is {now}, and was {recorded}. Restore it, or record the routine again."
        )
    for number, step in enumerate(steps, 1):
        at = step.input if step.kind in _AT_THE_POINTER else None
        if at and not (at.x in range(now.width) and at.y in range(now.height)):
            raise Changed(f"Step {number} is at {at.x},{at.y}, off the display. Record it again.")


def credentials(steps: Iterable[Step[G]]) -> list[str]:
    return list(dict.fromkeys(step.credential for step in steps if step.credential))


def evolve(routine: Routine, event: Event, at: datetime) -> Routine:
    match event:
        case Saved():
            return Routine(event, at)
        case Ran(task):
            return attrs.evolve(routine, runs=routine.runs + 1, last_run=task)
        case Deleted():
            return attrs.evolve(routine, deleted=True)
        case _:
            assert_never(event)


ROUTINE = Aggregate(
    "routine",
    Routine,
    evolve,
    {"routine.saved.v1": Saved, "routine.ran.v1": Ran, "routine.deleted.v1": Deleted},
)
