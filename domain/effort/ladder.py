"""The levels that a model declares, least first."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from botledger.domain.errors import BadInput

EFFORTS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
"""The usual names. A model may declare others too."""

_NOT_THINKING = ("off", "none")
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")


def check_level(level: object, what: str) -> None:
    """A name of the model's own is welcome, unless it looks like a slip for a usual one."""
    if level in EFFORTS:
        return
    near = get_close_matches(str(level).lower(), (*EFFORTS, "auto"), n=1, cutoff=0.75)
    if not isinstance(level, str) or not _NAME.fullmatch(level) or near not in ([], [level]):
        advice = f"Did you mean {near[0]!r}?" if near else f"The usual are {', '.join(EFFORTS)}."
        raise BadInput(f"{what} cannot be {level!r:.60}. {advice}")


def rungs(declared: Sequence[str]) -> tuple[str, ...]:
    """The levels that may be picked automatically. Not thinking is only ever a person's choice."""
    levels = [level for level in declared if level not in (*_NOT_THINKING, "on")]
    if all(level in EFFORTS for level in levels):
        levels.sort(key=EFFORTS.index)
    return tuple(levels)


def clamp(level: str, declared: Sequence[str]) -> str | None:
    """That level if it is declared, else the nearest lower, else the nearest higher."""
    if level in declared:
        return level
    if level in _NOT_THINKING:
        level = next((each for each in declared if each in _NOT_THINKING), EFFORTS[1])
        return clamp(level, declared)
    ladder = rungs(declared)
    if level not in EFFORTS or not ladder:
        return None
    known = [each for each in ladder if each in EFFORTS]
    if not known:  # Names of the model's own: go by their places.
        return ladder[{"minimal": 0, "low": 0, "xhigh": -1, "max": -1}.get(level, len(ladder) // 2)]
    lower = [each for each in known if EFFORTS.index(each) < EFFORTS.index(level)]
    return lower[-1] if lower else known[0]
