"""Plan: what was previewed, and that somebody confirmed exactly that.

A plan holds no money. It is a ceiling: a call may go only to a route that the plan lists, and may
hold no more than the plan showed for it.
"""

from datetime import datetime
from typing import Literal

from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.errors import StalePreview
from botledger.domain.money import Usd, dollars, total_if_known
from botledger.domain.proposal import Choice, Package, Proposal
from botledger.domain.request import Mode, Preset
from botledger.domain.route import Route

ConfirmationCode = Literal["spend", "unpriced", "below-floor"]


@frozen
class Confirmation:
    """Something that a person should know before saying yes."""

    code: ConfirmationCode
    text: str


@frozen(kw_only=True)
class Confirmed:
    preview: str
    """The digest of the preview."""
    mode: Mode
    preset: Preset
    packages: tuple[Package, ...]
    estimate_usd: Usd | None
    accepted: tuple[ConfirmationCode, ...]
    actor: str | None
    evidence: str | None
    gap: float
    briefs: TextRef | None


@frozen
class Plan:
    confirmed: Confirmed
    confirmed_at: datetime


def worst_case(packages: tuple[Package, ...]) -> Usd | None:
    """The most that one go at the plan can cost, whichever fallbacks it takes."""
    return total_if_known(_dearest(package.choices) for package in packages)


def _dearest(choices: tuple[Choice, ...]) -> Usd | None:
    holds = [choice.hold_usd for choice in choices if choice.hold_usd is not None]
    return max(holds) if len(holds) == len(choices) else None


def confirmations(proposal: Proposal) -> tuple[Confirmation, ...]:
    items = []
    if most := worst_case(proposal.packages):
        about = "" if proposal.estimate_usd is None else f"about {dollars(proposal.estimate_usd)}, "
        items.append(Confirmation("spend", f"Spend {about}at most {dollars(most)}."))
    choices = [choice for package in proposal.packages for choice in package.choices]
    for route in dict.fromkeys(c.route for c in choices if c.estimate_usd is None):
        text = f"Route {route} has no price, so what it costs may stay unknown."
        items.append(Confirmation("unpriced", text))
    for package in proposal.packages:
        if package.relaxed:
            text = f"No route meets the quality floor of {package.floor:.2f} for {package.id}."
            items.append(Confirmation("below-floor", text))
    return tuple(items)


def confirm(_: None, confirmed: Confirmed) -> list[Confirmed]:
    return [confirmed]


def authorise(choice: Choice, route: Route, hold: Usd | None) -> None:
    """Raise unless this call is still within what the plan showed."""
    if route.model != choice.model:
        raise StalePreview(
            f"Route {route.name} was confirmed with {choice.model}, and now has {route.model}. "
            "Run the task anew."
        )
    if choice.hold_usd is not None and (hold is None or hold > choice.hold_usd):
        raise StalePreview(
            f"Route {route.name} was confirmed at up to {dollars(choice.hold_usd)} a call, and its "
            f"worst case is now {dollars(hold)}. Run the task anew."
        )


def evolve(_: None, event: Confirmed, at: datetime) -> Plan:
    return Plan(event, at)


PLAN = Aggregate("plan", Plan, evolve, {"plan.confirmed.v1": Confirmed})
