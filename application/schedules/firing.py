"""Making the tasks of the schedules that are due."""

from itertools import islice

from attrs import evolve

from botledger.application import family
from botledger.application.bots import beginning
from botledger.application.groups import floor
from botledger.application.ids import new_id
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.schedules.cron import next_after
from botledger.domain.bots import schedule
from botledger.domain.bots.conversation import CONVERSATION, Opened, conversation_id
from botledger.domain.bots.group import GROUP
from botledger.domain.bots.schedule import SCHEDULE, Schedule
from botledger.domain.errors import BadInput, Refused, WrongState
from botledger.domain.request import Message, Request
from botledger.domain.task import TASK

_AT_ONCE = 100


def fire_due(session: Session) -> bool:
    """Returns whether any was due."""
    due = session.scan(views.SCHEDULES_DUE, stop=views.due_key(session.now, "~"), page=_AT_ONCE)
    ids = [id for _, id in islice(due, _AT_ONCE)]
    for id in ids:
        _fire(session, id)
    return bool(ids)


def _fire(session: Session, id: str) -> None:
    found, now = session.load(SCHEDULE, id), session.now
    try:
        if found.was_missed(now):
            raise WrongState("Its time passed while nothing could run it.")
        task = session.atomically(lambda session: _begin(session, id, found))
    except (BadInput, Refused) as refusal:
        why = session.keep(schedule.text_owner(id), str(refusal))
        session.execute(SCHEDULE, id, schedule.skip, why, now, next_after)
        return
    if task is None:
        session.execute(SCHEDULE, id, schedule.postpone, now)
    else:
        session.execute(SCHEDULE, id, schedule.fire, task, now, next_after)


def _begin(session: Session, id: str, found: Schedule) -> str | None:
    """The new task's id, or None if it would overlap another."""
    added, task = found.added, new_id()
    if _is_under_way(session, found.last_task):
        return None
    if (text := session.text(schedule.text_owner(id), added.task, str)) is None:
        raise WrongState("Its text was erased. Remove it, and add a new one.")
    terms = evolve(added.terms, labels={**added.terms.labels, "schedule": id})
    kind, _, name = added.target.partition(":")
    request = Request(messages=(Message("user", text),))
    if kind == "group":
        if floor.is_busy(session, session.load(GROUP, name)):
            return None
        floor.post(session, task, name, request, terms)
        return task
    chat = Opened(name, added.chat or task, terms.tenant)
    held = session.find(CONVERSATION, conversation_id(chat))
    after = held.turn if held else None
    if _is_under_way(session, after):
        return None
    beginning.begin(session, task, chat, request, evolve(terms, bot=name), owner=None, after=after)
    return task


def _is_under_way(session: Session, task: str | None) -> bool:
    ids = family.with_descendants(session, task) if task else ()
    return any(session.load(TASK, id).ended is None for id in ids)
