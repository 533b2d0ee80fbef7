"""Skills and rules: those that wait for the owner, and those that were accepted."""

from collections.abc import Callable, Iterator
from datetime import datetime

from attrs import frozen

from botledger.application.audit import forgetting
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain.bots import memory_proposal
from botledger.domain.bots.bot import BOT
from botledger.domain.bots.memory_proposal import SUGGESTION, Kind, State, Suggestion, Wording
from botledger.domain.errors import NotFound, WrongState

READ_TOOL = "memory_read"


@frozen(kw_only=True)
class Proposal:
    id: str
    state: State
    kind: Kind
    bot: str
    tenant: str | None
    project: str | None
    folder: str | None
    task: str
    at: datetime
    name: str
    purpose: str
    text: str
    code: str
    """Stands for this very text. Accepting takes it."""


def standing(
    session: Session, prefix: str, wanted: Callable[[Suggestion], bool] = bool
) -> Iterator[tuple[str, Suggestion, Wording]]:
    """Those under a `views.turn_key` that were neither rejected nor erased, oldest first."""
    for key, found in session.scan(views.SUGGESTIONS, prefix):
        id = key.rpartition("\x1e")[2]
        if wanted(found) and (wording := _wording(session, id, found)):
            yield id, found, wording


def shown(id: str, found: Suggestion, wording: Wording) -> Proposal:
    proposed = found.proposed
    return Proposal(
        id=id,
        state=found.state,
        kind=proposed.kind,
        bot=proposed.bot,
        tenant=proposed.tenant,
        project=proposed.project,
        folder=proposed.folder,
        task=proposed.task,
        at=found.at,
        name=wording.name,
        purpose=wording.purpose,
        text=wording.text,
        code=memory_proposal.code_of(proposed, wording),
    )


def named(session: Session, id: str) -> tuple[Suggestion, Wording]:
    found = session.find(SUGGESTION, id) if isinstance(id, str) and id.isalnum() else None
    if found and (wording := _wording(session, id, found)):
        return found, wording
    raise NotFound(f"No proposal has the id {id!r:.60}. See `botledger memory proposals`.")


def accept(session: Session, id: str, code: str, actor: str | None) -> Proposal:
    """It takes the place of an accepted one that has the same name, for the same place."""
    found, wording = named(session, id)
    own = found.proposed
    if own.kind == "skill" and READ_TOOL not in session.load(BOT, own.bot).bindings.tools:
        raise WrongState(f"Bot {own.bot} could not read this skill. Grant it {READ_TOOL} first.")
    others = {
        other: _place(each, said) == _place(found, wording)
        for other, each, said in standing(session, views.turn_key(own.bot, own.tenant))
        if each.state == "accepted" and other != id
    }
    staying = len(others) - sum(others.values())
    found = session.execute(SUGGESTION, id, memory_proposal.accept, wording, code, staying, actor)
    for other in filter(others.get, others):
        reject(session, other, actor)
    return shown(id, found, wording)


def reject(session: Session, id: str, actor: str | None) -> Proposal:
    """Erasing its text also takes it out of every conversation that was given it."""
    _, wording = named(session, id)
    found = session.execute(SUGGESTION, id, memory_proposal.reject, actor)
    forgetting.forget(session, [memory_proposal.text_owner(id)], actor)
    return shown(id, found, wording)


def _place(found: Suggestion, wording: Wording) -> object:
    return found.proposed.kind, wording.name, found.proposed.project, found.proposed.folder


def _wording(session: Session, id: str, found: Suggestion) -> Wording | None:
    return session.text(memory_proposal.text_owner(id), found.proposed.wording, Wording)
