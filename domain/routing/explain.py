"""From quotes to a proposal that a person can read, or to a refusal with its remedy."""

from collections.abc import Sequence

from botledger.domain.errors import BudgetExceeded, NoRoute, Refused, UnknownPrice
from botledger.domain.money import ZERO, Usd, dollars, total, total_if_known
from botledger.domain.proposal import Package, Proposal, Rejection, RejectionCode
from botledger.domain.request import Request
from botledger.domain.route import Route
from botledger.domain.routing.quotes import Quote, Sheet

MAX_CHOICES = 4
_MAX_REASONS = 8
_HINTS = {
    None: "",
    "record": " It was ranked by its record on other kinds of task.",
    "price": " A dearer route was taken to be better.",
}


def present(
    request: Request,
    picks: Sequence[tuple[Sheet, Quote, Usd | None]],
    difficulty: float,
    briefs: dict[str, str],
    gap: float = 0.0,
) -> Proposal:
    """Each pick is a package's quotes, the chosen one, and the most that its hold may be."""
    packages = []
    reasons: dict[str, str] = {}
    unknowns: list[str] = []
    evidence = None
    for sheet, chosen, room in picks:
        packages.append(_package(sheet, chosen, room, reasons))
        unknowns += _unknowns(request, chosen)
        evidence = evidence or sheet.advice.digest
    return Proposal(
        packages=tuple(packages),
        difficulty=difficulty,
        estimate_usd=total_if_known([package.estimate_usd for package in packages]),
        briefs=briefs,
        reasons=reasons,
        unknowns=tuple(dict.fromkeys(unknowns)),
        gap=gap,
        evidence=evidence,
    )


def fits(quote: Quote, room: Usd | None) -> bool:
    return room is None or (quote.hold_usd is not None and quote.hold_usd <= room)


def no_route(sheet: Sheet) -> Refused:
    """Why nothing can take a package. A missing price comes first: it is the easiest to mend."""
    if not sheet.rejected:
        return NoRoute("No route is configured. Add one under [routes] in botledger.toml.")
    for route, code in sheet.rejected:
        if code == "unpriced":
            return UnknownPrice(f"Route {route.name}: {_reason(sheet, route, code)}")
    listed = [f"{route.name}: {_reason(sheet, route, code)}" for route, code in sheet.rejected]
    if len(listed) > _MAX_REASONS:
        listed[_MAX_REASONS:] = [f"And {len(listed) - _MAX_REASONS} more."]
    what = "the task" if sheet.work.id == "answer" else f"package {sheet.work.id}"
    return NoRoute(f"No route can take {what}. {' '.join(listed)}")


def over_limit(sheets: Sequence[Sheet], max_usd: Usd) -> BudgetExceeded:
    """Say that no plan fits, and name the one that comes nearest."""
    cheapest = [min(sheet.quotes, key=lambda quote: quote.hold_usd or ZERO) for sheet in sheets]
    needed = dollars(total(quote.hold_usd or ZERO for quote in cheapest))
    names = ", ".join(dict.fromkeys(quote.route.name for quote in cheapest))
    return BudgetExceeded(
        f"Task limit {dollars(max_usd)}: no plan fits. The cheapest, on {names}, may cost "
        f"{needed}. Raise max_usd to that, or lower max_output_tokens."
    )


def _package(sheet: Sheet, chosen: Quote, room: Usd | None, reasons: dict[str, str]) -> Package:
    choices = [chosen.choice()]
    rejections = []
    for route, code in sheet.rejected:
        rejections.append(Rejection(route.name, code))
        if route.name not in reasons:
            reasons[route.name] = _reason(sheet, route, code)
    for quote in sheet.quotes:
        if quote is chosen:
            continue
        if not fits(quote, room):
            code = "over-limit"
        elif quote.shortfall and quote.quality is not None and not chosen.shortfall:
            code = "below-floor"
        else:
            if len(choices) < MAX_CHOICES:
                choices.append(quote.choice())
            continue
        rejections.append(Rejection(quote.route.name, code))
        if quote.route.name not in reasons:
            reasons[quote.route.name] = _passed_over(sheet, quote, code, room)
    work = sheet.work
    return Package(
        id=work.id,
        stage=work.stage,
        category=work.category,
        band=work.band,
        floor=sheet.floor,
        choices=tuple(choices),
        after=work.after,
        rejections=tuple(rejections),
        relaxed=chosen.shortfall > 0 and chosen.quality is not None,
        kind=sheet.advice.kind,
    )


def _reason(sheet: Sheet, route: Route, code: RejectionCode) -> str:
    if why := sheet.why.get(route.name):
        return why
    if code == "context":
        return (
            f"Its context window of {route.context_tokens:,} tokens cannot hold a prompt of about "
            f"{sheet.prompt.estimate:,} and the answer. Shorten the task, lower "
            "max_output_tokens, or use a larger model."
        )
    if code == "unpriced":
        return (
            f"A spending limit applies, and {route.model} has no known price. Set "
            f"routes.{route.name}.price, or accept a ceiling for each call with ceiling_usd."
        )
    return f"{(route.unavailable or '').rstrip('.')}."


def _passed_over(sheet: Sheet, quote: Quote, code: RejectionCode, room: Usd | None) -> str:
    if code == "over-limit":
        return (
            f"A call may cost {dollars(quote.hold_usd)}, and the task's limit leaves "
            f"{dollars(room)}. Raise max_usd, or lower max_output_tokens."
        )
    return (
        f"Its quality, {quote.quality:.4g}, is below the floor of {sheet.floor}. "
        "Name the route to use it anyway."
    )


def _unknowns(request: Request, chosen: Quote) -> list[str]:
    route = chosen.route
    unknowns = []
    if route.billing == "subscription":
        unknowns.append(f"{route.name} draws on a subscription, by tokens that cannot be foreseen.")
    elif route.agent:
        unknowns.append(f"{route.name} makes as many calls as it needs, so there is no estimate.")
    elif route.price is None:
        unknowns.append(f"The price of {route.name} is unknown, so there is no estimate.")
    if chosen.quality is None:
        hint = _HINTS[chosen.hint]
        unknowns.append(f"The quality of {route.name} is unknown, so no floor was checked.{hint}")
    if route.context_tokens is None and not route.agent:
        unknowns.append(f"The context window of {route.name} is unknown, so it was not checked.")
    if request.effort is not None and chosen.effort != request.effort:
        unknowns.append(
            f"{route.name} does not declare effort {request.effort}, so "
            f"{chosen.effort or 'no level'} is sent."
        )
    if (request.max_output_tokens or 0) > chosen.max_output_tokens:
        unknowns.append(
            f"{route.name} allows {chosen.max_output_tokens:,} output tokens, "
            f"not {request.max_output_tokens:,}."
        )
    return unknowns
