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


def confirmation_codes(proposal: Proposal) -> tuple[ConfirmationCode, ...]:
    choices = [choice for package in proposal.packages for choice in package.choices]
    codes: tuple[ConfirmationCode, ...] = ()
    if any(choice.hold_usd != 0 for choice in choices):
        codes += ("spend",)
    if any(choice.estimate_usd is None for choice in choices):
        codes += ("unpriced",)
    if codes and any(package.relaxed for package in proposal.packages):
        codes += ("below-floor",)  # Worth a question only when the doubtful answer costs money.
    return codes


def confirmations(proposal: Proposal) -> tuple[Confirmation, ...]:
    packages, estimate = proposal.packages, proposal.estimate_usd
    about = "" if estimate is None else f"about {dollars(estimate)}, and "
    most = worst_case(packages)
    bound = "with no known bound" if most is None else f"at most {dollars(most)}"
    unpriced = {c.route: c for p in packages for c in p.choices if c.estimate_usd is None}
    relaxed = [package.id for package in packages if package.relaxed]
    texts = {
        "spend": f"Spend {about}{bound}.",
        "unpriced": f"No price is known for {', '.join(unpriced)}, so the cost may stay unknown.",
        "below-floor": f"No route meets the quality floor for {', '.join(relaxed)}.",
    }
    return tuple(Confirmation(code, texts[code]) for code in confirmation_codes(proposal))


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
