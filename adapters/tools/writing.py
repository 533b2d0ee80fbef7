"""The tools that change a file. A reader, or a crash, finds the old file or the new one."""

import os
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from anyio import from_thread
from msgspec import Meta

from botledger.adapters.tools.bounds import MAX_FILE_BYTES
from botledger.adapters.tools.fence import Fence, explained
from botledger.application.ids import new_id
from botledger.application.ports.tool import ToolError
from botledger.domain.files import text

CHECKED_BYTES = 2**18
"""`check` runs on the event loop, so it tries out an edit only in a file up to this size."""

_turns = threading.Lock()  # A model's parallel edits of one file must all take effect.


def _after_fork() -> None:
    global _turns
    _turns = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def write_file(fence: Fence, path: str, content: str) -> str:
    """Create a text file, or replace all of its content. Missing folders are created."""

    def change(current: bytes) -> bytes:
        opened = text.editable(current)
        return _encoded(content, opened[1] if opened else text.Form())

    check_write(fence, path, content)  # Before any folder is made.
    size = _rewrite(fence, path, change, create=True)
    return f"Wrote {size:,} bytes to {path}."


def write_bytes(fence: Fence, path: str, data: bytes) -> None:
    check_write(fence, path, "")
    _rewrite(fence, path, lambda _: data, create=True)


def edit_file(
    fence: Fence,
    path: str,
    old_text: Annotated[str, Meta(min_length=1)],
    new_text: str,
    replace_all: bool = False,
) -> str:
    """Replace old_text with new_text in a file. old_text must match exactly, and only once
    unless replace_all is true."""
    _rewrite(fence, path, lambda current: _edited(current, old_text, new_text, replace_all))
    return f"Edited {path}."


def check_write(fence: Fence, path: str, content: str) -> None:
    if path.endswith("/"):
        raise ToolError(f"{path} names a folder. Give the file's name too.")
    _encoded(content, text.Form())
    real = fence.resolve(path)
    with explained(path), suppress(FileNotFoundError), fence.folder(real.parent) as folder:
        _current(fence, folder, real, 0)


def check_edit(fence: Fence, path: str, old_text: str, new_text: str, replace_all: bool) -> None:
    real = fence.resolve(path)
    with explained(path), fence.folder(real.parent) as folder:
        current, _ = _current(fence, folder, real, CHECKED_BYTES + 1)
    if len(current) <= CHECKED_BYTES:
        _edited(current, old_text, new_text, replace_all)


def _edited(current: bytes, old: str, new: str, everywhere: bool) -> bytes:
    if len(current) > MAX_FILE_BYTES:
        raise _too_large()
    if (opened := text.editable(current)) is None:
        raise ToolError("The file is not UTF-8 or UTF-16 text, so editing would damage it.")
    content, form = opened
    if old not in content:  # Its lines may end otherwise than the model's do.
        ending = "\r\n" if "\r\n" in content else "\n"
        old, new = (part.replace("\r\n", "\n").replace("\n", ending) for part in (old, new))
    if (first := content.find(old)) < 0:
        raise ToolError("old_text is not in the file. Read the file and copy the text exactly.")
    if not everywhere and content.find(old, first + 1) >= 0:
        raise ToolError(
            "old_text is in the file more than once. Add the lines around it, or set replace_all."
        )
    if len(content) + content.count(old) * (len(new) - len(old)) > MAX_FILE_BYTES:
        raise _too_large()
    return _encoded(content.replace(old, new), form)


def _encoded(content: str, form: text.Form) -> bytes:
    try:
        data = form.encode(content)
    except UnicodeEncodeError:
        raise ToolError("The text holds half of a Unicode character. Remove it.") from None
    if len(data) > MAX_FILE_BYTES:
        raise _too_large()
    return data


def _too_large() -> ToolError:
    return ToolError(f"This tool handles files of up to {MAX_FILE_BYTES // 2**20} MiB.")


def _current(fence: Fence, folder: int, real: Path, limit: int) -> tuple[bytes, os.stat_result]:
    with fence.open(folder, real.name) as file:
        status = os.fstat(file.fileno())
        if not status.st_mode & 0o222:  # Renaming over it would not ask.
            raise ToolError(f"{fence.shown(real)} is read-only.")
        return file.read(limit), status


def _rewrite(
    fence: Fence, path: str, change: Callable[[bytes], bytes], *, create: bool = False
) -> int:
    real = fence.resolve(path)
    with _turns, explained(path), fence.folder(real.parent, create=create) as folder:
        try:
            current, before = _current(fence, folder, real, MAX_FILE_BYTES + 1)
        except FileNotFoundError:
            if not create:
                raise
            current, before = b"", None
        data = change(current)
        _replace(folder, real.name, data, before)
    return len(data)


def _replace(folder: int, name: str, data: bytes, before: os.stat_result | None) -> None:
    draft = f".botledger-{new_id()}"
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    fd = os.open(draft, flags, 0o600 if before else 0o666, dir_fd=folder)
    try:
        with os.fdopen(fd, "wb") as file:
            file.write(data)
            file.flush()
            if before:
                with suppress(PermissionError):
                    os.fchown(fd, before.st_uid, before.st_gid)
                # As when a file is written in place, new content loses set-user-id.
                os.fchmod(fd, stat.S_IMODE(before.st_mode) & 0o777)
            os.fsync(fd)
        from_thread.check_cancelled()
        if before and _stamp(before) != _stamp(os.lstat(name, dir_fd=folder)):
            raise ToolError("Something else changed the file meanwhile. Read it again.")
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
    with suppress(PermissionError):  # A folder can be writable and yet not readable.
        listing = os.open(".", os.O_RDONLY, dir_fd=folder)
        try:
            os.fsync(listing)
        finally:
            os.close(listing)


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns
