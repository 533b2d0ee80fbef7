"""Schedule: a task that a Bot or a group is given again and again.

The next occurrence is stored, and moves on in the commit that makes its task. So no restart, second
worker or clock that jumps back can make an occurrence twice.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Literal, assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.errors import BadInput, WrongState
from botledger.domain.request import Terms

Missed = Literal["once", "all", "skip"]
"""After downtime: one run for all that were missed, a run for each, or none."""

MAX_EVERY_S = 366 * 86_400
LATE = timedelta(minutes=1)
"""An occurrence that is older than this was missed."""

_SOONEST_LOOK, _LATEST_LOOK = timedelta(seconds=1), timedelta(minutes=1)

NextCron = Callable[[str, str, datetime], datetime | None]
"""From a cron line, a time zone and an instant, the first occurrence after that instant."""


@frozen(kw_only=True)
class Timing:
    cron: str | None = None
    every_s: int | None = None
    at: datetime | None = None
    timezone: str

    def __attrs_post_init__(self) -> None:
        if [self.cron, self.every_s, self.at].count(None) != 2:
            raise BadInput("A schedule needs exactly one of cron, every and at.")
        if self.every_s is not None and not 1 <= self.every_s <= MAX_EVERY_S:
            raise BadInput("An interval must be from a second to a year.")

    def after(self, instant: datetime, origin: datetime, cron: NextCron) -> datetime | None:
        """An interval counts elapsed time from `origin`, so it neither drifts nor sees DST."""
        if self.cron is not None:
            return cron(self.cron, self.timezone, instant)
        if self.every_s is not None:
            step = timedelta(seconds=self.every_s)
            return origin + ((instant - origin) // step + 1) * step
        return self.at if self.at and self.at > instant else None


@frozen(kw_only=True)
class Added:
    target: str
    """The scope of a Bot or a group."""
    task: TextRef
    chat: str | None
    timing: Timing
    missed: Missed
    terms: Terms
    next_run: datetime


@frozen
class Fired:
    occurrence: datetime
    task: str
    next_run: datetime | None


@frozen
class Skipped:
    occurrence: datetime
    why: TextRef
    next_run: datetime | None


@frozen
class Postponed:
    """The run before is not over."""

    until: datetime


@frozen
class Switched:
    state: Literal["active", "paused", "removed"]
    next_run: datetime | None
    actor: str | None


Event = Added | Fired | Skipped | Postponed | Switched


@frozen
class Schedule:
    added: Added
    added_at: datetime
    next_run: datetime | None
    switch: Literal["active", "paused", "removed"] = "active"
    postponed: datetime | None = None
    last_task: str | None = None
    skipped: TextRef | None = None
    """Why the last occurrence made no task."""

    @property
    def state(self) -> str:
        return "finished" if self.switch == "active" and self.next_run is None else self.switch

    @property
    def due(self) -> datetime | None:
        return self.postponed or self.next_run

    def was_missed(self, now: datetime) -> bool:
        is_late = self.next_run is not None and now - self.next_run > LATE
        return is_late and self.added.missed == "skip"

    def following(self, now: datetime, cron: NextCron) -> datetime | None:
        assert self.next_run
        since = self.next_run if self.added.missed == "all" else max(now, self.next_run)
        if self.was_missed(now):
            since = now - LATE  # A later occurrence may still be on time.
        return self.added.timing.after(since, self.added_at, cron)


def text_owner(id: str) -> str:
    return f"schedule-{id}"


def first_run(timing: Timing, now: datetime, cron: NextCron) -> datetime:
    if (found := timing.after(now, now, cron)) is None:
        raise BadInput("That time has passed, or never comes. Give one in the future.")
    return found


def add(_: None, added: Added) -> list[Event]:
    return [added]


def fire(schedule: Schedule, task: str, now: datetime, cron: NextCron) -> list[Event]:
    assert schedule.next_run
    return [Fired(schedule.next_run, task, schedule.following(now, cron))]


def skip(schedule: Schedule, why: TextRef, now: datetime, cron: NextCron) -> list[Event]:
    assert schedule.next_run
    return [Skipped(schedule.next_run, why, schedule.following(now, cron))]


def postpone(schedule: Schedule, now: datetime) -> list[Event]:
    """Look again ever less often, so that a long run does not fill the log."""
    waited = now - (schedule.next_run or now)
    return [Postponed(now + min(max(waited, _SOONEST_LOOK), _LATEST_LOOK))]


def switch(
    schedule: Schedule,
    state: Literal["active", "paused", "removed"],
    actor: str | None,
    now: datetime,
    cron: NextCron,
) -> list[Event]:
    """What fell due during a pause is not made up for."""
    if schedule.switch == state:
        return []
    if schedule.switch == "removed":
        raise WrongState("That schedule was removed. Add a new one.")
    resumed = schedule.added.timing.after(now, schedule.added_at, cron)
    return [Switched(state, resumed if state == "active" else None, actor)]


def evolve(schedule: Schedule, event: Event, at: datetime) -> Schedule:
    match event:
        case Added():
            return Schedule(event, at, event.next_run)
        case Fired(_, task, next_run):
            return Schedule(schedule.added, schedule.added_at, next_run, last_task=task)
        case Skipped(_, why, next_run):
            return attrs.evolve(schedule, next_run=next_run, postponed=None, skipped=why)
        case Postponed(until):
            return attrs.evolve(schedule, postponed=until)
        case Switched(state, next_run):
            return attrs.evolve(schedule, switch=state, next_run=next_run, postponed=None)
        case _:
            assert_never(event)


SCHEDULE = Aggregate(
    "schedule",
    Schedule,
    evolve,
    {
        "schedule.added.v1": Added,
        "schedule.fired.v1": Fired,
        "schedule.skipped.v1": Skipped,
        "schedule.postponed.v1": Postponed,
        "schedule.switched.v1": Switched,
    },
)
