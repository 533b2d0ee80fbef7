"""One package's course: call its routes as `course` says, until its task can end."""

from collections.abc import Container, Mapping
from functools import partial

from attrs import evolve

from botledger.application import family, results
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.application.running import call, errand
from botledger.application.running.judging import Finding, Judge
from botledger.application.running.planned import Planned
from botledger.application.running.run import Progress, Run, Services
from botledger.domain import attempt, course, plan, task, team
from botledger.domain.aggregate import TextRef
from botledger.domain.attempt import ATTEMPT, Attempt
from botledger.domain.call import Call
from botledger.domain.course import Send
from botledger.domain.errors import NoRoute, Refused, RoutePaused, StalePreview, UnknownPrice
from botledger.domain.proposal import Package
from botledger.domain.routing import package_messages
from botledger.domain.routing.review import review_messages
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
        self._folder, self._edit = planned.folder, request.edit
        self._judge = (
            Judge(request, planned.functions, services.table.secrets) if is_final else None
        )
        self._barred: dict[str, Refused] = {}
        self._answers: dict[TextRef | None, str] = {}
        """Those of this process. The caller may have chosen not to store them."""
        self._gists: dict[str, object] = {}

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
            move = self._next_move(tried, self._barred)
            if move is None:
                raise next(iter(self._barred.values()))
            if isinstance(move, Ended):
                return await self._services.journal.write(partial(self._end, move), insist=True)
            await self._run.back_off(self._services.clock, move.delay_s)
            try:
                landed = await self._send(move)
            except _OF_ONE_ROUTE as refusal:
                self._barred[move.choice.route] = refusal
                continue
            if isinstance(landed, Result):
                return landed
            tried = landed

    def _next_move(self, tried: dict[str, Attempt], barred: Container[str]) -> Send | Ended | None:
        agreeing = self._judge is not None and self._judge.by_agreement
        return course.next_step(self._package, list(tried.values()), barred, by_agreement=agreeing)

    async def _send(self, move: Send) -> Result | dict[str, Attempt]:
        choice = move.choice
        route = self._services.table.usable(choice.route)
        asked = Call(
            model=route.model,
            messages=self._messages,
            system=self._system,
            schema=self._schema,
            effort=choice.effort,
            max_output_tokens=choice.max_output_tokens,
        )
        if move.reviews:
            messages = review_messages(self._messages, await self._text(move.reviews))
            asked = evolve(asked, messages=messages, schema=None)
        if route.agent:
            job = await errand.prepare(
                self._services,
                self._run,
                route,
                self._folder,
                edit=self._edit,
                confirmed=choice.hold_usd,
            )
            asked = evolve(asked, errand=job)
        # An agent's tokens are those of many calls, and would mislead about its model's.
        trial = None if move.reviews or route.agent else course.trial(self._package, choice)
        intent = call.intent(self._id, route, asked, self._run.terms)
        intent = evolve(intent, trial=trial, reviews=move.reviews)
        plan.authorise(choice, route, intent.hold_usd)
        flight = await call.send(
            self._services, self._run, intent, route, asked, first=self._take, then=self._landed
        )
        if isinstance(flight.result, dict) and flight.id and flight.ending:
            ended = flight.result[flight.id].ended
            if ended and isinstance(flight.ending.answer, str):
                self._answers[ended.answer] = flight.ending.answer
        return flight.result

    async def _check(self, tried: dict[str, Attempt]) -> dict[str, Attempt]:
        """Judge the answer that has just come. Its receipt is already safe."""
        for id, last in list(tried.items())[-1:]:
            if self._judge and self._judge.awaits(last) and last.ended:
                reply = await self._text(last.ended.answer)
                if last.started.reviews:
                    found = self._judge.review(reply)
                else:
                    found = await self._judge.check(reply)
                if self._judge.by_agreement and not last.started.reviews:
                    said = await self._said(self._judge, tried)
                    found = evolve(found, checked=evolve(found.checked, said=said))
                checked = await self._services.journal.write(partial(self._checked, id, found))
                return {**tried, id: checked}
        return tried

    async def _said(self, judge: Judge, tried: dict[str, Attempt]) -> int | None:
        """The place of the first answer that the last one agrees with, be it only itself."""
        gists = []
        for id, each in tried.items():
            if each.outcome == "succeeded" and each.ended and not each.started.reviews:
                if id not in self._gists:
                    self._gists[id] = await judge.gist(await self._text(each.ended.answer))
                gists.append(self._gists[id])
        return None if gists[-1] is None else gists.index(gists[-1])

    async def _text(self, ref: TextRef | None) -> str:
        if ref not in self._answers:
            stored = await self._services.journal.read(lambda s: s.text(self._id, ref, str))
            self._answers[ref] = stored or ""
        return self._answers[ref]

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
        if self._judge and self._judge.awaits(landed):
            return tried
        move = self._next_move(tried, self._barred)
        return self._end(move, session) if isinstance(move, Ended) else tried

    def _late(self, session: Session, id: str, landed: Attempt) -> Result:
        """We were taken for dead, but the receipt is still evidence of what happened."""
        latest = attempt.attempt_id(self._id, session.load(TASK, self._id).attempts)
        if id == latest:
            ended, judge = course.ending(landed), self._judge
            if judge and ended.outcome == "succeeded" and not judge.needs_only_schema:
                # It can no longer be judged as its plan says, so it must not pass for an answer.
                answer = landed.started.reviews or ended.answer
                ended = Ended("failed", "owner-lost", answer)
            elif judge and judge.awaits(landed):
                found = judge.form(session.text(id, ended.answer, str) or "")
                ended = course.ending(self._checked(id, found, session))
            session.execute(TASK, self._id, task.resolve, ended)
        return results.load(session, self._id)

    def _checked(self, id: str, found: Finding, session: Session) -> Attempt:
        why = found.why and session.keep(id, found.why, store=self._run.terms.store_text)
        return session.execute(ATTEMPT, id, attempt.check, evolve(found.checked, why=why))

    def _end(self, ended: Ended, session: Session) -> Result:
        self._take(session)
        result = self._run.end(session, self._id, ended)
        if result.answer is None and ended.answer:  # It is not stored, but the caller gets it.
            return evolve(result, answer=self._answers.get(ended.answer))
        return result

    def _stand_back(self, refusal: Refused, session: Session) -> Result:
        """A refusal midway does not throw away an answer that is paid for."""
        self._take(session)
        tried = family.attempts(session, self._id, this_round=True)
        best = self._next_move(tried, {choice.route for choice in self._package.callable})
        if not (isinstance(best, Ended) and best.answer):
            return self._run.stand_back(session, self._id, refusal, *self._barred.values())
        refused = task.refused(refusal, session.keep(self._id, str(refusal)))
        if best.outcome == "succeeded" and refused.outcome != "cancelled":
            return self._end(best, session)
        if refusal.retry_at and session.load(TASK, self._run.id).round.background:
            return self._run.stand_back(session, self._id, refusal, *self._barred.values())
        return self._end(evolve(refused, answer=best.answer), session)
