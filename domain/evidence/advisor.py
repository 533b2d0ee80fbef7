"""All the evidence at one moment, as routing asks for it."""

from collections.abc import Mapping, Sequence
from math import inf
from statistics import fmean, median_low
from typing import NamedTuple

from attrs import evolve, field, frozen

from botledger.domain.evidence.features import Features, features
from botledger.domain.evidence.fitting import Fitted, Kind
from botledger.domain.evidence.leaderboard import Leaderboard, built_in
from botledger.domain.evidence.regression import predict
from botledger.domain.evidence.standings import Standings, bounded, rank, usual_cost
from botledger.domain.evidence.stats import MIN_SAMPLES, NOTHING, SCHEMAS, Cells, Tally, digest
from botledger.domain.request import Message, Request
from botledger.domain.route import Route
from botledger.domain.routing.objective import UNKNOWN_QUALITY, nearest_effort
from botledger.domain.routing.panel import MIN_ROWS
from botledger.domain.routing.reading import read
from botledger.domain.routing.sequence import Candidate
from botledger.domain.routing.single import whole_task
from botledger.domain.routing.tradeoff import ORDINARY_QUALITY, PRESETS
from botledger.domain.routing.work import Advice, Forecast, Work

MAX_REMEMBERED = 4096
RELIABLE = 0.9
"""A route that fits this share of its schemas is not marked down for the rest."""

_NO_KIND = Kind()
_NO_CELLS: Cells = {}
_NO_FORECAST = Forecast()


class _Ranked(NamedTuple):
    sources: tuple[object, ...]
    standings: Standings
    forecasts: dict[str, Forecast]
    usual: dict[str, Candidate]
    typical: Forecast | None


@frozen(kw_only=True)
class Evidence:
    """An `Advisor`. Replace a part with `attrs.evolve`, which keeps what is still worked out."""

    fitted: Fitted = field(factory=Fitted)
    tally: Tally = field(factory=Tally)
    leaderboard: Leaderboard = field(factory=built_in)
    preferences: Mapping[tuple[str, str], float] = field(factory=dict)
    """By route name and routing's category, from `ratings.preferences`."""
    _memo: dict[object, _Ranked] = field(factory=dict, eq=False, repr=False)

    def advise(self, request: Request, work: Work, routes: Sequence[Route]) -> Advice | None:
        words = features(work.text) if self.fitted.rows else ()
        likely = self._likely_kinds(words, routes) if words else {}
        mixture = likely or {work.category: 1.0}
        key = tuple(routes), work.category, request.effort, work.effort, request.preset
        ranked = {kind: self._rank(kind, key, request, work, routes) for kind in mixture}
        kind, top = next(iter(ranked.items()))
        forecasts, difficulty = top.forecasts, None
        if likely and top.standings.scored:
            scored = {k: share for k, share in likely.items() if ranked[k].standings.scored}
            parts = [(ranked[k].standings, share) for k, share in scored.items()]
            forecasts = _blend(routes, forecasts, parts, predict(self.fitted.stretch, words))
            difficulty = self._difficulty(scored, predict(self.fitted.difficulty, words))
        if request.schema is not None:
            forecasts = forecasts | self._malformed(routes, forecasts)
        liked = self._liked(routes, work.category)
        if not (forecasts or liked or likely):
            return None
        for name, preference in liked.items():
            forecast = evolve(forecasts.get(name, _NO_FORECAST), preference=preference)
            forecasts = forecasts | {name: forecast}
        learned = self.fitted.kinds.get(kind, _NO_KIND)
        tradeoff = PRESETS[request.preset].for_kind(learned.dearness)
        return Advice(
            forecasts,
            relative=top.standings.scored,
            digest=digest(self.fitted.digest, self.tally.digest, self.leaderboard.digest, liked),
            tradeoff=tradeoff if top.standings.scored else None,
            kind=kind,
            difficulty=difficulty,
            panel=learned.panel,
            usual=top.usual,
            typical=top.typical,
        )

    def qualities(self, task: str, routes: Sequence[Route]) -> dict[str, float | None]:
        """By route, the chance of doing this task well. None is unknown."""
        request = Request(messages=(Message("user", task),))
        advice = self.advise(request, whole_task(request, read(task)), routes)
        learned = {name: f.quality for name, f in advice.forecasts.items()} if advice else {}
        return {r.name: r.quality if (q := learned.get(r.name)) is None else q for r in routes}

    def _likely_kinds(self, words: Features, routes: Sequence[Route]) -> dict[str, float]:
        """Likeliest first. Of two that fit, the one that tried more of the routes says more."""
        models, kinds = {route.model for route in routes}, self.fitted.kinds
        covered = {name for name, kind in kinds.items() if not models.isdisjoint(kind.cells)}
        shares = self.fitted.classifier.predict(words, covered) if covered else {}
        weights = {k: share * len(models & kinds[k].cells.keys()) for k, share in shares.items()}
        whole = sum(weights.values())
        return {k: weights[k] / whole for k in sorted(weights, key=lambda k: -weights[k])}

    def _rank(
        self, name: str, key: object, request: Request, work: Work, routes: Sequence[Route]
    ) -> _Ranked:
        kind, live = self.fitted.kinds.get(name, _NO_KIND), self.tally.kinds.get(name, _NO_CELLS)
        sources = self.fitted, live, self.leaderboard
        known = self._memo.get((name, key))
        if known and all(old is new for old, new in zip(known.sources, sources, strict=True)):
            return known
        effort = request.effort or work.effort
        listed = [
            self.leaderboard.quality(r.model, nearest_effort(effort, r.efforts), work.category)
            for r in routes
        ]
        priors = _priors(routes, listed, kind, live)
        tradeoff = None if request.effort else PRESETS[request.preset]
        standings = rank(routes, priors, kind, live, effort, tradeoff)
        typical = _typical([standing.forecast for standing in standings.routes])
        guesses = {} if standings.scored else _guesses(routes, priors, self.fitted.leads)
        ranked = _Ranked(sources, standings, {}, {}, typical)
        for route, standing, score in zip(routes, standings.routes, listed, strict=True):
            forecast = _like_its_peers(route, standing.forecast, typical)
            if route.quality is None and work.category not in route.specialties:
                forecast = evolve(forecast, category_score=score)
            if route.name in guesses:
                forecast = evolve(forecast, guess=guesses[route.name])
            if standings.scored or forecast != Forecast(quality=route.quality):
                ranked.forecasts[route.name] = forecast
            # Only an import knows the size of a usual prompt.
            if kind is not _NO_KIND and (usual := usual_cost(route, kind, forecast)) is not None:
                cost = usual if route.price else inf
                ranked.usual[route.name] = Candidate(
                    route.name, route.model, forecast.quality, cost
                )
        if len(self._memo) >= MAX_REMEMBERED:
            self._memo.clear()
        self._memo[name, key] = ranked
        return ranked

    def _difficulty(self, mixture: Mapping[str, float], surprise: float) -> float | None:
        known = [
            (usual, share)
            for kind, share in mixture.items()
            if (usual := self.fitted.kinds[kind].difficulty) is not None
        ]
        if not known:
            return None
        return bounded(sum(d * s for d, s in known) / sum(s for _, s in known) + surprise)

    def _malformed(
        self, routes: Sequence[Route], forecasts: Mapping[str, Forecast]
    ) -> dict[str, Forecast]:
        """A route that often misses a schema is so much the worse for a task that has one."""
        marked = {}
        for route in routes:
            seen = sum(
                self.tally.kinds.get(SCHEMAS, _NO_CELLS).get(route.model, {}).values(), NOTHING
            )
            if seen.scored >= MIN_SAMPLES and seen.score < RELIABLE * seen.scored:
                forecast = forecasts.get(route.name, _NO_FORECAST)
                quality = forecast.quality or route.quality or ORDINARY_QUALITY
                fitting = (seen.score + MIN_SAMPLES) / (seen.scored + MIN_SAMPLES)
                marked[route.name] = evolve(forecast, quality=bounded(quality * fitting))
        return marked

    def _liked(self, routes: Sequence[Route], category: str) -> dict[str, float]:
        if not self.preferences:
            return {}
        return {r.name: p for r in routes if (p := self.preferences.get((r.name, category)))}


def _priors(
    routes: Sequence[Route], listed: Sequence[float | None], kind: Kind, live: Cells
) -> list[float | None]:
    """A general leaderboard cannot vouch for an untried route against those proved on a kind."""
    is_proved = any(_scores(kind.cells, route) >= MIN_ROWS for route in routes)
    priors = []
    for route, score in zip(routes, listed, strict=True):
        is_untried = is_proved and not (_scores(kind.cells, route) or _scores(live, route))
        priors.append(route.quality if route.quality is not None or is_untried else score)
    return priors


def _guesses(
    routes: Sequence[Route], priors: Sequence[float | None], leads: Mapping[str, float]
) -> dict[str, float]:
    """Place each route that has no prior by its overall record, among those that have one."""
    tried = [
        (route, prior, leads[route.model])
        for route, prior in zip(routes, priors, strict=True)
        if route.model in leads
    ]
    if len({route.model for route, _, _ in tried}) < 2:
        return {}
    rated = [prior - lead for _, prior, lead in tried if prior is not None]
    level = fmean(rated or [UNKNOWN_QUALITY - lead for _, _, lead in tried])
    return {route.name: bounded(level + lead) for route, prior, lead in tried if prior is None}


def _scores(cells: Cells, route: Route) -> int:
    return sum(stats.scored for stats in cells.get(route.model, {}).values())


def _typical(forecasts: Sequence[Forecast]) -> Forecast | None:
    counted = [forecast for forecast in forecasts if forecast.output_tokens is not None]
    timed = [forecast.latency_ms for forecast in forecasts if forecast.latency_ms is not None]
    if not (counted or timed):
        return None
    usual = sorted(counted, key=lambda f: f.mean_output_tokens or 0)[len(counted) // 2 :]
    latency = median_low(timed) if timed else None
    return evolve(usual[0] if usual else _NO_FORECAST, latency_ms=latency)


def _like_its_peers(route: Route, own: Forecast, typical: Forecast | None) -> Forecast:
    """Were guesses compared with measurements, a route would gain or lose merely by being used."""
    if typical is None:
        return own
    if own.output_tokens is None and own.billed_usd is None:
        own = evolve(
            own,
            output_tokens=typical.output_tokens,
            mean_output_tokens=typical.mean_output_tokens,
            extra_input_tokens=typical.extra_input_tokens,
        )
    if own.latency_ms is None and route.latency is None:
        own = evolve(own, latency_ms=typical.latency_ms)
    return own


def _blend(
    routes: Sequence[Route],
    forecasts: Mapping[str, Forecast],
    parts: Sequence[tuple[Standings, float]],
    stretch: float,
) -> dict[str, Forecast]:
    """Each route's quality on this very prompt: over its likely kinds, and by its words."""
    blended = dict(forecasts)
    for place, route in enumerate(routes):
        if forecasts[route.name].quality is None:
            continue  # Its record on a less likely kind says little of this prompt.
        quality = weight = 0.0
        for standings, share in parts:
            standing = standings.routes[place]
            if standing.forecast.quality is not None:
                quality += share * (standing.forecast.quality + stretch * standing.strength)
                weight += share
        if weight:
            blended[route.name] = evolve(forecasts[route.name], quality=bounded(quality / weight))
    return blended
