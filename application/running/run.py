"""What the process that owns a submission knows of it."""

import logging
import random
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

import anyio
from attrs import define, frozen

from botledger.application import endings, limits, recovery, results
from botledger.application.agents import subscriptions
from botledger.application.agents.editing import Editing
from botledger.application.attempts import Attempts
from botledger.application.log import views
from botledger.application.log.journal import Job, Journal
from botledger.application.log.session import Session
from botledger.application.ports.clock import Clock
from botledger.application.results import Result
from botledger.application.routes import RouteTable
from botledger.application.slots import UNBOUNDED, Slots
from botledger.domain import admission, outage, task
from botledger.domain.admission import Cap
from botledger.domain.budget import route_of
from botledger.domain.errors import Refused, StoreError
from botledger.domain.request import Terms
from botledger.domain.task import TASK, Ended, WaitsFor
from botledger.domain.tool import ToolCall


@frozen
class Progress:
    """A call has started on a route, text has come, a tool is used, or a package has ended.

    "activity" is what an agent says while it works. Unlike "text", it is no part of the answer.
    """

    task: str
    package: str
    kind: Literal["started", "text", "activity", "tool", "ended"]
    route: str | None = None
    text: str = ""
    state: str | None = None
    call: ToolCall | None = None


OnProgress = Callable[[Progress], object]


@define
class Tenure:
    """This process's hold on a task. It begins with the commit that creates or claims the task."""

    id: str
    owner: str | None = None

    def begin(self, session: Session) -> None:
        if self.owner is None:
            self.owner = session.owner
            session.before_rerun.append(lambda: setattr(self, "owner", None))

    async def give_up(self, journal: Journal) -> Result | None:
        """Leave a true record, even while being cancelled. None: the task was never made."""

        def abandon(session: Session) -> Result | None:
            if self.owner:
                recovery.abandon(session, self.id, self.owner, "interrupted")
            return results.load(session, self.id) if session.find(TASK, self.id) else None

        with anyio.CancelScope(shield=True):
            left = await journal.write(abandon, insist=True)
        return left

    async def give_up_after(self, error: BaseException, journal: Journal) -> None:
        if self.owner or not isinstance(error, Refused):
            with suppress(StoreError):  # It is tried again, and the first error says more.
                await self.give_up(journal)


@frozen
class Services:
    journal: Journal
    attempts: Attempts
    table: RouteTable
    clock: Clock
    editing: Editing


Course = Callable[[Services, "Run"], Awaitable[Result]]


@define(kw_only=True)
class Run:
    tenure: Tenure
    terms: Terms
    course: Course
    """Does the work, until the task ends or has to wait."""
    opening: Job[object] | None = None
    """What makes the task ours, if it is not yet. A refusal of the first call undoes it."""
    caps: Sequence[Cap] = ()
    """As they were when a worker took the task."""
    slots: Slots = UNBOUNDED
    on_progress: OnProgress | None = None

    @property
    def id(self) -> str:
        return self.tenure.id

    @property
    def owner(self) -> str:
        assert self.tenure.owner
        return self.tenure.owner

    def open(self, session: Session) -> None:
        if self.tenure.owner is None and self.opening:
            self.opening(session)

    def stand_back(self, session: Session, id: str, refusal: Refused, *earlier: Refused) -> Result:
        """Record a refusal, after those of other routes. Only submitted work waits for room."""
        if refusal.retry_at and session.load(TASK, self.id).round.background:
            scopes = tuple(sorted({each.scope for each in (refusal, *earlier) if each.scope}))
            until = self.next_try(session, refusal.retry_at, scopes)
            return self.wait(session, id, "budget", until, str(refusal), scopes)
        return self.end(session, id, task.refused(refusal, session.keep(id, str(refusal))))

    def next_try(self, session: Session, retry_at: datetime, blocked_by: Sequence[str]) -> datetime:
        """At once, if room was made while the task was ours: only those that wait are resumed."""
        caps = limits.caps(session, self.terms, self.id, limits.windows(session))
        routes = filter(None, map(route_of, blocked_by))
        if admission.has_eased(self.caps, caps) or any(self._is_open(session, r) for r in routes):
            return session.now
        return retry_at

    def _is_open(self, session: Session, route: str) -> bool:
        try:
            outage.check(session.get(views.OUTAGES, route), route, self.terms.tenant, session.now)
            subscriptions.admit(session, route, ())
        except Refused:
            return False
        return True

    def wait(
        self,
        session: Session,
        id: str,
        waits_for: WaitsFor,
        until: datetime,
        why: str,
        blocked_by: tuple[str, ...] = (),
    ) -> Result:
        self.tenure.begin(session)  # A retry may have to wait in its very first commit.
        wait = until, session.keep(id, why), waits_for, blocked_by
        session.execute(TASK, id, task.defer, self.owner, session.now, *wait)
        endings.spread(session, id)
        return results.load(session, id)

    def end(self, session: Session, id: str, ended: Ended) -> Result:
        session.execute(TASK, id, task.end, self.owner, ended)
        endings.spread(session, id)
        return results.load(session, id)

    async def back_off(self, clock: Clock, seconds: float) -> None:
        if seconds:
            with self.slots.resting():
                await clock.sleep(seconds * random.uniform(1, 1.25))

    def report(self, progress: Progress) -> None:
        """A broken listener is dropped. It must not cost the receipt of a call that is paid for."""
        if self.on_progress:
            try:
                self.on_progress(progress)
            except Exception:
                self.on_progress = None
                logging.getLogger("botledger").exception("on_progress failed, and is switched off.")
