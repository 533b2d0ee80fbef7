"""The whole task as one package: on the best route, or on several in turn."""

from collections.abc import Sequence

from attrs import evolve

from botledger.domain.proposal import Proposal
from botledger.domain.request import Request
from botledger.domain.route import Route
from botledger.domain.routing.cascade import escalating, plan_cascade
from botledger.domain.routing.explain import fits, no_route, over_limit, present
from botledger.domain.routing.objective import BAND_EFFORT
from botledger.domain.routing.prompts import prompt_size
from botledger.domain.routing.quotes import quote_routes
from botledger.domain.routing.reading import Reading, read
from botledger.domain.routing.review import with_reviewers
from botledger.domain.routing.work import Advisor, Constraints, Work


def plan_single(
    request: Request, routes: Sequence[Route], constraints: Constraints, advisor: Advisor | None
) -> Proposal:
    reading = read(request.task)
    work = whole_task(request, reading)
    sheet = quote_routes(request, work, prompt_size(request), routes, constraints, advisor)
    room = constraints.max_usd
    first = next((quote for quote in sheet.quotes if fits(quote, room)), None)
    if first is None:
        raise over_limit([sheet], room) if sheet.quotes and room is not None else no_route(sheet)
    difficulty = reading.difficulty if sheet.advice.difficulty is None else sheet.advice.difficulty
    checked = constraints.check == "answer"
    if request.mode == "cascade" or (checked and sheet.advice.tradeoff and not work.pin):
        proposal = plan_cascade(request, sheet, room, difficulty, checked=checked)
    else:
        proposal = present(request, [(sheet, first, room)], difficulty, {})
        if constraints.check:  # A named route is where it starts.
            free = evolve(work, pin=None)
            every = quote_routes(request, free, sheet.prompt, routes, constraints, advisor)
            package = escalating(proposal.packages[0], every, first, room)
            note = () if package.reach else (f"No route is better than {package.route}.",)
            proposal = evolve(proposal, packages=(package,), unknowns=proposal.unknowns + note)
    return with_reviewers(proposal, request, [sheet], routes, constraints, advisor)


def whole_task(request: Request, reading: Reading) -> Work:
    return Work(
        id="answer",
        text=request.task,
        category=reading.category,
        band=reading.band,
        effort=BAND_EFFORT[reading.band],
        pin=request.route,
    )
