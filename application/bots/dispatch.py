"""Choosing a Bot for a task and handing the task over, for the owner and for a Main Bot."""

import os
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from hashlib import sha256
from typing import Any, get_args

from attrs import evolve, frozen

from botledger.application import limits, results
from botledger.application.bots import beginning, roster
from botledger.application.bots.toolbox import Invocation, LedgerTool, Wait
from botledger.application.computers import access
from botledger.application.ids import new_id
from botledger.application.learning.knowledge import Knowledge
from botledger.application.log import codec, views
from botledger.application.log.session import Session
from botledger.application.ports.tool import ToolError
from botledger.application.results import Result
from botledger.application.routes import RouteTable
from botledger.domain import task
from botledger.domain.bots import delegation
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.conversation import Opened
from botledger.domain.bots.delegation import Candidate, Need, Ranking
from botledger.domain.computers import computer
from botledger.domain.computers.computer import Capability
from botledger.domain.errors import BadInput, NotFound, StalePreview
from botledger.domain.request import Message, Preset, Request, Terms
from botledger.domain.task import TASK
from botledger.domain.tool import ToolSpec

_LOOK_AGAIN = timedelta(hours=1)


@frozen(kw_only=True)
class BotPreview:
    """Which Bot would get a task, and why not each of the others."""

    request: Request
    terms: Terms
    need: Need
    ranking: Ranking
    basis: str
    """A digest of bindings and routes. Load and evidence matter only if they change the winner."""
    code: str
    """Save it before dispatching. It finds the submission, holds only ids and grants nothing."""

    @property
    def bot(self) -> str:
        """Raises NoRoute, with every reason, if no Bot is eligible."""
        return self.ranking.bot


def preview(
    knowledge: Knowledge,
    session: Session,
    table: RouteTable,
    request: Request,
    terms: Terms,
    need: Need,
) -> BotPreview:
    if need.bot is not None:
        need = evolve(need, bot=roster.named(session, need.bot).id)
    if need.computer is not None:
        need = evolve(need, computer=access.named(session, need.computer).name)
    elif need.capabilities:
        raise BadInput("Capabilities are those on one computer. Name the computer too.")
    quality = knowledge.read(session).qualities(request.task, tuple(table.routes.values()))
    bots = session.scan(views.BOTS)
    candidates = [_candidate(session, table, quality, each, need) for _, each in bots]
    ranking = delegation.rank(candidates, need, delegation.chain_of(terms))
    basis = [(each.bot.id, each.bot.version, each.route) for each in candidates]
    return BotPreview(
        request=request,
        terms=terms,
        need=need,
        ranking=ranking,
        basis=sha256(codec.encode(basis)).hexdigest(),
        code=os.urandom(16).hex(),
    )


def submit(
    knowledge: Knowledge, session: Session, table: RouteTable, id: str, shown: BotPreview
) -> Result:
    if earlier := session.get(views.KEYS, shown.code):
        return results.load(session, earlier)
    now = preview(knowledge, session, table, shown.request, shown.terms, shown.need)
    if (now.basis, now.bot) != (shown.basis, shown.bot):
        raise StalePreview("The Bots have changed since the preview was made. Make a new one.")
    _hand_over(session, id, shown.bot, shown.request, shown.terms, key=shown.code)
    return results.load(session, id)


def find(session: Session, code: str) -> Result:
    code = str(code).strip().lower()
    if len(code) != 32 or not code.isascii() or not code.isalnum():
        raise BadInput("That is not a submission code, which has 32 letters and digits.")
    if (id := session.get(views.KEYS, code)) is None:
        raise NotFound("No submission has that code now. One in flight may still arrive.")
    return results.load(session, id)


def _candidate(
    session: Session, table: RouteTable, quality: Mapping[str, float | None], found: Bot, need: Need
) -> Candidate:
    route = table.routes.get(found.bindings.route)
    route = route and roster.priced(route, found)
    caps = limits.caps(session, Terms(bot=found.id), "", limits.windows(session))
    spent = [cap for cap in caps if cap.scope == found.scope and cap.is_used_up]
    paid = not (route and route.price and route.price.is_free)
    if route and route.agent:
        paid = route.billing == "api"
    return Candidate(
        found,
        route,
        quality.get(found.bindings.route),
        session.get(views.OPEN_TURNS, found.id) or 0,
        f"Its {spent[0].period} limit is used up." if spent and paid else None,
        need.computer and access.fault(session, found, need.computer, need.capabilities),
    )


def _hand_over(
    session: Session, id: str, bot: str, request: Request, terms: Terms, **links: Any
) -> None:
    """In a side chat of its own, under that Bot's bindings and no others."""
    terms = evolve(terms, bot=bot, via=delegation.chain_of(terms))
    beginning.begin(session, id, Opened(bot, id, terms.tenant), request, terms, owner=None, **links)


# The tools of a Main Bot


def _route_task(knowledge: Knowledge, session: Session, invocation: Invocation) -> str:
    asked, parent = invocation.arguments, session.load(TASK, invocation.task)
    delegation.check_may_delegate(invocation.bot, parent.terms, len(parent.children))
    request = Request(messages=(Message("user", asked["task"]),))
    terms = evolve(
        parent.terms, root=parent.terms.root or invocation.task, deadline=parent.round.deadline
    )
    need = Need(
        asked.get("preset") or "balanced",
        tuple(asked.get("tools") or ()),
        bot=asked.get("bot") or None,
        computer=asked.get("computer") or None,
        capabilities=computer.capabilities(asked.get("capabilities") or ()),
    )
    ranking = preview(knowledge, session, invocation.table, request, terms, need).ranking
    if asked.get("preview"):
        return codec.encode(ranking).decode()
    _hand_over(session, id := new_id(), ranking.bot, request, terms, parent=invocation.task)
    session.execute(TASK, invocation.task, task.delegate, id)
    return codec.encode({"id": id, "bot": ranking.bot, "state": "queued"}).decode()


def _status(session: Session, invocation: Invocation) -> str | Wait:
    own = session.load(TASK, invocation.task)
    ids = [invocation.arguments["id"]] if invocation.arguments.get("id") else own.children
    for id in ids:
        child = session.find(TASK, id) if id.isalnum() else None
        parent = session.find(TASK, child.created.parent or id) if child else None
        if not parent or parent is child or parent.created.conversation != own.created.conversation:
            raise ToolError("You delegated no task with that id in this conversation.")
    found = [results.load(session, id) for id in ids]
    running = [each.id for each in found if each.ended_at is None and each.id in own.children]
    if running and invocation.arguments.get("wait", True):
        return Wait("tasks", session.now + _LOOK_AGAIN, f"It waits for {', '.join(running)}.")
    told = [{"id": r.id, "state": r.state, "answer": r.answer, "error": r.error} for r in found]
    return codec.encode(told).decode()


def _schema(required: list[str], **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def _is_main(found: Bot) -> bool:
    return found.bindings.main


_ROUTE_TASK = _schema(
    ["task"],
    task={"type": "string", "description": "All that the other Bot needs: it sees nothing else."},
    bot={"type": "string", "description": "A Bot's name. Leave it out to have the best chosen."},
    tools={"type": "array", "items": {"type": "string"}, "description": "Tools that it must have."},
    computer={"type": "string", "description": "A paired computer that it must be able to use."},
    capabilities={"type": "array", "items": {"type": "string", "enum": list(get_args(Capability))}},
    preset={"type": "string", "enum": list(get_args(Preset))},
    preview={"type": "boolean", "description": "Only show which Bots could take it."},
)
_STATUS = _schema(
    [],
    id={"type": "string", "description": "Leave it out for all that you delegated in this turn."},
    wait={"type": "boolean", "description": "Wait until they have ended. The default is true."},
)
_DELEGATE = "Hand a task to another Bot, and get its id at once."


def main_tools(knowledge: Knowledge) -> list[LedgerTool]:
    route_task, status = (
        partial(_route_task, knowledge),
        "Get the state and answers of delegated tasks.",
    )
    return [
        LedgerTool(ToolSpec("bot_route_task", _DELEGATE, _ROUTE_TASK), route_task, _is_main),
        LedgerTool(
            ToolSpec("bot_dispatch", "The same as bot_route_task.", _ROUTE_TASK),
            route_task,
            _is_main,
        ),
        LedgerTool(ToolSpec("bot_task_plan_status", status, _STATUS), _status, _is_main),
    ]
