"""Who was right, and who agreed with whom, on tasks that several models all attempted.

Models fail together, and agree on wrong answers. So a cascade cannot be judged from each model's
accuracy alone: it has to be replayed, and a panel is what it is replayed on.
"""

from attrs import frozen

MIN_ROWS = 30
ABSENT = 0
SIZE_BITS = 4

_NO_ANSWER = 1
_MAX_ANSWERS = 126


@frozen
class Panel:
    """For each model, a byte a task: `ABSENT`, or a `mark`."""

    models: tuple[str, ...] = ()
    marks: tuple[bytes, ...] = ()
    sizes: bytes = b""
    """How dear each task was, in `SIZE_BITS` bits. Those that reach a last resort cost more."""


def mark(right: bool, answer: int | None) -> int:
    """Answers to one task are numbered from 0, and equal answers have the same number."""
    is_known = answer is not None and answer < _MAX_ANSWERS
    return (_NO_ANSWER + (1 + (answer or 0) if is_known else 0)) << 1 | right


def is_right(marked: int) -> bool:
    return bool(marked & 1)


def has_answer(marked: int) -> bool:
    return marked >> 1 > _NO_ANSWER


def agree(marked: int, other: int) -> bool:
    return marked >> 1 == other >> 1 > _NO_ANSWER
