"""Telling what kind of text an output is, and so which of its lines to show."""

import re
from collections.abc import Callable

from botledger.domain.trimming import listings, logs, outlines
from botledger.domain.trimming.focus import Focus
from botledger.domain.trimming.output import Output
from botledger.domain.trimming.page import PINNED, Page, each_line

TEXT_WHOLE_CHARS = 12_000
RANGE_WHOLE_CHARS = 40_000

Choose = Callable[[Page, Focus], None]

_SAMPLE_CHARS = 3000
_SAMPLE_LINES = 30
_MOST_LINES = 2000
_DIFF = re.compile(r"^@@ -\d", re.MULTILINE)
_NUMBERED = re.compile(r" *\d+[\t→]")


def choose(page: Page, output: Output, focus: Focus) -> None:
    _shape(page, output)(page, focus)
    if output.failed:
        page.ends(0, 150, PINNED)
        page.pin_faults()


def squeeze(page: Page, most: int) -> None:
    """The last resort, for what is still too long: its errors, its start and its end."""
    page.cut()
    page.rewritten, page.notes, page.footer, page.one_mark = {}, {}, "", ""
    page.width = most // (2 if len(page) == 1 else 8)
    page.ends(most // 3, most // 6)
    page.pin_faults(most // 8)


def tells_of_failure(output: Output) -> bool:
    return output.failed or (not output.is_a_file and logs.is_log(_sample(output.text)))


def _shape(page: Page, output: Output) -> Choose:
    sample = _sample(page.text)
    lines = page.lines[:: max(1, len(page) // _SAMPLE_LINES)]
    is_file = output.is_a_file or sum(bool(_NUMBERED.match(n)) for n in lines) > len(lines) / 2
    is_chosen = (is_file and output.is_a_range) or _DIFF.search(sample)
    if is_chosen and len(page.text) <= RANGE_WHOLE_CHARS:
        return _whole
    if is_file and len(page.text) <= outlines.SOURCE_WHOLE_CHARS:
        return _whole
    if not is_file:
        if listings.is_tree(sample):
            return listings.choose_tree
        if listings.is_paths(lines):
            return listings.choose_paths
        if output.failed or logs.is_log(sample):
            return logs.choose
        if listings.is_hits(lines):
            return listings.choose_hits
    if outlines.is_source(page.text[: 4 * _SAMPLE_CHARS]):
        return outlines.choose_source
    if listings.is_table(lines):
        return listings.choose_table
    if outlines.is_document(sample):
        return outlines.choose_document
    if is_file and len(page.text) <= TEXT_WHOLE_CHARS:
        return _whole
    return logs.choose if logs.is_log(sample) else _text


def _sample(text: str) -> str:
    if len(text) <= 2 * _SAMPLE_CHARS:
        return text
    return text[:_SAMPLE_CHARS] + text[-_SAMPLE_CHARS:]


def _whole(page: Page, focus: Focus) -> None:
    """Every line may matter."""


def _text(page: Page, focus: Focus) -> None:
    """Of no known kind, so little can be said to be unimportant."""
    if len(page.text) > TEXT_WHOLE_CHARS:
        page.cut()
        page.width = TEXT_WHOLE_CHARS // (2 if len(page) < 4 else 6)
        page.ends(TEXT_WHOLE_CHARS // 3, TEXT_WHOLE_CHARS // 6)
        page.offer(each_line(focus.lines_of(page.text), before=1, after=1), TEXT_WHOLE_CHARS // 6)
    for number in range(1, min(len(page), _MOST_LINES) - 1):
        if page.lines[number - 1] == page.lines[number] == page.lines[number + 1]:
            page.cut(number, number + 1)
    page.pin_faults()
