"""Effort in a Bot's conversation: what the scheduler is shown, and the tools that steer it."""

from collections.abc import Container
from datetime import timedelta

from attrs import frozen

from botledger.application.bots.toolbox import Invocation, LedgerTool
from botledger.application.log import codec
from botledger.application.log.session import Session
from botledger.application.routes import RouteTable
from botledger.domain.attempt import ATTEMPT, Attempt, attempt_id
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.transcript import Transcript, own_words
from botledger.domain.effort import pace, scheduler
from botledger.domain.effort.cache import CacheStake
from botledger.domain.effort.pace import PACE, UNSET, Pace
from botledger.domain.effort.rounds import ToolUse
from botledger.domain.effort.scheduler import Decision, Situation
from botledger.domain.pricing import Usage
from botledger.domain.request import Message
from botledger.domain.route import Route
from botledger.domain.task import TASK
from botledger.domain.tool import ToolSpec

CACHE_LASTS = timedelta(minutes=5)
SHORTEST_CACHED_TOKENS = 1024

_ERRORS = {"timeout": "timeout", "error": "server"}


@frozen
class Pacing:
    """The conversation's effort so far, and what became of the last request."""

    pace: Pace = UNSET
    error: str | None = None
    cached: Usage | None = None

    @staticmethod
    def load(session: Session, conversation: str) -> "Pacing":
        found = session.find(PACE, conversation) or UNSET
        last = _last_request(session, found.task) if found.task else None
        if not (found.task and last and last.ended and last.ended_at):
            return Pacing(found)
        ended, error = last.ended, _ERRORS.get(last.ended.cause or "")
        if ended.outcome == "succeeded" and session.load(TASK, found.task).ended:
            said = session.text(found.task, ended.answer, Message)
            error = "empty" if said and not (said.text.strip() or said.tool_calls) else None
        is_warm = session.now - last.ended_at < CACHE_LASTS
        return Pacing(found, error, ended.bill.usage if is_warm else None)

    def decide(
        self, task: str, route: Route, said: Transcript, granted: Container[str]
    ) -> Decision:
        usage, cache = self.cached, None
        if route.price and usage and usage.prompt >= SHORTEST_CACHED_TOKENS:
            cache = CacheStake(route.price, usage.prompt, usage.output)
        prompt, attachments = own_words(said.task or "")
        now = Situation(
            prompt=prompt or None,
            attachments=attachments,
            new_turn=task != self.pace.task,
            last_round=tuple(
                # A name that the model made up is free text, which must stay out of the log.
                ToolUse(call.name if call.name in granted else "", len(call.arguments), failed)
                for call, failed in said.last_round
            ),
            error=self.error,
            cache=cache,
        )
        return scheduler.decide(self.pace.of(route.model), now, route.efforts or (), route.effort)


def _last_request(session: Session, task: str) -> Attempt | None:
    numbers = range(session.load(TASK, task).attempts, 0, -1)
    attempts = (session.load(ATTEMPT, attempt_id(task, number)) for number in numbers)
    return next((each for each in attempts if each.started.effort), None)


@frozen(kw_only=True)
class EffortStatus:
    level: str | None
    declared: tuple[str, ...]
    manual: str | None
    hold: int
    """For how many more requests the level stays, unless one fails."""
    recent: tuple[tuple[str | None, tuple[str, ...]], ...]
    """The last decisions, each with its reasons."""


def status(session: Session, table: RouteTable, bot: Bot, conversation: str) -> EffortStatus:
    route, found = table.usable(bot.bindings.route), session.find(PACE, conversation) or UNSET
    schedule = found.of(route.model)
    return EffortStatus(
        level=schedule.manual or schedule.level,
        declared=route.efforts or (),
        manual=schedule.manual,
        hold=schedule.hold,
        recent=found.recent,
    )


def choose(
    session: Session,
    table: RouteTable,
    bot: Bot,
    conversation: str,
    level: str,
    why: str | None,
    actor: str | None,
    task: str | None = None,
) -> EffortStatus:
    route, level = table.usable(bot.bindings.route), str(level).strip().lower()
    session.execute(
        PACE, conversation, pace.choose, route.model, level, route.efforts or (), why, actor, task
    )
    return status(session, table, bot, conversation)


def _conversation(session: Session, invocation: Invocation) -> str:
    return session.load(TASK, invocation.task).created.conversation or ""


def _set_effort(session: Session, invocation: Invocation) -> str:
    why, where = (
        session.keep(invocation.task, invocation.arguments["reason"]),
        _conversation(session, invocation),
    )
    level, bot = invocation.arguments["level"], invocation.bot
    chosen = choose(session, invocation.table, bot, where, level, why, bot.scope, invocation.task)
    return f"Effort is {chosen.manual or 'automatic'} from the next step."


def _effort_status(session: Session, invocation: Invocation) -> str:
    found = status(session, invocation.table, invocation.bot, _conversation(session, invocation))
    return codec.encode(found).decode()


EFFORT_TOOLS = (
    LedgerTool(
        ToolSpec(
            "set_effort",
            'Set how hard you think from the next step on. The level "auto" hands that back.',
            {
                "type": "object",
                "properties": {
                    "level": {"type": "string"},
                    "reason": {"type": "string", "minLength": 1},
                },
                "required": ["level", "reason"],
            },
        ),
        _set_effort,
    ),
    LedgerTool(
        ToolSpec(
            "effort_status",
            "Get your effort level, the levels that you can have, and the last decisions.",
            {"type": "object", "properties": {}},
        ),
        _effort_status,
    ),
)
