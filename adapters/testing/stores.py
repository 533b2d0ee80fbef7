"""What every store must do. Subclass a contract in a pytest file, and say how to connect:

class TestMyStore(SharedStoreContract):
    @pytest.fixture(autouse=True)
    def _empty_database(self, tmp_path):
        self.url = f"mine:{tmp_path}"

    def connect(self, clock):
        return MyStore(self.url, clock)
"""

import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from time import monotonic, sleep

from botledger.adapters.testing.fakes import FakeClock
from botledger.application.ports.clock import Clock
from botledger.application.ports.store import Record, Store, Text
from botledger.domain.errors import StoreError

_ALL = 10**6
_END = "\U0010ffff"
_AWKWARD = ("a", "B", "a b", "a/b", "a-b", "a\x1e", "é", "z", "日本", "\uffff", "😀", "'; %s ? \\")
"""Names that a language's collation, UTF-16 or careless quoting would get wrong."""


class _Abort(Exception):
    pass


class StoreContract:
    """For a store that one process uses."""

    def connect(self, clock: Clock | None) -> Store:
        """Open the store under test. Each test must begin with an empty one."""
        raise NotImplementedError

    def _opened(self, clock: Clock | None = None) -> AbstractContextManager[Store]:
        return closing(self.connect(clock))

    def test_a_new_store_is_empty(self) -> None:
        with self._opened() as store, store.read() as reader:
            assert reader.last() is None
            assert not reader.records(0, _ALL)
            assert not reader.rows("", _END, _ALL)
            assert not reader.texts(("", ""), _ALL)

    def test_records_come_back_exactly_and_in_order(self) -> None:
        records = [_record(n, name, 1) for n, name in enumerate(_AWKWARD, 1)]
        with self._opened() as store:
            _append(store, records[:5])
            _append(store, records[5:])
            with store.read() as reader:
                assert list(reader.records(0, _ALL)) == records
                assert list(reader.records(3, 4)) == records[3:7]
                assert reader.last() == records[-1]

    def test_streams_are_read_by_version_and_by_prefix(self) -> None:
        names = ("t/1", "t/1.😀", "T/1", "t/2", "t/1", "t-1", "t/1", "t/1", "t/10")
        records = [_record(n, name, names[:n].count(name)) for n, name in enumerate(names, 1)]
        with self._opened() as store:
            _append(store, records)
            with store.read() as reader:
                assert [r.version for r in reader.stream("t/1", 2**62, 2**62)] == [1, 2, 3, 4]
                assert [r.version for r in reader.stream("t/1", 4, 2)] == [2, 3]
                assert not reader.stream("t/", _ALL, _ALL)
                assert [r.position for r in reader.streams("t/1")] == [1, 2, 5, 7, 8, 9]
                assert not reader.streams("t/_")

    def test_a_block_that_raises_leaves_nothing_and_no_gap(self) -> None:
        with self._opened() as store:
            with suppress(_Abort), store.write() as transaction:
                transaction.append([_record(1, "lost", 1), _record(2, "lost", 2)])
                transaction.put_rows({"k": b"v"})
                transaction.put_texts([Text("o", "d", b"s", b"b")])
                assert transaction.row("k") == b"v"
                raise _Abort
            _append(store, [_record(1, "kept", 1)])
            with store.read() as reader:
                assert list(reader.records(0, _ALL)) == [_record(1, "kept", 1)]
                assert (reader.row("k"), reader.text("o", "d")) == (None, None)

    def test_a_version_that_is_taken_fails_the_whole_commit(self) -> None:
        with self._opened() as store:
            _append(store, [_record(1, "s", 1)])
            with _refused():
                _append(store, [_record(2, "other", 1), _record(3, "s", 1)])
            _append(store, [_record(2, "s", 2)])
            with store.read() as reader:
                assert list(reader.records(0, _ALL)) == [_record(1, "s", 1), _record(2, "s", 2)]

    def test_a_transaction_reads_what_it_wrote(self) -> None:
        with self._opened() as store, store.write() as transaction:
            assert transaction.last() is None
            transaction.append([_record(1, "s", 1)])
            assert transaction.last() == _record(1, "s", 1)
            transaction.put_rows({"old": b"1"})
            transaction.clear_rows()
            transaction.put_rows({"new": b""})
            assert list(transaction.rows("", _END, _ALL)) == [("new", b"")]

    def test_rows_are_a_map_ordered_by_code_point_however_long_the_keys(self) -> None:
        chance = random.Random(0)
        long = "".join(chr(chance.randrange(0x10000, 0x20000)) for _ in range(5000))
        keys = [*_AWKWARD, *(long + name for name in _AWKWARD)]
        model: dict[str, bytes | None] = {}
        with self._opened() as store:
            for _ in range(30):
                change = {
                    key: chance.choice((None, chance.randbytes(9)))
                    for key in chance.sample(keys, 6)
                }
                model |= change
                with store.write() as transaction:
                    transaction.put_rows(change)
                start, stop = sorted(chance.sample(keys, 2))
                span = sorted((k, v) for k, v in model.items() if v and start <= k < stop)
                with store.read() as reader:
                    assert list(reader.rows(start, stop, 4)) == span[:4]
                    assert list(reader.rows(start, stop, 4, reverse=True)) == span[::-1][:4]
                    assert {key: reader.row(key) for key in change} == change

    def test_texts_are_paged_in_order_and_erased_by_owner(self) -> None:
        texts = sorted(
            Text(owner, digest, b"\0salt", body)
            for owner in _AWKWARD
            for digest, body in (("a", bytes(range(256))), ("B", None))
        )
        with self._opened() as store:
            with store.write() as transaction:
                transaction.put_texts(texts[::-1])
            with store.read() as reader:
                assert list(reader.texts(texts[2][:2], 4)) == texts[3:7]
                assert [reader.text(text.owner, text.digest) for text in texts] == texts
            with store.write() as transaction:
                transaction.erase_texts(iter(_AWKWARD[1:]))
            store.scrub()
            with store.read() as reader:
                assert list(reader.texts(("", ""), _ALL)) == [t for t in texts if t.owner == "a"]

    def test_texts_are_found_by_their_parts_in_any_letter_case(self) -> None:
        bodies = {"a": '"Große Straße"', "b": '"A 100% \\\\ a_b 日本語"', "c": '["ПРИВЕТ, World"]'}
        wanted = {
            ('"', "grosse", "strasse"): "a",
            ("", "a 100% \\\\ a_b"): "b",
            ("", "本語"): "b",
            ("[", "привет, world"): "c",
        }
        with self._opened() as store:
            with store.write() as transaction:
                transaction.put_texts([Text(o, "d", b"s", b.encode()) for o, b in bodies.items()])
                transaction.put_texts([Text("a", "not stored", b"s", None)])
                transaction.reindex_texts()
            with store.read() as reader:
                for parts, owner in wanted.items():
                    assert (owner, "d") in map(tuple, reader.find_texts(parts))
                    assert (owner, "d") in map(tuple, reader.find_texts(parts, [owner, "z"]))
                    assert not reader.find_texts(parts, ["z"])
                    assert not reader.find_texts(parts, [])
            with store.write() as transaction:
                transaction.erase_texts(bodies)
            with store.read() as reader:
                assert not any(map(reader.find_texts, wanted))

    def test_the_time_is_the_given_clocks(self) -> None:
        clock = FakeClock()
        with self._opened(clock) as store:
            for begin in (store.read, store.glance, store.write):
                clock.advance(5)
                with begin() as reader:
                    assert reader.now() == clock.now()

    def test_its_own_time_is_in_utc(self) -> None:
        with self._opened() as store, store.read() as reader:
            assert reader.now().utcoffset() == timedelta(0)
            assert abs(reader.now() - datetime.now(UTC)) < timedelta(minutes=10)

    def test_an_owner_keeps_its_name_and_lives_through_a_rollback(self) -> None:
        with self._opened() as store:
            with suppress(_Abort), store.write() as transaction:
                owner = transaction.owner()
                raise _Abort
            with store.write() as transaction:
                assert transaction.owner() == owner
                assert transaction.is_alive(owner)
            with store.read() as reader:
                assert reader.is_alive(owner)
                assert not reader.is_alive("nobody")

    def test_threads_write_one_at_a_time(self) -> None:
        with self._opened() as store:
            _race([store] * 4)


class SharedStoreContract(StoreContract):
    """For a store that many processes share. Every `connect` of one test reaches the same data."""

    def test_what_was_committed_outlives_its_writer(self) -> None:
        with self._opened() as store:
            _append(store, [_record(1, "s", 1)])
        with self._opened() as store, store.read() as reader:
            assert reader.last() == _record(1, "s", 1)

    def test_openers_of_an_empty_store_write_one_at_a_time(self) -> None:
        with self._opened() as first, self._opened() as second, self._opened() as third:
            _race([first, second, third])

    def test_a_reader_sees_one_instant_and_delays_no_commit(self) -> None:
        with self._opened() as store, self._opened() as other:
            _append(store, [_record(1, "s", 1)])
            with store.read() as reader:
                with other.write() as transaction:
                    transaction.append([_record(2, "s", 2)])
                    transaction.put_rows({"k": b"v"})
                assert (len(reader.records(0, _ALL)), reader.row("k")) == (1, None)
            with store.read() as reader:
                assert (len(reader.records(0, _ALL)), reader.row("k")) == (2, b"v")

    def test_an_owner_is_alive_to_others_until_it_closes(self) -> None:
        with self._opened() as observer:
            with self._opened() as store:
                owner = _owner(store)
                assert owner != _owner(observer)
                assert _is_alive(observer, owner)
            deadline = monotonic() + 10  # A server hears of it a moment later.
            while _is_alive(observer, owner):
                assert monotonic() < deadline, "A closed store's owner is still alive."
                sleep(0.01)

    def test_asking_after_a_dead_owner_does_not_make_it_look_alive(self) -> None:
        with self._opened() as store, self._opened() as other, store.read() as reader:
            assert not reader.is_alive("gone")
            assert not _is_alive(other, "gone")


def _record(position: int, stream: str, version: int) -> Record:
    at, hash = 1_900_000_000_000_001 + position, bytes([position % 256]) * 32
    return Record(position, stream, version, "thing.done.v1", at, hash, bytes(range(256)))


def _append(store: Store, records: Sequence[Record]) -> None:
    with store.write() as transaction:
        transaction.append(records)


def _owner(store: Store) -> str:
    with store.write() as transaction:
        return transaction.owner()


def _is_alive(store: Store, owner: str) -> bool:
    with store.read() as reader:
        return reader.is_alive(owner)


def _race(stores: Sequence[Store], each: int = 20) -> None:
    """Each writer reads the head and appends after it, which is safe only under the lock."""

    def count_up(store: Store) -> None:
        for _ in range(each):
            with store.write() as transaction:
                last = transaction.last()
                position = last.position + 1 if last else 1
                sleep(0.001)
                transaction.append([_record(position, "counter", position)])

    with ThreadPoolExecutor(len(stores)) as threads:
        list(threads.map(count_up, stores))
    with stores[0].read() as reader:
        found = [(record.position, record.version) for record in reader.records(0, _ALL)]
    assert found == [(n, n) for n in range(1, each * len(stores) + 1)]


@contextmanager
def _refused() -> Iterator[None]:
    with suppress(StoreError):
        yield
        raise AssertionError("The store accepted what it must refuse with StoreError.")
