"""A person's word on what is unknown: for one task, or for a route and a span of time."""

from datetime import datetime

from botledger.application import family, limits, recovery, results
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.application.settlement import settle_among
from botledger.domain import attempt, task, team
from botledger.domain.attempt import Attempt
from botledger.domain.errors import WrongState
from botledger.domain.ruling import Ruling
from botledger.domain.task import TASK


def reconcile_task(session: Session, id: str, ruling: Ruling) -> Result:
    family.named(session, id)
    recovery.recover(session)
    doubts = {
        attempt_id: tried
        for each in (*family.packages(session, id), id)
        for attempt_id, tried in family.attempts(session, each).items()
        if tried.in_doubt
    }
    if not doubts:
        state = session.load(TASK, id).status
        raise WrongState(f"Task {id} is {state}, and nothing about it is unknown.")
    _apply(session, doubts, ruling)
    return results.load(session, id)


def reconcile_route(
    session: Session, route: str, since: datetime, until: datetime, ruling: Ruling
) -> tuple[Result, ...]:
    recovery.recover(session)
    doubts = {
        id: tried
        for id, tried in session.scan(views.IN_DOUBT)
        if tried.started.route == route and since <= tried.started_at < until
    }
    if not doubts:
        raise WrongState(f"Route {route} has no unknown call that started in that span of time.")
    _apply(session, doubts, ruling)
    return tuple(results.load(session, id) for id in dict.fromkeys(map(task.root_of, doubts)))


def reconcile_attempt(session: Session, id: str, ruling: Ruling) -> None:
    """For evidence of one Attempt alone. It may have been reconciled meanwhile."""
    if (tried := session.get(views.IN_DOUBT, id)) and tried.outcome == "unknown":
        _apply(session, {id: tried}, ruling)


def _apply(session: Session, doubts: dict[str, Attempt], ruling: Ruling) -> None:
    costs = ruling.costs(doubts)
    eased: set[str] = set()
    for id in doubts:
        note = session.keep(id, ruling.note)
        ruled = ruling.outcome, costs.get(id), note, ruling.actor
        settle_among(session, eased, id, attempt.reconcile, *ruled)
    limits.resume_waiting(session, eased)
    for id in dict.fromkeys(map(attempt.task_of, doubts)):
        tried = family.attempts(session, id, this_round=True).values()
        if all(each.outcome != "unknown" for each in tried):
            kind = session.load(TASK, id).created.kind
            session.execute(TASK, id, task.resolve, ruling.ending(kind, list(tried)))
    for id in dict.fromkeys(map(task.root_of, doubts)):
        if (parts := family.packages(session, id)) and (ended := team.ending(parts.values())):
            session.execute(TASK, id, task.resolve, ended)
