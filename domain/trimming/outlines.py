"""Long source files and documents: their outline, and in full the parts that the task is about."""

import re
from collections import Counter
from itertools import pairwise

from botledger.domain.trimming.focus import Focus
from botledger.domain.trimming.page import Page, Span, each_line

SOURCE_WHOLE_CHARS = 8000
DOCUMENT_WHOLE_CHARS = 12_000
OUTLINE_CHARS = 3500
PARTS_CHARS = 2500

_GUTTER = r"\n(?: *+\d++[\t→])?+"
_DEFINITION = re.compile(
    _GUTTER + r"[ \t]{0,8}+(?:(?:export|default|pub|async|static|abstract|final) )*+"
    r"(?:def|class|func|fn|function|impl|struct|enum|trait|interface"
    r"|(?:public|private|protected)(?: [\w<>\[\],]++){0,3}(?= \w+(?:\(| \{))) "
    r"(?:\([^()\n]{0,80}\) )?(\w+)(?= ?[(:{<\[=]| extends| implements| for|\r?\n)"
)
_HEADING = re.compile(_GUTTER + r"#{1,4} (\w+)")
_LOOK_CHARS = 2**18
_MOST_PARTS = 600
_FOOTER = "[This is an outline. Before editing, recall the lines you need, or repeat the call.]"


def is_source(sample: str) -> bool:
    return len(_DEFINITION.findall("\n" + sample)) >= 2


def is_document(sample: str) -> bool:
    return len(_HEADING.findall("\n" + sample)) >= 2


def choose_source(page: Page, focus: Focus) -> None:
    if len(page.text) > SOURCE_WHOLE_CHARS:
        _outline(page, focus, _DEFINITION, lead=0)


def choose_document(page: Page, focus: Focus) -> None:
    if len(page.text) > DOCUMENT_WHOLE_CHARS:
        _outline(page, focus, _HEADING, lead=2)
        page.pin_faults(1500)


def _outline(page: Page, focus: Focus, heads: re.Pattern[str], lead: int) -> None:
    text, line, counted = "\n" + page.text[:_LOOK_CHARS], 0, 0
    names: dict[int, str] = {}
    for found in heads.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        names[line] = found[1]
        if len(names) == _MOST_PARTS:
            break
    page.cut()
    page.width, page.footer = 1000, _FOOTER
    page.ends(900, 400)
    parts = list(pairwise([*names, len(page)]))
    room = page.offer(_wanted(page, parts, names, focus), PARTS_CHARS)
    outermost = sorted(names, key=lambda n: page.lines[n].find(names[n]) // 4)
    room = page.offer(each_line(outermost), room + OUTLINE_CHARS)
    room = page.offer(each_line(focus.lines_of(page.text), before=1, after=2), room)
    room = page.offer(each_line(outermost, after=lead), room)
    page.offer(each_line(range(len(page))), min(room, PARTS_CHARS))


def _wanted(page: Page, parts: list[Span], names: dict[int, str], focus: Focus) -> list[Span]:
    """Those that are named, or that mention names which few others do."""
    mentions = {}
    for start, end in parts:
        body = "\n".join(page.lines[start : min(end, start + 200)])
        mentions[start, end] = [name for name in focus.names if name in body]
    spread = Counter(name for found in mentions.values() for name in found)
    namesakes = Counter(names.values())
    scores = {
        part: sum(1 / spread[name] for name in found)
        + 2 * (names[part[0]] in focus.words) / namesakes[names[part[0]]]
        for part, found in mentions.items()
    }
    return sorted((part for part in parts if scores[part] >= 0.3), key=lambda part: -scores[part])
