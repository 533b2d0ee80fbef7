import pytest

import botledger


def test_a_store_is_looked_for_by_its_scheme_and_its_url_is_never_shown(tmp_path):
    with pytest.raises(botledger.BadInput, match="Unknown store 'mysql'") as refusal:
        botledger.open_sync(tmp_path, settings={"store": "mysql://me:hunter2@localhost/db"})
    assert "hunter2" not in str(refusal.value)
