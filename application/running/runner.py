"""Owning a submission from its first commit to its last."""

from functools import partial
from typing import Protocol

import anyio
from anyio.lowlevel import current_token

from botledger.application import limits
from botledger.application.agents.editing import Editing
from botledger.application.attempts import Attempts
from botledger.application.checks import NO_FUNCTIONS, Functions
from botledger.application.log.bell import call_soon
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.clock import Clock
from botledger.application.results import Result
from botledger.application.routes import Routes
from botledger.application.running.package import PackageRun
from botledger.application.running.planned import Planned, restore
from botledger.application.running.run import Course, Run, Services, Tenure
from botledger.application.running.team import TeamRun
from botledger.domain.task import STOP_REQUESTED, TASK


class Turns(Protocol):
    def can_take(self, session: Session, id: str) -> bool: ...

    def resume(self, session: Session, id: str) -> Course: ...


class Runner:
    def __init__(
        self,
        journal: Journal,
        attempts: Attempts,
        routes: Routes,
        clock: Clock,
        turns: Turns,
        editing: Editing,
    ) -> None:
        self._journal = journal
        self._attempts = attempts
        self._routes = routes
        self._clock = clock
        self._turns = turns
        self._editing = editing

    def can_take(self, session: Session, id: str) -> bool:
        """A Bot's turn is only for a program that has all its tools, and the page it is at."""
        return self._turns.can_take(session, id)

    def restore(self, session: Session, tenure: Tenure, functions: Functions = NO_FUNCTIONS) -> Run:
        """Take up a submission from where the log has it."""
        id, found = tenure.id, session.load(TASK, tenure.id)
        if found.created.kind == "turn":
            course = self._turns.resume(session, id)
        else:
            course = partial(follow, restore(session, id, functions))
        caps = limits.caps(session, found.terms, id, limits.windows(session))
        return Run(tenure=tenure, terms=found.terms, course=course, caps=caps)

    async def finish(self, run: Run) -> Result:
        """Run it until it ends or has to wait. A stop request from any process cuts it off."""
        token, stop = current_token(), anyio.CancelScope()

        def on_event(name: str | None) -> None:
            if name == STOP_REQUESTED:
                call_soon(token, stop.cancel)

        try:
            with stop, self._journal.watching(TASK.stream(run.id), on_event):
                table = await self._routes.table()
                services = Services(
                    self._journal, self._attempts, table, self._clock, self._editing
                )
                return await run.course(services, run)
        except BaseException as error:
            await run.tenure.give_up_after(error, self._journal)
            raise
        stopped = await run.tenure.give_up(self._journal)
        assert stopped
        return stopped


async def follow(planned: Planned, services: Services, run: Run) -> Result:
    """The course of a confirmed plan."""
    if planned.request.mode == "team":
        return await TeamRun(services, run, planned).finish()
    (package,) = planned.packages
    return await PackageRun(services, run, planned, run.id, package, {}).finish(planned.tried)
