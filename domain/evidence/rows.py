"""What evidence is made of: a task, and how each model did on it."""

from collections.abc import Iterable
from typing import Self

from attrs import frozen

from botledger.domain.evidence.features import Features, features
from botledger.domain.money import Usd
from botledger.domain.routing.reading import estimate_tokens, read


@frozen(kw_only=True)
class Outcome:
    """One call. Whatever was not recorded is None."""

    model: str
    effort: str | None = None
    score: float | None = None
    """From 0, wrong, to 1, right, by an objective check. Never a rating."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency_ms: float | None = None
    cost_usd: Usd | None = None
    answer: int | None = None
    """Outcomes of one row that gave the same answer have the same number, counted from 0."""


@frozen(kw_only=True)
class Row:
    """One task. Rows are independent, so any can be dropped and the rest fitted again."""

    kind: str
    """The category that the row came with, or else the one that routing gives its prompt."""
    outcomes: tuple[Outcome, ...]
    prompt_tokens: int = 0
    """Routing's own estimate of the prompt's size, or 0 if unknown."""
    features: Features = ()
    key: str = ""
    """The same for the same task in any file."""

    @classmethod
    def of(cls, prompt: str, outcomes: Iterable[Outcome], category: str | None = None) -> Self:
        return cls(
            kind=category or read(prompt).category,
            outcomes=tuple(outcomes),
            prompt_tokens=estimate_tokens(prompt),
            features=features(prompt),
        )

    @property
    def scores(self) -> dict[str, float]:
        return {o.model: o.score for o in self.outcomes if o.score is not None}
