"""Running each operation at most once, and remembering how it ended.

An id is committed before its operation starts. One that is on disk as running, but that this
process is not running, was cut short by a restart: it is unknown for good.
"""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio

from botledger.application.ports.computer import ComputerRefused, Outcome

MAX_RUNNING = 16
TEXT_KEPT_S = 30 * 86_400
STOPPED = Outcome("failed", "It was stopped. What it had done by then stays done.")
_CUT_SHORT = Outcome("unknown", "It was cut short, and nothing says how far it got.")
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS outcomes (
    id TEXT PRIMARY KEY, request TEXT, state TEXT NOT NULL, text TEXT NOT NULL, at REAL NOT NULL
);
"""


class Outcomes:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.executescript(_SCHEMA)
        old = time.time() - TEXT_KEPT_S
        self._db.execute("UPDATE outcomes SET text = '' WHERE at < ? AND text != ''", (old,))
        self._running: dict[str, tuple[asyncio.Task[Outcome], anyio.CancelScope]] = {}

    async def once(
        self, id: str, request: str, work: Callable[[], Awaitable[Outcome]], stopped: Outcome
    ) -> Outcome:
        """The work goes on if the caller goes away. If it refuses, the id is left unused."""
        if row := self._row(id):
            if row[0] != request:
                why = "was used for something else" if row[0] else "was given up before it came"
                raise ComputerRefused(f"The operation id {id} {why}. Use a new one.", "order")
            if id not in self._running:
                return self._known(id)
        else:
            if len(self._running) >= MAX_RUNNING:
                raise ComputerRefused(f"{MAX_RUNNING} operations are running. Wait.", "limit")
            self._put(id, request, Outcome("running"))
            scope = anyio.CancelScope()
            task = asyncio.create_task(self._run(id, request, work, scope, stopped))
            self._running[id] = task, scope
        return await asyncio.shield(self._running[id][0])

    async def recall(self, id: str, *, stop: bool = False) -> Outcome:
        if stop and id in self._running:
            task, scope = self._running[id]
            scope.cancel()
            await asyncio.wait([task])
        if not self._row(id):  # The request may still be on its way, and must not run after this.
            self._put(id, None, Outcome("absent"))
        return self._known(id)

    async def stop_all(self) -> None:
        await asyncio.gather(*(self.recall(id, stop=True) for id in list(self._running)))

    async def aclose(self) -> None:
        await self.stop_all()
        self._db.close()

    async def _run(
        self,
        id: str,
        request: str,
        work: Callable[[], Awaitable[Outcome]],
        scope: anyio.CancelScope,
        outcome: Outcome,
    ) -> Outcome:
        try:
            with scope:
                outcome = await work()
        except ComputerRefused:
            self._db.execute("DELETE FROM outcomes WHERE id = ?", (id,))
            raise
        finally:
            del self._running[id]
        with suppress(sqlite3.Error):  # On a full disk the caller still learns what happened.
            self._put(id, request, outcome)
        return outcome

    def _known(self, id: str) -> Outcome:
        _, state, text = self._row(id)
        return (
            _CUT_SHORT if state == "running" and id not in self._running else Outcome(state, text)
        )

    def _row(self, id: str) -> sqlite3.Row:
        query = "SELECT request, state, text FROM outcomes WHERE id = ?"
        row: sqlite3.Row = self._db.execute(query, (id,)).fetchone()
        return row

    def _put(self, id: str, request: str | None, outcome: Outcome) -> None:
        row = id, request, outcome.state, outcome.text, time.time()
        self._db.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?)", row)
