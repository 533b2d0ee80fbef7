"""What the ledger's own calls teach. It is all numbers, filed under a kind: never any text."""

from collections.abc import Mapping

from attrs import evolve, field, frozen

from botledger.domain.attempt import Attempt
from botledger.domain.evidence.stats import MIN_SAMPLES, Stats

MEMORY = 1024
"""At this many samples, all that came before loses half its weight. Models change."""


@frozen
class Editions:
    """How often each part of the evidence has changed, so that a reader reloads only that."""

    imports: int = 0
    ratings: int = 0
    kinds: dict[str, int] = field(factory=dict)


def learn(stats: Stats, old: Attempt, new: Attempt) -> Stats:
    """What an event of a planned call adds to its kind's statistics."""
    if new.ended and not old.ended:
        return _with_usage(stats, new)
    return _with_score(stats, _score(old), _score(new))


def learn_form(stats: Stats, old: Attempt, new: Attempt) -> Stats:
    """What it adds under `SCHEMAS`. A well-formed answer may be wrong, so that is no score."""
    return _with_score(stats, _form(old), _form(new))


def credit(tried: Mapping[str, Attempt], source: Attempt, score: float) -> dict[str, float]:
    """By Attempt, what follows from the score of the task's answer, which `source` gave.

    Answers that agreed share it. If they were right, those that they outvoted were wrong.
    """
    said = {id: each.checked.said for id, each in tried.items() if each.checked}
    own = next(id for id, each in tried.items() if each == source)
    same = [id for id in said if said[id] is not None and said[id] == said.get(own)]
    outvoted = [id for id in said if said[id] is not None] if len(same) > 1 and score == 1 else []
    return dict.fromkeys(outvoted, 0.0) | dict.fromkeys((own, *same), score)


def is_news(old: Stats, new: Stats) -> bool:
    """Usage reaches routing at every eighth more calls, since each edition costs a new ranking."""
    count = new.output.count
    is_round = count >= MIN_SAMPLES and count % (1 << count.bit_length() - 4) == 0
    return is_round or (old.scored, old.score) != (new.scored, new.score)


def _with_usage(stats: Stats, attempt: Attempt) -> Stats:
    """A cut answer shows its limit, and a last resort shows the hardest tasks: neither counts."""
    trial, usage = attempt.started.trial, attempt.ended and attempt.ended.bill.usage
    if attempt.outcome != "succeeded" or not (usage and usage.output and trial):
        return stats
    if trial.reach < 1 or attempt.ended_at is None:
        return stats
    output, latency = stats.output, stats.latency
    if output.count >= MEMORY:
        output, latency = output.halved(), latency.halved()
    taken_ms = max(0.0, (attempt.ended_at - attempt.started_at).total_seconds() * 1000)
    return evolve(stats, output=output.plus(usage.output), latency=latency.plus(round(taken_ms)))


def _with_score(stats: Stats, old: float | None, new: float | None) -> Stats:
    if new is None or new == old:
        return stats
    scored, score = stats.scored + (old is None), stats.score + new - (old or 0)
    if scored > MEMORY:
        scored, score = scored // 2, score * (scored // 2) / scored
    return evolve(stats, scored=scored, score=round(max(0.0, min(scored, score)), 4))


def _score(attempt: Attempt) -> float | None:
    """A route that is asked only when others fail is credited with the tasks that they passed."""
    score, checked, trial = attempt.score, attempt.checked, attempt.started.trial
    if score is None and checked and checked.by == "function":
        score = float(bool(checked.passed))
    return None if score is None or trial is None else 1 - trial.reach * (1 - score)


def _form(attempt: Attempt) -> float | None:
    fits = attempt.checked.well_formed if attempt.checked else None
    return None if fits is None else float(fits)
