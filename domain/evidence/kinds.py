"""Which kind of task a prompt is, if it is like any that the evidence covers.

This is naive Bayes, with each kind's word frequencies smoothed towards those of all prompts. A
word then matters only to the kinds that used it, so the model is sparse and fits in one pass.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from math import exp, log, log1p, pow, sqrt
from operator import itemgetter

from attrs import field, frozen

from botledger.domain.evidence.features import Features

MAX_KINDS = 256
"""A kind's number is one byte."""
MAX_VOCABULARY = 50_000
SMOOTHING_WORDS = 500
STEPS_PER_NAT = 20
SHARPNESS = 1.5
"""Words are not independent, so n of them count as this many times the square root of n."""
MAX_MIXED = 3
MIN_SHARE = 0.05
ODD_ONE_IN = 300
"""A prompt is strange if it is less at home in a kind than all but so few of the kind's rows."""
LEEWAY = 0.7
"""But never if it has this share of the median's likeness: rows may all follow one template."""


@frozen
class Classifier:
    kinds: tuple[str, ...] = ()
    log_rows: tuple[float, ...] = ()
    word_cost: tuple[float, ...] = ()
    """What every word of a prompt costs each kind. Words that the kind uses earn it back."""
    min_likeness: tuple[float, ...] = ()
    """How well a kind must know a prompt's words, for the prompt to be of it."""
    postings: dict[str, bytes] = field(factory=dict)
    """For each word, in thirds: the kinds that use it, its weight in each, and how often."""

    def predict(self, words: Features, among: Collection[str]) -> dict[str, float]:
        """The likely kinds with their shares, likeliest first. Empty for a strange prompt."""
        found = [posting for posting in map(self.postings.get, words) if posting]
        earned = [0] * len(self.kinds)
        for posting in found:
            third = len(posting) // 3
            for number, weight in zip(posting, posting[third : 2 * third], strict=False):
                earned[number] += weight
        scale = SHARPNESS / sqrt(len(found) or 1)
        odds = [
            (scale * (earned[n] / STEPS_PER_NAT - len(found) * self.word_cost[n]) + rows, n)
            for n, rows in enumerate(self.log_rows)
            if self.kinds[n] in among
        ]
        ranked = sorted(odds, reverse=True)[:MAX_MIXED]
        if not any(self._is_like(number, found, len(words)) for _, number in ranked):
            return {}
        shares = {self.kinds[number]: exp(odd - ranked[0][0]) for odd, number in ranked}
        shares = {kind: share for kind, share in shares.items() if share >= MIN_SHARE}
        whole = sum(shares.values())
        return {kind: share / whole for kind, share in shares.items()}

    def _is_like(self, number: int, found: list[bytes], words: int) -> bool:
        steps = 0
        for posting in found:
            third = len(posting) // 3
            if (place := posting.find(number, 0, third)) >= 0:
                steps += posting[2 * third + place]
        return _likeness(steps, words) >= self.min_likeness[number]


def fit_classifier(prompts: Mapping[str, Sequence[Features]]) -> Classifier:
    """From each kind's prompts. Beyond `MAX_KINDS`, the rarest kinds are never predicted."""
    by_size = sorted(prompts, key=lambda kind: (-len(prompts[kind]), kind))
    kinds = [kind for kind in by_size[:MAX_KINDS] if prompts[kind]]
    counts = [Counter(word for words in prompts[kind] for word in words) for kind in kinds]
    overall = Counter[str]()
    for count in counts:
        overall.update(count)
    # A word seen once predicts little, and is the likeliest to be someone's name or secret.
    commonest = sorted(overall.items(), key=itemgetter(1), reverse=True)[:MAX_VOCABULARY]
    uses: dict[str, list[tuple[int, int, int]]] = {w: [] for w, seen in commonest if seen > 1}
    per_use = overall.total() / SMOOTHING_WORDS
    for number, count in enumerate(counts):
        for word, seen in count.items():
            if word in uses:
                uses[word].append((number, _steps(per_use * seen / overall[word]), _steps(seen)))
    # Each row is judged by the others alone, as a new prompt would be.
    by_others = (
        {w: _steps(seen - 1) for w, seen in count.items() if w in uses and overall[w] > 2}
        for count in counts
    )
    return Classifier(
        tuple(kinds),
        tuple(round(log(len(prompts[kind])), 4) for kind in kinds),
        tuple(round(log1p(count.total() / SMOOTHING_WORDS), 4) for count in counts),
        tuple(map(_min_likeness, (prompts[kind] for kind in kinds), by_others)),
        {word: bytes(chain(*zip(*used, strict=True))) for word, used in uses.items()},
    )


def _min_likeness(prompts: Sequence[Features], steps: Mapping[str, int]) -> float:
    own = sorted(_likeness(sum(steps.get(w, 0) for w in words), len(words)) for words in prompts)
    least = min(own[len(own) // ODD_ONE_IN], LEEWAY * own[len(own) // 2])
    return round(max(least, _steps(1)), 4)


def _likeness(steps: int, words: int) -> float:
    """A plain sum would favour any long prompt, and a mean any that is short and bland."""
    return steps / pow(words, 0.75)


def _steps(count: float) -> int:
    """A logarithm that fits in a byte."""
    return min(255, round(STEPS_PER_NAT * log1p(count)))
