"""Which owners are alive: each holds an advisory lock, which dies with its session.

That session does nothing else. So a commit that is cut off, or a transaction that the server ends
for stalling, does not cost a live process its work.
"""

from hashlib import sha256

from botledger.adapters.eventlog.postgres.server import Connection, Server, disown
from botledger.application.ids import new_id


def liveness(owner: str) -> str:
    """An SQL condition. The lock it tries is shared, so two who ask never mistake each other."""
    return f"NOT pg_try_advisory_xact_lock_shared({_key(owner)})"


class Owner:
    """This process's own lock. Use it only while holding the writing connection."""

    def __init__(self, server: Server) -> None:
        self.name = ""
        self._server = server
        self._connection: Connection | None = None

    def renew(self) -> None:
        """Take a new name. Others may already have acted on the death of the old one."""
        self.release()
        name = new_id()
        self._connection = self._server.connect()
        self._connection.execute(f"SELECT pg_advisory_lock({_key(name)})")
        self.name = name

    def release(self) -> None:
        if self._connection:
            self._connection.close()
        self.name, self._connection = "", None

    def disown(self) -> None:
        disown(self._connection)
        self.release()


def _key(owner: str) -> int:
    return int.from_bytes(sha256(owner.encode()).digest()[:8]) >> 1
