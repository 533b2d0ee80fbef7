"""eventsourcing's recorder, as statements that run inside our transaction.

Its own methods take a pooled connection and retry by themselves, so a commit whose answer was lost
would be sent again. Only the journal may decide that.
"""

from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore
from psycopg.sql import Composed

from botledger.adapters.eventlog.tables import EVENTS_TABLE

ORDERED_TEXT = 'text COLLATE "C"'


class Recorder(PostgresApplicationRecorder):
    def __init__(self, schema: str) -> None:
        super().__init__(_Unconnected(schema), events_table_name=EVENTS_TABLE)
        self._insert = self.insert_events_statement.as_string().rpartition("%s")

    def creation(self, *, with_type: bool) -> list[str]:
        """A host that uses eventsourcing has the row type already, and a function of its own."""
        unwanted = ("CREATE OR REPLACE FUNCTION", *(() if with_type else ("CREATE TYPE",)))
        statements = map(Composed.as_string, self.sql_create_statements)
        return [
            *(statement for statement in statements if not statement.startswith(unwanted)),
            f"ALTER TABLE {EVENTS_TABLE} ALTER originator_id TYPE {ORDERED_TEXT}",
        ]

    def insertion(self, first_position: int, rows: str) -> list[str]:
        """A rollback does not return a sequence's numbers, so it is set before every insert."""
        before, _, after = self._insert
        return [
            f"SELECT setval('{EVENTS_TABLE}_notification_id_seq', {first_position}, false)",
            f"{before}ARRAY[{rows}]{after}",
        ]


class _Unconnected(PostgresDatastore):
    def __init__(self, schema: str) -> None:
        self.schema = schema
        self.originator_id_type = "text"
        self.lock_timeout = 0
        self.db_type_names = set()

    def register_type_adapters(self) -> None:
        pass
