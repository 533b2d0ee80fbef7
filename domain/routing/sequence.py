"""Which routes a cascade asks, and in what order: cheap voters first, then an anchor.

With a panel, candidate sequences are replayed on it. A set of its tasks is the bits of an integer,
so that one replay is a dozen operations.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import combinations
from math import inf
from operator import attrgetter

from attrs import frozen

from botledger.domain.routing.panel import (
    ABSENT,
    MIN_ROWS,
    SIZE_BITS,
    Panel,
    agree,
    has_answer,
    is_right,
)
from botledger.domain.routing.tradeoff import ORDINARY_QUALITY, Tradeoff

MAX_CALLS = 4
MAX_VOTERS = 16
CALL_PENALTY = 0.003
"""Each call must earn this share of the best quality, or it is likelier luck than skill."""
USEFUL_VOTER = 0.75
"""A route with less than this share of the best quality seldom agrees with anything."""


@frozen
class Candidate:
    route: str
    model: str
    quality: float | None
    cost: float
    """Of a typical call. Only ratios matter, and an unknown cost is infinite."""


@frozen
class Cascade:
    routes: tuple[str, ...]
    reach: tuple[float, ...]
    """The chance that each route is asked."""
    sizes: tuple[float, ...] = ()
    """If it was replayed: how much dearer than usual the tasks are that reach each route."""


@frozen
class _Option:
    """A sequence, and the quality and cost that it had on the panel, as shares of the best's."""

    cascade: Cascade
    quality: float
    cost: float


def choose_sequence(
    candidates: tuple[Candidate, ...],
    panel: Panel,
    tradeoff: Tradeoff,
    *,
    checked: bool,
    lift: Mapping[str, float],
) -> Cascade:
    """`checked`: a check will judge each answer. Otherwise two answers must agree.

    `lift` is how much nearer the best than usual each route is on this prompt. A sequence is
    expected to gain what its anchor does.
    """
    options = _options(candidates, panel, tradeoff, checked)
    return max(
        options,
        key=lambda o: _merit(o.quality + lift.get(o.cascade.routes[-1], 0), o, tradeoff),
    ).cascade


def _merit(quality: float, option: _Option, tradeoff: Tradeoff) -> tuple[float, float]:
    value = tradeoff.value(quality, option.cost, 1) - CALL_PENALTY * len(option.cascade.routes)
    return min(0.0, quality - tradeoff.floor), value


@lru_cache(maxsize=1024)
def _options(
    candidates: tuple[Candidate, ...], panel: Panel, tradeoff: Tradeoff, checked: bool
) -> list[_Option]:
    by_cost = sorted(candidates, key=lambda c: (c.cost, -(c.quality or 0)))
    # Where quality is unknown, price is the only hint of it.
    best = max(by_cost, key=lambda c: (c.quality or 0, -c.cost if c.quality else c.cost))
    replay = _Replay(panel, best, by_cost, checked)
    options = [o for anchor in ladder(replay.members) for o in _grow(replay, anchor, tradeoff)]
    return options or [_Option(_untested(by_cost, best, checked), 1, 1)]


def _untested(by_cost: Sequence[Candidate], best: Candidate, checked: bool) -> Cascade:
    useful = USEFUL_VOTER * (best.quality or 0)
    cheaper = [c for c in by_cost if c is not best and c.cost <= best.cost]
    if checked:  # A try must be likely enough to save the best route's call.
        cheaper = [c for c in cheaper if c.quality is None or c.quality * best.cost >= c.cost]
    voters = sorted(cheaper, key=lambda c: c.quality is not None and c.quality < useful)[:2]
    voters.sort(key=attrgetter("cost"))
    right = [ORDINARY_QUALITY if c.quality is None else c.quality for c in voters] + [0, 0]
    if checked:
        reach = 1.0, 1 - right[0], (1 - right[0]) * (1 - right[1])
    else:
        reach = 1.0, 1.0, 1 - right[0] * right[1]
    return Cascade(tuple(c.route for c in (*voters, best)), reach[: len(voters) + 1])


class _Replay:
    """The candidates that share enough of a panel's tasks with the best, and those tasks."""

    def __init__(
        self, panel: Panel, best: Candidate, by_cost: Sequence[Candidate], checked: bool
    ) -> None:
        self._best, self._checked = best, checked
        self._marks = dict(zip(panel.models, panel.marks, strict=True))
        self._agreeing = cache(self._find_agreeing)
        self._size = cache(self._find_size)
        self._right = {m: _bits(map(is_right, marks)) for m, marks in self._marks.items()}
        self._size_bits = [
            _bits(bool(size >> n & 1) for size in panel.sizes) for n in range(SIZE_BITS)
        ]
        self.members: list[Candidate] = []
        self._tasks = self._attempted(best)
        needed = max(MIN_ROWS, self._tasks.bit_count() // 2)
        for candidate in by_cost:
            shared = self._tasks & self._attempted(candidate)
            # A model would always agree with its own record, so it votes only once.
            taken = {best.model, *(member.model for member in self.members)}
            if shared.bit_count() >= needed and (candidate is best or candidate.model not in taken):
                self._tasks = shared
                self.members.append(candidate)

    def option(self, sequence: Sequence[Candidate]) -> _Option:
        right, reach = self._run(sequence)
        chances = [tasks.bit_count() / self._tasks.bit_count() for tasks in reach]
        loads = [self._size(tasks) / self._size(self._tasks) for tasks in reach]
        sizes = [
            load / chance if chance else 1 for load, chance in zip(loads, chances, strict=True)
        ]
        cost = sum(c.cost * load for c, load in zip(sequence, loads, strict=True))
        best_right = (self._right[self._best.model] & self._tasks).bit_count()
        return _Option(
            Cascade(tuple(c.route for c in sequence), tuple(chances), tuple(sizes)),
            right.bit_count() / best_right if best_right else 1,
            cost / self._best.cost if self._best.cost else bool(cost),
        )

    def _run(self, sequence: Sequence[Candidate]) -> tuple[int, list[int]]:
        """The tasks that end right, and those that reach each route."""
        unsettled, right, reach = self._tasks, 0, []
        for position, candidate in enumerate(sequence, 1):
            reach.append(unsettled)
            if position == len(sequence):
                settled = unsettled
            elif self._checked:
                settled = self._right[candidate.model]
            else:
                settled = 0
                for earlier in sequence[: position - 1]:
                    settled |= self._agreeing(earlier.model, candidate.model)
            right |= unsettled & settled & self._right[candidate.model]
            unsettled &= ~settled
        return right, reach

    def _find_size(self, tasks: int) -> int:
        return sum((tasks & bits).bit_count() << n for n, bits in enumerate(self._size_bits))

    def _attempted(self, candidate: Candidate) -> int:
        marks = self._marks.get(candidate.model, b"")
        usable = candidate.cost < inf and (self._checked or any(map(has_answer, marks)))
        return _bits(mark != ABSENT for mark in marks) if usable else 0

    def _find_agreeing(self, model: str, other: str) -> int:
        return _bits(map(agree, self._marks[model], self._marks[other]))


def _grow(replay: _Replay, anchor: Candidate, tradeoff: Tradeoff) -> Iterator[_Option]:
    """The anchor with its best one or two voters, then with the best one more, and so on."""
    voters = [c for c in replay.members if c is not anchor and c.cost <= anchor.cost][:MAX_VOTERS]
    places = range(len(voters))
    teams: list[tuple[int, ...]] = [*combinations(places, 1), *combinations(places, 2)]
    while teams:
        tried = {team: replay.option([*(voters[n] for n in team), anchor]) for team in teams}
        team, option = max(tried.items(), key=lambda t: _merit(t[1].quality, t[1], tradeoff))
        yield option
        more = [n for n in places if n not in team] if len(team) + 1 < MAX_CALLS else []
        teams = [tuple(sorted((*team, n))) for n in more]


def ladder(by_cost: Iterable[Candidate]) -> Iterator[Candidate]:
    """Those that are better than everything cheaper."""
    top = -inf
    for candidate in by_cost:
        if (candidate.quality or 0) > top:
            top = candidate.quality or 0
            yield candidate


def _bits(flags: Iterable[bool]) -> int:
    return int.from_bytes(bytes(flags))
