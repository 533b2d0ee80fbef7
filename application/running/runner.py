"""Owning a submission from its first commit to its last."""

import anyio
from anyio.lowlevel import current_token

from botledger.application import family
from botledger.application.attempts import Attempts
from botledger.application.log.bell import call_soon
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.clock import Clock
from botledger.application.results import Result
from botledger.application.routes import Routes
from botledger.application.running.package import PackageRun, Services
from botledger.application.running.run import Run, Tenure
from botledger.application.running.team import TeamRun
from botledger.domain.attempt import Attempt
from botledger.domain.errors import WrongState
from botledger.domain.plan import PLAN
from botledger.domain.request import Request
from botledger.domain.task import STOP_REQUESTED, TASK


class Runner:
    def __init__(self, journal: Journal, attempts: Attempts, routes: Routes, clock: Clock) -> None:
        self._journal = journal
        self._attempts = attempts
        self._routes = routes
        self._clock = clock

    async def finish(self, run: Run, tried: dict[str, Attempt] | None = None) -> Result:
        """Run it until it ends or has to wait. A stop request from any process cuts it off."""
        token, stop = current_token(), anyio.CancelScope()

        def on_event(name: str | None) -> None:
            if name == STOP_REQUESTED:
                call_soon(token, stop.cancel)

        try:
            with stop, self._journal.watching(TASK.stream(run.id), on_event):
                table = await self._routes.table()
                services = Services(self._journal, self._attempts, table, self._clock)
                if run.request.mode == "team":
                    return await TeamRun(services, run).finish()
                return await PackageRun(services, run, run.id, run.packages[0], {}).finish(
                    tried or {}
                )
        except BaseException as error:
            await run.tenure.give_up_after(error, self._journal)
            raise
        stopped = await run.tenure.give_up(self._journal)
        assert stopped
        return stopped


def restore(session: Session, tenure: Tenure) -> tuple[Run, dict[str, Attempt]]:
    """A submission as the log has it, with the Attempts of its current round."""
    id = tenure.id
    created = session.load(TASK, id).created
    request = session.text(id, created.request, Request)
    if request is None:
        raise WrongState(f"The text of task {id} is not stored. Run it again as a new task.")
    confirmed = session.load(PLAN, id).confirmed
    run = Run(
        tenure=tenure,
        request=request,
        terms=created.terms,
        packages=confirmed.packages,
        briefs=session.text(id, confirmed.briefs, dict[str, str]) or {},
    )
    return run, family.attempts(session, id, this_round=True)
