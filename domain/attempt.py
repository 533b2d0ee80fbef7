"""Attempt: one effect that may cost money, from its intent to its outcome and its bill.

The outcome and the cost are separate facts: a call can succeed at an unknown cost, and a free one
can have an unknown outcome.
"""

from datetime import datetime
from typing import Literal, assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, Outcome, TextRef
from botledger.domain.bill import NO_REPLY, UNBILLED, Bill, Known
from botledger.domain.money import ZERO, Usd

TOOL_ROUTE = "tool:"
"""With a tool's name, it stands where a model call has its route."""

Cause = Literal[
    "length",  # The output limit cut the answer.
    "refusal",  # The model would not answer.
    "busy",  # Unbilled, and worth trying again.
    "rejected",  # Unbilled, and not worth trying again.
    "error",  # No complete reply came.
    "timeout",
    "deadline",  # Its task's deadline passed.
    "quota",  # An agent's vendor said that its allowance is used up.
    "ceiling",  # An agent was stopped for what it had spent.
    "interrupted",  # Its own process cut it off.
    "owner-lost",  # Its process died, or lost its lock.
]


Judge = Literal["schema", "function", "review", "error"]
"""What gave a verdict. "error": the caller's function raised, so nothing judged the answer."""


@frozen
class Trial:
    """How a planned call counts as evidence."""

    kind: str
    reach: float = 1.0
    """The share of such tasks that get as far as this call: the hard ones, if it is under 1."""


@frozen
class Draw:
    """Where a subscription's run is counted."""

    day: str
    month: str
    scopes: tuple[str, ...]


@frozen(kw_only=True)
class Started:
    owner: str
    route: str
    model: str | None
    effort: str | None
    max_output_tokens: int | None
    hold_usd: Usd | None
    bot: str | None = None
    trial: Trial | None = None
    reviews: TextRef | None = None
    """If it is a review: the answer that it judges."""
    subscription: Draw | None = None
    edit: bool = False


@frozen
class Ended:
    outcome: Outcome
    cause: Cause | None
    bill: Bill
    answer: TextRef | None = None
    error: TextRef | None = None
    retry_after: float | None = None


@frozen
class Reconciled:
    outcome: Outcome
    cost_usd: Usd | None
    note: TextRef
    actor: str | None


@frozen
class Checked:
    """The verdict on the answer or, for a review, the verdict that it gave."""

    passed: bool | None
    """None: there is no check, and the answer was only compared."""
    why: TextRef | None
    by: Judge | None = "schema"
    well_formed: bool | None = None
    """Whether it fits the schema, if there is one."""
    said: int | None = None
    """In a cascade, answers that agree have the same number."""


@frozen
class Scored:
    """How right the answer proved, from 0 to 1. It outranks a check, and any earlier score."""

    score: float
    actor: str | None


Event = Started | Ended | Reconciled | Checked | Scored


@frozen
class Attempt:
    started: Started
    started_at: datetime
    ended: Ended | None = None
    ended_at: datetime | None = None
    checked: Checked | None = None
    score: float | None = None

    @property
    def outcome(self) -> Outcome | None:
        return self.ended.outcome if self.ended else None

    @property
    def cost_usd(self) -> Usd | None:
        return self.ended.bill.cost_usd if self.ended else None

    @property
    def at_least_usd(self) -> Usd | None:
        return self.ended.bill.at_least_usd if self.ended else None

    @property
    def has_own_ending(self) -> bool:
        """Its owner ended it. Otherwise any ending is a guess that was made for a lost owner."""
        return self.ended is not None and self.ended.cause != "owner-lost"

    @property
    def is_tool(self) -> bool:
        return self.started.route.startswith(TOOL_ROUTE)

    @property
    def in_doubt(self) -> bool:
        """It is over, but its outcome or its cost still needs evidence or a person's note."""
        return self.ended is not None and (self.outcome == "unknown" or self.cost_usd is None)

    @property
    def flags(self) -> tuple[str, ...]:
        if self.ended is None:
            return ()
        cost, hold, usage = self.cost_usd, self.started.hold_usd, self.ended.bill.usage
        flags: tuple[str, ...] = ()
        if hold is not None and (cost or self.at_least_usd or ZERO) > hold:
            flags += ("over-hold",)
        if self.ended.bill.partial:
            flags += ("partial",)
        if usage and self.ended.answer and not usage.prompt and not usage.output:
            flags += ("zero-usage",)  # Some gateways fill in zeros for counts that they lack.
        return flags


def attempt_id(task_id: str, number: int) -> str:
    return f"{task_id}@{number}"


def task_of(attempt_id: str) -> str:
    return attempt_id.partition("@")[0]


def start(_: None, started: Started) -> list[Event]:
    return [started]


def end(attempt: Attempt, ended: Ended) -> list[Event]:
    """Record the outcome once. Only the owner's late receipt can replace a guess made for it."""
    if attempt.has_own_ending or (attempt.ended and ended.cause == "owner-lost"):
        return []
    if attempt.ended and ended.outcome == "unknown":
        return []
    if ended.bill.cost_usd is None and attempt.cost_usd is not None and attempt.ended:
        known = attempt.ended.bill
        bill = attrs.evolve(ended.bill, cost_usd=known.cost_usd, basis=known.basis)
        return [attrs.evolve(ended, bill=bill)]
    if ended.bill.cost_usd is None and attempt.started.hold_usd == 0:
        basis: Known = "subscription" if attempt.started.subscription else "free"
        bill = attrs.evolve(ended.bill, cost_usd=ZERO, basis=basis)
        return [attrs.evolve(ended, bill=bill)]
    return [ended]


def cut_off(
    attempt: Attempt, *, sent: bool, stop_is_sure: bool, seen: Bill | None = None
) -> list[Event]:
    """Its own process ended it early. Once sent, only an agent's evidence says what it cost."""
    if attempt.ended:
        return []  # It was taken for dead. This is no receipt, and would leave its task unknown.
    if not sent or seen == UNBILLED:
        return end(attempt, Ended("cancelled", "interrupted", UNBILLED))
    outcome: Outcome = "cancelled" if stop_is_sure else "unknown"
    return end(attempt, Ended(outcome, "interrupted", seen or NO_REPLY))


def lose(attempt: Attempt) -> list[Event]:
    return end(attempt, Ended("unknown", "owner-lost", NO_REPLY))


def check(attempt: Attempt, checked: Checked) -> list[Event]:
    return [] if attempt.checked else [checked]


def score(attempt: Attempt, score: float, actor: str | None) -> list[Event]:
    return [] if attempt.score == score else [Scored(score, actor)]


def reconcile(
    attempt: Attempt, outcome: Outcome, cost: Usd | None, note: TextRef, actor: str | None
) -> list[Event]:
    """A person's note fills in what is unknown. It never overwrites what is known."""
    if not attempt.in_doubt or attempt.outcome is None:
        return []
    if attempt.outcome != "unknown":
        outcome = attempt.outcome
    return [Reconciled(outcome, cost if attempt.cost_usd is None else None, note, actor)]


def evolve(attempt: Attempt, event: Event, at: datetime) -> Attempt:
    match event:
        case Started():
            return Attempt(event, at)
        case Ended():
            return Attempt(attempt.started, attempt.started_at, event, at)
        case Reconciled(outcome, cost):
            assert attempt.ended
            bill = attempt.ended.bill
            if cost is not None:
                bill = attrs.evolve(bill, cost_usd=cost, basis="reconciled")
            ended = attrs.evolve(attempt.ended, outcome=outcome, bill=bill)
            return attrs.evolve(attempt, ended=ended)
        case Checked():
            return attrs.evolve(attempt, checked=event)
        case Scored():
            return attrs.evolve(attempt, score=event.score)
        case _:
            assert_never(event)


ATTEMPT = Aggregate(
    "attempt",
    Attempt,
    evolve,
    {
        "attempt.started.v1": Started,
        "attempt.ended.v1": Ended,
        "attempt.reconciled.v1": Reconciled,
        "attempt.checked.v1": Checked,
        "attempt.scored.v1": Scored,
    },
)
