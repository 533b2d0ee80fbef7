"""Plan: what was previewed, and that somebody confirmed exactly that.

A plan holds no money. It is a ceiling: a call may go only to a route that the plan lists, and may
hold no more than the plan showed for it.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.coding import agents
from botledger.domain.errors import BadInput, StalePreview
from botledger.domain.money import Usd, dollars, total_if_known
from botledger.domain.proposal import Choice, Package, Proposal
from botledger.domain.request import Function, Mode, Preset, Request
from botledger.domain.route import Route

ConfirmationCode = Literal["spend", "unpriced", "below-floor", "ceiling", "api-fallback", "edit"]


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
    functions: tuple[Function, ...] = ()
    """Those of the caller's own that it was confirmed with."""
    folder: TextRef | None = None


@frozen
class Plan:
    confirmed: Confirmed
    confirmed_at: datetime


def worst_case(packages: tuple[Package, ...]) -> Usd | None:
    """The most that one go at the plan can cost, whichever fallbacks it takes."""
    return total_if_known(package.worst_case_usd for package in packages)


def check_functions(needed: Collection[Function], given: Collection[Function]) -> None:
    """A function cannot be stored, and a task must never go on without its check."""
    if missing := [f"{name}=" for name in needed if name not in given]:
        raise BadInput(
            f"This task needs its {' and '.join(missing)} function, which cannot be stored, so no "
            "worker can run it. Pass it to run, confirm or retry, or use a schema."
        )


def check_confirmable(request: Request, given: Collection[Function]) -> None:
    check_functions(request.functions, given)
    if "answer" in given and request.mode != "cascade":
        raise BadInput('answer= compares the replies of a cascade. Add mode="cascade".')
    is_judged = "check" in given or request.schema is not None or request.review
    if request.escalate and request.mode != "cascade" and not is_judged:
        raise BadInput("Only a failed check escalates. Give a schema, a check or a review.")


def confirmation_codes(proposal: Proposal) -> tuple[ConfirmationCode, ...]:
    choices = [choice for package in proposal.packages for choice in package.callable]
    codes: tuple[ConfirmationCode, ...] = ()
    if any(choice.hold_usd != 0 for choice in choices):
        codes += ("spend",)
    if any(_is_unpriced(choice) for choice in choices):
        codes += ("unpriced",)
    if codes and any(package.relaxed for package in proposal.packages):
        codes += ("below-floor",)  # Worth a question only when the doubtful answer costs money.
    if any(choice.billing for choice in choices):
        if any(choice.ceiling for choice in choices):
            codes += ("ceiling",)
        if agents.billed_fallbacks(proposal):
            codes += ("api-fallback",)
    return (*codes, "edit") if proposal.edit else codes


def _is_unpriced(choice: Choice) -> bool:
    """An agent has no estimate either, but its own item says what bounds it."""
    return choice.estimate_usd is None and choice.billing is None


def confirmations(proposal: Proposal) -> tuple[Confirmation, ...]:
    packages, estimate = proposal.packages, proposal.estimate_usd
    about = "" if estimate is None else f"about {dollars(estimate)}, and "
    most = worst_case(packages)
    bound = "with no known bound" if most is None else f"at most {dollars(most)}"
    unpriced = {c.route: c for p in packages for c in p.callable if _is_unpriced(c)}
    relaxed = [package.id for package in packages if package.relaxed]
    billed = (
        f"{c.route}, at up to {dollars(c.hold_usd)}" for c in agents.billed_fallbacks(proposal)
    )
    texts = {
        "spend": f"Spend {about}{bound}.",
        "unpriced": f"No price is known for {', '.join(unpriced)}, so the cost may stay unknown.",
        "below-floor": f"No route meets the quality floor for {', '.join(relaxed)}.",
        "ceiling": agents.ceiling_warning(c for p in packages for c in p.callable),
        "api-fallback": "If the subscription is used up or does not answer, the task goes on to "
        f"API billing: {'; '.join(dict.fromkeys(billed))}.",
        "edit": f"Let a coding CLI edit a worktree of {proposal.folder}. Your checkout changes "
        "only when you apply the diff. A worktree is not a sandbox: the tool runs as you, and "
        "can reach whatever you can.",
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
    if route.billing != choice.billing:
        raise StalePreview(
            f"Route {route.name} is no longer billed as it was when confirmed. Run the task anew."
        )
    if choice.hold_usd is not None and (hold is None or hold > choice.hold_usd):
        raise StalePreview(
            f"Route {route.name} was confirmed at up to {dollars(choice.hold_usd)} a call, and its "
            f"worst case is now {dollars(hold)}. Run the task anew."
        )


def evolve(_: None, event: Confirmed, at: datetime) -> Plan:
    return Plan(event, at)


PLAN = Aggregate("plan", Plan, evolve, {"plan.confirmed.v1": Confirmed})
