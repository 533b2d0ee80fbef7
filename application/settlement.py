"""An Attempt and its Reservation always change together."""

from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec

from botledger.application import limits
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain import attempt, reservation
from botledger.domain.attempt import ATTEMPT, Attempt
from botledger.domain.budget import route_scope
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
    eased: set[str] = set()
    ended = settle_among(session, eased, id, decide, *args, **kwargs)
    if eased:
        limits.resume_waiting(session, eased)
    return ended


def settle_among(
    session: Session,
    eased: set[str],
    id: str,
    decide: Callable[Concatenate[Attempt, P], Sequence[attempt.Event]],
    *args: P.args,
    **kwargs: P.kwargs,
) -> Attempt:
    """For one of many. The scopes that gain room join `eased`, for the caller to resume once."""
    was = session.load(RESERVATION, id)
    route = was.held.route
    outage = session.get(views.OUTAGES, route)
    ended = session.execute(ATTEMPT, id, decide, *args, **kwargs)
    now = session.execute(RESERVATION, id, reservation.settle, ended.cost_usd, ended.at_least_usd)
    if was.kept and not now.kept:
        eased.update(now.held.scopes)
    if outage and outage.paused_until and not session.get(views.OUTAGES, route):
        eased.add(route_scope(route))
    return ended
