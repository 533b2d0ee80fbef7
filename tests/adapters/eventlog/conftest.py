import pytest

from tests.adapters.eventlog.places import Place


@pytest.fixture(params=["sqlite", "postgres"])
def place(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture
def on_sqlite(tmp_path):
    with Place(tmp_path / "my home?#%41") as place:
        yield place


@pytest.fixture
def on_postgres(tmp_path, postgres_url):
    with Place(tmp_path / "home", postgres_url) as place:
        yield place
