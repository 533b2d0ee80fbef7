"""What every library store must do."""

from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import anyio

from botledger.adapters.documents import ChildConverter
from botledger.application.files.library import Library
from botledger.application.ports.library import LibraryStore
from botledger.domain.errors import BadInput, BotledgerError, NotFound
from botledger.domain.files.library import Entry, Hit, NameTaken, StaleSave

T = TypeVar("T")
RACERS = 6


class LibraryContract:
    """Subclass it in a pytest file, and say how to connect."""

    def connect(self) -> LibraryStore:
        """Open the store under test. Each test must begin with an empty one."""
        raise NotImplementedError

    def test_a_new_library_is_empty(self) -> None:
        library = Library(self.connect(), ChildConverter())
        assert anyio.run(library.list, "ann") == []
        assert anyio.run(library.search, "ann", "x").hits == ()
        assert isinstance(_outcome(partial(library.get, "ann", "a.txt")), NotFound)

    def test_bytes_and_names_come_back_unchanged(self) -> None:
        library = Library(self.connect(), ChildConverter())
        files = {
            "all.bin": bytes(range(256)) * 9,
            "empty": b"",
            "a b/c/[1] #2 %20 é 文.txt": b"\xef\xbb\xbfone\r\ntwo\r",
        }
        for path, data in files.items():
            anyio.run(library.put, "ann", path, data)
        assert {path: anyio.run(library.get, "ann", path) for path in files} == files
        assert anyio.run(library.list, "ann") == [
            Entry("a b", True),
            Entry("all.bin", False, 2304),
            Entry("empty", False, 0),
        ]

    def test_a_read_stops_at_its_limit(self) -> None:
        store = self.connect()
        anyio.run(Library(store, ChildConverter()).put, "ann", "a", b"12345")
        assert (store.read("ann/a", 3), store.read("ann/a", 9)) == (b"123", b"12345")

    def test_an_empty_folder_lasts_until_it_is_deleted(self) -> None:
        library = Library(self.connect(), ChildConverter())
        anyio.run(library.put, "ann", "a/b.txt", b"")
        anyio.run(library.delete, "ann", "a/b.txt")
        assert anyio.run(library.list, "ann") == [Entry("a", True)]
        assert anyio.run(library.list, "ann", "a") == []
        anyio.run(library.delete, "ann", "a")
        assert anyio.run(library.list, "ann") == []

    def test_deleting_takes_only_what_was_named(self) -> None:
        library = Library(self.connect(), ChildConverter())
        for path in ("[a]/deep/x", "a/x", "[b]", "b"):
            anyio.run(library.put, "ann", path, b"kept")
        assert isinstance(_outcome(partial(library.delete, "ann", "[a]")), BadInput)
        anyio.run(partial(library.delete, "ann", "[a]", recursive=True))
        anyio.run(library.delete, "ann", "[b]")
        assert [entry.name for entry in anyio.run(library.list, "ann")] == ["a", "b"]
        assert anyio.run(library.get, "ann", "a/x") == b"kept"

    def test_one_bot_never_sees_anothers_files(self) -> None:
        library = Library(self.connect(), ChildConverter())
        anyio.run(library.put, "anna", "a/b.txt", b"secret of anna")
        anyio.run(library.put, "ann", "c/d.txt", b"\nSecret of ann")
        assert anyio.run(library.search, "ann", "secret").hits == (
            Hit("c/d.txt", 2, "Secret of ann"),
        )
        assert isinstance(_outcome(partial(library.get, "ann", "a/b.txt")), NotFound)
        anyio.run(library.erase, "ann")
        assert anyio.run(library.list, "ann") == []
        assert anyio.run(library.get, "anna", "a/b.txt") == b"secret of anna"

    def test_of_racing_uploads_one_is_kept(self) -> None:
        library = Library(self.connect(), ChildConverter())
        outcomes = _race(lambda n: library.put("ann", "a.txt", b"%d" % n))
        (winner,) = (n for n, got in enumerate(outcomes) if not isinstance(got, NameTaken))
        assert anyio.run(library.get, "ann", "a.txt") == b"%d" % winner

    def test_of_racing_saves_one_is_kept(self) -> None:
        library = Library(self.connect(), ChildConverter())
        version = anyio.run(library.save_text, "ann", "[a].txt", "first")
        outcomes = _race(lambda n: library.save_text("ann", "[a].txt", str(n), version))
        (winner,) = (n for n, got in enumerate(outcomes) if not isinstance(got, StaleSave))
        saved = anyio.run(library.read_text, "ann", "[a].txt")
        assert (saved.text, saved.version) == (str(winner), outcomes[winner])
        assert len(anyio.run(library.list, "ann")) == 1


def _outcome(action: Callable[[], Awaitable[T]]) -> T | BotledgerError:
    try:
        return anyio.run(action)
    except BotledgerError as error:
        return error


def _race(action: Callable[[int], Awaitable[T]]) -> list[T | BotledgerError]:
    with ThreadPoolExecutor(RACERS) as threads:
        return list(threads.map(lambda n: _outcome(partial(action, n)), range(RACERS)))
