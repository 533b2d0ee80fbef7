"""Reading the past: lists of tasks, one task's timeline, and the events as they come."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, get_args

from attrs import frozen

from botledger.application import family, results
from botledger.application.log import chain, codec, views
from botledger.application.log.bell import Bell
from botledger.application.log.journal import ANY_STREAM, Journal
from botledger.application.log.session import Session
from botledger.application.ports.store import Record
from botledger.application.secrets import storable
from botledger.domain.aggregate import Outcome
from botledger.domain.errors import BadInput
from botledger.domain.money import Usd
from botledger.domain.request import Request, check_choice
from botledger.domain.task import TASK, Task, WaitsFor, root_of

MAX_PAGE = 1000

_GROUPS = {
    "in-progress": ("queued", "running"),
    "needs-attention": ("waiting", "unknown"),
    "ended": get_args(Outcome),
    **{state: (state,) for state in (*views.UNFINISHED_STATES, *get_args(Outcome))},
}
STATUSES = tuple(_GROUPS)

_TITLE_CHARS = 120
_PAGE = 500


@frozen(kw_only=True)
class Filter:
    status: str | None = None
    """A state, or in-progress, needs-attention or ended."""
    search: str | None = None
    """Part of an id, a label, a prompt or an answer, in any letter case."""
    tenant: str | None = None
    actor: str | None = None
    labels: Mapping[str, str] | None = None


@frozen(kw_only=True)
class Summary:
    id: str
    state: str
    title: str | None
    """The start of the task's text, if that is stored."""
    error: str | None
    waits_for: WaitsFor | None
    cost_usd: Usd | None
    held_usd: Usd
    routes: tuple[str, ...]
    tenant: str | None
    labels: dict[str, str]
    created_at: datetime


@frozen
class Page:
    total: int
    """Of all that match, on any page."""
    tasks: tuple[Summary, ...]
    """Newest first."""
    next: str | None
    """Pass it as `before` for the next page."""


@frozen
class Event:
    position: int
    at: datetime
    stream: str
    name: str
    data: Any
    """The event, as its class in the domain."""


def page(session: Session, wanted: Filter, limit: int, before: str | None) -> Page:
    if type(limit) is not int or not 1 <= limit <= MAX_PAGE:
        raise BadInput(f"limit must be from 1 to {MAX_PAGE}, not {limit!r}.")
    if wanted.status is not None:
        check_choice(wanted.status, STATUSES, "status")
    states = (
        _GROUPS[wanted.status]
        if wanted.status
        else (*views.UNFINISHED_STATES[:-1], *get_args(Outcome))
    )
    narrow = wanted.search or wanted.tenant or wanted.actor or wanted.labels
    if narrow or set(states) <= set(views.UNFINISHED_STATES):
        matching = list(_matching(session, wanted, states))
        total, ids = len(matching), (id for id in matching if before is None or id < before)
    else:  # The counts are kept, so only one page is read.
        total = sum(session.get(views.COUNTS, state) or 0 for state in states)
        rows = session.scan(views.TASKS, stop=before or "~", reverse=True, page=limit + 1)
        ids = (id for id, task in rows if task.state in states)
    found = list(islice(ids, limit + 1))
    tasks = tuple(_summary(session, id) for id in found[:limit])
    return Page(total, tasks, tasks[-1].id if len(found) > limit else None)


def _matching(session: Session, wanted: Filter, states: tuple[str, ...]) -> Iterator[str]:
    needle = needle_of(wanted.search or "")
    with_text = _owners_with(session, needle) if needle else set()
    rows = (
        _tasks_with(session, needle, with_text)
        if needle
        else session.scan(views.TASKS, reverse=True)
    )
    for id, task in _candidates(session, rows, wanted, states):
        terms = task.terms
        names = (id, terms.tenant or "", *terms.labels.values())
        if (
            wanted.tenant in (None, terms.tenant)
            and not (
                wanted.status == "needs-attention"
                and task.deferred
                and task.deferred.waits_for == "tasks"
            )
            and wanted.actor in (None, terms.actor)
            and (wanted.labels or {}).items() <= terms.labels.items()
            and (not needle or id in with_text or any(needle in n.casefold() for n in names))
        ):
            yield id


def _candidates(
    session: Session, rows: Iterable[tuple[str, Task]], wanted: Filter, states: tuple[str, ...]
) -> Iterable[tuple[str, Task]]:
    if not set(states) <= set(views.UNFINISHED_STATES):
        return ((id, task) for id, task in rows if task.state in states)
    ids = {id for state in states for id, _ in session.scan(views.UNFINISHED, f"{state}/")}
    if wanted.status == "needs-attention":  # So does any task that keeps a hold for unknown cost.
        ids |= {root_of(id) for id, doubt in session.scan(views.IN_DOUBT) if doubt.started.hold_usd}
    return (
        (id, task) for id in sorted(ids, reverse=True) if (task := session.get(views.TASKS, id))
    )


def needle_of(text: str) -> str:
    return storable(text).strip().casefold()


def as_stored(needle: str) -> str:
    return codec.encode(needle)[1:-1].decode()


def _owners_with(session: Session, needle: str) -> set[str]:
    """Of each prompt, message, answer, error or note that holds the needle."""
    owners = set[str]()
    for owner, ref in session.reader.find_texts(("", as_stored(needle))):
        if owner not in owners:
            stored = session.text(owner, ref, object)
            if any(needle in text.casefold() for text in _prose(stored)):
                owners.add(owner)
    return owners


def _tasks_with(session: Session, needle: str, owners: set[str]) -> Iterator[tuple[str, Task]]:
    """Those owners' tasks, and any whose id or row holds the needle. No other row is decoded."""
    start, stop, stored = f"{views.TASKS.name}/", f"{views.TASKS.name}/~", as_stored(needle)
    while rows := session.reader.rows(start, stop, _PAGE, reverse=True):
        for key, row in rows:
            id = key.removeprefix(start)
            may_match = id in owners or needle in id or stored in row.decode().casefold()
            if may_match and (task := session.get(views.TASKS, id)):
                yield id, task
        stop = rows[-1][0]


def _prose(stored: object) -> list[str]:
    match stored:
        case str():
            return [stored]
        case {"role": _, "text": str(text)}:
            return [text]
        case {"messages": list(messages), "system": system}:
            return [system or "", *(message["text"] for message in messages)]
    return []


def _summary(session: Session, id: str) -> Summary:
    result = results.load(session, id)
    request = session.text(id, session.load(TASK, id).created.request, Request)
    return Summary(
        id=id,
        state=result.state,
        title=" ".join(request.task[:_TITLE_CHARS].split()) if request else None,
        error=result.error,
        waits_for=result.waits_for,
        cost_usd=result.cost_usd,
        held_usd=result.held_usd,
        routes=tuple(dict.fromkeys(receipt.route for receipt in result.receipts)),
        tenant=result.tenant,
        labels=result.labels,
        created_at=result.created_at,
    )


def timeline(session: Session, id: str) -> tuple[Event, ...]:
    """Every event of the task, its plan, its packages, its Attempts and their holds."""
    family.named(session, id)
    own = (record for record in session.reader.streams(id) if record.stream[len(id)] in "/@.~")
    return tuple(map(_event, own))


class Subscription:
    """The events after a position, from any process, in order and without end.

    It reads at its own pace, so a slow subscriber delays nobody and misses nothing.
    """

    def __init__(self, journal: Journal, after: int) -> None:
        if type(after) is not int or after < 0:
            raise BadInput(f"A position is a whole number from 0, not {after!r}.")
        self._journal = journal
        self._after = after
        self._page: Iterator[Record] = iter(())

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> Event:
        if (record := next(self._page, None)) is None:
            bell = Bell()
            with self._journal.watching(ANY_STREAM, bell.ring):
                while not (records := await self._journal.read(self._read)):
                    await bell.wait(1.0)
            record, self._page = records[0], iter(records[1:])
        self._after = record.position
        return _event(record)

    def _read(self, session: Session) -> list[Record]:
        return list(session.reader.records(self._after, _PAGE))


def _event(record: Record) -> Event:
    data = codec.decode_event(record.name, record.payload)
    return Event(record.position, chain.from_micros(record.at), record.stream, record.name, data)
