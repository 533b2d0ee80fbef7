"""The rules for routes that are agents: which may take a task, and what a run of one holds.

An agent makes its own model calls, so no prompt or output limit bounds what it costs. An
API-billed run holds a ceiling instead, and a subscription run holds no money at all.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal

from attrs import frozen

from botledger.domain.budget import Period
from botledger.domain.errors import BadInput, NoRoute
from botledger.domain.money import ZERO, Usd, dollars, multiply, shares, tidy
from botledger.domain.proposal import Choice, Proposal, RejectionCode
from botledger.domain.request import Preference, Request, Terms
from botledger.domain.route import Route

DEFAULT_CEILING_USD = Decimal(2)
DEFAULT_SHARE_OF_LIMIT = Decimal("0.25")
"""So that a small daily limit still has room for a run after something was spent."""

_STOPS = {
    "own-limit": "stops itself at {}, after the step that crosses it",
    "watched": "is stopped once it reports {}, after the step that crosses it",
    "afterwards": "holds {}, but says what it spent only at its end, so only the timeout stops it",
}


@frozen(kw_only=True)
class Leeway:
    """What planning must know about agents, beyond the request."""

    folder: str | None = None
    """Where an agent works if the request names no folder."""
    preference: Preference = "subscription-first"
    max_usd: Usd | None = None
    """The caller's own limit for the task. A standing limit only trims a ceiling."""
    default_usd: Usd = DEFAULT_CEILING_USD
    runs: int = 1
    """How many runs share the task's limit."""


def default_ceiling(limits: Iterable[Mapping[Period, Usd]]) -> Usd:
    """A limit of 0 is passed over: it must refuse the run, not make it look free."""
    windows = (each.get(period) for each in limits for period in ("daily", "monthly"))
    parts = (tidy(multiply(limit, DEFAULT_SHARE_OF_LIMIT)) for limit in windows if limit)
    return min((DEFAULT_CEILING_USD, *parts))


def hold_for(route: Route, asked: Usd | None, leeway: Leeway, task_limit: Usd | None) -> Usd:
    """The caller's ceiling, else the route's, else the caller's max_usd, else the default."""
    if route.billing == "subscription":
        return ZERO
    ceiling = asked or route.ceiling_usd or leeway.max_usd or leeway.default_usd
    return within(ceiling, task_limit and shares(task_limit, leeway.runs)[-1])


def within(ceiling: Usd, room: Usd | None) -> Usd:
    """Less room lowers a ceiling. With none, it stays, for admission to refuse."""
    return min(ceiling, room) if room and room > 0 else ceiling


def leeway_for(
    request: Request,
    terms: Terms,
    limits: Iterable[Mapping[Period, Usd]],
    folder: str | None,
    preference: Preference,
) -> Leeway:
    if request.edit and not (request.folder or folder):
        raise BadInput("Editing needs a folder. Pass folder=, such as the root of the repository.")
    return Leeway(
        folder=folder,
        preference=preference,
        max_usd=terms.max_usd,
        default_usd=default_ceiling(limits),
    )


def objection(
    route: Route, request: Request, preference: Preference, *, pinned: bool
) -> tuple[RejectionCode, str] | None:
    """Why the route may not take this work. A team may pin a step of plain text to any route."""
    if route.agent is None:
        if (request.edit or request.folder) and not (pinned and request.mode == "team"):
            needs = "edit files" if request.edit else "read a folder"
            return "not-agent", f"It is not a coding CLI, so it cannot {needs}."
    elif why := not_ready(route, edit=request.edit):
        return "not-ready", why
    if route.billing == "subscription":
        if preference == "api-only":
            return "billing", "It is a subscription, and billing is api-only."
    elif preference == "subscription-only":
        return "billing", "It is not a subscription, and billing is subscription-only."
    return None


def check_ready(route: Route, *, edit: bool) -> None:
    if why := not_ready(route, edit=edit):
        raise NoRoute(f"Route {route.name} is not ready for this work: {why}")


def not_ready(route: Route, *, edit: bool) -> str | None:
    why = route.agent and (route.agent.cannot_edit if edit else route.agent.cannot_read)
    return f"{why.rstrip('.')}." if why else None


def folder_for(request: Request, proposal: Proposal, leeway: Leeway) -> str | None:
    """Only a plan that may call an agent depends on a folder."""
    if any(choice.billing for package in proposal.packages for choice in package.callable):
        return request.folder or leeway.folder
    if request.edit or request.folder:
        raise NoRoute("No package goes to a coding CLI, so none could work in the folder. Pin one.")
    return None


def ceiling_warning(choices: Iterable[Choice]) -> str:
    runs = dict.fromkeys(
        f"{choice.route} {_STOPS[choice.ceiling].format(dollars(choice.hold_usd))}."
        for choice in choices
        if choice.ceiling
    )
    return f"A coding CLI's bound is weaker than an API call's. {' '.join(runs)}"


def billed_fallbacks(proposal: Proposal) -> list[Choice]:
    """The paid routes that a package goes on to when its subscription does not answer."""
    return [
        choice
        for package in proposal.packages
        if package.choices[0].billing == "subscription"
        for choice in package.choices
        if choice.hold_usd != 0
    ]
