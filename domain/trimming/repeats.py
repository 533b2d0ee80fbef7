"""Runs of lines that the model has already been shown.

For every three lines in a row, we remember what followed them the last time that they were shown.
A run in which each line is the one remembered can be left out: the lines before it say where to
look, and since the latest showing wins, an older version of a file never stands in for this one.
"""

import re

from botledger.domain.trimming.page import CUT, KNOWN, SHOWN, Page

MAX_CHARS = 2**21
MAX_LINES = 2**15
LEAST_RUN_CHARS = 160

_LEAD = 3
_GUTTER = re.compile(r" *(\d{1,9})[\t→]")
_RUN = re.compile(rb"\x01{4,}")


class Repeats:
    def __init__(self) -> None:
        self._follows: dict[tuple[str, ...], tuple[str, int]] = {}
        self._chars = 0

    def fold(self, page: Page) -> None:
        """Mark as known those of the page's shown lines that need not be shown again."""
        for start, end, state in list(page.stretches()):
            if state == CUT or page.rewritten or end - start > MAX_LINES:
                continue
            bodies, numbers = _split(page.lines[start:end])
            before = list(map(self._follows.get, _leads(bodies)))
            same = bytes(
                was is not None and was[0] == body and state == SHOWN
                for was, body, state in zip(
                    before, bodies[_LEAD:], page.states[start + _LEAD : end], strict=False
                )
            )
            for run in _RUN.finditer(same):
                first, last = run.start(), run.end() - 1  # The last stays, to show where it ends.
                shifts = {
                    number - was[1]
                    for number, was in zip(
                        numbers[first + _LEAD :], before[first:last], strict=False
                    )
                    if was
                }
                if len(shifts) == 1:
                    _know(page, start + _LEAD + first, start + _LEAD + last, shifts.pop())

    def learn(self, page: Page) -> None:
        """Remember what the model can now read: no line that was cut, rewritten or narrowed."""
        if page.rewritten:
            return
        for run in re.finditer(rb"[^\x00]{4,}", page.states):
            lines = page.lines[run.start() : min(run.end(), run.start() + MAX_LINES + 1)]
            size = sum(map(len, lines))
            if self._chars + size > MAX_CHARS or len(self._follows) + len(lines) > MAX_LINES:
                self._follows, self._chars = {}, 0
            if size <= MAX_CHARS and len(lines) <= MAX_LINES:
                bodies, numbers = _split(lines)
                if size > page.width:  # What was narrowed is remembered as what no line can be.
                    bodies = [body if len(body) < page.width - 20 else "\n\n" for body in bodies]
                following = zip(bodies[_LEAD:], numbers[_LEAD:], strict=True)
                self._follows.update(zip(_leads(bodies), following, strict=False))
                self._chars += size


def _know(page: Page, start: int, end: int, shift: int) -> None:
    if sum(map(len, page.lines[start:end])) >= LEAST_RUN_CHARS:
        page.states[start:end] = bytes([KNOWN]) * (end - start)
        if shift:
            page.notes[start] = f", but numbered {shift:+}"


def _leads(bodies: list[str]) -> "zip[tuple[str, ...]]":
    return zip(*(bodies[skip:] for skip in range(_LEAD)), strict=False)


def _split(lines: list[str]) -> tuple[list[str], list[int]]:
    """Lines without their numbers. A numbered one never equals a plain one: whoever asks for the
    numbers of lines that they have read needs to see them."""
    if not _GUTTER.match(lines[len(lines) // 2]):
        return lines, [0] * len(lines)
    found = list(map(_GUTTER.match, lines))
    return (
        ["\n" + line[at.end() :] if at else line for line, at in zip(lines, found, strict=True)],
        [int(at[1]) if at else 0 for at in found],
    )
