"""Token counts, and what they cost."""

from decimal import Decimal
from typing import Any, Self

from attrs import evolve, field, fields, frozen

from botledger.domain.money import Usd, add, millionth, multiply, usd

MAX_TOKENS = 10**12


@frozen
class Usage:
    """Four disjoint counts. `output` includes reasoning."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, at its own rate."""

    def __attrs_post_init__(self) -> None:
        counts = self.input, self.output, self.cache_read, self.cache_write, self.cache_write_1h
        for count in counts:
            if type(count) is not int or not 0 <= count <= MAX_TOKENS:
                raise ValueError(f"A token count must be a whole number from 0, not {count!r}.")
        if self.cache_write_1h > self.cache_write:
            raise ValueError("One-hour cache writes are a part of cache_write, so cannot be more.")

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


@frozen
class Rates:
    """Dollars per million tokens. A cache rate that is missing is the input rate."""

    input: Usd
    output: Usd
    cache_read: Usd | None = None
    cache_write: Usd | None = None
    cache_write_1h: Usd | None = None

    def cost(self, usage: Usage) -> Usd:
        amount = add(multiply(self.input, usage.input), multiply(self.output, usage.output))
        if usage.cache_read or usage.cache_write:
            read, write, write_1h = self.cache_rates()
            amount = add(amount, multiply(read, usage.cache_read))
            amount = add(amount, multiply(write, usage.cache_write - usage.cache_write_1h))
            amount = add(amount, multiply(write_1h, usage.cache_write_1h))
        return millionth(amount)

    def worst_case(self, prompt_tokens: int, output_tokens: int) -> Usd:
        dearest = max(self.input, *self.cache_rates())
        return millionth(
            add(multiply(dearest, prompt_tokens), multiply(self.output, output_tokens))
        )

    def checked(self) -> Self:
        """The same with every rate exact, for a price that an adapter made. Raises BadInput."""
        exact: dict[str, Any] = {
            rate.name: usd(value, f"The {rate.name} rate")
            for rate in fields(Rates)
            if (value := getattr(self, rate.name)) is not None or rate.default is not None
        }
        if above := getattr(self, "above", None):
            exact["above"] = above.checked()
        return evolve(self, **exact)

    def with_cache_write(self, factor: Decimal) -> Self:
        """The same, with a missing cache-write rate taken as that many times the input rate."""
        filled: dict[str, Any] = {}
        if self.cache_write is None:
            filled["cache_write"] = multiply(self.input, factor)
        if above := getattr(self, "above", None):
            filled["above"] = above.with_cache_write(factor)
        return evolve(self, **filled)

    def cache_rates(self) -> tuple[Usd, Usd, Usd]:
        """For a read, a write and a one-hour write, with the missing ones filled in."""
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        return read, write, write if self.cache_write_1h is None else self.cache_write_1h


@frozen
class Tier(Rates):
    """The rates for every token of a call whose prompt is longer than `prompt_tokens`."""

    prompt_tokens: int = field(kw_only=True)


@frozen
class Price(Rates):
    """A model's rates, with its long-context tier if it has one."""

    above: Tier | None = None

    def rates_for(self, prompt_tokens: int) -> Rates:
        """The rates that apply to one call, as its receipt keeps them."""
        long = self.above and prompt_tokens > self.above.prompt_tokens
        r = self.above if self.above and long else self
        return Rates(r.input, r.output, r.cache_read, r.cache_write, r.cache_write_1h)

    def cost(self, usage: Usage) -> Usd:
        if self.above and usage.prompt > self.above.prompt_tokens:
            return self.above.cost(usage)
        return Rates.cost(self, usage)

    def worst_case(self, prompt_tokens: int, output_tokens: int) -> Usd:
        """The most that a call can cost, given upper bounds on its prompt and its output."""
        worst = Rates.worst_case(self, prompt_tokens, output_tokens)
        if self.above and prompt_tokens > self.above.prompt_tokens:
            return max(worst, self.above.worst_case(prompt_tokens, output_tokens))
        return worst

    @property
    def is_free(self) -> bool:
        return not self.worst_case(MAX_TOKENS, 1)


FREE = Price(Usd(0), Usd(0))
