"""An agent's run: what it may hold, where it works, and what it leaves however it ends."""

from collections.abc import Awaitable, Callable
from typing import Any

from anyio.lowlevel import checkpoint
from attrs import evolve

from botledger.application import limits
from botledger.application.attempts import Ending, Flight
from botledger.application.log.session import Session
from botledger.application.running.run import Run, Services
from botledger.domain.bill import UNBILLED, bill_for
from botledger.domain.call import Call, Errand, Reply
from botledger.domain.coding import agents
from botledger.domain.coding.agents import Leeway
from botledger.domain.errors import Refused
from botledger.domain.money import Usd, add, subtract
from botledger.domain.route import Route


async def prepare(
    services: Services,
    run: Run,
    route: Route,
    folder: str | None,
    *,
    edit: bool,
    confirmed: Usd | None = None,
) -> Errand:
    """A ceiling shrinks to what is left of the task's limit, so that a retry can still run."""

    def ceiling(session: Session) -> Usd:
        terms, caps = run.terms, limits.caps(session, run.terms, run.id, limits.windows(session))
        own = (cap for cap in caps if cap.period == "task")
        left = next((subtract(c.limit, add(c.tally.spent, c.tally.unknown)) for c in own), None)
        standing = (limits.limits_of(session, scope) for scope in terms.scopes)
        leeway = Leeway(max_usd=terms.max_usd, default_usd=agents.default_ceiling(standing))
        most = confirmed or agents.hold_for(route, terms.ceiling_usd, leeway, None)
        return agents.within(most, left)

    agents.check_ready(route, edit=edit)
    if edit and folder:
        await services.editing.check(folder)
    most = await services.journal.read(ceiling) if route.billing == "api" else None
    return Errand(folder=folder, edit=edit, ceiling_usd=most, price=route.price)


async def carry_out(
    services: Services,
    run: Run,
    flight: Flight[Any],
    route: Route,
    call: Call,
    complete: Callable[[Call], Awaitable[Ending]],
) -> None:
    """Give the flight its ending or, if it is cancelled, whatever evidence there is."""
    errand, secrets = call.errand, services.table.secrets
    assert errand

    def on_stopped(reply: Reply) -> None:
        flight.stopped = secrets.mask(bill_for(reply, route))

    flight.stopped = UNBILLED  # Until the agent is started.
    try:
        if errand.edit and errand.folder:
            errand = evolve(errand, folder=await services.editing.enter(run.id, errand.folder))
            await checkpoint()
        flight.stopped = None
        ending = await complete(evolve(call, errand=evolve(errand, on_stopped=on_stopped)))
        if ending.cause in ("timeout", "deadline") and flight.stopped:
            ending = evolve(ending, outcome="failed", bill=flight.stopped)
        flight.ending = ending
    except Refused as refusal:  # Of the worktree: `complete` raises nothing.
        flight.ending = Ending("failed", "rejected", UNBILLED, error=secrets.describe(refusal))
    finally:
        if errand.edit:
            is_over = flight.ending.outcome != "unknown" if flight.ending else bool(flight.stopped)
            await services.editing.leave(run.id, has_stopped=is_over)
