"""Whether thinking less is worth the prompt cache that the change would lose."""

import math

from attrs import frozen

from botledger.domain.money import subtract
from botledger.domain.pricing import Price, Usage

STEPS_AHEAD = 10
"""How many more requests a lower level is expected to serve."""

_SAVED_PER_RUNG = 0.2


@frozen
class CacheStake:
    price: Price
    cached_tokens: int
    """The prefix that the next request would otherwise read from the cache."""
    output_tokens: int
    """Of a typical request at the present level."""

    @property
    def break_even_tokens(self) -> float:
        """The output tokens that cost as much as writing the prefix again."""
        written = self.price.cost(Usage(0, 0, cache_write=self.cached_tokens))
        lost = subtract(written, self.price.cost(Usage(0, 0, cache_read=self.cached_tokens)))
        rate = self.price.rates_for(self.cached_tokens).output
        return float(lost) * 1e6 / float(rate) if rate else math.inf if lost else 0.0

    def is_worth(self, rungs_down: int) -> bool:
        saved = STEPS_AHEAD * self.output_tokens * (1 - (1 - _SAVED_PER_RUNG) ** rungs_down)
        return self.break_even_tokens <= 0 or saved > self.break_even_tokens
