"""Finding the lines that tell of an error or give a verdict, which no trim may drop."""

import re
from collections.abc import Iterator

# Searching for literal stems is many times faster than running the expression over everything.
_STEMS = (
    "err", "fail", "exception", "traceback", "fatal", "panic", "critical", "denied", "refused",
    "not ", "no such", "unable to", "exit", "return code", "returncode", "killed", "timed out",
    "abort", "segmentation", "undefined ref", "conflict", "\ne  ", "✗", "✕", "●", "错误", "失败",
)  # fmt: skip
_FAULT = re.compile(
    r"(?i:(?<![\w./])(?<!\b0 )(?<!\bno )"
    r"(?:errors?|err!|errno|fail(?:s|ed|ures?|ing)?|exceptions?|traceback|fatal|panic(?:ked)?"
    r"|critical|denied|refused|not found|not ok|cannot|could not|no such|unable to|killed|timed out"
    r"|abort(?:ed|ing)?|segmentation|undefined reference|conflict"
    r"|(?:exit(?:ed)?|return)[ _]?(?:with )?(?:code|status)|exit(?:ed with)?[ :=]+\d+)"
    r"(?![\w/]|\.\w))"
    r"|(?:Error|Exception)(?::|\s*$)|^E  |[✗✕●]|错误|失败"
)
_AROUND = 60
_LEAST_HITS = 2000
_CHARS_PER_HIT = 400


def spots(text: str, *, one_a_line: bool = True) -> Iterator[tuple[int, int]]:
    """The line and the offset of each, by stem and then in order. The work is bounded by the size:
    where a stem is everywhere, only its first hits are looked at."""
    lower = text.lower()
    if len(lower) != len(text):  # The one letter whose small form is two.
        lower = text.replace("İ", "I").lower()
    for stem in _STEMS:
        line = counted = 0
        at = lower.find(stem)
        for _ in range(_LEAST_HITS + len(text) // _CHARS_PER_HIT):
            if at < 0:
                break
            at += stem[0] == "\n"
            left = max(0, at - 12)
            left = text.rfind("\n", left, at) + 1 or left
            right = text.find("\n", at, at + 30)
            found = _FAULT.search(text[left : at + 30 if right < 0 else right])
            after = at + len(stem)
            if found:
                line, counted = line + text.count("\n", counted, at), at
                yield line, at
                after = text.find("\n", at) % (len(text) + 1) if one_a_line else at + _AROUND
            at = lower.find(stem, after)


def in_order_of_worth(text: str, lines: list[str]) -> list[int]:
    """Each distinct line once. First one of each kind, then those that differ only in numbers."""
    distinct: dict[str, int] = {}
    for number in sorted({line for line, _ in spots(text)}):
        distinct.setdefault(lines[number], number)
    kinds: dict[bytes, int] = {}
    for line, number in distinct.items():
        kinds.setdefault(kind_of(line), number)
    return list(dict.fromkeys([*_from_both_ends(list(kinds.values())), *distinct.values()]))


def kind_of(line: str) -> bytes:
    return line.encode(errors="replace").translate(None, b"0123456789")


def _from_both_ends(numbers: list[int]) -> list[int]:
    """The cause tends to come first, and the verdict last."""
    return [each for pair in zip(reversed(numbers), numbers, strict=True) for each in pair]
