"""What has been spent and what is held. All of it is read from tallies, never from history."""

from collections import defaultdict
from datetime import date, datetime

from attrs import frozen

from botledger.application import limits
from botledger.application.agents import subscriptions
from botledger.application.agents.subscriptions import Subscribed
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain.admission import Tally
from botledger.domain.budget import check_scope
from botledger.domain.errors import BadInput, suggest
from botledger.domain.money import Usd, tidy
from botledger.domain.reservation import ALL_TIME

GROUPINGS = (
    "day",
    "month",
    "route",
    "model",
    "scope",
    "tenant",
    "project",
    "bot",
    "group",
    "label",
)


@frozen(kw_only=True)
class Spent:
    name: str
    """The day, the month, or whatever the amounts are grouped by."""
    spent_usd: Usd
    held_usd: Usd
    """For calls in flight and for calls of unknown cost. It counts against the limit."""
    unknown_usd: Usd
    """The part of `held_usd` that stays until it is reconciled."""
    calls: int
    unknown_calls: int
    limit_usd: Usd | None = None
    resets_at: datetime | None = None


@frozen(kw_only=True)
class Spend:
    scope: str
    timezone: str
    today: Spent
    month: Spent
    total_usd: Usd
    """All that is known to have been spent, ever."""
    held_usd: Usd
    unknown_calls: int
    task_limit_usd: Usd | None
    groups: tuple[Spent, ...] = ()
    subscriptions: tuple[Subscribed, ...] = ()
    """Calls and tokens. They are never money, and no limit in dollars applies to them."""


def report(
    session: Session, scope: str, by: str | None, since: date | None, until: date | None
) -> Spend:
    check_scope(scope)
    now, limit = limits.windows(session), limits.limits_of(session, scope)
    day, month, ever = (limits.tally(session, key, scope) for key in (now.day, now.month, ALL_TIME))
    if by is None and (since or until):
        by = "day"
    return Spend(
        scope=scope,
        timezone=limits.calendar(session).timezone,
        today=_spent(now.day, day, limit.get("daily"), now.day_ends),
        month=_spent(now.month, month, limit.get("monthly"), now.month_ends),
        total_usd=tidy(ever.spent),
        held_usd=tidy(ever.held),
        unknown_calls=ever.unknown_calls,
        task_limit_usd=limit.get("task"),
        groups=_grouped(session, scope, by, since, until) if by else (),
        subscriptions=subscriptions.report(session, scope),
    )


def _grouped(
    session: Session, scope: str, by: str, since: date | None, until: date | None
) -> tuple[Spent, ...]:
    """`by` is one of GROUPINGS, or "label:NAME". Both `since` and `until` are included."""
    kind, _, label = by.partition(":")
    if kind not in GROUPINGS or (label and kind != "label"):
        raise BadInput(f"Spend cannot be grouped by {by!r}. {suggest(by, GROUPINGS)}")
    if since and until and since > until:
        raise BadInput(f"The span ends on {until}, before it begins on {since}. Swap them.")
    start, stop = since.isoformat() if since else "", f"{until or date.max}~"
    groups: dict[str, Tally] = defaultdict(Tally)
    for key, tally in session.scan(views.SPEND, start=start, stop=stop):
        day, route, model, scopes, labels = views.parse_spend_key(key)
        if scope not in scopes:
            continue
        names = {
            "day": [day],
            "month": [day[:7]],
            "route": [route],
            "model": [model],
            "scope": scopes,
            "label": [labels.get(label, "")] if label else [f"{k}={v}" for k, v in labels.items()],
        }.get(kind) or [each.partition(":")[2] for each in scopes if each.startswith(f"{kind}:")]
        for name in names or [""]:
            groups[name] += tally
    return tuple(_spent(name, groups[name]) for name in sorted(groups))


def _spent(
    name: str, tally: Tally, limit: Usd | None = None, resets_at: datetime | None = None
) -> Spent:
    return Spent(
        name=name,
        spent_usd=tidy(tally.spent),
        held_usd=tidy(tally.held),
        unknown_usd=tidy(tally.unknown),
        calls=tally.calls,
        unknown_calls=tally.unknown_calls,
        limit_usd=limit,
        resets_at=resets_at,
    )
