"""The Ledger for code that is not async. Its calls run on one event loop in the background."""

import atexit
import functools
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

import anyio
from anyio.from_thread import BlockingPortal

from botledger.adapters import bootstrap
from botledger.adapters.bootstrap import Home, Parts
from botledger.application.audit.service import Audit
from botledger.application.bots.facade import Bots
from botledger.application.forks import ForkHooks
from botledger.application.history import Event
from botledger.application.intake import Options
from botledger.application.learning.service import Learning
from botledger.application.ledger import Ledger
from botledger.application.library import Library
from botledger.application.previews import Preview
from botledger.application.results import Result
from botledger.application.streaming import Stream
from botledger.application.worker import Worker
from botledger.domain.errors import StoreError

A = TypeVar("A")
P = ParamSpec("P")
T = TypeVar("T")

_INHERITED: list[object] = []
"""A parent's loop, kept from the collector: closing it in the child would disturb the parent."""


class _Loop:
    """An event loop on its own thread, begun on demand, so that a forked child begins its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[threading.Thread, BlockingPortal] | None = None
        self._closed = False
        _FORKS.add(self)

    def portal(self) -> BlockingPortal:
        with self._lock:
            if self._closed:
                raise StoreError("The ledger is closed. Use it inside its `with` block.")
            if self._running is None:
                ready: Future[BlockingPortal] = Future()
                thread = threading.Thread(
                    target=anyio.run, args=(_serve, ready), name="botledger-loop", daemon=True
                )
                thread.start()
                self._running = thread, ready.result()
            return self._running[1]

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """On Ctrl-C, the call is cancelled and has left its record before the interrupt goes on."""
        finished = threading.Event()

        async def call() -> T:
            try:
                return await function()
            finally:
                finished.set()

        future = self.portal().start_task_soon(call)
        try:
            return future.result()
        finally:
            future.cancel()
            finished.wait()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            running, self._running = self._running, None
        if running:
            thread, portal = running
            portal.call(portal.stop, True)
            thread.join()

    def _in_child(self) -> None:
        _INHERITED.append(self._running)
        self._lock, self._running = threading.Lock(), None


async def _serve(ready: Future[BlockingPortal]) -> None:
    async with BlockingPortal() as portal:
        ready.set_result(portal)
        await portal.sleep_until_stopped()


_FORKS = ForkHooks(child=_Loop._in_child)


class _Twin(Generic[A]):
    """The blocking face of an async object."""

    def __init__(self, loop: _Loop, inner: A) -> None:
        self._loop = loop
        self._inner = inner


def _blocking(
    method: Callable[Concatenate[A, P], Awaitable[T]],
) -> Callable[Concatenate[_Twin[A], P], T]:
    def call(self: _Twin[A], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._loop.call(lambda: method(self._inner, *args, **kwargs))

    return functools.update_wrapper(call, method)


def _entered(
    method: Callable[Concatenate[A, P], AbstractAsyncContextManager[T]],
) -> Callable[Concatenate[_Twin[A], P], AbstractContextManager[T]]:
    def enter(self: _Twin[A], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        manager = method(self._inner, *args, **kwargs)
        return self._loop.portal().wrap_async_context_manager(manager)

    return functools.update_wrapper(enter, method)


class SyncLedger(_Twin[Ledger]):
    """What `botledger.open_sync` gives: the methods of `Ledger`, blocking.

    Share one between threads. It may be opened before a fork, as under gunicorn's `--preload`.
    """

    def __init__(self, home: Home = None, **parts: Unpack[Parts]) -> None:
        self._loop = _Loop()
        try:
            self._inner = self._loop.call(lambda: bootstrap.start(home, **parts))
        except BaseException:
            self._loop.close()
            raise
        self.audit = SyncAudit(self._loop, self._inner.audit)
        self.bots = SyncBots(self._loop, self._inner.bots)
        self.evidence = SyncLearning(self._loop, self._inner.evidence)
        self.library = SyncLibrary(self._loop, self._inner.library)
        self._open = True
        atexit.register(self.close)

    preview = _blocking(Ledger.preview)
    confirm = _blocking(Ledger.confirm)
    run = _blocking(Ledger.run)
    submit = _blocking(Ledger.submit)
    attempt = _entered(Ledger.attempt)
    wait = _blocking(Ledger.wait)
    cancel = _blocking(Ledger.cancel)
    retry = _blocking(Ledger.retry)
    reconcile = _blocking(Ledger.reconcile)
    reconcile_route = _blocking(Ledger.reconcile_route)
    record_outcome = _blocking(Ledger.record_outcome)
    set_limits = _blocking(Ledger.set_limits)
    configure_effort = _blocking(Ledger.configure_effort)
    show = _blocking(Ledger.show)
    find = _blocking(Ledger.find)
    tasks = _blocking(Ledger.tasks)
    timeline = _blocking(Ledger.timeline)
    spend = _blocking(Ledger.spend)
    routes = _blocking(Ledger.routes)

    @contextmanager
    def stream(
        self,
        task: str | Preview | None = None,
        *,
        key: str | None = None,
        **options: Unpack[Options],
    ) -> Iterator["SyncStream"]:
        with _entered(Ledger.stream)(self, task, key=key, **options) as stream:
            yield SyncStream(self._loop, stream)

    @contextmanager
    def worker(self, *, concurrency: int = 8, grace: float = 30.0) -> Iterator["SyncWorker"]:
        with _entered(Ledger.worker)(self, concurrency=concurrency, grace=grace) as worker:
            yield SyncWorker(self._loop, worker)

    def events(self, after: int = 0) -> Iterator[Event]:
        return _iterate(self._loop, self._inner.events(after))

    def close(self) -> None:
        """Leaving the `with` block does this, and so does the end of the program."""
        if self._open:
            self._open = False
            atexit.unregister(self.close)
            self._loop.call(self._inner.aclose)
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class SyncAudit(_Twin[Audit]):
    verify = _blocking(Audit.verify)
    checkpoint = _blocking(Audit.checkpoint)
    export = _blocking(Audit.export)
    replay = _blocking(Audit.replay)
    explain = _blocking(Audit.explain)
    forget = _blocking(Audit.forget)
    activate = _blocking(Audit.activate)
    rebuild = _blocking(Audit.rebuild)


class SyncBots(_Twin[Bots]):
    create = _blocking(Bots.create)
    update = _blocking(Bots.update)
    show = _blocking(Bots.show)
    all = _blocking(Bots.all)
    chat = _blocking(Bots.chat)
    checkpoint = _blocking(Bots.checkpoint)
    resume = _blocking(Bots.resume)
    chats = _blocking(Bots.chats)
    messages = _blocking(Bots.messages)
    search = _blocking(Bots.search)
    effort = _blocking(Bots.effort)
    set_effort = _blocking(Bots.set_effort)
    cards = _blocking(Bots.cards)
    approve = _blocking(Bots.approve)
    answer = _blocking(Bots.answer)
    deny = _blocking(Bots.deny)
    preview = _blocking(Bots.preview)
    dispatch = _blocking(Bots.dispatch)
    find = _blocking(Bots.find)


class SyncLearning(_Twin[Learning]):
    import_file = _blocking(Learning.import_file)
    import_livebench = _blocking(Learning.import_livebench)
    clear = _blocking(Learning.clear)
    status = _blocking(Learning.status)
    qualities = _blocking(Learning.qualities)
    record_outcome = _blocking(Learning.record_outcome)
    rate = _blocking(Learning.rate)
    withdraw_rating = _blocking(Learning.withdraw_rating)
    use_ratings = _blocking(Learning.use_ratings)
    reset_ratings = _blocking(Learning.reset_ratings)
    what_if = _blocking(Learning.what_if)


class SyncLibrary(_Twin[Library]):
    put = _blocking(Library.put)
    get = _blocking(Library.get)
    list = _blocking(Library.list)
    make_folder = _blocking(Library.make_folder)
    delete = _blocking(Library.delete)
    read_text = _blocking(Library.read_text)
    save_text = _blocking(Library.save_text)
    search = _blocking(Library.search)


class SyncStream(_Twin[Stream]):
    def __iter__(self) -> Iterator[str]:
        return _iterate(self._loop, self._inner)

    @property
    def result(self) -> Result:
        return self._inner.result


class SyncWorker(_Twin[Worker]):
    idle = _blocking(Worker.idle)


def _iterate(loop: _Loop, items: AsyncIterator[T]) -> Iterator[T]:
    while (item := loop.call(lambda: anext(items, None))) is not None:
        yield item
