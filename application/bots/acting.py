"""The tools' part of a turn: giving each call of the model's last answer its result."""

from functools import partial
from itertools import islice, takewhile
from typing import Any

import anyio
from attrs import evolve, frozen

from botledger.application import results
from botledger.application.attempts import Ending, Intent
from botledger.application.background import plain_task_group
from botledger.application.bots import cards
from botledger.application.bots.state import Turn
from botledger.application.bots.toolbox import (
    Invocation,
    LedgerTool,
    Toolbox,
    Wait,
    arguments_of,
    context_of,
)
from botledger.application.bots.trimming import Booking, Trimming, most_tokens
from botledger.application.log.session import Session
from botledger.application.ports.tool import CutOff, Tool, ToolContext, ToolError
from botledger.application.results import Result
from botledger.application.running.run import Progress, Run, Services
from botledger.application.secrets import storable
from botledger.domain import task
from botledger.domain.attempt import ATTEMPT, TOOL_ROUTE
from botledger.domain.bill import FREE
from botledger.domain.bots import bot, conversation, transcript
from botledger.domain.bots.bot import BOT
from botledger.domain.bots.card import card_id
from botledger.domain.bots.conversation import CONVERSATION
from botledger.domain.errors import BadInput, Refused, suggest
from botledger.domain.money import ZERO
from botledger.domain.request import Message
from botledger.domain.task import TASK
from botledger.domain.tool import ToolCall

MAX_AT_ONCE = 16

_Output = tuple[str, bool]
"""What a tool gave, and whether it failed."""


@frozen
class _Allowed:
    """A call to a tool that the Bot has, with arguments that fit."""

    index: int
    call: ToolCall
    tool: Tool | LedgerTool
    arguments: dict[str, Any]

    @property
    def only_reads(self) -> bool:
        return not isinstance(self.tool, LedgerTool) and not self.tool.writes


class Acting:
    def __init__(self, services: Services, run: Run, turn: Turn, toolbox: Toolbox) -> None:
        self._services = services
        self._run = run
        self._turn = turn
        self._toolbox = toolbox
        self._trimming = Trimming(services, turn, toolbox.graph)
        self._inherited = turn.transcript.unanswered
        """Calls from before the turn was taken up. Each may have a card, though now trusted."""

    async def step(self) -> Result | None:
        """Neighbouring reads run together, and all else in order. Returns a result to stop."""
        bot.check_enabled(self._turn.bot)
        allowed = (a for each in self._turn.transcript.unanswered if (a := self._allow(*each)))
        if (first := next(allowed, None)) is None:
            return None
        if isinstance(first.tool, LedgerTool):
            return await self._commit(first, partial(self._invoke, first.tool))
        if not first.only_reads:
            return await self._write(first, first.tool)
        reads = [first, *islice(takewhile(lambda a: a.only_reads, allowed), MAX_AT_ONCE - 1)]
        await self._read(reads)
        return None

    def _allow(self, index: int, call: ToolCall) -> _Allowed | None:
        """A call that may not be made gets its error here, and nothing happens."""
        turn, tools = self._turn, self._toolbox.of(self._turn.bot, self._turn.tools)
        try:
            if index == turn.acting:
                turn.acting = None
                raise ToolError("This call was cut off, and may have run. It was not run again.")
            if (tool := tools.get(call.name)) is None:
                raise ToolError(f"You have no tool {call.name!r:.70}. {suggest(call.name, tools)}")
            arguments = arguments_of(call, tool.spec)
            if not isinstance(tool, LedgerTool):
                tool.check(arguments, self._context())
        except Exception as error:
            turn.note(self._failure(call, error), index)
            return None
        return _Allowed(index, call, tool, arguments)

    async def _read(self, reads: list[_Allowed]) -> None:
        outputs: dict[int, _Output | None] = {}

        async def read(allowed: _Allowed) -> None:
            outputs[allowed.index] = await self._use(allowed)

        if len(reads) == 1:
            await read(reads[0])
        else:
            async with plain_task_group() as group:
                for each in reads:
                    group.start_soon(read, each)
        for each in reads:  # In the model's order, since a result can refer to those before it.
            late = f"It gave no result within {self._run.terms.seconds():g} s.", True
            result, booking = await self._trimming.arrive(each.call, *outputs[each.index] or late)
            self._turn.note(result, each.index, booking)

    async def _write(self, allowed: _Allowed, tool: Tool) -> Result | None:
        turn, run = self._turn, self._run
        this = allowed.index, allowed.call
        if not turn.bot.bindings.trusts(tool.spec.name) or this in self._inherited:
            parked = await self._commit(allowed, cards.approval)
            if parked or this not in turn.transcript.unanswered:
                return parked

        booking: Booking | None = None

        def first(session: Session) -> None:
            turn.before_attempt(run, session)
            session.execute(
                CONVERSATION, turn.conversation, conversation.act, turn.id, allowed.index
            )

        def then(session: Session, id: str) -> Result | None:
            ended = session.load(ATTEMPT, id).ended
            if session.load(TASK, turn.id).owner != run.owner:
                return results.load(session, turn.id)  # Taken for dead. The record still counts.
            if ended is None or ended.answer is None:
                cause, why = (ended.cause, ended.error) if ended else ("timeout", None)
                return run.end(session, turn.id, task.Ended("unknown", cause, error=why))
            turn.say(session, ended.answer, allowed.index)
            if booking:
                booking(session)
            return None

        intent = Intent(task=turn.id, route=TOOL_ROUTE + tool.spec.name, hold_usd=ZERO)
        async with self._services.attempts.attempt(
            intent, first=first, admitted=run.tenure.begin, then=then, slots=run.slots
        ) as flight:
            turn.unsaid.clear()
            output, lost = None, Ending("unknown", "timeout", FREE)
            try:
                output = await self._use(allowed, flight.id)
            except CutOff as error:
                why = self._services.table.secrets.describe(error)
                lost = Ending("unknown", "error", FREE, error=f"{why} The call may have run.")
            if output is None:
                flight.ending = lost
            else:
                with anyio.CancelScope(shield=True):  # The outcome is known: keep it so.
                    result, booking = await self._trimming.arrive(allowed.call, *output)
                flight.ending = Ending(
                    "failed" if result.failed else "succeeded", None, FREE, result
                )
                turn.transcript.add(result, allowed.index)
        return flight.result

    async def _use(self, allowed: _Allowed, attempt: str | None = None) -> _Output | None:
        """None: it was cut off by the timeout. Only a write raises, and only CutOff."""
        call, tool = allowed.call, allowed.tool
        assert not isinstance(tool, LedgerTool)
        self._announce(call)
        context = evolve(self._context(), attempt=attempt)
        try:
            with anyio.move_on_after(self._run.terms.seconds()):
                text = await self._trimming.run(tool, allowed.arguments, context)
                return self._clean(text), False
        except Exception as error:
            if isinstance(error, CutOff) and tool.writes:
                raise
            return self._clean(_told(error)), True
        return None

    async def _commit(self, allowed: _Allowed, decide: "cards.Decide") -> Result | None:
        """Let the log answer the call, let it pass, or park the turn, all in one commit."""
        turn, run = self._turn, self._run

        def job(session: Session) -> Result | Message | None:
            current = session.load(BOT, turn.bot.id)
            bot.authorise(current, turn.bot.version, 0, session.now)
            said = session.load(CONVERSATION, turn.conversation).said
            invocation = Invocation(
                task=turn.id,
                bot=current,
                call=allowed.call,
                arguments=allowed.arguments,
                card=card_id(turn.id, said, allowed.index, current.version),
                table=self._services.table,
            )
            try:
                answer = decide(session, invocation)
                result = self._result(allowed.call, answer) if isinstance(answer, str) else None
            except ToolError as error:
                answer, result = None, self._failure(allowed.call, error)
            if isinstance(answer, Wait):
                return run.wait(session, turn.id, answer.waits_for, answer.until, answer.why)
            if result:
                turn.say(session, session.keep(turn.id, result), allowed.index)
            return result

        outcome = await turn.commit(self._services, run, job)
        if isinstance(outcome, Message):
            self._announce(allowed.call)
            turn.transcript.add(outcome, allowed.index)
            return None
        return outcome

    @staticmethod
    def _invoke(tool: LedgerTool, session: Session, invocation: Invocation) -> str | Wait:
        """The ledger's refusal of a model's request is the model's to hear."""
        try:
            return session.atomically(lambda session: tool.run(session, invocation))
        except (BadInput, Refused) as refusal:
            raise ToolError(str(refusal)) from None

    def _context(self) -> ToolContext:
        return context_of(self._turn.bot, self._turn.id, self._run.terms.tenant)

    def _announce(self, call: ToolCall) -> None:
        self._run.report(Progress(self._turn.id, "answer", "tool", call=call))

    def _clean(self, text: object) -> str:
        if not isinstance(text, str):
            raise ToolError(f"The tool returned {type(text).__name__}, not text.")
        return self._services.table.secrets.mask(storable(text))

    def _result(self, call: ToolCall, text: str, *, failed: bool = False) -> Message:
        """What the ledger itself answers, such as a person's reply, is bounded but not trimmed."""
        most = most_tokens(self._services.table, self._turn.bot)
        return transcript.result_of(call, transcript.clip(self._clean(text), most), failed=failed)

    def _failure(self, call: ToolCall, error: Exception) -> Message:
        return self._result(call, _told(error), failed=True)


def _told(error: Exception) -> str:
    return str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
