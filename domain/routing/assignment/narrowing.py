"""Removing, before the search, only what cannot be in the best plan."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from attrs import frozen


class Item(NamedTuple):
    """A route for one package. Less is better throughout, and `miss` outranks `loss`."""

    loss: int
    hold: int
    miss: int
    route: int


class Front(NamedTuple):
    """For some packages, the least hold that buys each total miss. Misses rise as holds fall."""

    misses: list[int]
    holds: list[int]


@frozen
class Floors:
    """The least total miss that the budget allows, and what it takes to reach it."""

    budget: int
    miss: int
    fronts: list[Front]
    """`fronts[n]` is for the packages from the nth on."""
    items: list[list[Item]]
    """Those that are part of some plan with that miss."""

    def room(self, done: int, miss: int) -> int:
        """The most that the first packages may hold, given their miss. Negative if no plan can."""
        front = self.fronts[done]
        place = bisect_right(front.misses, self.miss - miss)
        return self.budget - front.holds[place - 1] if place else -1


def settle_floors(items: Sequence[Sequence[Item]], budget: int) -> Floors | None:
    """Solve the knapsack of misses. Its size is bounded, as shortfalls are in thousandths."""
    own = [_front((item.miss, item.hold) for item in each) for each in items]
    if sum(front.holds[0] for front in own) <= budget:
        own = [Front(front.misses[:1], front.holds[:1]) for front in own]
    spare = budget - sum(front.holds[-1] for front in own)
    if spare < 0:
        return None
    fronts = [Front([0], [0])]
    for front in reversed(own):
        fronts.insert(0, _combine(front, fronts[0], spare))
    floors = Floors(budget, fronts[0].misses[0], fronts, [])
    reached = {0: 0}
    for done, each in enumerate(items, 1):
        kept, reached = _advance(floors, done, each, reached)
        floors.items.append(kept)
    return floors


def drop_dominated(items: Sequence[Sequence[Item]], slacks: Sequence[int]) -> list[list[Item]]:
    """Drop what can always be swapped for something better. Each list comes back by loss.

    A package's slack is the most that changing its route alone can add in hand-offs.
    """
    near = [_within_slack(each, slack) for each, slack in zip(items, slacks, strict=True)]
    beaten = _beaten_everywhere(items, near)
    return [[item for item in each if item.route not in beaten] for each in near]


def _front(points: Iterable[tuple[int, int]]) -> Front:
    front = Front([], [])
    for miss, hold in sorted(points):
        if not front.holds or hold < front.holds[-1]:
            front.misses.append(miss)
            front.holds.append(hold)
    return front


def _combine(one: Front, other: Front, spare: int) -> Front:
    most = one.holds[-1] + other.holds[-1] + spare
    least: dict[int, int] = {}
    points = list(zip(other.misses, other.holds, strict=True))[::-1]
    for miss, hold in zip(one.misses, one.holds, strict=True):
        for other_miss, other_hold in points:
            if (both := hold + other_hold) > most:
                break
            if both <= least.get(miss + other_miss, most):
                least[miss + other_miss] = both
    return _front(least.items())


def _advance(
    floors: Floors, done: int, items: Sequence[Item], reached: dict[int, int]
) -> tuple[list[Item], dict[int, int]]:
    """The items that extend a best plan, and the least hold for each miss that they lead to."""
    kept: dict[int, Item] = {}
    onward: dict[int, int] = {}
    for miss, hold in reached.items():
        for item in items:
            now_miss, now_hold = miss + item.miss, hold + item.hold
            if now_miss <= floors.miss and now_hold <= floors.room(done, now_miss):
                kept[item.route] = item
                onward[now_miss] = min(now_hold, onward.get(now_miss, now_hold))
    return list(kept.values()), onward


def _within_slack(items: Sequence[Item], slack: int) -> list[Item]:
    ranked = sorted(items)
    kept = []
    least_holds: dict[int, int] = {}  # By miss, among items that are better by more than slack.
    ahead = 0
    for item in ranked:
        while (better := ranked[ahead]).loss + slack < item.loss:
            least_holds[better.miss] = min(better.hold, least_holds.get(better.miss, better.hold))
            ahead += 1
        if item.hold < least_holds.get(item.miss, item.hold + 1):
            kept.append(item)
    return kept


def _beaten_everywhere(items: Sequence[Sequence[Item]], near: Sequence[Sequence[Item]]) -> set[int]:
    """Routes that one other route beats in every package. That swap never adds a hand-off."""
    tables = [{item.route: item for item in each} for each in items]
    uses: dict[int, list[tuple[dict[int, Item], Item]]] = {}
    for table, each in zip(tables, near, strict=True):
        for item in each:
            uses.setdefault(item.route, []).append((table, item))
    unbeaten: list[int] = []
    for route, used in uses.items():
        for rival in unbeaten:
            for table, (loss, hold, miss, _) in used:
                other = table.get(rival)
                if other is None or other.hold > hold or other.loss > loss or other.miss > miss:
                    break
            else:
                break
        else:
            unbeaten.append(route)
    return uses.keys() - unbeaten
