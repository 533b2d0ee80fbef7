"""The cold start: LiveBench scores as qualities, found by a model's API id and its effort."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from statistics import fmean

from attrs import field, frozen

from botledger.domain.evidence.livebench_scores import SCORES
from botledger.domain.evidence.stats import ANY_EFFORT, digest
from botledger.domain.routing.objective import nearest_effort

CATEGORIES = {
    "general": ("reasoning", "coding", "mathematics", "dataanalysis", "language", "if"),
    "reasoning": ("reasoning",),
    "code": ("coding", "agenticcoding"),
    "math": ("mathematics",),
    "research": ("reasoning", "dataanalysis"),
    "summarization": ("if",),
    "writing": ("language", "if"),
}
"""Routing's categories, and those of LiveBench that stand for each. Any other is general."""

_SCALE = ((0.0, 0.30), (0.55, 0.75), (0.70, 0.78), (0.85, 0.82), (1.0, 0.92))
"""From a share of the leader's score to a quality. The middle three are the floors."""
_LEAST_LEAD = 75.0
"""A table whose leader scores less is taken to have left the leaders out."""

_DATE = re.compile(r"-(?:20\d\d-?\d\d-?\d\d|\d\d-20\d\d|0\d-\d\d)$")
_FAMILY_LAST = re.compile(r"^claude-(\d(?:-\d)?)-(opus|sonnet|haiku)")
_SETTING = re.compile(
    r"(?P<thinking>-(?:high)?thinking(?:-(?:\d+k|auto))?)?"
    r"(?:-(?P<level>minimal|low|medium|high|xhigh|nothinking|base)(?:-effort)?"
    # Elsewhere "max" is part of the model's name: qwen3.7-max, gpt-5.1-codex-max.
    r"|-(?P<max>max)-effort|(?:(?<=sol)|(?<=terra)|(?<=luna))-(?P<bare>max))?$"
)

Qualities = dict[str, float]


@frozen
class Leaderboard:
    """Plain data for msgspec."""

    models: dict[str, dict[str, Qualities]] = field(factory=dict)
    """By normalised id, then by effort, then by category."""
    digest: str = ""

    def quality(self, model: str, effort: str | None, category: str) -> float | None:
        """At the nearest effort that was measured. A model that is not listed is unknown."""
        name = _normal(model)
        # An undated entry stands for the model's snapshots. A dated one stands for no other.
        efforts = self.models.get(name) or self.models.get(_DATE.sub("-any", name))
        if not efforts:
            return None
        levels = tuple(level for level in efforts if level != ANY_EFFORT)
        if ANY_EFFORT in efforts and (not levels or effort in (None, "off")):
            qualities = efforts[ANY_EFFORT]
        else:
            qualities = efforts[nearest_effort(effort or "medium", levels) or ANY_EFFORT]
        return qualities.get(category, qualities.get("general"))

    def updated(self, newer: "Leaderboard") -> "Leaderboard":
        """Newer scores replace older ones, and models that have left the table are kept."""
        models = {name: self.models.get(name, {}) | new for name, new in newer.models.items()}
        return Leaderboard(self.models | models, digest(self.digest, newer.digest))


def scale(table: Mapping[str, Mapping[str, float]]) -> dict[str, Qualities]:
    """From each entry's scores out of 100, by LiveBench's categories as `CATEGORIES` has them."""
    qualities: dict[str, Qualities] = {name: {} for name in table}
    for category, parts in CATEGORIES.items():
        means = {
            name: fmean(known)
            for name, scores in table.items()
            if (known := [scores[part] for part in parts if part in scores])
        }
        lead = max([_LEAST_LEAD, *means.values()])
        for name, mean in means.items():
            qualities[name][category] = _quality(mean / lead)
    return qualities


def index(entries: Mapping[str, Qualities]) -> Leaderboard:
    """File each entry, named as LiveBench names it, under the API ids that mean it."""
    found = defaultdict[tuple[str, str], list[Qualities]](list)
    names = {_normal(name) for name in entries}
    for entry, qualities in entries.items():
        name = _normal(entry)
        model, effort = _split(name)
        if f"{model}-instruct" in names:  # Then "thinking" is another model, not a setting.
            model, effort = name, ANY_EFFORT
        undated = _DATE.sub("", model)
        for alias in (model, undated if undated != model else f"{model}-any"):
            found[alias, effort].append(qualities)
        if name == f"{model}-thinking":  # Which some vendors sell under that id.
            found[name, ANY_EFFORT].append(qualities)
    models: dict[str, dict[str, Qualities]] = {}
    for (model, effort), runs in found.items():
        models.setdefault(model, {})[effort] = runs[0] if len(runs) == 1 else _mean(runs)
    return Leaderboard(models, digest(entries))


@cache
def built_in() -> Leaderboard:
    rows = map(str.split, SCORES.strip().splitlines())
    return index({name: dict(zip(CATEGORIES, map(float, row), strict=True)) for name, *row in rows})


def _normal(model: str) -> str:
    """Without a gateway's "vendor/", and with 4.5 as 4-5."""
    name = model.strip().lower().rpartition("/")[2].replace(".", "-")
    return _FAMILY_LAST.sub(r"claude-\2-\1", name)


def _split(name: str) -> tuple[str, str]:
    setting = _SETTING.search(name)
    assert setting  # It matches the empty end of any name.
    level = setting["level"] or setting["max"] or setting["bare"]
    level = level or ("high" if setting["thinking"] else ANY_EFFORT)
    return name[: setting.start()], ANY_EFFORT if level in ("base", "nothinking") else level


def _mean(runs: list[Qualities]) -> Qualities:
    return {c: round(fmean(run[c] for run in runs if c in run), 3) for c in runs[0]}


def _quality(share: float) -> float:
    (x0, y0), (x1, y1) = next(pair for pair in pairwise(_SCALE) if share <= pair[1][0])
    return round(y0 + (y1 - y0) * (share - x0) / (x1 - x0), 3)
