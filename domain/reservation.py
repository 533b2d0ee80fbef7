"""Reservation: one hold, from its admission to its settlement.

A hold never expires. It counts in the day and month that admitted it, whenever it is settled.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import assert_never

from attrs import frozen

from botledger.domain import admission
from botledger.domain.admission import Cap, Tally
from botledger.domain.aggregate import Aggregate
from botledger.domain.money import ZERO, Usd

ALL_TIME = "all"


@frozen
class Held:
    hold_usd: Usd | None
    """None: the route has no price, and no limit applied."""
    scopes: tuple[str, ...]
    day: str
    month: str
    route: str
    model: str | None
    labels: dict[str, str]

    def counters(self) -> list[tuple[str, str]]:
        """Each (window, scope) that this hold counts in. A task's scope has no days or months."""
        return [
            (window, scope)
            for scope in self.scopes
            for window in (ALL_TIME, self.month, self.day)
            if window == ALL_TIME or not scope.startswith("task:")
        ]


@frozen
class Kept:
    """The call is over and its cost is unknown, so the hold stays and nobody waits for it."""

    at_least_usd: Usd | None = None
    """What an agent was seen to spend. If that is more than the hold, it counts instead."""


@frozen
class Settled:
    cost_usd: Usd


@frozen
class Corrected:
    """The provider's own receipt came after a person had settled the hold at another amount."""

    cost_usd: Usd


Event = Held | Kept | Settled | Corrected


@frozen
class Reservation:
    held: Held
    held_at: datetime
    kept: bool = False
    cost_usd: Usd | None = None
    at_least_usd: Usd | None = None

    @property
    def tally(self) -> Tally:
        if self.cost_usd is not None:
            return Tally(spent=self.cost_usd, calls=1)
        if self.kept:
            unknown = max(self.held.hold_usd or ZERO, self.at_least_usd or ZERO)
            return Tally(unknown=unknown, calls=1, unknown_calls=1)
        return Tally(in_flight=self.held.hold_usd or ZERO, calls=1)


def hold(
    _: None, held: Held, caps: Sequence[Cap], now: datetime, is_ceiling: bool = False
) -> list[Event]:
    admission.check(caps, held.hold_usd, held.route, now, is_ceiling=is_ceiling)
    return [held]


def settle(
    reservation: Reservation, billed: Usd | None, at_least: Usd | None = None
) -> list[Event]:
    if reservation.cost_usd is not None:
        return [] if billed is None or billed == reservation.cost_usd else [Corrected(billed)]
    if billed is None:
        # Unknown is not free: the hold stays.
        is_news = not reservation.kept or at_least != reservation.at_least_usd
        return [Kept(at_least)] if is_news else []
    return [Settled(billed)]  # Even above the hold: it is what was billed.


def evolve(reservation: Reservation, event: Event, at: datetime) -> Reservation:
    match event:
        case Held():
            return Reservation(event, at)
        case Settled() | Corrected():
            return Reservation(reservation.held, reservation.held_at, cost_usd=event.cost_usd)
        case Kept(at_least):
            return Reservation(reservation.held, reservation.held_at, True, None, at_least)
        case _:
            assert_never(event)


RESERVATION = Aggregate(
    "reservation",
    Reservation,
    evolve,
    {
        "reservation.held.v1": Held,
        "reservation.kept.v1": Kept,
        "reservation.settled.v1": Settled,
        "reservation.corrected.v1": Corrected,
    },
)
