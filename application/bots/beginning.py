"""Beginning a turn. It runs nothing, so the commit that ends one turn can begin another."""

from collections.abc import Callable

from botledger.application import submissions
from botledger.application.log.session import Session
from botledger.domain import task
from botledger.domain.bots import bot, conversation
from botledger.domain.bots.bot import BOT
from botledger.domain.bots.conversation import CONVERSATION, Opened, Said
from botledger.domain.request import Request, Terms
from botledger.domain.task import TASK, Created


def begin(
    session: Session,
    id: str,
    chat: Opened,
    request: Request | None,
    terms: Terms,
    *,
    owner: str | None,
    after: str | None = None,
    key: str | None = None,
    parent: str | None = None,
    preface: Callable[[Session], None] | None = None,
) -> None:
    """A turn with no request only makes a checkpoint. With no owner, it is queued."""
    where = conversation.conversation_id(chat)
    submissions.check_key(session, key, request, where)
    bot.check_enabled(session.load(BOT, chat.bot))
    created = Created(
        kind="turn",
        terms=terms,
        request=session.keep(id, request) if request else None,
        owner=owner,
        key=key,
        conversation=where,
        parent=parent,
    )
    session.create(TASK, id, task.create, created)
    session.execute(CONVERSATION, where, conversation.begin_turn, chat, id, after)
    if preface:
        preface(session)
    if request:
        said = Said(id, session.keep(id, request.messages[-1]))
        session.execute(CONVERSATION, where, conversation.say, said)
