"""Runs jobs against the store, and tells those who watch it what changed.

A job is a plain function of a `Session`. One thread runs all the jobs that queued during its
previous commit, each all-or-nothing, and commits them together: lock, catch up, decide, append.
A lone caller waits for no timer, and a crowd shares one fsync.

A job may be run twice, if its first commit did not land, so it must change nothing but the session,
or say in `Session.before_rerun` how to take the change back.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import anyio
from anyio.lowlevel import EventLoopToken, current_token

from botledger.application.forks import ForkHooks
from botledger.application.log.bell import call_soon
from botledger.application.log.session import (
    Cache,
    Session,
    StaleViews,
    check_views,
    rebuild_views,
)
from botledger.application.ports.store import Reader, Record, Store, Transaction
from botledger.domain.errors import StoreError

T = TypeVar("T")
Job = Callable[[Session], T]
Watcher = Callable[[str | None], object]
"""Takes the name of the event, or None for "something may have happened". It must be quick."""

ANY_STREAM = "*"

_MAX_BATCH = 512
_MAX_CACHED = 4096
_PAGE = 2000
_PACE_S = 0.01
_POLL_S = 0.1
_RETRY_S = 1.0

_log = logging.getLogger("botledger")


class _Order:
    """A job on its way through the writer, and the task that waits for it."""

    __slots__ = ("before_rerun", "done", "error", "insist", "job", "result", "token")

    def __init__(self, job: Job[Any], insist: bool) -> None:
        self.job = job
        self.insist = insist
        self.before_rerun: list[Callable[[], object]] = []
        self.result: Any = None
        self.error: BaseException | None = None
        self.token = current_token()
        self.done = anyio.Event()


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._closed = False
        self._start_afresh()
        _FORKS.add(self)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._orders: SimpleQueue[_Order | None] = SimpleQueue()
        self._writer: threading.Thread | None = None
        self._watchers: dict[str, list[Watcher]] = {}
        self._heard = threading.Event()
        """Clear from a commit until an event loop has had the time to hear of it."""
        self._heard.set()
        # Only the writer thread touches these.
        self._overdue: list[Job[object]] = []
        self._cache = Cache()
        self._last: Record | None = None
        self._following = False

    async def write(self, job: Job[T], *, insist: bool = False) -> T:
        """Run a job, and return once what it staged is durable.

        The job is queued before the first await, so cancelling the caller does not withdraw it.
        `insist` is for recording what has already happened: if the store fails, the caller is
        told, and the job is tried again until it lands. It must then be safe to land twice.
        """
        order = _Order(job, insist)
        with self._lock:
            self._start_writer()
            self._orders.put(order)
        await order.done.wait()
        if order.error:
            raise order.error
        result: T = order.result
        return result

    async def read(self, query: Job[T]) -> T:
        """Run a job on a consistent view, without the lock. Whatever it stages is dropped."""
        try:
            return await anyio.to_thread.run_sync(self._read, query)
        except StaleViews:
            await self.rebuild()
            return await anyio.to_thread.run_sync(self._read, query)

    async def write_if_needed(self, job: Job[object]) -> None:
        """For jobs that seldom have anything to do: try it without the lock first."""

        def would_write(session: Session) -> bool:
            job(session)
            return bool(session.staged)

        if await self.read(would_write):
            await self.write(job)

    async def rebuild(self) -> None:
        """Make the views again from the log."""
        await self.write(_rebuild_first)

    @contextmanager
    def watching(self, stream: str, watcher: Watcher) -> Iterator[None]:
        """Call `watcher` on the writer thread when any process appends to the stream.

        Begin to watch before looking. After a look by `write`, every later event comes by name.
        """
        self.watch(stream, watcher)
        try:
            yield
        finally:
            self.unwatch(stream, watcher)

    def watch(self, stream: str, watcher: Watcher) -> None:
        with self._lock:
            self._start_writer()
            self._watchers[stream] = [*self._watchers.get(stream, ()), watcher]

    def unwatch(self, stream: str, watcher: Watcher) -> None:
        with self._lock:
            if rest := [other for other in self._watchers.get(stream, ()) if other != watcher]:
                self._watchers[stream] = rest
            else:
                self._watchers.pop(stream, None)

    def close(self) -> None:
        """Commit what is queued, then let go of the store. This blocks."""
        with self._lock:
            self._closed = True
            self._orders.put(None)
        if self._writer:
            self._writer.join()
        self.store.close()

    def check_open(self) -> None:
        if self._closed:
            raise StoreError("The ledger is closed. Use it inside its `with` block.")

    def _read(self, query: Job[T]) -> T:
        self.check_open()
        with self.store.read() as reader:
            check_views(reader)
            return query(Session(reader))

    def _start_writer(self) -> None:
        self.check_open()
        if self._writer is None:
            self._writer = threading.Thread(target=self._serve, name="botledger", daemon=True)
            self._writer.start()

    # The writer thread

    def _serve(self) -> None:
        closing = False
        while not closing:
            taken = self._take()
            orders = [order for order in taken if order]
            closing = len(orders) < len(taken)
            if orders or self._overdue:
                self._commit(orders)
                _wake(orders, self._heard)
            elif self._watchers:
                with suppress(StoreError), self.store.glance() as reader:
                    self._catch_up(reader)

    def _take(self) -> list[_Order | None]:
        taken = []
        with suppress(Empty):
            taken.append(self._orders.get(timeout=_RETRY_S if self._overdue else _POLL_S))
            # A loop too busy to hear of the last commit is still adding to this one.
            self._heard.wait(_PACE_S)
            while len(taken) < _MAX_BATCH and not self._orders.empty():
                taken.append(self._orders.get())
        return taken

    def _commit(self, orders: list[_Order]) -> None:
        try:
            self._land(orders)
        except Exception as error:
            self._cache = Cache()
            self._overdue += [order.job for order in orders if order.insist]
            for order in orders:
                order.error = StoreError(*error.args) if type(error) is StoreError else error
        else:
            self._overdue = []

    def _land(self, orders: list[_Order]) -> None:
        """Commit. If the store fails midway, look whether the commit landed before trying again."""
        began = False
        written: list[Record] = []
        try:
            with self.store.write() as transaction:
                began = True
                written = self._decide(transaction, orders)
        except StoreError:
            if not began:
                raise
            self._cache = Cache()
            with self.store.write() as transaction:
                if not written or written != transaction.records(
                    written[0].position - 1, len(written)
                ):
                    written = self._decide(transaction, orders)
        if written:
            self._last = written[-1]
            self._notify(written)

    def _decide(self, transaction: Transaction, orders: list[_Order]) -> list[Record]:
        self._catch_up(transaction)
        if all(order.job is not _rebuild_first for order in orders):
            with suppress(StaleViews):
                return self._run_jobs(transaction, orders).flush(self._last)
        self._cache = Cache()
        rebuild_views(transaction)
        transaction.reindex_texts()
        return self._run_jobs(transaction, orders).flush(self._last)

    def _run_jobs(self, transaction: Transaction, orders: list[_Order]) -> Session:
        check_views(transaction)
        session = Session(transaction, self._cache)
        for job in self._overdue:
            if error := _run(session, job)[1]:
                _log.error("A delayed record could not be written.", exc_info=error)
        for order in orders:
            while order.before_rerun:
                order.before_rerun.pop()()
            session.before_rerun = order.before_rerun
            order.result, order.error = _run(session, order.job)
        return session

    def _catch_up(self, reader: Reader) -> None:
        """If another process has written, drop the cache and tell the watchers."""
        last, seen = reader.last(), self._last.position if self._last else 0
        if last != self._last or len(self._cache.states) + len(self._cache.rows) > _MAX_CACHED:
            self._cache = Cache()
        if last != self._last and self._following:
            for after in range(seen, last.position if last else 0, _PAGE):
                self._notify(reader.records(after, _PAGE))
        elif last != self._last:  # Nobody was watching, so the gap may be too long to read.
            for watchers in list(self._watchers.values()):
                for watcher in watchers:
                    watcher(None)
        self._last, self._following = last, bool(self._watchers)

    def _notify(self, records: Sequence[Record]) -> None:
        if self._watchers:
            for record in records:
                for watcher in self._watchers.get(record.stream, ()):
                    watcher(record.name)
            for watcher in self._watchers.get(ANY_STREAM, ()):
                watcher(None)


def _rebuild_first(_: Session) -> None:
    """The writer knows this job, and rebuilds the views before it runs the batch."""


def _run(session: Session, job: Job[T]) -> tuple[T | None, Exception | None]:
    """One job's refusal is its own, but the store's failure is everybody's."""
    try:
        return session.atomically(job), None
    except (StoreError, StaleViews):
        raise
    except Exception as error:
        return None, error


def _wake(orders: list[_Order], heard: threading.Event) -> None:
    """One call into each event loop, however many of its tasks wait."""
    loops: dict[object, tuple[EventLoopToken, list[anyio.Event]]] = {}
    for order in orders:
        loops.setdefault(order.token.native_token, (order.token, []))[1].append(order.done)
    if loops:
        heard.clear()
    for token, events in loops.values():
        call_soon(token, partial(_set_all, *events, heard))


def _set_all(*events: anyio.Event | threading.Event) -> None:
    for event in events:
        event.set()


_FORKS = ForkHooks(child=Journal._start_afresh)
