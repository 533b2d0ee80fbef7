"""Recognising, from a tool's words, that a vendor turned it away, and until when."""

import re
from datetime import datetime, timedelta
from typing import Literal

from botledger.domain.errors import BadInput

Kind = Literal["login", "quota", "rate"]

RATE_LIMIT_S = 60.0
MAX_WAIT_S = 31 * 86_400

_STATUS = r"(?<![\w.:/-]){}(?![\w/-]|[.:]\d)"  # Not a part of a port, a path or a number.
_KINDS: dict[Kind, str] = {
    "quota": r"(usage|weekly|daily|monthly|hour|session) limit|hit your .{0,20}limit"
    r"|insufficient.(quota|balance|credits)|quota (exceeded|exhausted)|exhausted your"
    r"|exceeded your (current )?quota|credit balance is too low",
    "login": _STATUS.format(401) + r"|(invalid|incorrect|missing|no) (x-)?api.key"
    r"|api key not valid|not (logged|signed) in|not authenticated|auth_error"
    r"|authentication (failed|required)|(set an|invalid) auth method|(run|use) /login",
    "rate": _STATUS.format(429) + r"|rate.limit|too many requests|resource.exhausted",
}
_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_SPAN = r"(\d{1,6}(?:\.\d+)?) ?(d|h|m(?!s|illi|onth)|s)[a-z]*"
_AFTER = rf"(?:again|retry|resets?) (?:in|after) ((?:{_SPAN}[ ,]*(?:and )?)+)"
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_AT = (
    rf"(?:again|resets?) (?:at |on )?(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)[a-z]*"
    r",? (?:\d{4},? )?(?:at )?)?(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m"
    r"(?: \((?P<zone>[\w/+-]+)\))?"
)


def kind(words: str) -> Kind | None:
    return next((k for k, pattern in _KINDS.items() if re.search(pattern, words, re.I)), None)


def wait_s(words: str, now: datetime, resets_at: float | None = None) -> float | None:
    """Seconds until a limit is lifted. A time of day without a zone is in that of `now`."""
    wait = None
    if stamp := re.search(r"limit reached\|(\d{10})\b", words):
        resets_at = float(stamp[1])
    if resets_at:
        wait = resets_at - now.timestamp()
    elif after := re.search(_AFTER, words, re.I):
        wait = sum(float(n) * _UNITS[unit] for n, unit in re.findall(_SPAN, after[1].lower()))
    elif at := re.search(_AT, words, re.I):
        wait = _until(at, now)
    if wait is not None and 0 < wait <= MAX_WAIT_S:
        return wait
    return RATE_LIMIT_S if kind(words) == "rate" else None


def _until(at: re.Match[str], now: datetime) -> float | None:
    from botledger.application.zones import zone

    try:
        here = now.astimezone(zone(at["zone"])) if at["zone"] else now
        hour = int(at["hour"]) % 12 + 12 * (at["half"].lower() == "p")
        then = here.replace(hour=hour, minute=int(at["minute"] or 0), second=0, microsecond=0)
        if at["month"]:
            month = _MONTHS.index(at["month"].lower()) + 1
            then = then.replace(then.year + (month < then.month), month, int(at["day"]))
        elif then < here - timedelta(minutes=1):
            then += timedelta(days=1)
    except (ValueError, BadInput):
        return None
    return max(then.timestamp() - now.timestamp(), RATE_LIMIT_S)
