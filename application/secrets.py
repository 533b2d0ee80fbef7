"""Keeping keys out of the log, out of error messages and away from models."""

import html
import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import Self, TypeVar
from urllib.parse import quote, quote_plus

from attrs import field, frozen

from botledger.application.log import codec

T = TypeVar("T")

MASK = "[secret]"
MAX_ERROR_CHARS = 2000

_SHORTEST_IN_PROSE = 12
"""Shorter keys are placeholders such as "ollama", and masking those would garble prompts."""
_SHORTEST_IN_ERRORS = 4
_SHORTEST_IN_BASE64 = 8


@frozen
class Kept:
    """The vault's credentials, in each spelling that a tool is likely to echo. Longest first."""

    spellings: tuple[str, ...] = field(default=(), repr=False)
    in_json: tuple[bytes, ...] = field(default=(), repr=False)
    """Those of credentials that are long enough to mask in prose."""

    @staticmethod
    def of(values: Iterable[str]) -> "Kept":
        spelled = {each: value for value in values for each in _spellings(value)}
        ordered = sorted(spelled, key=len, reverse=True)
        long = (each for each in ordered if len(spelled[each]) >= _SHORTEST_IN_PROSE)
        return Kept(tuple(ordered), tuple(codec.encode(each)[1:-1] for each in long))

    def mask(self, text: str) -> str:
        """However short they are."""
        for each in self.spellings:
            text = text.replace(each, MASK)
        return text


def _spellings(value: str) -> Iterator[str]:
    raw = value.encode()
    yield from (value, raw.hex(), raw.hex().upper(), html.escape(value), repr(value)[1:-1])
    yield from (quote(value), quote(value, safe=""), quote_plus(value))
    for escaped in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
        yield from (escaped, escaped.replace("/", "\\/"))
    yield from (line for line in value.splitlines() if len(line) >= _SHORTEST_IN_PROSE)
    # Within longer base64, the characters at either end also depend on the neighbouring bytes.
    inner = (
        b64encode(bytes(shift) + raw)[(4 * shift + 2) // 3 : 4 * (shift + len(raw)) // 3]
        for shift in range(3)
    )
    for each in (b64encode(raw), *(part for part in inner if len(part) >= _SHORTEST_IN_BASE64)):
        yield from (each.decode(), each.decode().replace("+", "-").replace("/", "_"))


class Secrets:
    def __init__(self, values: Iterable[str] = (), kept: Callable[[], Kept] = Kept) -> None:
        """`kept` is asked each time, since another process may have just set a credential."""
        self._kept = kept
        distinct = {value.strip() for value in values}
        self._values = sorted(distinct, key=len, reverse=True)
        long = (value for value in self._values if len(value) >= _SHORTEST_IN_PROSE)
        self._encoded = [codec.encode(storable(value))[1:-1] for value in long]

    def as_of_now(self) -> Self:
        """The same, with the vault asked only once, for masking many things together."""
        fixed, kept = copy(self), self._kept()
        fixed._kept = lambda: kept
        return fixed

    def mask(self, value: T) -> T:
        """A copy of a typed value, with keys masked wherever they stand in it."""
        encoded = codec.encode(value)
        for secret in (*self._kept().in_json, *self._encoded):
            encoded = encoded.replace(secret, MASK.encode())
        masked: T = codec.decoder(type(value))(encoded)
        return masked

    def mask_again(self, value: T) -> T:
        """For text that was masked when it was stored, perhaps before a credential was set."""
        return self.mask(value) if self._kept().in_json else value

    def mask_piece(self, text: str) -> tuple[str, str]:
        """What can be shown of a stream now, and its end, if that may be the start of a key."""
        text = self.mask(storable(text))
        keys = (*self._kept().spellings, *self._values)
        held = (_overlap(text, key) for key in keys if len(key) >= _SHORTEST_IN_PROSE)
        shown = len(text) - max(held, default=0)
        return text[:shown], text[shown:]

    def describe(self, error: BaseException, *, named: bool = False) -> str:
        """An adapter's error as one line that is safe to store and to show."""
        text = f"{type(error).__name__}: {error}" if named else str(error)
        return self.line(text) or type(error).__name__

    def line(self, text: str) -> str:
        text = self._kept().mask(text)
        for value in self._values:
            if len(value) >= _SHORTEST_IN_ERRORS:
                text = text.replace(value, MASK)
        line = " ".join(text.split())
        return storable(line[:MAX_ERROR_CHARS])


def _overlap(text: str, key: str) -> int:
    """The length of the longest end of the text with which the key begins."""
    start = text.find(key[0], max(0, len(text) - len(key)))
    while start >= 0 and not key.startswith(text[start:]):
        start = text.find(key[0], start + 1)
    return len(text) - start if start >= 0 else 0


def storable(text: str) -> str:
    """A cut stream can leave half of a surrogate pair, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()
