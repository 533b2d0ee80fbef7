"""What all dialects have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, ClassVar, Protocol, TypeVar

import msgspec

from botledger.adapters.providers.dialects.failures import UNBILLED
from botledger.adapters.providers.dialects.history import digest
from botledger.adapters.providers.dialects.parts import Json as Json
from botledger.adapters.providers.dialects.parts import Part, calls_of, native_of
from botledger.application.ports.provider import OutcomeUnknown
from botledger.domain.call import Call, Finish, Reply
from botledger.domain.effort.ladder import EFFORTS
from botledger.domain.money import Usd
from botledger.domain.pricing import Usage

T = TypeVar("T")

MAX_CALLS = 128
"""In one answer. One that makes more is going round in circles, and ends as if it were cut."""


class Reader(ABC):
    """Folds the events of one response into a reply. Events that it does not know are skipped."""

    dialect: ClassVar[str]

    def __init__(self, call: Call) -> None:
        self.done = False
        """The stream has said that nothing follows."""
        self.model: str | None = None
        self.terms: dict[str, str] = {}
        """What else decides the list price, such as the service tier, in the catalogue's words."""
        self.hides_cuts = False
        """The server is known to call an answer complete when the output limit has cut it."""
        self._call = call
        self._pieces: list[str] = []
        self._parts: list[Part] = []
        self._finish: Finish | None = None
        self._raw_usage: Any = None
        self._usage_is_final = False

    def feed(self, data: bytes, *, whole: bool = False) -> str:
        """Read one event's data, or a whole unstreamed body, and return the text that it adds."""
        try:
            text = self._whole(data) if whole else self._event(data)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise OutcomeUnknown(f"The reply is malformed: {error}.") from None
        if text:
            self._pieces.append(text)
        return text

    def reply(self) -> Reply:
        if self._finish is None:
            raise OutcomeUnknown("The reply ended before its last event.")
        raw = self._raw_usage if isinstance(self._raw_usage, dict) else None
        usage = reported = None
        if raw is not None and self._usage_is_final:
            with suppress(ValueError):
                usage = self._usage(raw)
            with suppress(ValueError):
                reported = self._reported_usd(raw)
        text = "".join(self._pieces)
        parts = self._all_parts()
        calls, finish, native = calls_of(parts), self._finish, None
        if len(calls) > MAX_CALLS:
            calls, finish = (), "length"
        elif self._call.ongoing and any(part.fields for part in parts):
            native = native_of(self.dialect, parts, digest(self._call, self.dialect))
        return Reply(
            text,
            usage,
            finish,
            self.model,
            reported,
            raw_usage=raw,
            tool_calls=calls,
            native=native,
        )

    def _all_parts(self) -> list[Part]:
        return self._parts

    def _note_usage(self, raw: object) -> None:
        """Counts are running totals, so the last stands, and only if the answer had ended."""
        if raw and not (_is_filler(raw) and self._raw_usage and not _is_filler(self._raw_usage)):
            self._raw_usage = raw
            self._usage_is_final = self._finish is not None

    @abstractmethod
    def _event(self, data: bytes) -> str: ...

    @abstractmethod
    def _whole(self, body: bytes) -> str: ...

    @abstractmethod
    def _usage(self, raw: Json) -> Usage:
        """Raises ValueError if the counts are incomplete or do not add up."""

    def _reported_usd(self, raw: Json) -> Usd | None:
        return None


def _is_filler(raw: object) -> bool:
    """Gateways send zeros for what they do not know, and a running total never falls to zero."""
    return isinstance(raw, dict) and all(isinstance(v, dict) or not v for v in raw.values())


class Dialect(Protocol):
    unbilled: ClassVar[frozenset[int]] = UNBILLED
    """The HTTP statuses that cost nothing."""

    def path(self, model: str) -> str:
        """What follows the base URL."""
        ...

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def body(self, call: Call) -> Json: ...

    def reader(self, call: Call) -> Reader: ...


def decoder(shape: type[T]) -> msgspec.json.Decoder[T]:
    return msgspec.json.Decoder(shape, float_hook=_lossless)


def _lossless(digits: str) -> float | str:
    """A float if it prints as the very number that was sent, else the digits: money stays exact."""
    with suppress(ArithmeticError):
        if Decimal(repr(number := float(digits))) == Decimal(digits):
            return number
    return digits


def finish_of(reason: str, known: Mapping[str, Finish]) -> Finish:
    """A reason that is not known to mean a complete answer is never taken for one."""
    if reason not in known:
        raise OutcomeUnknown(f"The provider broke off the answer, giving the reason {reason!r}.")
    return known[reason]


def thinking_budget(effort: str, max_output_tokens: int) -> int:
    """For models that take tokens in place of a level: from 1/8 to 3/4 of the output limit."""
    return max_output_tokens * EFFORTS.index(effort if effort in EFFORTS else "high") // 8


def count(raw: Json, *path: str, default: int | None = None) -> int:
    """The token count at `path`. One that is null or left out needs a default."""
    value: Any = raw
    for name in path:
        require(isinstance(value, dict))
        if (value := value.get(name)) is None:
            value = default
            break
    require(type(value) in (int, float) and value >= 0 and value % 1 == 0)
    return int(value)


def require(consistent: bool) -> None:
    if not consistent:
        raise ValueError("The token counts are incomplete, or do not add up.")
