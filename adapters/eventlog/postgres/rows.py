"""The rows, whose keys may be longer than the 2,700 bytes that a PostgreSQL index can hold.

A key that names a task's labels can be. So the index has a key's head, and a digest of the rest.
"""

from abc import ABC
from collections.abc import Mapping, Sequence
from hashlib import sha256

from botledger.adapters.eventlog.postgres.recorder import ORDERED_TEXT
from botledger.adapters.eventlog.tables import Tables

ROWS_TABLE = (
    f"(key {ORDERED_TEXT} NOT NULL, value bytea NOT NULL, head {ORDERED_TEXT}, rest bytea,"
    " PRIMARY KEY (head, rest))"
)

_HEAD = 500
"""Characters, of up to four bytes each."""


class LongKeyed(Tables, ABC):
    def row(self, key: str) -> bytes | None:
        rows = self.query("SELECT value FROM botledger_rows WHERE head = ? AND rest = ?", _cut(key))
        return rows[0][0] if rows else None

    def rows(
        self, start: str, stop: str, limit: int, *, reverse: bool = False
    ) -> Sequence[tuple[str, bytes]]:
        order = "DESC" if reverse else "ASC"
        return self.query(
            "SELECT key, value FROM botledger_rows"
            " WHERE head BETWEEN ? AND ? AND key >= ? AND key < ?"
            f" ORDER BY head {order}, key {order} LIMIT ?",
            (start[:_HEAD], stop[:_HEAD], start, stop, limit),
        )

    def put_rows(self, rows: Mapping[str, bytes | None]) -> None:
        self.change(
            "INSERT INTO botledger_rows VALUES (?, ?, ?, ?)"
            " ON CONFLICT (head, rest) DO UPDATE SET value = excluded.value",
            [(key, value, *_cut(key)) for key, value in rows.items() if value is not None],
        )
        gone = [_cut(key) for key, value in rows.items() if value is None]
        self.change("DELETE FROM botledger_rows WHERE (head, rest) IN (VALUES (?, ?))", gone)


def _cut(key: str) -> tuple[str, bytes]:
    rest = key[_HEAD:].encode()
    return key[:_HEAD], rest and sha256(rest).digest()
