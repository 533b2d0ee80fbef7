"""Ratings are taste. They nudge the choice among routes, and never touch quality or a floor."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from heapq import nlargest
from operator import attrgetter
from typing import assert_never

import attrs
from attrs import field, frozen

from botledger.domain.aggregate import Aggregate
from botledger.domain.errors import BadInput
from botledger.domain.routing.objective import MAX_PREFERENCE

RATINGS_ID = "evidence"
DEFAULT_BOUND = 0.04
HALF_LIFE = timedelta(days=30)
MAX_RATINGS = 200
NEUTRAL_RATINGS = 3


@frozen(kw_only=True)
class Rating:
    """Of one task that succeeded."""

    route: str
    category: str
    liked: bool
    at: datetime
    """When the task ended."""


@frozen
class Rated:
    task: str
    rating: Rating
    actor: str | None


@frozen
class Withdrawn:
    task: str
    actor: str | None


@frozen
class Switched:
    enabled: bool
    actor: str | None


@frozen
class Reset:
    actor: str | None


Event = Rated | Withdrawn | Switched | Reset


@frozen
class Ratings:
    by_task: dict[str, Rating] = field(factory=dict)
    """The latest `MAX_RATINGS`."""
    enabled: bool = True


NO_RATINGS = Ratings()


def rate(ratings: Ratings | None, task: str, rating: Rating, actor: str | None) -> list[Event]:
    return (
        [] if (ratings or NO_RATINGS).by_task.get(task) == rating else [Rated(task, rating, actor)]
    )


def withdraw(ratings: Ratings | None, task: str, actor: str | None) -> list[Event]:
    return [Withdrawn(task, actor)] if task in (ratings or NO_RATINGS).by_task else []


def switch(ratings: Ratings | None, enabled: bool, actor: str | None) -> list[Event]:
    return [] if (ratings or NO_RATINGS).enabled == enabled else [Switched(enabled, actor)]


def reset(ratings: Ratings | None, actor: str | None) -> list[Event]:
    return [Reset(actor)] if ratings and ratings.by_task else []


def evolve(ratings: Ratings | None, event: Event, at: datetime) -> Ratings:
    ratings = ratings or NO_RATINGS
    match event:
        case Rated(task, rating):
            every = (ratings.by_task | {task: rating}).items()
            latest = nlargest(MAX_RATINGS, every, key=lambda pair: (pair[1].at, pair[0]))
            return attrs.evolve(ratings, by_task=dict(latest))
        case Withdrawn(task):
            rest = {id: rating for id, rating in ratings.by_task.items() if id != task}
            return attrs.evolve(ratings, by_task=rest)
        case Switched(enabled):
            return attrs.evolve(ratings, enabled=enabled)
        case Reset():
            return attrs.evolve(ratings, by_task={})
        case _:
            assert_never(event)


RATINGS = Aggregate(
    "ratings",
    Ratings,
    evolve,
    {
        "ratings.rated.v1": Rated,
        "ratings.withdrawn.v1": Withdrawn,
        "ratings.switched.v1": Switched,
        "ratings.reset.v1": Reset,
    },
)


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
