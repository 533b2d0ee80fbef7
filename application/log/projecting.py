"""How each event changes the views. Nothing else writes them, so they can always be rebuilt."""

from datetime import datetime
from typing import Any

from attrs import evolve

from botledger.application.log import views
from botledger.application.log.views import Rows, View
from botledger.domain import outage
from botledger.domain.admission import NOTHING
from botledger.domain.aggregate import Aggregate
from botledger.domain.attempt import Attempt, Draw
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.card import Card
from botledger.domain.bots.conversation import Conversation
from botledger.domain.bots.group import Group
from botledger.domain.bots.memory import Memory
from botledger.domain.bots.memory_proposal import Suggestion
from botledger.domain.bots.savings import Booked, Savings, Sum
from botledger.domain.bots.schedule import Schedule
from botledger.domain.coding import subscription
from botledger.domain.coding.subscription import UNUSED
from botledger.domain.computers.computer import Computer
from botledger.domain.computers.routine import Routine
from botledger.domain.evidence import lessons
from botledger.domain.evidence.ratings import Ratings
from botledger.domain.evidence.stats import SCHEMAS, Stats
from botledger.domain.evidence.stock import Stock
from botledger.domain.reservation import Reservation
from botledger.domain.task import Task, root_of

_NO_STATS = Stats()


def project(
    rows: Rows, aggregate: Aggregate[Any], id: str, version: int, old: Any, new: Any, at: datetime
) -> None:
    """Bring the rows up to date with one event, given the state before it and after it."""
    match new:
        case Task() if new.created.kind != "package":
            _project_task(rows, id, old, new)
        case Reservation():
            _project_reservation(rows, old, new)
        case Attempt():
            _project_attempt(rows, id, old, new, at)
            if old and new.started.trial:
                _project_lesson(rows, new.started.trial.kind, old, new)
        case Stock():
            rows.put(views.EDITIONS, "evidence", evolve(views.editions(rows), imports=version))
        case Ratings():
            rows.put(views.EDITIONS, "evidence", evolve(views.editions(rows), ratings=version))
        case Bot():
            rows.put(views.BOTS, id, new)
        case Group() if old is None:
            rows.put(views.GROUPS, id, new.name)
        case Conversation() if old is None:
            rows.put(views.CHATS, id, new.opened.tenant or "")
        case Memory():
            rows.put(views.MEMORIES, id, new)
        case Suggestion():
            key = views.turn_key(new.proposed.bot, new.proposed.tenant, id)
            rows.put(views.SUGGESTIONS, key, None if new.state == "rejected" else new)
        case Savings():
            _project_booking(rows, id, new.last)
        case Schedule():
            _project_schedule(rows, id, old, new)
        case Card():
            rows.put(views.CARDS, id, None if new.closed else new.asked)
        case Computer():
            rows.put(views.COMPUTERS, id, new)
        case Routine():
            rows.put(views.ROUTINES, id, None if new.deleted else new)
    if version % views.SNAPSHOT_EVERY == 0:
        rows.put(views.snapshots(aggregate), id, (version, new))


def _count(rows: Rows, view: View[int], key: str, up: bool) -> None:
    rows.put(view, key, (rows.get(view, key) or 0) + (1 if up else -1))


def _project_task(rows: Rows, id: str, old: Task | None, new: Task) -> None:
    rows.put(views.TASKS, id, new)
    if old is None and new.created.key:
        rows.put(views.KEYS, new.created.key, id)
    is_private = not (new.created.parent or new.terms.group)
    if old is None and new.terms.bot and new.created.conversation:
        rows.put(
            views.TURNS,
            views.turn_key(new.terms.bot, new.terms.tenant, id),
            new.created.conversation,
        )
    if old is None and new.terms.bot and new.created.request and is_private:
        key = views.latest_key(new.terms.bot, new.terms.tenant)
        if rows.get(views.LATEST_CHATS, key) != new.created.conversation:
            rows.put(views.LATEST_CHATS, key, new.created.conversation)
    if old and old.state == new.state:
        return
    for task, present in ((old, False), (new, True)):
        if task is None:
            continue
        _count(rows, views.COUNTS, task.state, present)
        if task.terms.bot and task.state in ("queued", "running"):
            _count(rows, views.OPEN_TURNS, task.terms.bot, present)
        if task.state in views.UNFINISHED_STATES:
            rows.put(
                views.UNFINISHED, f"{task.state}/{id}", (task.owner or "") if present else None
            )
        for scope in task.deferred.blocked_by if task.deferred else ():
            rows.put(views.BLOCKED, views.blocked_key(scope, id), (scope, id) if present else None)
        if due := task.due:
            rows.put(views.DUE, views.due_key(due, id), id if present else None)


def _project_booking(rows: Rows, conversation: str, booked: Booked) -> None:
    key = f"{booked.bot}/{booked.account}"
    rows.put(
        views.SAVED, key, (rows.get(views.SAVED, key) or Sum()) + Sum(1, booked.tokens, booked.usd)
    )
    if booked.original:
        rows.put(
            views.ORIGINALS, views.original_key(conversation, booked.original.id), booked.original
        )


def _project_schedule(rows: Rows, id: str, old: Schedule | None, new: Schedule) -> None:
    rows.put(views.SCHEDULES, id, None if new.state == "removed" else new)
    if old is None and new.added.terms.tenant:
        rows.put(views.SCHEDULES_OF, id, new.added.terms.tenant)
    if old and old.due:
        rows.put(views.SCHEDULES_DUE, views.due_key(old.due, id), None)
    if new.due:
        rows.put(views.SCHEDULES_DUE, views.due_key(new.due, id), id)


def _project_reservation(rows: Rows, old: Reservation | None, new: Reservation) -> None:
    change = new.tally - old.tally if old else new.tally
    for window, scope in new.held.counters():
        key = views.tally_key(window, scope)
        rows.put(views.TALLIES, key, (rows.get(views.TALLIES, key) or NOTHING) + change)
    key = views.spend_key(new.held)
    rows.put(views.SPEND, key, (rows.get(views.SPEND, key) or NOTHING) + change)


def _project_lesson(rows: Rows, kind: str, old: Attempt, new: Attempt) -> None:
    lessons_of = {kind: lessons.learn}
    if new.checked:
        lessons_of[SCHEMAS] = lessons.learn_form
    for name, learn in lessons_of.items():
        key = views.lesson_key(name, new.started.model or "", new.started.effort)
        known = rows.get(views.LEARNING, key) or _NO_STATS
        if (learned := learn(known, old, new)) is known:
            continue
        rows.put(views.LEARNING, key, learned)
        if lessons.is_news(known, learned):
            rows.put(views.LEARNED, key, learned)
            last = views.editions(rows)
            kinds = last.kinds | {name: last.kinds.get(name, 0) + 1}
            rows.put(views.EDITIONS, "evidence", evolve(last, kinds=kinds))


def _project_subscription(rows: Rows, draw: Draw, old: Attempt | None, new: Attempt) -> None:
    route, change = new.started.route, subscription.use_of(new).plus(subscription.use_of(old), -1)
    for window in (draw.day, draw.month):
        for key in (views.use_key(window, scope, route) for scope in draw.scopes):
            rows.put(views.USES, key, (rows.get(views.USES, key) or UNUSED).plus(change))
    if until := subscription.rest_after(new):
        rows.put(views.RESTS, route, max(until, rows.get(views.RESTS, route) or until))


def _project_attempt(rows: Rows, id: str, old: Attempt | None, new: Attempt, at: datetime) -> None:
    if new.in_doubt or (old and old.in_doubt):
        rows.put(views.IN_DOUBT, id, new if new.in_doubt else None)
    if new.started.bot and (old is None or (new.ended and not old.ended)):
        _count(rows, views.IN_FLIGHT, new.started.bot, old is None)
    if old is None and new.started.effort:
        _count(rows, views.EFFORTS, f"{new.started.bot or ''}/{new.started.effort}", True)
    if new.started.subscription:
        _project_subscription(rows, new.started.subscription, old, new)
    known = rows.get(views.OUTAGES, new.started.route)
    if known is None and new.outcome != "unknown":
        return
    submission = rows.get(views.TASKS, root_of(id))
    tenant = submission.terms.tenant if submission else None
    if (observed := outage.observe(known, new, tenant, at)) != known:
        rows.put(views.OUTAGES, new.started.route, observed)
