"""The way in: check the names in a request, and hand it to the planner of its mode."""

from collections.abc import Callable, Sequence

from attrs import evolve

from botledger.domain.coding import agents
from botledger.domain.errors import BadInput
from botledger.domain.proposal import Proposal
from botledger.domain.request import Mode, Request, check_choice
from botledger.domain.route import Route
from botledger.domain.routing.single import plan_single
from botledger.domain.routing.team import plan_team
from botledger.domain.routing.work import Advisor, Constraints

Planner = Callable[[Request, Sequence[Route], Constraints, Advisor | None], Proposal]

_PLANNERS: dict[Mode, Planner] = {"single": plan_single, "team": plan_team, "cascade": plan_single}


def propose(
    request: Request,
    routes: Sequence[Route],
    constraints: Constraints,
    advisor: Advisor | None = None,
) -> Proposal:
    """Choose routes for a request. The same input always gives the same proposal.

    Raises UnknownPrice, BudgetExceeded or NoRoute when no plan is possible, and BadInput for an
    unknown name or a malformed graph.
    """
    check_choice(request.mode, tuple(_PLANNERS), "mode")
    if request.mode != "team" and (request.steps or request.pins):
        raise BadInput('Steps and pins describe a team. Add mode="team", or name one route.')
    for name in (request.route, *request.pins.values(), *(step.route for step in request.steps)):
        if name is not None:
            check_choice(name, tuple(route.name for route in routes), "route")
    proposal = _PLANNERS[request.mode](request, routes, constraints, advisor)
    folder = agents.folder_for(request, proposal, constraints.agents)
    return evolve(proposal, folder=folder, edit=request.edit) if folder else proposal
