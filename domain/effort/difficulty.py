"""A prompt's difficulty from 0 to 1, by its length, its words and its shape."""

import re
from bisect import bisect_right
from functools import lru_cache
from typing import Literal

from attrs import frozen

from botledger.domain.effort.settings import DEFAULTS, EffortSettings

Band = Literal["trivial", "simple", "moderate", "complex", "explicit"]

MAX_CHARS = 4000

_LENGTHS, _BASES = (8, 30, 80, 200, 500), (0.05, 0.15, 0.30, 0.45, 0.60, 0.75)
_EDGES = (0.25, 0.45, 0.70)
_BANDS: tuple[Band, ...] = ("trivial", "simple", "moderate", "complex")
_SHORT = 60

_MARKER = re.compile(r"[\[{【]\s{0,8}effort\s{0,8}[:=：]\s{0,8}([a-z][\w-]{0,31})\s{0,8}[\]}】]")
_SOURCE = r"\.(?:tsx?|jsx?|py|go|rs|java|json|yaml|toml|md|sql)(?![a-z0-9_])"
_FILE, _FRAME = re.compile(_SOURCE), re.compile(_SOURCE + r'(?::\d|", line \d)')
_FAILURES = ("traceback", "error:", "exception", "panic")


@frozen
class Difficulty:
    score: float
    band: Band
    reasons: tuple[str, ...]
    asked: str | None = None
    """The level that a marker such as [effort: high] names."""


def excerpt(prompt: str) -> str:
    """All of a prompt that is read."""
    return prompt[: 2 * MAX_CHARS].strip()[:MAX_CHARS]


def difficulty(
    prompt: str,
    settings: EffortSettings = DEFAULTS,
    *,
    attachments: int = 0,
    tool_calls: int = 0,
    tool_errors: int = 0,
) -> Difficulty:
    """The counts are those of the current turn."""
    score, reasons, asked = _read(excerpt(prompt), settings)
    if asked:
        return Difficulty(1.0, "explicit", reasons, asked)
    for applies, weight, reason in (
        (attachments > 0, 0.05, "attachments"),
        (tool_calls >= 6, 0.10, "tool-count"),
        (tool_errors >= 1, 0.15, "tool-error"),
        (tool_errors >= 3, 0.10, "tool-error:repeated"),
    ):
        if applies:
            score, reasons = score + weight, (*reasons, reason)
    score = round(min(score, 1.0), 6)  # So that 0.55 + 0.15 is on the edge, not below it.
    return Difficulty(score, _BANDS[bisect_right(_EDGES, score)], reasons)


@lru_cache(maxsize=64)
def _read(prompt: str, settings: EffortSettings) -> tuple[float, tuple[str, ...], str | None]:
    """All that the text alone gives, which is the same at every step of a turn."""
    text, size = prompt.lower(), len(prompt)
    if "effort" in text and (marker := _MARKER.search(text)):
        return 1.0, ("marker",), marker[1]
    score, reasons = _BASES[bisect_right(_LENGTHS, size)], [f"len:{size}"]

    def has(keywords: tuple[str, ...]) -> bool:
        hits = [f"kw:{word}" for word in keywords if _occurs(word.lower(), text)]
        reasons.extend(hits)
        return bool(hits)

    if has(settings.complex_keywords):
        score = max(score, 0.55) + 0.10
    if has(settings.heavy_keywords):
        score += 0.10
    if has(settings.simple_keywords):
        score *= 0.7
    if size < _SHORT and has(settings.trivial_keywords):
        score = min(score * 0.3, 0.2)
    for applies, weight, reason in (
        ("```" in text, 0.15, "code-block"),
        (_FILE.search(text), 0.10, "file-path"),
        (any(sign in text for sign in _FAILURES) or _FRAME.search(text), 0.20, "stack-trace"),
    ):
        if applies:
            score += weight
            reasons.append(reason)
    if size < _SHORT and text.endswith(("?", "？")):
        score *= 0.8
        reasons.append("short-question")
    return score, tuple(reasons), None


def _occurs(word: str, text: str) -> bool:
    return word in text and _whole(word).search(text) is not None


@lru_cache(maxsize=1024)
def _whole(word: str) -> re.Pattern[str]:
    """In a spaced script only a whole word counts: "install" does not hold "all"."""
    exact, letter = re.escape(word), r"[0-9_a-z\u00c0-\u052f]"
    if not re.match(letter, word):
        return re.compile(exact)
    # The word comes first, since a pattern that begins with a literal is searched much faster.
    return re.compile(f"{exact}(?<!{letter}{exact})(?!{letter})")
