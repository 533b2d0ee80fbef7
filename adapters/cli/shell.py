"""What every command is given: the ledger, and the only ways to write to a person or a program.

Results go to standard output and all else to standard error. Whatever reaches a terminal is made
inert here, so a command need not care whose text it prints.
"""

import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from io import TextIOWrapper
from typing import TYPE_CHECKING, TextIO

from botledger.domain.errors import BotledgerError

if TYPE_CHECKING:
    from botledger.application.ledger import Ledger

SUCCEEDED, DID_NOT_SUCCEED, BAD_INPUT, REFUSED = range(4)

_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_OPTION = re.compile(r"(?<!\S)(?:max_usd|ceiling_usd|cost_usd|max_output_tokens)\b(?![./]\w)")


def inert(text: str) -> str:
    """Control and reordering characters spelled out, in a way that also keeps JSON valid."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def with_flags(message: str) -> str:
    """Spell the library's options as flags. A setting's path, or a quoted name, stays as it is."""
    return _OPTION.sub(lambda match: "--" + match[0].replace("_", "-"), message)


class OutputLost(BotledgerError):
    """Standard output is a closed pipe, or a file on a full disk."""


class Shell:
    def __init__(self) -> None:
        self.home: str | None = None
        self.json = False
        self.opened = False
        self._shown = False
        if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.isatty():
            sys.stdout.reconfigure(errors="replace")
        elif isinstance(sys.stdout, TextIOWrapper):  # The same bytes in any locale.
            sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")

    @asynccontextmanager
    async def ledger(self) -> AsyncIterator["Ledger"]:
        from botledger.adapters import bootstrap

        here = None
        with suppress(OSError, UnicodeError):  # It was deleted, or the log could not name it.
            here = os.getcwd().encode().decode()  # noqa: PTH109 (pathlib is slow to import)
        async with bootstrap.open(self.home, folder=here) as ledger:
            self.opened = True
            yield ledger

    @property
    def width(self) -> int:
        from shutil import get_terminal_size

        return get_terminal_size().columns

    def show(self, value: object, lines: Callable[[], Iterable[str]]) -> None:
        """The command's one result: `value` with --json, else `lines()` for a person.

        The value is anything that the log's codec encodes: attrs classes, Decimals, times.
        """
        if self.json:
            from botledger.application.log.codec import encode

            self._shown = True
            self.write(encode(value).decode() + "\n")
        else:
            self.write("".join(f"{inert(line)}\n" for line in lines()))

    def show_page(self, name: str, text: str) -> None:
        self.show({name: text}, lambda: [text])

    def write(self, text: str) -> None:
        """To standard output at once: exactly as it is, unless that is a terminal."""
        try:
            if sys.stdout.isatty():
                text = inert(text.replace("\r", ""))
            _send(sys.stdout, text)
        except OSError as error:
            raise OutputLost(
                f"Cannot write the output: {error.strerror}. Send it somewhere that takes it all."
            ) from None

    def write_bytes(self, data: bytes) -> None:
        """For what need not be UTF-8. A terminal gets it as text."""
        if sys.stdout.isatty() or not isinstance(sys.stdout, TextIOWrapper):
            return self.write(data.decode(errors="replace"))
        sys.stdout.reconfigure(errors="surrogateescape")
        return self.write(data.decode(errors="surrogateescape"))

    def note(self, *lines: str, end: str = "\n") -> None:
        """To standard error, for whoever is watching."""
        with suppress(OSError):  # There is nowhere left to say so.
            _send(sys.stderr, inert("\n".join(lines)) + end)

    def fail(self, message: str, kind: str) -> None:
        message = " ".join(message.encode(errors="replace").decode().splitlines())
        self.note(f"botledger: {message}")
        if self.json and not self._shown:
            with suppress(OutputLost):
                self.show({"error": message, "kind": kind}, list)


def _send(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python flushes again at exit, and would print that failure too.
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123 (pathlib is slow to import)
            os.dup2(nowhere.fileno(), stream.fileno())
        raise
