"""Locks between the threads and processes that change a library."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from botledger.domain.files.library import RESERVED

WAIT_S = 60


@contextmanager
def locked(folder: Path, name: str) -> Iterator[None]:
    from filelock import FileLock

    locks = folder / f"{RESERVED}-locks"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    locks.mkdir(exist_ok=True)
    with FileLock(locks / f"{name}.lock").acquire(WAIT_S, poll_interval=0.005):
        yield
