"""Cron lines, read as Debian's cron reads them, changes of the clock included."""

from datetime import UTC, datetime

from botledger.application.zones import zone
from botledger.domain.errors import BadInput

_MAX_CHARS = 200
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def read(line: str) -> str:
    fields = _NICKNAMES.get(str(line).strip().lower(), str(line)).split()
    if len(fields) != 5 or len(line := " ".join(fields)) > _MAX_CHARS:
        raise BadInput(
            "A cron line has five fields, for minute, hour, day, month and weekday, as in "
            f"'0 9 * * MON-FRI', not {line!r:.60}."
        )
    return line


def next_after(line: str, timezone: str, instant: datetime) -> datetime | None:
    from cronsim import CronSim, CronSimError

    try:
        occurrences = (
            at.astimezone(UTC) for at in CronSim(line, instant.astimezone(zone(timezone)))
        )
        # Within a repeated hour, the clock's next 01:30 can be one that has passed.
        return next((at for at in occurrences if at > instant), None)
    except CronSimError as error:
        raise BadInput(f"The cron line {line!r} is wrong: {error}. Correct that field.") from None
