"""Replacing a file so that a reader, or a crash, finds the old one or the new one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(
    target: Path, draft_name: str, *, mode: int = 0o666, keep_mode: bool = False
) -> Iterator[BinaryIO]:
    """The draft's name must be unique, or else used under a lock: a leftover one is removed."""
    draft = target.with_name(draft_name)
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if keep_mode:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def sync_folder(folder: str | Path) -> None:
    """A name survives a power cut only once its folder is synced, which Windows cannot do."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
