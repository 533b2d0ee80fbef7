"""Whether a hold fits: the rule that makes the cap hold."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from attrs import frozen

from botledger.domain.budget import GLOBAL, Period
from botledger.domain.errors import BudgetExceeded, UnknownPrice
from botledger.domain.money import ZERO, Usd, add, dollars, subtract


@frozen
class Tally:
    """The sum of some Reservations."""

    spent: Usd = ZERO
    in_flight: Usd = ZERO
    unknown: Usd = ZERO
    """Holds that stay, because their calls ended without a known cost."""
    calls: int = 0
    unknown_calls: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            add(self.spent, other.spent),
            add(self.in_flight, other.in_flight),
            add(self.unknown, other.unknown),
            self.calls + other.calls,
            self.unknown_calls + other.unknown_calls,
        )

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(
            subtract(self.spent, other.spent),
            subtract(self.in_flight, other.in_flight),
            subtract(self.unknown, other.unknown),
            self.calls - other.calls,
            self.unknown_calls - other.unknown_calls,
        )

    @property
    def held(self) -> Usd:
        return add(self.in_flight, self.unknown)


NOTHING = Tally()


@frozen
class Cap:
    """One limit, with what already counts against it."""

    scope: str
    period: Period
    limit: Usd
    tally: Tally
    resets_at: datetime | None = None
    """In the budget's own time zone."""

    @property
    def is_used_up(self) -> bool:
        return add(self.tally.spent, self.tally.unknown) >= self.limit


CROWDED_FOR = timedelta(seconds=5)
"""How long submitted work stands back after it has waited in vain for calls in flight."""


class Crowded(BudgetExceeded):
    """The hold would fit but for calls in flight, so it is worth waiting for them."""

    scope: str


def check(
    caps: Sequence[Cap], hold: Usd | None, route: str, now: datetime, *, is_ceiling: bool = False
) -> None:
    """Raise unless the hold fits within every cap."""
    if hold is None:
        if caps:
            raise UnknownPrice(
                f"Route {route} has no price, so no limit can bound it. Set routes.{route}.price, "
                f"or accept a ceiling for each call with routes.{route}.ceiling_usd."
            )
        return
    if not hold:
        return  # Free work goes on under any limit, even one that is used up.
    crowded = None
    for cap in caps:
        needed = add(add(cap.tally.spent, cap.tally.unknown), hold)
        if needed > cap.limit:
            raise BudgetExceeded(_refusal(cap, hold, is_ceiling), cap.scope, cap.resets_at)
        if crowded is None and add(needed, cap.tally.in_flight) > cap.limit:
            crowded = cap
    if crowded:
        raise Crowded(_refusal(crowded, hold, is_ceiling), crowded.scope, now + CROWDED_FOR)


def has_eased(before: Sequence[Cap], after: Sequence[Cap]) -> bool:
    """Whether a limit has risen or gone, or a hold of unknown cost has been released."""
    now = {(cap.scope, cap.period): cap for cap in after}
    pairs = ((old, now.get((old.scope, old.period))) for old in before)
    return any(
        new is None or new.limit > old.limit or new.tally.unknown < old.tally.unknown
        for old, new in pairs
    )


def _refusal(cap: Cap, hold: Usd, is_ceiling: bool) -> str:
    tally = cap.tally
    whose = "" if cap.scope == GLOBAL or cap.period == "task" else f" for {cap.scope}"
    used = f"{dollars(tally.spent)} spent"
    if tally.unknown:
        used += f", {dollars(tally.unknown)} held for calls of unknown cost"
    if tally.in_flight:
        used += f", {dollars(tally.in_flight)} held by calls in flight"
    if cap.period == "task":
        remedies = ["Raise max_usd or budget.task_usd"]
    elif cap.scope == GLOBAL:
        remedies = [f"Raise budget.{cap.period}_usd"]
    else:
        remedies = [f"Raise {cap.period}_usd for that scope"]
    if tally.unknown:
        remedies.append("reconcile the unknown calls")
    if cap.resets_at and hold <= cap.limit:
        remedies.append(f"wait until {cap.resets_at:%Y-%m-%d %H:%M} {cap.resets_at.tzinfo}")
    if (left := subtract(cap.limit, add(tally.spent, tally.held))) > ZERO:
        how = "lower ceiling_usd" if is_ceiling else "on a priced route, lower max_output_tokens"
        remedies.append(f"fit the call into the {dollars(left)} left ({how})")
    return (
        f"{cap.period.capitalize()} limit {dollars(cap.limit)}{whose}: {used}, and this call may "
        f"cost {dollars(hold)}. {' or '.join(remedies)}."
    )
