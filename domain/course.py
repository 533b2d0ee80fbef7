"""What to do next for a package, as a function of the Attempts so far.

Because nothing else is remembered, whoever takes a task over continues it, and repeats nothing.
"""

from collections.abc import Container, Sequence

from attrs import evolve, frozen

from botledger.domain.aggregate import TextRef
from botledger.domain.attempt import Attempt, Trial
from botledger.domain.bill import UNBILLED
from botledger.domain.evidence.agreement import Reply, decide
from botledger.domain.proposal import Choice, Package
from botledger.domain.routing.tradeoff import ORDINARY_QUALITY
from botledger.domain.task import Ended

TRIES_PER_ROUTE = 3
FIRST_BACKOFF_S = 0.5
LONGEST_RETRY_AFTER_S = 60.0


@frozen
class Send:
    choice: Choice
    delay_s: float = 0.0
    reviews: TextRef | None = None
    """The answer that it is asked to judge."""


def next_step(
    package: Package, tried: Sequence[Attempt], barred: Container[str], *, by_agreement: bool
) -> Send | Ended | None:
    """`by_agreement`: no check can vouch for an answer, so a sequence asks until two agree.

    None: nothing was tried, and every route is barred.
    """
    if not (package.reach or package.reviewer):
        return next_move(package.choices, tried, barred)
    asked = [attempt for attempt in tried if not attempt.started.reviews]
    if package.reach:
        move = _next_in_turn(package, tried, barred, by_agreement)
    else:
        move = next_move(package.choices, asked, barred)
    if not (package.reviewer and isinstance(move, Ended) and move.outcome == "succeeded"):
        return move
    reviews = [attempt for attempt in tried if attempt.started.reviews == move.answer]
    verdict = reviews[-1].checked if reviews else None
    if verdict and verdict.passed is not None:
        return evolve(move, reason=None) if verdict.passed else _failed(move.answer, verdict.why)
    if isinstance(review := next_move([package.reviewer], reviews, barred), Send):
        return evolve(review, reviews=move.answer)
    return evolve(move, reason="unconfirmed")


def _next_in_turn(
    package: Package, tried: Sequence[Attempt], barred: Container[str], by_agreement: bool
) -> Send | Ended | None:
    asked = [attempt for attempt in tried if not attempt.started.reviews]
    billed = [a for a in asked if a.ended and a.ended.bill != UNBILLED]
    used = {attempt.started.route for attempt in billed}
    # Nobody knows what an unfinished call did, so nothing more is spent unasked.
    is_cut_off = any(attempt.outcome in ("unknown", "cancelled") for attempt in billed)
    left = [] if is_cut_off else [choice for choice in package.choices if choice.route not in used]
    send = _first_open(left, asked, barred)

    faults = {a.started.reviews: a.checked for a in tried if a.started.reviews and a.checked}
    quality = {choice.route: choice.quality for choice in package.choices}
    answered = [attempt for attempt in asked if attempt.outcome == "succeeded"]
    endings, replies = [], []
    for attempt in answered:
        ended = ending(attempt)
        if (review := faults.get(ended.answer or "")) and review.passed is False:
            ended = _failed(ended.answer, review.why)
        passed = ended.outcome == "succeeded" and (None if by_agreement else True)
        said = attempt.checked.said if attempt.checked else None
        endings.append(ended)
        replies.append(Reply(answer=said, passed=passed, quality=quality[attempt.started.route]))

    verdict = decide(replies, more=send is not None)
    if verdict is None:
        return send
    if verdict.reply is not None:
        chosen = endings[verdict.reply]
        return evolve(chosen, reason="unconfirmed") if verdict.how == "unconfirmed" else chosen
    if endings and not is_cut_off:
        return endings[-1]
    return ending((billed or asked)[-1]) if asked else None


def trial(package: Package, choice: Choice) -> Trial:
    reach = package.reach[package.choices.index(choice)] if package.reach else 1.0
    return Trial(package.kind or package.category, reach or round(1 - ORDINARY_QUALITY, 4))


def next_move(
    choices: Sequence[Choice], tried: Sequence[Attempt], barred: Container[str]
) -> Send | Ended | None:
    """None: nothing was tried, and every route is barred."""
    last = tried[-1].ended if tried else None
    if last and last.bill != UNBILLED and not _ran_dry(tried[-1]):
        return ending(tried[-1])  # It may have taken effect, so it is never repeated unasked.
    return _first_open(choices, tried, barred) or (ending(tried[-1]) if last else None)


def _ran_dry(attempt: Attempt) -> bool:
    """A subscription's run that only read has cost nothing and changed nothing."""
    started, cause = attempt.started, attempt.ended and attempt.ended.cause
    return cause == "quota" and started.subscription is not None and not started.edit


def _first_open(
    choices: Sequence[Choice], tried: Sequence[Attempt], barred: Container[str]
) -> Send | None:
    for choice in choices:
        if choice.route not in barred and (delay := delay_for(choice.route, tried)) is not None:
            return Send(choice, delay)
    return None


def ending(attempt: Attempt) -> Ended:
    """A task that ends as this Attempt did."""
    assert attempt.ended
    ended = attempt.ended
    if attempt.checked and attempt.checked.passed is False:
        return _failed(ended.answer, attempt.checked.why)
    return Ended(ended.outcome, ended.cause, ended.answer, ended.error)


def _failed(answer: TextRef | None, why: TextRef | None) -> Ended:
    return Ended("failed", "check-failed", answer, why)


def delay_for(route: str, tried: Sequence[Attempt]) -> float | None:
    """How long to wait before calling the route, or None if it is used up."""
    refusals = [
        attempt.ended
        for attempt in tried
        if attempt.started.route == route and attempt.ended and attempt.outcome != "cancelled"
    ]
    if not refusals:
        return 0.0
    asked = refusals[-1].retry_after or 0.0
    if refusals[-1].cause != "busy" or len(refusals) >= TRIES_PER_ROUTE:
        return None
    if asked > LONGEST_RETRY_AFTER_S:
        return None
    return max(asked, FIRST_BACKOFF_S * (1 << len(refusals) - 1))
