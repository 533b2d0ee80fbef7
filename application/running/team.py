"""Running a team plan: each package as soon as those before it have succeeded."""

from contextlib import nullcontext
from functools import partial

import anyio
from attrs import evolve

from botledger.application import family, results
from botledger.application.agents import subscriptions
from botledger.application.background import plain_task_group
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.application.running.package import PackageRun
from botledger.application.running.planned import Planned
from botledger.application.running.run import Progress, Run, Services
from botledger.domain import task, team
from botledger.domain.attempt import Attempt
from botledger.domain.proposal import Package
from botledger.domain.task import TASK, Ended

_NO_TEXT = "(This step succeeded, but its text was not kept.)"


class TeamRun:
    def __init__(self, services: Services, run: Run, planned: Planned) -> None:
        self._services = services
        self._run = run
        self._planned = planned
        self._results: dict[str, Result] = {}
        self._finished = {package.id: anyio.Event() for package in planned.packages}
        self._one_at_a_time = anyio.Lock()
        self._counting_tokens: set[str] = set()

    async def finish(self) -> Result:
        journal = self._services.journal
        tried = await journal.write(self._open)
        async with plain_task_group() as group:
            for package in self._planned.packages:
                group.start_soon(self._finish_package, package, tried[package.id])
        return await journal.write(self._close, insist=True)

    async def _finish_package(self, package: Package, tried: dict[str, Attempt]) -> None:
        for earlier in package.after:
            await self._finished[earlier].wait()
        id, before = self._id(package.id), [self._results[earlier] for earlier in package.after]
        if self._results[package.id].ended_at:
            pass  # A retry keeps finished work.
        elif all(result.state == "succeeded" for result in before):
            inputs = {earlier: self._answer(earlier) for earlier in package.after}
            course = PackageRun(self._services, self._run, self._planned, id, package, inputs)
            async with self._one_at_a_time if self._takes_turns(package) else nullcontext():
                if team.may_start(self._planned.request, (r.state for r in self._results.values())):
                    self._results[package.id] = await course.finish(tried)
        elif any(result.ended_at and result.state != "succeeded" for result in before):
            blocked = await self._services.journal.write(partial(_block, id))
            self._results[package.id] = blocked
            self._run.report(Progress(self._run.id, package.id, "ended", state=blocked.state))
        self._finished[package.id].set()

    def _takes_turns(self, package: Package) -> bool:
        """Writers share one worktree, and a quota of tokens admits one run at a time."""
        if package.route in self._counting_tokens:
            return True
        return self._planned.request.edit and any(choice.billing for choice in package.choices)

    def _id(self, package: str) -> str:
        return task.package_id(self._run.id, package)

    def _answer(self, package: str) -> str:
        answer = self._results[package].answer
        return _NO_TEXT if answer is None else answer

    def _open(self, session: Session) -> dict[str, dict[str, Attempt]]:
        run = self._run
        run.open(session)
        ids = {package.id: self._id(package.id) for package in self._planned.packages}
        self._results = {name: results.load(session, id) for name, id in ids.items()}
        routes = {package.route for package in self._planned.packages}
        self._counting_tokens = {r for r in routes if subscriptions.counts_tokens(session, r)}
        run.tenure.begin(session)
        return {name: family.attempts(session, id, this_round=True) for name, id in ids.items()}

    def _close(self, session: Session) -> Result:
        run = self._run
        parts = family.packages(session, run.id)
        ended = team.ending(parts.values())
        if ended is None:
            waits = [part.deferred for part in parts.values() if part.deferred]
            if first := min(waits, key=lambda wait: wait.until, default=None):
                scopes = tuple(sorted({scope for wait in waits for scope in wait.blocked_by}))
                until = run.next_try(session, first.until, scopes)
                wait = session.now, until, first.why, first.waits_for, scopes
                session.execute(TASK, run.id, task.defer, run.owner, *wait)
            return results.load(session, run.id)
        if ended.outcome == "succeeded":
            answer = team.join(
                {name: self._answer(name) for name in team.sinks(self._planned.packages)}
            )
            ended = evolve(ended, answer=session.keep(run.id, answer, store=run.terms.store_text))
        for part in parts:
            _block(part, session)
        session.execute(TASK, run.id, task.end, run.owner, ended)
        session.execute(TASK, run.id, task.resolve, ended)
        return results.load(session, run.id)


def _block(id: str, session: Session) -> Result:
    session.execute(TASK, id, task.skip, Ended("failed", "blocked"))
    return results.load(session, id)
