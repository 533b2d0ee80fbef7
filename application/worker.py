"""Running the queue of submitted tasks. Any number of workers may share one store."""

import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import islice

import anyio
from anyio.abc import TaskGroup

from botledger.application import endings, family, recovery
from botledger.application.background import plain_task_group
from botledger.application.log import views
from botledger.application.log.bell import Bell
from botledger.application.log.journal import ANY_STREAM, Journal
from botledger.application.log.session import Session
from botledger.application.running.run import OnProgress, Run, Tenure
from botledger.application.running.runner import Runner
from botledger.application.schedules.firing import fire_due
from botledger.application.slots import BoundedSlots
from botledger.domain import task
from botledger.domain.book import BOOK, BOOK_ID
from botledger.domain.errors import BadInput, Refused, StoreError
from botledger.domain.task import TASK

MAX_CONCURRENCY = 1024

_LOOK_AGAIN_S = 0.5
"""How often to look for what no event announces: a dead owner, a task whose time has come."""
_TAKEN_PER_SLOT = 8
"""Tasks that wait give their slots back, but a worker must not take the whole queue meanwhile."""

_DAMAGED = "Its stored text cannot be read. Run `botledger audit verify`."

_log = logging.getLogger("botledger")


class Worker:
    def __init__(
        self,
        journal: Journal,
        runner: Runner,
        concurrency: int,
        only: str | None = None,
        on_progress: OnProgress | None = None,
    ) -> None:
        """`only` keeps it to one task, and to what that task delegates."""
        if type(concurrency) is not int or not 1 <= concurrency <= MAX_CONCURRENCY:
            raise BadInput(f"concurrency must be from 1 to {MAX_CONCURRENCY}, not {concurrency!r}.")
        self._journal = journal
        self._runner = runner
        self._concurrency = concurrency
        self._only = only
        self._on_progress = on_progress
        self._bell = Bell()
        self._slots = BoundedSlots(concurrency, self._bell.ring)
        self._taken = 0
        self._idle = anyio.Event()

    @staticmethod
    @asynccontextmanager
    async def running(make: Callable[[], "Worker"], grace_s: float) -> AsyncIterator["Worker"]:
        """Work during the block. After it, start no call, and give those in flight some time."""
        worker = make()  # Here, because it belongs to the event loop that enters the block.
        async with plain_task_group() as group:
            serving = group.start_soon(worker._serve, group)
            try:
                yield worker
            finally:
                worker._slots.is_closed = True
                worker._bell.ring()
                with anyio.move_on_after(grace_s):
                    await serving.wait()
                group.cancel_scope.cancel()  # Whatever has nothing in flight is queued again.

    async def idle(self) -> None:
        """Return when this worker runs nothing, and nothing in the queue is due."""
        for _ in range(2):  # The first look may have begun before the caller's last submission.
            idle = self._idle
            self._bell.ring()
            await idle.wait()

    async def _serve(self, group: TaskGroup) -> None:
        swept_at = -_LOOK_AGAIN_S
        with self._journal.watching(ANY_STREAM, self._bell.ring):
            while not self._slots.is_closed:
                try:
                    if anyio.current_time() - swept_at >= _LOOK_AGAIN_S:
                        await self._journal.write_if_needed(recovery.recover)
                        swept_at = anyio.current_time()
                    await self._take_more(group)
                except StoreError as error:
                    _log.warning("%s The worker will try again.", error)
                    await anyio.sleep(2 * _LOOK_AGAIN_S)
                await self._bell.wait(_LOOK_AGAIN_S)
            # One package of a team may rest while another has a call in flight.
            while self._slots.in_use or self._taken > self._slots.at_rest:
                await self._bell.wait()

    async def _take_more(self, group: TaskGroup) -> None:
        was_idle = not self._taken
        room = self._concurrency - (self._taken - self._slots.at_rest)
        room = min(room, self._concurrency * _TAKEN_PER_SLOT - self._taken)
        tenures: list[Tenure] = []
        if room > 0:
            try:
                with anyio.CancelScope(shield=True):  # What is claimed must be run, or given up.
                    claims = await self._journal.write(partial(self._claim, room, tenures))
            except StoreError as error:
                for tenure in tenures:
                    await tenure.give_up_after(error, self._journal)
                raise
            self._taken += len(claims)
            for claim in claims:
                group.start_soon(self._finish, claim)
        if was_idle and not tenures:
            self._idle.set()
            self._idle = anyio.Event()

    def _claim(self, room: int, tenures: list[Tenure], session: Session) -> list[Run]:
        if not session.load(BOOK, BOOK_ID).active:
            return []
        if self._only is None and fire_due(session):
            self._bell.ring()  # More may be due than one commit takes.
        claims = []
        for id in list(islice(self._due(session, room), room)):
            session.execute(TASK, id, task.claim, session.owner)
            tenures.append(tenure := Tenure(id, session.owner))
            try:
                claims.append(self._runner.restore(session, tenure))
            except (Refused, ValueError) as error:  # One damaged task must not stop the queue.
                refusal = error if isinstance(error, Refused) else Refused(_DAMAGED)
                ended = task.refused(refusal, session.keep(id, str(refusal)))
                session.execute(TASK, id, task.end, session.owner, ended)
                endings.spread(session, id)
        return claims

    def _due(self, session: Session, page: int) -> Iterator[str]:
        if self._only:
            family_ids = family.with_descendants(session, self._only)
            ids = (id for id in family_ids if session.load(TASK, id).is_due(session.now))
        else:
            due = session.scan(views.DUE, stop=views.due_key(session.now, "~"), page=page)
            ids = (id for _, id in due)
        return (id for id in ids if self._runner.can_take(session, id))

    async def _finish(self, run: Run) -> None:
        run.slots, run.on_progress = self._slots, self._on_progress
        try:
            await self._runner.finish(run)
        except Exception:
            _log.exception("Task %s was interrupted by an error.", run.id)
            await anyio.sleep(2 * _LOOK_AGAIN_S)  # It may be queued again: do not spin on it.
        finally:
            self._taken -= 1
            self._bell.ring()
