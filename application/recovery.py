"""Giving a true ending to work whose owner stopped short."""

from functools import cache

from botledger.application import endings, family
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.settlement import settle
from botledger.domain import attempt, task
from botledger.domain.attempt import Cause
from botledger.domain.task import TASK, Task


def recover(session: Session) -> None:
    """Abandon the work of every dead owner. A live one's is never touched, however slow it is."""
    is_alive = cache(session.reader.is_alive)
    for id, owner in list(session.scan(views.UNFINISHED, "running/")):
        if not is_alive(owner):
            abandon(session, id, owner, "owner-lost")


def abandon(session: Session, id: str, owner: str, cause: Cause) -> Task | None:
    """Whatever was in flight becomes unknown, and keeps its hold. Nothing is sent again."""
    found = session.find(TASK, id)
    if found is None or found.owner != owner:
        return found
    parts = [abandon(session, part, owner, cause) for part in family.packages(session, id)]
    in_doubt = any(part and part.state == "unknown" for part in parts)
    for attempt_id, tried in family.attempts(session, id, this_round=True).items():
        tried = tried if tried.ended else settle(session, attempt_id, attempt.lose)
        in_doubt = in_doubt or tried.outcome == "unknown"
    found = session.execute(TASK, id, task.abandon, owner, in_doubt=in_doubt, cause=cause)
    if found.ended:
        if found.state == "cancelled":
            endings.stop(session, id, None)
        endings.spread(session, id)
        for part in family.packages(session, id):
            session.execute(TASK, part, task.skip, task.Ended("cancelled", found.ended.reason))
    return found
