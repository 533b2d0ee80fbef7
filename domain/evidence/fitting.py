"""From rows to the compact value that routing reads. The same rows always give the same value."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, pstdev

from attrs import evolve, field, frozen

from botledger.domain.evidence.features import Features
from botledger.domain.evidence.kinds import MAX_KINDS, Classifier, fit_classifier
from botledger.domain.evidence.panels import build_panel, spread
from botledger.domain.evidence.regression import Weights, ridge, skill_and_ease
from botledger.domain.evidence.rows import Outcome, Row
from botledger.domain.evidence.stats import ANY_EFFORT, MIN_SAMPLES, NOTHING, Cells, Stats, digest
from botledger.domain.routing.panel import Panel

BORROWED_ROWS = 30
"""All that a model did on other kinds counts, on this one, as at most so many rows."""
MAX_LENDING_ROWS = 20_000
MAX_DEARNESS = 2.0
"""Either way, so that a preset still means much the same on every kind."""
CARRY_OVER = 0.5
"""The share of a model's lead on the known kinds that is expected of it on an unfamiliar one."""
DIFFICULTY_PENALTY = 3.0
STRETCH_PENALTY = 8.0


@frozen
class Reputation:
    """What a model's record on all kinds says of it on one kind."""

    quality: float
    rows: float
    strength: float
    """Standard deviations above the other models that were scored on this kind."""


@frozen(kw_only=True)
class Kind:
    cells: Cells = field(factory=dict)
    reputations: dict[str, Reputation] = field(factory=dict)
    difficulty: float | None = None
    """The share of attempts that failed."""
    prompt_tokens: int = 0
    """Of its mean prompt."""
    dearness: float = 1.0
    """What it costs a model, against that model's mean over all kinds."""
    elsewhere: dict[str, Stats] = field(factory=dict)
    """For each model with too few calls here to go by, its calls on all kinds."""
    panel: Panel = field(factory=Panel)


@frozen(kw_only=True)
class Fitted:
    """Plain data for msgspec. It holds words from the prompts, so store it as erasable text."""

    kinds: dict[str, Kind] = field(factory=dict)
    classifier: Classifier = field(factory=Classifier)
    difficulty: Weights = field(factory=dict)
    """How much harder than its kind a prompt is."""
    stretch: Weights = field(factory=dict)
    """How much more than is usual for its kind a prompt rewards a strong model."""
    leads: dict[str, float] = field(factory=dict)
    """By model, how far above its rivals it should score on a kind that none has tried."""
    rows: int = 0
    digest: str = ""


def fit(rows: Iterable[Row]) -> Fitted:
    by_kind = defaultdict[str, list[Row]](list)
    for row in rows:
        by_kind[row.kind].append(row)
    if not by_kind:
        return Fitted()
    every = [row for own in by_kind.values() for row in own]
    cells = {name: _cells(own) for name, own in by_kind.items()}
    reputations = _reputations(cells)
    overall = defaultdict[str, Stats](Stats)
    for models in cells.values():
        for model, efforts in models.items():
            overall[model] += efforts.get(ANY_EFFORT, NOTHING)
    classifier = fit_classifier(
        {name: [row.features for row in own if row.features] for name, own in by_kind.items()}
    )
    lenders = spread(every, MAX_LENDING_ROWS // max(1, min(len(by_kind), MAX_KINDS) // 20))
    kinds = {
        name: Kind(
            cells=cells[name],
            reputations=reputations[name],
            difficulty=_difficulty(own),
            prompt_tokens=round(fmean(row.prompt_tokens for row in own)),
            dearness=_dearness(cells[name], overall),
            elsewhere={
                model: overall[model]
                for model, efforts in cells[name].items()
                if not sum(efforts.values(), NOTHING).is_enough
            },
            panel=build_panel(own, lenders if name in classifier.kinds else ()),
        )
        for name, own in by_kind.items()
    }
    harder, stretched = _surprises(every, kinds)
    fitted = Fitted(
        kinds=kinds,
        classifier=classifier,
        difficulty=ridge(harder, classifier.postings, DIFFICULTY_PENALTY),
        stretch=ridge(stretched, classifier.postings, STRETCH_PENALTY),
        leads=_leads(cells),
        rows=len(every),
    )
    return evolve(fitted, digest=digest(fitted))


def _cells(rows: Sequence[Row]) -> Cells:
    """Each score is taken less its task's ease, so that any two models' sums compare fairly."""
    _, ease = skill_and_ease([row.scores for row in rows])
    calls = defaultdict[tuple[str, str], list[tuple[Outcome, int]]](list)
    luck = defaultdict[tuple[str, str], float](float)
    for row, row_ease in zip(rows, ease, strict=True):
        for outcome in row.outcomes:
            key = outcome.model, outcome.effort or ANY_EFFORT
            calls[key].append((outcome, row.prompt_tokens))
            luck[key] += row_ease if outcome.score is not None else 0
    cells: Cells = {}
    for (model, effort), own in calls.items():
        stats = Stats.of(own)
        score = round(stats.score - luck[model, effort], 4)
        cells.setdefault(model, {})[effort] = evolve(stats, score=score)
    return cells


def _reputations(cells: Mapping[str, Cells]) -> dict[str, dict[str, Reputation]]:
    """The same split once more, with kinds as the tasks."""
    counts: dict[str, dict[str, int]] = {name: {} for name in cells}
    means: dict[str, dict[str, float]] = {name: {} for name in cells}
    overall = defaultdict[str, int](int)
    for name, models in cells.items():
        for model, (scored, score) in _totals(models).items():
            counts[name][model] = scored
            means[name][model] = score / scored
            overall[model] += scored
    # A kind is listed once for every `BORROWED_ROWS` rows, so that small ones weigh less.
    skill, _ = skill_and_ease(
        [
            {model: mean for model, mean in means[name].items() if counts[name][model] > done}
            for name in cells
            for done in range(0, max(counts[name].values(), default=0), BORROWED_ROWS)
        ]
    )
    reputations: dict[str, dict[str, Reputation]] = {name: {} for name in cells}
    for name, scored_models in counts.items():
        if not scored_models:
            continue
        skills = [skill[model] for model in scored_models]
        middle, deviation = fmean(skills), pstdev(skills)
        ease = fmean([means[name][m] - skill[m] for m in scored_models], [*scored_models.values()])
        for model, scored in scored_models.items():
            reputations[name][model] = Reputation(
                round(skill[model] + ease, 4),
                min(BORROWED_ROWS, overall[model] - scored),
                round((skill[model] - middle) / deviation, 4) if deviation > 1e-6 else 0.0,
            )
    return reputations


def _leads(cells: Mapping[str, Cells]) -> dict[str, float]:
    """Models are compared only within a kind, so none gains from having had the easy kinds."""
    lead, rows = defaultdict[str, float](float), defaultdict[str, int](int)
    for models in cells.values():
        if len(scored := _totals(models)) > 1:
            usual = fmean(score / count for count, score in scored.values())
            for model, (count, score) in scored.items():
                lead[model] += score - count * usual
                rows[model] += count
    return {
        model: round(CARRY_OVER * lead[model] / (count + BORROWED_ROWS), 4)
        for model, count in rows.items()
        if count >= MIN_SAMPLES
    }


def _totals(models: Cells) -> dict[str, tuple[int, float]]:
    """Each scored model's number of scores and their sum, at all efforts."""
    return {
        model: (scored, sum(stats.score for stats in efforts.values()))
        for model, efforts in models.items()
        if (scored := sum(stats.scored for stats in efforts.values()))
    }


def _dearness(cells: Cells, overall: Mapping[str, Stats]) -> float:
    ratios = []
    for model, efforts in cells.items():
        own, usual = efforts.get(ANY_EFFORT, NOTHING), overall[model]
        if own.billed >= MIN_SAMPLES and usual.cost_usd:
            ratios.append(float(own.cost_usd) / own.billed / float(usual.cost_usd) * usual.billed)
        elif own.output.count >= MIN_SAMPLES and usual.output.total:
            ratios.append(own.output.mean / usual.output.mean)
    return round(max(1 / MAX_DEARNESS, min(MAX_DEARNESS, fmean(ratios or [1]))), 4)


def _difficulty(rows: Sequence[Row]) -> float | None:
    scores = [score for row in rows for score in row.scores.values()]
    return round(1 - fmean(scores), 4) if scores else None


Examples = list[tuple[Features, float]]


def _surprises(rows: Sequence[Row], kinds: Mapping[str, Kind]) -> tuple[Examples, Examples]:
    """What each row's kind does not explain: how hard it was, and how far strength mattered."""
    usual = {
        (name, model): sum(s.score for s in efforts.values())
        / sum(s.scored for s in efforts.values())
        for name, kind in kinds.items()
        for model, efforts in kind.cells.items()
        if model in kind.reputations
    }
    harder: Examples = []
    stretched: Examples = []
    for row in rows:
        gains = {model: score - usual[row.kind, model] for model, score in row.scores.items()}
        if not (gains and row.features):
            continue
        gain = fmean(gains.values())
        harder.append((row.features, -gain))
        if len(gains) > 1:
            known = kinds[row.kind].reputations
            stretch = fmean([(own - gain) * known[m].strength for m, own in gains.items()])
            stretched.append((row.features, stretch))
    return harder, stretched
