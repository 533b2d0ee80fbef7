"""Team mode: several packages, with routes that are chosen together."""

from collections.abc import Sequence

from attrs import evolve

from botledger.domain.errors import BadInput
from botledger.domain.money import ZERO, Usd, multiply, subtract, total
from botledger.domain.proposal import Proposal
from botledger.domain.request import Request
from botledger.domain.route import DEFAULT_OUTPUT_TOKENS, Route
from botledger.domain.routing.assignment import Option, assign
from botledger.domain.routing.cascade import escalating
from botledger.domain.routing.explain import no_route, over_limit, present
from botledger.domain.routing.graph import Graph, team_graph
from botledger.domain.routing.objective import HAND_OFF
from botledger.domain.routing.prompts import BYTES_PER_OUTPUT_TOKEN, PromptSize, prompt_size
from botledger.domain.routing.quotes import (
    SCORE_UNITS,
    Quote,
    Sheet,
    expected_output,
    quote_routes,
)
from botledger.domain.routing.reading import read
from botledger.domain.routing.review import with_reviewers
from botledger.domain.routing.work import Advisor, Constraints
from botledger.domain.team import sinks

_UNITS_PER_USD = 10**36
"""Makes any cost whole: a rate has at most 30 decimal places, and is for a million tokens."""


def plan_team(
    request: Request, routes: Sequence[Route], constraints: Constraints, advisor: Advisor | None
) -> Proposal:
    reading = read(request.task)
    graph = team_graph(request, reading)
    sharing = evolve(constraints.agents, runs=constraints.agents.runs * len(graph))
    constraints = evolve(constraints, agents=sharing)
    sheets = _quote_graph(request, graph, routes, constraints, advisor)
    chosen, gap = _choose(sheets, routes, constraints.max_usd, request.cheapest)
    rooms = _rooms(chosen, constraints.max_usd)
    picks = list(zip(sheets, chosen, rooms, strict=True))
    briefs = {work.id: brief for work, brief in graph}
    proposal = present(request, picks, reading.difficulty, briefs, gap)
    final = sinks(proposal.packages)
    if constraints.check:
        packages = tuple(
            escalating(package, *pick) if package.id in final else package
            for package, pick in zip(proposal.packages, picks, strict=True)
        )
        proposal = evolve(proposal, packages=packages)
    judged = [sheet for sheet in sheets if sheet.work.id in final]
    return with_reviewers(proposal, request, judged, routes, constraints, advisor)


def _quote_graph(
    request: Request,
    graph: Graph,
    routes: Sequence[Route],
    constraints: Constraints,
    advisor: Advisor | None,
) -> list[Sheet]:
    """Quote each package, with its dependencies' outputs in its prompt.

    An estimate assumes outputs of the usual size. A hold assumes that each dependency fills its
    output limit, at six bytes a token. That limit is the largest among the routes that could take
    the dependency, and at most the default unless the caller named one. The real hold is computed
    from the real prompt at dispatch, so an output longer than this can never break a limit.
    """
    depended_on = {name for work, _ in graph for name in work.after}
    if request.schema is not None and len(graph) - len(depended_on) > 1:
        raise BadInput("A schema needs one final step. Add a step that comes after the others.")
    outputs: dict[str, PromptSize] = {}
    sheets = []
    for work, brief in graph:
        own = prompt_size(request, brief, work.after, final=work.id not in depended_on)
        prompt = PromptSize(
            own.estimate + sum(outputs[name].estimate for name in work.after),
            own.bound + sum(outputs[name].bound for name in work.after),
        )
        sheet = quote_routes(request, work, prompt, routes, constraints, advisor)
        if not sheet.quotes:
            raise no_route(sheet)
        limit = max(quote.max_output_tokens for quote in sheet.quotes)
        limit = min(limit, request.max_output_tokens or DEFAULT_OUTPUT_TOKENS)
        usual = min(limit, expected_output(work, request.effort or work.effort))
        outputs[work.id] = PromptSize(usual, limit * BYTES_PER_OUTPUT_TOKEN)
        sheets.append(sheet)
    return sheets


def _choose(
    sheets: Sequence[Sheet], routes: Sequence[Route], max_usd: Usd | None, cheapest: bool
) -> tuple[list[Quote], float]:
    places = {sheet.work.id: place for place, sheet in enumerate(sheets)}
    found = assign(
        _options(sheets, routes, max_usd is not None),
        [(places[name], places[sheet.work.id]) for sheet in sheets for name in sheet.work.after],
        hand_off=round(HAND_OFF * SCORE_UNITS),
        budget=None if max_usd is None else _whole(max_usd),
        cheapest=cheapest,
    )
    if found is None:
        raise over_limit(sheets, max_usd or ZERO)
    chosen = [
        next(quote for quote in sheet.quotes if quote.route is routes[place])
        for sheet, place in zip(sheets, found.routes, strict=True)
    ]
    return chosen, found.gap / (_UNITS_PER_USD if cheapest else SCORE_UNITS)


def _options(sheets: Sequence[Sheet], routes: Sequence[Route], held: bool) -> list[list[Option]]:
    places = {route.name: place for place, route in enumerate(routes)}
    # An unknown cost is never zero: it ranks above any sum of known ones.
    dearest = total(max(quote.estimate_usd or ZERO for quote in each.quotes) for each in sheets)
    unknown = _whole(dearest) + 1
    return [
        [
            Option(
                places[quote.route.name],
                quote.shortfall,
                quote.score,
                unknown if quote.estimate_usd is None else _whole(quote.estimate_usd),
                _whole(quote.hold_usd) if held and quote.hold_usd else 0,
            )
            for quote in sheet.quotes
        ]
        for sheet in sheets
    ]


def _whole(amount: Usd) -> int:
    return int(multiply(amount, _UNITS_PER_USD))


def _rooms(chosen: Sequence[Quote], max_usd: Usd | None) -> list[Usd | None]:
    """The most that each package's fallback may hold, if the others keep their routes."""
    if max_usd is None:
        return [None] * len(chosen)
    holds = [quote.hold_usd or ZERO for quote in chosen]
    spare = subtract(max_usd, total(holds))
    return [total((hold, spare)) for hold in holds]
