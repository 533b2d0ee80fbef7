"""A task as its caller sees it."""

from datetime import datetime
from typing import Any

from attrs import frozen

from botledger.application import family
from botledger.application.log.session import Session
from botledger.domain import money
from botledger.domain.aggregate import Outcome
from botledger.domain.attempt import Attempt
from botledger.domain.bill import NO_REPLY
from botledger.domain.errors import TaskFailed
from botledger.domain.money import ZERO, Usd
from botledger.domain.plan import PLAN
from botledger.domain.pricing import Rates, Usage
from botledger.domain.task import Reason, Task, WaitsFor

_EXPLANATIONS: dict[Reason | None, str] = {
    "length": "The output limit cut the answer short. Raise max_output_tokens, or the route's own "
    "limit if it has one.",
    "refusal": "The model refused to answer.",
    "check-failed": "The answer did not pass its check.",
    "busy": "The provider was too busy, or out of reach.",
    "rejected": "The provider rejected the request.",
    "error": "No complete reply came.",
    "timeout": "No complete reply came in time.",
    "quota": "The vendor said that the allowance is used up.",
    "ceiling": "It reached its ceiling, and was stopped. Raise ceiling_usd.",
    "interrupted": "It was interrupted.",
    "owner-lost": "The process that ran it died.",
    "refused": "The ledger refused the next call.",
    "deadline": "Its deadline passed.",
    "stopped": "It was stopped on request.",
    "blocked": "A package that it depends on did not succeed.",
    "package": "One of its packages did not succeed.",
    "step-limit": "It made as many model calls as one turn may.",
    "reconciled": "This outcome was recorded afterwards, with a note.",
}


@frozen(kw_only=True)
class Receipt:
    """One request, and what it cost."""

    id: str
    route: str
    model: str | None
    effort: str | None
    state: Outcome | None
    """None while it is in flight."""
    usage: Usage | None
    cost_usd: Usd | None
    basis: str
    """Where the cost comes from or, if it is None, why it is unknown."""
    hold_usd: Usd | None
    at_least_usd: Usd | None
    """What an agent was seen to spend before its run broke off."""
    rates: Rates | None
    raw_usage: dict[str, Any] | None
    flags: tuple[str, ...]
    review: bool
    """It asked for a verdict on an answer, not for an answer."""
    passed: bool | None
    """The verdict of the check on its answer, or the one that it gave as a review."""
    started_at: datetime
    ended_at: datetime | None


@frozen(kw_only=True)
class Result:
    id: str
    state: str
    """queued, waiting, running, cancelling, succeeded, failed, cancelled or unknown."""
    reason: Reason | None
    error: str | None
    """Why it did not succeed, or why it waits, as a sentence."""
    answer: str | None
    """Whatever text there is, even if it was cut short. `text` is the safe way to read it."""
    receipts: tuple[Receipt, ...]
    """One for every request, those of its packages and delegated tasks included."""
    packages: tuple["Result", ...]
    delegated: tuple["Result", ...]
    """The tasks that a Main Bot handed on in this turn."""
    writes: tuple[Receipt, ...]
    """For a Bot's turn, one for each call of a tool that writes."""
    edit: bool
    """It may edit files. `Ledger.changes` shows what it did."""
    root: str | None
    """For a delegated task, the one that the delegating began with."""
    waits_for: WaitsFor | None
    tenant: str | None
    labels: dict[str, str]
    created_at: datetime
    ended_at: datetime | None

    def check(self) -> None:
        """Raise TaskFailed unless the task succeeded."""
        if self.state != "succeeded":
            raise TaskFailed(f"Task {self.id}: {self.state}. {self.error or ''}".strip())

    @property
    def text(self) -> str:
        """The answer. Raises TaskFailed unless the task succeeded."""
        self.check()
        if self.answer is None:
            raise TaskFailed(f"Task {self.id} succeeded, but its text is not stored.")
        return self.answer

    @property
    def unconfirmed(self) -> bool:
        """It succeeded, but without the agreement or the review that its plan sought."""
        return self.reason == "unconfirmed" or any(part.unconfirmed for part in self.packages)

    @property
    def cost_usd(self) -> Usd | None:
        """None if the cost of any of its requests is unknown."""
        return money.total_if_known(receipt.cost_usd for receipt in self.receipts)

    @property
    def held_usd(self) -> Usd:
        """What still counts against the limits for requests of unknown cost."""
        unknown = (receipt for receipt in self.receipts if receipt.cost_usd is None)
        return money.total(max(r.hold_usd or ZERO, r.at_least_usd or ZERO) for r in unknown)


def load(session: Session, id: str) -> Result:
    task = family.named(session, id)
    packages = tuple(load(session, part) for part in family.packages(session, id))
    delegated = tuple(load(session, child) for child in task.children)
    attempts = family.attempts(session, id).items()
    own = tuple(_receipt(id, attempt) for id, attempt in attempts if not attempt.is_tool)
    ended = task.ended
    return Result(
        id=id,
        state=task.status,
        reason=ended.reason if ended else None,
        error=_error(session, id, task),
        answer=session.text(id, ended.answer, str) if ended else None,
        receipts=tuple(receipt for part in packages + delegated for receipt in part.receipts) + own,
        packages=packages,
        delegated=delegated,
        writes=tuple(_receipt(id, attempt) for id, attempt in attempts if attempt.is_tool),
        edit=_may_edit(session, id, task) or any(each.started.edit for _, each in attempts),
        root=task.terms.root,
        waits_for=task.deferred.waits_for if task.deferred else None,
        tenant=task.terms.tenant,
        labels=dict(task.terms.labels),
        created_at=task.created_at,
        ended_at=task.since if ended else None,
    )


def _may_edit(session: Session, id: str, task: Task) -> bool:
    return task.created.kind == "plan" and "edit" in session.load(PLAN, id).confirmed.accepted


def _error(session: Session, id: str, task: Task) -> str | None:
    if task.deferred:
        return session.text(id, task.deferred.why, str)
    if task.ended is None or task.state == "succeeded":
        return None
    return session.text(id, task.ended.error, str) or _EXPLANATIONS.get(task.ended.reason)


def _receipt(id: str, attempt: Attempt) -> Receipt:
    started, bill = attempt.started, attempt.ended.bill if attempt.ended else NO_REPLY
    return Receipt(
        id=id,
        route=started.route,
        model=bill.model or started.model,
        effort=started.effort,
        state=attempt.outcome,
        usage=bill.usage,
        cost_usd=bill.cost_usd,
        basis=bill.basis,
        hold_usd=started.hold_usd,
        at_least_usd=bill.at_least_usd,
        rates=bill.rates,
        raw_usage=bill.raw_usage,
        flags=attempt.flags,
        review=started.reviews is not None,
        passed=attempt.checked.passed if attempt.checked else None,
        started_at=attempt.started_at,
        ended_at=attempt.ended_at,
    )
