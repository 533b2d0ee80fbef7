"""Each Bot's private files.

Every path is followed name by name through the store's listings, from the Bot's own folder. So
it can only lead to what is listed there, and never through a link. Every change is made under
that Bot's lock, which makes "is the name free?" and "is the version current?" safe to act on.
"""

from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from time import monotonic
from typing import TypeVar

from anyio import from_thread, to_thread

from botledger.application.ports.library import LibraryStore
from botledger.domain import library as rules
from botledger.domain.errors import BadInput, NotFound, StoreError
from botledger.domain.library import (
    MAX_FILE_BYTES,
    MAX_HITS,
    MAX_TEXT_BYTES,
    Document,
    Entry,
    Found,
    Hit,
    NameTaken,
    Query,
)

T = TypeVar("T")
Names = tuple[str, ...]
BotExists = Callable[[str], Awaitable[bool]]

SEARCH_S = 30.0


class Library:
    def __init__(self, store: LibraryStore, exists: BotExists | None = None) -> None:
        self._store = store
        self._exists = exists

    @property
    def local_folder(self) -> str | None:
        return self._store.local_folder

    async def put(self, bot: str, path: str, data: bytes) -> Entry:
        """Add a file, and the folders on the way to it. An existing file is never replaced."""
        return await self._on(bot, lambda shelf: shelf.put(path, data))

    async def get(self, bot: str, path: str) -> bytes:
        return await self._on(bot, lambda shelf: shelf.get(path, MAX_FILE_BYTES))

    async def make_folder(self, bot: str, path: str) -> None:
        """A folder that is already there is left as it is."""
        await self._on(bot, lambda shelf: shelf.make_folder(path))

    async def delete(self, bot: str, path: str, *, recursive: bool = False) -> None:
        await self._on(bot, lambda shelf: shelf.delete(path, recursive))

    async def erase(self, bot: str) -> None:
        """Delete all of a Bot's files, which a later Bot of the same name would otherwise get."""
        await self._on(bot, _Shelf.erase)

    async def read_text(self, bot: str, path: str) -> Document:
        return await self._on(bot, lambda s: rules.document(path, s.get(path, MAX_TEXT_BYTES))[0])

    async def save_text(self, bot: str, path: str, text: str, version: str | None = None) -> str:
        """Replace the version that was read, or with None make a new file. Returns the new one."""
        return await self._on(bot, lambda shelf: shelf.save(path, text, version))

    async def search(
        self, bot: str, text: str, *, limit: int = 100, timeout: float = SEARCH_S
    ) -> Found:
        """The lines that contain `text`, in any letter case."""
        if not 1 <= limit <= MAX_HITS:
            raise BadInput(f"The limit must be from 1 to {MAX_HITS:,} hits, not {limit}.")
        return await self._on(bot, lambda shelf: shelf.search(Query(text), limit, timeout))

    async def list(self, bot: str, folder: str = "", *, name: str = "") -> list[Entry]:
        """One folder's entries, or those whose name contains `name`."""
        return await self._on(bot, lambda shelf: rules.filtered(shelf.entries(folder), name))

    async def _on(self, bot: str, work: Callable[["_Shelf"], T]) -> T:
        shelf = _Shelf(self._store, bot)
        if self._exists and not await self._exists(bot):
            raise NotFound(f"No Bot is named {bot!r}. Check the name, or create it.")
        try:
            return await to_thread.run_sync(work, shelf)
        except OSError as error:
            raise StoreError(
                f"Cannot use {bot}'s library: {error.strerror or error}. "
                "Check the `library` setting and the storage behind it."
            ) from error


class _Shelf:
    """One Bot's part of the store. Its methods block."""

    def __init__(self, store: LibraryStore, bot: str) -> None:
        self._store = store
        self._bot = bot
        self._top = rules.shelf(bot)

    def put(self, path: str, data: bytes) -> Entry:
        names = self._names(path)
        rules.check_size(path, len(data), MAX_FILE_BYTES)
        with self._store.lock(self._top):
            if self._find(names):
                raise NameTaken(f"{path!r} already exists. Choose another name, or delete it.")
            self._write(names, data)
        return Entry(names[-1], False, len(data))

    def get(self, path: str, limit: int) -> bytes:
        if (data := self._read(path, limit)) is None:
            raise self._missing(path)
        return data

    def save(self, path: str, text: str, version: str | None) -> str:
        names = self._names(path)
        with self._store.lock(self._top):
            data = rules.revise(path, self._read(path, MAX_TEXT_BYTES), version, text)
            self._write(names, data)
        return rules.version(data)

    def entries(self, folder: str) -> list[Entry]:
        names = (self._top, *rules.split(folder, top=True))
        if (found := self._find(names)) is None:
            if len(names) == 1:
                return []
            raise self._missing(folder)
        if not found.is_folder:
            raise BadInput(f"{folder!r} is a file. Name a folder.")
        return self._entries("/".join(names))

    def make_folder(self, path: str) -> None:
        names = self._names(path)
        with self._store.lock(self._top):
            if (found := self._find(names)) and not found.is_folder:
                raise NameTaken(f"{path!r} is a file. Choose another name.")
            self._make_folders(names)

    def delete(self, path: str, recursive: bool) -> None:
        names = self._names(path)
        with self._store.lock(self._top):
            if (found := self._find(names)) is None:
                raise self._missing(path)
            if found.is_folder and not recursive and self._entries("/".join(names)):
                raise BadInput(f"{path!r} is not empty. Empty it, or delete it recursively.")
            self._store.delete("/".join(names))

    def erase(self) -> None:
        with self._store.lock(self._top):
            if self._find((self._top,)):
                self._store.delete(self._top)

    def search(self, query: Query, limit: int, timeout: float) -> Found:
        deadline = monotonic() + timeout
        hits: list[Hit] = []
        skipped: list[str] = []
        for path in self._files():
            from_thread.check_cancelled()
            if monotonic() >= deadline:
                return Found(tuple(hits), f"Stopped after {timeout:g} s, before {path!r}.")
            try:
                data = self._store.read(f"{self._top}/{path}", MAX_FILE_BYTES + 1)
            except FileNotFoundError:
                continue
            except PermissionError:
                skipped.append(path)
                continue
            if len(data) > MAX_FILE_BYTES:
                skipped.append(path)
                continue
            hits += islice(query.hits(path, data), limit + 1 - len(hits))
            if len(hits) > limit:
                return Found(tuple(hits[:limit]), f"Stopped at {limit} hits; there are more.")
        if skipped:
            why = f"Skipped {len(skipped)} unreadable or oversized, such as {skipped[0]!r}."
            return Found(tuple(hits), why)
        return Found(tuple(hits))

    def _files(self) -> Iterator[str]:
        folders = [""] if self._find((self._top,)) else []
        while folders:
            folder = folders.pop()
            entries = self._entries(f"{self._top}/{folder}".removesuffix("/"))
            yield from sorted(folder + e.name for e in entries if not e.is_folder)
            folders += sorted((f"{folder}{e.name}/" for e in entries if e.is_folder), reverse=True)

    def _names(self, path: str) -> Names:
        return (self._top, *rules.split(path))

    def _entries(self, folder: str) -> list[Entry]:
        return [e for e in self._store.entries(folder) if not e.name.startswith(rules.RESERVED)]

    def _trail(self, names: Names) -> list[Entry]:
        """The entries along a path, as far as they exist."""
        trail: list[Entry] = []
        for depth, name in enumerate(names):
            if trail and not trail[-1].is_folder:
                raise BadInput(f"{trail[-1].name!r} is a file, not a folder. Check the path.")
            if (entry := rules.look_up(name, self._entries("/".join(names[:depth])))) is None:
                break
            trail.append(entry)
        return trail

    def _find(self, names: Names) -> Entry | None:
        trail = self._trail(names)
        return trail[-1] if len(trail) == len(names) else None

    def _read(self, path: str, limit: int) -> bytes | None:
        names = self._names(path)
        if (found := self._find(names)) is None:
            return None
        if found.is_folder:
            raise BadInput(f"{path!r} is a folder. Name a file.")
        try:
            data = self._store.read("/".join(names), limit + 1)
        except FileNotFoundError:
            return None
        rules.check_size(path, len(data), limit)
        return data

    def _write(self, names: Names, data: bytes) -> None:
        self._make_folders(names[:-1])
        self._store.write("/".join(names), data)

    def _make_folders(self, names: Names) -> None:
        for depth in range(len(self._trail(names)), len(names)):
            self._store.make_folder("/".join(names[: depth + 1]))

    def _missing(self, path: str) -> NotFound:
        return NotFound(f"{self._bot}'s library has no {path!r}. List it to see the names.")
