"""Marking what was left out, and giving it back."""

import re
from typing import Literal

from botledger.domain.errors import BadInput
from botledger.domain.tool import ToolSpec

Unit = Literal["lines", "chars"]

_POSITION = {"type": "integer", "minimum": 1}
RECALL = ToolSpec(
    "recall_output",
    "Read what was left out of a tool's result, as the result was then. A mark such as "
    "recall_output(7, 40, 97) gives id, start and end. Both ends are included.",
    {
        "type": "object",
        "properties": {
            "id": _POSITION,
            "start": _POSITION,
            "end": _POSITION,
            "unit": {"type": "string", "enum": ["lines", "chars"]},
        },
        "required": ["id"],
        "additionalProperties": False,
    },
)

_MARK = re.compile(rf": {RECALL.name}\((\d{{1,18}})[,)]")


def mark(what: str, id: int, span: tuple[int, int] | None = None, unit: Unit = "lines") -> str:
    """`span` is a slice, from 0. The mark counts from 1 and includes both ends, as editors do."""
    where = f", {span[0] + 1}, {span[1]}" if span else ""
    how = ', "chars"' if unit == "chars" else ""
    return f"[{what}: {RECALL.name}({id}{where}{how})]"


def marked_id(shown: str) -> int | None:
    found = _MARK.search(shown)
    return int(found[1]) if found else None


def recall(
    original: str,
    id: int,
    start: int = 1,
    end: int | None = None,
    unit: Unit = "lines",
    most: int | None = None,
) -> str:
    """Exactly that range. Past `most` characters, a mark says how to read on."""
    if unit not in ("lines", "chars"):
        raise BadInput(f'unit must be "lines" or "chars", not {unit!r:.40}.')
    size = len(original) if unit == "chars" else original.count("\n", 0, -1) + 1
    end = size if end is None else end
    if type(start) is not int or type(end) is not int or not 1 <= start <= min(end, size):
        raise BadInput(f"Output {id} has {size:,} {unit}. Give a start and an end in that range.")
    first, last = start - 1, min(end, size)
    if unit == "lines":
        first, last = _offset(original, first), _offset(original, last)
    if most is None or last - first <= most:
        return original[first:last]
    stop = original.rfind("\n", first + most // 2, first + most) + 1 or first + most
    return original[first:stop] + mark("more", id, (stop, last), "chars")


def _offset(text: str, line: int) -> int:
    parts = text.split("\n", line)
    return len(text) - len(parts[-1]) if len(parts) > line else len(text)
