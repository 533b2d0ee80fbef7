"""Values as people type them."""

import getpass
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from botledger.domain.errors import BadInput

_UNIT_S = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LENGTH = re.compile(r"(\d{1,7}(?:\.\d+)?) ?([smhdw]?)")
_AGO = re.compile(r"(\d{1,4}) ?([mhdw])(?: ago)?")
_CLOCK = re.compile(r"(?:^|[ t])(\d{1,2}):(\d\d(?::\d\d(?:\.\d+)?)?) ?(z|utc|[+-]\d\d:?\d\d)?$")
_DAY_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def actor(given: str | None) -> str | None:
    """Who is acting: by default the user who is logged in."""
    try:
        return getpass.getuser() if given is None else given
    except (KeyError, OSError):  # A container's user may have no name.
        return None


def choice(word: str | None) -> str | None:
    """One of a fixed set of words, in any letter case."""
    return word and word.strip().lower()


def pairs(words: Sequence[str], option: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for word in words:
        name, equals, value = (part.strip() for part in word.partition("="))
        if not (name and equals):
            raise BadInput(f"{option} takes {form}, not {word!r:.60}.")
        if found.setdefault(name, value) != value:
            raise BadInput(f"{option} gives {name} two values. Keep one.")
    return found


def is_length(text: str) -> bool:
    """Eight digits are a date."""
    return bool(_LENGTH.fullmatch(text.strip().lower()))


def seconds(text: str, option: str) -> float:
    if not (length := _LENGTH.fullmatch(text.strip().lower())):
        raise BadInput(f"{option} takes a length of time such as 90, 15m or 2h, not {text!r:.60}.")
    return float(length[1]) * _UNIT_S[length[2]]


def day(text: str, option: str, today: date) -> date:
    """2027-01-31, 31 Jan 2027, 31.1.2027, today, yesterday or 7d. Never a guess."""
    said = text.strip().lower()
    if said in ("today", "yesterday", "tomorrow"):
        return today + timedelta({"yesterday": -1, "tomorrow": 1}.get(said, 0))
    if (ago := _AGO.fullmatch(said)) and ago[2] in "dw":
        return today - timedelta(seconds=int(ago[1]) * _UNIT_S[ago[2]])
    spaced = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", said)
    spaced = re.sub(r"(?<=\d)(st|nd|rd|th)\b|[-/.,年月日]", " ", spaced).strip()
    match sorted({found for form in _DAY_FORMS if (found := _read_day(spaced, form))}):
        case [only]:
            return only
        case [one, other]:
            raise BadInput(f"{option} {text} could be {one} or {other}. Write the one you mean.")
    raise BadInput(f"{option} takes a date such as 2027-01-31, today or 7d, not {text!r:.60}.")


def _read_day(text: str, form: str) -> date | None:
    try:
        found = datetime.strptime(text, form).date()  # noqa: DTZ007
    except ValueError:
        return None
    return found if 1970 <= found.year < 9000 else None


def instant(
    text: str, option: str, zone: tzinfo | None, *, end: bool = False, now: datetime | None = None
) -> datetime:
    """A `day` with or without a time, a time today, now, or 2h (ago).

    A time with no offset is in `zone`, or without one in this machine's. A day alone is its first
    instant or, with `end`, its last.
    """
    said, now = text.strip().lower(), now or datetime.now(UTC)
    if said == "now":
        return now
    if ago := _AGO.fullmatch(said):
        return now - timedelta(seconds=int(ago[1]) * _UNIT_S[ago[2]])
    today = now.astimezone(zone).date()
    if not (clock := _CLOCK.search(said)):
        edge = time.max if end else time.min
        return datetime.combine(day(text, option, today), edge, zone).astimezone(UTC)
    offset = "Z" if clock[3] in ("z", "utc") else clock[3] or ""
    try:
        at = time.fromisoformat(f"{clock[1]:0>2}:{clock[2]}{offset}")
    except ValueError:
        raise BadInput(f"{option} has no such time of day: {text!r:.60}.") from None
    on = day(said[: clock.start()] or "today", option, today)
    found = datetime.combine(on, at, at.tzinfo or zone)
    if found.astimezone(UTC) != found.replace(fold=1).astimezone(UTC):
        raise BadInput(f"The clocks change at {text}. Add an offset such as +01:00.")
    return found.astimezone(UTC)


def names(text: str) -> list[str]:
    return text.replace(",", " ").replace(";", " ").split()
