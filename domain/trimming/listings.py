"""Lists of files, search hits and tables: how many there are, and a fair choice of them."""

import re
from collections import Counter
from itertools import groupby, pairwise

from botledger.domain.trimming.focus import Focus
from botledger.domain.trimming.page import PINNED, Page, each_line

LISTING_CHARS = 6000
HITS_CHARS = 5000
TABLE_WHOLE_CHARS = 8000

_FOLDER = re.compile(r"\n\r?\n[^\s:]{1,300}:\r?(?=\n)")
_PATH = re.compile(r"[^\s:/]*+/[^\s:]*+\r?")
_HIT = re.compile(r"[^\s:./]*+[./][^\s:]*+:.")
_PADDING = re.compile(r"[ \t]{2,}|\t|\r?\n")
_MINOR = re.compile(r"/(?:[.]|__|(?:tests?|docs?|examples?|node_modules|build|dist|vendor)(?:/|$))")
_MANY_SIBLINGS = 50
_MOST_LINES = 5000
_MOST_FOLDERS = 4000
_NAMES_CHARS = 600
_SAMPLE_ROWS = 5


def is_tree(sample: str) -> bool:
    """As `ls -R` prints it."""
    return sum("/" in head for head in _FOLDER.findall(sample)) >= 3


def is_paths(lines: list[str]) -> bool:
    return _mostly(_PATH, lines)


def is_hits(lines: list[str]) -> bool:
    return _mostly(_HIT, lines, whole=False)


def is_table(lines: list[str]) -> bool:
    for separator in "\t|,;":
        counts = Counter(line.count(separator) for line in lines)
        columns, rows = counts.most_common(1)[0]
        if columns >= 2 and rows >= max(10, 0.8 * len(lines)):
            return True
    return False


def choose_tree(page: Page, focus: Focus) -> None:
    """A line for each folder: those near the top, and those that the task names."""
    heads: list[int] = []
    for number, line in enumerate(page.lines[: 6 * _MOST_LINES]):
        if line.endswith((":", ":\r")) and (not heads or not page.lines[number - 1].strip()):
            heads.append(number)
    folders = list(pairwise([*heads[:_MOST_FOLDERS], len(page)]))
    top = page.lines[heads[0]].rstrip(":\r/") + "/"

    paths = {start: page.lines[start].rstrip(":\r").removeprefix(top[:-1]) for start, _ in folders}
    siblings = Counter(path.rpartition("/")[0] for path in paths.values())

    def rank(folder: tuple[int, int]) -> tuple[float, int]:
        """Lowest first. One of a few siblings says more than one of many."""
        parent, _, name = (path := paths[folder[0]]).rpartition("/")
        is_minor = _MINOR.search(path) or siblings[parent] > _MANY_SIBLINGS
        return path.count("/") + 3 * bool(is_minor) - 1.5 * (name in focus.words), siblings[parent]

    page.cut()
    page.one_mark = "relative to the first folder; any that is not listed was cut"
    page.offer(each_line(range(heads[0])), 600)
    room = LISTING_CHARS
    for start, end in sorted(folders, key=rank):
        if room < 100:
            break
        head = page.lines[start].rstrip("\r")
        most = _NAMES_CHARS * (4 if start == heads[0] else 1)
        names, stop = "", start + 1
        while stop < end and len(names) < most and len(page.lines[stop]) < LISTING_CHARS:
            names += "  " + _PADDING.sub("  ", page.lines[stop].strip())
            stop += 1
        names += "  …" * any(line.strip() for line in page.lines[stop : min(end, stop + 2)])
        page.rewritten |= dict.fromkeys(range(start, stop), "")
        page.rewritten[start] = (
            head if start == heads[0] else head.removeprefix(top)
        ) + names.rstrip()
        room = min(room - 20, page.offer([(start, stop)], room))
    _pin_complaints(page)


def choose_paths(page: Page, focus: Focus) -> None:
    """Neighbours in a folder share a line."""
    groups, start = [], 0
    for folder, paths in groupby(page.lines[:_MOST_LINES], lambda line: line.rpartition("/")[0]):
        names = [path[len(folder) + 1 :].rstrip("\r") for path in paths]
        for first in range(0, len(names), 20):
            some = names[first : first + 20]
            if folder and len(some) > 1 and all(some) and " " not in folder + "".join(some):
                page.rewritten |= dict.fromkeys(range(start, start + len(some)), "")
                page.rewritten[start] = f"{folder}/: {'  '.join(some)}"
            groups.append((first + folder.count("/"), start, start + len(some)))
            start += len(some)
    page.cut()
    named = focus.lines_of(page.text)
    groups.sort(key=lambda group: (not any(group[1] <= n < group[2] for n in named), group))
    page.offer((group[1:] for group in groups), LISTING_CHARS)
    page.footer = f"[{len(page):,} lines in all.]"
    _pin_complaints(page)


def choose_hits(page: Page, focus: Focus) -> None:
    """The first hit of every file before the second of any."""
    page.width = 400
    if len(page.text) <= HITS_CHARS:
        return
    files: Counter[str] = Counter()
    turns = []
    for number, line in enumerate(page.lines[:_MOST_LINES]):
        files[file := line.partition(":")[0]] += 1
        turns.append((files[file], number))
    page.cut()
    page.ends(0, 0)
    page.offer(each_line(number for _, number in sorted(turns)), HITS_CHARS)
    least = "at least " if len(page) > _MOST_LINES else ""
    page.footer = f"[{len(page):,} lines in {least}{len(files):,} files.]"
    _pin_complaints(page)


def choose_table(page: Page, focus: Focus) -> None:
    if len(page.text) > TABLE_WHOLE_CHARS:
        page.cut()
        page.width = 1000
        samples = [*range(_SAMPLE_ROWS + 1), len(page) - 2, len(page) - 1]
        page.offer(each_line([*samples, *focus.lines_of(page.text)]), TABLE_WHOLE_CHARS // 2)
        page.footer = f"[A table of {len(page):,} lines, with its heading.]"
        page.pin_faults(2000)


def _pin_complaints(page: Page) -> None:
    """Such as "ls: cannot open …". Elsewhere in a listing, "error" is part of a name or a hit."""
    lines = [n for n in page.faults if re.match(r"\w+: |\[", page.lines[n])]
    page.offer(each_line(lines), 2000, PINNED)


def _mostly(pattern: re.Pattern[str], lines: list[str], *, whole: bool = True) -> bool:
    test = pattern.fullmatch if whole else pattern.match
    return sum(bool(test(line[:200])) for line in lines) >= max(5, 0.8 * len(lines))
