"""Several processes on one store, in one thread, with time that passes only when it is told to.

Each process is a real Ledger from the real composition root. Only the threads are taken away: the
world gives every writer its turn, so a history plays the same way each time.
"""

import asyncio
from collections import deque
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

import anyio
import pytest

from botledger import Clock, StoreError
from botledger.adapters import bootstrap
from botledger.adapters.eventlog.sqlite import SqliteStore
from botledger.application import previews
from botledger.application.describing import Descriptions
from botledger.application.log.journal import Journal

START = datetime(2030, 3, 30, 12, tzinfo=UTC)  # The month ends, and London's clocks change, soon.
COMMIT_FAULTS = (
    "rolled-back",  # The commit fails before it lands.
    "ack-lost",  # It lands, and the caller is told that it failed.
    "rolled-back, down",  # The same two, after which the store stays out of reach.
    "ack-lost, down",
    "rolled-back, dead",  # The process is killed just before, or just after.
    "ack-lost, dead",
)
_RESTLESS = 10_000


class Loop(asyncio.SelectorEventLoop):
    seconds = 0.0

    def time(self):
        return self.seconds

    def run_until_idle(self):
        for _ in range(_RESTLESS):
            if not self._ready and not (
                self._scheduled and self._scheduled[0].when() <= self.time()
            ):
                return
            self.call_soon(self.stop)
            self.run_forever()
        raise AssertionError("Some task spins.")


class LoopClock(Clock):
    def __init__(self, loop):
        self._loop = loop

    def now(self):
        return START + timedelta(seconds=self._loop.seconds)


class SteppedJournal(Journal):
    """`step` is one turn of the writer's own loop."""

    def __init__(self, store):
        super().__init__(store)
        store.journal = self

    def _start_writer(self):
        self.check_open()

    def _take(self):
        return [*(self._orders.get() for _ in range(self._orders.qsize())), None]

    def step(self):
        self._serve()

    @property
    def busy(self):
        return not self._orders.empty()


class Process:
    """One process, which is also its Ledger's store: the shared one, behind faults and a lock."""

    def __init__(self, world):
        self.world = world
        self.faults = deque()
        self.tasks = []
        self.dead = self.down = self.stalled = False
        self.ledger = self.journal = self.worker = self.lock = None

    def spawn(self, coroutine):
        self.tasks.append(task := self.world.loop.create_task(coroutine))
        return task

    def die(self):
        """Its tasks still unwind, but neither the store nor a provider hears from them."""
        self.dead, self.stalled = True, False
        self.lose_lock()
        for task in self.tasks:
            task.cancel()

    def lose_lock(self):
        self.world.locks.discard(self.lock)
        self.lock = None

    def heal(self):
        self.faults.clear()
        self.down = self.stalled = False

    @contextmanager
    def read(self):
        self._reach()
        with self.world.store.read() as reader:
            yield _Transaction(reader, self)

    glance = read

    @contextmanager
    def write(self):
        self._reach()
        with self.world.store.write() as shared:
            yield (transaction := _Transaction(shared, self))
            fault = self.faults.popleft() if transaction.appended and self.faults else None
            if fault and fault.startswith("rolled-back"):
                self._fail(fault)
        self.world.on_commit(self, transaction.appended)
        if fault:
            self._fail(fault)

    def close(self):
        self.lose_lock()

    def _reach(self):
        if self.dead or self.down:
            raise StoreError("The store is out of reach.")

    def _fail(self, fault):
        self.down = fault.endswith("down")
        if fault.endswith("dead"):
            self.die()
        raise StoreError(f"The commit failed: {fault}.")


class _Transaction:
    def __init__(self, shared, process):
        self._shared, self._process = shared, process
        self.appended = []

    def __getattr__(self, name):
        return getattr(self._shared, name)

    def append(self, records):
        self.appended += records
        self._shared.append(records)

    def owner(self):
        process, world = self._process, self._process.world
        if process.lock is None:
            process.lock = f"owner{next(world.numbers)}"
            world.locks.add(process.lock)
        return process.lock

    def is_alive(self, owner):
        return owner in self._process.world.locks


async def _on_this_thread(function, *args, **_):
    await anyio.lowlevel.checkpoint_if_cancelled()
    return function(*args)


async def _describe_on_this_thread(descriptions, name):
    descriptions._known[name] = descriptions._ask(descriptions._providers[name])


class World:
    def __init__(self):
        self.loop = Loop()
        self.clock = LoopClock(self.loop)
        self.store = SqliteStore(None, self.clock)
        self.processes, self.locks, self.numbers = [], set(), count()
        self.log = []
        self.listeners = []
        self._patches = pytest.MonkeyPatch()
        self._patches.setattr(anyio.to_thread, "run_sync", _on_this_thread)
        self._patches.setattr(bootstrap, "Journal", SteppedJournal)
        self._patches.setattr(Descriptions, "_wait_for", _describe_on_this_thread)
        self._patches.setattr(previews, "_LIMITS_TRUSTED_S", float("inf"))

    def start(self, parts, faults=()):
        """`parts` takes the process, and gives the arguments of `open`."""

        async def opening():
            arguments = parts(process) | {"store": process, "clock": self.clock}
            process.ledger = await bootstrap.start("unused", **arguments)

        self.processes.append(process := Process(self))
        process.faults.extend(faults)
        task = process.spawn(opening())
        self.settle()
        if not task.cancelled() and not isinstance(task.exception(), StoreError):
            task.result()
        if process.ledger is None:
            process.die()
        return process

    def on_commit(self, process, records):
        self.log += records
        for listener in self.listeners:
            listener(process, records)

    def settle(self):
        """Let everything happen that can happen without time passing."""
        for _ in range(_RESTLESS):
            length = len(self.log)
            self.loop.run_until_idle()
            for process in self._writing():
                process.journal.step()
                self.loop.run_until_idle()
            if length == len(self.log) and not any(p.journal.busy for p in self._writing()):
                return
        raise AssertionError("The log never stops growing.")

    def _writing(self):
        return [
            process
            for process in self.processes
            if process.journal
            and not process.stalled
            and (process.journal.busy or not process.dead)
        ]

    def advance(self, seconds):
        self.loop.seconds += seconds
        self.settle()

    def do(self, coroutine):
        task = self.loop.create_task(coroutine)
        self.settle()
        return task.result()

    def end(self):
        try:
            for process in self.processes:
                process.die()
            for _ in range(3):
                self.advance(3600)
            self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        finally:
            self._patches.undo()
            self.loop.close()
            self.store.close()
