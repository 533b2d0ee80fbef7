"""Views: rows that answer a question without reading history.

They change in the same transaction as the events that they come from, so admission can trust
them. This module names them and their keys, and `projecting` keeps them current.
"""

from datetime import datetime
from typing import Generic, Protocol, TypeVar

from attrs import frozen

from botledger.application.log.chain import to_micros
from botledger.domain.admission import Tally
from botledger.domain.aggregate import Aggregate
from botledger.domain.attempt import Attempt
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.card import Asked
from botledger.domain.bots.memory import Memory
from botledger.domain.bots.memory_proposal import Suggestion
from botledger.domain.bots.savings import Original, Sum
from botledger.domain.bots.schedule import Schedule
from botledger.domain.coding.subscription import Use
from botledger.domain.computers.computer import Computer
from botledger.domain.computers.routine import Routine
from botledger.domain.evidence.lessons import Editions
from botledger.domain.evidence.stats import ANY_EFFORT, Stats
from botledger.domain.outage import Outage
from botledger.domain.reservation import Held
from botledger.domain.task import Task

VERSION = 8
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
UNFINISHED_STATES = ("queued", "waiting", "running", "unknown")
UNFINISHED = View("unfinished", str)
"""By "state/id", the owner of each submission in one of those states."""
DUE = View("due", str)
"""By `due_key`, the id of each submission that a worker should take."""
BLOCKED = View("blocked", tuple[str, str])
"""By `blocked_key`, each pair of a scope and the id of a submission that it holds up."""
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
COMPUTERS = View("computer", Computer)
"""By name, revoked ones too."""
ROUTINES = View("routine", Routine)
"""By id, and so by Bot, those that were not deleted."""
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


def blocked_key(scope: str, id: str = "") -> str:
    return f"{scope}\x1e{id}"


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
