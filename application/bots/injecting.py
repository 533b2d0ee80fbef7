"""Adding notes to a conversation, through the gate. Live state is one source of them."""

from collections import defaultdict
from collections.abc import Iterable

from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.savings import Books
from botledger.application.secrets import storable
from botledger.domain.bots import conversation
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.conversation import CONVERSATION, Note, Noted, Said
from botledger.domain.request import Message, Request
from botledger.domain.route import Route
from botledger.domain.routing.reading import estimate_tokens
from botledger.domain.task import TASK
from botledger.domain.trimming import gate, live_state
from botledger.domain.trimming.gate import Offer


def admitted(session: Session, where: str, offers: Iterable[Offer]) -> list[Offer]:
    def holds(note: Note, text: str) -> bool:
        return bool(session.is_text(note.noted.owner, note.noted.text, text))

    chat = session.find(CONVERSATION, where)
    return gate.admit(offers, chat.notes if chat else (), holds, session.now)


def inject(session: Session, books: Books, route: Route | None, notes: Iterable[Offer]) -> None:
    """Commit what the gate admitted. Each is kept as its owner's text, and erased with that."""
    for note in notes:
        standing = note.source is not None
        if standing and session.text(note.owner, note.source, object) is None:
            continue  # Erased since it was read, so its owner must not get a text again.
        noted = Noted(note.owner, session.keep(note.owner, note.text), len(note.text), standing)
        session.execute(CONVERSATION, books.conversation, conversation.note, books.task, noted)
        books.book(session, "injection", estimate_tokens(note.text), route)


def live_notes(session: Session, bot: Bot, tenant: str | None, where: str) -> list[Offer]:
    """For a new conversation: the last turns of the one in which this tenant last spoke."""
    if not bot.bindings.live_state or session.find(CONVERSATION, where) is not None:
        return []
    latest = session.get(views.LATEST_CHATS, views.latest_key(bot.id, tenant))
    turns: dict[str, list[Said]] = defaultdict(list)
    for said in session.load(CONVERSATION, latest).segment if latest else ():
        turns[said.task].append(said)
    newest = list(turns.values())[: -live_state.MAX_TURNS - 1 : -1]
    offers = (offer for said in newest if (offer := _note_of(session, said)))
    return admitted(session, where, offers)[::-1]


def hand_over(session: Session, books: Books, route: Route | None, notes: list[Offer]) -> None:
    """A turn may have been erased since it was read, and must not get a text again."""
    requests = ((note, session.load(TASK, note.owner).created.request) for note in notes)
    kept = [note for note, ref in requests if session.text(note.owner, ref, Request)]
    inject(session, books, route, kept)


def _note_of(session: Session, turn: list[Said]) -> Offer | None:
    id = turn[0].task
    if session.now - session.load(TASK, id).created_at > live_state.LASTS:
        return None
    spoken = (session.text(id, said.message, Message) for said in turn if said.call is None)
    if not (messages := [message for message in spoken if message]):
        return None
    calls = (call for message in messages for call in message.tool_calls)
    return Offer(id, storable(live_state.note(messages[0].text, calls)))
