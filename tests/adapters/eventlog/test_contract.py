import subprocess
import sys

import pytest

from botledger.adapters.eventlog import postgres, sqlite
from botledger.testing import SharedStoreContract, StoreContract


class TestMemory(StoreContract):
    def connect(self, clock):
        return sqlite.connect("memory", clock)


class TestSqlite(SharedStoreContract):
    @pytest.fixture(autouse=True)
    def _file(self, tmp_path):
        self.location = f"sqlite:{tmp_path / 'ledger.db'}"

    def connect(self, clock):
        return sqlite.connect(self.location, clock)


class TestPostgres(SharedStoreContract):
    @pytest.fixture(autouse=True)
    def _database_that_sorts_as_english_does(self, postgres):
        self.url = postgres.new_database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")

    def connect(self, clock):
        return postgres.connect(self.url, clock)


def test_the_contracts_are_imported_without_pytest():
    script = "import sys; sys.modules['pytest'] = None; from botledger.testing import StoreContract"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
