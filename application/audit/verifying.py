"""Verification: the chain, the streams, the accounts, the texts and a store's views."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

from attrs import frozen

from botledger.application.audit.source import Checkpoint, Source, Stored
from botledger.application.audit.texts import NamedTexts
from botledger.application.log import chain, codec
from botledger.application.log.session import rebuild_views
from botledger.application.ports.store import Reader, Transaction
from botledger.application.zones import zone
from botledger.domain.audit import Accountant, Broken
from botledger.domain.errors import BotledgerError

IMPOSSIBLE = (
    AssertionError,
    AttributeError,
    LookupError,
    ArithmeticError,
    RecursionError,
    TypeError,
)
"""What `evolve` raises for events that no decision could have made."""

_PAGE = 2000


@frozen(kw_only=True)
class Verification:
    """True if the log passed."""

    ok: bool
    events: int
    """How many records were found to be in the chain."""
    checkpoint: Checkpoint | None = None
    """Of the whole log, if it passed."""
    position: int | None = None
    """The first bad record, if the problem lies with one."""
    problem: str | None = None

    def __bool__(self) -> bool:
        return self.ok


def verify(source: Source, checkpoint: Checkpoint | str | None = None) -> Verification:
    trusted = None if checkpoint is None else Checkpoint.parse(checkpoint)
    try:
        named = _check_records(source, trusted)
        named.check(source)
        if isinstance(source, Stored):
            _check_views(source.reader)
    except Broken as broken:
        events = source.last.position if source.last else 0
        return Verification(ok=False, events=events, position=broken.position, problem=str(broken))
    return Verification(ok=True, events=source.checkpoint.position, checkpoint=source.checkpoint)


@contextmanager
def blaming(source: Source) -> Iterator[None]:
    """Whatever goes wrong with an event that is in the chain is the fault of that record."""
    try:
        yield
    except Broken as broken:
        if broken.position is None and source.last:
            broken.position = source.last.position
        raise
    except (BotledgerError, *IMPOSSIBLE) as error:
        known = isinstance(error, BotledgerError)
        problem = str(error) if known else "The event cannot follow those before it."
        raise Broken(problem, source.last.position if source.last else None) from error


def _check_records(source: Source, trusted: Checkpoint | None) -> NamedTexts:
    accountant, named = Accountant(zone), NamedTexts()
    versions: dict[str, int] = {}
    with blaming(source):
        for record in source.records():
            if trusted and record.position == trusted.position and Checkpoint.of(record) != trusted:
                raise Broken("The log differs from the checkpoint, here or earlier.")
            if record.version != versions.get(record.stream, 0) + 1:
                raise Broken(f"Version {record.version} is out of turn in its stream.")
            versions[record.stream] = record.version
            aggregate, id = codec.parse_stream(record.stream)
            event, at = (
                codec.decode_event(record.name, record.payload),
                chain.from_micros(record.at),
            )
            if type(event) not in aggregate.events.values():
                raise Broken(f"A {aggregate.kind} has no such event.")
            if record.version == 1:
                aggregate.evolve(None, event, at)
            accountant.see(record.position, id, record.version, event, at)
            named.see(record.position, id, event)
    if trusted and trusted.position > (reached := source.checkpoint.position):
        raise Broken(f"The log ends before the checkpoint at {trusted.position}.", reached + 1)
    if isinstance(source, Stored):
        source.finish()  # Before the accounts, which a cut through a commit also upsets.
    accountant.close()
    return named


class _Shadow:
    """The store's records with rows of its own, so that rebuilding them writes nothing."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.built: dict[str, bytes] = {}
        self.row = self.built.get
        self.clear_rows = self.built.clear

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    def rows(
        self, start: str, stop: str, limit: int, *, reverse: bool = False
    ) -> Sequence[tuple[str, bytes]]:
        within = (row for row in self.built.items() if start <= row[0] < stop)
        return sorted(within, reverse=reverse)[:limit]

    def put_rows(self, rows: Mapping[str, bytes | None]) -> None:
        for key, value in rows.items():
            if value is None:
                self.built.pop(key, None)
            else:
                self.built[key] = value


def _check_views(reader: Reader) -> None:
    shadow = _Shadow(reader)
    try:
        rebuild_views(cast(Transaction, shadow))
    except IMPOSSIBLE as error:
        raise Broken("The log has an event that cannot follow those before it.") from error
    start = ""
    while page := reader.rows(start, "\U0010ffff", _PAGE):
        for key, value in page:
            if not _same(shadow.built.pop(key, None), value):
                raise _stale(key)
        start = page[-1][0] + "\x01"
    if shadow.built:
        raise _stale(min(shadow.built))


def _same(built: bytes | None, stored: bytes) -> bool:
    """A live row may have 30 where a rebuilt one has 30.0."""
    read = codec.decoder(Any)
    try:
        return built == stored or (built is not None and read(built) == read(stored))
    except (ValueError, TypeError, RecursionError):
        return False


def _stale(key: str) -> Broken:
    return Broken(
        f"The view row {key!r:.100} is not what the log gives. If the log is whole, as a "
        "checkpoint can show, run `botledger audit rebuild`."
    )
