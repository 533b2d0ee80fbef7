"""The rules of a Bot's private library: its names, its limits, and what a search matches.

A name is allowed only if it means one and the same file on Linux, macOS, Windows and an object
store, so that a library can be copied between them.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from hashlib import sha256
from itertools import groupby
from unicodedata import category, normalize

from attrs import frozen

from botledger.domain.errors import BadInput, Refused
from botledger.domain.files import text

MAX_FILE_BYTES = 16 * 2**20
MAX_TEXT_BYTES = 2**20
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 768  # With the Bot's name and a prefix, within an object key's 1,024.
MAX_DEPTH = 32
MAX_QUERY_CHARS = 256
MAX_HITS = 10_000
HIT_CHARS = 600
RESERVED = ".botledger"
"""Names that begin so are the adapters' own: drafts, locks and folder markers."""

_BOT = re.compile(r"[A-Za-z0-9_-]{1,64}")
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.I)
# The second line turns text around, so that "fdp.exe" can read as "exe.pdf".
_FORBIDDEN = frozenset('\\:*?"<>|') | frozenset(
    "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
)


class NameTaken(Refused):
    """The library already has a file or folder of that name."""


class StaleSave(Refused):
    """The file has changed since the version that was edited."""


@frozen
class Entry:
    name: str
    is_folder: bool
    size: int = 0


@frozen
class Document:
    text: str
    version: str
    """Give it back when saving."""


@frozen
class Hit:
    path: str
    line: int
    text: str


@frozen
class Unsearched:
    path: str
    why: str
    """The cause and the remedy, to follow the path."""


@frozen
class Found:
    hits: tuple[Hit, ...]
    stopped: str | None = None
    """Why there may be more hits. None: every text file and document was searched to its end."""
    unsearched: tuple[Unsearched, ...] = ()


def shelf(bot: str) -> str:
    """The folder that holds a Bot's files."""
    if not _BOT.fullmatch(bot):
        raise BadInput(f"{bot!r:.80} is not a Bot's name: use 1 to 64 letters, digits, - and _.")
    return bot.lower()


def tenant_folder(tenant: str) -> str:
    """A tenant's name need not be one that a folder can have."""
    return f"tenant-{sha256(tenant.encode()).hexdigest()[:24]}"


def screenshots(tenant: str | None) -> str:
    """A tenant's are kept apart, so that they can be erased with it."""
    return "screenshots" if tenant is None else f"screenshots/{tenant_folder(tenant)}"


def split(path: str, *, top: bool = False) -> tuple[str, ...]:
    """The names along a path. With `top`, "" is allowed too, and is the library itself."""
    if top and path in ("", "."):
        return ()
    names = tuple(path.removeprefix("./").removesuffix("/").split("/"))
    if path.startswith("/"):
        fault = "it is absolute. Start from the top of the library, as in notes/today.md"
    elif len(names) > MAX_DEPTH or len(path.encode(errors="replace")) > MAX_PATH_BYTES:
        fault = f"it is over {MAX_DEPTH} names or {MAX_PATH_BYTES} bytes long. Shorten it"
    elif not (fault := next(filter(None, map(_fault, names)), "")):
        return names
    raise BadInput(f"{path!r:.80} cannot be a library path: {fault}.")


def _fault(name: str) -> str:
    if name == "..":
        return "'..' climbs out of its folder. Leave it out"
    if not name:
        return "a name is empty. Give each folder and the file a name"
    for letter in name:
        if letter in _FORBIDDEN or category(letter) in ("Cc", "Cs", "Zl", "Zp"):
            return f"it contains {letter!r}. Remove it, and put / between folders"
    if name.endswith((".", " ")):
        return "a name ends with a dot or a space. Remove that"
    if _DEVICE.fullmatch(name) or _identity(name).startswith(RESERVED):
        return f"{name!r:.40} is a reserved name. Choose another"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"a name is over {MAX_NAME_BYTES} bytes. Shorten it"
    return ""


def _identity(name: str) -> str:
    """Equal for names that some file system takes for the same. Windows compares upper case."""
    return normalize("NFD", normalize("NFD", name).casefold().upper().casefold())


def look_up(name: str, entries: Iterable[Entry]) -> Entry | None:
    """The entry of exactly that name. One that differs only in case or Unicode form is refused."""
    identity = _identity(name)
    alike = {entry.name: entry for entry in entries if _identity(entry.name) == identity}
    if alike and name not in alike:
        raise BadInput(
            f"{name!r} differs from the existing {min(alike)!r} only in letter case or Unicode "
            "form. Use that spelling, or another name."
        )
    return alike.get(name)


def filtered(entries: Iterable[Entry], part: str) -> list[Entry]:
    """Those whose name contains `part`: folders first, and then by name."""
    wanted = _fold(part)
    kept = (entry for entry in entries if wanted in _fold(entry.name))
    return sorted(kept, key=lambda entry: (not entry.is_folder, entry.name.lower(), entry.name))


def check_size(path: str, size: int, limit: int) -> None:
    if size > limit:
        remedy = "Split it" if limit == MAX_FILE_BYTES else "Move it as a file instead"
        raise BadInput(f"{path!r} is over the limit of {limit // 2**20} MiB. {remedy}.")


def version(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def document(path: str, data: bytes) -> tuple[Document, text.Form]:
    if (opened := text.editable(data)) is None:
        raise BadInput(f"{path!r} is not UTF-8 or UTF-16 text. Download it instead.")
    return Document(opened[0], version(data)), opened[1]


def revise(path: str, current: bytes | None, edited: str | None, new_text: str) -> bytes:
    """What to store in place of `current`, if that is still the version that was edited."""
    if edited is None and current is not None:
        raise NameTaken(f"{path!r} already exists. Read it, and save with its version.")
    if edited != (None if current is None else version(current)):
        raise StaleSave(f"{path!r} has changed since it was read. Read it again and redo the edit.")
    if re.search("[\0\ud800-\udfff]", new_text):
        raise BadInput(f"The text for {path!r} has a NUL or half a character. Remove it.")
    form = text.Form() if current is None else document(path, current)[1]
    data = form.encode(new_text)
    check_size(path, len(data), MAX_TEXT_BYTES)
    return data


class Query:
    """Literal text, matched within a line whatever its letter case or Unicode form."""

    def __init__(self, words: str) -> None:
        if not words.strip() or len(words) > MAX_QUERY_CHARS or "\n" in words or "\r" in words:
            raise BadInput(f"Search for one line of 1 to {MAX_QUERY_CHARS} characters.")
        self._folded = _fold(words)
        # Most files are ruled out undecoded, by the longest part that can be found in bytes.
        runs = ("".join(run) for plain, run in groupby(self._folded, _is_plain) if plain)
        anchor = max(runs, key=lambda run: len(run.encode()), default="")
        self._blur = _blur_for(anchor)
        self._anchor = self._blur(anchor.encode())

    def hits(self, path: str, data: bytes) -> Iterator[Hit]:
        if not self._may_match(data) or text.is_binary(data):
            return
        whole = text.readable(data)
        folded = _fold(whole)
        lines: list[str] = []
        for line, column in text.matching_lines(folded, partial(folded.find, self._folded)):
            lines = lines or whole.split("\n")
            yield Hit(path, line + 1, text.excerpt(lines[line], column, HIT_CHARS))

    def _may_match(self, data: bytes) -> bool:
        if text.encoding_of(data) != "utf-8":
            return True
        if not self._folded.isascii() and data.isascii():
            return False
        return self._anchor in self._blur(data)


def _fold(words: str) -> str:
    return normalize("NFC", words).lower().replace("ς", "σ")


def _cases(letter: str) -> list[bytes]:
    return [case.encode() for case in (letter, letter.upper(), letter.replace("σ", "ς"))]


def _is_plain(letter: str) -> bool:
    """Whether it has one Unicode form, and takes as many bytes in either letter case."""
    return letter.isascii() or (
        letter.isalpha()
        and normalize("NFD", letter) == letter
        and len(letter.upper()) == 1
        and len(set(map(len, _cases(letter)))) == 1
    )


def _blur_for(anchor: str) -> Callable[[bytes], bytes]:
    """A byte-for-byte change after which `anchor` is the same in every letter case.

    It may make other text look like it too, which costs only a closer look.
    """
    if anchor.upper() == anchor:
        return bytes
    if anchor.isascii():
        return bytes.lower
    table = bytes(range(256))
    for letter in anchor:
        for first, *others in zip(*_cases(letter), strict=True):
            for other in others:
                table = table.replace(bytes([table[other]]), bytes([table[first]]))
    return lambda data: data.translate(table)
