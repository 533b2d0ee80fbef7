"""Admitting a subscription's runs, and reporting them apart from money."""

from collections.abc import Mapping
from datetime import datetime

from attrs import frozen

from botledger.application import limits
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.application.settings import RouteSettings
from botledger.domain import budget
from botledger.domain.attempt import Draw
from botledger.domain.budget import BUDGET, GLOBAL, QUOTAS, UNSET, Quota, route_scope
from botledger.domain.coding import subscription
from botledger.domain.coding.subscription import UNUSED, Allowance, Use
from botledger.domain.route import Route


@frozen(kw_only=True)
class Subscribed:
    """One subscription route that has been used this month, or is resting."""

    route: str
    today: Use
    month: Use
    rests_until: datetime | None
    """After the vendor said that the subscription is used up."""


def apply(session: Session, routes: Mapping[str, RouteSettings]) -> None:
    """Commit the quotas that are given. One that is missing lifts nothing."""
    for name, route in routes.items():
        before = len(session.staged)
        for quota in QUOTAS:
            if (value := getattr(route.quota, quota)) is not None:
                most = None if value == "none" else value
                session.execute(BUDGET, route_scope(name), budget.set_quota, quota, most)
        if len(session.staged) > before:
            limits.resume_waiting(session, [route_scope(name)])


def counts_tokens(session: Session, route: str) -> bool:
    quotas = _quotas(session, route)
    return bool(quotas.get("daily_tokens") or quotas.get("monthly_tokens"))


def admit(session: Session, route: str, scopes: tuple[str, ...]) -> Draw:
    now, most = limits.windows(session), _quotas(session, route).get
    day, month = (_use(session, window, GLOBAL, route) for window in (now.day, now.month))
    allowances = (
        Allowance("monthly", most("monthly_calls"), most("monthly_tokens"), month, now.month_ends),
        Allowance("daily", most("daily_calls"), most("daily_tokens"), day, now.day_ends),
    )
    subscription.admit(route, allowances, session.get(views.RESTS, route), session.now)
    return Draw(now.day, now.month, scopes)


def check(session: Session, route: Route) -> None:
    """Raise if the route is a subscription that could not start a run now."""
    if route.billing == "subscription":
        admit(session, route.name, ())


def report(session: Session, scope: str) -> tuple[Subscribed, ...]:
    now = limits.windows(session)
    used = dict(session.scan(views.USES, views.use_key(now.month, scope, "")))
    rests = {route: until for route, until in session.scan(views.RESTS) if until > session.now}
    return tuple(
        Subscribed(
            route=route,
            today=_use(session, now.day, scope, route),
            month=used.get(route, UNUSED),
            rests_until=rests.get(route),
        )
        for route in sorted({*used, *rests})
    )


def _quotas(session: Session, route: str) -> dict[Quota, int | None]:
    return (session.find(BUDGET, route_scope(route)) or UNSET).quotas


def _use(session: Session, window: str, scope: str, route: str) -> Use:
    return session.get(views.USES, views.use_key(window, scope, route)) or UNUSED
