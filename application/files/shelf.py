"""One Bot's part of the library's store.

Every path is followed name by name through the store's listings, from the Bot's own folder. So
it can only lead to what is listed there, and never through a link. Every change is made under
that Bot's lock, which makes "is the name free?" and "is the version current?" safe to act on.

A document's text is kept beside it, in a hidden file. So it goes wherever the document's folder
goes, and is never within another Bot's reach.
"""

from collections.abc import Iterator
from contextlib import suppress

from botledger.application.ports.library import LibraryStore
from botledger.domain.errors import BadInput, NotFound
from botledger.domain.files import library as rules
from botledger.domain.files.documents import Unreadable, is_document
from botledger.domain.files.library import MAX_FILE_BYTES, MAX_TEXT_BYTES, Entry, NameTaken

Names = tuple[str, ...]

_KEPT = f"{rules.RESERVED}-text-"
_MAX_KEPT_BYTES = 64 * 2**20


class Shelf:
    """Its methods block."""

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
            self._drop_kept(names)
            self._store.delete("/".join(names))

    def erase(self) -> None:
        with self._store.lock(self._top):
            if self._find((self._top,)):
                self._store.delete(self._top)

    def walk(self) -> Iterator[str]:
        """Every file's path. Kept text whose document was removed by hand goes on the way."""
        folders = [""] if self._find((self._top,)) else []
        while folders:
            folder = folders.pop()
            listed = self._store.entries(f"{self._top}/{folder}".removesuffix("/"))
            entries = [e for e in listed if not e.name.startswith(rules.RESERVED)]
            if kept := {e.name for e in listed if e.name.startswith(_KEPT)}:
                for name in kept - {_kept_name(e.name) for e in entries}:
                    with suppress(OSError):
                        self._store.delete(f"{self._top}/{folder}{name}")
            yield from sorted(folder + e.name for e in entries if not e.is_folder)
            folders += sorted((f"{folder}{e.name}/" for e in entries if e.is_folder), reverse=True)

    def listed(self, path: str) -> bytes:
        """A file that `walk` gave, or one byte more than the limit of it."""
        return self._store.read(f"{self._top}/{path}", MAX_FILE_BYTES + 1)

    def kept(self, path: str, data: bytes) -> str | Unreadable | None:
        """What came of converting exactly these bytes, if that is known."""
        try:
            stored = self._store.read(self._kept_at(path), _MAX_KEPT_BYTES)
        except OSError:
            return None
        head, _, text = stored.decode(errors="replace").partition("\n")
        version, _, kind = head.partition(" ")
        if version != rules.version(data):
            return None
        return text if kind == "text" else Unreadable(text)

    def keep(self, path: str, data: bytes, result: str | Unreadable) -> None:
        """Unless the file has gone or changed meanwhile. A read-only library keeps nothing."""
        body = f"text\n{result}" if isinstance(result, str) else f"fault\n{result.why}"
        with suppress(OSError), self._store.lock(self._top):
            if self.listed(path) == data:
                self._store.write(self._kept_at(path), f"{rules.version(data)} {body}".encode())

    def _kept_at(self, path: str) -> str:
        folder, _, name = f"{self._top}/{path}".rpartition("/")
        return f"{folder}/{_kept_name(name)}"

    def _drop_kept(self, names: Names) -> None:
        if is_document(names[-1]):
            with suppress(FileNotFoundError):
                self._store.delete(self._kept_at("/".join(names[1:])))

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
        self._drop_kept(names)
        self._store.write("/".join(names), data)

    def _make_folders(self, names: Names) -> None:
        for depth in range(len(self._trail(names)), len(names)):
            self._store.make_folder("/".join(names[: depth + 1]))

    def _missing(self, path: str) -> NotFound:
        return NotFound(f"{self._bot}'s library has no {path!r}. List it to see the names.")


def _kept_name(name: str) -> str:
    return _KEPT + rules.version(name.encode(errors="surrogatepass"))
