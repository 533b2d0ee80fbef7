"""A real PostgreSQL server on loopback: one for the test session, and a database for each test.

`postgres_url` is an empty database. `postgres` is the server, for tests that stop or restart it.
"""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.outside import missing

PASSWORD = "open-sesame-7431"


def find_programs():
    """The folder of the server's programs. Debian keeps them off the PATH."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parts[-3]), default=None)
    found = newest or shutil.which("initdb")
    return found and Path(found).parent


class Server:
    def __init__(self, programs, *, fsync=True):
        self._programs = programs
        self._fsync = fsync
        self._numbers = itertools.count()
        # PostgreSQL refuses to run as root.
        is_root = os.geteuid() == 0
        self._account = {"user": "nobody", "group": 65534, "extra_groups": []} if is_root else {}

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="botledger-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if self._account:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, self._account["user"])
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        made = self._spawn(
            "initdb", "--username=ledger", "--pwfile=password", "--auth=scram-sha-256",
            "--encoding=UTF8", "--locale=C", "--no-sync",
        )  # fmt: skip
        assert made.wait() == 0, self._log()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        import psycopg

        listen = "-h", "127.0.0.1", "-p", str(self.port), "-k", ""
        self._process = self._spawn("postgres", *listen, f"--fsync={self._fsync}")
        deadline = time.monotonic() + 60
        while psycopg.pq.PGconn.ping(self.url("postgres").encode()) != psycopg.pq.Ping.OK:
            assert self._process.poll() is None, self._log()
            assert time.monotonic() < deadline, self._log()
            time.sleep(0.02)

    def stop(self):
        """As a crash does: no checkpoint, so the next start recovers from the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def url(self, database):
        return f"postgresql://ledger:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test{next(self._numbers)}"
        execute(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def _spawn(self, program, *arguments):
        with (self._folder / "log").open("ab") as log:
            command = [self._programs / program, "-D", "data", *arguments]
            return subprocess.Popen(
                command, cwd=self._folder, stdout=log, stderr=log, **self._account
            )

    def _log(self):
        return (self._folder / "log").read_text()


def execute(url, sql, parameters=None):
    """Run SQL behind the ledger's back, and return its rows."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs() or missing("PostgreSQL is not installed.")
    # No test cuts the power, and a restart would otherwise sync every file of every database.
    with Server(programs, fsync=False) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
