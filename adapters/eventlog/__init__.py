"""The stores: SQLite, PostgreSQL and memory, all on eventsourcing's recorders."""
