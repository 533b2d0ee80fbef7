"""When a cascade stops, and what it means for two replies to give the same answer."""

import json
import re
import unicodedata
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Literal

from attrs import frozen

_FINAL = re.compile(r"final answer[*_ ]{0,4}[:：](?:\*\*(?=\s))?", re.IGNORECASE)
_FENCED = re.compile(r"```[\w-]{0,20}\n(.*)```", re.DOTALL)
_WRAPPED = re.compile(r"\*\*(.+)\*\*|`(.+)`|\$(.+)\$|\\boxed\{(.+)\}")
_MAX_WRAPPED_CHARS = 1000


@frozen(kw_only=True)
class Reply:
    """What one route of a cascade said. A call that failed has no reply."""

    answer: object
    """From `answer`, or the caller's own function. None agrees with nothing."""
    passed: bool | None = None
    """The check's verdict, if there is a check."""
    quality: float | None = None
    """Of the route, from its `Choice`."""


@frozen
class Verdict:
    how: Literal["checked", "agreed", "unconfirmed", "failed"]
    reply: int | None
    """The place, among the replies, of the one that is the task's answer."""


def decide(replies: Sequence[Reply], *, more: bool) -> Verdict | None:
    """Call after each route. None: ask the next. `more`: there is a next.

    Answers that failed a check count for nothing, however many agree.
    """
    standing = [(place, reply) for place, reply in enumerate(replies) if reply.passed is not False]
    for number, (place, reply) in enumerate(standing):
        if reply.passed:
            return Verdict("checked", place)
        if reply.answer is not None and any(r.answer == reply.answer for _, r in standing[:number]):
            return Verdict("agreed", place)
    if more:
        return None
    if not standing:
        return Verdict("failed", None)
    # A sequence ends with its best route, so later is better where quality does not say.
    place, _ = max(standing, key=lambda pair: (pair[1].quality or 0, pair[0]))
    return Verdict("unconfirmed", place)


def answer(text: str) -> Hashable | None:
    """The whole reply, as its JSON value if it is one, or else without case and spacing."""
    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    for spelling in (text, text.removesuffix(".")):
        try:
            return _comparable(json.loads(spelling, parse_float=Decimal, parse_int=Decimal))
        except (ValueError, RecursionError, ArithmeticError):
            continue
    # NFC, not NFKC, which would make 2² the same as 22.
    words = unicodedata.normalize("NFC", text).casefold().split()
    return " ".join(words).rstrip(".。") or None


def final_answer(text: str) -> Hashable | None:
    """The `answer` in the line after the last "Final answer:", or else in the whole reply."""
    *before, last = _FINAL.split(text)
    if not before:
        return answer(text)
    line = last.strip().partition("\n")[0].strip()
    if line.startswith(("```", "{", "[")):  # It may run on for several lines.
        return answer(last)
    line = line.removesuffix(".")
    if line.count("**") == 1:  # The emphasis began before "Final answer".
        line = line.removesuffix("**")
    while len(line) < _MAX_WRAPPED_CHARS and (wrapped := _WRAPPED.fullmatch(line)):
        line = wrapped[wrapped.lastindex or 0]
    return answer(line)


def _comparable(value: object) -> Hashable:
    """Tagged by type, since in Python true is 1, and null would be no answer."""
    match value:
        case dict():
            return frozenset((key, _comparable(item)) for key, item in value.items())
        case list():
            return "array", *map(_comparable, value)
        case Decimal():
            return value
    return "json", json.dumps(value)
