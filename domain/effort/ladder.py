"""The levels that a model declares, least first."""

from collections.abc import Sequence

from botledger.domain.route import EFFORTS

_NOT_THINKING = ("off", "none")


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
