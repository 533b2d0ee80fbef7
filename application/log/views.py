"""Views: rows that answer a question without reading history.

They change in the same transaction as the events that they come from, so admission can trust
them, and `project` alone writes them, so they can always be rebuilt from the log.
"""

from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar

from attrs import evolve, frozen

from botledger.application.log.chain import to_micros
from botledger.domain import outage, subscription
from botledger.domain.admission import NOTHING, Tally
from botledger.domain.aggregate import Aggregate
from botledger.domain.attempt import Attempt, Draw
from botledger.domain.bot import Bot
from botledger.domain.card import Asked, Card
from botledger.domain.conversation import Conversation
from botledger.domain.evidence import lessons
from botledger.domain.evidence.lessons import Editions
from botledger.domain.evidence.ratings import Ratings
from botledger.domain.evidence.stats import ANY_EFFORT, SCHEMAS, Stats
from botledger.domain.evidence.stock import Stock
from botledger.domain.group import Group
from botledger.domain.memory import Memory
from botledger.domain.memory_proposal import Suggestion
from botledger.domain.outage import Outage
from botledger.domain.reservation import Held, Reservation
from botledger.domain.savings import Booked, Original, Savings, Sum
from botledger.domain.schedule import Schedule
from botledger.domain.subscription import UNUSED, Use
from botledger.domain.task import Task

VERSION = 4
"""Raise it when a view or an aggregate's state changes shape. The rows are then rebuilt."""

SNAPSHOT_EVERY = 100

V = TypeVar("V")


@frozen(eq=False)
class View(Generic[V]):
    name: str
    type: type[V]


BUILT = View("built", int)
"""Under "version": the VERSION that the rows were built with."""
HEAD = View("head", int)
"""Under "position": how far the log has reached, so that an audit sees if its end is cut off."""
TALLIES = View("tally", Tally)
"""By `tally_key`."""
SPEND = View("spend", Tally)
"""By `spend_key`: one row for all the calls that are alike in every way that a report groups."""
TASKS = View("task", Task)
"""Every submission, by id, and so by time."""
COUNTS = View("count", int)
"""Submissions, by state."""
KEYS = View("key", str)
"""The id of the submission, by the digest of its tenant and key."""
UNFINISHED = View("unfinished", str)
"""By "state/id", the submissions that are queued, waiting, running or unknown: their owner."""
DUE = View("due", str)
"""By `due_key`, the id of each submission that a worker should take."""
IN_DOUBT = View("doubt", Attempt)
"""By id, the Attempts that need reconciling."""
OUTAGES = View("outage", Outage)
"""By route."""
USES = View("use", Use)
"""By `use_key`, what subscriptions were used for."""
RESTS = View("rest", datetime)
"""By route, until when its subscription is said to be used up."""
BOTS = View("bot", Bot)
GROUPS = View("group", str)
"""By id, its name."""
OPEN_TURNS = View("open-turns", int)
"""By Bot, its turns that are queued or running."""
IN_FLIGHT = View("in-flight", int)
"""By Bot, its Attempts that have not ended."""
EFFORTS = View("effort", int)
"""By "bot/level", the requests that were sent with that level. Plain tasks have no Bot."""
SCHEDULES = View("schedule", Schedule)
"""By id, those that were not removed."""
SCHEDULES_DUE = View("schedule-due", str)
"""By `due_key`, the id of each that has a next run."""
SCHEDULES_OF = View("schedule-of", str)
"""By id, the tenant of each that has one."""
CHATS = View("chat", str)
"""By conversation, its tenant."""
TURNS = View("turn", str)
"""By `turn_key`, the conversation of each turn."""
LATEST_CHATS = View("latest-chat", str)
"""By `latest_key`, the conversation in which a Bot was last spoken to, other than by a Bot."""
MEMORIES = View("memory", Memory)
"""By id, erased ones too."""
SUGGESTIONS = View("suggestion", Suggestion)
"""By `turn_key` with their own id, the skills and rules that were not rejected."""
SAVED = View("saved", Sum)
"""By "bot/account"."""
ORIGINALS = View("original", Original)
"""By `original_key`, the tool outputs that can be recalled."""
CARDS = View("card", Asked)
"""By id, the cards that are open."""
LEARNING = View("learning", Stats)
"""By `lesson_key`, what the ledger's own calls have shown."""
LEARNED = View("learned", Stats)
"""The same, as of its last edition. Routing reads this."""
EDITIONS = View("editions", Editions)
"""Under "evidence"."""

_NO_STATS = Stats()
_UNFINISHED_STATES = ("queued", "waiting", "running", "unknown")


class Rows(Protocol):
    def get(self, view: View[V], key: str) -> V | None: ...

    def put(self, view: View[V], key: str, value: V | None) -> None:
        """None deletes the row."""


def snapshots(aggregate: Aggregate[V]) -> View[tuple[int, V]]:
    """By id, the version and state of each long stream."""
    return View(f"snapshot/{aggregate.kind}", tuple[int, aggregate.state])  # type: ignore[name-defined]


def tally_key(window: str, scope: str) -> str:
    return f"{window}/{scope}"


def spend_key(held: Held) -> str:
    # Names hold no control characters, so these separators are unambiguous.
    scopes = "\x1f".join(scope for scope in held.scopes if not scope.startswith("task:"))
    labels = "\x1f".join(f"{name}\x1d{value}" for name, value in sorted(held.labels.items()))
    return "\x1e".join((held.day, held.route, held.model or "", scopes, labels))


def parse_spend_key(key: str) -> tuple[str, str, str, list[str], dict[str, str]]:
    """The day, route, model, scopes and labels."""
    day, route, model, scopes, labels = key.split("\x1e")
    pairs = (label.partition("\x1d") for label in labels.split("\x1f") if label)
    return day, route, model, scopes.split("\x1f"), {name: value for name, _, value in pairs}


def use_key(window: str, scope: str, route: str) -> str:
    return f"{window}\x1e{scope}\x1e{route}"


def lesson_key(kind: str, model: str, effort: str | None) -> str:
    return f"{kind}\x1e{model}\x1e{effort or ANY_EFFORT}"


def latest_key(bot: str, tenant: str | None) -> str:
    return f"{bot}/{tenant or ''}"


def turn_key(bot: str, tenant: str | None, id: str = "") -> str:
    return f"{latest_key(bot, tenant)}\x1e{id}"


def original_key(conversation: str, id: int) -> str:
    return f"{conversation}/{id}"


def editions(rows: Rows) -> Editions:
    return rows.get(EDITIONS, "evidence") or Editions()


def due_key(due: datetime, id: str = "") -> str:
    return f"{to_micros(due):016x}/{id}"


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
            rows.put(EDITIONS, "evidence", evolve(editions(rows), imports=version))
        case Ratings():
            rows.put(EDITIONS, "evidence", evolve(editions(rows), ratings=version))
        case Bot():
            rows.put(BOTS, id, new)
        case Group() if old is None:
            rows.put(GROUPS, id, new.name)
        case Conversation() if old is None:
            rows.put(CHATS, id, new.opened.tenant or "")
        case Memory():
            rows.put(MEMORIES, id, new)
        case Suggestion():
            key = turn_key(new.proposed.bot, new.proposed.tenant, id)
            rows.put(SUGGESTIONS, key, None if new.state == "rejected" else new)
        case Savings():
            _project_booking(rows, id, new.last)
        case Schedule():
            _project_schedule(rows, id, old, new)
        case Card():
            rows.put(CARDS, id, None if new.closed else new.asked)
    if version % SNAPSHOT_EVERY == 0:
        rows.put(snapshots(aggregate), id, (version, new))


def _count(rows: Rows, view: View[int], key: str, up: bool) -> None:
    rows.put(view, key, (rows.get(view, key) or 0) + (1 if up else -1))


def _project_task(rows: Rows, id: str, old: Task | None, new: Task) -> None:
    rows.put(TASKS, id, new)
    if old is None and new.created.key:
        rows.put(KEYS, new.created.key, id)
    is_private = not (new.created.parent or new.terms.group)
    if old is None and new.terms.bot and new.created.conversation:
        rows.put(TURNS, turn_key(new.terms.bot, new.terms.tenant, id), new.created.conversation)
    if old is None and new.terms.bot and new.created.request and is_private:
        key = latest_key(new.terms.bot, new.terms.tenant)
        if rows.get(LATEST_CHATS, key) != new.created.conversation:
            rows.put(LATEST_CHATS, key, new.created.conversation)
    if old and old.state == new.state:
        return
    for task, present in ((old, False), (new, True)):
        if task is None:
            continue
        _count(rows, COUNTS, task.state, present)
        if task.terms.bot and task.state in ("queued", "running"):
            _count(rows, OPEN_TURNS, task.terms.bot, present)
        if task.state in _UNFINISHED_STATES:
            rows.put(UNFINISHED, f"{task.state}/{id}", (task.owner or "") if present else None)
        if due := task.due:
            rows.put(DUE, due_key(due, id), id if present else None)


def _project_booking(rows: Rows, conversation: str, booked: Booked) -> None:
    key = f"{booked.bot}/{booked.account}"
    rows.put(SAVED, key, (rows.get(SAVED, key) or Sum()) + Sum(1, booked.tokens, booked.usd))
    if booked.original:
        rows.put(ORIGINALS, original_key(conversation, booked.original.id), booked.original)


def _project_schedule(rows: Rows, id: str, old: Schedule | None, new: Schedule) -> None:
    rows.put(SCHEDULES, id, None if new.state == "removed" else new)
    if old is None and new.added.terms.tenant:
        rows.put(SCHEDULES_OF, id, new.added.terms.tenant)
    if old and old.due:
        rows.put(SCHEDULES_DUE, due_key(old.due, id), None)
    if new.due:
        rows.put(SCHEDULES_DUE, due_key(new.due, id), id)


def _project_reservation(rows: Rows, old: Reservation | None, new: Reservation) -> None:
    change = new.tally + -old.tally if old else new.tally
    for window, scope in new.held.counters():
        key = tally_key(window, scope)
        rows.put(TALLIES, key, (rows.get(TALLIES, key) or NOTHING) + change)
    key = spend_key(new.held)
    rows.put(SPEND, key, (rows.get(SPEND, key) or NOTHING) + change)


def _project_lesson(rows: Rows, kind: str, old: Attempt, new: Attempt) -> None:
    lessons_of = {kind: lessons.learn}
    if new.checked:
        lessons_of[SCHEMAS] = lessons.learn_form
    for name, learn in lessons_of.items():
        key = lesson_key(name, new.started.model or "", new.started.effort)
        known = rows.get(LEARNING, key) or _NO_STATS
        if (learned := learn(known, old, new)) is known:
            continue
        rows.put(LEARNING, key, learned)
        if lessons.is_news(known, learned):
            rows.put(LEARNED, key, learned)
            last = editions(rows)
            kinds = last.kinds | {name: last.kinds.get(name, 0) + 1}
            rows.put(EDITIONS, "evidence", evolve(last, kinds=kinds))


def _project_subscription(rows: Rows, draw: Draw, old: Attempt | None, new: Attempt) -> None:
    route, change = new.started.route, subscription.use_of(new).plus(subscription.use_of(old), -1)
    for window in (draw.day, draw.month):
        for key in (use_key(window, scope, route) for scope in draw.scopes):
            rows.put(USES, key, (rows.get(USES, key) or UNUSED).plus(change))
    if until := subscription.rest_after(new):
        rows.put(RESTS, route, max(until, rows.get(RESTS, route) or until))


def _project_attempt(rows: Rows, id: str, old: Attempt | None, new: Attempt, at: datetime) -> None:
    if new.in_doubt or (old and old.in_doubt):
        rows.put(IN_DOUBT, id, new if new.in_doubt else None)
    if new.started.bot and (old is None or (new.ended and not old.ended)):
        _count(rows, IN_FLIGHT, new.started.bot, old is None)
    if old is None and new.started.effort:
        _count(rows, EFFORTS, f"{new.started.bot or ''}/{new.started.effort}", True)
    if new.started.subscription:
        _project_subscription(rows, new.started.subscription, old, new)
    known = rows.get(OUTAGES, new.started.route)
    if (observed := outage.observe(known, new, at)) != known:
        rows.put(OUTAGES, new.started.route, observed)
