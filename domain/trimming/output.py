"""One result of a tool, and what its call says about it."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any

from attrs import frozen

Arguments = Mapping[str, Any] | str | None

_LOOK_CHARS = 2000
_READING_TOOL = re.compile(r"read|view|open|\bcat\b|get_file", re.IGNORECASE)
_PRINTS_A_FILE = re.compile(r"(?:^|&&|;) *(?:(?:cat|nl|head|tail|sed -n|git show) [^<>]*|view)$")
_PRINTS_A_RANGE = re.compile(r"\b(?:sed -n|head|tail)\b|\bgrep\b.* -[ABC] ?\d")
_RANGE_NAME = re.compile(r"range|offset|limit|start|^end|lines?$", re.IGNORECASE)


def named(arguments: Arguments) -> Mapping[str, Any]:
    """Text that is not a JSON object is taken for a command line."""
    if not isinstance(arguments, str):
        return arguments or {}
    try:
        parsed = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"command": arguments}


def digest(text: str) -> bytes:
    return sha256(text.encode(errors="surrogatepass")).digest()


def call_key(tool: str, arguments: Arguments) -> bytes:
    """The same for the same call, however its arguments were spaced or ordered."""
    return digest(json.dumps([tool, dict(named(arguments))], sort_keys=True, default=repr))


@frozen(slots=False)
class Output:
    tool: str
    arguments: Mapping[str, Any]
    text: str
    failed: bool = False

    @cached_property
    def command(self) -> str:
        given = self.arguments.get("command") or self.arguments.get("cmd") or ""
        return (" ".join(map(str, given)) if isinstance(given, list) else str(given))[:_LOOK_CHARS]

    @property
    def is_a_file(self) -> bool:
        """The model may want to edit it, and so needs its lines exactly as they are."""
        has_path = any("path" in name.lower() or "file" in name.lower() for name in self.arguments)
        return bool(
            (has_path and _READING_TOOL.search(self.tool))
            or _PRINTS_A_FILE.search(self.command.strip())
        )

    @property
    def is_a_range(self) -> bool:
        """The model has already said which part it wants."""
        return bool(_PRINTS_A_RANGE.search(self.command)) or any(
            value is not None and _RANGE_NAME.search(name) for name, value in self.arguments.items()
        )
