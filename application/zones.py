"""Time zones, by the names that people type."""

from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from botledger.domain.errors import BadInput


@cache
def zone(name: str) -> ZoneInfo:
    """The IANA zone of that name, in any letter case. Its `key` is the proper spelling."""
    known = _known()
    typed = name.strip().lower().replace(" ", "_")
    if typed in known:
        return ZoneInfo(known[typed])
    raise BadInput(f"Unknown time zone {name!r:.60}. {_advice(typed)}")


@cache
def _known() -> dict[str, str]:
    # tzdata's list is the same on every machine that shares a ledger. The system's has "localtime".
    names = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    return {name.lower(): name for name in names}


def _advice(typed: str) -> str:
    known = _known()
    by_city = {lower.rpartition("/")[2]: name for lower, name in reversed(known.items())}
    spellings = by_city | known
    if nearest := get_close_matches(typed, spellings, n=1, cutoff=0.8):
        return f"Did you mean {spellings[nearest[0]]!r}?"
    return "Use an IANA name, such as 'UTC' or 'Asia/Tokyo'."
