"""`ledger.schedules`."""

from datetime import UTC, datetime, timedelta
from typing import Literal, Unpack, get_args

from attrs import frozen

from botledger.application import intake, limits
from botledger.application.bots import roster
from botledger.application.groups import floor
from botledger.application.groups import roster as groups
from botledger.application.ids import new_id
from botledger.application.intake import TurnOptions
from botledger.application.log import views
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.clock import Clock
from botledger.application.routes import Routes
from botledger.application.schedules import cron as cron_lines
from botledger.application.zones import zone
from botledger.domain.bots import bot, group, schedule
from botledger.domain.bots.bot import BOT
from botledger.domain.bots.group import GROUP
from botledger.domain.bots.schedule import SCHEDULE, Added, Missed, Schedule, Timing
from botledger.domain.errors import BadInput, NotFound
from botledger.domain.request import MAX_LABELS, Message, Request, Terms, check_choice


@frozen(kw_only=True)
class Scheduled:
    id: str
    target: str
    task: str | None
    timing: Timing
    state: str
    """active, paused, finished or removed."""
    next_run: datetime | None
    """In the schedule's own time zone."""
    last_task: str | None
    skipped: str | None
    """Why the last occurrence made no task."""


class Schedules:
    def __init__(self, journal: Journal, routes: Routes, clock: Clock) -> None:
        self._journal = journal
        self._routes = routes
        self._clock = clock

    async def add(
        self,
        name: str,
        task: str,
        *,
        cron: str | None = None,
        every: timedelta | float | None = None,
        at: datetime | None = None,
        timezone: str | None = None,
        missed: Missed = "once",
        chat: str | None = None,
        **options: Unpack[TurnOptions],
    ) -> Scheduled:
        """Give a Bot or a group a task on a schedule. The default time zone is the budget's."""
        table, id = await self._routes.table(), new_id()
        text = table.clean(Request(messages=(Message("user", task),))).task
        terms = table.clean(intake.terms(options, self._clock.now()))
        if terms.deadline or not terms.store_text or len(terms.labels) == MAX_LABELS:
            raise BadInput(
                "A schedule takes no deadline, stores its text, and needs one label free."
            )
        check_choice(missed, get_args(Missed), "rule for missed runs")
        line, where = (
            None if cron is None else cron_lines.read(cron),
            chat and bot.id_of(chat, "A chat's name"),
        )

        def add(session: Session) -> Scheduled:
            local = zone(timezone or limits.calendar(session).timezone)
            once = _instant(at, local.key)
            timing = Timing(cron=line, every_s=_seconds(every), at=once, timezone=local.key)
            target, whose = _target(session, name, where, text, terms)
            added = Added(
                target=target,
                task=session.keep(schedule.text_owner(id), text),
                chat=where or None,
                timing=timing,
                missed=missed,
                terms=whose,
                next_run=schedule.first_run(timing, session.now, cron_lines.next_after),
            )
            return _shown(session, id, session.create(SCHEDULE, id, schedule.add, added))

        return await self._journal.write(add)

    async def all(self) -> tuple[Scheduled, ...]:
        return await self._journal.read(
            lambda s: tuple(_shown(s, id, each) for id, each in s.scan(views.SCHEDULES))
        )

    async def pause(self, id: str, *, actor: str | None = None) -> Scheduled:
        return await self._switch(id, "paused", intake.actor(actor))

    async def resume(self, id: str, *, actor: str | None = None) -> Scheduled:
        return await self._switch(id, "active", intake.actor(actor))

    async def remove(self, id: str, *, actor: str | None = None) -> Scheduled:
        """A run that is under way goes on."""
        return await self._switch(id, "removed", intake.actor(actor))

    async def _switch(
        self, id: str, state: Literal["active", "paused", "removed"], actor: str | None
    ) -> Scheduled:
        def switch(session: Session) -> Scheduled:
            if not str(id).isalnum() or session.find(SCHEDULE, id) is None:
                raise NotFound(f"No schedule has the id {id!r:.60}. See `botledger schedule list`.")
            found = session.execute(
                SCHEDULE, id, schedule.switch, state, actor, session.now, cron_lines.next_after
            )
            return _shown(session, id, found)

        return await self._journal.write(switch)


def _target(
    session: Session, name: str, chat: str | None, text: str, terms: Terms
) -> tuple[str, Terms]:
    """A Bot before a group of the same name, which "group:NAME" means.

    A group's schedule is its tenant's, so that it is forgotten with that tenant.
    """
    plain = str(name).removeprefix("group:")
    id = bot.id_of(plain)
    is_bot, is_group = session.find(BOT, id) is not None, session.find(GROUP, id) is not None
    if plain == name and (is_bot or not is_group):
        return roster.named(session, name).scope, terms
    if chat:
        raise BadInput("A group has one conversation, so a schedule for it names no chat.")
    found = groups.named(session, plain)
    group.addressed(found, text)
    return found.scope, floor.terms_in(found, terms)


def _shown(session: Session, id: str, found: Schedule) -> Scheduled:
    added, owner = found.added, schedule.text_owner(id)
    return Scheduled(
        id=id,
        target=added.target,
        task=session.text(owner, added.task, str),
        timing=added.timing,
        state=found.state,
        next_run=found.next_run and found.next_run.astimezone(zone(added.timing.timezone)),
        last_task=found.last_task,
        skipped=session.text(owner, found.skipped, str),
    )


def _seconds(every: timedelta | float | None) -> int | None:
    seconds = every.total_seconds() if isinstance(every, timedelta) else every
    if seconds is not None and not (isinstance(seconds, int | float) and seconds % 1 == 0):
        raise BadInput(f"every must be a timedelta or a whole number of seconds, not {every!r}.")
    return None if seconds is None else int(seconds)


def _instant(at: datetime | None, timezone: str) -> datetime | None:
    if not isinstance(at, datetime | None):
        raise BadInput(f"at must be a datetime, not {at!r:.60}.")
    return at and at.replace(tzinfo=at.tzinfo or zone(timezone)).astimezone(UTC)
