"""Whether a log's figures add up.

This is a second opinion. It keeps its own sums, and calls none of the code that admitted the holds
or priced the calls, so it catches a fault in that code as well as a forger who remade the hashes.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo

from attrs import define

from botledger.domain import attempt, book, budget, reservation, task
from botledger.domain.bill import Bill
from botledger.domain.calendar import Calendar
from botledger.domain.money import ZERO, Usd, add, dollars, millionth, multiply, subtract, total
from botledger.domain.pricing import Rates, Usage
from botledger.domain.request import Terms
from botledger.domain.reservation import Held

_MAX_EXPONENT = 60
_ZONE_DRIFTS = (timedelta(0), timedelta(hours=-1), timedelta(hours=1))
"""A zone's rules may have been revised since the log was written. UTC's never are."""


class Broken(Exception):
    """The log is not what botledger wrote. The position is None if no one record is to blame."""

    def __init__(self, problem: str, position: int | None = None) -> None:
        super().__init__(problem)
        self.position = position


def amount(value: Usd) -> Usd:
    """Refuse what is no amount, before exact arithmetic tries to write out 1e999999999."""
    if not value.is_finite() or value < 0 or abs(value.adjusted()) > _MAX_EXPONENT:
        raise Broken(f"{value!s:.40} is not an amount of money.")
    return value


@define
class _Call:
    """What an Attempt and its Reservation each say, for as long as either can still change."""

    held: Held
    counters: list[tuple[str, str]]
    counted: Usd = ZERO
    started: bool = False
    ended: attempt.Ended | None = None
    billed: Usd | None = None
    kept: bool = False
    settled: Usd | None = None


class Accountant:
    """Show it every event in order, then `close` it. It raises Broken at the first bad one."""

    def __init__(self, zone: Callable[[str], tzinfo]) -> None:
        self._zone = zone
        self._active = True
        self._calendar = Calendar()
        self._limits: dict[tuple[str, str], Usd | None] = {}
        self._terms: dict[str, Terms] = {}
        self._calls: dict[str, _Call] = {}
        self._counted: dict[tuple[str, str], Usd] = defaultdict(Usd)
        self._at: datetime | None = None
        self._touched: dict[str, int] = {}

    def see(self, position: int, id: str, version: int, event: object, at: datetime) -> None:
        if at != self._at:  # The events of one commit share their time.
            self.close()
            self._at = at
        _check_place(position, version, event)
        match event:
            case book.Restored() | book.Activated():
                self._active = isinstance(event, book.Activated)
            case budget.LimitSet(period, limit):
                self._limits[id, period] = None if limit is None else amount(limit)
            case budget.TimezoneSet(timezone, carried) if id == budget.GLOBAL:
                self._calendar = Calendar(timezone, carried)
            case task.Created():
                self._terms[id] = event.terms
            case task.Ended("succeeded"):
                self._terms.pop(id, None)
            case Held():
                self._hold(id, event, at)
                self._touched[id] = position
            case attempt.Started() | attempt.Ended() | attempt.Reconciled():
                _follow_attempt(self._call(id, position), event)
            case reservation.Kept():
                self._call(id, position).kept = True
            case reservation.Settled() | reservation.Corrected():
                self._settle(self._call(id, position), event)

    def close(self) -> None:
        """A commit is over, so each call that it touched must be whole."""
        for id, position in self._touched.items():
            call = self._calls[id]
            if not call.started:
                raise Broken("A hold was committed without its Attempt.", position)
            if call.settled != call.billed:
                said = "not settled" if call.settled is None else dollars(call.settled)
                raise Broken(
                    f"The receipt says {dollars(call.billed)}, and its hold is {said}.", position
                )
            if call.billed is None and call.kept != bool(call.ended):
                raise Broken("A hold is kept if, and only if, its cost is unknown.", position)
            ended = call.ended
            if ended and call.billed is not None and not _is_guess(ended):
                del self._calls[id]
        self._touched.clear()

    def _call(self, id: str, position: int) -> _Call:
        if id not in self._calls:
            raise Broken(f"Attempt {id!r:.80} has no open hold.")
        self._touched.setdefault(id, position)
        return self._calls[id]

    def _hold(self, id: str, held: Held, at: datetime) -> None:
        terms = self._terms.get(attempt.task_of(id))
        if not self._active:
            raise Broken("A hold was taken in a restored ledger that was not yet activated.")
        if terms is None or not set(terms.scopes) <= set(held.scopes):
            raise Broken("A hold is not charged to the scopes of an unfinished task.")
        self._check_windows(held, at)
        own = f"task:{terms.root or task.root_of(id)}"
        counters = [(s, w) for s in held.scopes if s != own for w in (held.day, held.month)]
        call = self._calls[id] = _Call(held, counters + [(own, "")] * (own in held.scopes))
        self._count(call, ZERO if held.hold_usd is None else amount(held.hold_usd))

        limits = [("task", (own, ""), terms.max_usd)]
        for scope in held.scopes:
            limits += [
                ("task", (own, ""), self._limit(scope, "task")),
                ("daily", (scope, held.day), self._limit(scope, "daily")),
                ("monthly", (scope, held.month), self._limit(scope, "monthly")),
            ]
        for period, counter, limit in limits:
            if limit is None:
                continue
            if held.hold_usd is None or counter not in call.counters:
                raise Broken(f"A call was not counted against the {period} limit.")
            if held.hold_usd and self._counted[counter] > amount(limit):
                raise Broken(
                    f"A hold of {dollars(held.hold_usd)} brought {counter[0]!r:.80} to "
                    f"{dollars(self._counted[counter])}, over its {period} limit of "
                    f"{dollars(limit)}."
                )

    def _limit(self, scope: str, period: str) -> Usd | None:
        of_kind = self._limits.get((f"{scope.partition(':')[0]}:*", period))
        return self._limits.get((scope, period), of_kind)

    def _check_windows(self, held: Held, at: datetime) -> None:
        timezone = self._calendar.timezone
        for drift in _ZONE_DRIFTS[: 1 if timezone == "UTC" else None]:
            windows = self._calendar.windows(self._zone(timezone), at + drift)
            if (held.day, held.month) == (windows.day, windows.month):
                return
        raise Broken("A hold is charged to another day or month than the one that admitted it.")

    def _settle(self, call: _Call, event: reservation.Settled | reservation.Corrected) -> None:
        if isinstance(event, reservation.Settled) != (call.settled is None):
            raise Broken("A hold is settled once, and corrected only after that.")
        if call.settled and not call.kept:
            raise Broken("A cost was corrected that had never been in doubt.")
        call.settled = amount(event.cost_usd)
        self._count(call, event.cost_usd)

    def _count(self, call: _Call, now: Usd) -> None:
        change, call.counted = subtract(now, call.counted), now
        for counter in call.counters:
            self._counted[counter] = add(self._counted[counter], change)


def _check_place(position: int, version: int, event: object) -> None:
    if (position == 1) != isinstance(event, book.Opened):
        raise Broken("A log opens its ledger in its first record, and only there.")
    if isinstance(event, book.Opened) and event.format > book.FORMAT:
        raise Broken(f"The log has format {event.format}, which is newer. Upgrade botledger.")
    if version > 1 and isinstance(event, task.Created | attempt.Started | Held):
        raise Broken("A stream begins a second time.")


def _is_guess(ended: attempt.Ended) -> bool:
    return ended.outcome == "unknown" or ended.cause == "owner-lost"


def _follow_attempt(
    call: _Call, event: attempt.Started | attempt.Ended | attempt.Reconciled
) -> None:
    match event:
        case attempt.Started():
            if (event.hold_usd, event.route) != (call.held.hold_usd, call.held.route):
                raise Broken("An Attempt's route or amount is not that of its hold.")
            call.started = True
        case attempt.Ended(bill=bill):
            if call.ended and call.ended.cause != "owner-lost":
                raise Broken("An Attempt has a second receipt.")
            _check_bill(bill, call)
            call.ended, call.billed = event, bill.cost_usd
        case attempt.Reconciled(cost_usd=cost):
            if call.ended is None or (cost is not None and call.billed is not None):
                raise Broken("A reconciliation replaces what was not in doubt.")
            call.billed = call.billed if cost is None else amount(cost)


def _check_bill(bill: Bill, call: _Call) -> None:
    cost = None if bill.cost_usd is None else amount(bill.cost_usd)
    match bill.basis:
        case "settings" | "catalogue":
            if not bill.usage or not bill.rates:
                raise Broken("A priced receipt lacks its usage or its rates.")
            due: Usd | None = _price(bill.usage, bill.rates)
        case "unbilled":
            due = ZERO
        case "free" | "subscription":
            due = call.held.hold_usd or ZERO
        case "reconciled":
            due = call.billed
        case "no-reply" | "usage-missing" | "price-missing" | "model-unmatched":
            due = None
        case "model-unverified" | "partial":
            due = None
        case _:
            return  # The provider's own figure, which only its invoice can confirm.
    if cost != due:
        raise Broken(f"A receipt says {dollars(cost)}, and its own figures give {dollars(due)}.")


def _price(usage: Usage, rates: Rates) -> Usd:
    def first(*choices: Usd | None) -> Usd:
        return amount(next(rate for rate in choices if rate is not None))

    parts = (
        (usage.input, first(rates.input)),
        (usage.output, first(rates.output)),
        (usage.cache_read, first(rates.cache_read, rates.input)),
        (usage.cache_write - usage.cache_write_1h, first(rates.cache_write, rates.input)),
        (usage.cache_write_1h, first(rates.cache_write_1h, rates.cache_write, rates.input)),
    )
    return millionth(total(multiply(rate, tokens) for tokens, rate in parts))
