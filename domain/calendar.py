"""Which day and month an instant is charged to."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

from attrs import evolve, frozen


@frozen
class Windows:
    day: str
    month: str
    day_ends: datetime
    month_ends: datetime


@frozen
class Calendar:
    timezone: str = "UTC"
    carried: Windows | None = None
    """The day and month that were open when the time zone last changed."""

    def windows(self, zone: tzinfo, now: datetime) -> Windows:
        today = now.astimezone(zone).date()
        windows = Windows(
            day=today.isoformat(),
            month=today.isoformat()[:7],
            day_ends=_midnight(today + timedelta(days=1), zone),
            month_ends=_midnight(_next_month(today), zone),
        )
        if (old := self.carried) and now < old.day_ends:
            windows = evolve(windows, day=old.day, day_ends=old.day_ends)
        if old and now < old.month_ends:
            windows = evolve(windows, month=old.month, month_ends=old.month_ends)
        return windows


def carry(windows: Windows, zone: tzinfo) -> Windows:
    """Stretch the open windows to a midnight of the new zone, so that none opens early."""
    # A zone more than a day behind still has the same date at its first midnight.
    day_ends = _midnight(date.fromisoformat(windows.day) + timedelta(days=1), zone)
    month_ends = _midnight(_next_month(date.fromisoformat(f"{windows.month}-01")), zone)
    return evolve(
        windows,
        day_ends=max(day_ends, _midnight_from(windows.day_ends, zone)),
        month_ends=max(month_ends, _midnight_from(windows.month_ends, zone)),
    )


def _next_month(day: date) -> date:
    return (day.replace(day=28) + timedelta(days=4)).replace(day=1)


def _midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


def _midnight_from(instant: datetime, zone: tzinfo) -> datetime:
    day = instant.astimezone(zone).date()
    midnight = _midnight(day, zone)
    return midnight if midnight >= instant else _midnight(day + timedelta(days=1), zone)
