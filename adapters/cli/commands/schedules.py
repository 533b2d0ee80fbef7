"""schedule and its subcommands."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, cast

from cyclopts import App, Parameter

from botledger.adapters.cli import typed
from botledger.adapters.cli.layout import facts, table
from botledger.adapters.cli.shell import Shell
from botledger.application.schedules.facade import Scheduled
from botledger.application.zones import zone
from botledger.domain.bots.schedule import Missed, Timing

app = App(name="schedule", help="Give a Bot or a group a task once, at an interval or by cron.")

Id = Annotated[str, Parameter(help="The schedule's id.")]


@app.command
async def add(
    name: str,
    task: str,
    /,
    *,
    cron: str | None = None,
    every: str | None = None,
    at: str | None = None,
    timezone: str | None = None,
    missed: str = "once",
    chat: str | None = None,
    tenant: str | None = None,
    max_usd: str | None = None,
    shell: Shell,
) -> None:
    """Add a schedule. A worker runs it.

    Parameters
    ----------
    name
        A Bot or a group.
    cron
        Five fields, such as "0 9 * * MON-FRI".
    every
        An interval, such as 15m.
    at
        One time, such as "2030-01-31 09:00", or 2h for two hours from now.
    timezone
        For --cron and --at. Default: the budget's.
    missed
        After downtime: once for all missed runs, all of them, or skip.
    chat
        The Bot's chat to use. Default: a new one for each run.
    tenant
        Who pays.
    max_usd
        A limit for each run.
    """
    async with shell.ledger() as ledger:
        timezone = timezone or (await ledger.spend()).timezone
        added = await ledger.schedules.add(
            name,
            task,
            cron=cron,
            every=None if every is None else typed.seconds(every, "--every"),
            at=None if at is None else _when(at, timezone),
            timezone=timezone,
            missed=cast(Missed, typed.choice(missed)),
            chat=chat,
            tenant=tenant,
            max_usd=max_usd,
            actor=typed.actor(None),
        )
    _show(shell, added)


@app.command(name="list")
async def list_schedules(*, shell: Shell) -> None:
    """List the schedules, each with its next run."""
    async with shell.ledger() as ledger:
        found = await ledger.schedules.all()
    shell.show({"schedules": found}, lambda: _lines(found))


@app.command
async def pause(id: Id, /, *, shell: Shell) -> None:
    """Stop a schedule until it is resumed."""
    async with shell.ledger() as ledger:
        _show(shell, await ledger.schedules.pause(id, actor=typed.actor(None)))


@app.command
async def resume(id: Id, /, *, shell: Shell) -> None:
    """Go on with a schedule from its next occurrence."""
    async with shell.ledger() as ledger:
        _show(shell, await ledger.schedules.resume(id, actor=typed.actor(None)))


@app.command
async def remove(id: Id, /, *, shell: Shell) -> None:
    """Remove a schedule. A run that is under way goes on."""
    async with shell.ledger() as ledger:
        _show(shell, await ledger.schedules.remove(id, actor=typed.actor(None)))


def _when(text: str, timezone: str) -> datetime:
    if typed.is_length(text):
        return datetime.now(UTC) + timedelta(seconds=typed.seconds(text, "--at"))
    return typed.instant(text, "--at", zone(timezone))


def _show(shell: Shell, one: Scheduled) -> None:
    pairs = [("Schedule", one.id), ("For", one.target), ("When", _timing(one.timing))]
    shell.show(one, lambda: facts([*pairs, ("Next run", _next(one))]))


def _lines(found: Sequence[Scheduled]) -> list[str]:
    rows = [(one.id, one.target, _next(one), one.task) for one in found]
    skipped = [f"{one.id} skipped its last run. {one.skipped}" for one in found if one.skipped]
    return (
        [*table(("Schedule", "For", "Next run", "…Task"), rows), *skipped]
        if rows
        else ["There are no schedules."]
    )


def _next(one: Scheduled) -> str:
    return f"{one.next_run:%Y-%m-%d %H:%M %Z}" if one.next_run else one.state


def _timing(timing: Timing) -> str:
    if timing.every_s:
        return f"every {timedelta(seconds=timing.every_s)}"
    return f"{timing.cron} in {timing.timezone}" if timing.cron else "once"
