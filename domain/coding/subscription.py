"""What a subscription has been used for, in calls and tokens, and whether it has more to give.

None of this is money. A quota is the user's own limit. What the vendor has left is known only
when it refuses, and the route then rests.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from attrs import frozen

from botledger.domain.admission import CROWDED_FOR, Crowded
from botledger.domain.attempt import Attempt
from botledger.domain.bill import UNBILLED
from botledger.domain.budget import route_scope
from botledger.domain.errors import RoutePaused

USUAL_REST = timedelta(hours=1)
LONGEST_REST = timedelta(days=31)
UNMEASURED_TOKENS = 100_000
"""What a run counts as against a quota, beyond the tokens seen, if it did not report them all."""

_OR_PAY = 'or plan the task anew with billing "api-only"'


@frozen
class Use:
    """The sum of some runs."""

    calls: int = 0
    tokens: int = 0
    unmeasured: int = 0
    """Runs that ended without their full usage. Unknown is not zero."""
    in_flight: int = 0

    def plus(self, other: "Use", times: int = 1) -> "Use":
        return Use(
            self.calls + times * other.calls,
            self.tokens + times * other.tokens,
            self.unmeasured + times * other.unmeasured,
            self.in_flight + times * other.in_flight,
        )


UNUSED = Use()


@frozen
class Allowance:
    """A window's quotas, with what already counts against them."""

    period: str
    calls: int | None
    tokens: int | None
    used: Use
    resets_at: datetime


def use_of(attempt: Attempt | None) -> Use:
    if attempt and attempt.ended is None:
        return Use(calls=1, in_flight=1)
    if attempt is None or attempt.ended is None or attempt.ended.bill == UNBILLED:
        return UNUSED
    bill = attempt.ended.bill
    tokens = bill.usage.prompt + bill.usage.output if bill.usage else 0
    is_whole = bill.usage is not None and not bill.partial
    # A run that the vendor turned away is not presumed to have used anything.
    return Use(1, tokens, int(not is_whole and attempt.ended.cause != "quota"))


def rest_after(attempt: Attempt) -> datetime | None:
    if attempt.ended is None or attempt.ended_at is None or attempt.ended.cause != "quota":
        return None
    seconds = attempt.ended.retry_after or USUAL_REST.total_seconds()
    return attempt.ended_at + timedelta(seconds=min(seconds, LONGEST_REST.total_seconds()))


def admit(
    route: str, allowances: Sequence[Allowance], rests_until: datetime | None, now: datetime
) -> None:
    """Raise unless the subscription may start another run."""
    if rests_until and now < rests_until:
        raise RoutePaused(
            f"Route {route} is resting: its vendor said that the subscription is used up. Wait "
            f"until {rests_until:%Y-%m-%d %H:%M} UTC, {_OR_PAY}.",
            route_scope(route),
            rests_until,
        )
    for each in allowances:
        tokens = each.used.tokens + each.used.unmeasured * UNMEASURED_TOKENS
        for unit, most, used in (
            ("calls", each.calls, each.used.calls),
            ("tokens", each.tokens, tokens),
        ):
            if most is not None and used >= most:
                raise RoutePaused(
                    f"Route {route} has used {used:,} of its {most:,} {each.period} {unit}. Raise "
                    f"routes.{route}.quota.{each.period}_{unit}, wait until "
                    f"{each.resets_at:%Y-%m-%d %H:%M} {each.resets_at.tzinfo}, {_OR_PAY}.",
                    route_scope(route),
                    each.resets_at,
                )
    # Nothing bounds a run's tokens, so two at once could both be the one that crosses the quota.
    if any(each.tokens is not None and each.used.in_flight for each in allowances):
        raise Crowded(
            f"Route {route} has a quota of tokens, so it takes one run at a time.",
            route_scope(route),
            now + CROWDED_FOR,
        )
