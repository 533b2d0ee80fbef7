"""`ledger.library`: each Bot's private files."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from anyio import to_thread

from botledger.application.files.documents import text_of
from botledger.application.files.searching import Search
from botledger.application.files.shelf import Shelf
from botledger.application.ports.documents import Converter
from botledger.application.ports.library import LibraryStore
from botledger.domain.errors import BadInput, NotFound, StoreError
from botledger.domain.files import library as rules
from botledger.domain.files.documents import PASSAGE_CHARS, Passage, is_document, passage
from botledger.domain.files.library import (
    MAX_FILE_BYTES,
    MAX_HITS,
    MAX_TEXT_BYTES,
    Document,
    Entry,
    Found,
    Query,
)

T = TypeVar("T")
BotExists = Callable[[str], Awaitable[bool]]

SEARCH_S = 30.0


class Library:
    def __init__(
        self, store: LibraryStore, converter: Converter, exists: BotExists | None = None
    ) -> None:
        self.converter = converter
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
        await self._on(bot, Shelf.erase)

    async def read(
        self, bot: str, path: str, *, line: int = 1, column: int = 1, chars: int = PASSAGE_CHARS
    ) -> Passage:
        """Some of the text of a document or a text file. By default its start: a preview."""
        data, path = await self.get(bot, path), "/".join(rules.split(path))
        text = await self._on(bot, lambda s: s.kept(path, data)) if is_document(path) else None
        if not isinstance(text, str):  # Asked for by name, one that failed gets another try.
            text = made = await text_of(self.converter, path, data)
            if is_document(path):
                await self._on(bot, lambda shelf: shelf.keep(path, data, made))
        return await to_thread.run_sync(passage, text, line, column, chars)

    async def read_text(self, bot: str, path: str) -> Document:
        return await self._on(bot, lambda s: rules.document(path, s.get(path, MAX_TEXT_BYTES))[0])

    async def save_text(self, bot: str, path: str, text: str, version: str | None = None) -> str:
        """Replace the version that was read, or with None make a new file. Returns the new one."""
        return await self._on(bot, lambda shelf: shelf.save(path, text, version))

    async def search(
        self, bot: str, text: str, *, limit: int = 100, timeout: float = SEARCH_S
    ) -> Found:
        """The lines that contain `text`, in any letter case. Documents are searched too."""
        if not 1 <= limit <= MAX_HITS:
            raise BadInput(f"The limit must be from 1 to {MAX_HITS:,} hits, not {limit}.")
        search = Search(await self._shelf(bot), self.converter, Query(text), limit, timeout)
        with _explained(bot):
            return await search.run()

    async def list(self, bot: str, folder: str = "", *, name: str = "") -> list[Entry]:
        """One folder's entries, or those whose name contains `name`."""
        return await self._on(bot, lambda shelf: rules.filtered(shelf.entries(folder), name))

    async def _on(self, bot: str, work: Callable[[Shelf], T]) -> T:
        shelf = await self._shelf(bot)
        with _explained(bot):
            return await to_thread.run_sync(work, shelf)

    async def _shelf(self, bot: str) -> Shelf:
        shelf = Shelf(self._store, bot)
        if self._exists and not await self._exists(bot):
            raise NotFound(f"No Bot is named {bot!r}. Check the name, or create it.")
        return shelf


@contextmanager
def _explained(bot: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot use {bot}'s library: {error.strerror or error}. "
            "Check the `library` setting and the storage behind it."
        ) from error
