"""Keeping keys out of the log, out of error messages and away from models."""

from collections.abc import Iterable
from typing import TypeVar

from botledger.application.log import codec

T = TypeVar("T")

MASK = "[secret]"
MAX_ERROR_CHARS = 2000

_SHORTEST_IN_PROSE = 12
"""Shorter keys are placeholders such as "ollama", and masking those would garble prompts."""
_SHORTEST_IN_ERRORS = 4


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        distinct = {value.strip() for value in values}
        self._values = sorted(distinct, key=len, reverse=True)
        long = (value for value in self._values if len(value) >= _SHORTEST_IN_PROSE)
        self._encoded = [codec.encode(storable(value))[1:-1] for value in long]

    def mask(self, value: T) -> T:
        """A copy of a typed value, with keys masked wherever they stand in it."""
        encoded = codec.encode(value)
        for secret in self._encoded:
            encoded = encoded.replace(secret, MASK.encode())
        masked: T = codec.decoder(type(value))(encoded)
        return masked

    def describe(self, error: BaseException, *, named: bool = False) -> str:
        """An adapter's error as one line that is safe to store and to show."""
        text = f"{type(error).__name__}: {error}" if named else str(error)
        return self.line(text) or type(error).__name__

    def line(self, text: str) -> str:
        for value in self._values:
            if len(value) >= _SHORTEST_IN_ERRORS:
                text = text.replace(value, MASK)
        line = " ".join(text.split())
        return storable(line[:MAX_ERROR_CHARS])


def storable(text: str) -> str:
    """A cut stream can leave half of a surrogate pair, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()
