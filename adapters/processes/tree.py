"""Finding and ending all that a program started.

On Linux a process belongs to the tree if it is in the program's session, has the tree's mark in
its environment, or descends from one that does. Elsewhere the tree is the process group.

This file is also run as a script, when the host has died. It imports only the standard library.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

KILL_WAIT_S = 5.0
HAS_PROC = sys.platform == "linux"


class _Status(NamedTuple):
    state: bytes
    parent: int
    session: int
    born: int


class Tree:
    def __init__(self, mark: str, leader: int, elder: int) -> None:
        """`elder` is a living process that was started before the leader."""
        self._mark = f"{mark}=".encode()
        self._leader = leader
        self._since = status.born if (status := _status(elder)) else 0
        self._known: set[tuple[int, int]] = set()

    def end(self, grace_s: float, reap: Callable[[], object] = lambda: None) -> bool:
        """SIGTERM, and SIGKILL after `grace_s`. True only once nothing is left."""
        kill_at = time.monotonic() + grace_s
        asked: set[int] = set()
        pause = 0.001
        while True:
            reap()
            if not (members := self._members()):
                return True
            late = time.monotonic() - kill_at
            if late > KILL_WAIT_S:
                return False
            for pid in members if late >= 0 else members - asked:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL if late >= 0 else signal.SIGTERM)
            asked |= members
            time.sleep(pause)
            pause = min(2 * pause, 0.05)

    def memory(self) -> int:
        """The bytes that its processes have in memory, but for files. Known only on Linux."""
        sizes = ((_read(pid, "statm") or b"").split() for pid in self._members())
        return os.sysconf("SC_PAGESIZE") * sum(int(s[1]) - int(s[2]) for s in sizes if s)

    def _members(self) -> set[int]:
        if not HAS_PROC:
            return {-self._leader} if self._leader and _group_exists(self._leader) else set()
        young = self._young()
        members: set[int] = set()
        found = {pid for pid, status in young.items() if self._belongs(pid, status)}
        while found:
            members |= found
            found = {pid for pid, status in young.items() if status.parent in found} - members
        # Remembered, since a child that is known only by its parent may outlive it.
        self._known |= {(pid, young[pid].born) for pid in members}
        return members

    def _young(self) -> dict[int, _Status]:
        seen: dict[int, _Status | None] = {}
        for _ in range(8):  # Again, for the child of one that forked and left while we read.
            new = {int(name) for name in os.listdir("/proc") if name.isdigit()} - seen.keys()  # noqa: PTH208
            if not new:
                break
            seen |= {pid: _status(pid) for pid in new}
        return {pid: s for pid, s in seen.items() if s and s.session and s.born >= self._since}

    def _belongs(self, pid: int, status: _Status) -> bool:
        return (
            status.session == self._leader
            or (pid, status.born) in self._known
            or self._mark in _environment(pid)
        )


def _status(pid: int) -> _Status | None:
    """None for a process that has ended, even if it has not been reaped."""
    fields = (_read(pid, "stat") or b"").rpartition(b")")[2].split(None, 20)
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None
    return _Status(fields[0], int(fields[1]), int(fields[3]), int(fields[19]))


def _environment(pid: int) -> bytes:
    for _ in range(50):  # It reads as empty in the middle of an exec.
        busy = (status := _status(pid)) is not None and status.state in b"RD"
        if (found := _read(pid, "environ")) != b"" or not busy:
            return found or b""
        time.sleep(0.001)
    return b""


def _read(pid: int, name: str) -> bytes | None:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return None


def _group_exists(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


if __name__ == "__main__":
    Tree(sys.argv[1], int(sys.argv[3] or 0), os.getpid()).end(float(sys.argv[2]))
