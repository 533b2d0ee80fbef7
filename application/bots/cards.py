"""Cards: putting a call before a person, and taking their answer from any process."""

from collections.abc import Callable
from datetime import datetime, timedelta

from attrs import frozen

from botledger.application import family
from botledger.application.bots.toolbox import Invocation, LedgerTool, Wait
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.ports.tool import ToolError
from botledger.domain import task
from botledger.domain.bots import card
from botledger.domain.bots.card import CARD, Answered, Asked, Kind
from botledger.domain.errors import NotFound
from botledger.domain.task import TASK
from botledger.domain.tool import ToolCall, ToolSpec

Decide = Callable[[Session, Invocation], str | Wait | None]
"""Gives a call its result, makes it wait, or lets it pass."""


@frozen(kw_only=True)
class OpenCard:
    id: str
    kind: Kind
    task: str
    bot: str
    tenant: str | None
    tool: str
    arguments: str
    """The very text that the tool will be given."""
    expires_at: datetime


def approval(session: Session, invocation: Invocation) -> Wait | None:
    if invocation.bot.bindings.trusts(invocation.call.name) and not _carried_over(
        session, invocation
    ):
        return None
    heard = put(session, invocation, "approval")
    return heard if isinstance(heard, Wait) else None


def _ask_user(session: Session, invocation: Invocation) -> str | Wait:
    return put(session, invocation, "question")


ASK_USER = LedgerTool(
    ToolSpec(
        "ask_user",
        "Ask the user a question, and wait for the answer.",
        {
            "type": "object",
            "properties": {"question": {"type": "string", "minLength": 1}},
            "required": ["question"],
        },
    ),
    _ask_user,
)


def put(session: Session, invocation: Invocation, kind: Kind) -> str | Wait:
    """What the person said. A denial, or silence, is an error for the model."""
    id = _carried_over(session, invocation) or invocation.card
    if session.find(CARD, id) is None:
        expires = session.now + timedelta(seconds=invocation.bot.bindings.patience_s)
        asked = Asked(kind, invocation.bot.id, session.keep(id, invocation.call), expires)
        session.create(CARD, id, card.ask, asked)
    found = session.execute(CARD, id, card.expire, session.now)
    if found.closed is None:
        wanted = {"question": "an answer", "credential": "a credential"}.get(
            kind, f"approval of {invocation.call.name}"
        )
        why = f"{invocation.bot.name} waits for {wanted}. See `botledger cards`."
        return Wait("person", found.asked.expires_at, why)
    if not isinstance(found.closed, Answered):
        raise ToolError("Nobody answered in time, so this was not done.")
    said = session.text(id, found.closed.text, str) or ""
    if not found.closed.approved or not session.is_text(id, found.asked.call, invocation.call):
        raise ToolError(f"The user declined. {said}".strip())
    return said


def _carried_over(session: Session, invocation: Invocation) -> str | None:
    """The call's card from before the bindings changed, if that still decides it."""
    for id in card.earlier_ids(invocation.card):
        if found := session.find(CARD, id):
            return id if found.outlives_bindings else None
    return None


def open_cards(session: Session, of: str | None) -> tuple[OpenCard, ...]:
    """All of them, or those of one task and of the tasks that it delegated."""
    prefixes = [f"{id}~" for id in family.with_descendants(session, of)] if of else [""]
    return tuple(
        OpenCard(
            id=prefix + rest,
            kind=asked.kind,
            task=task.root_of(prefix + rest),
            bot=asked.bot,
            tenant=session.load(TASK, task.root_of(prefix + rest)).terms.tenant,
            tool=call.name,
            arguments=call.arguments,
            expires_at=asked.expires_at,
        )
        for prefix in prefixes
        for rest, asked in session.scan(views.CARDS, prefix)
        if session.now < asked.expires_at
        and (call := session.text(prefix + rest, asked.call, ToolCall))
    )


def answer(session: Session, id: str, approved: bool, text: str | None, actor: str | None) -> str:
    """Close the card and queue its turn, whose id is returned."""
    if not isinstance(id, str) or not id.isprintable() or session.find(CARD, id) is None:
        raise NotFound(f"No card has the id {id!r:.60}. `botledger cards` lists the open ones.")
    answered = Answered(approved, None if text is None else session.keep(id, text), actor)
    session.execute(CARD, id, card.answer, answered, session.now)
    session.execute(TASK, task.root_of(id), task.resume, "person")
    return task.root_of(id)
