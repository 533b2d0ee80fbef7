"""Routines in the log: saving, finding, showing and deleting them."""

from datetime import datetime

from attrs import evolve, frozen

from botledger.application.computers import access
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.ports.computer import Input
from botledger.application.secrets import Secrets
from botledger.domain.bots import bot
from botledger.domain.bots.bot import BOT
from botledger.domain.computers import routine
from botledger.domain.computers.computer import Display
from botledger.domain.computers.routine import ROUTINE, Routine, Saved, Step
from botledger.domain.errors import BadInput, NotFound, WrongState, suggest
from botledger.domain.request import Terms

Steps = tuple[Step[Input], ...]


@frozen
class Draft:
    bot: str
    name: str
    computer: str
    display: Display
    terms: Terms


@frozen(kw_only=True)
class RoutineInfo:
    bot: str
    name: str
    computer: str
    display: Display
    steps: Steps | None
    """None once they were erased with their tenant."""
    tenant: str | None
    saved_at: datetime
    runs: int
    last_run: str | None


def prepare(session: Session, draft: Draft) -> Draft:
    """Refuse now what could not be saved later."""
    id = bot.id_of(draft.bot)
    if session.find(BOT, id) is None:
        raise NotFound(f"There is no Bot named {draft.bot}. See `botledger bot list`.")
    access.authorise(session, id, draft.computer, "desktop", writes=False)
    routine.check_free(session.find(ROUTINE, routine.id_of(id, draft.name)))
    return evolve(draft, bot=id, name=draft.name.lower())


def save(session: Session, draft: Draft, steps: Steps, secrets: Secrets) -> RoutineInfo:
    prepare(session, draft)
    typed = "".join(_characters(step.input) for step in steps if step.input)
    if secrets.mask(typed) != typed:
        raise BadInput(
            "The recording was not saved: a stored secret was typed in it. Record it again, and "
            "enter that with type_credential."
        )
    id = routine.id_of(draft.bot, draft.name)
    saved = Saved(
        bot=draft.bot,
        name=draft.name,
        computer=draft.computer,
        agent=access.named(session, draft.computer).paired.agent,
        display=draft.display,
        steps=len(steps),
        text=session.keep(id, steps),
        tenant=draft.terms.tenant,
        actor=draft.terms.actor,
    )
    return info(session, session.execute(ROUTINE, id, routine.save, saved))


def of_bot(session: Session, bot_id: str) -> list[Routine]:
    return [each for _, each in session.scan(views.ROUTINES, routine.prefix(bot_id))]


def among(known: list[Routine], bot_id: str, name: str) -> Routine:
    by_name = {each.saved.name: each for each in known}
    if found := by_name.get(str(name).lower()):
        return found
    raise NotFound(f"Bot {bot_id} has no routine {name!r:.70}. {suggest(str(name), by_name)}")


def info(session: Session, found: Routine) -> RoutineInfo:
    saved = found.saved
    return RoutineInfo(
        bot=saved.bot,
        name=saved.name,
        computer=saved.computer,
        display=saved.display,
        steps=session.text(found.id, saved.text, Steps),
        tenant=saved.tenant,
        saved_at=found.saved_at,
        runs=found.runs,
        last_run=found.last_run,
    )


def steps_of(session: Session, found: Routine) -> Steps:
    if (steps := session.text(found.id, found.saved.text, Steps)) is None:
        raise WrongState(f"The steps of {found.saved.name} were erased. Delete it and record anew.")
    return steps


def _characters(input: Input) -> str:
    is_typed = input.kind in ("key", "key_down") and len(input.key) == 1
    return input.key if is_typed else input.text
