"""The port through which a model is called."""

from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Protocol, Self

from attrs import evolve, field, frozen

from botledger.application.settings import RouteSettings
from botledger.domain.call import Call, Reply
from botledger.domain.effort.ladder import check_level
from botledger.domain.errors import BadInput
from botledger.domain.money import usd
from botledger.domain.pricing import MAX_TOKENS, Price
from botledger.domain.request import MAX_OUTPUT_TOKENS, MAX_TIMEOUT_S, check_name
from botledger.domain.route import Agent

OnText = Callable[[str], Awaitable[None]]


class Unbilled(Exception):
    """The provider provably did no work and charges nothing, so the hold is released.

    Any other exception from a provider means that the outcome and the cost are unknown. So does
    this one, once text has been passed on.
    """

    def __init__(
        self, message: str, *, retryable: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after


class OutcomeUnknown(Exception):
    """The request may have been served and billed, but no complete reply came back."""


@frozen(kw_only=True)
class ModelFacts:
    """What a provider knows about its route. The user's settings override each of these."""

    model: str | None = None
    """The default model, for a route that names none."""
    price: Price | None = None
    """The dearest list price that could apply: holds are computed from it."""
    context_tokens: int | None = None
    max_output_tokens: int | None = None
    extra_output_tokens: int = 0
    """The most output that can be billed beyond the output limit. Holds include it."""
    cache_write_factor: Decimal | None = None
    """A conversation's cache writes cost this times the input rate, if the price does not say."""
    efforts: tuple[str, ...] | None = None
    quality: float | None = None
    unavailable: str | None = None
    """Why it cannot be called now, and the remedy."""
    agent: Agent | None = None
    """Set by a provider that works by itself in a folder. Its calls carry an `Errand`."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Values to keep out of the log, out of error messages and out of prompts."""
    prepare_s: float = 0
    """How long `prepare` may take, if that is more than a call's timeout: a download, say."""

    def checked(self) -> Self:
        """The same with exact amounts. Raises BadInput: these figures become holds and events."""
        tier = self.price.above if self.price else None
        for name, value, least, most in (
            ("context_tokens", self.context_tokens, 1, MAX_TOKENS),
            ("max_output_tokens", self.max_output_tokens, 1, MAX_OUTPUT_TOKENS),
            ("extra_output_tokens", self.extra_output_tokens, 0, MAX_TOKENS),
            ("price.above.prompt_tokens", tier.prompt_tokens if tier else None, 1, MAX_TOKENS),
            ("quality", self.quality, 0, 1),
            ("prepare_s", self.prepare_s, 0, MAX_TIMEOUT_S),
        ):
            if value is not None and not least <= value <= most:
                raise BadInput(f"{name} must be from {least} to {most:,}, not {value}.")
        if self.model is not None:
            check_name(self.model, "model")
        for level in self.efforts or ():
            check_level(level, "An effort level")
        factor = self.cache_write_factor
        return evolve(
            self,
            price=self.price and self.price.checked(),
            cache_write_factor=None if factor is None else usd(factor, "cache_write_factor"),
        )


class Provider(Protocol):
    """Calls the model of one route. Subclass it and write `complete`; the rest is optional.

    One provider serves many calls at once, from any thread and any event loop, and across `fork`.
    """

    def __init__(self, settings: RouteSettings | None = None) -> None:
        """The class is its own factory: each route that names it makes one, from its settings."""
        return None

    async def complete(self, call: Call, on_text: OnText) -> Reply:
        """Send exactly one request, never retrying, and pass each piece of text on as it comes.

        Cancellation must end the request.

        An agent raises `Unbilled` if its run provably never reached a model, and `OutcomeUnknown`
        if its processes could not be ended. Any other failure is a `Reply` with a `fault`.
        Its `Reply.model` is set only if verified, so None there forbids a list price.
        """
        ...

    def describe(self) -> ModelFacts:
        """Called once, before the first plan. It must not use the network."""
        return ModelFacts()

    async def prepare(self) -> None:
        """Slow work that costs nothing, such as loading weights. Called before every hold."""
        return None

    async def aclose(self) -> None:
        """Release what this event loop has opened."""
        return None


ProviderFactory = Callable[[RouteSettings], Provider]
"""What a `botledger.providers` entry point names. It raises `BadInput` for bad settings."""
