"""What a turn's tool calls say about the work."""

from collections.abc import Sequence
from typing import Literal

from attrs import frozen

Round = Literal["failed", "heavy", "mixed", "simple", "plain"]

SAMPLES = 8

_SIMPLE_SHARE = 0.75
_SMALL_ROUND, _HEAVY_ROUND = 8192, 32_768
_SMALL_SAMPLE, _HEAVY_SAMPLE = 800, 3200

_MECHANICAL = frozenset(
    {"read", "list", "ls", "glob", "grep", "search", "find", "write", "edit", "job", "recall"}
)
_SHELLS = frozenset({"bash", "shell", "pwsh", "powershell", "apply_patch"})


@frozen
class ToolUse:
    name: str
    argument_chars: int = 0
    failed: bool = False

    @property
    def is_mechanical(self) -> bool:
        """By the verb at either end of its name, as in read_file and library_search."""
        words = self.name.lower().split("_")
        return words[0] in _MECHANICAL or words[-1] in _MECHANICAL


def judge(calls: Sequence[ToolUse]) -> Round:
    """One answer's calls. A lone small command is plain: it says nothing either way."""
    if any(call.failed for call in calls):
        return "failed"
    largest = max((call.argument_chars for call in calls), default=0)
    if largest >= _HEAVY_ROUND:
        return "heavy"
    mechanical = sum(call.is_mechanical for call in calls)
    if calls and largest <= _SMALL_ROUND and mechanical >= _SIMPLE_SHARE * len(calls):
        return "simple"
    return "mixed" if largest > _SMALL_ROUND or 0 < mechanical < len(calls) else "plain"


def is_heavy(samples: Sequence[ToolUse]) -> bool:
    return len(samples) >= 2 and any(use.argument_chars >= _HEAVY_SAMPLE for use in samples)


def is_light(samples: Sequence[ToolUse]) -> bool:
    light = sum(
        (use.is_mechanical or use.name.lower() in _SHELLS) and use.argument_chars < _SMALL_SAMPLE
        for use in samples
    )
    return len(samples) >= 2 and light >= _SIMPLE_SHARE * len(samples)
