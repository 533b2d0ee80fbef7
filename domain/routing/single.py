"""The whole task as one package: on the best route, or on several in turn."""

from collections.abc import Sequence

from botledger.domain.proposal import Proposal
from botledger.domain.request import Request
from botledger.domain.route import Route
from botledger.domain.routing.cascade import plan_cascade, plan_escalation
from botledger.domain.routing.explain import fits, no_route, over_limit, present
from botledger.domain.routing.objective import BAND_EFFORT
from botledger.domain.routing.prompts import prompt_size
from botledger.domain.routing.quotes import quote_routes
from botledger.domain.routing.reading import Reading, read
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
    if request.mode == "cascade" or (checked and sheet.advice.tradeoff):
        return plan_cascade(request, sheet, room, difficulty, checked=checked)
    if constraints.check:
        return plan_escalation(request, sheet, first, room, difficulty)
    return present(request, [(sheet, first, room)], difficulty, {})


def whole_task(request: Request, reading: Reading) -> Work:
    return Work(
        id="answer",
        text=request.task,
        category=reading.category,
        band=reading.band,
        effort=BAND_EFFORT[reading.band],
        pin=request.route,
    )
