"""Admitting a subscription's runs, and reporting them apart from money."""

from datetime import datetime

from attrs import frozen

from botledger.application import limits
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain import subscription
from botledger.domain.attempt import Draw
from botledger.domain.budget import GLOBAL
from botledger.domain.route import Quota, Route
from botledger.domain.subscription import UNUSED, Allowance, Use


@frozen(kw_only=True)
class Subscribed:
    """One subscription route that has been used this month, or is resting."""

    route: str
    today: Use
    month: Use
    rests_until: datetime | None
    """After the vendor said that the subscription is used up."""


def admit(session: Session, route: str, quota: Quota, scopes: tuple[str, ...]) -> Draw:
    now = limits.windows(session)
    day, month = (_use(session, window, GLOBAL, route) for window in (now.day, now.month))
    allowances = (
        Allowance("monthly", quota.monthly_calls, quota.monthly_tokens, month, now.month_ends),
        Allowance("daily", quota.daily_calls, quota.daily_tokens, day, now.day_ends),
    )
    subscription.admit(route, allowances, session.get(views.RESTS, route), session.now)
    return Draw(now.day, now.month, scopes)


def check(session: Session, route: Route) -> None:
    """Raise if the route is a subscription that could not start a run now."""
    if route.billing == "subscription":
        admit(session, route.name, route.quota, ())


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


def _use(session: Session, window: str, scope: str, route: str) -> Use:
    return session.get(views.USES, views.use_key(window, scope, route)) or UNUSED
