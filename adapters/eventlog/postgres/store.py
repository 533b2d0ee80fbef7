"""Transactions on PostgreSQL.

One message begins a transaction: it takes the lock, and only then reads the format, the log's head
and the time. Changes wait here until something is read, or else travel with the COMMIT. That is
one message too, not a pipeline, since the server's timeout does not run in the middle of a
pipeline, and a client that stalled there would keep the lock for ever.
"""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import psycopg
from eventsourcing.persistence import StoredEvent
from psycopg.adapt import Transformer

from botledger.adapters.eventlog import tables
from botledger.adapters.eventlog.pool import Pool
from botledger.adapters.eventlog.postgres.owners import Owner, liveness
from botledger.adapters.eventlog.postgres.recorder import ORDERED_TEXT, Recorder
from botledger.adapters.eventlog.postgres.rows import ROWS_TABLE, LongKeyed
from botledger.adapters.eventlog.postgres.server import Connection, Server, disown
from botledger.adapters.eventlog.tables import FORMAT_QUERY, create_statements
from botledger.application.ports.clock import Clock
from botledger.domain.errors import StoreError

STALL_TIMEOUT_S = 10.0
"""How long the server lets a writer keep the lock in silence. Others wait longer than this."""

_MAX_UNSENT = 8 * 2**20
_CREATION_LOCK = int.from_bytes(b"botledgr")
_ONE_ROW = re.compile(r"(?<=VALUES )\([?, ]+\)")

_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# Not the events table, whose autovacuum would hold writers up and be cancelled by them.
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK botledger_format IN EXCLUSIVE MODE"


class PostgresStore(Pool["_Session"]):
    def __init__(self, url: str, clock: Clock | None) -> None:
        server = Server(url)
        owner = self._owner = Owner(server)
        session = partial(_Session, server, clock, owner)
        super().__init__(session(writes=True), partial(session, writes=False))

    def read(self) -> AbstractContextManager["_Session"]:
        return self._reader().transaction()

    def glance(self) -> AbstractContextManager["_Session"]:
        return self._lookout.transaction()

    def write(self) -> AbstractContextManager["_Session"]:
        return self._writer.transaction()

    def scrub(self) -> None:
        """Nothing: the server's files, its write-ahead log and its backups are out of reach."""

    def close(self) -> None:
        super().close()
        with self._writer.lock:
            self._owner.release()

    def _disown(self) -> None:
        self._owner.disown()
        for session in self._connections:
            disown(session.connection)


class _Session(LongKeyed):
    """One connection, opened on demand. It is the `Transaction` while its lock is held."""

    POSITION = "notification_id"
    SEARCHED = """lower(convert_from({}, 'UTF8') COLLATE "C")"""

    def __init__(self, server: Server, clock: Clock | None, owner: Owner, *, writes: bool) -> None:
        self.lock = threading.Lock()
        self.connection: Connection | None = None
        self._server = server
        self._clock = clock
        self._owner = owner
        self._writes = writes
        self._unsent: list[str] = []
        self._read_ahead: dict[str, Sequence[Any]] = {}

    @contextmanager
    def transaction(self) -> Iterator["_Session"]:
        with self.lock, self._server.errors():
            try:
                self._begin()
                self.check_format()
                yield self
                self._send("COMMIT")
            except BaseException:
                self._roll_back()
                raise

    def close(self) -> None:
        if self.connection:
            self.connection.close()

    def _begin(self) -> None:
        """A connection may have died while idle. Nothing is written yet, so it can be replaced."""
        if self.connection and not self.connection.closed:
            try:
                return self._lock_and_look()
            except psycopg.Error:
                if not self.connection.closed:
                    raise
        try:
            self._connect()
        except BaseException:
            self.close()
            raise
        self._lock_and_look()

    def _lock_and_look(self) -> None:
        ahead = FORMAT_QUERY, self.last_query()
        self._send(
            _BEGIN_WRITE if self._writes else _BEGIN_READ,
            *ahead,
            f"SELECT clock_timestamp(), {liveness(self._owner.name)}",
        )
        *found, [(self._began_at, self._has_lock)] = (
            result.fetchall() for result in self._cursor.results() if result.description
        )
        self._read_ahead = dict(zip(ahead, found, strict=True))

    def _roll_back(self) -> None:
        self._unsent.clear()
        if self.connection:
            with suppress(psycopg.Error):
                return self.connection.rollback()
            self.close()

    def _connect(self) -> None:
        stall_s = STALL_TIMEOUT_S if self._writes else 0  # A slow reader holds nobody up.
        self.connection = self._server.connect(
            lock_timeout=f"{tables.LOCK_TIMEOUT_S}s",
            idle_in_transaction_session_timeout=f"{stall_s}s",
        )
        self._cursor = self.connection.cursor()
        self._literal = Transformer(self.connection).as_literal
        if (encoding := self.connection.info.parameter_status("server_encoding")) != "UTF8":
            raise StoreError(f"The store's database is in {encoding}. Create it in UTF8.")
        self._recorder = Recorder(self._find_schema() or self._create())

    def _find_schema(self) -> str | None:
        found = self.query(
            "SELECT schemaname FROM pg_tables"
            " WHERE tablename = 'botledger_format' AND schemaname = current_schema()"
        )
        return found[0][0] if found else None

    def _create(self) -> str:
        self._send(
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            f"SET LOCAL idle_in_transaction_session_timeout = '{STALL_TIMEOUT_S}s'",
            f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})",
        )
        [(schema, has_type)] = self.query(
            "SELECT current_schema(), to_regtype(quote_ident(current_schema())"
            " || '.stored_event_text') IS NOT NULL"
        )
        if schema is None:
            raise StoreError("The store's search_path names no schema that exists. Create it.")
        if not self._find_schema():
            self._unsent += Recorder(schema).creation(with_type=not has_type)
            self._unsent += create_statements(ORDERED_TEXT, "bytea", ROWS_TABLE)
        self._send("COMMIT")
        return str(schema)

    def _send(self, *statements: str) -> None:
        message, self._unsent = "; ".join((*self._unsent, *statements)), []
        self._cursor.execute(message.encode(), prepare=False)

    def _queue(self, *statements: str) -> None:
        self._read_ahead = {}
        self._unsent += statements
        if sum(map(len, self._unsent)) > _MAX_UNSENT:
            with self._server.errors():
                self._send()

    def _rows(self, rows: Iterable[Sequence[object]]) -> str:
        literal = self._literal
        quoted = (b",".join(b"NULL" if v is None else literal(v) for v in row) for row in rows)
        return f"({b'),('.join(quoted).decode()})"

    def query(self, sql: str, parameters: Sequence[object] = ()) -> Sequence[Any]:
        if sql in self._read_ahead:
            return self._read_ahead[sql]
        with self._server.errors():
            if self._unsent:
                self._send()
            return self._cursor.execute(sql.replace("?", "%s"), parameters, binary=True).fetchall()

    def change(self, sql: str, each: Sequence[Sequence[object]]) -> None:
        if each:
            self._queue(_ONE_ROW.sub(lambda _: self._rows(each), sql))

    def insert_events(self, first_position: int, events: Sequence[StoredEvent]) -> None:
        rows = self._rows((e.originator_id, e.originator_version, e.topic, e.state) for e in events)
        self._queue(*self._recorder.insertion(first_position, rows))

    def now(self) -> datetime:
        return self._clock.now() if self._clock else self._began_at.astimezone(UTC)

    def owner(self) -> str:
        if not self._has_lock:
            with self._server.errors():
                self._owner.renew()
            self._has_lock = True
        return self._owner.name

    def is_alive(self, owner: str) -> bool:
        return bool(self.query(f"SELECT {liveness(owner)}")[0][0])
