"""Where profiles are, and taking turns at one. Chromium cannot share a profile between processes.

Whoever waits for a profile keeps touching a file, and its holder gives way once it is idle.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from attrs import frozen

from botledger.domain.errors import WrongState
from botledger.domain.files.library import shelf, tenant_folder

WAIT_S = 45.0
_KNOCK_S = 0.1
_KNOCK_LASTS_S = 3.0


@frozen
class Profile:
    folder: Path

    @staticmethod
    def of(root: Path, bot: str, tenant: str | None) -> "Profile":
        return Profile(root / _whose(tenant) / shelf(bot))

    @staticmethod
    def all_of(root: Path, tenant: str) -> list["Profile"]:
        return [Profile(each) for each in (root / _whose(tenant)).glob("*") if each.is_dir()]

    @asynccontextmanager
    async def held(self, given_up: Callable[[], bool] = bool) -> AsyncIterator[None]:
        from filelock import FileLock, Timeout

        for folder in (self.folder.parent.parent, self.folder.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock, until = FileLock(self._lock), anyio.current_time() + WAIT_S
        while not lock.is_locked:
            try:
                lock.acquire(0)
            except Timeout:
                if anyio.current_time() >= until or given_up():
                    raise WrongState(
                        f"Another process is using {self.folder.name}'s browser. Try again later."
                    ) from None
                self._knock.touch()
                await anyio.sleep(_KNOCK_S)
        try:
            self._knock.unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    @property
    def is_held(self) -> bool:
        from filelock import FileLock, Timeout

        try:
            if self._lock.exists():
                with FileLock(self._lock, timeout=0):
                    pass
        except OSError as error:  # Any other fault is for a call to meet, and to tell.
            return isinstance(error, Timeout)
        return False

    @property
    def is_wanted(self) -> bool:
        with suppress(OSError):
            return time.time() - self._knock.stat().st_mtime < _KNOCK_LASTS_S
        return False

    @property
    def _lock(self) -> Path:
        return self.folder.with_suffix(".lock")

    @property
    def _knock(self) -> Path:
        return self.folder.with_suffix(".wanted")


def _whose(tenant: str | None) -> str:
    return "own" if tenant is None else tenant_folder(tenant)
