"""Erasing text. The log keeps its digests, so the chain is untouched, and gains who erased it."""

from collections.abc import Callable, Iterable, Sequence

from botledger.application import family, recovery
from botledger.application.agents import editing
from botledger.application.bots import roster
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain import book, task
from botledger.domain.book import BOOK, BOOK_ID
from botledger.domain.bots import bot, goal, memory_proposal, schedule
from botledger.domain.bots.conversation import CONVERSATION, conversation_id, summary_owner
from botledger.domain.bots.group import GROUP, Group
from botledger.domain.bots.schedule import SCHEDULE
from botledger.domain.errors import NotFound
from botledger.domain.task import TASK

Finder = Callable[[Session, str], Iterable[str]]


def _tasks_of(session: Session, tenant: str) -> Iterable[str]:
    return (id for id, found in session.scan(views.TASKS) if found.terms.tenant == tenant)


def _schedules_of(session: Session, tenant: str) -> Iterable[str]:
    return (schedule.text_owner(id) for id, of in session.scan(views.SCHEDULES_OF) if of == tenant)


def _delegated_by(session: Session, id: str) -> Iterable[str]:
    for each in family.with_descendants(session, id):
        task.check_forgettable(session.load(TASK, each), each)
        yield each


def _summaries_of(session: Session, id: str) -> Iterable[str]:
    turns = (session.load(TASK, each) for each in family.with_descendants(session, id))
    return _summaries(session, filter(None, (turn.created.conversation for turn in turns)))


def summaries_in(session: Session, group: Group) -> Iterable[str]:
    """Any member's summary may draw on any post."""
    return _summaries(session, (conversation_id(group.chat_of(each)) for each in group.heard))


def _summaries(session: Session, chats: Iterable[str]) -> Iterable[str]:
    """A running turn has its chat in memory, and would send it again, or summarise it."""
    for id in chats:
        chat = session.load(CONVERSATION, id)
        if chat.turn and (latest := session.load(TASK, chat.turn)).state == "running":
            task.check_forgettable(latest, chat.turn)
        if chat.segments > 1:
            yield summary_owner(id)


def _summaries_of_group(session: Session, id: str) -> Iterable[str]:
    group = session.load(TASK, id).terms.group
    return summaries_in(session, session.load(GROUP, group)) if group else ()


def _goals_of(session: Session, tenant: str) -> Iterable[str]:
    ids = (id for id, _ in session.scan(views.GROUPS))
    return (goal.text_owner(id) for id in ids if session.load(GROUP, id).tenant == tenant)


def _memories_of(session: Session, tenant: str) -> Iterable[str]:
    addresses = (found.last.address for _, found in session.scan(views.MEMORIES))
    return (address.owner for address in addresses if address.tenant == tenant)


def _routines_of(session: Session, tenant: str) -> Iterable[str]:
    return (id for id, found in session.scan(views.ROUTINES) if found.saved.tenant == tenant)


def _proposed_by(session: Session, id: str) -> Iterable[str]:
    for each in family.with_descendants(session, id):
        if (terms := session.load(TASK, each).terms).bot:
            made = session.scan(views.SUGGESTIONS, views.turn_key(terms.bot, terms.tenant))
            yield from (memory_proposal.text_owner(k) for k, s in made if s.proposed.task == each)


# A feature that keeps text under an id of its own adds a function here that finds those ids.

OF_TASK: tuple[Finder, ...] = (
    _delegated_by,
    _proposed_by,
    _summaries_of,
    _summaries_of_group,
)
"""Given a task's id: the other owners whose text goes with that task's."""
OF_TENANT: tuple[Finder, ...] = (
    _tasks_of,
    _memories_of,
    _goals_of,
    _schedules_of,
    _routines_of,
)
"""Given a tenant: the owners of its text."""


def owners_of_task(session: Session, id: str) -> list[str]:
    """`id` may also be a schedule's, or "bot:NAME" for every role that the Bot has had."""
    if str(id).startswith("bot:"):
        return [bot.text_owner(roster.named(session, id.removeprefix("bot:")).id)]
    if str(id).isalnum() and session.find(SCHEDULE, id) is not None:
        return [schedule.text_owner(id)]
    task.check_whole(family.named(session, id), id)
    return [id]


def owners_of_tenant(session: Session, tenant: str) -> list[str]:
    """This reads every task, so it is done outside the writer's lock."""
    if owners := [owner for find in OF_TENANT for owner in find(session, tenant)]:
        return owners
    raise NotFound(f"Nothing belongs to the tenant {tenant!r:.60}. Check its spelling.")


def forget(session: Session, named: Sequence[str], actor: str | None) -> tuple[str, ...]:
    recovery.recover(session)
    owners = dict.fromkeys(named)
    for id in named:
        if found := session.get(views.TASKS, id):
            task.check_forgettable(found, id)
            owners |= dict.fromkeys(owner for find in OF_TASK for owner in find(session, id))
    for owner in owners:
        editing.discard(session, owner, actor)
        session.execute(BOOK, BOOK_ID, book.forget, owner, actor)
        session.erase(owner)
    return tuple(owners)
