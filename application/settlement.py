"""An Attempt and its Reservation always change together."""

from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec

from botledger.application import limits
from botledger.application.log.session import Session
from botledger.domain import attempt, reservation
from botledger.domain.attempt import ATTEMPT, Attempt
from botledger.domain.reservation import RESERVATION

P = ParamSpec("P")


def settle(
    session: Session,
    id: str,
    decide: Callable[Concatenate[Attempt, P], Sequence[attempt.Event]],
    *args: P.args,
    **kwargs: P.kwargs,
) -> Attempt:
    """Let the Attempt decide how it ended, and bring its hold into line with what it cost."""
    ended = session.execute(ATTEMPT, id, decide, *args, **kwargs)
    was_kept = session.load(RESERVATION, id).kept
    now = session.execute(RESERVATION, id, reservation.settle, ended.cost_usd, ended.at_least_usd)
    if was_kept and not now.kept:
        limits.resume_waiting(session)
    return ended
