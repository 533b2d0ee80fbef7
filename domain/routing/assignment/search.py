"""Dynamic programming over the packages, pruned by a lower bound.

Partial plans are compared when they agree on the routes that later packages depend on. The bound
prices the budget (a Lagrangian relaxation), and lets each open package take its best route given
those already fixed. A pass keeps only the most promising partial plans, and remembers the best
bound that it dropped. Passes widen until nothing dropped could win, which is the proof.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from botledger.domain.routing.assignment.narrowing import Floors, Item

_WIDENING = 16

_Move = tuple[int, int, Item]
"""The rise in the bound, the rise in the loss, and the item that causes them."""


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
        start = sum(each[0][0] for each in self._items) - self._rate * self._floors.budget
        layer = [_Partial(start, 0, 0, 0, ())]
        for done in range(len(self._items)):
            if len(layer) > width:
                dropped = min(dropped, layer[width].bound)
            children: list[_Partial] = []
            moves: dict[tuple[int, ...], list[_Move]] = {}
            for partial in layer[:width]:
                if best.routes and self._work > work_limit:
                    return best, min(dropped, layer[0].bound)
                # The layer is sorted, so the first plan with a boundary has the most headroom.
                key = tuple([partial.routes[one] for one in self._boundaries[done]])
                if key not in moves:
                    moves[key] = self._moves(partial.routes, best.loss - partial.bound)
                children += self._extend(partial, moves[key], best.loss)
            layer = self._undominated(children)
        best = min([best, *layer], key=lambda plan: plan.loss)
        return best, min(dropped, best.loss)

    def _extend(self, partial: _Partial, moves: list[_Move], beat: int) -> Iterator[_Partial]:
        bound, loss, hold, miss, routes = partial
        for rise, added, item in moves:
            if bound + rise >= beat:
                return
            self._work += 1
            now_hold, now_miss = hold + item.hold, miss + item.miss
            if now_hold <= self._floors.room(len(routes) + 1, now_miss):
                yield _Partial(
                    bound + rise, loss + added, now_hold, now_miss, (*routes, item.route)
                )

    def _moves(self, routes: tuple[int, ...], headroom: int) -> list[_Move]:
        """The ways to fix the next package that raise the bound by less than the headroom."""
        done, penalty = len(routes), self._penalty
        fixed = self._fixed(done, routes)
        least = self._least(done, fixed)
        shared = [(one, self._fixed(one, routes)) for one in self._neighbours[done] if one > done]
        # A neighbour either follows this package's route, or keeps its best and pays a hand-off.
        followers = [
            (self._priced[one], near, penalty * len(near) - self._least(one, near))
            for one, near in shared
        ]
        moves = []
        for priced, item in self._items[done]:
            if priced - least >= headroom:
                break
            self._work += 1
            route = item.route
            switches = penalty * (len(fixed) - fixed.count(route))
            rise = priced + switches - least
            for prices, near, offset in followers:
                if rise >= headroom:
                    break
                extra = penalty
                if route in prices:
                    extra = prices[route] + offset - penalty * near.count(route)
                rise += extra if extra < penalty else penalty
            if rise < headroom:
                moves.append((rise, item.loss + switches, item))
        self._work += len(self._neighbours[done]) + len(moves) * len(followers)
        return sorted(moves)

    def _fixed(self, package: int, routes: tuple[int, ...]) -> list[int]:
        return [routes[one] for one in self._neighbours[package] if one < len(routes)]

    def _least(self, package: int, fixed: list[int]) -> int:
        """The least priced loss of a package, with the hand-offs to its fixed neighbours."""
        priced = self._priced[package]
        least = self._items[package][0][0]
        for route in fixed:
            if route in priced:
                least = min(least, priced[route] - self._penalty * fixed.count(route))
        return least + self._penalty * len(fixed)

    def _undominated(self, partials: list[_Partial]) -> list[_Partial]:
        """Of plans with the same future, drop any that loses more and holds no less."""
        self._work += 2 * len(partials)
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
