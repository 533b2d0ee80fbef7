"""The PostgreSQL store, shared by the processes of many machines. It needs the `postgres` extra."""

from importlib.util import find_spec

from botledger.adapters.extras import install_command
from botledger.application.ports.clock import Clock
from botledger.application.ports.store import Store
from botledger.domain.errors import BadInput

_EXTRA = ("psycopg", "psycopg_pool")


def connect(location: str, clock: Clock | None) -> Store:
    """`location` is a libpq URL. With no clock, the time is the database's."""
    if not all(map(find_spec, _EXTRA)):
        raise BadInput(f"The PostgreSQL store is not installed. Run: {install_command('postgres')}")
    from botledger.adapters.eventlog.postgres.store import PostgresStore

    return PostgresStore(location, clock)
