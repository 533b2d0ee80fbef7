"""What kind of task a text is, how hard it looks, and what separate things it asks for.

This is a heuristic over words and length. It reads only the two ends of a long text, where
instructions are, so its time does not grow with a pasted document.
"""

import re
from collections.abc import Mapping
from itertools import pairwise
from math import ceil

from attrs import frozen

from botledger.domain.proposal import Band
from botledger.domain.routing.vocabulary import (
    ACTION_VERBS,
    CATEGORIES,
    ROUTINE_VERBS,
    any_of,
    count_tags,
)

BALANCED_FROM = 0.34
COMPLEX_FROM = 0.66

_END_CHARS = 4000
_CHARS_PER_TOKEN = 3.7
_TECHNICAL = frozenset({"code", "math", "research", "vision"})

_THEN = r"then|next|finally|lastly|afterwards|after that|after step \d{1,2}|然后|接着|最后|之后|再"
_LEAD_IN = (
    rf"(?:(?:{_THEN}|please|and|also|first|请|帮我|首先|先|并且|并|同时)[ ,，]{{0,2}}){{0,3}}"
)
_ROUTINE = re.compile(rf"\s*{_LEAD_IN}{any_of(ROUTINE_VERBS)}")
_ACTION = re.compile(any_of(ACTION_VERBS))
_SEQUEL = re.compile(rf"(?:and )?(?:{_THEN})(?![a-z])")
_ORDER = re.compile(rf"\n(?:{_SEQUEL.pattern}[ ,，]*\n)?{_LEAD_IN}{_ACTION.pattern}")
"""In a text with each clause on a line. A bare "then" goes with the order after it."""
_AFTER_STEP = re.compile(r"after steps? (\d{1,2})|(?:第|步骤) ?(\d{1,2}) ?步?(?:完成)?之?后")
_LIST_ITEM = re.compile(r"(?:[-*•] |(\d{1,3})(?:[.)] |[、）]|\.(?=[^\x00-\x7f])))")
_CLAUSE_ENDS = {end: f"{end}\n" for end in (". ", "; ", ", ", "! ", "? ", *"。；，！？")}
_CLAUSE_ENDS[" and then "] = " \nand then "


@frozen
class Requirement:
    """One thing that a task tells the model to do."""

    text: str
    number: int | None = None
    """Its number in the task's own list."""
    sequel: bool = False
    """It opens with "then" or the like."""
    after_step: int | None = None


@frozen
class Reading:
    category: str
    difficulty: float
    """From 0 to 1, and always within its band."""
    band: Band
    requirements: tuple[Requirement, ...]
    tags: Mapping[str, int]


def read(task: str) -> Reading:
    text = task if len(task) <= 2 * _END_CHARS else f"{task[:_END_CHARS]}\n{task[-_END_CHARS:]}"
    lowered = text.lower()
    tags = count_tags(lowered)
    if "```" in text:
        tags["code"] = tags.get("code", 0) + 1
    requirements, list_items = _requirements(_prose(task))
    difficulty = _difficulty(len(task), list_items, tags)
    if len(task) <= 180 and "hard" not in tags and _ROUTINE.match(lowered):
        difficulty = min(difficulty, BALANCED_FROM - 0.01)
    elif ("stakes" in tags and "hard" in tags) or _has_many_parts(requirements):
        difficulty = max(difficulty, COMPLEX_FROM)
    is_plain = len(task) < 80 and "plain" in tags and _TECHNICAL.isdisjoint(tags)
    category = "general" if is_plain else _category(tags)
    return Reading(category, difficulty, _band(difficulty), requirements, tags)


def estimate_tokens(text: str) -> int:
    """A guess, never a bound: 3.7 ASCII characters a token, and one CJK character a token.

    Other scripts go by their size in UTF-8: half a token for a Cyrillic letter, say.
    """
    if text.isascii():
        return ceil(len(text) / _CHARS_PER_TOKEN)
    narrow = len(text.encode("ascii", "ignore"))
    extra_bytes = len(text.encode(errors="surrogatepass")) - len(text)
    return ceil(narrow / _CHARS_PER_TOKEN + extra_bytes / 2)


def _category(tags: Mapping[str, int]) -> str:
    best, most = "general", 0
    for category in CATEGORIES:
        if (hits := tags.get(category, 0)) > most:
            best, most = category, hits
    return best


def _difficulty(chars: int, list_items: int, tags: Mapping[str, int]) -> float:
    score = (
        0.10
        + 0.30 * min(1, chars / 2200)
        + 0.18 * min(1, list_items / 8)
        + 0.28 * min(1, tags.get("marker", 0) / 5)
        + 0.22 * ("code" in tags)
        + 0.20 * ("math" in tags or "research" in tags)
        + 0.12 * ("vision" in tags)
    )
    return round(min(1.0, score), 4)


def _band(difficulty: float) -> Band:
    if difficulty < BALANCED_FROM:
        return "simple"
    return "balanced" if difficulty < COMPLEX_FROM else "complex"


def _has_many_parts(requirements: tuple[Requirement, ...]) -> bool:
    if len(requirements) != 2:
        return len(requirements) > 2
    first, second = (_category(count_tags(part.text.lower())) for part in requirements)
    return first != second or requirements[1].sequel


def _prose(task: str) -> str:
    """The two ends of the task, without what is inside code fences."""
    if len(task) <= 2 * _END_CHARS:
        return "\n".join(task.split("```")[::2])
    starts_in_fence = task.count("```", 0, -_END_CHARS) % 2
    head = task[:_END_CHARS].split("```")[::2]
    return "\n".join(head + task[-_END_CHARS:].split("```")[starts_in_fence::2])


def _requirements(prose: str) -> tuple[tuple[Requirement, ...], int]:
    """The requirements, and the number of list items. A list outranks the prose around it."""
    listed: list[Requirement] = []
    found: list[Requirement] = []
    list_items = 0
    for line in map(str.strip, prose.splitlines()):
        if item := _LIST_ITEM.match(line):
            list_items += 1
            text = line[item.end() :].strip()
            if (verb := _ACTION.search(text[:48].lower())) and verb.start() < 32:
                listed.append(_requirement(text, int(item[1]) if item[1] else None))
                found.append(listed[-1])
        else:
            found.extend(map(_requirement, _orders(line)))
    return tuple(listed if len(listed) > 1 else found), list_items


def _orders(line: str) -> list[str]:
    """Each clause that opens with an action verb, with the clauses that trail it."""
    for end, marked in _CLAUSE_ENDS.items():
        if end in line:
            line = line.replace(end, marked)
    lowered = f"\n{line.lower()}"  # Lowering can change a length, so places go by clause.
    starts = [lowered.count("\n", 0, order.start()) for order in _ORDER.finditer(lowered)]
    if not starts:
        return []
    clauses = line.split("\n")
    return ["".join(clauses[start:end]) for start, end in pairwise((*starts, len(clauses)))]


def _requirement(text: str, number: int | None = None) -> Requirement:
    lowered = text.lower()
    step = _AFTER_STEP.search(lowered) if "after step" in lowered or "后" in lowered else None
    after_step = int(step[1] or step[2]) if step else None
    return Requirement(text.strip(" ,;，；"), number, bool(_SEQUEL.match(lowered)), after_step)
