"""What the model is looking for, as far as its task and its recent calls tell."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from attrs import frozen

MAX_NAMES = 24

_TASK_CHARS = 8000
_CALL_CHARS = 300
_RECENT_CHARS = 1500
_WORD = re.compile(r"[^\W\d]\w{3,}")
_NAME = re.compile(r"_|\d|[a-z][A-Z]")


@frozen(slots=False)
class Focus:
    task: str = ""
    recent: str = ""
    """The arguments of the last few calls, the newest first."""

    def after(self, arguments: Mapping[str, Any]) -> "Focus":
        said = " ".join(str(value)[:_CALL_CHARS] for value in arguments.values())
        return Focus(self.task, f"{said} {self.recent}"[:_RECENT_CHARS])

    @cached_property
    def words(self) -> dict[str, None]:
        return dict.fromkeys(_WORD.findall(f"{self.recent} {self.task[:_TASK_CHARS]}"))

    @cached_property
    def names(self) -> list[str]:
        """The words that can only be identifiers, such as parse_date, HttpError or A1234."""
        return [word for word in self.words if _NAME.search(word)][:MAX_NAMES]

    def lines_of(self, text: str, each: int = 5) -> list[int]:
        """The lines that mention a name. One that is on more than `each` lines tells nothing."""
        found: list[int] = []
        for name in self.names:
            places, at = list[int](), text.find(name)
            while at >= 0 and len(places) <= each:
                places.append(at)
                at = text.find(name, at + len(name))
            if len(places) <= each:
                found += places
        lines, line, counted = [], 0, 0
        for at in sorted(found):
            line, counted = line + text.count("\n", counted, at), at
            lines.append(line)
        return lines
