"""A route: one model at one provider, with all that is known about it."""

from decimal import Decimal
from typing import Literal

from attrs import frozen

from botledger.domain.effort.settings import DEFAULTS, EffortSettings
from botledger.domain.money import Usd
from botledger.domain.pricing import Price

DEFAULT_OUTPUT_TOKENS = 4096
"""At $600 a million, the dearest listed output rate, a call then holds under half of a $5 day."""


Billing = Literal["api", "subscription"]
Ceiling = Literal["own-limit", "watched", "afterwards"]


@frozen(kw_only=True)
class Agent:
    """A route that works by itself in a folder, making many model calls: a coding CLI."""

    billing: Billing = "api"
    cannot_read: str | None = None
    """Why it is not ready for read-only work, or None."""
    cannot_edit: str | None = None
    """Why it is not ready to edit, or None."""
    ceiling: Ceiling = "afterwards"
    """How a ceiling binds it: by its own limit, by our stopping it, or not until it has ended."""


@frozen(kw_only=True)
class Route:
    """The user's settings laid over what the provider knows. None always means unknown."""

    name: str
    provider: str
    model: str
    price: Price | None = None
    price_source: Literal["settings", "provider"] = "settings"
    ceiling_usd: Usd | None = None
    """What the user accepts to hold for each call, where there is no price."""
    context_tokens: int | None = None
    max_output_tokens: int | None = None
    """The output limit that is sent when a task names none, and the most that a task can ask."""
    extra_output_tokens: int = 0
    """The most output that can be billed beyond that limit, where it does not cover reasoning."""
    cache_write_factor: Decimal | None = None
    """A conversation's cache writes cost this times the input rate, if the price does not say."""
    efforts: tuple[str, ...] | None = None
    effort: EffortSettings = DEFAULTS
    quality: float | None = None
    specialties: tuple[str, ...] = ()
    latency: float | None = None
    """From 0, instant, to 1, slowest."""
    risk: float | None = None
    unavailable: str | None = None
    """Why it cannot be called now, and the remedy: a missing key, say."""
    agent: Agent | None = None

    @property
    def billing(self) -> Billing | None:
        """None unless it is an agent."""
        return self.agent.billing if self.agent else None
