"""Where each configured route stands on one kind of task, given all that is known.

Quality has three layers, each shrunk towards the one below: the model's scores at this effort, its
scores at any effort and its reputation from other kinds, and its prior. Priors are first shifted
by how hard the kind has proved, so that an untried route gains nothing from having avoided it.
"""

from collections.abc import Sequence
from math import ceil

from attrs import evolve, frozen

from botledger.domain.evidence.fitting import Kind, Reputation
from botledger.domain.evidence.stats import ANY_EFFORT, MIN_SAMPLES, NOTHING, Cells, Stats
from botledger.domain.money import Usd, usd
from botledger.domain.pricing import Usage
from botledger.domain.route import Route
from botledger.domain.routing.objective import nearest_effort
from botledger.domain.routing.tradeoff import ORDINARY_QUALITY, Tradeoff
from botledger.domain.routing.work import Forecast

_NO_REPUTATION = Reputation(0, 0, 0)


@frozen
class Standing:
    forecast: Forecast
    strength: float
    usual_cost: float | None
    """Of a call with a prompt of this kind's usual size."""


@frozen
class Standings:
    routes: tuple[Standing, ...]
    scored: bool
    """Some route has enough scores here, so quality is learned."""


def rank(
    routes: Sequence[Route],
    priors: Sequence[float | None],
    kind: Kind,
    live: Cells,
    effort: str,
    tradeoff: Tradeoff | None,
) -> Standings:
    """`effort` is the level wanted. With a `tradeoff`, a level that has proved better wins."""
    records = [_Record(r, prior, kind, live) for r, prior in zip(routes, priors, strict=True)]
    scored = any(record.rows >= MIN_SAMPLES for record in records)
    shift = None
    if scored:
        # The 1 stands for a route that did as its prior says: one result may be the route's fault.
        shift = sum(r.trust * r.surprise for r in records) / (1 + sum(r.trust for r in records))
    return Standings(tuple(record.standing(effort, shift, tradeoff) for record in records), scored)


class _Record:
    """One route's evidence."""

    def __init__(self, route: Route, prior: float | None, kind: Kind, live: Cells) -> None:
        self._route, self._prior, self._kind = route, prior, kind
        self._base = ORDINARY_QUALITY if prior is None else prior
        self._efforts = dict(kind.cells.get(route.model, {}))
        for effort, stats in live.get(route.model, {}).items():
            self._efforts[effort] = self._efforts.get(effort, NOTHING) + stats
        self._reputation = known = kind.reputations.get(route.model, _NO_REPUTATION)
        self.rows = known.rows + sum(stats.scored for stats in self._efforts.values())
        self._score = known.rows * known.quality + sum(s.score for s in self._efforts.values())
        self.trust = self.rows / (self.rows + MIN_SAMPLES)
        self.surprise = self._score / self.rows - self._base if self.rows else 0.0

    def standing(self, wanted: str, shift: float | None, tradeoff: Tradeoff | None) -> Standing:
        tried = [
            self._at(level, shift, proved=True)
            for level in self._route.efforts or ()
            if self._efforts.get(level, NOTHING).scored >= MIN_SAMPLES
        ]
        if len(tried) < 2 or tradeoff is None:
            return self._at(nearest_effort(wanted, self._route.efforts), shift)
        best = max(tried, key=lambda standing: standing.forecast.quality or 0)

        def merit(standing: Standing) -> tuple[bool, float]:
            share = (standing.forecast.quality or 0) / (best.forecast.quality or 1)
            value = tradeoff.value(share, standing.usual_cost or 0, best.usual_cost or 0)
            return share >= tradeoff.floor, value

        return max(tried, key=merit)

    def _at(self, effort: str | None, shift: float | None, *, proved: bool = False) -> Standing:
        own = self._efforts.get(effort, NOTHING) if effort else NOTHING
        usage = own
        if not own.is_enough:
            usage += self._efforts.get(ANY_EFFORT, NOTHING)
        if not usage.is_enough:
            usage += self._kind.elsewhere.get(self._route.model, NOTHING)
        forecast = evolve(
            _resources(usage), quality=self._quality(own, shift), effort=effort if proved else None
        )
        cost = usual_cost(self._route, self._kind, forecast)
        return Standing(forecast, self._reputation.strength, cost)

    def _quality(self, own: Stats, shift: float | None) -> float | None:
        if shift is None or (self._prior is None and self.rows < MIN_SAMPLES):
            return self._prior
        others = self._score - own.score + MIN_SAMPLES * (self._base + shift)
        expected = others / (self.rows - own.scored + MIN_SAMPLES)
        weight = MIN_SAMPLES + min(self.rows - own.scored, MIN_SAMPLES)
        return bounded((own.score + weight * expected) / (own.scored + weight))


def usual_cost(route: Route, kind: Kind, forecast: Forecast) -> float | None:
    if route.price is None or forecast.mean_output_tokens is None:
        return None if forecast.billed_usd is None else float(forecast.billed_usd)
    prompt = kind.prompt_tokens + forecast.extra_input_tokens
    return float(route.price.cost(Usage(prompt, forecast.mean_output_tokens)))


def bounded(share: float) -> float:
    return 0.0 if share < 0 else 1.0 if share > 1 else round(share, 4)


def _resources(stats: Stats) -> Forecast:
    counted = stats.output.count >= MIN_SAMPLES
    extra = stats.extra_input // stats.measured if stats.measured >= MIN_SAMPLES else 0
    return Forecast(
        output_tokens=ceil(stats.output.p90) if counted else None,
        mean_output_tokens=ceil(stats.output.mean) if counted else None,
        extra_input_tokens=max(0, extra),
        latency_ms=stats.latency.p90 if stats.latency.count >= MIN_SAMPLES else None,
        billed_usd=None if counted else _mean_bill(stats),
    )


def _mean_bill(stats: Stats) -> Usd | None:
    if stats.billed < MIN_SAMPLES:
        return None
    return usd(round(float(stats.cost_usd) / stats.billed, 9))
