"""Text files as people save them, read so that they can be written back the same way."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator

from attrs import frozen

BOM = "\ufeff"
SNIFF_BYTES = 8192
_MARKED = {BOM_UTF16_LE: "utf-16-le", BOM_UTF16_BE: "utf-16-be"}


def encoding_of(data: bytes) -> str:
    return _MARKED.get(data[:2], "utf-8")


def is_binary(data: bytes) -> bool:
    return "\0" in data[:SNIFF_BYTES].decode(encoding_of(data), "replace")


def readable(data: bytes) -> str:
    """For showing and searching: every line ends in "\\n", and a bad byte spoils only itself."""
    text = data.decode(encoding_of(data), "replace").removeprefix(BOM)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@frozen
class Form:
    """All of a text file but its text."""

    encoding: str = "utf-8"
    mark: str = ""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        if self.newline != "\n":
            text = text.replace("\r\n", "\n").replace("\n", self.newline)
        return (self.mark + text).encode(self.encoding)


def editable(data: bytes) -> tuple[str, Form] | None:
    """The text and the form that give `data` back exactly, or None if it is not text.

    Line ends become "\\n" unless the file mixes several kinds.
    """
    try:
        text = data.decode(encoding := encoding_of(data))
    except UnicodeDecodeError:
        return None
    if "\0" in text:
        return None
    mark = BOM if text.startswith(BOM) else ""
    returns, feeds = text.count("\r"), text.count("\n")
    newline = "\n"
    if returns and not feeds:
        newline = "\r"
    elif returns and returns == feeds == text.count("\r\n"):
        newline = "\r\n"
    return text.removeprefix(mark).replace(newline, "\n"), Form(encoding, mark, newline)


def matching_lines(text: str, find: Callable[[int], int]) -> Iterator[tuple[int, int]]:
    """The line and column, both from 0, of each line's first match.

    `find` gives the offset of the first match at or after an offset, or -1.
    """
    line = start = 0
    while start < len(text) and 0 <= (at := find(start)) < len(text):
        line += text.count("\n", start, at)
        yield line, at - text.rfind("\n", 0, at) - 1
        line += 1
        start = text.find("\n", at) + 1 or len(text)


def excerpt(line: str, column: int, width: int) -> str:
    """The line, or the part of it around `column`, with "…" where it was cut."""
    start = max(0, min(column - width // 4, len(line) - width))
    end = start + width
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
