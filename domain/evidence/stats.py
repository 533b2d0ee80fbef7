"""Sufficient statistics: they add up, so evidence can arrive one call at a time."""

from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from math import ceil, log2
from typing import Self

from attrs import field, frozen

from botledger.domain.evidence.rows import Outcome
from botledger.domain.money import ZERO, Usd, add, total

MIN_SAMPLES = 8
"""Fewer say nothing. A prior counts as this many."""

STEPS_PER_DOUBLING = 8
"""A quantile is the top of its bucket: never under the true one, and at most 9% over."""


@frozen
class Histogram:
    buckets: dict[int, int] = field(factory=dict)
    count: int = 0
    total: float = 0
    most: float = 0

    @classmethod
    def of(cls, samples: Iterable[float | None]) -> Self:
        known = [sample for sample in samples if sample is not None]
        buckets = Counter(map(_bucket, known))
        return cls(dict(buckets), len(known), float(sum(known)), float(max(known, default=0)))

    def __add__(self, other: "Histogram") -> "Histogram":
        if not (self.count and other.count):
            return self if self.count else other
        return Histogram(
            dict(Counter(self.buckets) + Counter(other.buckets)),
            self.count + other.count,
            self.total + other.total,
            max(self.most, other.most),
        )

    def plus(self, sample: float) -> "Histogram":
        bucket = _bucket(sample)
        buckets = self.buckets | {bucket: self.buckets.get(bucket, 0) + 1}
        return Histogram(buckets, self.count + 1, self.total + sample, max(self.most, sample))

    def halved(self) -> "Histogram":
        """Of half the weight, so that newer samples count for more."""
        buckets = {bucket: seen // 2 for bucket, seen in self.buckets.items() if seen > 1}
        count = sum(buckets.values())
        return Histogram(buckets, count, self.mean * count if count else 0, self.most)

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def p90(self) -> float:
        above = 0
        for bucket in sorted(self.buckets, reverse=True):
            above += self.buckets[bucket]
            if above > self.count / 10:
                return min(self.most, 2.0 ** (bucket / STEPS_PER_DOUBLING))
        return self.most


def _bucket(sample: float) -> int:
    return ceil(STEPS_PER_DOUBLING * log2(max(sample, 1)))


@frozen(kw_only=True)
class Stats:
    """What is known of one model, at one effort, on one kind of task."""

    scored: int = 0
    score: float = 0.0
    """The sum of the scores."""
    output: Histogram = Histogram()
    latency: Histogram = Histogram()
    measured: int = 0
    extra_input: int = 0
    """The sum, over the `measured` calls, of input tokens beyond routing's own estimate."""
    billed: int = 0
    cost_usd: Usd = ZERO

    @classmethod
    def of(cls, calls: Sequence[tuple[Outcome, int]]) -> Self:
        """From outcomes, each with routing's estimate of its prompt's tokens."""
        scores = [o.score for o, _ in calls if o.score is not None]
        extras = [o.input_tokens - guess for o, guess in calls if o.input_tokens and guess]
        costs = [o.cost_usd for o, _ in calls if o.cost_usd is not None]
        return cls(
            scored=len(scores),
            score=float(sum(scores)),
            output=Histogram.of(o.output_tokens for o, _ in calls),
            latency=Histogram.of(o.latency_ms for o, _ in calls),
            measured=len(extras),
            extra_input=sum(extras),
            billed=len(costs),
            cost_usd=total(costs),
        )

    @property
    def is_enough(self) -> bool:
        """To say what a call costs."""
        return max(self.output.count, self.billed) >= MIN_SAMPLES

    def __add__(self, other: "Stats") -> "Stats":
        if self is NOTHING or other is NOTHING:
            return other if self is NOTHING else self
        return Stats(
            scored=self.scored + other.scored,
            score=self.score + other.score,
            output=self.output + other.output,
            latency=self.latency + other.latency,
            measured=self.measured + other.measured,
            extra_input=self.extra_input + other.extra_input,
            billed=self.billed + other.billed,
            cost_usd=add(self.cost_usd, other.cost_usd),
        )


NOTHING = Stats()
ANY_EFFORT = ""
SCHEMAS = " schemas"
"""Stands where a tally has a kind, for how often answers fit their schema. No kind is named so."""

Cells = dict[str, dict[str, Stats]]
"""One kind's statistics by model, then by effort, which is `ANY_EFFORT` where none was named."""


@frozen
class Tally:
    """Evidence from the ledger's own calls, by kind. It holds no text, and needs no fitting."""

    kinds: dict[str, Cells] = field(factory=dict)
    digest: str = ""

    def add(self, kind: str, outcome: Outcome, prompt_tokens: int = 0) -> "Tally":
        """With one more outcome. A call's usage and its score may arrive separately."""
        cells = self.kinds.get(kind, {})
        efforts = cells.get(outcome.model, {})
        effort = outcome.effort or ANY_EFFORT
        stats = efforts.get(effort, NOTHING) + Stats.of([(outcome, prompt_tokens)])
        return Tally(
            self.kinds | {kind: cells | {outcome.model: efforts | {effort: stats}}},
            digest(self.digest, kind, outcome, prompt_tokens),
        )


def digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:32]
