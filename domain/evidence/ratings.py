"""Ratings are taste. They nudge the choice among routes, and never touch quality or a floor."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from heapq import nlargest
from operator import attrgetter

from attrs import frozen

from botledger.domain.errors import BadInput
from botledger.domain.routing.objective import MAX_PREFERENCE

DEFAULT_BOUND = 0.04
HALF_LIFE = timedelta(days=30)
MAX_RATINGS = 200
NEUTRAL_RATINGS = 3


@frozen(kw_only=True)
class Rating:
    """Of one task that succeeded. To withdraw or reset ratings, leave them out."""

    route: str
    category: str
    liked: bool
    at: datetime
    """When the task ended."""


def preferences(
    ratings: Iterable[Rating], now: datetime, bound: float = DEFAULT_BOUND
) -> dict[tuple[str, str], float]:
    """By route and category, each within `bound` of 0. A bound of 0 disables ratings."""
    if not 0 <= bound <= MAX_PREFERENCE:
        raise BadInput(f"The bound on ratings must be from 0 to {MAX_PREFERENCE}, not {bound}.")
    votes = defaultdict[tuple[str, str], list[float]](list)
    for rating in nlargest(MAX_RATINGS, ratings, key=attrgetter("at")):
        # In whole days, so that a preview and its digest do not change from minute to minute.
        weight = 0.5 ** (max(0, (now - rating.at).days) / HALF_LIFE.days)
        votes[rating.route, rating.category].append(weight if rating.liked else -weight)
    return {
        key: term
        for key, cast in votes.items()
        if (term := round(bound * sum(cast) / (NEUTRAL_RATINGS + sum(map(abs, cast))), 6))
    }
