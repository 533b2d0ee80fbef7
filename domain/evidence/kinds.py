"""Which kind of task a prompt is, if it is like any that the evidence covers.

This is naive Bayes, with each kind's word frequencies smoothed towards those of all prompts. A
word then matters only to the kinds that used it, so the model is sparse and fits in one pass.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from math import exp, log, log1p, sqrt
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
FAMILIAR_MARGIN = 0.8
"""A prompt is familiar if its kind knows this much as many of its words as of its oddest row's."""


@frozen
class Classifier:
    kinds: tuple[str, ...] = ()
    log_rows: tuple[float, ...] = ()
    word_cost: tuple[float, ...] = ()
    """What every word of a prompt costs each kind. Words that the kind uses earn it back."""
    min_known: tuple[float, ...] = ()
    """The share of a prompt's words that a kind must have seen, for the prompt to be of it."""
    postings: dict[str, bytes] = field(factory=dict)
    """For each word, the numbers of the kinds that use it, then as many weights."""

    def predict(self, words: Features, among: Collection[str]) -> dict[str, float]:
        """The likely kinds with their shares, likeliest first. Empty for a strange prompt."""
        found = [posting for posting in map(self.postings.get, words) if posting]
        earned = [0] * len(self.kinds)
        for posting in found:
            for number, weight in zip(posting, posting[len(posting) // 2 :], strict=False):
                earned[number] += weight
        scale = SHARPNESS / sqrt(len(found) or 1)
        odds = [
            (scale * (earned[n] / STEPS_PER_NAT - len(found) * self.word_cost[n]) + rows, n)
            for n, rows in enumerate(self.log_rows)
            if self.kinds[n] in among
        ]
        ranked = sorted(odds, reverse=True)[:MAX_MIXED]
        if not any(self._knows(number, found, len(words)) for _, number in ranked):
            return {}
        shares = {self.kinds[number]: exp(odd - ranked[0][0]) for odd, number in ranked}
        shares = {kind: share for kind, share in shares.items() if share >= MIN_SHARE}
        whole = sum(shares.values())
        return {kind: share / whole for kind, share in shares.items()}

    def _knows(self, number: int, found: list[bytes], words: int) -> bool:
        known = sum(posting.find(number, 0, len(posting) // 2) >= 0 for posting in found)
        return known >= self.min_known[number] * words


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
    uses: dict[str, dict[int, int]] = {word: {} for word, seen in commonest if seen > 1}
    per_use = overall.total() / SMOOTHING_WORDS
    for number, count in enumerate(counts):
        for word, seen in count.items():
            if word in uses:
                nats = log1p(per_use * seen / overall[word])
                uses[word][number] = min(255, round(STEPS_PER_NAT * nats))
    return Classifier(
        tuple(kinds),
        tuple(round(log(len(prompts[kind])), 4) for kind in kinds),
        tuple(round(log1p(count.total() / SMOOTHING_WORDS), 4) for count in counts),
        tuple(_min_known(prompts[k], c, uses) for k, c in zip(kinds, counts, strict=True)),
        {word: bytes([*weights, *weights.values()]) for word, weights in uses.items()},
    )


def _min_known(prompts: Sequence[Features], count: Counter[str], kept: Collection[str]) -> float:
    """Each row is judged by the others alone, as a new prompt would be."""
    shared = {word for word, seen in count.items() if seen > 1 and word in kept}
    shares = sorted(len(shared.intersection(words)) / len(words) for words in prompts)
    oddest = shares[len(shares) // 50]  # Not the very oddest: files hold mistakes.
    return round(max(FAMILIAR_MARGIN * oddest, 1 / 3), 4)
