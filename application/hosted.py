"""A call that the host application makes with its own SDK, put on the Attempt path."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from attrs import evolve

from botledger.application import results, submissions
from botledger.application.attempts import Attempts, Ending, Flight, Intent
from botledger.application.ids import new_id
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.application.routes import Routes, RouteTable
from botledger.application.running import call
from botledger.application.running.run import Tenure
from botledger.domain import course, task
from botledger.domain.attempt import ATTEMPT
from botledger.domain.bill import Bill
from botledger.domain.call import Reply
from botledger.domain.errors import BadInput, WrongState
from botledger.domain.money import Amount, Usd, usd
from botledger.domain.pricing import Usage
from botledger.domain.request import Terms, check_name
from botledger.domain.route import Route
from botledger.domain.task import TASK, Created

DEFAULT_ROUTE = "host"


class HostAttempt:
    """The hold is committed. Make the call, then `record` what it cost."""

    def __init__(
        self, id: str, flight: Flight[Result], route: Route | None, table: RouteTable
    ) -> None:
        self.id = id
        self._flight = flight
        self._route = route
        self._secrets = table.secrets

    def record(
        self,
        *,
        cost_usd: Amount | None = None,
        usage: Usage | Mapping[str, int] | None = None,
        model: str | None = None,
        text: str | None = None,
    ) -> None:
        """Give the cost, or the usage to be priced by the route. With neither, the hold stays."""
        if hasattr(self._flight, "result"):
            raise WrongState(f"The block has ended. To give a cost now, reconcile task {self.id}.")
        if self._flight.ending:
            raise WrongState("This attempt is already recorded. Give each call its own attempt.")
        try:
            reply = Reply(
                text or "",
                Usage(**usage) if isinstance(usage, Mapping) else usage,
                model=model,
                reported_usd=None if cost_usd is None else usd(cost_usd, "cost_usd"),
            )
        except (TypeError, ValueError) as error:
            raise BadInput(f"That cannot be recorded: {error}") from None
        ending = call.answered(reply, self._route, self._secrets)
        self._flight.ending = evolve(ending, answer=None) if text is None else ending

    @property
    def result(self) -> Result:
        """The task, once the block has been left."""
        if not hasattr(self._flight, "result"):
            raise WrongState("The attempt is not recorded yet. Read its result after the block.")
        return self._flight.result


class Hosted:
    def __init__(self, journal: Journal, attempts: Attempts, routes: Routes) -> None:
        self._journal = journal
        self._attempts = attempts
        self._routes = routes

    @asynccontextmanager
    async def attempt(
        self, hold: Usd, route_name: str | None, key: str | None, terms: Terms
    ) -> AsyncIterator[HostAttempt]:
        table = await self._routes.table()
        check_name(name := route_name or DEFAULT_ROUTE, "route")
        route, terms = table.routes.get(name), table.clean(terms)
        tenure, digest = Tenure(new_id()), submissions.key_digest(terms.tenant, key)

        def create(session: Session) -> None:
            submissions.check_key(session, digest, None)
            made = Created(kind="host", terms=terms, request=None, owner=session.owner, key=digest)
            session.create(TASK, tenure.id, task.create, made)

        def end(session: Session, id: str) -> Result:
            assert tenure.owner
            ended = course.ending(session.load(ATTEMPT, id))
            session.execute(TASK, tenure.id, task.end, tenure.owner, ended)
            session.execute(TASK, tenure.id, task.resolve, ended)
            return results.load(session, tenure.id)

        intent = Intent(
            task=tenure.id, route=name, hold_usd=hold, model=route.model if route else None
        )
        try:
            async with self._attempts.attempt(
                intent, first=create, admitted=tenure.begin, then=end
            ) as flight:
                try:
                    yield HostAttempt(tenure.id, flight, route, table)
                except Exception as error:
                    flight.ending = _after(error, flight, table)
                    raise
                flight.ending = flight.ending or _UNRECORDED
        except BaseException as error:
            await tenure.give_up_after(error, self._journal)
            raise


_UNRECORDED = Ending("succeeded", None, Bill(None, "usage-missing"))


def _after(error: Exception, flight: Flight[Any], table: RouteTable) -> Ending:
    """An error after `record` leaves the cost known. Before it, only `Unbilled` says anything."""
    failure = call.failed(error, table.secrets)
    if flight.ending is None:
        return failure
    return evolve(flight.ending, outcome="failed", cause="error", error=failure.error)
