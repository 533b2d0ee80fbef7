"""Reading conversations: their list, their messages, and search."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from operator import itemgetter

from attrs import frozen

from botledger.application import history
from botledger.application.log import chain, codec, views
from botledger.application.log.session import Session
from botledger.domain.bots.conversation import (
    CONVERSATION,
    Checkpointed,
    Said,
    name_in,
    summary_owner,
)
from botledger.domain.errors import BadInput
from botledger.domain.request import Message
from botledger.domain.tool import ToolCall

MAX_HITS = 100

_LATEST_TURNS = 1000
_LAST_TO_FIRST = "assistant", "tool", "user"
# A stored Message, whose keys are sorted. These keep a word such as "role" from matching them all.
_MESSAGE_BEGINS, _TEXT_BEGINS, _TEXT_ENDS = '{"call":', 'xt":"', "_calls"


@frozen(kw_only=True)
class Chat:
    name: str
    messages: int
    segments: int
    last_turn: str | None


@frozen(kw_only=True)
class Line:
    chat: str
    task: str | None
    at: datetime
    role: str
    """user, assistant, tool, or summary where a checkpoint was made."""
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    number: int | None = None
    """Pass it as `before` to read further back."""


def chats(session: Session, bot: str, tenant: str | None) -> tuple[Chat, ...]:
    ids = (
        f"{bot}:{rest}" for rest, of in session.scan(views.CHATS, f"{bot}:") if of == (tenant or "")
    )
    found = (session.load(CONVERSATION, id) for id in ids)
    return tuple(
        Chat(name=c.opened.name, messages=c.said, segments=c.segments, last_turn=c.turn)
        for c in found
    )


def lines(session: Session, id: str, limit: int, before: int | None) -> tuple[Line, ...]:
    """The last messages, oldest first. A checkpoint drops none of them from here."""
    if type(limit) is not int or not 1 <= limit <= history.MAX_PAGE:
        raise BadInput(f"limit must be from 1 to {history.MAX_PAGE}, not {limit!r}.")
    chat, found, before = session.find(CONVERSATION, id), list[Line](), before or 2**62
    while chat and len(found) < limit:
        records = session.reader.stream(CONVERSATION.stream(id), before, limit)
        if not records:
            break
        before = records[0].version
        for record in reversed(records):
            where = chat.opened.name, chain.from_micros(record.at), record.version
            match codec.decode_event(record.name, record.payload):
                case Said(task, ref) if message := session.text(task, ref, Message):
                    found.append(
                        _line(*where, task, message.role, message.text, message.tool_calls)
                    )
                case Checkpointed(ref) if text := session.text(summary_owner(id), ref, str):
                    found.append(_line(*where, None, "summary", text, ()))
    return tuple(reversed(found[:limit]))


def search(session: Session, bot: str, tenant: str | None, text: str) -> tuple[Line, ...]:
    """The newest messages that hold the text, in any letter case, from all of a Bot's chats."""
    if not isinstance(text, str) or not text.strip():
        raise BadInput("Say what to search for.")
    return tuple(islice(_hits(session, bot, tenant, history.needle_of(text)), MAX_HITS))


def _hits(session: Session, bot: str, tenant: str | None, needle: str) -> Iterator[Line]:
    for id, found in groupby(_candidates(session, bot, tenant, needle), itemgetter(0)):
        if where := session.get(views.TURNS, views.turn_key(bot, tenant, id)):
            messages = (session.text(id, ref, Message) for _, ref in found)
            held = [each for each in messages if each and needle in each.text.casefold()]
            if held and (turn := session.get(views.TASKS, id)):
                for each in sorted(held, key=lambda each: _LAST_TO_FIRST.index(each.role)):
                    yield _line(name_in(where), turn.created_at, None, id, each.role, each.text, ())


def _candidates(
    session: Session, bot: str, tenant: str | None, needle: str
) -> Iterator[tuple[str, str]]:
    """Newest first. The latest turns settle a common word, and all of a small tenant's searches.

    For the rest, one pass over every text is quicker than looking each turn up.
    """
    parts = _MESSAGE_BEGINS, _TEXT_BEGINS, history.as_stored(needle), _TEXT_ENDS
    turns = session.scan(views.TURNS, views.turn_key(bot, tenant), reverse=True)
    latest = [id for id, _ in islice(turns, _LATEST_TURNS)]
    yield from sorted(session.reader.find_texts(parts, latest), reverse=True)
    if len(latest) == _LATEST_TURNS:
        older = (found for found in session.reader.find_texts(parts) if found[0] < latest[-1])
        yield from sorted(older, reverse=True)


def _line(
    chat: str,
    at: datetime,
    number: int | None,
    task: str | None,
    role: str,
    text: str,
    calls: tuple[ToolCall, ...],
) -> Line:
    return Line(chat=chat, task=task, at=at, role=role, text=text, tool_calls=calls, number=number)
