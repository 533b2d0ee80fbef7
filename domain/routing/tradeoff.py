"""What a preset means once there is evidence.

Quality and cost are both taken as shares of the best configured route's, for the kind of task at
hand. So a preset means the same on easy tasks and hard ones, and with cheap routes or dear ones.
"""

from attrs import frozen

from botledger.domain.request import Preset

ORDINARY_QUALITY = 0.78
"""Stands in for an unknown quality where arithmetic needs one. It is never shown as a route's."""


@frozen
class Tradeoff:
    floor: float
    """The least share of the best route's quality that is good enough."""
    thrift: float
    """The share of that quality which saving the whole of that route's usual cost is worth."""

    def for_kind(self, dearness: float) -> "Tradeoff":
        """A dollar is worth the same on any kind, so a saving counts for more on a dear one."""
        return Tradeoff(self.floor, self.thrift * dearness)

    def value(self, quality_share: float, cost: float, best_cost: float) -> float:
        if not best_cost:  # The best is free, so nothing is worth paying for.
            return quality_share - self.thrift * bool(cost)
        return quality_share - self.thrift * cost / best_cost


PRESETS: dict[Preset, Tradeoff] = {
    "economy": Tradeoff(0.75, 0.35),
    "balanced": Tradeoff(0.9, 0.17),
    "quality": Tradeoff(0.95, 0.1),
}
