"""The numbers that say what "best" means: weights, presets, quality floors and effort."""

from functools import cache
from typing import Literal, NamedTuple

from botledger.domain.effort.ladder import EFFORTS
from botledger.domain.proposal import Band
from botledger.domain.request import Preset

Basis = Band | Literal["synthesis"]

HAND_OFF = 0.015
"""The utility lost on each dependency whose two ends run on different routes."""

UNKNOWN_QUALITY = 0.5
"""Where a route of unknown quality ranks: under every floor, yet above a route known to be poor.

It is used only to rank. A preview never shows it as the route's quality.
"""

MAX_PREFERENCE = 0.1


class Weights(NamedTuple):
    quality: float
    cost: float
    latency: float
    specialty: float
    reasoning: float
    risk: float


_WEIGHTS: dict[Basis, Weights] = {
    "simple": Weights(0.28, 0.45, 0.14, 0.04, 0.07, 0.02),
    "balanced": Weights(0.40, 0.26, 0.10, 0.09, 0.10, 0.05),
    "complex": Weights(0.48, 0.14, 0.06, 0.14, 0.11, 0.07),
    "synthesis": Weights(0.58, 0.08, 0.04, 0.08, 0.16, 0.06),
}
_TILTS: dict[Preset, Weights] = {
    "economy": Weights(0.75, 1.6, 1.1, 1, 1, 1),
    "balanced": Weights(1, 1, 1, 1, 1, 1),
    "quality": Weights(1.35, 0.5, 1, 1.2, 1.2, 1),
}
_FLOORS: dict[Basis, float] = {"simple": 0.75, "balanced": 0.78, "complex": 0.82, "synthesis": 0.82}
_FLOOR_SHIFTS: dict[Preset, float] = {"economy": -0.04, "balanced": 0, "quality": 0.04}

BAND_EFFORT: dict[Band, str] = {"simple": "low", "balanced": "medium", "complex": "high"}
EFFORT_OUTPUT = dict(zip(EFFORTS, (0.78, 0.86, 0.93, 1, 1.16, 1.34, 1.58), strict=True))
EFFORT_LATENCY = dict(zip(EFFORTS, (0.75, 0.82, 0.90, 1, 1.15, 1.30, 1.50), strict=True))
_RANK = {effort: rank for rank, effort in enumerate(EFFORTS)}


@cache
def weights_for(basis: Basis, preset: Preset) -> Weights:
    """The preset tilts the weights, and they keep their total."""
    base = _WEIGHTS[basis]
    tilted = [weight * tilt for weight, tilt in zip(base, _TILTS[preset], strict=True)]
    return Weights(*(weight * sum(base) / sum(tilted) for weight in tilted))


@cache
def floor_for(basis: Basis, criticality: float, preset: Preset) -> float:
    """The least quality that is good enough. It rises for a critical, complex package."""
    floor = _FLOORS[basis] + _FLOOR_SHIFTS[preset]
    if basis in ("complex", "synthesis"):
        floor += 0.12 * max(0, criticality - 0.65)
    return round(floor, 4)


@cache
def effort_fit(wanted: str, declared: tuple[str, ...] | None) -> float:
    """How near a route's levels come to the one that suits the work."""
    if declared == () and wanted in _RANK:
        return 0.78 - 0.08 * _RANK[wanted]
    ranks = [_RANK[level] for level in declared or () if level in _RANK]
    if not ranks or wanted not in _RANK:
        return 0.55
    return 1 - min(abs(rank - _RANK[wanted]) for rank in ranks) / 6


def specialty_fit(category: str, specialties: tuple[str, ...]) -> float:
    if category in specialties:
        return 1.0
    if category == "general":
        return 0.58
    if category == "research" and "writing" in specialties:
        return 0.68
    if category == "writing" and "reasoning" in specialties:
        return 0.62
    return 0.38


def nearest_effort(wanted: str, levels: tuple[str, ...] | None) -> str | None:
    """For matching a level to the figures that there are. The lower wins a tie."""
    known = [level for level in levels or () if level in _RANK]
    place = _RANK.get(wanted, _RANK["high"])
    return min(known, key=lambda level: (abs(_RANK[level] - place), _RANK[level]), default=None)
