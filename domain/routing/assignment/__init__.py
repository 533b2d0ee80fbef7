"""The best route for every package at once, over all routes, in whole numbers.

Plans are compared by, in order: fewer packages under their floor, less shortfall, more utility
(less the hand-offs), less cost, fewer hand-offs, and earlier routes. `cheapest` puts cost before
utility. The holds must fit a budget together.

Each criterion is a sum, so they pack into two integers as digits of a mixed radix. The first,
`miss`, does not depend on edges, and `narrowing` minimises it exactly as a knapsack. The second,
`loss`, is then minimised by `search`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from botledger.domain.routing.assignment.narrowing import Item, drop_dominated, settle_floors
from botledger.domain.routing.assignment.search import Search

WORK_LIMIT = 500_000
"""Steps of search, counted rather than timed, so that every machine makes the same plan."""


class Option(NamedTuple):
    """A route that could take a package. `route` is its place in the configured order."""

    route: int
    shortfall: int
    score: int
    cost: int
    hold: int


class Assignment(NamedTuple):
    routes: tuple[int, ...]
    gap: int
    """The most score (or cost, if cheapest) that a better plan could gain. 0 is proven optimal."""


def assign(
    options: Sequence[Sequence[Option]],
    edges: Sequence[tuple[int, int]],
    *,
    hand_off: int,
    budget: int | None = None,
    cheapest: bool = False,
    work_limit: int = WORK_LIMIT,
) -> Assignment | None:
    """Pick one of each package's options, or None if no pick fits the budget."""
    # Once the packages with most edges are fixed, the others hardly affect one another.
    order = sorted(range(len(options)), key=lambda one: -sum(one in edge for edge in edges))
    neighbours = [
        [order.index(a if b == one else b) for a, b in edges if one in (a, b)] for one in order
    ]
    items, penalty, unit = _pack(options, len(edges), hand_off, cheapest, budget is not None)
    floors = settle_floors([items[one] for one in order], budget or 0)
    if floors is None:
        return None
    kept = drop_dominated(floors.items, [penalty * len(near) for near in neighbours])
    routes, loss, proven = Search(kept, neighbours, penalty, floors).run(work_limit)
    gap = 0 if proven >= loss else max(1, loss // unit - proven // unit)
    return Assignment(tuple(routes[order.index(one)] for one in range(len(order))), gap)


def _pack(
    options: Sequence[Sequence[Option]], edges: int, hand_off: int, cheapest: bool, budgeted: bool
) -> tuple[list[list[Item]], int, int]:
    """The items, the loss of one hand-off, and the unit of the leading digit of a loss."""
    routes = 1 + max(option.route for each in options for option in each)
    top_scores = [max(option.score for option in each) for each in options]
    score_span = sum(top_scores) - sum(min(option.score for option in each) for each in options)
    cost_span = sum(max(option.cost for option in each) for each in options)
    per_relaxed = 1 + sum(max(option.shortfall for option in each) for each in options)

    per_switch: int = routes ** len(options)
    per_cost = per_score = per_switch * (edges + 1)
    if cheapest:
        per_cost *= score_span + hand_off * edges + 1
    else:
        per_score *= cost_span + 1

    items = []
    for place, (each, top) in enumerate(zip(options, top_scores, strict=True)):
        per_route = routes ** (len(options) - 1 - place)
        items.append(
            [
                Item(
                    (top - score) * per_score + cost * per_cost + route * per_route,
                    hold if budgeted else 0,
                    shortfall and per_relaxed + shortfall,
                    route,
                )
                for route, shortfall, score, cost, hold in each
            ]
        )
    return items, hand_off * per_score + per_switch, per_cost if cheapest else per_score
