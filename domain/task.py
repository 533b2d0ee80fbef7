"""Task: one piece of work, who is running it, and how it ended.

A running task has an owner: the one process that may start its Attempts. That is the fence that
turns "delivered at least once" into "sent at most once".
"""

from datetime import datetime
from typing import Literal, assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, Outcome, TextRef
from botledger.domain.attempt import Cause
from botledger.domain.errors import Refused, WrongState
from botledger.domain.request import Terms

Kind = Literal["plan", "package", "host", "turn", "apply", "computer"]
"""A confirmed plan, a package of a team plan, a call of the host application, a Bot's turn, the
applying of another task's changes, or something done on a paired computer."""

State = Literal["queued", "waiting", "running"] | Outcome
Reason = (
    Cause
    | Literal[
        "check-failed",
        "unconfirmed",
        "refused",
        "stopped",
        "blocked",
        "package",
        "step-limit",
        "reconciled",
    ]
)
"""Why a task did not simply succeed: its last Attempt's cause, or one of its own."""


WaitsFor = Literal["budget", "person", "tasks"]


@frozen(kw_only=True)
class Created:
    kind: Kind
    terms: Terms
    request: TextRef | None
    owner: str | None
    """None: it was submitted, and waits for a worker."""
    key: str | None = None
    """The digest of the tenant and the caller's key."""
    conversation: str | None = None
    parent: str | None = None
    """The turn that delegated it."""


@frozen
class Claimed:
    owner: str


@frozen
class Attempted:
    number: int


@frozen
class Deferred:
    until: datetime
    why: TextRef
    waits_for: WaitsFor = "budget"
    blocked_by: tuple[str, ...] = ()
    """The scopes and routes that refused it. Room in any of them may let it go on."""


@frozen
class Delegated:
    child: str


@frozen
class Requeued:
    pass


@frozen
class StopRequested:
    actor: str | None


@frozen
class Ended:
    outcome: Outcome
    reason: Reason | None = None
    answer: TextRef | None = None
    error: TextRef | None = None


@frozen
class Retried:
    owner: str | None
    actor: str | None


Event = (
    Created
    | Claimed
    | Attempted
    | Deferred
    | Delegated
    | Requeued
    | StopRequested
    | Ended
    | Retried
)


@frozen
class Round:
    """One go at a task. The first begins when it is created, and each retry begins another."""

    first_attempt: int
    background: bool
    deadline: datetime | None = None
    stop_requested: bool = False

    def is_overdue(self, now: datetime) -> bool:
        return self.deadline is not None and now >= self.deadline


@frozen
class Task:
    created: Created
    created_at: datetime
    children: tuple[str, ...]
    round: Round
    attempts: int
    state: State
    since: datetime
    owner: str | None = None
    deferred: Deferred | None = None
    ended: Ended | None = None

    @property
    def terms(self) -> Terms:
        return self.created.terms

    @property
    def due(self) -> datetime | None:
        """From when a worker should take it."""
        if self.state == "queued":
            return self.created_at
        return self.deferred.until if self.deferred else None

    def is_due(self, now: datetime) -> bool:
        return self.state == "queued" or (self.deferred is not None and self.deferred.until <= now)

    @property
    def status(self) -> State | Literal["cancelling"]:
        """The state as people see it. A stop request is not a stop."""
        return "cancelling" if self.owner and self.round.stop_requested else self.state


class Halted(WrongState):
    """The task may start no further Attempt."""

    def __init__(self, message: str, reason: Reason = "interrupted") -> None:
        super().__init__(message)
        self.reason: Reason = reason


def package_id(root: str, package: str) -> str:
    return f"{root}.{package}"


def root_of(id: str) -> str:
    """The submission that a task, an Attempt or a card belongs to."""
    return id.partition("@")[0].partition("~")[0].partition(".")[0]


def create(_: None, created: Created) -> list[Event]:
    return [created]


def refused(refusal: Refused, why: TextRef) -> Ended:
    """How a task ends when the ledger will not let it go on."""
    reason = refusal.reason if isinstance(refusal, Halted) else "refused"
    return Ended("cancelled" if reason == "stopped" else "failed", reason, error=why)


def claim(task: Task, owner: str) -> list[Event]:
    return [] if task.due is None else [Claimed(owner)]


def check_owner(task: Task, owner: str) -> None:
    if task.owner != owner:
        raise Halted("This process lost its lock on the store, so it sent nothing more.")
    if task.round.stop_requested:
        raise Halted("A stop was requested.", "stopped")


def attempt(task: Task, owner: str, now: datetime) -> list[Event]:
    check_owner(task, owner)
    if task.round.is_overdue(now):
        raise Halted("The deadline passed.", "deadline")
    return [Attempted(task.attempts + 1)]


def defer(
    task: Task,
    owner: str,
    now: datetime,
    until: datetime,
    why: TextRef,
    waits_for: WaitsFor = "budget",
    blocked_by: tuple[str, ...] = (),
) -> list[Event]:
    """Wait, but never past the deadline."""
    if task.owner != owner:
        return []
    if task.round.stop_requested:
        return [Ended("cancelled", "stopped")]
    if waits_for != "budget" and task.round.is_overdue(now):  # No Attempt will come to see it.
        return [Ended("failed", "deadline")]
    return [Deferred(min(until, task.round.deadline or until), why, waits_for, blocked_by)]


def resume(task: Task, waits_for: WaitsFor) -> list[Event]:
    return [Requeued()] if task.deferred and task.deferred.waits_for == waits_for else []


def delegate(task: Task, child: str) -> list[Event]:
    return [Delegated(child)]


def request_stop(task: Task, actor: str | None) -> list[Event]:
    if task.due is not None:
        return [StopRequested(actor), Ended("cancelled", "stopped")]  # Nothing is in flight.
    if task.state == "running" and not task.round.stop_requested:
        return [StopRequested(actor)]
    return []


def end(task: Task, owner: str, ended: Ended) -> list[Event]:
    return [ended] if task.owner == owner else []


def skip(task: Task, ended: Ended) -> list[Event]:
    """End a package that will not be run."""
    return [] if task.due is None else [ended]


def abandon(task: Task, owner: str, *, in_doubt: bool, cause: Cause) -> list[Event]:
    """Its owner stops short: it died ("owner-lost") or was told to ("interrupted")."""
    if task.owner != owner:
        return []
    if in_doubt:
        return [Ended("unknown", cause)]
    if task.round.stop_requested:
        return [Ended("cancelled", "stopped")]
    if task.round.background:
        return [Requeued()]
    return [Ended("cancelled" if cause == "interrupted" else "failed", cause)]


def resolve(task: Task, ended: Ended) -> list[Event]:
    """Evidence, or a person's note, ends `unknown`. Nothing else does."""
    return [ended] if task.state == "unknown" and ended.outcome != "unknown" else []


def retry(task: Task, owner: str | None, actor: str | None) -> list[Event]:
    if task.created.kind == "host":
        raise WrongState("The host application made this call, so only it can make it again.")
    if task.created.kind == "computer":
        raise WrongState("What was done on a computer is not retried. Look at it, then start anew.")
    if task.created.kind == "apply":
        raise WrongState(f"Run `botledger apply {task.terms.labels['applies']}` again instead.")
    if task.ended is None:
        raise WrongState(f"The task is still {task.status}. Wait for it, or cancel it first.")
    if task.state == "succeeded":
        raise WrongState("The task succeeded. To get another answer, run it as a new task.")
    return [Retried(owner, actor)]


def check_whole(task: Task, id: str) -> None:
    """A team is stopped, retried and forgotten as one."""
    if task.created.kind == "package":
        raise WrongState(f"{id} is one package of a team. Name its task, {root_of(id)}.")


def check_forgettable(task: Task, id: str) -> None:
    """An unfinished task still needs its prompt, and would write more text."""
    if task.ended is None:
        raise WrongState(
            f"Task {id} is still {task.status}, so nothing was erased. Wait for it, or cancel it."
        )


def evolve(task: Task, event: Event, at: datetime) -> Task:
    if isinstance(event, Created):
        first = Round(1, event.owner is None, event.terms.deadline)
        return Task(
            event, at, (), first, 0, "running" if event.owner else "queued", at, event.owner
        )
    same = task.created, task.created_at, task.children
    match event:
        case Attempted(number):
            return Task(*same, task.round, number, task.state, task.since, task.owner)
        case Ended():
            return Task(*same, task.round, task.attempts, event.outcome, at, ended=event)
        case Claimed(owner):
            return Task(*same, task.round, task.attempts, "running", at, owner)
        case Deferred():
            # Whoever was awaiting it may be gone by the time that it can go on.
            unattended = attrs.evolve(task.round, background=True)
            return Task(*same, unattended, task.attempts, "waiting", at, deferred=event)
        case Delegated(child):
            return attrs.evolve(task, children=(*task.children, child))
        case Requeued():
            return Task(*same, task.round, task.attempts, "queued", at)
        case StopRequested():
            return attrs.evolve(task, round=attrs.evolve(task.round, stop_requested=True))
        case Retried(owner):
            fresh = Round(task.attempts + 1, background=owner is None)
            return Task(*same, fresh, task.attempts, "running" if owner else "queued", at, owner)
        case _:
            assert_never(event)


STOP_REQUESTED = "task.stop-requested.v1"

TASK = Aggregate(
    "task",
    Task,
    evolve,
    {
        "task.created.v1": Created,
        "task.claimed.v1": Claimed,
        "task.attempted.v1": Attempted,
        "task.deferred.v1": Deferred,
        "task.delegated.v1": Delegated,
        "task.requeued.v1": Requeued,
        STOP_REQUESTED: StopRequested,
        "task.ended.v1": Ended,
        "task.retried.v1": Retried,
    },
)
