"""Pace: the effort of one conversation, decision by decision."""

from collections.abc import Sequence
from datetime import datetime
from typing import assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.bots.bot import Rebound
from botledger.domain.effort import scheduler
from botledger.domain.effort.scheduler import Decision, Schedule

RECENT = 8


@frozen
class Decided:
    task: str
    model: str
    level: str | None
    reasons: tuple[str, ...]
    schedule: Schedule


@frozen
class Chosen:
    model: str
    level: str
    schedule: Schedule
    why: TextRef | None
    actor: str | None
    task: str | None = None
    """The turn in which the Bot chose it, which owns `why`."""


Event = Decided | Chosen


@frozen
class Pace:
    model: str = ""
    schedule: Schedule = attrs.field(factory=Schedule)
    task: str | None = None
    recent: tuple[tuple[str | None, tuple[str, ...]], ...] = ()
    """The last levels, each with its reasons."""

    def of(self, model: str) -> Schedule:
        """Another model starts afresh, and ends a manual choice."""
        return self.schedule if model == self.model else Schedule()


UNSET = Pace()


def record(pace: Pace | None, seen: Pace, task: str, model: str, decision: Decision) -> list[Event]:
    if (pace or UNSET) != seen:
        raise Rebound("The effort was set after this request was prepared.")
    return [Decided(task, model, decision.level, decision.codes, decision.schedule)]


def choose(
    pace: Pace | None,
    model: str,
    level: str,
    declared: Sequence[str],
    why: TextRef | None,
    actor: str | None,
    task: str | None = None,
) -> list[Event]:
    schedule = scheduler.choose((pace or UNSET).of(model), level, declared)
    return [Chosen(model, level, schedule, why, actor, task)]


def evolve(pace: Pace | None, event: Event, at: datetime) -> Pace:
    pace = pace or UNSET
    match event:
        case Decided(task, model, level, reasons, schedule):
            return Pace(model, schedule, task, (*pace.recent, (level, reasons))[-RECENT:])
        case Chosen(model, _, schedule):
            return Pace(model, schedule, pace.task, pace.recent)
        case _:
            assert_never(event)


PACE = Aggregate("pace", Pace, evolve, {"pace.decided.v1": Decided, "pace.chosen.v1": Chosen})
