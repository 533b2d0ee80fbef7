"""Keeping the file tools inside a Bot's folders.

A path is first resolved, links and all, and judged by where it ends. It is then opened one name
at a time from the root, following no link, so a link swapped in after the judgement is an error
and not a way out. Everything after that goes through the open descriptors.
"""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from botledger.application.ports.tool import ToolContext, ToolError

MAX_PATH_CHARS = 4096


def work_folder(context: ToolContext) -> Path:
    if os.name != "posix":
        raise ToolError("This tool needs Linux, macOS or WSL.")
    if not context.folders:
        raise ToolError(f"{context.bot} has no work folder. Its owner must grant one.")
    return _real(context.folders[0])


class Fence:
    """The bounds of one call."""

    def __init__(self, context: ToolContext, protected: Iterable[str]) -> None:
        self._work = work_folder(context)
        self._granted = [_real(folder) for folder in context.folders]
        self._protected = [_real(path) for path in protected]
        # A file system that ignores case, or a second mount, gives a folder other names.
        self._identities: set[tuple[int, int]] = set()
        for path in self._protected:
            with suppress(OSError):
                status = path.stat()
                self._identities.add((status.st_dev, status.st_ino))

    def resolve(self, path: str) -> Path:
        if len(path) > MAX_PATH_CHARS or any(c < " " or "\ud800" <= c <= "\udfff" for c in path):
            raise ToolError(f"{path!r:.200} is not a valid path.")
        real = _real(self._work / path)
        if path.startswith("~/") or not any(map(real.is_relative_to, self._granted)):
            folders = ", ".join(map(str, self._granted))
            raise ToolError(f"{path} is outside your folders. Use a path inside {folders}.")
        if any(map(real.is_relative_to, self._protected)):
            raise ToolError(f"{path} is botledger's own data, which no tool may touch.")
        return real

    def shown(self, real: Path) -> str:
        """As the model should name it."""
        return str(real.relative_to(self._work) if real.is_relative_to(self._work) else real)

    def protects(self, status: os.stat_result) -> bool:
        return (status.st_dev, status.st_ino) in self._identities

    @contextmanager
    def folder(self, real: Path, *, create: bool = False) -> Iterator[int]:
        """A descriptor to open things from. `create` makes what is missing below a grant."""
        passing = getattr(os, "O_PATH", os.O_RDONLY)  # It needs no right to list the folder.
        at, fd = Path(real.anchor), os.open(real.anchor, passing)
        try:
            for name in real.parts[1:]:
                if create and any(map(at.is_relative_to, self._granted)):
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=fd)
                inner = os.open(name, passing | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=fd)
                os.close(fd)
                at, fd = at / name, inner
                self._admit(os.fstat(fd))
            yield fd
        finally:
            os.close(fd)

    def open(self, folder: int, name: str) -> BinaryIO:
        """For reading. It is looked at first, because merely opening a device can do things."""
        self._admit_file(os.stat(name or ".", dir_fd=folder, follow_symlinks=False))
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
        try:
            self._admit_file(os.fstat(fd))
        except OSError:
            os.close(fd)
            raise
        return os.fdopen(fd, "rb")

    def _admit(self, status: os.stat_result) -> None:
        if self.protects(status):
            raise OSError(errno.EACCES, "It is botledger's own data, which no tool may touch")

    def _admit_file(self, status: os.stat_result) -> None:
        self._admit(status)
        if stat.S_ISDIR(status.st_mode):
            raise OSError(errno.EISDIR, "It is a folder, not a file")
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "It is not a regular file")
        if status.st_nlink > 1:  # Nothing says where its other names are.
            raise OSError(errno.EACCES, "It is hard-linked, perhaps to a file outside your folders")


@contextmanager
def explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}.") from None


def _real(path: str | Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except RecursionError:
        raise ToolError(f"{path} leads through too many links.") from None
