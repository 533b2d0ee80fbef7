"""Plans that may ask several routes in turn: cascade mode, and escalation after a failed check."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import starmap, zip_longest
from math import inf

from attrs import evolve

from botledger.domain.money import ZERO, Usd, multiply, roughly, total
from botledger.domain.proposal import Choice, Package, Proposal
from botledger.domain.request import Request
from botledger.domain.routing.explain import fits, present
from botledger.domain.routing.quotes import Quote, Sheet
from botledger.domain.routing.sequence import (
    MAX_CALLS,
    Candidate,
    Cascade,
    choose_sequence,
)
from botledger.domain.routing.tradeoff import PRESETS


def plan_cascade(
    request: Request, sheet: Sheet, room: Usd | None, difficulty: float, *, checked: bool
) -> Proposal:
    """The whole sequence must fit the task's limit, as one route at least already does."""
    quotes = {quote.route.name: quote for quote in sheet.quotes if fits(quote, room)}
    tradeoff = sheet.advice.tradeoff or PRESETS[request.preset]
    usual = {name: c.quality for name, c in sheet.advice.usual.items() if c.quality}
    best = max(usual.values(), default=1.0)
    lift = {n: (q.quality or 0) - usual[n] / best for n, q in quotes.items() if n in usual}
    while True:
        # Beside imported scores, a route of unknown quality earns no place.
        known = [quote for quote in quotes.values() if usual and quote.quality is not None]
        candidates = tuple(_candidate(sheet, quote) for quote in known or quotes.values())
        cascade = choose_sequence(
            candidates, sheet.advice.panel, tradeoff, checked=checked, lift=lift
        )
        asked = [quotes[name] for name in cascade.routes]
        if _fit_together(asked, room):
            break
        del quotes[max(asked, key=lambda quote: quote.hold_usd or ZERO).route.name]
    return _in_turn(request, sheet, asked, room, difficulty, cascade)


def escalating(package: Package, sheet: Sheet, first: Quote, room: Usd | None) -> Package:
    """The usual choice, then ever better routes, if there are any. It is expected to pass."""
    affordable = [quote for quote in sheet.quotes if _fit_together([first, quote], room)]
    steps = [first]
    for quote in sorted(affordable, key=_cost):
        if quote.route is not first.route and _is_better(quote, steps):
            steps.append(quote)
    while len(steps) > MAX_CALLS or not _fit_together(steps, room):
        del steps[-2]
    if len(steps) == 1:
        return package
    names = {quote.route.name for quote in steps}
    return evolve(
        package,
        choices=tuple(quote.choice() for quote in steps),
        reach=(1.0, *[0.0] * (len(steps) - 1)),
        rejections=tuple(r for r in package.rejections if r.route not in names),
    )


def _is_better(quote: Quote, than: Sequence[Quote]) -> bool:
    """Where quality is unknown, price is the only hint of it."""
    return all(
        _cost(quote) > _cost(other)
        if quote.quality is None or other.quality is None
        else quote.quality > other.quality
        for other in than
    )


def _cost(quote: Quote) -> float:
    return inf if quote.typical_usd is None else float(quote.typical_usd)


def _in_turn(
    request: Request,
    sheet: Sheet,
    asked: Sequence[Quote],
    room: Usd | None,
    difficulty: float,
    cascade: Cascade,
) -> Proposal:
    # A voter need not meet the floor: only its agreement with another, or a check, is believed.
    rest = [evolve(quote, shortfall=0) for quote in sheet.quotes if not fits(quote, room)]
    anchor = asked[-1]
    proposal = present(request, [(evolve(sheet, quotes=rest), anchor, room)], difficulty, {})
    package = evolve(
        proposal.packages[0],
        choices=tuple(starmap(_choice, zip_longest(asked, cascade.sizes))),
        reach=tuple(round(chance, 4) for chance in cascade.reach),
        relaxed=proposal.packages[0].relaxed and not cascade.sizes,
    )
    return evolve(proposal, packages=(package,), estimate_usd=package.estimate_usd)


def _choice(quote: Quote, size: float | None) -> Choice:
    """With the mean cost of its call, so that the estimates add up to an expectation."""
    mean = quote.typical_usd
    if mean is not None:
        mean = roughly(mean if size is None else multiply(mean, Decimal(f"{size:.2f}")))
    return evolve(quote.choice(), estimate_usd=mean)


def _candidate(sheet: Sheet, quote: Quote) -> Candidate:
    """The figures for the kind as a whole where there are any, so that a search is reused."""
    route = quote.route
    if usual := sheet.advice.usual.get(route.name):
        return usual
    quality = None if quote.quality is None else quote.quality * sheet.best
    return Candidate(route.name, route.model, quality, _cost(quote))


def _fit_together(quotes: Sequence[Quote], room: Usd | None) -> bool:
    return room is None or total(quote.hold_usd or ZERO for quote in quotes) <= room
