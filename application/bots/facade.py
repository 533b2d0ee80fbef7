"""`ledger.bots`. It reads arguments and hands them on; the rules are all elsewhere."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from attrs import evolve

from botledger.application import intake, submissions
from botledger.application.bots import cards, dispatch, pacing, reading, roster
from botledger.application.bots.attaching import Attachments, attached
from botledger.application.bots.cards import OpenCard
from botledger.application.bots.chatting import Chatting
from botledger.application.bots.dispatch import BotPreview
from botledger.application.bots.pacing import EffortStatus
from botledger.application.bots.reading import Chat, Line
from botledger.application.bots.roster import BotOptions, Change, Profile
from botledger.application.bots.toolbox import Toolbox
from botledger.application.ids import new_id
from botledger.application.intake import TurnOptions
from botledger.application.learning.knowledge import Knowledge
from botledger.application.log import views
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.clock import Clock
from botledger.application.ports.documents import Converter
from botledger.application.results import Result
from botledger.application.routes import Routes
from botledger.application.running.run import OnProgress
from botledger.domain.bots import bot
from botledger.domain.bots.bot import BOT
from botledger.domain.bots.conversation import PRIVATE, Opened, conversation_id
from botledger.domain.bots.delegation import Need
from botledger.domain.computers.computer import capabilities as known_capabilities
from botledger.domain.errors import BadInput
from botledger.domain.request import Message, Preset, Request, Terms


class Bots:
    def __init__(
        self,
        journal: Journal,
        routes: Routes,
        toolbox: Toolbox,
        chatting: Chatting,
        knowledge: Knowledge,
        clock: Clock,
        converter: Converter,
    ) -> None:
        self._journal = journal
        self._routes = routes
        self._toolbox = toolbox
        self._chatting = chatting
        self._knowledge = knowledge
        self._clock = clock
        self._converter = converter

    # Bots

    async def create(self, name: str, *, route: str, **options: Unpack[BotOptions]) -> Profile:
        """A name and a route are enough. It then has no tools, and no limits of its own."""
        id, wanted = bot.id_of(name), {"enabled": True, "route": route, **options}
        change = Change(wanted, await self._routes.table(), self._toolbox)
        return await self._journal.write(
            lambda s: change.apply(s, s.execute(BOT, id, bot.create, name))
        )

    async def update(
        self, name: str, *, route: str | None = None, **options: Unpack[BotOptions]
    ) -> Profile:
        """Commit new bindings. They apply from the Bot's next Attempt, even within a turn."""
        wanted = {**options, **({"route": route} if route else {})}
        change = Change(wanted, await self._routes.table(), self._toolbox)
        return await self._journal.write(lambda s: change.apply(s, roster.named(s, name)))

    async def show(self, name: str) -> Profile:
        return await self._journal.read(lambda s: roster.profile(s, roster.named(s, name)))

    async def all(self) -> tuple[Profile, ...]:
        return await self._journal.read(
            lambda s: tuple(roster.profile(s, each) for _, each in s.scan(views.BOTS))
        )

    # Conversations

    async def chat(
        self,
        name: str,
        message: str,
        *,
        attachments: Attachments = (),
        chat: str = PRIVATE,
        key: str | None = None,
        background: bool = False,
        on_progress: OnProgress | None = None,
        **options: Unpack[TurnOptions],
    ) -> Result:
        """One turn. It returns once the turn has ended, or is `waiting`, as for a card."""
        request, terms = await self._read(message, options)
        if attachments:
            table = await self._routes.table()
            found = await self._journal.read(lambda s: roster.named(s, name))
            request = await attached(request, attachments, self._converter, table, found)
        where, digest = _opened(name, chat, terms.tenant), submissions.key_digest(terms.tenant, key)
        terms = evolve(terms, bot=where.bot)
        return await self._chatting.say(
            where, request, terms, digest, on_progress, background=background
        )

    async def checkpoint(
        self, name: str, *, chat: str = PRIVATE, **options: Unpack[TurnOptions]
    ) -> Result:
        """Summarise the chat now, and go on from the summary. It is one paid call."""
        terms = (await self._routes.table()).clean(intake.terms(options, self._clock.now()))
        where = _opened(name, chat, terms.tenant)
        terms = evolve(terms, bot=where.bot)
        return await self._chatting.say(where, None, terms, None, None, background=False)

    async def resume(self, id: str, *, on_progress: OnProgress | None = None) -> Result:
        """Go on in this process with a turn, and with all that it delegated, as `chat` would."""
        return await self._chatting.see_through(id, on_progress)

    async def chats(self, name: str, *, tenant: str | None = None) -> tuple[Chat, ...]:
        return await self._journal.read(
            lambda s: reading.chats(s, roster.named(s, name).id, tenant)
        )

    async def messages(
        self,
        name: str,
        *,
        chat: str = PRIVATE,
        tenant: str | None = None,
        limit: int = 50,
        before: int | None = None,
    ) -> tuple[Line, ...]:
        def look(session: Session) -> tuple[Line, ...]:
            where = conversation_id(_opened(roster.named(session, name).id, chat, tenant))
            return reading.lines(session, where, limit, before)

        return await self._journal.read(look)

    async def search(self, name: str, text: str, *, tenant: str | None = None) -> tuple[Line, ...]:
        return await self._journal.read(
            lambda s: reading.search(s, roster.named(s, name).id, tenant, text)
        )

    async def effort(
        self, name: str, *, chat: str = PRIVATE, tenant: str | None = None
    ) -> EffortStatus:
        table, where = await self._routes.table(), conversation_id(_opened(name, chat, tenant))
        return await self._journal.read(
            lambda s: pacing.status(s, table, roster.named(s, name), where)
        )

    async def set_effort(
        self,
        name: str,
        level: str,
        *,
        chat: str = PRIVATE,
        tenant: str | None = None,
        actor: str | None = None,
    ) -> EffortStatus:
        """Pin a chat's level from its next request. "auto" hands it back to the scheduler."""
        table, where = await self._routes.table(), conversation_id(_opened(name, chat, tenant))
        who = intake.actor(actor)
        return await self._journal.write(
            lambda s: pacing.choose(s, table, roster.named(s, name), where, level, None, who)
        )

    # Cards

    async def cards(
        self, task: str | None = None, *, tenant: str | None = None
    ) -> tuple[OpenCard, ...]:
        """What Bots wait to hear: all of it, one tenant's, or one task's with what it delegated."""
        found = await self._journal.read(lambda session: cards.open_cards(session, task))
        return tuple(card for card in found if tenant in (None, card.tenant))

    async def approve(self, card: str, *, actor: str | None = None) -> str:
        """Queue the card's turn, whose id is returned, for a worker or for `resume`."""
        return await self._answer(card, True, None, actor)

    async def answer(self, card: str, text: str, *, actor: str | None = None) -> str:
        return await self._answer(card, True, text, actor)

    async def deny(self, card: str, reason: str | None = None, *, actor: str | None = None) -> str:
        return await self._answer(card, False, reason, actor)

    # Bot routing

    async def preview(
        self,
        task: str,
        *,
        preset: Preset = "balanced",
        tools: Sequence[str] = (),
        folder: str | None = None,
        bot: str | None = None,
        computer: str | None = None,
        capabilities: Sequence[str] = (),
        **options: Unpack[TurnOptions],
    ) -> BotPreview:
        """Rank the Bots for a task. Nothing is called, and nothing is stored."""
        table, (request, terms) = await self._routes.table(), await self._read(task, options)
        lists = {"tools": tools, "capabilities": capabilities}
        there = computer, known_capabilities(intake.listed(lists, "capabilities"))
        need = table.clean(Need(preset, tuple(intake.listed(lists, "tools")), folder, bot, *there))
        return await self._journal.read(
            lambda s: dispatch.preview(self._knowledge, s, table, request, terms, need)
        )

    async def dispatch(self, preview: BotPreview) -> Result:
        """Queue the task for the Bot that the preview showed. Doing so twice makes one task."""
        job = partial(
            dispatch.submit,
            self._knowledge,
            table=await self._routes.table(),
            id=new_id(),
            shown=preview,
        )
        return await self._journal.write(job)

    async def find(self, code: str) -> Result:
        """The submission that a preview's code stands for. Nothing is submitted."""
        return await self._journal.read(lambda session: dispatch.find(session, code))

    async def _read(self, text: str, options: TurnOptions) -> tuple[Request, Terms]:
        table, terms = await self._routes.table(), intake.terms(options, self._clock.now())
        if not terms.store_text:
            raise BadInput("A Bot remembers by its stored text, so store_text cannot be off.")
        return table.clean(Request(messages=(Message("user", text),))), table.clean(terms)

    async def _answer(self, card: str, approved: bool, text: str | None, actor: str | None) -> str:
        table, who = await self._routes.table(), intake.actor(actor)
        said = (
            None if text is None else table.clean(Request(messages=(Message("user", text),))).task
        )
        return await self._journal.write(lambda s: cards.answer(s, card, approved, said, who))


def _opened(name: str, chat: str, tenant: str | None) -> Opened:
    return Opened(bot.id_of(name), bot.id_of(chat, "A chat's name"), Terms(tenant=tenant).tenant)
