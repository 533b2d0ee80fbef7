"""A Bot's tools for memory. Each is granted like any other, and those that write ask first."""

from functools import partial
from typing import Any

from botledger.application.bots import cards
from botledger.application.bots.toolbox import Invocation, LedgerTool, Wait
from botledger.application.ids import new_id
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.memory import pages, proposals, recalling
from botledger.application.ports.tool import ToolError
from botledger.domain.bots import memory, memory_proposal
from botledger.domain.bots.memory import MAIN, Author, Kind, Page
from botledger.domain.bots.memory_proposal import SUGGESTION, Proposed, Wording
from botledger.domain.errors import suggest
from botledger.domain.task import TASK
from botledger.domain.tool import ToolSpec


def _read(session: Session, invocation: Invocation) -> str:
    terms, asked = session.load(TASK, invocation.task).terms, invocation.arguments.get("name")
    if not asked:
        offers = recalling.offers(session, invocation.bot, terms)
        return "\n\n".join(offer.text for offer in offers) or "Nothing is remembered yet."
    name, known, found = memory.name_of(asked), set[str](), list[str]()
    for _, each, wording in recalling.accepted(session, invocation.bot, terms):
        known.add(wording.name)
        if wording.name == name:
            found.append(f"The {each.proposed.kind} {name}:\n{wording.text}")
    for address in recalling.addresses(session, invocation.bot, terms):
        known.update(index := pages.index(session, address))
        if name in index:
            text = pages.page_of(session, address, index[name]).text
            found.append(f"{recalling.title(address)}, {name}:\n{text}")
    if not found:
        raise ToolError(f"There is no topic or skill {name!r}. {suggest(name, known)}")
    return "\n\n".join(found)


def _remember(kind: Kind, session: Session, invocation: Invocation) -> str | Wait:
    terms, asked = session.load(TASK, invocation.task).terms, invocation.arguments
    has = recalling.addresses(session, invocation.bot, terms)
    address = next((a for a in has if (a.kind, a.tenant) == (kind, terms.tenant)), None)
    if address is None:
        raise ToolError("This conversation is not one of a group of yours.")
    entry, replaces = memory.tidy(asked["text"]), memory.tidy(asked.get("replaces", ""))
    pages.check_secrets(invocation.table, asked.get("topic", ""), entry, of_model=True)
    page = pages.read(session, address, memory.name_of(asked.get("topic") or MAIN))
    text = memory.amended(page.text, entry, replaces)
    if text == page.text:
        return "The memory already reads so."
    memory.check_size(page.topic, text)
    if wait := cards.approval(session, invocation):
        return wait
    by = Author(terms.actor, invocation.bot.id, invocation.task)
    pages.write(session, address, Page(page.topic, text, page.revision), by)
    return "Remembered."


def _propose(session: Session, invocation: Invocation) -> str:
    terms, asked, id = session.load(TASK, invocation.task).terms, invocation.arguments, new_id()
    pages.check_secrets(invocation.table, *asked.values(), of_model=True)
    name, purpose = memory.name_of(asked["name"], "Its name"), " ".join(asked["purpose"].split())
    wording, is_rule = Wording(name, purpose, memory.tidy(asked["text"])), asked["kind"] == "rule"
    folders = invocation.bot.bindings.folders if is_rule and not terms.project else ()
    proposed = Proposed(
        kind=asked["kind"],
        bot=invocation.bot.id,
        tenant=terms.tenant,
        task=invocation.task,
        wording=session.keep(memory_proposal.text_owner(id), wording),
        project=terms.project if is_rule else None,
        folder=folders[0] if folders else None,
    )
    earlier = proposals.standing(session, views.turn_key(invocation.bot.id, terms.tenant))
    pending = sum(each.state == "pending" for _, each, _ in earlier)
    session.create(SUGGESTION, id, memory_proposal.propose, proposed, wording, pending)
    return f"Proposed as {id}. It applies only if the owner accepts it."


def _spec(
    name: str, description: str, required: list[str], /, **texts: str | list[str]
) -> ToolSpec:
    """Every parameter is text: with its description, or with its choices."""
    properties: dict[str, Any] = {
        key: {"type": "string", "description" if isinstance(about, str) else "enum": about}
        for key, about in texts.items()
    }
    schema = {"type": "object", "properties": properties, "required": required}
    return ToolSpec(name, description, schema | {"additionalProperties": False})


def _remembering(name: str, kind: Kind, whose: str) -> LedgerTool:
    spec = _spec(
        name,
        f"Keep a lasting fact in {whose} memory, for later conversations.",
        ["text"],
        text="Markdown to add as a new line. With replaces, it may be empty.",
        topic="For detail that is seldom needed. Leave it out for the main note.",
        replaces="The exact passage to put it in place of.",
    )
    return LedgerTool(spec, partial(_remember, kind))


_READ = _spec(
    proposals.READ_TOOL,
    "Read a topic of memory, or a skill.",
    [],
    name="Leave it out for the main notes as they are now, with all the names.",
)
_PROPOSE = _spec(
    "propose",
    "Propose a skill (a procedure to use again) or a rule for this project to the owner.",
    ["kind", "name", "purpose", "text"],
    kind=["skill", "rule"],
    name="A few words.",
    purpose="One sentence on when it is of use.",
    text="All of it, in Markdown.",
)

MEMORY_TOOLS = (
    LedgerTool(_READ, _read),
    _remembering("remember", "bot", "your own"),
    _remembering("remember_for_group", "group", "your group's"),
    _remembering("remember_for_team", "team", "the whole team's"),
    LedgerTool(_PROPOSE, _propose),
)
