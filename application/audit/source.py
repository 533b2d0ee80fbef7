"""A log under examination, and the one walk along its hash chain."""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from attrs import frozen

from botledger.application.log import chain, views
from botledger.application.ports.store import Reader, Record, Store, Text
from botledger.domain.audit import Broken
from botledger.domain.errors import BadInput, BotledgerError, StoreError

_RECORDS_PAGE = 500
_TEXTS_PAGE = 32  # One text may be megabytes.


@frozen
class Checkpoint:
    """Stands for a log up to a position. Keep `str` of it where the log's keeper cannot reach."""

    position: int
    hash: str

    def __str__(self) -> str:
        return f"{self.position}:{self.hash}"

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(record.position, record.hash.hex())

    @classmethod
    def parse(cls, text: object) -> Self:
        typed = str(text).lstrip("\ufeff").strip().lower()
        if not (found := re.fullmatch(r"([1-9][0-9]{0,17}):([0-9a-f]{64})", typed)):
            raise BadInput(
                f"A checkpoint is a position, a colon and 64 hex digits, not {text!r:.100}. "
                "`botledger audit checkpoint` prints one."
            )
        return cls(int(found[1]), found[2])


class Source(ABC):
    """Read `records` to their end, then `texts` to theirs. Either raises Broken."""

    has_text = True
    last: Record | None = None
    """The last record that `records` found to be in the chain."""

    def records(self) -> Iterator[Record]:
        link, previous, expected = chain.link, chain.GENESIS, 0
        for record in self._records():
            position, stream, version, name, at, hash, payload = record
            expected += 1
            if position != expected:
                raise Broken(f"The record is missing: {position} is in its place.", expected)
            try:
                previous = link(previous, position, stream, version, name, at, payload)
            except (struct.error, AttributeError):  # A column holds another type than was written.
                raise Broken("The record is damaged.", position) from None
            if previous != hash:
                raise Broken(
                    "The record does not match its hash: it was edited or moved.", position
                )
            self.last = record
            yield record
        if not expected:
            raise Broken("The log has no records.", 1)

    @property
    def checkpoint(self) -> Checkpoint:
        assert self.last
        return Checkpoint.of(self.last)

    @abstractmethod
    def _records(self) -> Iterable[Record]: ...

    @abstractmethod
    def texts(self) -> Iterator[Text]: ...

    @abstractmethod
    def finish(self) -> None:
        """For one who wants no texts: after the records, check that none was cut off."""

    @abstractmethod
    def about(self, id: str) -> tuple[list[Record], list[Text]]:
        """The records whose streams begin with a submission's id, and its texts."""

    @abstractmethod
    def error(self, problem: str) -> BotledgerError: ...

    @contextmanager
    def trusted(self) -> Iterator[None]:
        """For work that has no answer to give about a broken log."""
        try:
            yield
        except Broken as broken:
            where = f" at position {broken.position}" if broken.position else ""
            raise self.error(f"fails verification{where}. {broken}") from None


class Stored(Source):
    def __init__(self, reader: Reader) -> None:
        self.reader = reader

    def _records(self) -> Iterator[Record]:
        after, size = 0, _RECORDS_PAGE
        while True:
            try:
                page = self.reader.records(after, size)
            except StoreError:
                if size == 1:
                    raise Broken("The record is damaged.", after + 1) from None
                size = 1  # Something earlier on this page may be wrong too.
                continue
            if not page:
                return
            yield from page
            after = page[-1].position

    def texts(self) -> Iterator[Text]:
        after = "", ""
        while page := self.reader.texts(after, _TEXTS_PAGE):
            yield from page
            after = page[-1][:2]

    def finish(self) -> None:
        reached = self.checkpoint.position
        head = self.reader.row(f"{views.HEAD.name}/position")
        if isinstance(head, bytes) and head.isdigit() and int(head[:20]) > reached:
            raise Broken(f"The log is cut off: it once had {int(head[:20])} records.", reached + 1)

    def about(self, id: str) -> tuple[list[Record], list[Text]]:
        records = list(self.reader.streams(id))
        for record in records:  # Each against its neighbour, since the whole chain may be long.
            position, stream, version, name, at, hash, payload = record
            previous = self.reader.records(position - 2, 1)[0].hash
            if hash != chain.link(previous, position, stream, version, name, at, payload):
                raise Broken("The record does not match its hash.", position)
        texts: list[Text] = []
        after = id, ""
        while (page := self.reader.texts(after, 1)) and page[0].owner == id:
            texts += page
            after = page[0][:2]
        return records, texts

    def error(self, problem: str) -> BotledgerError:
        return StoreError(f"The store {problem} Restore it from an export.")


@contextmanager
def stored(store: Store) -> Iterator[Stored]:
    """The store at one instant, whatever others commit meanwhile."""
    with store.read() as reader:
        yield Stored(reader)


def check_text(text: Text, position: int | None = None) -> None:
    if text.body is not None and not (
        isinstance(text.salt, bytes)
        and isinstance(text.body, bytes)
        and len(text.salt) == chain.SALT_BYTES  # Or a longer salt could swallow the text's start.
        and chain.digest(text.salt, text.body) == text.digest
    ):
        raise Broken(f"A text of {text.owner!r:.80} does not match its digest.", position)


def head(source: Stored) -> Checkpoint:
    """A checkpoint of the store as it is. It verifies nothing, and so takes no time."""
    if (last := source.reader.last()) is None:
        raise StoreError("The store has no records yet. Check --home.")
    return Checkpoint.of(last)


def check_chain(source: Source) -> None:
    with source.trusted():
        for _ in source.records():
            pass
        source.finish()
