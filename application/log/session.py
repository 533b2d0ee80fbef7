"""The one command handler: load, decide, stage. The journal commits what a session staged."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from botledger.application.log import chain, codec, views
from botledger.application.log.projecting import project
from botledger.application.log.views import View
from botledger.application.ports.store import Reader, Record, Text, Transaction
from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.task import root_of

S = TypeVar("S")
V = TypeVar("V")
P = ParamSpec("P")

_NEWEST = 2**62
_PAGE = 500
_LAST_CHARACTER = "\U0010ffff"
_ABSENT: Any = object()


class StaleViews(Exception):
    """The rows are damaged, missing or of another version, and must be rebuilt from the log."""


class Cache:
    """What is known to be current in the store. It is only ever dropped, never wrong."""

    def __init__(self) -> None:
        self.states: dict[str, tuple[int, Any]] = {}
        self.rows: dict[str, Any] = {}


class Session:
    """The store at one instant, with the changes that are staged on top of it."""

    def __init__(self, reader: Reader, cache: Cache | None = None) -> None:
        cache = cache or Cache()
        self.reader = reader
        self.now = reader.now()
        self.staged: list[tuple[str, int, str, bytes]] = []
        self.before_rerun: list[Callable[[], object]] = []
        """For the running job to take back what it noted elsewhere, if it must be run again."""
        self._states = cache.states
        self._rows = cache.rows
        self._changed: dict[str, Any] = {}
        """The staged rows. They enter the cache when they are flushed."""
        self._texts: dict[TextRef, tuple[Text, bool]] = {}
        self._erased: dict[str, frozenset[TextRef]] = {}
        self._undo: list[tuple[dict[str, Any], str, Any]] = []
        self._depth = 0

    @property
    def transaction(self) -> Transaction:
        """Only for sessions that the journal's writer runs."""
        return cast(Transaction, self.reader)

    @cached_property
    def owner(self) -> str:
        return self.transaction.owner()

    # Aggregates

    def find(self, aggregate: Aggregate[S], id: str) -> S | None:
        state: S | None = self._current(aggregate, id)[1]
        return state

    def load(self, aggregate: Aggregate[S], id: str) -> S:
        """The state of an aggregate that the log itself refers to."""
        state = self.find(aggregate, id)
        assert state is not None, f"The log has no stream {aggregate.stream(id)}."
        return state

    def execute(
        self,
        aggregate: Aggregate[S],
        id: str,
        decide: Callable[Concatenate[Any, P], Sequence[object]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> S:
        """Let the aggregate decide, stage its events, and return its new state."""
        version, state = self._current(aggregate, id)
        return self._stage(aggregate, id, version, state, decide(state, *args, **kwargs))

    def create(
        self,
        aggregate: Aggregate[S],
        id: str,
        decide: Callable[Concatenate[None, P], Sequence[object]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> S:
        """`execute` for a new id, sparing the look-up. The store refuses an id that is not new."""
        return self._stage(aggregate, id, 0, None, decide(None, *args, **kwargs))

    def _stage(
        self, aggregate: Aggregate[S], id: str, version: int, state: Any, events: Sequence[object]
    ) -> S:
        stream = aggregate.stream(id)
        for event in events:
            version += 1
            self.staged.append((stream, version, *codec.encode_event(event)))
            old, state = state, aggregate.evolve(state, event, self.now)
            self._set(self._states, stream, (version, state))
            project(self, aggregate, id, version, old, state, self.now)
        return cast(S, state)

    def _current(self, aggregate: Aggregate[Any], id: str) -> tuple[int, Any]:
        stream = aggregate.stream(id)
        current = self._states.get(stream)
        if current is None:
            current = self._states[stream] = self._fold(aggregate, id, _NEWEST)
        return current

    def _fold(self, aggregate: Aggregate[Any], id: str, before: int) -> tuple[int, Any]:
        stream = aggregate.stream(id)
        records = self.reader.stream(stream, before, views.SNAPSHOT_EVERY)
        version, state = 0, None
        if records and records[0].version > 1:
            version, state = self.get(views.snapshots(aggregate), id) or (0, None)
            if not records[0].version - 1 <= version <= records[-1].version:
                version, state = 0, None
                records = self.reader.stream(stream, before, _NEWEST)
        for record in records:
            if record.version > version:
                event = codec.decode_event(record.name, record.payload)
                state = aggregate.evolve(state, event, chain.from_micros(record.at))
                version = record.version
        return version, state

    def replay(self, record: Record) -> None:
        """Project a record that is already in the log. Rows must be current up to that record."""
        aggregate, id = codec.parse_stream(record.stream)
        version, old = self._states.get(record.stream, (0, None))
        if version != record.version - 1:
            _, old = self._fold(aggregate, id, record.version)
        at = chain.from_micros(record.at)
        new = aggregate.evolve(old, codec.decode_event(record.name, record.payload), at)
        self._states[record.stream] = record.version, new
        project(self, aggregate, id, record.version, old, new, at)
        self.put(views.HEAD, "position", record.position)

    # Views

    def get(self, view: View[V], key: str) -> V | None:
        key = f"{view.name}/{key}"
        rows = self._changed if key in self._changed else self._rows
        value: V | None = rows.get(key, _ABSENT)
        if value is _ABSENT:
            value = self._rows[key] = _decode_row(view, self.reader.row(key))
        return value

    def put(self, view: View[V], key: str, value: V | None) -> None:
        self._set(self._changed, f"{view.name}/{key}", value)

    def scan(
        self,
        view: View[V],
        prefix: str = "",
        *,
        start: str = "",
        stop: str = _LAST_CHARACTER,
        reverse: bool = False,
        page: int = _PAGE,
    ) -> Iterator[tuple[str, V]]:
        """The rows under a prefix, with start <= key < stop. Keys are given without the prefix."""
        base = f"{view.name}/{prefix}"
        low, high = base + start, base + stop
        while low < high:
            stored = self.reader.rows(low, high, page, reverse=reverse)
            first, end = low, high
            if len(stored) < page:
                low = high
            elif reverse:
                first = high = stored[-1][0]
            else:
                end = low = stored[-1][0] + "\x01"
            rows = {key: _decode_row(view, value) for key, value in stored}
            rows.update(row for row in self._changed.items() if first <= row[0] < end)
            for key in sorted(rows, reverse=reverse):
                if (value := rows[key]) is not None:
                    yield key[len(base) :], value

    # Texts

    def keep(self, id: str, value: object, *, store: bool = True) -> TextRef:
        """Stage a text for the task `id`. With `store` off, only its salted digest is kept."""
        text = chain.seal(root_of(id), codec.encode_canonically(value))
        self._set(self._texts, text.digest, (text, store))
        return text.digest

    def text(self, id: str, ref: TextRef | None, kind: type[V]) -> V | None:
        """None if it was erased, or never stored."""
        text = self._sealed(id, ref)
        return codec.decoder(kind)(text.body) if text and text.body is not None else None

    def is_text(self, id: str, ref: TextRef | None, value: object) -> bool | None:
        """Whether `ref` stands for `value`, even if it was not stored. None once it is erased."""
        text = self._sealed(id, ref)
        return text and chain.digest(text.salt, codec.encode_canonically(value)) == ref

    def erase(self, owner: str) -> None:
        """Stage the erasure of an owner's texts, with those that this commit has staged so far."""
        staged = (ref for ref, (text, _) in self._texts.items() if text.owner == owner)
        self._set(self._erased, owner, frozenset(staged))

    def _sealed(self, id: str, ref: TextRef | None) -> Text | None:
        if ref is None:
            return None
        staged = self._texts.get(ref)
        return staged[0] if staged else self.reader.text(root_of(id), ref)

    # All or nothing

    def atomically(self, job: Callable[["Session"], V]) -> V:
        """Run a job. If it raises, none of what it staged remains."""
        staged, undo = len(self.staged), len(self._undo)
        self._depth += 1
        try:
            return job(self)
        except BaseException:
            del self.staged[staged:]
            while len(self._undo) > undo:
                mapping, key, old = self._undo.pop()
                if old is _ABSENT:
                    del mapping[key]
                else:
                    mapping[key] = old
            raise
        finally:
            self._depth -= 1
            if not self._depth:  # Kept for a whole batch, it would keep the collector busy.
                self._undo.clear()

    def _set(self, mapping: dict[str, Any], key: str, value: object) -> None:
        self._undo.append((mapping, key, mapping.get(key, _ABSENT)))
        mapping[key] = value

    def flush(self, last: Record | None) -> list[Record]:
        """Write what is staged after the log's last record."""
        transaction, at = self.transaction, chain.to_micros(self.now)
        position, hash = (last.position, last.hash) if last else (0, chain.GENESIS)
        records = []
        for stream, version, name, payload in self.staged:
            position += 1
            hash = chain.link(hash, position, stream, version, name, at, payload)
            records.append(Record(position, stream, version, name, at, hash, payload))
        if records:
            transaction.append(records)
            self.put(views.HEAD, "position", position)
            if self._erased:
                transaction.erase_texts(self._erased)
            transaction.put_texts(
                [
                    text if store else text._replace(body=None)
                    for text, store in self._texts.values()
                    if text.digest not in self._erased.get(text.owner, ())
                ]
            )
        if self._changed:
            self._rows.update(self._changed)
            rows = self._changed.items()
            transaction.put_rows({k: None if v is None else codec.encode(v) for k, v in rows})
        return records


def check_views(reader: Reader) -> None:
    if _decode_row(views.BUILT, reader.row(f"{views.BUILT.name}/version")) != views.VERSION:
        raise StaleViews


def rebuild_views(transaction: Transaction) -> None:
    """Make every row again from the log, a page at a time."""
    transaction.clear_rows()
    position = 0
    while True:
        session = Session(transaction)
        records = transaction.records(position, 10 * _PAGE)
        for record in records:
            session.replay(record)
        session.put(views.BUILT, "version", views.VERSION)
        session.flush(None)
        if not records:
            return
        position = records[-1].position


def _decode_row(view: View[V], stored: bytes | None) -> V | None:
    try:
        return None if stored is None else cast(V, codec.decoder(view.type)(stored))
    except (ValueError, TypeError):
        raise StaleViews from None
