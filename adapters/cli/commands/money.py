"""spend and limit."""

import csv as sheets
import re
from collections.abc import Iterator
from datetime import date
from io import StringIO
from typing import Annotated

from cyclopts import Parameter

from botledger.adapters.cli import typed
from botledger.adapters.cli.layout import count, moment, table
from botledger.adapters.cli.shell import Shell
from botledger.application.spending import Spend
from botledger.domain.budget import GLOBAL
from botledger.domain.errors import BadInput
from botledger.domain.money import ZERO, Usd, add, dollars, plain, subtract, total

# Where the list separator is a semicolon, a spreadsheet begins a new cell after one.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@－＝＋＠])')


async def spend(
    *,
    by: str | None = None,
    scope: str | None = None,
    tenant: str | None = None,
    since: str | None = None,
    until: str | None = None,
    csv: bool = False,
    shell: Shell,
) -> None:
    """Show what is spent and held, against the limits.

    Parameters
    ----------
    by
        Group by day, month, route, model, scope, tenant, project, bot, group, label or label:NAME.
    scope
        Only this scope, such as project:docs.
    tenant
        Short for --scope tenant:NAME.
    since
        The first day of the groups, in the ledger's time zone.
    until
        The last day of the groups.
    csv
        Print the groups as CSV, by day unless --by is given.
    """
    if csv and shell.json:
        raise BadInput("--csv and --json are two formats. Choose one.")
    scope, by = _scope(scope, tenant), by or ("day" if csv or since or until else None)
    async with shell.ledger() as ledger:
        report = await ledger.spend(scope)
        if by:
            today = date.fromisoformat(report.today.name[:10])
            first = None if since is None else typed.day(since, "--since", today)
            last = None if until is None else typed.day(until, "--until", today)
            report = await ledger.spend(scope, by=by, since=first, until=last)
    if by and csv:
        shell.write(_sheet(report, by))
    else:
        shell.show(report, lambda: _groups(report, by) if by else _standing(report))


async def limit(
    *,
    daily_usd: Annotated[str | None, Parameter(alias="--daily")] = None,
    monthly_usd: Annotated[str | None, Parameter(alias="--monthly")] = None,
    task_usd: Annotated[str | None, Parameter(alias="--task")] = None,
    scope: str | None = None,
    tenant: str | None = None,
    timezone: str | None = None,
    actor: str | None = None,
    shell: Shell,
) -> None:
    """Set or lift spending limits, for every process that uses this ledger.

    An amount is in dollars. "none" lifts a limit, and 0 forbids paid work.

    Parameters
    ----------
    daily_usd
        The most to spend in a day.
    monthly_usd
        The most to spend in a month.
    task_usd
        The most to spend on one task.
    scope
        Limit this scope, such as project:docs, or each of a kind: "tenant:*".
    tenant
        Short for --scope tenant:NAME.
    timezone
        Where days and months begin, such as Asia/Tokyo.
    actor
        Who sets it. Default: your user name.
    """
    async with shell.ledger() as ledger:
        report = await ledger.set_limits(
            _scope(scope, tenant),
            daily_usd=daily_usd,
            monthly_usd=monthly_usd,
            task_usd=task_usd,
            timezone=timezone,
            actor=typed.actor(actor),
        )
    shell.show(report, lambda: _standing(report))


def _scope(scope: str | None, tenant: str | None) -> str:
    if tenant is None:
        return GLOBAL if scope is None else scope
    if scope is not None:
        raise BadInput("--tenant is short for a --scope. Give only one of them.")
    return f"tenant:{tenant}"


def _standing(report: Spend) -> Iterator[str]:
    rows: list[tuple[object, ...]] = []
    for title, window in (("Today", report.today), ("This month", report.month)):
        used, most = add(window.spent_usd, window.held_usd), window.limit_usd
        left = None if most is None else max(subtract(most, used), ZERO)
        rows.append((title, *map(_amount, (window.spent_usd, window.held_usd, most, left))))
    rows.append(("All time", dollars(report.total_usd), dollars(report.held_usd), None, None))
    if report.task_limit_usd is not None:
        rows.append(("Each task", None, None, dollars(report.task_limit_usd), None))
    yield from table((f"~{report.scope}", ">Spent", ">Held", ">Limit", ">Left"), rows)
    yield ""
    if report.subscriptions:
        yield from (*_subscriptions(report), "")
    yield f"Days begin at 00:00 {report.timezone}."
    if report.unknown_calls:
        see = " See `botledger attention`." if report.held_usd else ""
        yield f"Spent leaves out {count(report.unknown_calls, 'call')} of unknown cost.{see}"


def _subscriptions(report: Spend) -> Iterator[str]:
    yield from table(
        ("~Subscription", "", ">Calls", ">Tokens", ">Unmeasured calls"),
        [
            (each.route, title, f"{use.calls:,}", f"{use.tokens:,}", use.unmeasured)
            for each in report.subscriptions
            for title, use in (("Today", each.today), ("This month", each.month))
        ],
    )
    for each in report.subscriptions:
        if each.rests_until:
            yield f"{each.route} is used up, and rests until {moment(each.rests_until)}."


def _amount(amount: Usd | None) -> str | None:
    return None if amount is None else dollars(amount)


def _groups(report: Spend, by: str) -> list[str]:
    if not (groups := report.groups):
        return ["No calls were made."]
    rows = [(g.name or "(none)", g.calls, g.unknown_calls, g.spent_usd, g.held_usd) for g in groups]
    if by not in ("scope", "label"):  # A call is in several of those, so they do not add up.
        _, calls, unknown, spent, held = zip(*rows, strict=True)
        rows.append(("Total", sum(calls), sum(unknown), total(spent), total(held)))
    return table(
        (f"~{by.capitalize()}", ">Calls", ">Unknown", ">Spent", ">Held"),
        [(*row[:3], *map(dollars, row[3:])) for row in rows],
    )


def _sheet(report: Spend, by: str) -> str:
    page = StringIO()
    sheet = sheets.writer(page, lineterminator="\n")
    sheet.writerow((_as_text(by), "calls", "unknown_calls", "spent_usd", "held_usd"))
    for group in report.groups:
        amounts = plain(group.spent_usd), plain(group.held_usd)
        sheet.writerow((_as_text(group.name), group.calls, group.unknown_calls, *amounts))
    return page.getvalue()


def _as_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from taking a name for a formula."""
    return _FORMULA.sub("'", name)
