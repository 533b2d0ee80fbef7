"""Setting limits and the time zone, and finding those that apply to a piece of work."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache

from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.settings import BudgetSettings, LimitSettings
from botledger.application.zones import zone
from botledger.domain import budget, task
from botledger.domain.admission import NOTHING, Cap, Tally
from botledger.domain.budget import BUDGET, GLOBAL, PERIODS, UNSET, Period, Source
from botledger.domain.calendar import Calendar, Windows, carry
from botledger.domain.money import Usd
from botledger.domain.request import Terms
from botledger.domain.reservation import ALL_TIME
from botledger.domain.task import TASK

Limits = dict[Period, Usd]

_FEW_SCOPES = 8
"""A scan goes through all that is staged, so for more than these, one scan is the quicker."""


def apply(session: Session, settings: BudgetSettings, source: Source, actor: str | None) -> None:
    """Commit the values that are given. One that is missing lifts nothing."""
    changed: set[str] = set()
    before = len(session.staged)
    if settings.timezone is not None:
        _set_timezone(session, settings.timezone, source, actor)
    if len(session.staged) > before:  # Every window now ends at another time.
        changed.update(scope for _, (scope, _) in session.scan(views.BLOCKED))
    scopes: dict[str, LimitSettings] = {GLOBAL: settings, **settings.scopes}
    for scope, limits in scopes.items():
        before = len(session.staged)
        for period in PERIODS:
            if (value := getattr(limits, f"{period}_usd")) is not None:
                limit = None if value == "none" else value
                session.execute(BUDGET, scope, budget.set_limit, period, limit, source, actor)
        if len(session.staged) > before:
            changed.add(scope)
    resume_waiting(session, changed)


def _set_timezone(session: Session, name: str, source: Source, actor: str | None) -> None:
    new = zone(name)
    # A ledger that never held anything has no open day to protect.
    carried = carry(windows(session), new) if tally(session, ALL_TIME, GLOBAL).calls else None
    session.execute(BUDGET, GLOBAL, budget.set_timezone, new.key, carried, source, actor)


def resume_waiting(session: Session, scopes: Collection[str]) -> None:
    """There may be room in these now. Tasks that still do not fit go back to waiting."""
    is_broad = len(scopes) > _FEW_SCOPES or any(scope.endswith(":*") for scope in scopes)
    for prefix in [""] if is_broad else sorted(map(views.blocked_key, scopes)):
        for _, (scope, id) in list(session.scan(views.BLOCKED, prefix)):
            if scope in scopes or budget.default_scope(scope) in scopes:
                session.execute(TASK, id, task.resume, "budget")


def calendar(session: Session) -> Calendar:
    return (session.find(BUDGET, GLOBAL) or UNSET).calendar


def windows(session: Session) -> Windows:
    return _windows(calendar(session), session.now.replace(second=0, microsecond=0))


@lru_cache(maxsize=1)
def _windows(calendar: Calendar, now: datetime) -> Windows:
    """No day ends within a minute. The ends are given in the budget's time zone."""
    local = zone(calendar.timezone)
    found = calendar.windows(local, now)
    return Windows(
        found.day, found.month, found.day_ends.astimezone(local), found.month_ends.astimezone(local)
    )


def tally(session: Session, window: str, scope: str) -> Tally:
    return session.get(views.TALLIES, views.tally_key(window, scope)) or NOTHING


def limits_of(session: Session, scope: str) -> Limits:
    """The scope's own limits, laid over the defaults of its kind."""
    limits = (session.find(BUDGET, scope) or UNSET).limits
    if (default := budget.default_scope(scope)) and (of_kind := session.find(BUDGET, default)):
        limits = of_kind.limits | limits
    return {period: limit for period, limit in limits.items() if limit is not None}


def task_limit(limits: Iterable[Limits], terms: Terms) -> Usd | None:
    amounts = [terms.max_usd, *(of_scope.get("task") for of_scope in limits)]
    return min((amount for amount in amounts if amount is not None), default=None)


def caps(session: Session, terms: Terms, root: str, now: Windows) -> list[Cap]:
    """Every limit that the submission `root` is under, those that lift latest first."""
    limits = {scope: limits_of(session, scope) for scope in terms.scopes}
    root, found = terms.root or root, []
    if (most := task_limit(limits.values(), terms)) is not None:
        found.append(Cap(f"task:{root}", "task", most, tally(session, ALL_TIME, f"task:{root}")))
    periods: tuple[tuple[Period, str, datetime], ...] = (
        ("monthly", now.month, now.month_ends),
        ("daily", now.day, now.day_ends),
    )
    for period, window, ends in periods:
        for scope, of_scope in limits.items():
            if period in of_scope:
                found.append(
                    Cap(scope, period, of_scope[period], tally(session, window, scope), ends)
                )
    return found
