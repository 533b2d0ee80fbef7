"""One package's course: call its routes as `course` says, until its task can end."""

from collections.abc import Mapping
from functools import partial

from attrs import evolve

from botledger.application import checks, family, results
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.application.running import call
from botledger.application.running.planned import Planned
from botledger.application.running.run import Progress, Run, Services
from botledger.domain import attempt, course, plan, task, team
from botledger.domain.attempt import ATTEMPT, Attempt
from botledger.domain.call import Call
from botledger.domain.course import Send
from botledger.domain.errors import NoRoute, Refused, RoutePaused, StalePreview, UnknownPrice
from botledger.domain.proposal import Choice, Package
from botledger.domain.routing import package_messages
from botledger.domain.task import TASK, Ended

_OF_ONE_ROUTE = (NoRoute, RoutePaused, StalePreview, UnknownPrice)
"""Refusals that the plan's next route may not meet."""


class PackageRun:
    def __init__(
        self,
        services: Services,
        run: Run,
        planned: Planned,
        id: str,
        package: Package,
        inputs: Mapping[str, str],
    ) -> None:
        request = planned.request
        self._services = services
        self._run = run
        self._id = id
        self._package = package
        self._messages = package_messages(request, planned.briefs.get(package.id, ""), inputs)
        is_final = id == run.id or package.id in team.sinks(planned.packages)
        self._schema = request.schema if is_final else None
        self._system = request.system
        self._barred: dict[str, Refused] = {}
        self._answers: dict[str, str] = {}

    async def finish(self, tried: dict[str, Attempt]) -> Result:
        """Go on from the Attempts that this round has had. A refusal of the first one is raised."""
        try:
            result = await self._follow_course(tried)
        except Refused as refusal:
            if self._run.tenure.owner is None:
                raise
            result = await self._services.journal.write(partial(self._stand_back, refusal))
        self._run.report(Progress(self._run.id, self._package.id, "ended", state=result.state))
        return result

    async def _follow_course(self, tried: dict[str, Attempt]) -> Result:
        while True:
            tried = await self._check(tried)
            move = self._next_move(tried)
            if move is None:
                raise next(iter(self._barred.values()))
            if isinstance(move, Ended):
                return await self._services.journal.write(partial(self._end, move), insist=True)
            await self._run.back_off(self._services.clock, move.delay_s)
            try:
                landed = await self._send(move.choice)
            except _OF_ONE_ROUTE as refusal:
                self._barred[move.choice.route] = refusal
                continue
            if isinstance(landed, Result):
                return landed
            tried = landed

    def _next_move(self, tried: dict[str, Attempt]) -> Send | Ended | None:
        return course.next_move(self._package.choices, list(tried.values()), self._barred)

    async def _send(self, choice: Choice) -> Result | dict[str, Attempt]:
        route = self._services.table.usable(choice.route)
        asked = Call(
            model=route.model,
            messages=self._messages,
            system=self._system,
            schema=self._schema,
            effort=choice.effort,
            max_output_tokens=choice.max_output_tokens,
        )
        intent = call.intent(self._id, route, asked, self._run.terms)
        plan.authorise(choice, route, intent.hold_usd)
        flight = await call.send(
            self._services, self._run, intent, route, asked, first=self._take, then=self._landed
        )
        if flight.id and flight.ending and isinstance(flight.ending.answer, str):
            self._answers[flight.id] = flight.ending.answer
        return flight.result

    async def _check(self, tried: dict[str, Attempt]) -> dict[str, Attempt]:
        """Judge the answer that has just come. Its receipt is already safe."""
        for id, last in list(tried.items())[-1:]:
            if self._schema is not None and self._needs_check(last):
                fault = checks.schema_fault(self._schema, await self._answer(id, last))
                checked = await self._services.journal.write(partial(self._checked, id, fault))
                return {**tried, id: checked}
        return tried

    def _needs_check(self, tried: Attempt) -> bool:
        return self._schema is not None and tried.outcome == "succeeded" and not tried.checked

    async def _answer(self, id: str, tried: Attempt) -> str:
        if id not in self._answers:
            ref = tried.ended.answer if tried.ended else None
            stored = await self._services.journal.read(lambda session: session.text(id, ref, str))
            self._answers[id] = stored or ""
        return self._answers[id]

    # Jobs

    def _take(self, session: Session) -> None:
        """Make the task ours, if it is not yet."""
        run = self._run
        run.open(session)
        if self._id != run.id and session.load(TASK, run.id).owner == run.owner:
            session.execute(TASK, self._id, task.claim, run.owner)

    def _landed(self, session: Session, id: str) -> Result | dict[str, Attempt]:
        """End the task in the receipt's own commit, if nothing more is to be done."""
        landed = session.load(ATTEMPT, id)
        if session.load(TASK, self._id).owner != self._run.owner:
            return self._late(session, id, landed)
        tried = family.attempts(session, self._id, this_round=True)
        if not self._needs_check(landed) and isinstance(move := self._next_move(tried), Ended):
            return self._end(move, session)
        return tried

    def _late(self, session: Session, id: str, landed: Attempt) -> Result:
        """We were taken for dead, but the receipt is still evidence of what happened."""
        latest = attempt.attempt_id(self._id, session.load(TASK, self._id).attempts)
        if id == latest:
            if self._schema is not None and self._needs_check(landed) and landed.ended:
                answer = session.text(id, landed.ended.answer, str) or ""
                landed = self._checked(id, checks.schema_fault(self._schema, answer), session)
            session.execute(TASK, self._id, task.resolve, course.ending(landed))
        return results.load(session, self._id)

    def _checked(self, id: str, fault: str | None, session: Session) -> Attempt:
        why = fault and session.keep(id, fault, store=self._run.terms.store_text)
        return session.execute(ATTEMPT, id, attempt.check, fault is None, why)

    def _end(self, ended: Ended, session: Session) -> Result:
        self._take(session)
        result = self._run.end(session, self._id, ended)
        if result.answer is None and ended.answer:  # It is not stored, but the caller gets it.
            tried = family.attempts(session, self._id).items()
            source = next(id for id, a in tried if a.ended and a.ended.answer == ended.answer)
            return evolve(result, answer=self._answers.get(source))
        return result

    def _stand_back(self, refusal: Refused, session: Session) -> Result:
        self._take(session)
        return self._run.stand_back(session, self._id, refusal)
