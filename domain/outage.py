"""Pausing a route whose calls keep ending unknown.

Each such call keeps its whole hold, so an outage would otherwise eat the month in seconds.
"""

from datetime import datetime, timedelta

from attrs import frozen

from botledger.domain.attempt import Attempt
from botledger.domain.budget import route_scope
from botledger.domain.errors import RoutePaused

UNKNOWNS_BEFORE_PAUSE = 3
FIRST_PAUSE = timedelta(seconds=30)
LONGEST_PAUSE = timedelta(hours=1)


@frozen
class Outage:
    unknowns: int = 0
    probes: int = 0
    paused_until: datetime | None = None
    only: str | None = None
    """The tenant whose timeouts they all are. It may just be impatient, so others go on."""

    def concerns(self, tenant: str | None) -> bool:
        return self.only in (None, tenant)


def check(outage: Outage | None, route: str, tenant: str | None, now: datetime) -> None:
    if outage and outage.paused_until and now < outage.paused_until and outage.concerns(tenant):
        whom, how = (f" for tenant {tenant}", "timed out") if outage.only else ("", "ended unknown")
        raise RoutePaused(
            f"Route {route} is paused{whom}: its last {outage.unknowns} calls {how}. Try again "
            f"after {outage.paused_until:%H:%M:%S} UTC, use another route, or reconcile them.",
            route_scope(route),
            outage.paused_until,
        )


def observe(
    outage: Outage | None, attempt: Attempt, tenant: str | None, at: datetime
) -> Outage | None:
    """Fold in an Attempt that has just changed."""
    ended = attempt.ended
    if attempt.started.hold_usd == 0:
        return None
    if attempt.checked or attempt.score is not None:
        return outage  # A verdict on an answer, which may be long past, is no news of the route.
    if ended is None:
        if outage and outage.paused_until and outage.concerns(tenant):
            probes = outage.probes + 1  # The rest wait for this one's outcome.
            return Outage(outage.unknowns, probes, at + _pause(probes), outage.only)
        return outage
    if ended.cause in ("owner-lost", "interrupted", "deadline", "busy", "rejected"):
        return outage  # These say nothing of whether the route completes what it accepts.
    if ended.outcome != "unknown":
        return None
    unknowns, probes = (outage.unknowns + 1, outage.probes) if outage else (1, 0)
    paused = unknowns >= UNKNOWNS_BEFORE_PAUSE
    is_alone = ended.cause == "timeout" and (outage is None or outage.only == tenant)
    until = at + _pause(probes) if paused else None
    return Outage(unknowns, probes, until, tenant if is_alone else None)


def _pause(probes: int) -> timedelta:
    return min(FIRST_PAUSE * (1 << min(probes, 10)), LONGEST_PAUSE)
