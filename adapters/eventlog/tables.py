"""The SQL that every store shares.

Events lie in eventsourcing's own table, whose recorder makes it and appends to it. Its `state`
column holds the time, the hash and the payload, and its notification id is our position. Reads go
straight to the cursor, which replays twice as fast as the recorder does.
"""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from eventsourcing.persistence import StoredEvent

from botledger.application.ports.store import Record, Text
from botledger.domain.book import FORMAT
from botledger.domain.errors import StoreError

EVENTS_TABLE = "botledger_events"
FORMAT_QUERY = "SELECT version FROM botledger_format"
LOCK_TIMEOUT_S = 30.0

_HEADER = struct.Struct(">q32s")
_LAST_CHARACTER = "\U0010ffff"
_PAGE = 500
_MAX_PART = 1000
"""Characters. SQLite limits a pattern's length, and a part's start finds all that the part does."""
_WILDCARD = re.compile(r"[%_\\]")
_TEXTS = "SELECT owner, digest, salt, body FROM botledger_texts"
_PUT_TEXT = "INSERT INTO botledger_texts VALUES (?, ?, ?, ?, ?)"


def create_statements(text: str, blob: str, rows_table: str) -> list[str]:
    """The tables beside the events, given the database's names for ordered text and for bytes."""
    return [
        "CREATE TABLE botledger_format (version INTEGER NOT NULL)",
        f"INSERT INTO botledger_format VALUES ({FORMAT})",
        f"CREATE TABLE botledger_texts (owner {text} NOT NULL, digest {text} NOT NULL,"
        f" salt {blob} NOT NULL, body {blob}, folded {blob}, PRIMARY KEY (owner, digest))",
        f"CREATE TABLE botledger_rows {rows_table}",
    ]


class Tables(ABC):
    """The part of a transaction that is the same SQL everywhere, with ? for parameters."""

    POSITION: ClassVar[str]
    """The column that holds eventsourcing's notification id."""
    SEARCHED: ClassVar[str]
    """Makes text of the bytes at {}, such that LIKE ignores the case of its ASCII letters."""

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[object] = ()) -> Sequence[Any]: ...

    @abstractmethod
    def change(self, sql: str, each: Sequence[Sequence[object]]) -> None:
        """Run a statement for each set of parameters, or once with them all as its VALUES."""

    @abstractmethod
    def insert_events(self, first_position: int, events: Sequence[StoredEvent]) -> None: ...

    def check_format(self) -> None:
        found = [version for (version,) in self.query(FORMAT_QUERY)]
        if found != [FORMAT]:
            raise StoreError(
                f"The store has format {', '.join(map(str, found)) or 'none'}, and this botledger "
                f"knows only format {FORMAT}. Upgrade botledger."
            )

    def last_query(self) -> str:
        return self._events(f"ORDER BY {self.POSITION} DESC LIMIT 1")

    def last(self) -> Record | None:
        records = _records(self.query(self.last_query()))
        return records[0] if records else None

    def records(self, after: int, limit: int) -> Sequence[Record]:
        position = self.POSITION
        return self._select(f"WHERE {position} > ? ORDER BY {position} LIMIT ?", (after, limit))

    def stream(self, stream: str, before: int, limit: int) -> Sequence[Record]:
        newest_first = self._select(
            "WHERE originator_id = ? AND originator_version < ?"
            " ORDER BY originator_version DESC LIMIT ?",
            (stream, before, limit),
        )
        return newest_first[::-1]

    def streams(self, prefix: str) -> Sequence[Record]:
        bounds = prefix, prefix + _LAST_CHARACTER
        return sorted(self._select("WHERE originator_id >= ? AND originator_id < ?", bounds))

    def append(self, records: Sequence[Record]) -> None:
        pack = _HEADER.pack
        events = [
            StoredEvent(stream, version, name, pack(at, hash) + payload)
            for _, stream, version, name, at, hash, payload in records
        ]
        self.insert_events(records[0].position, events)

    def _select(self, clauses: str, parameters: Sequence[object]) -> list[Record]:
        return _records(self.query(self._events(clauses), parameters))

    def _events(self, clauses: str) -> str:
        columns = f"{self.POSITION}, originator_id, originator_version, topic, state"
        return f"SELECT {columns} FROM {EVENTS_TABLE} {clauses}"

    def row(self, key: str) -> bytes | None:
        rows = self.query("SELECT value FROM botledger_rows WHERE key = ?", (key,))
        return rows[0][0] if rows else None

    def rows(
        self, start: str, stop: str, limit: int, *, reverse: bool = False
    ) -> Sequence[tuple[str, bytes]]:
        return self.query(
            "SELECT key, value FROM botledger_rows WHERE key >= ? AND key < ?"
            f" ORDER BY key {'DESC' if reverse else 'ASC'} LIMIT ?",
            (start, stop, limit),
        )

    def put_rows(self, rows: Mapping[str, bytes | None]) -> None:
        self.change(
            "INSERT INTO botledger_rows VALUES (?, ?)"
            " ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            [row for row in rows.items() if row[1] is not None],
        )
        gone = [(key,) for key, value in rows.items() if value is None]
        self.change("DELETE FROM botledger_rows WHERE key = ?", gone)

    def clear_rows(self) -> None:
        self.change("DELETE FROM botledger_rows", [()])

    def text(self, owner: str, digest: str) -> Text | None:
        rows = self.query(f"{_TEXTS} WHERE owner = ? AND digest = ?", (owner, digest))
        return Text(*rows[0]) if rows else None

    def texts(self, after: tuple[str, str], limit: int) -> Sequence[Text]:
        rows = self.query(
            f"{_TEXTS} WHERE (owner, digest) > (?, ?) ORDER BY owner, digest LIMIT ?",
            (*after, limit),
        )
        return [Text(*row) for row in rows]

    def find_texts(
        self, parts: Sequence[str], among: Sequence[str] | None = None
    ) -> Sequence[tuple[str, str]]:
        escaped = (_WILDCARD.sub(r"\\\g<0>", part[:_MAX_PART]) for part in parts)
        start, searched = parts[0].encode(), self.SEARCHED.format("coalesce(folded, body)")
        owners = "" if among is None else f"owner IN ({','.join('?' * len(among)) or 'NULL'}) AND"
        return self.query(
            f"SELECT owner, digest FROM botledger_texts WHERE {owners} body BETWEEN ? AND ?"
            f" AND {searched} LIKE ? ESCAPE '\\'",
            (*(among or ()), start, start + b"\xff", "%".join((*escaped, ""))),
        )

    def put_texts(self, texts: Sequence[Text]) -> None:
        self.change(_PUT_TEXT, [(*text, _folded(text.body)) for text in texts])

    def reindex_texts(self) -> None:
        after = "", ""
        while texts := self.texts(after, _PAGE):
            self.change(
                f"{_PUT_TEXT} ON CONFLICT (owner, digest) DO UPDATE SET folded = excluded.folded"
                " WHERE coalesce(botledger_texts.folded, '') <> coalesce(excluded.folded, '')",
                [(*text, _folded(text.body)) for text in texts],
            )
            after = texts[-1][:2]

    def erase_texts(self, owners: Iterable[str]) -> None:
        each = [(owner,) for owner in owners]
        self.change("DELETE FROM botledger_texts WHERE owner IN (VALUES (?))", each)


def _folded(body: bytes | None) -> bytes | None:
    """A copy to search, for a text with letters such as Ü or ß, which the database cannot fold.

    It lies in the text's own row, so nothing can erase one and leave the other.
    """
    if body is None or body.isascii():
        return None
    folded = body.decode(errors="replace").casefold().encode()
    return None if folded == body.lower() else folded


def _records(rows: Sequence[Any]) -> list[Record]:
    header, size, make = _HEADER.unpack_from, _HEADER.size, Record._make
    try:
        return [
            make((position, stream, version, name, *header(state), state[size:]))
            for position, stream, version, name, state in rows
        ]
    except (struct.error, TypeError):
        first = min(r[0] for r in rows if not isinstance(r[4], bytes) or len(r[4]) < size)
        raise StoreError(
            f"The record at position {first} is damaged. Restore the store from an export."
        ) from None
