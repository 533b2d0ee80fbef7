"""The model's part of a turn: its next answer, or a summary when the context window fills."""

import json
from collections.abc import Callable

from attrs import evolve, frozen

from botledger.application import results
from botledger.application.bots import injecting, roster, state
from botledger.application.bots.pacing import Pacing
from botledger.application.bots.state import Turn
from botledger.application.bots.toolbox import Toolbox
from botledger.application.log.session import Session
from botledger.application.memory import recalling
from botledger.application.memory.recalling import Lacking
from botledger.application.results import Result
from botledger.application.running import call, errand
from botledger.application.running.run import Run, Services
from botledger.domain import course
from botledger.domain.aggregate import TextRef
from botledger.domain.attempt import ATTEMPT, Attempt
from botledger.domain.bill import UNBILLED
from botledger.domain.bots import conversation, transcript
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.conversation import CONVERSATION
from botledger.domain.bots.transcript import Transcript
from botledger.domain.call import Call
from botledger.domain.effort import pace
from botledger.domain.effort.pace import PACE
from botledger.domain.effort.scheduler import Decision, decide_once
from botledger.domain.errors import NoRoute
from botledger.domain.request import Message
from botledger.domain.route import Route
from botledger.domain.routing.quotes import output_limit
from botledger.domain.routing.reading import estimate_tokens
from botledger.domain.task import TASK, Ended
from botledger.domain.trimming.gate import Offer


@frozen
class _Heard:
    """The model answered, and the turn goes on under the bindings as they now are."""

    current: tuple[Bot, Pacing]
    answer: Message | tuple[Transcript, Lacking]
    """Or the start of a new segment."""


_Landed = Result | _Heard | Attempt
"""The turn is over, or it goes on, or the provider refused without billing."""


class Asking:
    def __init__(self, services: Services, run: Run, turn: Turn, toolbox: Toolbox) -> None:
        self._services = services
        self._run = run
        self._turn = turn
        self._toolbox = toolbox
        self._recalled: list[Offer] = []
        """Notes that the transcript has. They are committed with the call that first sends them."""

    async def step(self) -> Result | None:
        """One answer of the model. Returns the result if that ends the turn."""
        turn, route = self._turn, self._route()
        self._recall(route)
        # An agent brings its own tools.
        granted = {} if route.agent else self._toolbox.of(turn.bot, turn.tools)
        tools = tuple(tool.spec for tool in granted.values())
        beside = estimate_tokens(turn.role or "")
        beside += sum(estimate_tokens(t.description + json.dumps(t.parameters)) for t in tools)
        if turn.transcript.can_be_summarised and turn.transcript.is_full(route, beside):
            return await self.summarise()
        paced = (
            turn.pacing.decide(turn.id, route, turn.transcript, granted) if route.efforts else None
        )
        asked = Call(
            model=route.model,
            messages=turn.transcript.prompt(route),
            system=turn.role,
            tools=tools,
            ongoing=True,
            effort=paced.level if paced else None,
            max_output_tokens=_limit(route, None, turn.transcript.tokens + beside),
        )
        return await self._send(route, asked, self._answered, paced=paced)

    async def summarise(self) -> Result | None:
        route = self._route()
        text = self._turn.transcript.as_text(route)
        most = min(transcript.SUMMARY_TOKENS, transcript.window(route) // 8)
        asked = Call(
            model=route.model,
            messages=(Message("user", text),),
            system=transcript.SUMMARY_SYSTEM,
            effort=decide_once("", None, "low", route.efforts or (), route.effort).level,
            max_output_tokens=_limit(route, most, estimate_tokens(text)),
        )
        quiet = evolve(self._run, on_progress=None)  # A summary is not an answer to the person.
        return await self._send(route, asked, self._summarised, quiet)

    def _recall(self, route: Route) -> None:
        turn = self._turn
        for note in turn.lacking.admitted(route):
            turn.transcript.put_note_before_task(note.text)
            self._recalled.append(note)
        turn.lacking = Lacking()

    def _route(self) -> Route:
        self._services.table.refresh()
        found = self._turn.bot
        return roster.priced(self._services.table.usable(found.bindings.route), found)

    async def _send(
        self,
        route: Route,
        asked: Call,
        heard: Callable[[Session, str, Attempt], Result | _Heard | None],
        run: Run | None = None,
        paced: Decision | None = None,
    ) -> Result | None:
        turn, run = self._turn, run or self._run
        if route.agent:
            bound = turn.bot.bindings  # A summary needs no folder.
            folder = bound.folders[0] if bound.folders and asked.ongoing else None
            job = await errand.prepare(
                self._services, run, route, folder, edit=bound.edit and asked.ongoing
            )
            asked = evolve(asked, errand=job)
        intent = evolve(call.intent(turn.id, route, asked, run.terms), store_answer=asked.ongoing)
        refusals: list[Attempt] = []

        def first(session: Session) -> None:
            turn.before_attempt(run, session)
            if asked.ongoing:
                injecting.inject(session, turn.books, route, self._recalled)
            if paced and not refusals:
                seen = turn.pacing.pace
                session.execute(
                    PACE, turn.conversation, pace.record, seen, turn.id, route.model, paced
                )

        def then(session: Session, id: str) -> _Landed:
            landed = session.load(ATTEMPT, id)
            if session.load(TASK, turn.id).owner != run.owner:
                return results.load(session, turn.id)  # Taken for dead. The receipt still counts.
            assert landed.ended
            if landed.ended.bill == UNBILLED:
                if course.delay_for(route.name, [*refusals, landed]) is not None:
                    return landed
            elif going_on := heard(session, id, landed):
                return going_on
            return self._end(session, evolve(course.ending(landed), answer=None))

        while True:
            flight = await call.send(
                self._services, run, intent, route, asked, first=first, then=then
            )
            turn.unsaid.clear()
            self._recalled.clear()
            match flight.result:
                case Attempt() as refused:
                    refusals.append(refused)
                    await run.back_off(
                        self._services.clock, course.delay_for(route.name, refusals) or 0
                    )
                case _Heard(current, answer):
                    turn.bot, turn.pacing = current
                    if isinstance(answer, tuple):
                        turn.transcript, turn.lacking = answer
                    else:
                        turn.transcript.add(answer)
                    return None
                case Result() as result:
                    return result

    # Jobs

    def _answered(self, session: Session, id: str, landed: Attempt) -> Result | _Heard | None:
        ref = _answer_of(landed)
        message = session.text(id, ref, Message)
        if ref is None or message is None:
            return None
        if message.text or message.tool_calls:  # Providers refuse an empty message in a history.
            self._turn.say(session, ref)
        if message.tool_calls:
            return _Heard(self._turn.current(session), message)
        return self._end(
            session, evolve(course.ending(landed), answer=session.keep(id, message.text))
        )

    def _summarised(self, session: Session, id: str, landed: Attempt) -> Result | _Heard | None:
        turn, text = self._turn, session.text(id, _answer_of(landed), str)
        assert landed.ended
        turn.books.book_summary(session, landed.ended.bill)
        if landed.ended.cause not in (None, "length"):
            return None
        if not text or text.isspace():
            why = session.keep(id, "The model wrote an empty summary, so nothing was dropped.")
            return self._end(session, Ended("failed", "check-failed", error=why))
        summary = session.keep(conversation.summary_owner(turn.conversation), text)
        session.execute(CONVERSATION, turn.conversation, conversation.checkpoint, turn.id, summary)
        if session.load(TASK, turn.id).created.request is None:  # The summary was all it was for.
            return self._end(session, Ended("succeeded", answer=_answer_of(landed)))
        chat = session.load(CONVERSATION, turn.conversation)
        lacking = recalling.lacking(session, turn.bot, self._run.terms, chat, turn.id)
        anew = state.transcript(session, turn.conversation), lacking
        return _Heard(turn.current(session), anew)

    def _end(self, session: Session, ended: Ended) -> Result:
        return self._run.end(session, self._turn.id, ended)


def _answer_of(landed: Attempt) -> TextRef | None:
    return landed.ended.answer if landed.ended else None


def _limit(route: Route, asked: int | None, prompt_tokens: int) -> int:
    if (limit := output_limit(route, asked, prompt_tokens)) is None:
        raise NoRoute(
            f"The prompt has about {prompt_tokens:,} tokens, and the context window of route "
            f"{route.name} holds {route.context_tokens:,}. Send less, or bind a larger route."
        )
    return limit
