"""The event loop behind the blocking ledger.

A call that was accepted always starts, and whoever stops it waits for it to unwind. So by the time
that Ctrl-C or a close goes on, the call has left its record.
"""

import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager, contextmanager
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import anyio
from anyio.abc import TaskGroup
from anyio.lowlevel import EventLoopToken, current_token

from botledger.application.forks import ForkHooks
from botledger.application.log.bell import Bell, call_soon
from botledger.domain.errors import StoreError, WrongState

T = TypeVar("T")

_PARK_S = 10.0
_CUT_OFF = "The ledger was closed during this call, which is recorded as interrupted."

_INHERITED: list[object] = []
"""A parent's loop, kept from the collector: closing it in the child would disturb the parent."""


class _Call(Generic[T]):
    def __init__(self, function: Callable[[], Awaitable[T]]) -> None:
        self.outcome: Future[T] = Future()
        self._function = function

    async def run(self) -> None:
        with anyio.CancelScope() as scope:
            self._cancel = partial(call_soon, current_token(), scope.cancel)
            if self.outcome.set_running_or_notify_cancel():
                try:
                    self.outcome.set_result(await self._function())
                except anyio.get_cancelled_exc_class():
                    self.outcome.set_exception(StoreError(_CUT_OFF))
                except BaseException as error:  # Even SystemExit is the caller's, not the loop's.
                    self.outcome.set_exception(error)

    def cancel(self) -> bool:
        """Whether it was under way, and has yet to unwind."""
        if is_running := not self.outcome.cancel() and not self.outcome.done():
            self._cancel()
        return is_running

    def stop(self) -> None:
        if self.cancel():
            wait([self.outcome])


class _Running(NamedTuple):
    thread: threading.Thread
    token: EventLoopToken
    calls: TaskGroup


class Loop:
    """An event loop on its own thread, begun on demand, so that a forked child begins its own."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # A signal handler may close it in the middle of a call.
        self._running: _Running | None = None
        self._last: _Call[None] | None = None
        self.exiting = False
        _FORKS.add(self)

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        with self._started(function) as outcome:
            return outcome.result()

    def start(self, function: Callable[[], Awaitable[T]]) -> _Call[T]:
        """Nobody waits for it but `close`."""
        call = _Call(function)
        with self._lock:
            running = self._ready(may_be_inside=True)
            call_soon(running.token, partial(running.calls.start_soon, call.run))
        return call

    async def hand(self, function: Callable[[], Awaitable[T]]) -> T:
        """`call`, from another event loop. If that is cancelled, this one unwinds by itself."""
        done, call = Bell(), self.start(function)
        try:
            call.outcome.add_done_callback(done.ring)
            await done.wait()
            return call.outcome.result()
        finally:
            call.cancel()

    @contextmanager
    def enter(self, manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
        """Run the caller's block inside an async one. Ctrl-C cancels it, as under `asyncio.run`."""
        entered: Future[tuple[T, Bell]] = Future()
        raised: list[BaseException] = []

        async def stay_inside() -> None:
            try:
                async with manager as value:
                    entered.set_result((value, leave := Bell()))
                    await leave.wait()
                    if raised:
                        raise raised[0]
            except BaseException as error:
                if error not in raised:
                    raise

        process = os.getpid()
        with self._started(stay_inside) as outcome:
            wait([entered, outcome], return_when="FIRST_COMPLETED")  # type: ignore[arg-type]
            if not entered.done():
                outcome.result()
            value, leave = entered.result()
            try:
                yield value
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                raised.append(error)
            if os.getpid() == process:
                leave.ring()
                if (failure := outcome.exception()) and not raised:
                    raise failure
            if raised:
                raise raised[0]

    def close(self, last: Callable[[], Awaitable[None]] = anyio.lowlevel.checkpoint) -> None:
        """Refuse new calls, cancel those under way and, once they have unwound, run `last`."""
        with self._lock:
            mine = None
            if self._last is None:
                running = self._ready()
                mine = self._last = _Call(last)
                call_soon(running.token, running.calls.cancel_scope.cancel)
        if self._running:
            self._running.thread.join()
        if mine:
            mine.outcome.result()

    @contextmanager
    def _started(self, function: Callable[[], Awaitable[T]]) -> Iterator[Future[T]]:
        call, process = _Call(function), os.getpid()
        try:
            with self._lock:
                running = self._ready()
                call_soon(running.token, partial(running.calls.start_soon, call.run))
            yield call.outcome
        except StoreError:
            if self.exiting and threading.current_thread().daemon:
                # Ends it quietly. One that prints a traceback now can abort the interpreter.
                raise SystemExit from None
            raise
        finally:
            if os.getpid() == process:  # A forked child leaves its parent's call alone.
                call.stop()

    def _ready(self, *, may_be_inside: bool = False) -> _Running:
        if self._last:
            raise StoreError("The ledger is closed. Use it inside its `with` block.")
        if self._running is None:
            ready: Future[_Running] = Future()
            threading.Thread(
                target=anyio.run, args=(self._serve, ready), name="botledger-loop", daemon=True
            ).start()
            self._running = ready.result()
        if self._running.thread is threading.current_thread() and not may_be_inside:
            raise WrongState(
                "A blocking call from on_progress or an async function would wait for itself. "
                "Make it from another thread."
            )
        return self._running

    async def _serve(self, ready: Future[_Running]) -> None:
        async with anyio.create_task_group() as calls:
            ready.set_result(_Running(threading.current_thread(), current_token(), calls))
            await anyio.sleep_forever()
        assert self._last
        await self._last.run()

    def _before_fork(self) -> None:
        """Stop between two steps. An import copied midway would keep its lock for ever."""
        self._lock.acquire()
        running, parked = self._running, threading.Event()

        def park() -> None:
            parked.set()
            with self._lock:
                pass

        if running and not self._last and running.thread is not threading.current_thread():
            call_soon(running.token, park)
            parked.wait(_PARK_S)

    def _in_child(self) -> None:
        _INHERITED.append(self._running)
        self._lock, self._running = threading.RLock(), None


_FORKS = ForkHooks[Loop](
    before=Loop._before_fork, parent=lambda loop: loop._lock.release(), child=Loop._in_child
)
