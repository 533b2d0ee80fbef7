"""Routing recorded tasks again, under other terms. No model is called, and nothing is stored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

from attrs import define, evolve, field, fields_dict, frozen

from botledger.application import family
from botledger.application.log import views
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.domain import task
from botledger.domain.attempt import Attempt
from botledger.domain.errors import BadInput, Refused
from botledger.domain.evidence import Evidence
from botledger.domain.money import ZERO, Usd, add, multiply, subtract, tidy, total_if_known
from botledger.domain.plan import PLAN
from botledger.domain.pricing import Price, Rates, Usage
from botledger.domain.proposal import Package
from botledger.domain.request import Preset, Request, check_choice
from botledger.domain.route import Route
from botledger.domain.routing import constraints_for, propose
from botledger.domain.task import Task

Prices = Mapping[str, Price | Mapping[str, Any]]

_PAGE = 200


@frozen(kw_only=True)
class Move:
    before: str
    after: str
    count: int


@frozen(kw_only=True)
class WhatIf:
    tasks: int
    """How many were compared."""
    recorded_usd: Usd
    estimate_usd: Usd
    """Their recorded tokens, on the routes that would be chosen now."""
    moves: tuple[Move, ...]
    """The packages that would start on another route, commonest first."""
    below_floor: int
    """The tasks for which no route would meet the quality floor."""
    skipped: dict[str, int]
    """The tasks that were left out, by the reason."""

    @property
    def difference_usd(self) -> Usd:
        """Negative for a saving."""
        return subtract(self.estimate_usd, self.recorded_usd)


@frozen(kw_only=True)
class Scenario:
    routes: dict[str, Route]
    evidence: Evidence
    preset: Preset | None
    tenant: str | None
    since: datetime | None


@define
class _Totals:
    tasks: int = 0
    recorded: Usd = ZERO
    estimate: Usd = ZERO
    below_floor: int = 0
    moves: Counter[tuple[str, str]] = field(factory=Counter)
    skipped: Counter[str] = field(factory=Counter)


def alter(
    routes: Mapping[str, Route], only: Sequence[str] | None, prices: Prices | None
) -> dict[str, Route]:
    """A route that lacks its key today can still be asked about."""
    names = [only] if isinstance(only, str) else list(routes if only is None else only)
    for name in (*names, *(prices or ())):
        check_choice(name, tuple(routes), "route")
    if not names:
        raise BadInput("routes is empty. Name at least one, or leave it out for all.")
    priced = {name: _price(name, price) for name, price in (prices or {}).items()}
    return {
        name: evolve(routes[name], price=priced.get(name, routes[name].price), unavailable=None)
        for name in names
    }


def _price(name: str, given: Price | Mapping[str, Any]) -> Price:
    if isinstance(given, Price):
        return given.checked()
    if not (
        isinstance(given, Mapping) and {"input", "output"} <= set(given) <= set(fields_dict(Rates))
    ):
        raise BadInput(f'The price of {name} must be like {{"input": 1, "output": 5}}.')
    return Price(**given).checked()


async def compare(journal: Journal, scenario: Scenario) -> WhatIf:
    """A page at a time, each in a session of its own, so that memory stays flat."""
    totals = _Totals()
    start: str | None = ""
    while start is not None:
        start = await journal.read(partial(_page, scenario, totals, start))
    return WhatIf(
        tasks=totals.tasks,
        recorded_usd=totals.recorded,
        estimate_usd=tidy(totals.estimate),
        moves=tuple(Move(before=a, after=b, count=n) for (a, b), n in totals.moves.most_common()),
        below_floor=totals.below_floor,
        skipped=dict(totals.skipped),
    )


def _page(scenario: Scenario, totals: _Totals, start: str, session: Session) -> str | None:
    page = list(islice(session.scan(views.TASKS, start=start, page=_PAGE), _PAGE))
    for id, found in page:
        is_early = scenario.since is not None and found.created_at < scenario.since
        is_wanted = scenario.tenant in (None, found.terms.tenant) and not is_early
        if is_wanted and (why := _reroute(session, scenario, totals, id, found)):
            totals.skipped[why] += 1
    return page[-1][0] + "\x01" if len(page) == _PAGE else None


def _reroute(
    session: Session, scenario: Scenario, totals: _Totals, id: str, found: Task
) -> str | None:
    """Add the task to the totals, or say why not."""
    if found.created.kind != "plan":
        return "not routed"
    if found.state != "succeeded":
        return "did not succeed"
    if (request := session.text(id, found.created.request, Request)) is None:
        return "text not stored"
    request, terms = _asked_again(request, scenario), found.terms
    constraints = constraints_for(request, False, terms.max_usd, terms.ceiling_usd)
    try:
        new = propose(request, [*scenario.routes.values()], constraints, scenario.evidence).packages
    except (Refused, BadInput):
        return "no route would take it"
    old = {package.id: package for package in session.load(PLAN, id).confirmed.packages}
    if old.keys() != {package.id for package in new}:
        return "planned differently"
    is_team = request.mode == "team"
    calls = {
        name: list(family.attempts(session, task.package_id(id, name) if is_team else id).values())
        for name in old
    }
    recorded = total_if_known(call.cost_usd for made in calls.values() for call in made)
    estimate = total_if_known(_cost(p, old[p.id], calls[p.id], scenario.routes) for p in new)
    if recorded is None or estimate is None:
        return "cost unknown"
    totals.tasks += 1
    totals.recorded, totals.estimate = (
        add(totals.recorded, recorded),
        add(totals.estimate, estimate),
    )
    totals.below_floor += any(package.relaxed for package in new)
    totals.moves.update((old[p.id].route, p.route) for p in new if old[p.id].route != p.route)
    return None


def _asked_again(request: Request, scenario: Scenario) -> Request:
    """A named route stays, unless the scenario leaves it out."""

    def kept(route: str | None) -> str | None:
        return route if route in scenario.routes else None

    return evolve(
        request,
        preset=scenario.preset or request.preset,
        route=kept(request.route),
        pins={name: route for name, route in request.pins.items() if kept(route)},
        steps=tuple(evolve(step, route=kept(step.route)) for step in request.steps),
    )


def _cost(
    new: Package, old: Package, calls: Sequence[Attempt], routes: Mapping[str, Route]
) -> Usd | None:
    """The same plan makes the same calls. Another uses a route's own tokens where it has any."""
    used = [
        (call.started.route, call.started.reviews is not None, usage)
        for call in calls
        if call.ended and (usage := call.ended.bill.usage)
    ]
    if not used:
        return None
    expected: list[tuple[str, Usage, float]] = [(route, usage, 1) for route, _, usage in used]
    if _planned(new) != _planned(old) or any(route not in routes for route, _, _ in used):
        own = {(route, is_review): usage for route, is_review, usage in used}
        # Another route's cache has not seen the prompt.
        usual = Usage(used[0][2].prompt, used[0][2].output)
        expected = [
            (choice.route, own.get((choice.route, choice is new.reviewer), usual), chance)
            for choice, chance in new.expected_calls
        ]
    return total_if_known(
        multiply(price.cost(usage), Decimal(str(chance)))
        if (price := routes[route].price)
        else None
        for route, usage, chance in expected
    )


def _planned(package: Package) -> list[str]:
    return [choice.route for choice, _ in package.expected_calls]
