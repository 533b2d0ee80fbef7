"""The Ledger for code that is not async. Its calls run on one event loop in the background."""

import atexit
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from botledger.adapters import bootstrap
from botledger.adapters.bootstrap import Home, Parts
from botledger.adapters.loop import Loop
from botledger.application.audit.service import Audit
from botledger.application.bots.facade import Bots
from botledger.application.connectors.credentials import Credentials
from botledger.application.connectors.service import Connectors
from botledger.application.files.library import Library
from botledger.application.groups.facade import Groups
from botledger.application.history import Event
from botledger.application.intake import Options
from botledger.application.learning.service import Learning
from botledger.application.ledger import Ledger
from botledger.application.memory.facade import Memories
from botledger.application.ports.browser import Browser
from botledger.application.previews import Preview
from botledger.application.results import Result
from botledger.application.schedules.facade import Schedules
from botledger.application.streaming import Stream
from botledger.application.worker import Worker

if TYPE_CHECKING:
    from botledger.adapters.blocking_computers import SyncComputers, SyncRoutines

A = TypeVar("A")
P = ParamSpec("P")
T = TypeVar("T")


class _Twin(Generic[A]):
    """The blocking face of an async object."""

    def __init__(self, loop: Loop, inner: A) -> None:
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
        return self._loop.enter(method(self._inner, *args, **kwargs))

    return functools.update_wrapper(enter, method)


class SyncLedger(_Twin[Ledger]):
    """What `botledger.open_sync` gives: the methods of `Ledger`, blocking.

    Share one between threads. It may be opened before a fork, as under gunicorn's `--preload`.
    """

    def __init__(self, home: Home = None, **parts: Unpack[Parts]) -> None:
        self._loop = Loop()
        try:
            self._inner = self._loop.call(lambda: bootstrap.start(home, **parts))
        except BaseException:
            self._loop.close()
            raise
        self.audit = SyncAudit(self._loop, self._inner.audit)
        self.browser = SyncBrowser(self._loop, self._inner.browser)
        self.bots = SyncBots(self._loop, self._inner.bots)
        self.connectors = SyncConnectors(self._loop, self._inner.connectors)
        self.credentials = SyncCredentials(self._loop, self._inner.credentials)
        self.evidence = SyncLearning(self._loop, self._inner.evidence)
        self.schedules = SyncSchedules(self._loop, self._inner.schedules)
        self.groups = SyncGroups(self._loop, self._inner.groups)
        self.memory = SyncMemories(self._loop, self._inner.memory)
        self.library = SyncLibrary(self._loop, self._inner.library)
        atexit.register(self._close_at_exit)

    @property
    def computers(self) -> "SyncComputers":
        from botledger.adapters.blocking_computers import SyncComputers

        return SyncComputers(self._loop, self._inner.computers)

    @property
    def routines(self) -> "SyncRoutines":
        from botledger.adapters.blocking_computers import SyncRoutines

        return SyncRoutines(self._loop, self._inner.routines)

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
    changes = _blocking(Ledger.changes)
    apply = _blocking(Ledger.apply)
    discard = _blocking(Ledger.discard)
    show = _blocking(Ledger.show)
    find = _blocking(Ledger.find)
    tasks = _blocking(Ledger.tasks)
    timeline = _blocking(Ledger.timeline)
    spend = _blocking(Ledger.spend)
    savings = _blocking(Ledger.savings)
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
        """Leaving the `with` block does this, and so does the end of the program.

        Calls that other threads still have under way are cancelled, and recorded as that.
        """
        atexit.unregister(self._close_at_exit)
        self._loop.close(self._inner.aclose)

    def _close_at_exit(self) -> None:
        self._loop.exiting = True
        self.close()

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


class SyncGroups(_Twin[Groups]):
    create = _blocking(Groups.create)
    update = _blocking(Groups.update)
    show = _blocking(Groups.show)
    all = _blocking(Groups.all)
    post = _blocking(Groups.post)
    posts = _blocking(Groups.posts)
    round = _blocking(Groups.round)
    pause = _blocking(Groups.pause)
    resume = _blocking(Groups.resume)
    draft_goal = _blocking(Groups.draft_goal)
    goal = _blocking(Groups.goal)
    start_goal = _blocking(Groups.start_goal)
    resume_goal = _blocking(Groups.resume_goal)
    pause_goal = _blocking(Groups.pause_goal)
    stop_goal = _blocking(Groups.stop_goal)
    report_task = _blocking(Groups.report_task)
    pass_stage = _blocking(Groups.pass_stage)
    rework = _blocking(Groups.rework)
    revise_goal = _blocking(Groups.revise_goal)
    forget_goal = _blocking(Groups.forget_goal)


class SyncConnectors(_Twin[Connectors]):
    all = _blocking(Connectors.all)
    tools = _blocking(Connectors.tools)
    grant = _blocking(Connectors.grant)
    revoke = _blocking(Connectors.revoke)


class SyncCredentials(_Twin[Credentials]):
    all = _blocking(Credentials.all)
    check = _blocking(Credentials.check)
    set = _blocking(Credentials.set)
    enter = _blocking(Credentials.enter)
    delete = _blocking(Credentials.delete)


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


class SyncSchedules(_Twin[Schedules]):
    add = _blocking(Schedules.add)
    all = _blocking(Schedules.all)
    pause = _blocking(Schedules.pause)
    resume = _blocking(Schedules.resume)
    remove = _blocking(Schedules.remove)


class SyncBrowser(_Twin[Browser]):
    def reset(self, bot: str, *, tenant: str | None = None) -> None:
        self._loop.call(lambda: self._inner.reset(bot, tenant=tenant))


class SyncLibrary(_Twin[Library]):
    put = _blocking(Library.put)
    get = _blocking(Library.get)
    list = _blocking(Library.list)
    make_folder = _blocking(Library.make_folder)
    delete = _blocking(Library.delete)
    erase = _blocking(Library.erase)
    read = _blocking(Library.read)
    read_text = _blocking(Library.read_text)
    save_text = _blocking(Library.save_text)
    search = _blocking(Library.search)


class SyncMemories(_Twin[Memories]):
    all = _blocking(Memories.all)
    read = _blocking(Memories.read)
    write = _blocking(Memories.write)
    history = _blocking(Memories.history)
    diff = _blocking(Memories.diff)
    restore = _blocking(Memories.restore)
    erase = _blocking(Memories.erase)
    proposals = _blocking(Memories.proposals)
    proposal = _blocking(Memories.proposal)
    accept = _blocking(Memories.accept)
    reject = _blocking(Memories.reject)


class SyncStream(_Twin[Stream]):
    def __iter__(self) -> Iterator[str]:
        return _iterate(self._loop, self._inner)

    @property
    def result(self) -> Result:
        return self._inner.result


class SyncWorker(_Twin[Worker]):
    idle = _blocking(Worker.idle)


def _iterate(loop: Loop, items: AsyncIterator[T]) -> Iterator[T]:
    while (item := loop.call(lambda: anext(items, None))) is not None:
        yield item
