"""Reaching the server: its URL, each session's settings, and its errors in our words."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from botledger.domain.errors import BadInput, StoreError

Connection = psycopg.Connection[Any]

RECONNECT_S = 5.0
"""How long a server that has just gone away is waited for, so that a restart fails no call."""

# Each end gives up on a peer that has vanished after about 25 s. A stopped process's kernel
# still answers, so its owner's lock stays.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "fallback_application_name": "botledger",
}
_SETTINGS = {
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "25s",
    "idle_session_timeout": "0",  # An owner's session is idle for life.
    "synchronous_commit": "on",
    "DateStyle": "ISO",  # The only one that psycopg reads.
    # Every query is meant to walk an index, however far the statistics lag behind a queue.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_sort": "off",
    "jit": "off",
}
# Through pg_settings, so that a server too old for a setting goes without it.
_APPLY = (
    "SELECT set_config(name, wanted, false) FROM pg_settings"
    " JOIN unnest(%s::text[], %s::text[]) AS ours (name, wanted) USING (name)"
    " WHERE setting <> 'remote_apply'"
)

_REMEDIES = {
    "25006": "Name a primary server, and a database that may be written.",
    "25P03": "This process stalled while it held the lock. Try again.",
    "3F000": "Create the schema that the search_path names.",
    "42501": "Grant the role that privilege.",
    "53100": "Free some disk space on the server.",
    "55P03": "Another session keeps it locked. End or resume that session.",
}
_CHECK_SERVER = "Check that the server is running, and the store setting."

_STRAY_AT = re.compile(r"[^:]*://[^@/]*[@/][^?]*@")
"""A password's own @ or / makes libpq take part of it for a host or port, and quote it."""


class Server:
    def __init__(self, url: str) -> None:
        try:
            given = None if _STRAY_AT.match(url) else conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # Its message quotes the URL.
            given = None
        if given is None:
            raise BadInput(
                "store is not a valid PostgreSQL URL. Write postgresql://USER:PASSWORD@HOST/NAME, "
                "with @, / and % in the password as %40, %2F and %25."
            )
        self._parameters: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        place = ":".join(str(given[part]) for part in ("host", "port") if part in given)
        self._name = f"postgresql://{place}/{given.get('dbname', '')}"
        self._was_up = False
        self._wait_until = 0.0

    def connect(self, **settings: str) -> Connection:
        connection, wanted = self._reach(), _SETTINGS | settings
        try:
            connection.execute(_APPLY, (list(wanted), list(wanted.values())))
        except BaseException:
            connection.close()
            raise
        return connection

    def _reach(self) -> Connection:
        while True:
            try:
                connection = psycopg.connect(autocommit=True, **self._parameters)
            except psycopg.OperationalError:
                if self._was_up:
                    self._was_up, self._wait_until = False, time.monotonic() + RECONNECT_S
                if time.monotonic() >= self._wait_until:
                    raise
                time.sleep(0.05)
            else:
                self._was_up = True
                return connection

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
            remedy = _REMEDIES.get(error.sqlstate or "", _CHECK_SERVER)
            # Not chained: psycopg's error holds the connection's parameters.
            raise StoreError(f"Cannot use the store {self._name}: {cause}. {remedy}") from None


def disown(connection: Connection | None) -> None:
    """Close a forked child's copy of a socket, without the goodbye that would end the session."""
    if connection and not connection.closed:
        with open(os.devnull, "rb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), connection.fileno(), inheritable=False)
        connection.close()
