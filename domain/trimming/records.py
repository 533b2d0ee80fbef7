"""JSON: all of it without the padding or, if it is long, its counts, fields and samples."""

import json
import re
from decimal import Decimal
from itertools import islice
from typing import Any

from botledger.domain.trimming import faults
from botledger.domain.trimming.focus import Focus
from botledger.domain.trimming.recall import mark

WHOLE_CHARS = 12_000
MAX_CHARS = 2**24
SAMPLES = 3

_PADDING = re.compile(r'("(?:[^"\\]++|\\.)*+")|\s++')
_FAULT_KEY = re.compile(r"error|exception|fail|exit|return_?code|status|^ok$|success|stderr", re.I)
_FAULT = re.compile(
    r"""(?:[Ee]rror|xception|ailure)\w*': (?!None|False|0\b|''|\[\]|\{\})"""
    r"""|: '(?i:error|fail|fatal)|'(?:ok|success)': False"""
)
_MOST_PICKED = 10
_MOST_SCANNED = 20_000
_LEAST_ROOM = 200


def parse(text: str) -> Any:
    """An object or a list, or else None. Numbers keep their digits."""
    if len(text) > MAX_CHARS or text[:100].lstrip()[:1] not in ("{", "["):
        return None
    try:
        return json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError):
        return None


def shorten(text: str, value: Any, focus: Focus, id: int) -> str:
    if len(text) <= 4 * WHOLE_CHARS:
        dense = _PADDING.sub(r"\1", text) if "\n " in text else text
        if len(dense) <= WHOLE_CHARS:
            return dense
    names = [name for name in focus.names if 0 < text.count(name) <= _MOST_PICKED]
    sample = _sampled(value, WHOLE_CHARS // 2, names)
    return f"{sample}\n{mark(f'a sample of {len(text):,} characters of JSON', id)}"


def dump(value: Any) -> str:
    match value:
        case dict():
            return "{" + ",".join(f"{dump(k)}:{dump(v)}" for k, v in value.items()) + "}"
        case list():
            return "[" + ",".join(map(dump, value)) + "]"
        case Decimal():
            return str(value)
    return json.dumps(value, ensure_ascii=False)


def _sampled(value: Any, room: int, names: list[str]) -> str:
    if isinstance(value, str) and len(value) > (most := max(room, _LEAST_ROOM)):
        return dump(_ends_and_faults(value, most // 2))
    if not value or not isinstance(value, dict | list):
        return dump(value)
    is_list = isinstance(value, list)
    if room < 20 and not any(
        isinstance(k, str) and _FAULT_KEY.search(k) for k in islice(value, 40)
    ):
        return f"<{len(value):,} {'items' if is_list else 'fields'}>"
    keys = _chosen(value, room, names)
    large = sum(not _is_small(value[key]) for key in keys) or 1
    parts = []
    for key in keys:
        share = room // large - 10
        if not is_list and _FAULT_KEY.search(key):
            share = max(share, min(4 * room, 2000) // 5)
        parts.append(("" if is_list else f"{dump(key)}:") + _sampled(value[key], share, names))
    if len(keys) < len(value):
        parts.append(f" <{len(keys)} of {len(value):,} shown{_fields(value) if is_list else ''}>")
    return ("[{}]" if is_list else "{{{}}}").format(",".join(parts))


def _ends_and_faults(text: str, each: int) -> str:
    """A long string can be a whole log."""
    middle = text[each:-each]
    spots = sorted(at for _, at in islice(faults.spots(middle), _MOST_PICKED))
    told = "".join(f"{middle[max(0, at - 40) : at + 120]}…" for at in spots)
    return f"{text[:each]}…({len(middle):,} cut)…{told}{text[-each:]}"


def _chosen(value: Any, room: int, names: list[str]) -> list[Any]:
    """The first few, and any that tells of an error or that the task names."""
    keys = range(len(value)) if isinstance(value, list) else value
    is_record = isinstance(value, dict) and len(value) <= 40
    first = list(islice(keys, 40 if is_record else SAMPLES))
    if len(first) == len(value) or room < _LEAST_ROOM:
        return first
    if all(_is_small(value[key]) for key in first):
        first = list(islice(keys, max(SAMPLES, room // 100)))
    faulty, named = [], []
    for key in islice(keys, len(first), _MOST_SCANNED):
        item = f"{key!r}: {value[key]!r}"
        if _FAULT.search(item):
            faulty.append(key)
        elif names and any(name in item for name in names):
            named.append(key)
        if len(faulty) == _MOST_PICKED:
            break
    return [*first, *faulty, *named[:_MOST_PICKED]]


def _is_small(value: Any) -> bool:
    return not isinstance(value, dict | list) and not (isinstance(value, str) and len(value) > 80)


def _fields(items: Any) -> str:
    names = {
        key: None for item in items[:200] if isinstance(item, dict) for key in islice(item, 40)
    }
    return f"; fields: {', '.join(name[:40] for name in islice(names, 40))}" if names else ""
