"""Logs, builds and test runs: the failures, what led to them, and the verdict."""

import re
from itertools import takewhile

from botledger.domain.trimming.faults import kind_of
from botledger.domain.trimming.focus import Focus
from botledger.domain.trimming.page import PINNED, Page, Span, each_line

WHOLE_CHARS = 2000
CONTEXT_CHARS = 1200
WIDTH = 500

_SIGNS = re.compile(
    r"^(?:Traceback \(most|={3,}.*(?:test|passed|failed)|Ran \d+ tests?|(?:--- )?(?:PASS|FAIL|ok )"
    r"|test result:|Tests?: |npm |make(?:\[\d+\])?: | *(?:Collecting|Downloading|Compiling) "
    r"|Requirement already|\S{1,200} (?:PASSED|FAILED|\.\.\. ok)|\S{1,200}:\d+: \w*(?:error|arning)"
    r"|\[?(?:\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d\S{0,12} |\[?(?:DEBUG|INFO|WARN|WARNING|ERROR)\b)",
    re.MULTILINE,
)
_FRAME = re.compile(r'\s+(?:File "|at )')
_LIBRARY = re.compile(r"site-packages|dist-packages|/lib/python\d|<frozen |node_modules|node:")
_HEADING = re.compile(r"_{3,} .+ _{3,}\s*$|> {3}")
_MOST_LINES = 1500
_MOST_FAULTS = 12
_FRAMES_EACH = 3


def is_log(sample: str) -> bool:
    return bool(_SIGNS.search(sample))


def choose(page: Page, focus: Focus) -> None:
    page.width = max(WIDTH, 2 * WHOLE_CHARS // len(page))
    if len(page.text) > WHOLE_CHARS:
        page.cut()
        page.ends(400, 600)
        first = sorted(page.faults[:_MOST_FAULTS], reverse=True)
        room = page.offer(each_line(_own_frames(page, first), after=1), CONTEXT_CHARS)
        room = page.offer(
            (_around(page, fault) for fault in first), min(room, 200) + CONTEXT_CHARS // 2
        )
        room = page.offer(each_line(_headings(page)), room + CONTEXT_CHARS // 3)
        page.offer(each_line(focus.lines_of(page.text)), room)
        if not first:
            page.offer(each_line(_one_of_each_kind(page)), WHOLE_CHARS)
    page.ends(0, 150, PINNED)
    page.pin_faults()


def _around(page: Page, fault: int) -> Span:
    """What it says of itself, and what led to it, unless those are a library's frames."""
    before, after = page.lines[max(0, fault - 2) : fault], page.lines[fault + 1 : fault + 4]
    start = fault if any(_LIBRARY.search(line[:WIDTH]) for line in before) else fault - 2
    return start, fault + 1 + len([*takewhile(lambda line: not _FRAME.match(line), after)])


def _own_frames(page: Page, faults: list[int]) -> list[int]:
    """The innermost frames beside each error that are not a library's, each frame once."""
    frames: dict[str, int] = {}
    for fault in faults:
        below = fault + 1 < len(page) and page.lines[fault + 1].lstrip().startswith("at ")
        way = range(fault + 1, len(page)) if below else range(fault - 1, -1, -1)
        own = []
        for number in way[:80]:
            line = page.lines[number][:WIDTH]
            if not line[:1].isspace():
                break
            if _FRAME.match(line) and not _LIBRARY.search(line):
                own.append(number)
        for number in own[:_FRAMES_EACH]:
            frames.setdefault(page.lines[number], number)
    return list(frames.values())


def _headings(page: Page) -> list[int]:
    """The name of each failed test, and the statement at which it failed."""
    lines = enumerate(page.lines[:_MOST_LINES])
    return [n for n, line in lines if line[:1] in "_>" and _HEADING.match(line[:WIDTH])]


def _one_of_each_kind(page: Page) -> list[int]:
    kinds: dict[bytes, int] = {}
    for number, line in enumerate(page.lines[:_MOST_LINES]):
        kinds.setdefault(kind_of(line[:WIDTH]), number)
    return list(kinds.values())
