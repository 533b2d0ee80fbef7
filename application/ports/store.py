"""The port through which the log is kept.

A store keeps three things, and commits them together: the records, which never change; texts,
which can be erased; and rows, an ordered map that can be rebuilt from the records. It understands
none of them. Its methods block, may be called from any thread, and fail only with `StoreError`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import NamedTuple, Protocol

from botledger.application.ports.clock import Clock


class Record(NamedTuple):
    """One event as it is stored."""

    position: int
    """1, 2, 3 and so on through the whole log, with no gaps."""
    stream: str
    version: int
    """1, 2, 3 and so on within its stream."""
    name: str
    at: int
    """Microseconds since 1970, UTC."""
    hash: bytes
    payload: bytes


class Text(NamedTuple):
    owner: str
    """The submission that it belongs to. Erasure goes by owner."""
    digest: str
    salt: bytes
    body: bytes | None
    """JSON. None: the caller chose not to store it."""


class Reader(Protocol):
    """One consistent view of the store."""

    def now(self) -> datetime:
        """The time by the clock that all the store's writers share, in UTC."""
        ...

    def last(self) -> Record | None: ...

    def records(self, after: int, limit: int) -> Sequence[Record]:
        """Those after a position, in order."""
        ...

    def stream(self, stream: str, before: int, limit: int) -> Sequence[Record]:
        """The stream's last records below a version, oldest first."""
        ...

    def streams(self, prefix: str) -> Sequence[Record]:
        """The records of all streams whose names begin so, by position."""
        ...

    def row(self, key: str) -> bytes | None: ...

    def rows(
        self, start: str, stop: str, limit: int, *, reverse: bool = False
    ) -> Sequence[tuple[str, bytes]]:
        """Those with start <= key < stop, ordered by code point."""
        ...

    def text(self, owner: str, digest: str) -> Text | None: ...

    def texts(self, after: tuple[str, str], limit: int) -> Sequence[Text]:
        """Those after an (owner, digest), in that order."""
        ...

    def find_texts(
        self, parts: Sequence[str], among: Sequence[str] | None = None
    ) -> Sequence[tuple[str, str]]:
        """The (owner, digest) of each text that begins with the first part, and whose `casefold`
        then holds the others, in order. The texts may come in any order, and with others.

        `among` names at most 2,000 owners. Without it, all are searched.
        """
        ...

    def is_alive(self, owner: str) -> bool:
        """Whether that owner still holds its lock. Never guess from a process id or a timer."""
        ...


class Transaction(Reader, Protocol):
    """A reader that excludes all other writers, in any process, until it commits."""

    def owner(self) -> str:
        """This process's name as an owner, taking the lock that proves it alive if need be.

        The name is new after a fork, and after the lock was lost.
        """
        ...

    def append(self, records: Sequence[Record]) -> None: ...

    def put_rows(self, rows: Mapping[str, bytes | None]) -> None:
        """None deletes a row."""
        ...

    def clear_rows(self) -> None: ...

    def put_texts(self, texts: Sequence[Text]) -> None: ...

    def erase_texts(self, owners: Iterable[str]) -> None: ...

    def reindex_texts(self) -> None:
        """Make again whatever the store derives from texts to find them, if anything."""
        ...


class Store(Protocol):
    """Both kinds of transaction refuse a store whose format is newer than `book.FORMAT`."""

    def read(self) -> AbstractContextManager[Reader]: ...

    def glance(self) -> AbstractContextManager[Reader]:
        """A `read` for the thread that commits, so it must never queue behind other reads."""
        ...

    def write(self) -> AbstractContextManager[Transaction]:
        """Commits durably on leaving the block, or rolls back if it raises."""
        ...

    def scrub(self) -> None:
        """Remove what is left of erased texts from the files on disk, as far as is possible."""
        ...

    def close(self) -> None:
        """Release the connections and the owner's lock."""
        ...


StoreFactory = Callable[[str, Clock | None], Store]
"""What a `botledger.stores` entry point names. It takes the `store` setting and, from tests, a
clock to use in place of its own. The entry point's name is the setting's URL scheme."""
