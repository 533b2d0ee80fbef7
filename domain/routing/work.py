"""What the planner takes in: the work of one package, the limits, and advice from evidence."""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

from attrs import evolve, field, frozen

from botledger.domain.coding.agents import Leeway
from botledger.domain.money import Usd
from botledger.domain.proposal import Band, Stage
from botledger.domain.request import Request
from botledger.domain.route import Route
from botledger.domain.routing.objective import Basis
from botledger.domain.routing.panel import Panel
from botledger.domain.routing.sequence import Candidate
from botledger.domain.routing.tradeoff import Tradeoff

_USUAL = Leeway()


@frozen
class Constraints:
    limited: bool = False
    """Some spending limit applies, so every call needs a price or a ceiling."""
    max_usd: Usd | None = None
    """The limit for the whole task. The holds of all its packages must fit within it together."""
    ceiling_usd: Usd | None = None
    """What the caller accepts to hold for each call to a route that has no price."""
    check: Literal["format", "answer"] | None = None
    """What is checked, if a failed check escalates. In a team, only final packages do.

    A check of the answer catches a weak route's mistakes, so a plan may start below the floor.
    One of the format alone, such as a schema, does not.
    """
    agents: Leeway = _USUAL


def constraints_for(
    request: Request,
    limited: bool,
    max_usd: Usd | None,
    ceiling_usd: Usd | None,
    agents: Leeway = _USUAL,
) -> Constraints:
    if request.review or request.escalate or request.mode == "cascade":
        agents = evolve(agents, runs=2)
    if request.mode != "cascade" and not request.escalate:
        return Constraints(limited, max_usd, ceiling_usd, None, agents)
    # A function that comes only with the confirmation finds the more careful plan.
    check: Literal["format", "answer"] = "answer" if "check" in request.functions else "format"
    return Constraints(limited, max_usd, ceiling_usd, check, agents)


@frozen(kw_only=True)
class Work:
    """One package, before it has a route."""

    id: str
    text: str
    """What this package is about: the task, or its own part of the task."""
    category: str
    band: Band
    effort: str
    """The level that suits the work. Each route gets its nearest."""
    stage: Stage = "execution"
    criticality: float = 0.65
    output_scale: float = 1.0
    after: tuple[str, ...] = ()
    pin: str | None = None

    @property
    def basis(self) -> Basis:
        return "synthesis" if self.stage == "synthesis" else self.band


@frozen(kw_only=True)
class Forecast:
    """What evidence expects of one route for one package. None leaves the prior in place."""

    quality: float | None = None
    guess: float | None = None
    """Where an unknown quality ranks, by the model's record on other kinds. It is never shown."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """P90, like `input_tokens` and `latency_ms`. No stage or effort multiplier is applied."""
    latency_ms: float | None = None
    category_score: float | None = None
    """From 0 to 1. It replaces the guess from the route's declared specialties."""
    preference: float = 0.0
    """From ratings. It is clamped to 0.1 either way, and moves utility alone, never a floor."""
    effort: str | None = None
    """The level that these figures are for. It is used unless the caller named one."""
    mean_output_tokens: int | None = None
    extra_input_tokens: int = 0
    """What the provider has counted beyond our own estimate of a prompt."""
    billed_usd: Usd | None = None
    """The mean cost of a call, where evidence has costs but no tokens."""


@frozen
class Advice:
    forecasts: Mapping[str, Forecast]
    """By the route's name."""
    relative: bool = False
    """Quality is taken as a share of the best configured route's, for floors and utility."""
    digest: str | None = None
    """Identifies the evidence, for the preview to record."""
    tradeoff: Tradeoff | None = None
    """With `relative`: quality was measured, so this replaces the weights and the floor."""
    kind: str | None = None
    difficulty: float | None = None
    panel: Panel = field(factory=Panel)
    usual: Mapping[str, Candidate] = field(factory=dict)
    """Each measured route on this kind of task as a whole, rather than on this prompt."""
    typical: Forecast | None = None
    """The size of such a task on the routes that were measured."""


class Advisor(Protocol):
    """The way in for evidence. It is asked once for each package, and must be deterministic."""

    def advise(self, request: Request, work: Work, routes: Sequence[Route]) -> Advice | None: ...
