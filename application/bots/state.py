"""A turn as the process that runs it holds it."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from attrs import define, field

from botledger.application.bots import roster
from botledger.application.bots.pacing import Pacing
from botledger.application.bots.toolbox import LedgerTool
from botledger.application.groups import briefing
from botledger.application.log import views
from botledger.application.log.journal import Job
from botledger.application.log.session import Session
from botledger.application.memory import recalling
from botledger.application.memory.recalling import Lacking
from botledger.application.running.run import Run, Services
from botledger.application.savings import Books
from botledger.domain import task
from botledger.domain.aggregate import TextRef
from botledger.domain.bots import bot, conversation
from botledger.domain.bots.bot import BOT, Bot
from botledger.domain.bots.conversation import CONVERSATION, Said
from botledger.domain.bots.transcript import Transcript, heard
from botledger.domain.request import Message, Terms
from botledger.domain.task import TASK

T = TypeVar("T")


@define(kw_only=True)
class Turn:
    id: str
    conversation: str
    bot: Bot
    role: str | None
    """As it was when the turn began, so that the prompt's start stays in the provider's cache."""
    tools: tuple[LedgerTool, ...]
    """Those that come with its place in a group."""
    transcript: Transcript
    lacking: Lacking
    """What it should remember, and its transcript does not have yet."""
    pacing: Pacing
    acting: int | None
    """A write that an earlier owner started, and left no result of."""
    unsaid: list[tuple[Message, int, Callable[[Session], None] | None]] = field(factory=list)
    """Results of calls that change nothing. They ride on the next commit, whatever it is for."""

    @staticmethod
    def load(session: Session, id: str, bot_id: str, conversation_id: str, terms: Terms) -> "Turn":
        found, chat = session.load(BOT, bot_id), session.find(CONVERSATION, conversation_id)
        briefed = briefing.load(session, id, bot_id)
        return Turn(
            id=id,
            conversation=conversation_id,
            bot=found,
            role="\n\n".join(filter(None, (roster.role_of(session, found), briefed.text))) or None,
            tools=briefed.tools,
            transcript=transcript(session, conversation_id),
            lacking=recalling.lacking(session, found, terms, chat, id),
            pacing=Pacing.load(session, conversation_id),
            acting=chat.acting if chat and chat.turn == id else None,
        )

    def current(self, session: Session) -> tuple[Bot, Pacing]:
        """What others can change while the turn runs."""
        return session.load(BOT, self.bot.id), Pacing.load(session, self.conversation)

    @property
    def books(self) -> Books:
        return Books(self.conversation, self.bot.id, self.id)

    def note(
        self, result: Message, call: int, booking: Callable[[Session], None] | None = None
    ) -> None:
        self.transcript.add(result, call)
        self.unsaid.append((result, call, booking))

    async def commit(self, services: Services, run: Run, job: Job[T]) -> T:
        result = await services.journal.write(partial(self._commit, run, job))
        self.unsaid.clear()
        return result

    # Jobs

    def catch_up(self, run: Run, session: Session) -> None:
        run.open(session)
        task.check_owner(session.load(TASK, self.id), run.tenure.owner or session.owner)
        for message, call, booking in self.unsaid:
            self.say(session, session.keep(self.id, message), call)
            if booking:
                booking(session)

    def before_attempt(self, run: Run, session: Session) -> None:
        """Bindings are read again in the hold's own commit, so a revocation cannot be missed."""
        self.catch_up(run, session)
        in_flight = session.get(views.IN_FLIGHT, self.bot.id) or 0
        bot.authorise(session.load(BOT, self.bot.id), self.bot.version, in_flight, session.now)

    def say(self, session: Session, message: TextRef, call: int | None = None) -> None:
        session.execute(
            CONVERSATION, self.conversation, conversation.say, Said(self.id, message, call)
        )

    def _commit(self, run: Run, job: Job[T], session: Session) -> T:
        self.catch_up(run, session)
        result = job(session)
        run.tenure.begin(session)
        return result


def transcript(session: Session, id: str) -> Transcript:
    """A turn whose text was erased is left out whole."""
    chat = session.find(CONVERSATION, id)
    if chat is None:
        return Transcript(None, ())
    made = Transcript(session.text(conversation.summary_owner(id), chat.summary, str), ())
    notes = list(chat.notes)
    for place, said in enumerate((*chat.segment, None)):
        while notes and notes[0].place == place:
            noted = notes.pop(0).noted
            if text := session.text(noted.owner, noted.text, str):
                made.add_note(text)
        if said and (message := session.text(said.task, said.message, Message)):
            made.add(heard(said.by, message) if said.by else message, said.call)
    return made
