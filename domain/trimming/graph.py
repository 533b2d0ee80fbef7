"""The decision graph: an owner's rules that show something short in place of an output.

A rule matches a call, guards on its output, and names actions that can only read. This module
decides which rule applies and what its actions make of a file. It opens nothing itself.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from attrs import frozen

from botledger.domain.trimming import records
from botledger.domain.trimming.output import Output

MAX_ANSWER_CHARS = 4000
MAX_GREP_LINES = 60

Search = Callable[[str], object]
"""A user's expression, compiled so that it takes linear time. Gives something true on a match."""

_ARGUMENT = re.compile(r"\$\{args\.([\w-]+)\}")
_STATUS = re.compile(r"exit(?:ed with)? (?:status|code):? (\d{1,3})\W*$", re.IGNORECASE)
_STEP = re.compile(r"[^.\[\]]+")
_ABSENT = object()


@frozen(kw_only=True)
class Guard:
    """Holds if all that it gives does."""

    exit_code: int | None = None
    file_exists: str | None = None
    regex: Search | None = None
    min_chars: int = 0
    json_path: str | None = None
    all: tuple["Guard", ...] = ()
    any: tuple["Guard", ...] = ()

    def holds(self, output: Output, exists: Callable[[str], bool]) -> bool:
        return bool(
            len(output.text) >= self.min_chars
            and self.exit_code in (None, _exit_code(output))
            and (self.regex is None or self.regex(output.text))
            and (self.file_exists is None or exists(filled(self.file_exists, output)))
            and (
                self.json_path is None
                or _at(records.parse(output.text), self.json_path) is not _ABSENT
            )
            and all(guard.holds(output, exists) for guard in self.all)
            and (not self.any or any(guard.holds(output, exists) for guard in self.any))
        )


@frozen(kw_only=True)
class Action:
    act: Literal["readJson", "readFileSlice", "grep", "stat"]
    path: str
    limit: int | None = None
    pick: tuple[str, ...] = ()
    at: str = ""
    """For readJson: the path to the part that is wanted."""
    start: int = 1
    end: int | None = None
    pattern: str | None = None


@frozen(kw_only=True)
class Rule:
    id: str
    tool: Search
    arguments: dict[str, Search]
    guard: Guard
    then: tuple[Action, ...]

    def matches(self, output: Output) -> bool:
        given = output.arguments
        return bool(self.tool(output.tool)) and all(
            name in given and test(as_text(given[name])) for name, test in self.arguments.items()
        )


def first_to_apply(
    rules: Sequence[Rule], output: Output, exists: Callable[[str], bool]
) -> Rule | None:
    return next((r for r in rules if r.matches(output) and r.guard.holds(output, exists)), None)


def filled(template: str, output: Output, quote: Callable[[str], str] = str) -> str:
    """An argument that the call lacks becomes a path that names no file."""
    given = output.arguments
    return _ARGUMENT.sub(lambda name: quote(as_text(given.get(name[1], "\0"))), template)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else records.dump(value)


def read_json(action: Action, text: str) -> str:
    value = _at(records.parse(text), action.at)
    if value is _ABSENT:
        raise ValueError("The file does not have that JSON.")
    if not isinstance(value, list):
        return records.dump(_picked(value, action.pick))
    items = [_picked(item, action.pick) for item in value[: action.limit or records.SAMPLES]]
    return records.dump({"total": len(value), "first": items})


def read_slice(action: Action, text: str) -> str:
    end = action.end or action.start - 1 + (action.limit or MAX_GREP_LINES)
    return "\n".join(text.split("\n", end)[action.start - 1 : end])


def grep(action: Action, text: str, search: Search) -> str:
    hits = [f"{n}:{line}" for n, line in enumerate(text.split("\n"), 1) if search(line)]
    most = min(action.limit or MAX_GREP_LINES, MAX_GREP_LINES)
    return "\n".join([f"Matching lines: {len(hits):,}", *hits[:most]])


def answer(parts: Sequence[str]) -> str:
    whole = "\n".join(parts)
    return whole if len(whole) <= MAX_ANSWER_CHARS else whole[: MAX_ANSWER_CHARS - 1] + "…"


def _picked(item: Any, names: tuple[str, ...]) -> Any:
    return {n: item[n] for n in names if n in item} if names and isinstance(item, dict) else item


def _at(value: Any, path: str) -> Any:
    """Along a path such as $.items[0].name."""
    for step in _STEP.findall(path.removeprefix("$")):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return _ABSENT if value is None else value


def _exit_code(output: Output) -> int:
    """As the end of the output states it. Else 1 for a failure, and 0."""
    stated = _STATUS.search(output.text[-80:])
    return int(stated[1]) if stated else int(output.failed)
