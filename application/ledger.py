"""The facade. It reads arguments and hands them to a service; the rules are all elsewhere."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING, Literal, Unpack

import anyio
from attrs import define

from botledger.application import history, intake, limits, reconciling, savings, spending
from botledger.application.agents.review import Review, TaskChanges
from botledger.application.audit.service import Audit
from botledger.application.bots.facade import Bots
from botledger.application.checks import Answer, Check, Functions
from botledger.application.connectors.credentials import Credentials
from botledger.application.connectors.service import Connectors
from botledger.application.files.library import Library
from botledger.application.groups.facade import Groups
from botledger.application.history import Event, Filter, Page, Subscription
from botledger.application.hosted import HostAttempt, Hosted
from botledger.application.intake import Options, TermOptions
from botledger.application.learning.service import Learning
from botledger.application.log.journal import Journal
from botledger.application.memory.facade import Memories
from botledger.application.ports.browser import Browser
from botledger.application.ports.clock import Clock
from botledger.application.previews import Preview, Previews
from botledger.application.results import Result
from botledger.application.routes import Routes
from botledger.application.running.run import OnProgress
from botledger.application.running.runner import Runner
from botledger.application.savings import SavingsReport
from botledger.application.schedules.facade import Schedules
from botledger.application.spending import Spend
from botledger.application.streaming import Stream, streaming
from botledger.application.tasks import Tasks, Work
from botledger.application.worker import Worker
from botledger.domain import plan
from botledger.domain.budget import GLOBAL
from botledger.domain.effort.settings import EffortSettings
from botledger.domain.errors import BadInput
from botledger.domain.money import Amount, usd
from botledger.domain.route import Route
from botledger.domain.ruling import Ruling

if TYPE_CHECKING:
    from botledger.application.computers.facade import Computers
    from botledger.application.computers.repertoire import Routines

Verdict = Literal["succeeded", "failed", "cancelled"]


@define(kw_only=True, eq=False, repr=False, slots=False)
class Ledger:
    """What `botledger.open` gives. Use it from any thread and event loop, and across `fork`."""

    audit: Audit
    evidence: Learning
    bots: Bots
    groups: Groups
    schedules: Schedules
    memory: Memories
    library: Library
    browser: Browser
    connectors: Connectors
    credentials: Credentials

    _journal: Journal
    _routes: Routes
    _clock: Clock
    _previews: Previews
    _runner: Runner
    _tasks: Tasks
    _hosted: Hosted
    _review: Review
    _computers: Callable[[], "Computers"]
    _routines: Callable[[], "Routines"]
    _closers: Sequence[Callable[[], Awaitable[None]]]

    @property
    def computers(self) -> "Computers":
        return self._computers()

    @property
    def routines(self) -> "Routines":
        return self._routines()

    # Doing work

    async def preview(self, task: str | None = None, **options: Unpack[Options]) -> Preview:
        """What would be done, and what it could cost. Nothing is called, and nothing is stored."""
        return await self._previews.show(*intake.read(task, options, self._clock.now()))

    async def confirm(
        self,
        preview: Preview,
        *,
        key: str | None = None,
        on_progress: OnProgress | None = None,
        check: Check | None = None,
        answer: Answer | None = None,
    ) -> Result:
        """Run exactly what the preview showed. Confirming it again gives the same task."""
        if not isinstance(preview, Preview):
            raise BadInput("confirm takes what preview returned, or Preview.from_json of it.")
        return await self._tasks.run(preview, key, on_progress, Functions(check, answer))

    async def run(
        self,
        task: str | None = None,
        *,
        key: str | None = None,
        on_progress: OnProgress | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Preview and confirm in one step. A refusal is raised; any other ending is returned."""
        work = self._work(task, options)
        return await self._tasks.run(work, key, on_progress, _functions(options))

    def stream(
        self,
        task: str | Preview | None = None,
        *,
        key: str | None = None,
        **options: Unpack[Options],
    ) -> AbstractAsyncContextManager[Stream]:
        """`run`, with the answer piece by piece. Leaving the block early cancels the task."""
        work = self._work(task, options)
        request = work.request if isinstance(work, Preview) else work[0]
        run = partial(self._tasks.run, work, key, functions=_functions(options))
        return streaming(run, live=request.has_one_answer)

    async def submit(
        self,
        task: str | Preview | None = None,
        *,
        key: str | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Queue the task durably, and return at once. A worker in any process runs it."""
        plan.check_functions(_functions(options).names, ())
        return await self._tasks.submit(self._work(task, options), key)

    def worker(
        self, *, concurrency: int = 8, grace: float = 30.0
    ) -> AbstractAsyncContextManager[Worker]:
        """Run submitted tasks during the block. After it, calls in flight get `grace` seconds."""
        return Worker.running(lambda: Worker(self._journal, self._runner, concurrency), grace)

    def attempt(
        self,
        *,
        max_usd: Amount,
        route: str | None = None,
        key: str | None = None,
        **options: Unpack[TermOptions],
    ) -> AbstractAsyncContextManager[HostAttempt]:
        """Hold `max_usd` around a call that you make yourself, then `record` what it cost."""
        terms = intake.terms(options, self._clock.now())
        return self._hosted.attempt(usd(max_usd, "max_usd"), route, key, terms)

    # Steering it

    async def wait(self, id: str, *, timeout: float | None = None) -> Result:
        """The task once it has ended, or as it is after `timeout` seconds."""
        return await self._tasks.wait(id, timeout)

    async def cancel(self, id: str, *, actor: str | None = None) -> Result:
        """Ask for a stop. The task is `cancelling` until its owner confirms that it has stopped."""
        return await self._tasks.cancel(id, intake.actor(actor))

    async def retry(
        self,
        id: str,
        *,
        background: bool = False,
        actor: str | None = None,
        on_progress: OnProgress | None = None,
        check: Check | None = None,
        answer: Answer | None = None,
    ) -> Result:
        """Run a task that did not succeed again, with new Attempts. Finished packages are kept."""
        who = intake.actor(actor)
        result = await self._tasks.retry(
            id, who, Functions(check, answer), background=background, on_progress=on_progress
        )
        if result.delegated and not background:
            return await self.bots.resume(id, on_progress=on_progress)
        return result

    async def reconcile(
        self,
        id: str,
        outcome: Verdict,
        *,
        note: str,
        cost_usd: Amount | None = None,
        actor: str | None = None,
    ) -> Result:
        """Say what became of the task's unknown calls. Their holds stay until a cost is given."""
        ruling = await self._ruling(outcome, note, cost_usd, actor)
        return await self._journal.write(lambda s: reconciling.reconcile_task(s, id, ruling))

    async def reconcile_route(
        self,
        route: str,
        outcome: Verdict,
        *,
        since: datetime,
        until: datetime,
        note: str,
        cost_usd: Amount | None = None,
        actor: str | None = None,
    ) -> tuple[Result, ...]:
        """`reconcile` for all of a route's unknown calls in a span. The cost is their total."""
        ruling, span = await self._ruling(outcome, note, cost_usd, actor), intake.span(since, until)
        return await self._journal.write(
            lambda session: reconciling.reconcile_route(session, route, *span, ruling)
        )

    async def record_outcome(self, id: str, score: float, *, actor: str | None = None) -> None:
        """Say how right a task's answer proved, from 0 to 1, so that routing learns from it."""
        await self.evidence.record_outcome(id, score, actor=actor)

    async def set_limits(
        self,
        scope: str = GLOBAL,
        *,
        daily_usd: Amount | None = None,
        monthly_usd: Amount | None = None,
        task_usd: Amount | None = None,
        timezone: str | None = None,
        actor: str | None = None,
    ) -> Spend:
        """Change limits for every process. None leaves one as it is, and "none" lifts it."""
        amounts = {"daily_usd": daily_usd, "monthly_usd": monthly_usd, "task_usd": task_usd}
        wanted, who = intake.budget(scope, amounts, timezone), intake.actor(actor)
        await self._journal.write(lambda session: limits.apply(session, wanted, "command", who))
        self._previews.look_again()
        return await self.spend(scope)

    async def configure_effort(self, /, **settings: object) -> EffortSettings:
        """Change [effort] settings for this process, from its next request."""
        return self._routes.configure_effort(settings)

    # A task's changes

    async def changes(self, id: str) -> TaskChanges:
        """What a task in edit mode has changed in its worktree, however its runs ended."""
        return await self._review.show(id)

    async def apply(self, id: str, *, actor: str | None = None) -> TaskChanges:
        """Write them into the checkout's files: all, or none and a `Conflict`."""
        return await self._review.apply(id, intake.actor(actor))

    async def discard(self, id: str, *, actor: str | None = None) -> TaskChanges:
        """Give them up, and delete the worktree. The stored diff stays until it is forgotten."""
        return await self._review.discard(id, intake.actor(actor))

    # Reading

    async def show(self, id: str) -> Result:
        return await self._tasks.show(id)

    async def find(self, key: str, *, tenant: str | None = None) -> Result:
        """The task that has this key. Nothing is submitted."""
        return await self._tasks.find(key, tenant)

    async def tasks(
        self,
        *,
        status: str | None = None,
        search: str | None = None,
        tenant: str | None = None,
        actor: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int = 20,
        before: str | None = None,
    ) -> Page:
        """Newest first. `status` is a state, or in-progress, needs-attention or ended."""
        wanted = Filter(status=status, search=search, tenant=tenant, actor=actor, labels=labels)
        return await self._journal.read(lambda s: history.page(s, wanted, limit, before))

    async def timeline(self, id: str) -> tuple[Event, ...]:
        return await self._journal.read(lambda session: history.timeline(session, id))

    def events(self, after: int = 0) -> Subscription:
        """For `async for`: every event after a position, and each new one as it is committed."""
        return Subscription(self._journal, after)

    async def spend(
        self,
        scope: str = GLOBAL,
        *,
        by: str | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> Spend:
        """`by` is day, month, route, model, scope, a kind of scope, label or label:NAME."""
        return await self._journal.read(lambda s: spending.report(s, scope, by, since, until))

    async def savings(self, bot: str | None = None) -> SavingsReport:
        """What trimming saved all Bots or one, less what it cost, and the effort that was sent."""
        return await self._journal.read(lambda session: savings.report(session, bot))

    async def routes(self) -> tuple[Route, ...]:
        return tuple((await self._routes.table()).routes.values())

    async def aclose(self) -> None:
        """Commit what is queued and let go of the store. Leaving the `async with` does this."""
        with anyio.CancelScope(shield=True):
            async with AsyncExitStack() as closing:  # Each is closed, whatever the others raise.
                closing.push_async_callback(anyio.to_thread.run_sync, self._journal.close)
                for close in self._closers:
                    closing.push_async_callback(close)

    def _work(self, task: str | Preview | None, options: Options) -> Work:
        if not isinstance(task, Preview):
            return intake.read(task, options, self._clock.now())
        if late := [name for name in options if name not in ("check", "answer")]:
            raise BadInput(f"A preview is run as it is. Give {', '.join(late)} to preview.")
        return task

    async def _ruling(
        self, outcome: Verdict, note: str, cost_usd: Amount | None, actor: str | None
    ) -> Ruling:
        cost = None if cost_usd is None else usd(cost_usd, "cost_usd")
        return (await self._routes.table()).clean(Ruling(outcome, note, cost, actor))


def _functions(options: Options) -> Functions:
    return Functions(options.get("check"), options.get("answer"))
