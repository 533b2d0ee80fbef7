"""Which owners are alive, on one machine: each holds a file lock, which dies with its process."""

import os
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

from botledger.application.ids import new_id


class Owners:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, the store is in memory, and no other process can own anything in it."""
        self._folder = folder
        self._name: str | None = None
        self._held: BaseFileLock | None = None

    def mine(self) -> str:
        """Call it only under the store's write lock, so that no sweep meets a file just made."""
        if self._name is None or (self._folder and not os.path.exists(self._path(self._name))):  # noqa: PTH110
            self.release()
            name = new_id()
            if self._folder:
                self._folder.mkdir(exist_ok=True)
                self._sweep(self._folder)
                self._held = self._lock(name)
                self._held.acquire()
            self._name = name
        return self._name

    def is_alive(self, owner: str) -> bool:
        if owner == self._name:
            return True
        if self._folder is None or not owner.isalnum() or not Path(self._path(owner)).exists():
            return False
        try:
            with self._lock(owner):
                return False
        except OSError:  # It is held. Or we may not ask, and so must not declare it dead.
            return True

    def release(self) -> None:
        if self._held and self._name:
            self._held.release()
            with suppress(OSError):
                Path(self._path(self._name)).unlink()
        self.disown()

    def disown(self) -> None:
        """In a forked child: filelock has dropped its copy of the lock, which is the parent's."""
        self._name = self._held = None

    def _sweep(self, folder: Path) -> None:
        for path in folder.glob("*.lock"):
            if not self.is_alive(path.stem):
                with suppress(OSError):
                    path.unlink()

    def _path(self, owner: str) -> str:
        return f"{self._folder}{os.sep}{owner}.lock"

    def _lock(self, owner: str) -> BaseFileLock:
        return FileLock(self._path(owner), blocking=False, thread_local=False)
