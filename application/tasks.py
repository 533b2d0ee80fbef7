"""Starting tasks, waiting for them, stopping them and trying them again."""

from functools import partial

import anyio

from botledger.application import endings, family, previews, recovery, results, submissions
from botledger.application.checks import Functions
from botledger.application.ids import new_id
from botledger.application.log import views
from botledger.application.log.bell import Bell
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.previews import Preview, Previews
from botledger.application.results import Result
from botledger.application.routes import Routes
from botledger.application.running.planned import Planned
from botledger.application.running.run import OnProgress, Run, Tenure
from botledger.application.running.runner import Runner, follow
from botledger.application.submissions import Duplicate
from botledger.application.worker import MAX_CONCURRENCY, Worker
from botledger.domain import book, plan, task
from botledger.domain.book import BOOK, BOOK_ID
from botledger.domain.errors import BadInput, NotFound, Refused, WrongState
from botledger.domain.request import Request, Terms
from botledger.domain.task import TASK

Work = Preview | tuple[Request, Terms]
"""A preview to run as it is, or a request to plan first."""

_LOOK_FOR_THE_DEAD_S = 0.5
_UNOWNED = ("queued", "waiting")
_OWNED = ("running", "cancelling")


class Tasks:
    def __init__(
        self, journal: Journal, routes: Routes, previews: Previews, runner: Runner
    ) -> None:
        self._journal = journal
        self._routes = routes
        self._previews = previews
        self._runner = runner

    async def run(
        self, what: Work, key: str | None, on_progress: OnProgress | None, functions: Functions
    ) -> Result:
        plan.check_confirmable(_parts(what)[0], functions.names)
        try:
            (preview, digest), id = await self._confirmable(what, key), new_id()

            table = await self._routes.table()

            def opening(session: Session) -> None:
                submissions.create(session, id, preview, digest, session.owner, functions.names)
                if preview.request.mode == "team":
                    previews.check_room(session, preview, table)

            proposal = preview.proposal
            planned = Planned(
                preview.request, proposal.packages, proposal.briefs, functions, proposal.folder
            )
            run = Run(
                tenure=Tenure(id),
                terms=preview.terms,
                course=partial(follow, planned),
                opening=opening,
                on_progress=on_progress,
            )
            result = await self._runner.finish(run)
            if any(receipt.passed is not None for receipt in result.receipts):
                self._previews.look_again()
            return result
        except Refused as refusal:
            original = await self._original(refusal, what, key)
        return await self._see_through(original, on_progress)

    async def submit(self, what: Work, key: str | None) -> Result:
        def queue(session: Session) -> Result:
            submissions.create(session, id, preview, digest, None)
            book.check_active(session.load(BOOK, BOOK_ID))
            return results.load(session, id)

        plan.check_confirmable(_parts(what)[0], ())
        if not _parts(what)[1].store_text:
            raise BadInput("A worker reads the task from the store, so submit needs store_text.")
        try:
            (preview, digest), id = await self._confirmable(what, key), new_id()
            return await self._journal.write(queue)
        except Refused as refusal:
            return await self.show(await self._original(refusal, what, key))

    async def show(self, id: str) -> Result:
        return await self._journal.read(lambda session: results.load(session, id))

    async def find(self, key: str, tenant: str | None) -> Result:
        def look(session: Session) -> Result:
            if id := session.get(views.KEYS, submissions.key_digest(tenant, key) or ""):
                return results.load(session, id)
            whose = f"of tenant {tenant}" if tenant else "without a tenant"
            raise NotFound(f"No task {whose} has that key. It may not have been admitted yet.")

        return await self._journal.read(look)

    async def wait(self, id: str, timeout: float | None = None) -> Result:
        """The task once it has ended, or as it is after `timeout` seconds."""
        with anyio.move_on_after(timeout):
            return await self._wait_while(id, (*_UNOWNED, *_OWNED))
        return await self.show(id)

    async def cancel(self, id: str, actor: str | None) -> Result:
        def request_stop(session: Session) -> Result:
            task.check_whole(family.named(session, id), id)
            recovery.recover(session)
            endings.stop(session, id, actor)
            return results.load(session, id)

        return await self._journal.write(request_stop)

    async def retry(
        self,
        id: str,
        actor: str | None,
        functions: Functions,
        *,
        background: bool,
        on_progress: OnProgress | None,
    ) -> Result:
        def reopen(owner: str | None, session: Session) -> Run:
            task.check_whole(family.named(session, id), id)
            recovery.recover(session)
            session.execute(TASK, id, task.retry, owner, actor)
            for part, package in family.packages(session, id).items():
                if package.ended and package.state != "succeeded":
                    session.execute(TASK, part, task.retry, None, actor)
            if not background and not self._runner.can_take(session, id):
                raise WrongState(
                    "Its Bot has a page or a tool that this program lacks. Retry it from there."
                )
            return self._runner.restore(session, Tenure(id), functions)

        if background:
            plan.check_functions(functions.names, ())
            await self._journal.write(partial(reopen, None))
            return await self.show(id)
        run = await self._journal.read(partial(reopen, None))  # Only a trial, to get the text.
        run.opening = lambda session: reopen(session.owner, session)
        run.on_progress = on_progress
        return await self._runner.finish(run)

    async def _see_through(self, id: str, on_progress: OnProgress | None) -> Result:
        """Await a key's task. One that was submitted is run here, since there may be no worker."""
        result = await self._wait_while(id, _OWNED)
        if result.ended_at:
            return result
        make = partial(Worker, self._journal, self._runner, MAX_CONCURRENCY, id, on_progress)
        async with Worker.running(make, 0) as worker:
            await worker.idle()
        return await self._wait_while(id, _OWNED)

    async def _wait_while(self, id: str, states: tuple[str, ...]) -> Result:
        def look(session: Session) -> tuple[Result, bool]:
            result, owner = results.load(session, id), session.load(TASK, id).owner
            return result, owner is not None and not session.reader.is_alive(owner)

        bell = Bell()
        with self._journal.watching(TASK.stream(id), bell.ring):
            while True:
                result, is_orphan = await self._journal.read(look)
                if result.state not in states:
                    return result
                if is_orphan:
                    await self._journal.write_if_needed(recovery.recover)
                await bell.wait(_LOOK_FOR_THE_DEAD_S)

    async def _confirmable(self, what: Work, key: str | None) -> tuple[Preview, str | None]:
        digest = _digest(what, key)
        if isinstance(what, Preview):
            await self._previews.check(what)
            return what, digest
        try:
            return await self._previews.make(*what), digest
        except BadInput:  # The route that it names may be gone, and its key's task still there.
            request = (await self._routes.table()).clean(what[0])
            await self._journal.read(lambda s: submissions.check_key(s, digest, request))
            raise

    async def _original(self, refusal: Refused, what: Work, key: str | None) -> str:
        """A key's task is returned even if it could not be planned now. Else raise the refusal."""
        if isinstance(refusal, Duplicate):
            return refusal.id
        if digest := _digest(what, key):
            request = (await self._routes.table()).clean(_parts(what)[0])
            try:
                await self._journal.read(lambda s: submissions.check_key(s, digest, request))
            except Duplicate as duplicate:
                return duplicate.id
        raise refusal


def _parts(what: Work) -> tuple[Request, Terms]:
    return (what.request, what.terms) if isinstance(what, Preview) else what


def _digest(what: Work, key: str | None) -> str | None:
    """A preview is its own key, so confirming it twice makes one task."""
    if key is None and isinstance(what, Preview):
        key = what.id
    return submissions.key_digest(_parts(what)[1].tenant, key)
