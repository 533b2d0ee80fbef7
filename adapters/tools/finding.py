"""The tools that list and search folders. Neither follows a link that it comes across."""

import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from botledger.adapters.tools.bounds import MAX_FILE_BYTES, Cut, Deadline, Lines
from botledger.adapters.tools.fence import Fence, explained
from botledger.application.ports.tool import ToolError
from botledger.domain.files import text

NOT_ENTERED = frozenset({".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__"})
MAX_DEPTH = 64
MAX_ENTRIES = 100_000
HIT_CHARS = 300
_MAX_STEPS = 2 * 10**8
"""RE2 takes at worst a step per byte and instruction, and one match cannot be interrupted."""
_BLOCK_CHARS = 2**14

Glob = Annotated[str, Meta(max_length=200), "Only files with such a name, as in *.py"]


def list_files(fence: Fence, path: str = ".", glob: Glob = "") -> str:
    """List a folder. Folders end in /. With glob, find files in all the folders below it."""
    lines, walk = Lines(), _Walk(fence)
    try:
        for _, real, mode in walk.under(path, deep=bool(glob)):
            if not glob or (not stat.S_ISDIR(mode) and walk.matches(real, glob)):
                lines.add(fence.shown(real) + ("/" if stat.S_ISDIR(mode) else ""))
    except Cut as cut:
        walk.cut = cut
    return lines.text("No files.", walk.notes())


def search_files(
    fence: Fence,
    pattern: Annotated[str, Meta(min_length=1, max_length=1000)],
    path: str = ".",
    glob: Glob = "",
    ignore_case: bool = False,
) -> str:
    """Find the lines that match a regular expression, in a file or all the files below a
    folder. Gives path:line:text."""
    expression = _compiled(pattern, ignore_case)
    lines, walk = Lines(), _Walk(fence)
    try:
        for folder, real, mode in walk.under(path, deep=True):
            if stat.S_ISREG(mode) and (not glob or walk.matches(real, glob)):
                try:
                    for number, line in _hits(
                        expression, _text(fence, folder, real), walk.deadline
                    ):
                        lines.add(f"{fence.shown(real)}:{number}:{line}")
                except OSError as error:
                    walk.skip(real, error.strerror)
    except Cut as cut:
        walk.cut = cut
    return lines.text("No matches.", walk.notes())


def _compiled(pattern: str, ignore_case: bool) -> Any:
    import re2  # It never backtracks, so no expression takes exponential time.

    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.never_nl = options.never_capture = True
    options.log_errors = False
    options.max_mem = 2**21
    try:
        return re2.compile(f"(?m){pattern}", options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error, re2.error) else error
        raise ToolError(
            f"The pattern is not valid: {reason}. Put \\ before ( [ * + ? to match them as text. "
            "Lookaround and backreferences are not supported."
        ) from None


def _text(fence: Fence, folder: int, real: Path) -> str:
    with fence.open(folder, real.name) as file:
        if text.is_binary(head := file.read(text.SNIFF_BYTES)):
            return ""
        if (size := os.fstat(file.fileno()).st_size) > MAX_FILE_BYTES:
            raise OSError(0, f"It is over {MAX_FILE_BYTES // 2**20} MiB")
        return text.readable(head + file.read(size))


def _hits(expression: Any, content: str, deadline: Deadline) -> Iterator[tuple[int, str]]:
    """A block of lines at a time, and line by line only in a block that matches."""
    start, first = 0, 1
    while start < len(content):
        deadline.check()
        end = content.find("\n", start + _BLOCK_CHARS) + 1 or len(content)
        block = content[start:end].removesuffix("\n")
        if len(block) * expression.programsize > _MAX_STEPS:
            raise OSError(0, "Its lines are too long for so complex a pattern")
        if expression.search(block.encode()):
            for number, line in enumerate(block.split("\n"), first):
                if match := expression.search(line):
                    yield number, text.excerpt(line, match.start(), HIT_CHARS)
        start, first = end, first + block.count("\n") + 1


class _Walk:
    """Gives each entry's open folder, path and mode, and remembers what it had to leave out."""

    def __init__(self, fence: Fence) -> None:
        self._fence = fence
        self._top = Path()
        self._skipped = 0
        self._example = ""
        self.deadline = Deadline()
        self.cut: Cut | None = None

    def under(self, path: str, *, deep: bool) -> Iterator[tuple[int, Path, int]]:
        real = self._top = self._fence.resolve(path)
        with explained(path), self._fence.folder(real.parent) as parent:
            mode = os.lstat(real.name or ".", dir_fd=parent).st_mode
            if not stat.S_ISDIR(mode):
                yield parent, real, mode
                return
            with self._fence.folder(real) as folder:
                yield from self._inside(folder, ".", real, MAX_DEPTH if deep else None)

    def matches(self, real: Path, glob: str) -> bool:
        """Against the name, or with a / in it, against the path from where the walk began."""
        glob = glob.removeprefix("./")
        name = real.name if "/" not in glob else str(real.relative_to(self._top))
        return fnmatchcase(name, glob) or fnmatchcase(name, glob.replace("**/", ""))

    def skip(self, real: Path, why: str | None) -> None:
        self._skipped += 1
        self._example = self._example or f"{self._fence.shown(real)}: {why}"

    def notes(self) -> list[str]:
        notes = [f"Skipped {self._skipped}, such as {self._example}."] if self._skipped else []
        return [*notes, f"{self.cut} Narrow the request to see the rest."] if self.cut else notes

    def _inside(
        self, parent: int, name: str, real: Path, depth: int | None
    ) -> Iterator[tuple[int, Path, int]]:
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
        try:
            if self._fence.protects(os.fstat(folder)):
                return
            for entry in self._names(folder, real):
                self.deadline.check()
                try:
                    status = os.lstat(entry, dir_fd=folder)
                    if self._fence.protects(status):
                        continue
                    yield folder, real / entry, status.st_mode
                    if depth is None or not stat.S_ISDIR(status.st_mode):
                        continue
                    if depth == 0 or entry in NOT_ENTERED:
                        self.skip(real / entry, "Give it as the path to look inside")
                    else:
                        yield from self._inside(folder, entry, real / entry, depth - 1)
                except OSError as error:
                    self.skip(real / entry, error.strerror)
        finally:
            os.close(folder)

    def _names(self, folder: int, real: Path) -> list[str]:
        with os.scandir(folder) as entries:
            names = [entry.name for _, entry in zip(range(MAX_ENTRIES), entries, strict=False)]
            if next(entries, None):
                self.skip(real, f"Only {MAX_ENTRIES:,} of its entries were read")
        return sorted(names)
