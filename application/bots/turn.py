"""Going from step to step until a turn ends or has to wait."""

from functools import partial

from attrs import frozen

from botledger.application import family
from botledger.application.bots import attaching
from botledger.application.bots.acting import Acting
from botledger.application.bots.asking import Asking
from botledger.application.bots.state import Turn, transcript
from botledger.application.bots.toolbox import Toolbox, context_of
from botledger.application.groups import briefing
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.application.running.run import Course, Run, Services
from botledger.domain.bots import conversation
from botledger.domain.bots.bot import BOT, Rebound
from botledger.domain.bots.conversation import CONVERSATION
from botledger.domain.errors import Refused, WrongState
from botledger.domain.request import Request
from botledger.domain.task import TASK, Halted


@frozen
class Resumer:
    toolbox: Toolbox

    def can_take(self, session: Session, id: str) -> bool:
        created = session.load(TASK, id).created
        if created.terms.bot is None:
            return True
        if self.toolbox.lacks(found := session.load(BOT, created.terms.bot)):
            return False
        away = self.toolbox.elsewhere(found, context_of(found, id, created.terms.tenant))
        if not (away and created.conversation):
            return True
        calls = transcript(session, created.conversation).unanswered
        return not any(call.name in away for _, call in calls)

    def resume(self, session: Session, id: str) -> Course:
        created = session.load(TASK, id).created
        where, bot_id, ask = created.conversation, created.terms.bot, created.request is not None
        assert where and bot_id
        briefing.check_floor(session, id)
        conversation.check_turn(session.load(CONVERSATION, where), id)
        if ask and session.text(id, created.request, Request) is None:
            raise WrongState(f"The text of task {id} was erased. Send the message again.")
        tried = family.attempts(session, id, this_round=True).values()
        steps = sum(each.outcome == "succeeded" and not each.is_tool for each in tried)

        async def course(services: Services, run: Run) -> Result:
            turn = await services.journal.read(lambda s: Turn.load(s, id, bot_id, where, run.terms))
            return await follow(self.toolbox, turn, services, run, steps=steps, ask=ask)

        return course


async def follow(
    toolbox: Toolbox, turn: Turn, services: Services, run: Run, *, steps: int = 0, ask: bool = True
) -> Result:
    turn.tools += attaching.tools_for(turn.transcript)
    asking, acting = Asking(services, run, turn, toolbox), Acting(services, run, turn, toolbox)
    result, readied = None, None
    while result is None:
        if ask and turn.bot.bindings.grants and readied != turn.bot.version:
            await toolbox.connectors.ready(turn.bot)
            readied = turn.bot.version
        try:
            if not ask:
                result = await asking.summarise()
            elif turn.transcript.unanswered:
                result = await acting.step()
                if result is None and turn.transcript.unanswered:
                    # A read commits nothing, so it would not notice a revocation.
                    turn.bot, turn.pacing = await services.journal.read(turn.current)
            elif steps >= turn.bot.bindings.max_steps:
                raise Halted(
                    f"It made {steps} model calls. Retry it, or raise max_steps.", "step-limit"
                )
            else:
                result = await asking.step()
                steps += 1
        except Rebound:
            turn.bot, turn.pacing = await services.journal.read(turn.current)
        except Refused as refusal:
            if run.tenure.owner is None:
                raise
            result = await services.journal.write(partial(_stand_back, turn, run, refusal))
    return result


def _stand_back(turn: Turn, run: Run, refusal: Refused, session: Session) -> Result:
    found = session.load(TASK, turn.id)
    if found.owner == run.owner and not found.round.stop_requested:
        turn.catch_up(run, session)
    return run.stand_back(session, turn.id, refusal)
