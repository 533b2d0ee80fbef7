"""Dynamic programming over the packages, pruned by a lower bound.

Partial plans are compared when they agree on the routes that later packages depend on. The bound
prices the budget (a Lagrangian relaxation), and lets each open package take its best route given
those already fixed. A pass keeps only the most promising partial plans, and remembers the best
bound that it dropped. Passes widen until nothing dropped could win, which is the proof.
"""

from collections.abc import Sequence
from typing import NamedTuple

from botledger.domain.routing.assignment.narrowing import Floors, Item

_WIDENING = 16


class _Partial(NamedTuple):
    bound: int
    loss: int
    hold: int
    miss: int
    routes: tuple[int, ...]


class Search:
    def __init__(
        self,
        items: Sequence[Sequence[Item]],
        neighbours: Sequence[Sequence[int]],
        penalty: int,
        floors: Floors,
    ) -> None:
        self._neighbours = neighbours
        self._penalty = penalty
        self._floors = floors
        self._rate = rate = _price_of_budget(items, floors.budget)
        self._items = [sorted((it.loss + rate * it.hold, it) for it in each) for each in items]
        self._priced = [{it.route: priced for priced, it in each} for each in self._items]
        self._boundaries = [
            [one for one in range(done) if max(neighbours[one], default=0) >= done]
            for done in range(len(items) + 1)
        ]
        self._work = 0

    def run(self, work_limit: int) -> tuple[tuple[int, ...], int, int]:
        """The best routes found, their loss, and a loss that no plan can go under."""
        ceiling = 1 + sum(max(item.loss for _, item in each) for each in self._items)
        ceiling += self._penalty * sum(map(len, self._neighbours))
        best = _Partial(ceiling, ceiling, 0, 0, ())
        proven, width = 0, 1
        while proven < best.loss and (not best.routes or self._work < work_limit):
            best, bound = self._pass(best, width, work_limit)
            proven = max(proven, bound)
            width *= _WIDENING
        return best.routes, best.loss, proven

    def _pass(self, best: _Partial, width: int, work_limit: int) -> tuple[_Partial, int]:
        """The best plan known after one more pass, and the lower bound that the pass proves."""
        dropped = best.loss
        layer = [_Partial(self._rest(()) - self._rate * self._floors.budget, 0, 0, 0, ())]
        for _ in self._items:
            if len(layer) > width:
                dropped = min(dropped, layer[width].bound)
            children: list[_Partial] = []
            rests: dict[tuple[int, ...], int] = {}
            for partial in layer[:width]:
                if best.routes and self._work > work_limit:
                    return best, min(dropped, layer[0].bound)
                self._extend(partial, best.loss, rests, children)
            layer = self._undominated(children)
        best = min([best, *layer], key=lambda plan: plan.loss)
        return best, min(dropped, best.loss)

    def _extend(
        self, partial: _Partial, beat: int, rests: dict[tuple[int, ...], int], into: list[_Partial]
    ) -> None:
        bound, loss, hold, miss, routes = partial
        done, penalty, rate = len(routes), self._penalty, self._rate
        fixed = [routes[one] for one in self._neighbours[done] if one < done]
        without = bound - self._least(done, fixed)
        base = loss + rate * (hold - self._floors.budget)
        boundary = self._boundaries[done + 1]
        for priced, item in self._items[done]:
            self._work += 1
            if without + priced >= beat:
                break
            switches = penalty * (len(fixed) - fixed.count(item.route))
            if without + priced + switches >= beat:
                continue
            if hold + item.hold > self._floors.room(done + 1, miss + item.miss):
                continue
            longer = (*routes, item.route)
            key = tuple([longer[one] for one in boundary])
            if (rest := rests.get(key)) is None:
                rest = rests[key] = self._rest(longer)
            if (low := base + priced + switches + rest) < beat:
                now = loss + item.loss + switches
                into.append(_Partial(low, now, hold + item.hold, miss + item.miss, longer))

    def _rest(self, routes: tuple[int, ...]) -> int:
        """The least priced loss of the open packages, leaving out the edges between them."""
        done = len(routes)
        self._work += len(self._items) - done
        return sum(
            self._least(one, [routes[near] for near in self._neighbours[one] if near < done])
            for one in range(done, len(self._items))
        )

    def _least(self, package: int, fixed: list[int]) -> int:
        priced = self._priced[package]
        least = self._items[package][0][0]
        for route in fixed:
            if route in priced:
                least = min(least, priced[route] - self._penalty * fixed.count(route))
        return least + self._penalty * len(fixed)

    def _undominated(self, partials: list[_Partial]) -> list[_Partial]:
        """Of plans with the same future, drop any that loses more and holds no less."""
        self._work += len(partials)
        least_holds: dict[tuple[int, ...], int] = {}
        kept = []
        for partial in sorted(partials, key=lambda plan: plan.loss):
            routes = partial.routes
            key = (partial.miss, *[routes[one] for one in self._boundaries[len(routes)]])
            if partial.hold < least_holds.get(key, partial.hold + 1):
                least_holds[key] = partial.hold
                kept.append(partial)
        return sorted(kept)


def _price_of_budget(items: Sequence[Sequence[Item]], budget: int) -> int:
    """The loss for each unit of hold at which packages, choosing alone, just fit the budget.

    Any rate gives a true bound. This one gives the tightest for the knapsack without edges.
    """
    excess = sum(min(each).hold for each in items) - budget
    steps: list[tuple[int, int]] = []
    for each in items:
        at = min(each)
        while cheaper := [item for item in each if item.hold < at.hold]:
            rate, onward = min(((it.loss - at.loss) // (at.hold - it.hold), it) for it in cheaper)
            steps.append((rate, at.hold - onward.hold))
            at = onward
    price = 0
    for rate, saved in sorted(steps):
        if excess > 0:
            price, excess = max(0, rate), excess - saved
    return price
