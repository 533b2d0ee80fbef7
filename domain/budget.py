"""Budget: the limits of one scope. The global scope's also has the calendar.

A scope is "global" or "kind:name". The scope "kind:*" gives defaults to all of its kind. What a
scope has spent is not here: it is the sum of its Reservations, which `admission` keeps as tallies.
The scope "route:name" has a subscription's quotas, and no money.
"""

from datetime import datetime
from typing import Literal, assert_never, get_args

import attrs
from attrs import field, frozen

from botledger.domain.aggregate import Aggregate
from botledger.domain.calendar import Calendar, Windows
from botledger.domain.errors import BadInput, suggest
from botledger.domain.money import Usd
from botledger.domain.request import check_name

GLOBAL = "global"
SCOPE_KINDS = ("tenant", "project", "bot", "group")

Period = Literal["daily", "monthly", "task"]
PERIODS: tuple[Period, ...] = ("task", "monthly", "daily")
Source = Literal["settings", "command"]
Quota = Literal["daily_calls", "monthly_calls", "daily_tokens", "monthly_tokens"]
QUOTAS: tuple[Quota, ...] = get_args(Quota)


@frozen
class LimitSet:
    period: Period
    limit_usd: Usd | None
    source: Source
    actor: str | None


@frozen
class TimezoneSet:
    timezone: str
    carried: Windows | None
    source: Source
    actor: str | None


@frozen
class QuotaSet:
    quota: Quota
    most: int | None


Event = LimitSet | TimezoneSet | QuotaSet


@frozen
class Budget:
    limits: dict[Period, Usd | None] = field(factory=dict)
    """None means "no limit". A period that is absent takes the default of the scope's kind."""
    calendar: Calendar = field(factory=Calendar)
    applied: dict[Period, Usd | None] = field(factory=dict)
    """What the settings last said, so that opening again does not undo a later command."""
    applied_timezone: str | None = None
    quotas: dict[Quota, int | None] = field(factory=dict)


UNSET = Budget()


def check_scope(scope: str) -> None:
    if scope == GLOBAL:
        return
    kind, _, name = str(scope).partition(":")
    if kind not in SCOPE_KINDS or not name:
        forms = [GLOBAL, *(f"{known}:{name or 'NAME'}" for known in SCOPE_KINDS)]
        raise BadInput(f"Unknown scope {scope!r:.60}. {suggest(str(scope), forms)}")
    check_name(name, "A scope's name")
    if kind in ("bot", "group") and name != name.lower():
        raise BadInput(f"A Bot's or a group's scope is in lower case. Write {scope.lower()!r}.")


def default_scope(scope: str) -> str | None:
    return None if scope == GLOBAL else f"{scope.partition(':')[0]}:*"


def route_scope(route: str) -> str:
    return f"route:{route}"


def route_of(scope: str) -> str | None:
    kind, _, name = scope.partition(":")
    return name if kind == "route" else None


def set_limit(
    budget: Budget | None, period: Period, limit: Usd | None, source: Source, actor: str | None
) -> list[Event]:
    budget = budget or UNSET
    known = budget.applied if source == "settings" else budget.limits
    if period in known and known[period] == limit:
        return []
    return [LimitSet(period, limit, source, actor)]


def set_timezone(
    budget: Budget | None, timezone: str, carried: Windows | None, source: Source, actor: str | None
) -> list[Event]:
    budget = budget or UNSET
    known = budget.applied_timezone if source == "settings" else budget.calendar.timezone
    return [] if known == timezone else [TimezoneSet(timezone, carried, source, actor)]


def set_quota(budget: Budget | None, quota: Quota, most: int | None) -> list[Event]:
    return [] if (budget or UNSET).quotas.get(quota) == most else [QuotaSet(quota, most)]


def evolve(budget: Budget | None, event: Event, at: datetime) -> Budget:
    budget = budget or UNSET
    match event:
        case LimitSet(period, limit, source):
            if source == "settings":
                budget = attrs.evolve(budget, applied={**budget.applied, period: limit})
            return attrs.evolve(budget, limits={**budget.limits, period: limit})
        case TimezoneSet(timezone, carried, source):
            if source == "settings":
                budget = attrs.evolve(budget, applied_timezone=timezone)
            return attrs.evolve(budget, calendar=Calendar(timezone, carried))
        case QuotaSet(quota, most):
            return attrs.evolve(budget, quotas={**budget.quotas, quota: most})
        case _:
            assert_never(event)


BUDGET = Aggregate(
    "budget",
    Budget,
    evolve,
    {
        "budget.limit-set.v1": LimitSet,
        "budget.timezone-set.v1": TimezoneSet,
        "budget.quota-set.v1": QuotaSet,
    },
)
