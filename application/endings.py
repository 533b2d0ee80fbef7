"""How a stop, or an ending, reaches the tasks that are related to one."""

from botledger.application import family
from botledger.application.groups import floor
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain import task
from botledger.domain.bots import card
from botledger.domain.bots.card import CARD
from botledger.domain.task import TASK


def stop(session: Session, id: str, actor: str | None) -> None:
    """Ask the task to stop, with its packages and all that it delegated."""
    for each in family.with_descendants(session, id):
        for part in (*family.packages(session, each), each):
            session.execute(TASK, part, task.request_stop, actor)
        spread(session, each)


def spread(session: Session, id: str) -> None:
    """Call it wherever a task may just have ended."""
    found = session.load(TASK, id)
    if found.created.kind != "turn" or found.ended is None:
        return
    if found.created.parent:
        session.execute(TASK, found.created.parent, task.resume, "tasks")
    if found.terms.group:
        floor.pass_on(session, id, found)
    if found.state != "succeeded":
        for rest, _ in list(session.scan(views.CARDS, f"{id}~")):
            session.execute(CARD, f"{id}~{rest}", card.withdraw)
