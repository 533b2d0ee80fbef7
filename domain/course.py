"""What to do next for a package, as a function of the Attempts so far.

Because nothing else is remembered, whoever takes a task over continues it, and repeats nothing.
"""

from collections.abc import Container, Sequence

from attrs import frozen

from botledger.domain.attempt import Attempt
from botledger.domain.bill import UNBILLED
from botledger.domain.proposal import Choice
from botledger.domain.task import Ended

TRIES_PER_ROUTE = 3
FIRST_BACKOFF_S = 0.5
LONGEST_RETRY_AFTER_S = 60.0


@frozen
class Send:
    choice: Choice
    delay_s: float = 0.0


def next_move(
    choices: Sequence[Choice], tried: Sequence[Attempt], barred: Container[str]
) -> Send | Ended | None:
    """None: nothing was tried, and every route is barred."""
    last = tried[-1].ended if tried else None
    if last and last.bill != UNBILLED:
        return ending(tried[-1])  # It may have taken effect, so it is never repeated unasked.
    for choice in choices:
        if choice.route not in barred and (delay := delay_for(choice.route, tried)) is not None:
            return Send(choice, delay)
    return ending(tried[-1]) if last else None


def ending(attempt: Attempt) -> Ended:
    """A task that ends as this Attempt did."""
    assert attempt.ended
    ended = attempt.ended
    if attempt.checked and not attempt.checked.passed:
        return Ended("failed", "check-failed", ended.answer, attempt.checked.why)
    return Ended(ended.outcome, ended.cause, ended.answer, ended.error)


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
