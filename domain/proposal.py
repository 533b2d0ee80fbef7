"""What routing proposes for a request: the packages, and the routes for each, best first.

Packages hold ids, codes, numbers and configured names, so they go in the log as they are.
"""

from decimal import Decimal
from typing import Literal

from attrs import field, frozen

from botledger.domain.money import Usd, multiply, roughly, total_if_known
from botledger.domain.route import Billing, Ceiling

Stage = Literal["analysis", "execution", "verification", "synthesis"]
Band = Literal["simple", "balanced", "complex"]
RejectionCode = Literal[
    "unavailable",
    "context",
    "unpriced",
    "over-limit",
    "below-floor",
    "not-ready",
    "not-agent",
    "billing",
]


@frozen(kw_only=True)
class Choice:
    """One route, quoted for one package."""

    route: str
    model: str
    effort: str | None
    max_output_tokens: int
    estimate_usd: Usd | None
    hold_usd: Usd | None
    """The most that the call can cost. None: there is neither a price nor an accepted ceiling."""
    quality: float | None
    score: float
    effort_why: tuple[str, ...] = ()
    billing: Billing | None = None
    """None unless the route is an agent."""
    ceiling: Ceiling | None = None
    """How the hold binds an agent that is API-billed."""


@frozen
class Rejection:
    route: str
    code: RejectionCode


@frozen(kw_only=True)
class Package:
    id: str
    stage: Stage
    category: str
    band: Band
    floor: float
    choices: tuple[Choice, ...]
    """The chosen route, then the runners-up, which are also the only fallbacks.

    With `reach`, they are instead a sequence, to be asked in this order.
    """
    after: tuple[str, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    relaxed: bool = False
    """No route met the floor, so the best below it was taken."""
    kind: str | None = None
    """The kind of task that evidence took this for. Without one, `category` is the kind."""
    reach: tuple[float, ...] = ()
    """For a cascade or an escalation, the chance that each choice is asked."""
    reviewer: Choice | None = None
    """It judges an answer before that becomes the task's: once for each choice, at most."""

    @property
    def route(self) -> str:
        return self.choices[0].route

    @property
    def effort(self) -> str | None:
        return self.choices[0].effort

    @property
    def estimate_usd(self) -> Usd | None:
        if not (self.reach or self.reviewer):
            return self.choices[0].estimate_usd
        expected = total_if_known(
            None if choice.estimate_usd is None else multiply(choice.estimate_usd, Decimal(str(p)))
            for choice, p in self.expected_calls
        )
        return roughly(expected) if expected and any(0 < p < 1 for p in self.reach) else expected

    @property
    def expected_calls(self) -> list[tuple[Choice, float]]:
        """The calls that it plans, each with its chance of being made."""
        calls = list(zip(self.choices, self.reach or (1.0,), strict=False))
        return [*calls, (self.reviewer, 1.0)] if self.reviewer else calls

    @property
    def callable(self) -> tuple[Choice, ...]:
        """Every route that confirming it allows."""
        return (*self.choices, self.reviewer) if self.reviewer else self.choices

    @property
    def worst_case_usd(self) -> Usd | None:
        """The most that it can cost: on the dearest fallback, or with a whole sequence asked."""
        holds = [choice.hold_usd for choice in self.choices]
        if not self.reach and None not in holds:
            holds = [max(filter(None, holds), default=holds[0])]
        reviews = [self.reviewer.hold_usd] * len(holds) if self.reviewer else []
        return total_if_known(holds + reviews)

    @property
    def hold_usd(self) -> Usd | None:
        return self.choices[0].hold_usd


@frozen(kw_only=True)
class Proposal:
    packages: tuple[Package, ...]
    """In an order that puts each package after those that it depends on."""
    difficulty: float
    estimate_usd: Usd | None
    briefs: dict[str, str] = field(factory=dict)
    """Team mode: what each package is asked to do, by its id."""
    reasons: dict[str, str] = field(factory=dict)
    """For each rejected route, the cause and the remedy as a sentence."""
    unknowns: tuple[str, ...] = ()
    """What the plan had to do without, as sentences: a price, a quality, a context window."""
    gap: float = 0.0
    """The most by which a better assignment could beat this one. 0 means proven optimal."""
    evidence: str | None = None
    """The digest of the evidence that routing used, if any."""
    folder: str | None = None
    """Where its agents work, if it has any. None gives them an empty folder."""
    edit: bool = False
