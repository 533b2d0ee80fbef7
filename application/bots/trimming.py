"""Trimming a turn's tool results as they arrive, and recalling what was left out."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import anyio
from attrs import frozen

from botledger.application.bots import roster
from botledger.application.bots.state import Turn
from botledger.application.bots.toolbox import Invocation, LedgerTool
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.ports.tool import Tool, ToolContext, ToolError
from botledger.application.routes import RouteTable
from botledger.application.running.run import Services
from botledger.application.savings import Books
from botledger.application.trimming import Graph
from botledger.domain.bots import transcript
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.savings import SAVINGS, Original
from botledger.domain.request import Message
from botledger.domain.route import Route
from botledger.domain.routing.reading import estimate_tokens
from botledger.domain.task import TASK
from botledger.domain.tool import ToolCall
from botledger.domain.trimming import policy, recall
from botledger.domain.trimming.focus import Focus
from botledger.domain.trimming.output import Output, call_key, named
from botledger.domain.trimming.policy import Earlier, Sight, Trimmed
from botledger.domain.trimming.recall import RECALL
from botledger.domain.trimming.repeats import Repeats

MAX_RESULT_SHARE = 0.25
"""Of the context window, for one result."""
MAX_ORIGINAL_TOKENS = 4_000_000
PROOF_LASTS = timedelta(seconds=60)

_ON_THE_LOOP_CHARS = 50_000
_MAX_PROOFS = 200
_MAX_PROVEN_CHARS = 50_000

Booking = Callable[[Session], None]


def route_of(table: RouteTable, bot: Bot) -> Route | None:
    route = table.routes.get(bot.bindings.route)
    return roster.priced(route, bot) if route else None


def most_tokens(table: RouteTable, bot: Bot) -> int:
    return int(MAX_RESULT_SHARE * transcript.window(table.routes.get(bot.bindings.route)))


@frozen
class _Proven:
    fingerprint: str
    at: datetime
    text: str


class Trimming:
    def __init__(self, services: Services, turn: Turn, graph: Graph | None) -> None:
        self._services = services
        self._turn = turn
        self._graph = graph
        self._last_id: int | None = None
        self._proven: dict[bytes, _Proven] = {}
        self._begin()

    def _begin(self) -> None:
        """What we know of the context holds for one transcript. A checkpoint makes another."""
        self._transcript = self._turn.transcript
        self._focus = Focus(self._transcript.task or "")
        self._earlier: dict[bytes, Earlier] = {}
        self._repeats = Repeats()

    async def run(self, tool: Tool, arguments: dict[str, Any], context: ToolContext) -> str:
        """Run the call, unless the tool proves that it would give what it just gave."""
        prove = None if tool.writes else getattr(tool, "fingerprint", None)
        try:
            # Taken first, so that a change during the call spoils the proof.
            fingerprint = prove(arguments, context) if prove and self._is_on else None
        except Exception:
            fingerprint = None
        if not fingerprint:
            return await tool.run(arguments, context)
        key, now = call_key(tool.spec.name, arguments), self._services.clock.now()
        last = self._proven.get(key)
        if last and last.fingerprint == fingerprint and last.at <= now < last.at + PROOF_LASTS:
            return last.text
        text = await tool.run(arguments, context)
        if isinstance(text, str) and len(text) <= _MAX_PROVEN_CHARS:
            self._proven[key] = _Proven(fingerprint, now, text)
            if len(self._proven) > _MAX_PROOFS:
                del self._proven[next(iter(self._proven))]
        return text

    async def arrive(
        self, call: ToolCall, text: str, failed: bool
    ) -> tuple[Message, Booking | None]:
        """The result as the model sees it, and what to commit with it. One at a time, in order."""
        most = most_tokens(self._services.table, self._turn.bot)
        if self._transcript is not self._turn.transcript:
            self._begin()
        if self._is_on:
            with suppress(Exception):  # Trimming never stops a turn.
                return await self._trimmed(call, text, failed, most)
        self._begin()
        return transcript.result_of(call, transcript.clip(text, most), failed=failed), None

    async def _trimmed(
        self, call: ToolCall, text: str, failed: bool, most: int
    ) -> tuple[Message, Booking | None]:
        text = transcript.clip(text, MAX_ORIGINAL_TOKENS)
        output = Output(call.name, named(call.arguments), text, failed)
        key = call_key(call.name, output.arguments)
        self._focus = self._focus.after(output.arguments)
        earlier = self._earlier.get(key)
        if len(text) >= policy.LEAST_CHARS:
            with anyio.CancelScope(shield=True):  # The result of a write must not be lost here.
                earlier = earlier or await self._in_an_earlier_turn(call.name, key)
                trimmed, id = await self._trim(output, earlier, most)
        else:
            trimmed, id = policy.trim(output, 0, self._sight(None, None), lambda: None), 0
        self._earlier[key] = Earlier.after(earlier, text, trimmed.text)
        booking = partial(self._book, text, trimmed, id, most) if trimmed.stage else None
        return transcript.result_of(call, trimmed.text, failed=failed), booking

    @property
    def _is_on(self) -> bool:
        return self._turn.bot.bindings.trim

    def _sight(self, earlier: Earlier | None, most: int | None) -> Sight:
        return Sight(focus=self._focus, repeats=self._repeats, earlier=earlier, most=most)

    async def _trim(
        self, output: Output, earlier: Earlier | None, most: int
    ) -> tuple[Trimmed, int]:
        if self._last_id is None:
            found = await self._services.journal.read(
                lambda session: session.find(SAVINGS, self._turn.conversation)
            )
            self._last_id = found.outputs if found else 0
        id, graph, folders = self._last_id + 1, self._graph, self._turn.bot.bindings.folders

        def ask_graph() -> str | None:
            return (
                self._services.table.secrets.mask(graph.answer(output, folders)) if graph else None
            )

        sight = self._sight(earlier, _chars(output.text, most))
        work = partial(policy.trim, output, id, sight, ask_graph)
        is_quick = graph is None and len(output.text) <= _ON_THE_LOOP_CHARS
        trimmed = work() if is_quick else await anyio.to_thread.run_sync(work)
        if trimmed.text != output.text:
            self._last_id = id
        return trimmed, id

    async def _in_an_earlier_turn(self, tool: str, key: bytes) -> Earlier | None:
        """From the transcript, which has nothing that was summarised or erased."""
        results = self._transcript.results_of(tool)
        shown = [text for call, text in results if call_key(tool, call.arguments) == key]
        if not shown:
            return None
        original: str | None = shown[-1]
        if (id := recall.marked_id(shown[-1])) is not None:
            find = partial(_original, where=self._turn.conversation, id=id)
            original = await self._services.journal.read(find)
        return None if original is None else Earlier.of(original, shown)

    def _book(self, text: str, trimmed: Trimmed, id: int, most: int, session: Session) -> None:
        turn, shown = self._turn, estimate_tokens(trimmed.text)
        assert trimmed.stage
        # Without trimming, a result would still have been cut to its share of the window.
        saved = max(0, min(estimate_tokens(text), most) - shown)
        kept = Original(id, turn.id, session.keep(turn.id, text)) if trimmed.text != text else None
        tokens = shown if trimmed.stage == "reread" else saved
        route = route_of(self._services.table, turn.bot)
        turn.books.book(session, trimmed.stage, tokens, route, kept)


def _chars(text: str, tokens: int) -> int:
    """How many characters of such a text make that many tokens."""
    return tokens * len(text) // max(1, estimate_tokens(text))


def _original(session: Session, where: str, id: int) -> str | None:
    found = session.get(views.ORIGINALS, views.original_key(where, id))
    return session.text(found.task, found.text, str) if found else None


def _recall(session: Session, invocation: Invocation) -> str:
    where = session.load(TASK, invocation.task).created.conversation or ""
    asked: dict[str, Any] = {
        n: v if n == "unit" else int(v) for n, v in invocation.arguments.items()
    }
    if (original := _original(session, where, asked["id"])) is None:
        raise ToolError(f"This chat has no output {asked['id']}. Make the call again.")
    most = _chars(original, most_tokens(invocation.table, invocation.bot)) * 9 // 10
    text = recall.recall(original, most=most, **asked)
    books = Books(where, invocation.bot.id, invocation.task)
    books.book(session, "reread", estimate_tokens(text), route_of(invocation.table, invocation.bot))
    return text


# Offered from the first step, since a tool that came with the first cut would lose the cache.
RECALL_OUTPUT = LedgerTool(
    RECALL, _recall, lambda bot: bot.bindings.trim and bool(bot.bindings.tools)
)
