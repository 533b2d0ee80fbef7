"""Every route, priced and scored for one package."""

from collections.abc import Sequence
from decimal import Decimal
from math import ceil
from typing import Literal

from attrs import define, field

from botledger.domain.coding import agents
from botledger.domain.effort.difficulty import excerpt
from botledger.domain.effort.scheduler import decide_once
from botledger.domain.money import ZERO, Usd
from botledger.domain.pricing import MAX_TOKENS, Usage
from botledger.domain.proposal import Choice, RejectionCode
from botledger.domain.request import Request
from botledger.domain.route import DEFAULT_OUTPUT_TOKENS, Route
from botledger.domain.routing.objective import (
    EFFORT_LATENCY,
    EFFORT_OUTPUT,
    MAX_PREFERENCE,
    UNKNOWN_QUALITY,
    Weights,
    effort_fit,
    floor_for,
    specialty_fit,
    weights_for,
)
from botledger.domain.routing.prompts import PromptSize
from botledger.domain.routing.tradeoff import ORDINARY_QUALITY, Tradeoff
from botledger.domain.routing.work import Advice, Advisor, Constraints, Forecast, Work

SCORE_UNITS = 1_000_000
"""Utility is counted in whole millionths, so that sums are exact and ties are real."""

MIN_OUTPUT_TOKENS = 256
"""A default output limit shrinks to fit a context window, but no further than this."""

SPEED_WEIGHT = 0.02
"""Where quality is measured, speed only parts routes that are otherwise close."""

_NO_FORECAST = Forecast()
_NO_ADVICE = Advice({})
_UNKNOWN_COST = Decimal("Infinity")
_NOT_AUTOMATIC = (
    "Edit and team runs never move between a subscription and API billing by themselves. Name "
    'the route, or set billing to "api-only" or "subscription-only".'
)
_UNPRICED = "It has no price, so a subscription may not fall back to it. Give it one."


@define
class Quote:
    route: Route
    effort: str | None
    max_output_tokens: int
    estimate_usd: Usd | None
    hold_usd: Usd | None
    quality: float | None
    shortfall: int
    """How far it ranks below the floor, in thousandths, rounded up."""
    score: int
    typical_usd: Usd | None
    """The mean cost, where the estimate is a P90."""
    effort_why: tuple[str, ...] = ()
    hint: Literal["record", "price"] | None = None
    """What ranked it, if its quality is unknown."""

    def by_utility(self) -> tuple[int, int, Usd]:
        cost = _UNKNOWN_COST if self.estimate_usd is None else self.estimate_usd
        return self.shortfall, -self.score, cost

    def by_cost(self) -> tuple[int, Usd, int]:
        shortfall, loss, cost = self.by_utility()
        return shortfall, cost, loss

    def choice(self) -> Choice:
        agent = self.route.agent
        return Choice(
            route=self.route.name,
            model=self.route.model,
            effort=self.effort,
            effort_why=self.effort_why,
            max_output_tokens=self.max_output_tokens,
            estimate_usd=self.estimate_usd,
            hold_usd=self.hold_usd,
            quality=self.quality,
            score=self.score / SCORE_UNITS,
            billing=agent.billing if agent else None,
            ceiling=agent.ceiling if agent and agent.billing == "api" else None,
        )


@define
class Sheet:
    """The quotes for one package, best first, and the routes that cannot take it."""

    work: Work
    prompt: PromptSize
    floor: float
    quotes: list[Quote]
    rejected: list[tuple[Route, RejectionCode]]
    advice: Advice
    best: float
    """The quality that each quote's is a share of."""
    why: dict[str, str] = field(factory=dict)
    """By route, the reason for a rejection that its code does not give."""

    def reject(self, route: Route, code: RejectionCode, why: str) -> None:
        self.rejected.append((route, code))
        self.why[route.name] = why


def hold_for(
    route: Route, prompt_tokens_bound: int, max_output_tokens: int, ceiling_usd: Usd | None
) -> Usd | None:
    """The most that one call can cost, or None if nothing bounds it.

    A ceiling stands in for a missing price, and the caller's outranks the route's. The route's
    own also stands in for output that no limit covers, whose worst case is rarely approached.
    """
    if route.price is None:
        return route.ceiling_usd if ceiling_usd is None else ceiling_usd
    if route.extra_output_tokens and route.ceiling_usd:
        limited = route.price.worst_case(prompt_tokens_bound, max_output_tokens)
        return max(limited, route.ceiling_usd)
    most = max_output_tokens + route.extra_output_tokens
    return route.price.worst_case(prompt_tokens_bound, most)


def output_limit(route: Route, asked: int | None, prompt_tokens: int) -> int | None:
    """The output limit to send, or None if the call would not fit the context window."""
    most = route.max_output_tokens
    limit = min(asked, most) if asked and most else asked or most or DEFAULT_OUTPUT_TOKENS
    if route.context_tokens is None:
        return limit
    if not asked:
        # Some servers refuse a prompt and a limit that together overflow, and the prompt's size
        # is a guess, so leave it half as much room again.
        room = route.context_tokens - prompt_tokens * 3 // 2
        limit = min(limit, max(room, MIN_OUTPUT_TOKENS))
    return limit if prompt_tokens + limit <= route.context_tokens else None


def expected_output(work: Work, effort: str | None) -> int:
    return max(220, round(900 * work.output_scale * EFFORT_OUTPUT.get(effort or "", 1)))


def quote_routes(
    request: Request,
    work: Work,
    prompt: PromptSize,
    routes: Sequence[Route],
    constraints: Constraints,
    advisor: Advisor | None,
) -> Sheet:
    """Quote every route, or only the pinned one. The task's own limit is applied later."""
    advice = (advisor and advisor.advise(request, work, routes)) or _NO_ADVICE
    scorer = _Scorer(request, work, prompt, advice, routes)
    limited = constraints.limited or constraints.max_usd is not None
    sheet = Sheet(work, prompt, scorer.floor, [], [], advice, scorer.best)
    leeway = constraints.agents
    preference = request.billing or leeway.preference
    for route in routes:
        if work.pin is not None and route.name != work.pin:
            continue
        if objection := agents.objection(route, request, preference, pinned=bool(work.pin)):
            sheet.reject(route, *objection)
        elif route.unavailable is not None:
            sheet.rejected.append((route, "unavailable"))
        elif (limit := output_limit(route, request.max_output_tokens, prompt.estimate)) is None:
            sheet.rejected.append((route, "context"))
        elif route.agent:
            most = agents.hold_for(route, constraints.ceiling_usd, leeway, constraints.max_usd)
            sheet.quotes.append(scorer.quote(route, limit, most))
        else:
            hold = hold_for(route, prompt.bound, limit, constraints.ceiling_usd)
            if hold is None and limited:
                sheet.rejected.append((route, "unpriced"))
            else:
                sheet.quotes.append(scorer.quote(route, limit, hold))
    if advice.tradeoff and sheet.quotes:
        _trade_off(sheet.quotes, advice.tradeoff)
    elif _follows_hints(request):
        _dearest_first(sheet.quotes)
    sheet.quotes.sort(key=Quote.by_cost if request.cheapest else Quote.by_utility)
    _subscriptions_first(request, sheet)
    return sheet


def _follows_hints(request: Request) -> bool:
    """Whether a mere hint of quality outranks any saving."""
    return request.preset == "quality" and not request.cheapest


def _dearest_first(quotes: Sequence[Quote]) -> None:
    """With nothing known of any route's quality, price is the only hint of it."""
    costs = sorted({quote.typical_usd or ZERO for quote in quotes}, reverse=True)
    if len(costs) > 1 and all(quote.quality is None and not quote.hint for quote in quotes):
        places = {cost: place for place, cost in enumerate(costs)}
        for quote in quotes:
            quote.shortfall += places[quote.typical_usd or ZERO]
            quote.hint = "price" if quote.typical_usd else None


def _subscriptions_first(request: Request, sheet: Sheet) -> None:
    """Reorder the quotes. Only a quality that is known to be too low puts a subscription after."""
    covered = [quote for quote in sheet.quotes if quote.route.billing == "subscription"]
    if not covered:
        return
    for quote in covered:
        if quote.quality is None:
            quote.shortfall = 0
    sheet.quotes.sort(key=lambda quote: (quote.shortfall, quote not in covered))
    is_first = sheet.quotes[0] in covered
    if request.edit or request.mode == "team":
        _drop(sheet, [q for q in sheet.quotes if (q in covered) != is_first], _NOT_AUTOMATIC)
    else:
        _drop(sheet, [q for q in sheet.quotes if is_first and q.hold_usd is None], _UNPRICED)


def _drop(sheet: Sheet, quotes: list[Quote], why: str) -> None:
    for quote in quotes:
        sheet.quotes.remove(quote)
        sheet.reject(quote.route, "billing", why)


def _trade_off(quotes: Sequence[Quote], tradeoff: Tradeoff) -> None:
    """Add what each route's quality is worth, less its cost. An unknown cost is the dearest."""
    known = [None if quote.typical_usd is None else float(quote.typical_usd) for quote in quotes]
    dearest = max(filter(None, known), default=1.0)
    costs = [dearest if cost is None else cost for cost in known]
    shares = [UNKNOWN_QUALITY if quote.quality is None else quote.quality for quote in quotes]
    _, best_cost = min((-share, cost) for share, cost in zip(shares, costs, strict=True))
    for quote, share, cost in zip(quotes, shares, costs, strict=True):
        quote.score += round(SCORE_UNITS * tradeoff.value(share, cost, best_cost))


class _Scorer:
    """The utility of a route for one package. What all routes share is worked out once."""

    def __init__(
        self,
        request: Request,
        work: Work,
        prompt: PromptSize,
        advice: Advice,
        routes: Sequence[Route],
    ) -> None:
        self.floor = floor_for(work.basis, work.criticality, request.preset)
        self._weights = weights_for(work.basis, request.preset)
        if advice.tradeoff:
            self.floor = advice.tradeoff.floor
            self._weights = Weights(0, 0, SPEED_WEIGHT, 0, 0, 0)
        self._work = work
        self._asked_effort = request.effort
        self._follows_hints = _follows_hints(request)
        self._task = excerpt(request.task)
        self._prompt = prompt
        self._forecasts = advice.forecasts
        self._usages: dict[tuple[int, int], Usage] = {}
        self._input = max(80, prompt.estimate)
        usual = min(expected_output(work, None), request.max_output_tokens or DEFAULT_OUTPUT_TOKENS)
        self._yardstick = self._input + 5 * usual
        if advice.typical and advice.typical.output_tokens is not None:
            usual = min(advice.typical.output_tokens, request.max_output_tokens or MAX_TOKENS)
            self._yardstick = max(1, self._input_tokens(advice.typical) + 5 * usual)
        self.best = 1.0
        if advice.relative:
            known = [own for route in routes if (own := self._own_quality(route)) is not None]
            if len(known) == 1 < len(routes):
                known.append(ORDINARY_QUALITY)  # To be the only one tried is not to be the best.
            self.best = max(known, default=0) or 1.0

    def quote(self, route: Route, limit: int, hold: Usd | None) -> Quote:
        work, weights = self._work, self._weights
        forecast = self._forecasts.get(route.name, _NO_FORECAST)
        reasoning = effort_fit(self._asked_effort or forecast.effort or work.effort, route.efforts)
        effort, why = self._effort(route, forecast)
        estimate, thrift = self._cost(route, forecast, effort, limit)
        typical = estimate
        if route.price and not route.agent and forecast.mean_output_tokens is not None:
            usage = Usage(self._input_tokens(forecast), min(limit, forecast.mean_output_tokens))
            typical = route.price.cost(usage)
        quality = self._own_quality(route)
        if quality is not None:
            quality /= self.best
        guess = forecast.guess if quality is None else None
        ranked = UNKNOWN_QUALITY if quality is None else quality
        if guess is not None:
            ranked = guess
        short = self.floor - ranked if ranked < self.floor else 0.0
        specialty = forecast.category_score
        if specialty is None:
            specialty = specialty_fit(work.category, route.specialties)
        utility = (
            weights.quality * ranked
            + weights.cost * thrift
            + weights.latency * _speed(route, forecast, effort)
            + weights.specialty * specialty
            + weights.reasoning * reasoning
            - weights.risk * (0.2 if route.risk is None else route.risk)
            - work.criticality * short
        )
        if forecast.preference:
            utility += max(-MAX_PREFERENCE, min(MAX_PREFERENCE, forecast.preference))
        if guess is not None and not self._follows_hints:
            short = self.floor - UNKNOWN_QUALITY  # A guess moves utility alone.
        # The small allowance keeps a float's last digit from counting as a shortfall.
        shortfall = ceil(short * 1000 - 1e-6) if work.pin is None else 0
        score = round(utility * SCORE_UNITS)
        quote = Quote(route, effort, limit, estimate, hold, quality, shortfall, score, typical, why)
        if guess is not None:
            quote.hint = "record"
        return quote

    def _effort(self, route: Route, forecast: Forecast) -> tuple[str | None, tuple[str, ...]]:
        if not route.efforts:
            return None, ()
        suited = forecast.effort or (None if self._work.id == "answer" else self._work.effort)
        decision = decide_once(self._task, self._asked_effort, suited, route.efforts, route.effort)
        return decision.level, decision.codes

    def _own_quality(self, route: Route) -> float | None:
        learned = self._forecasts.get(route.name, _NO_FORECAST).quality
        return route.quality if learned is None else learned

    def _input_tokens(self, forecast: Forecast) -> int:
        usual = self._prompt.estimate + forecast.extra_input_tokens
        is_measured = forecast.mean_output_tokens is not None
        usual = usual if is_measured else self._input
        return min(self._prompt.bound, forecast.input_tokens or usual)

    def _cost(
        self, route: Route, forecast: Forecast, effort: str | None, limit: int
    ) -> tuple[Usd | None, float]:
        """The estimate, and its utility against one yardstick for the whole package.

        The yardstick is the usual size of this work at $1 in and $5 out a million. It is the
        same for every route, so one that is known to be wordy is scored as dearer.
        """
        if route.agent:  # Its prompt says little of how many calls it will make.
            return (ZERO, 1.0) if route.agent.billing == "subscription" else (None, 0.0)
        if route.price is None:
            return None, 0.0
        tokens = (
            self._input_tokens(forecast),
            min(limit, forecast.output_tokens or expected_output(self._work, effort)),
        )
        if (usage := self._usages.get(tokens)) is None:
            usage = self._usages[tokens] = Usage(*tokens)
        estimate = route.price.cost(usage)
        if estimate and forecast.billed_usd is not None:
            estimate = forecast.billed_usd
        return estimate, 1 / (1 + float(estimate) * 1e6 / self._yardstick)


def _speed(route: Route, forecast: Forecast, effort: str | None) -> float:
    if forecast.latency_ms is not None:
        return 1 / (1 + forecast.latency_ms / 10_000)
    delay = (0.5 if route.latency is None else route.latency) * EFFORT_LATENCY.get(effort or "", 1)
    return 1 - delay if delay < 1 else 0.0
