"""The SQLite store: one file, shared by the processes of one machine. Also the memory store."""

import os
import random
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from eventsourcing.persistence import StoredEvent
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore

from botledger.adapters.eventlog import tables
from botledger.adapters.eventlog.owners import Owners
from botledger.adapters.eventlog.pool import Pool
from botledger.adapters.eventlog.tables import EVENTS_TABLE, Tables, create_statements
from botledger.application.ports.clock import Clock, SystemClock
from botledger.domain.errors import StoreError

_ROWS_TABLE = "(key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID"

_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process keeps it locked. End or resume that process.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check the disk, and that it has free space.",
    sqlite3.SQLITE_CORRUPT: "Restore it from an export.",
    sqlite3.SQLITE_NOTADB: "Move that file away, or restore it from an export.",
}
_CHECK_ACCESS = "Make it and its folder writable, or choose another with --home."


def connect(location: str, clock: Clock | None) -> "SqliteStore":
    """`location` is "memory", or "sqlite:" and a path."""
    path = None if location == "memory" else Path(location.partition(":")[2]).absolute()
    return SqliteStore(path, clock or SystemClock())


class SqliteStore(Pool["_Connection"]):
    def __init__(self, path: Path | None, clock: Clock) -> None:
        self._path = path
        owners = self._owners = Owners(path and path.with_name(f"{path.name}-owners"))
        connection = partial(_Connection, path, clock, owners)
        super().__init__(connection(), connection if path else None)

    def read(self) -> AbstractContextManager["_Connection"]:
        return self._transaction(self._reader(), "BEGIN")

    def glance(self) -> AbstractContextManager["_Connection"]:
        return self._transaction(self._lookout, "BEGIN")

    def write(self) -> AbstractContextManager["_Connection"]:
        return self._transaction(self._writer, "BEGIN IMMEDIATE")

    def scrub(self) -> None:
        # secure_delete zeroes what is deleted, but not the copies that page splits left behind.
        with self._using(self._writer) as connection:
            connection.insist("VACUUM")
            connection.truncate_wal()

    def close(self) -> None:
        super().close()
        self._owners.release()

    @contextmanager
    def _transaction(self, connection: "_Connection", begin: str) -> Iterator["_Connection"]:
        with self._using(connection), connection.transaction(begin):
            connection.check_format()
            yield connection

    @contextmanager
    def _using(self, connection: "_Connection") -> Iterator["_Connection"]:
        with connection.lock:
            try:
                with connection.opened():
                    yield connection
            except (sqlite3.Error, OSError) as error:
                remedy = _REMEDIES.get(_code(error), _CHECK_ACCESS)
                cause = getattr(error, "strerror", None) or error
                where = self._path or "in memory"
                raise StoreError(f"Cannot use the store {where}: {cause}. {remedy}") from error

    def _before_fork(self) -> None:
        # SQLite's record of its locks is per process, and a child that inherits an open connection
        # believes that it holds locks which it does not. So no connection is open across a fork.
        super()._before_fork()
        if self._path:
            for connection in self._connections:
                connection.close()

    def _disown(self) -> None:
        self._owners.disown()


class _Connection(Tables):
    """One connection, opened on demand. It is the `Transaction` while its lock is held."""

    POSITION = "rowid"
    SEARCHED = "CAST({} AS TEXT)"

    def __init__(self, path: Path | None, clock: Clock, owners: Owners) -> None:
        self.lock = threading.Lock()
        self._path = path
        self._clock = clock
        self._owners = owners
        self._open = False

    def opened(self) -> AbstractContextManager[None]:
        if not self._open:
            if self._path and not self._path.exists():
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)  # It will hold prompts. Its WAL takes the same mode.
            if self._path and not all(
                os.access(p, os.W_OK) for p in (self._path, self._path.parent)
            ):
                return self._read_only(self._path)
            self._connect(self._path.as_uri() if self._path else ":memory:")
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise
        return nullcontext()

    @contextmanager
    def _read_only(self, path: Path) -> Iterator[None]:
        """Open it for one transaction, since it may be writable again by the next.

        SQLite reads by way of a WAL file, which we may not make. If there is none, then nobody has
        the store open, and the file is whole: read it without locks, and see that it stayed so.
        """
        changed_at, is_idle = path.stat().st_mtime_ns, not Path(f"{path}-wal").exists()
        self._connect(f"{path.as_uri()}?mode=ro&immutable={is_idle:d}")
        try:
            yield
        finally:
            self.close()
        if is_idle and path.stat().st_mtime_ns != changed_at:
            raise StoreError(f"The store {path} changed while it was being read. Try again.")

    def _connect(self, uri: str) -> None:
        self._db = sqlite3.connect(
            uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False
        )
        self._open = True
        self._cursor = self._db.cursor()
        self._recorder = SQLiteApplicationRecorder(_Joined(self._cursor), EVENTS_TABLE)

    def _prepare(self) -> None:
        for setting in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
            self.insist(f"PRAGMA {setting}")
        self.insist("PRAGMA secure_delete = ON")
        is_made = "SELECT 1 FROM sqlite_master WHERE name = 'botledger_format'"
        if not self.query(is_made):
            with self.transaction("BEGIN IMMEDIATE"):
                if not self.query(is_made):
                    self._recorder.create_table()
                    for statement in create_statements("TEXT", "BLOB", _ROWS_TABLE):
                        self._cursor.execute(statement)

    def close(self) -> None:
        if self._open:
            self._open = False
            self._cursor.close()  # Or its last statement keeps the file open, and its WAL unmerged.
            self._db.close()

    @contextmanager
    def transaction(self, begin: str) -> Iterator[None]:
        self.insist(begin)
        try:
            yield
            self._db.commit()
        except BaseException:
            self._db.rollback()
            raise

    def insist(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Wait for the lock by short, even steps. SQLite's own grow long, and starve the waiter."""
        deadline = None
        while True:
            try:
                return self._cursor.execute(sql, parameters).fetchall()
            except sqlite3.OperationalError as error:
                deadline = deadline or time.monotonic() + tables.LOCK_TIMEOUT_S
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(random.uniform(0.0005, 0.002))

    query = insist

    def truncate_wal(self) -> None:
        deadline = time.monotonic() + tables.LOCK_TIMEOUT_S
        while self.insist("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StoreError(
                    "A long read keeps erased text in the store's WAL file. Let it end, then "
                    "forget again."
                )
            time.sleep(0.01)

    def change(self, sql: str, each: Sequence[Sequence[object]]) -> None:
        if each:
            self._cursor.executemany(sql, each)

    def insert_events(self, first_position: int, events: Sequence[StoredEvent]) -> None:
        self._recorder.insert_events(events)

    def now(self) -> datetime:
        return self._clock.now()

    def owner(self) -> str:
        return self._owners.mine()

    def is_alive(self, owner: str) -> bool:
        return self._owners.is_alive(owner)


class _Joined(SQLiteDatastore):
    """Makes a recorder work inside our transaction, which also holds the texts and the rows."""

    def __init__(self, cursor: sqlite3.Cursor) -> None:
        self._cursor = cursor

    def transaction(self, *, commit: bool) -> Any:
        return nullcontext(self._cursor)

    def close(self) -> None:
        pass


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
