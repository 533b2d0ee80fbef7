"""An output as lines, of which some are chosen to be shown. It alone writes the marks between."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from botledger.domain.trimming import faults
from botledger.domain.trimming.recall import mark

Span = tuple[int, int]

CUT, SHOWN, PINNED, KNOWN = range(4)
"""A pinned line is shown even if the model has seen it. A known one is left out because it has."""

MARK_CHARS = 45
LEAST_CUT_CHARS = 120
"""Less than this is shown, since a mark would save little and make the text harder to read."""
MAX_FAULT_CHARS = 16_000

_STRETCH = re.compile(rb"\x00+|[\x01\x02]+|\x03+")
_MOST_MISSES = 50
_FAULTS_IN_A_LINE = 8


class Page:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = text.removesuffix("\n").split("\n")
        self.states = bytearray([SHOWN]) * len(self.lines)
        self.width = len(text)
        """A longer line loses its middle."""
        self.rewritten: dict[int, str] = {}
        """What is shown in place of a line. An empty text stands for a line merged into another."""
        self.notes: dict[int, str] = {}
        """For the mark that begins at a line."""
        self.footer = ""
        self.one_mark = ""
        """If set, this is said once at the end, in place of a mark for each cut."""

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def faults(self) -> list[int]:
        return faults.in_order_of_worth(self.text, self.lines)

    def cut(self, start: int = 0, end: int | None = None) -> None:
        end = len(self) if end is None else end
        self.states[start:end] = bytes(end - start)

    def offer(self, spans: Iterable[Span], room: int, state: int = SHOWN) -> int:
        """Show those that fit, in this order. Returns the room that is left."""
        misses = 0
        for start, end in spans:
            start, end = max(start, 0), min(end, len(self))
            if (cost := self._cost(start, end, room)) <= room:
                room -= cost
                for number in range(start, end):
                    self._show(number, state)
            elif (misses := misses + 1) > _MOST_MISSES:
                break
        return room

    def ends(self, head: int, tail: int, state: int = SHOWN) -> None:
        """Show about that many characters at each end, and at least a line."""
        for numbers, room in ((range(len(self)), head), (reversed(range(len(self))), tail)):
            for count, number in enumerate(numbers):
                room -= min(len(self.lines[number]), self.width) + 1
                if room < 0 and count:
                    break
                self._show(number, state)

    def pin_faults(self, room: int = MAX_FAULT_CHARS) -> None:
        self.offer(each_line(self.faults), room, PINNED)
        if lost := sum(self.states[number] == CUT for number in self.faults):
            self.footer = f"[At least {lost:,} more lines that tell of errors are in the cuts.]"

    def stretches(self) -> Iterator[tuple[int, int, int]]:
        for found in _STRETCH.finditer(self.states):
            yield found.start(), found.end(), found[0][0]

    def render(self, id: int) -> str:
        parts: list[str] = []
        offset = 0
        for start, end, state in self.stretches():
            whole = "\n".join(self.lines[start:end])
            if state == CUT and self.one_mark:
                pass
            elif state in (CUT, KNOWN) and len(whole) >= LEAST_CUT_CHARS:
                what = "cut" if state == CUT else "unchanged since last shown"
                count = "1 line" if end - start == 1 else f"{end - start} lines"
                parts.append(mark(f"{count} {what}{self.notes.get(start, '')}", id, (start, end)))
            elif state in (CUT, KNOWN) or not (self.rewritten or len(whole) > self.width):
                parts.append(whole)
            else:
                parts += self._each(start, end, offset, id)
            offset += len(whole) + 1
        parts += filter(None, (self.footer, self.one_mark and mark(self.one_mark, id)))
        text = "\n".join(parts)
        return text + "\n" if self.text.endswith("\n") else text

    def _show(self, number: int, state: int) -> None:
        if state == PINNED and self.states[number] == CUT:
            self.rewritten.pop(number, None)  # The line that it was merged into is not shown.
        self.states[number] = max(state, self.states[number])

    def _each(self, start: int, end: int, offset: int, id: int) -> Iterator[str]:
        for number in range(start, end):
            line = self.lines[number]
            if number not in self.rewritten:
                yield line if len(line) <= self.width else _narrowed(line, offset, self.width, id)
            elif self.rewritten[number]:
                yield self.rewritten[number]
            offset += len(line) + 1

    def _cost(self, start: int, end: int, room: int) -> int:
        beside = self.states[max(start - 1, 0) : end + 1]
        cost = 0 if any(beside) or self.one_mark else MARK_CHARS
        for number in range(start, end):
            if not self.states[number]:
                cost += min(len(self.rewritten.get(number, self.lines[number])), self.width) + 1
                if cost > room:
                    break
        return cost


def each_line(numbers: Iterable[int], before: int = 0, after: int = 0) -> Iterator[Span]:
    return ((number - before, number + after + 1) for number in numbers)


def _narrowed(line: str, offset: int, width: int, id: int) -> str:
    """Its start, its end, and what stands around errors."""
    near = width // 32
    spots = islice(faults.spots(line, one_a_line=False), _FAULTS_IN_A_LINE)
    spans = [(0, width // 2), (len(line) - width // 4, len(line))]
    spans += [(max(0, at - min(near, 40)), at + min(3 * near, 160)) for _, at in spots]
    parts, done = [], 0
    for start, end in sorted(spans):
        if start - done >= LEAST_CUT_CHARS:
            parts.append(mark("cut", id, (offset + done, offset + start), "chars"))
            done = start
        parts.append(line[done:end])
        done = max(done, end)
    return "".join(parts)
