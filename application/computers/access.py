"""Whether a Bot may use a computer now, from the log alone."""

from collections.abc import Sequence

from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain import attempt
from botledger.domain.bots import bot
from botledger.domain.bots.bot import BOT, Bot
from botledger.domain.computers import computer
from botledger.domain.computers.computer import COMPUTER, Capability, Computer
from botledger.domain.errors import NotFound, Refused, suggest


def named(session: Session, name: str) -> Computer:
    if found := session.find(COMPUTER, computer.id_of(name)):
        return found
    known = [id for id, _ in session.scan(views.COMPUTERS)]
    advice = suggest(name, known) if known else "Pair one with `botledger computer add`."
    raise NotFound(f"There is no computer named {name}. {advice}")


def authorise(
    session: Session, bot_id: str, name: str, capability: Capability, *, writes: bool
) -> tuple[Computer, tuple[str, ...]]:
    """The computer, and the Bot's folders there. A blocked Bot may still look."""
    found, who = named(session, name), session.load(BOT, bot_id)
    bot.check_enabled(who)
    folders = computer.authorise(found, who.name, who.bindings.computers, [capability])
    if writes:
        computer.check_unblocked(found.name, who.name, unknown_tasks(session, found.name, bot_id))
    return found, folders


def fault(session: Session, who: Bot, name: str, wanted: Sequence[Capability]) -> str | None:
    """Why the Bot should not be given work on the computer."""
    try:
        computer.authorise(named(session, name), who.name, who.bindings.computers, wanted)
        computer.check_unblocked(name, who.name, unknown_tasks(session, name, who.id))
    except Refused as refusal:
        return str(refusal)
    return None


def unknown_attempts(session: Session, name: str) -> dict[str, attempt.Attempt]:
    route = computer.route(name, "")
    doubts = session.scan(views.IN_DOUBT)
    return {id: tried for id, tried in doubts if tried.started.route.startswith(route)}


def unknown_tasks(session: Session, name: str, bot_id: str) -> list[str]:
    doubts = unknown_attempts(session, name).items()
    return [attempt.task_of(id) for id, tried in doubts if tried.started.bot == bot_id]
