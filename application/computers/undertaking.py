"""A task on a computer, whose first Attempt lasts as long as the task does."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from attrs import define, field

from botledger.application import recovery, results
from botledger.application.attempts import Attempts, Ending, Intent
from botledger.application.ids import new_id
from botledger.application.log.bell import Bell
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.computer import OutcomeUnknown
from botledger.application.results import Result
from botledger.application.routes import Routes
from botledger.application.running.run import Tenure
from botledger.application.secrets import Secrets
from botledger.domain import course, task
from botledger.domain.attempt import ATTEMPT
from botledger.domain.bill import FREE
from botledger.domain.errors import Refused
from botledger.domain.money import ZERO
from botledger.domain.request import Message, Request, Terms
from botledger.domain.task import STOP_REQUESTED, TASK, Created, Ended

DONE = Ending("succeeded", None, FREE)
STOPPED = Ending("cancelled", "interrupted", FREE)


@define
class Undertaking:
    id: str
    secrets: Secrets
    attempt: str = ""
    ending: Ending | None = None
    """Left unset, as by a cancellation, the outcome is unknown."""
    is_stopping: bool = False
    bell: Bell = field(factory=Bell)
    """It rings for a stop request."""
    result: Result = field(init=False)

    def after(self, error: Refused | OutcomeUnknown, where: str = "") -> Ending:
        why = where + self.secrets.describe(error)
        if isinstance(error, OutcomeUnknown):
            return Ending("unknown", "error", FREE, error=why)
        return Ending("failed", "rejected", FREE, error=why)

    def hear(self, event: str | None) -> None:
        if event == STOP_REQUESTED:
            self.is_stopping = True
            self.bell.ring()


class Undertakings:
    def __init__(self, journal: Journal, attempts: Attempts, routes: Routes) -> None:
        self.journal = journal
        self.attempts = attempts
        self.routes = routes

    @asynccontextmanager
    async def begin(
        self, what: str, route: str, terms: Terms, admit: Callable[[Session, str], object]
    ) -> AsyncIterator[Undertaking]:
        """`admit` is given the task's id, and may refuse, which leaves no trace.

        A refusal or a lost reply within the block is not raised: it is how the task ends.
        """
        table, tenure = await self.routes.table(), Tenure(new_id())
        request, terms = table.clean(Request(messages=(Message("user", what),))), table.clean(terms)
        work = Undertaking(tenure.id, table.secrets)

        def create(session: Session) -> None:
            recovery.recover(session)  # A run whose process died must block this one.
            admit(session, work.id)
            text = session.keep(work.id, request)
            made = Created(kind="computer", terms=terms, request=text, owner=session.owner)
            session.create(TASK, work.id, task.create, made)

        def end(session: Session, id: str) -> Result:
            ended = course.ending(session.load(ATTEMPT, id))
            if ended.outcome == "cancelled" and session.load(TASK, work.id).round.stop_requested:
                ended = Ended("cancelled", "stopped")
            session.execute(TASK, work.id, task.end, tenure.owner or "", ended)
            return results.load(session, work.id)

        intent = Intent(task=work.id, route=route, hold_usd=ZERO)
        try:
            with self.journal.watching(TASK.stream(work.id), work.hear):
                async with self.attempts.attempt(
                    intent, first=create, admitted=tenure.begin, then=end
                ) as flight:
                    work.attempt = flight.id or ""
                    try:
                        yield work
                    except (Refused, OutcomeUnknown) as error:
                        work.ending = work.ending or work.after(error)
                    finally:
                        flight.ending = work.ending
        except BaseException as error:
            await tenure.give_up_after(error, self.journal)
            raise
        if flight.ending:
            work.result = flight.result
        else:
            work.result = await tenure.give_up(self.journal) or flight.result
