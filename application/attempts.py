"""The one path for everything that costs money or changes the outside world.

    authorise -> hold the worst case -> COMMIT -> act -> COMMIT the outcome and the bill

However the caller leaves, by a return, an error or a cancellation, the Attempt gets a true ending.
If the process dies instead, `recovery` writes that ending.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any, Generic, TypeVar

import anyio
from attrs import define, field, frozen

from botledger.application import endings, limits, recovery
from botledger.application.agents import subscriptions
from botledger.application.lines import Lines, Ticket
from botledger.application.log import views
from botledger.application.log.bell import Bell
from botledger.application.log.journal import Job, Journal
from botledger.application.log.session import Session, StaleViews
from botledger.application.settlement import settle
from botledger.application.slots import UNBOUNDED, Slots
from botledger.domain import attempt, book, outage, reservation, task
from botledger.domain.admission import CROWDED_FOR, Crowded
from botledger.domain.aggregate import Outcome, TextRef
from botledger.domain.attempt import ATTEMPT, Cause, Trial
from botledger.domain.bill import Bill
from botledger.domain.book import BOOK, BOOK_ID
from botledger.domain.errors import BudgetExceeded, Refused, StoreError
from botledger.domain.money import Usd
from botledger.domain.reservation import RESERVATION
from botledger.domain.task import TASK, Task

T = TypeVar("T")

_LOOK_AGAIN_S = 0.25
"""How often the first in line looks for what no event announces: a dead owner, a new day."""


@frozen(kw_only=True)
class Intent:
    task: str
    route: str
    hold_usd: Usd | None
    model: str | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    trial: Trial | None = None
    reviews: TextRef | None = None
    stop_is_sure: bool = False
    """Cancelling the act is known to end it, as closing a model's stream does."""
    store_answer: bool = True
    """If not, only `then` can read it, as for a text that is to be kept under another owner."""
    on_subscription: bool = False
    edit: bool = False
    is_ceiling: bool = False
    """The hold is an agent's ceiling, and not worked out from a prompt."""


@frozen
class Ending:
    """How the act went, with its texts not yet put away."""

    outcome: Outcome
    cause: Cause | None
    bill: Bill
    answer: object = None
    error: str | None = None
    retry_after: float | None = None


@define
class Flight(Generic[T]):
    """An admitted Attempt. Whoever acts sets `ending`."""

    intent: Intent
    first: Job[object] | None
    admitted: Job[object] | None
    ticket: Ticket = field(factory=Ticket)
    id: str | None = None
    owner: str | None = None
    seconds_left: float | None = None
    """Until the task's deadline, if it has one."""
    ending: Ending | None = None
    stopped: Bill | None = None
    """The evidence of an act that was cancelled, and was seen to stop."""
    result: T = field(init=False)
    """What `then` returned."""


class Attempts:
    def __init__(self, journal: Journal, wait_s: float) -> None:
        self._journal = journal
        self._lines = Lines(journal)
        self._wait_s = wait_s

    @asynccontextmanager
    async def attempt(
        self,
        intent: Intent,
        *,
        then: Callable[[Session, str], T],
        first: Job[object] | None = None,
        admitted: Job[object] | None = None,
        slots: Slots = UNBOUNDED,
    ) -> AsyncIterator[Flight[T]]:
        """Admit the intent, let the body act, and record how that went.

        `first` commits with the hold, or not at all, and `admitted` runs once the hold is sure.
        `then` commits with the ending, and is given the Attempt's id.
        A refusal is raised before the body runs, and leaves no trace.
        """
        flight: Flight[T] = Flight(intent, first, admitted)
        sent = False
        try:
            await self._admit(flight, slots)
            try:
                sent = True
                yield flight
            finally:
                slots.give_back()
        except BaseException as error:
            if sent or not isinstance(error, Refused):
                with suppress(StoreError):  # It is tried again, and the first error says more.
                    await self._land(flight, then, sent)
            raise
        await self._land(flight, then, sent)

    async def _admit(self, flight: Flight[Any], slots: Slots) -> None:
        """Return holding a slot and a committed hold, having waited for room if that can help."""
        give_up = anyio.current_time() + self._wait_s
        while True:
            await slots.take()
            try:
                return await self._journal.write(lambda s: self._begin(s, flight))
            except Crowded as crowded:
                slots.give_back()
                left = give_up - anyio.current_time()
                if left <= 0:
                    self._lines.leave(flight.ticket)
                    raise _waited_in_vain(crowded, self._wait_s) from None
            except BaseException:
                slots.give_back()
                raise
            bell = flight.ticket.bell = flight.ticket.bell or Bell()
            with slots.resting():
                if self._lines.is_first(flight.ticket):
                    await self._journal.write_if_needed(recovery.recover)
                    left = min(left, _LOOK_AGAIN_S)
                await bell.wait(left)

    def _begin(self, session: Session, flight: Flight[Any]) -> None:
        flight.id = None
        try:
            if flight.first:
                flight.first(session)
            self._hold(session, flight)
        except Crowded as crowded:
            # Here, not in the caller, so that a later job of this very commit cannot overtake.
            self._lines.join(flight.ticket, crowded.scope)
            raise
        except BaseException:
            self._lines.leave(flight.ticket)
            raise
        self._lines.leave(flight.ticket)
        if flight.admitted:
            flight.admitted(session)

    def _hold(self, session: Session, flight: Flight[Any]) -> None:
        intent, now = flight.intent, session.now
        book.check_active(session.load(BOOK, BOOK_ID))
        running = session.execute(TASK, intent.task, task.attempt, session.owner, now)
        outage.check(
            session.get(views.OUTAGES, intent.route), intent.route, running.terms.tenant, now
        )

        id, terms = attempt.attempt_id(intent.task, running.attempts), running.terms
        draw = None
        if intent.on_subscription:
            draw = subscriptions.admit(session, intent.route, terms.scopes)
        windows = limits.windows(session)
        caps = limits.caps(session, terms, task.root_of(id), windows)
        scopes = terms.scopes + tuple(cap.scope for cap in caps if cap.period == "task")
        held = reservation.Held(
            intent.hold_usd, scopes, windows.day, windows.month, intent.route, intent.model,
            terms.labels,
        )  # fmt: skip
        session.create(RESERVATION, id, reservation.hold, held, caps, now, intent.is_ceiling)
        if intent.hold_usd and (scope := self._lines.behind(flight.ticket, scopes)):
            raise Crowded(
                f"Earlier calls are still waiting for room in {scope}.", scope, now + CROWDED_FOR
            )

        started = attempt.Started(
            owner=session.owner,
            route=intent.route,
            model=intent.model,
            effort=intent.effort,
            max_output_tokens=intent.max_output_tokens,
            hold_usd=intent.hold_usd,
            bot=terms.bot,
            trial=intent.trial,
            reviews=intent.reviews,
            subscription=draw,
            edit=intent.edit,
        )
        session.create(ATTEMPT, id, attempt.start, started)
        flight.id, flight.owner = id, session.owner
        flight.seconds_left = _seconds_left(running, now)

    async def _land(self, flight: Flight[T], then: Callable[[Session, str], T], sent: bool) -> None:
        def land(session: Session) -> Exception | None:
            self._lines.leave(flight.ticket)
            # An admission that was cancelled, or that failed to commit, may have landed or not.
            found = session.find(ATTEMPT, flight.id) if flight.id else None
            if not flight.id or not found or found.started.owner != flight.owner:
                return None
            if found.has_own_ending:  # This very job landed, though the store said otherwise.
                return None
            running = session.load(TASK, flight.intent.task)
            if flight.ending:
                ended = _put_away(session, flight.intent, flight.ending, running)
                settle(session, flight.id, attempt.end, ended)
                return _go_on(session, flight, flight.id, then)
            root = session.load(TASK, task.root_of(flight.id)).round
            wanted = running.round.stop_requested or not root.background
            seen = flight.stopped
            sure = (flight.intent.stop_is_sure or seen is not None) and wanted
            settle(session, flight.id, attempt.cut_off, sent=sent, stop_is_sure=sure, seen=seen)
            return None

        with anyio.CancelScope(shield=True):
            fault = await self._journal.write(land, insist=True)
        if fault:
            raise fault


def _go_on(
    session: Session, flight: Flight[T], id: str, then: Callable[[Session, str], T]
) -> Exception | None:
    """A fault in `then` must neither undo the receipt nor leave the task to be paid for again."""
    try:
        flight.result = session.atomically(lambda session: then(session, id))
    except (StoreError, StaleViews):
        raise
    except Exception as fault:
        why = session.keep(id, f"Its result could not be recorded: {type(fault).__name__}.")
        failed = task.Ended("failed", "error", error=why)
        session.execute(TASK, flight.intent.task, task.end, flight.owner or "", failed)
        endings.spread(session, flight.intent.task)
        return fault
    return None


def _put_away(session: Session, intent: Intent, ending: Ending, running: Task) -> attempt.Ended:
    id, store = intent.task, running.terms.store_text
    kept = store and intent.store_answer
    answer = None if ending.answer is None else session.keep(id, ending.answer, store=kept)
    # A provider's error can quote the prompt, so it is text like any other.
    error = None if ending.error is None else session.keep(id, ending.error, store=store)
    return attempt.Ended(
        ending.outcome, ending.cause, ending.bill, answer, error, ending.retry_after
    )


def _seconds_left(running: Task, now: datetime) -> float | None:
    return (running.round.deadline - now).total_seconds() if running.round.deadline else None


def _waited_in_vain(crowded: Crowded, wait_s: float) -> BudgetExceeded:
    message = f"Calls in flight left no room within {wait_s:g} s (budget.wait_s). {crowded}"
    return BudgetExceeded(message, crowded.scope, crowded.retry_at)
