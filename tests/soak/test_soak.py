import pytest

from tests.soak.soak import soak


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_the_promises_hold_while_processes_are_killed(store, tmp_path, request):
    url = request.getfixturevalue("postgres_url") if store == "postgres" else None
    assert soak(tmp_path, url, kills=10)["acknowledged"] > 0
