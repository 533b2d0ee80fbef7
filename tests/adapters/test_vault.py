import keyring
import pytest
from keyring.backend import KeyringBackend

from botledger import StoreError
from botledger.adapters.vault import FILE_NAME, HomeVault
from botledger.application.connectors.keeper import Keeper


class Ring(KeyringBackend):
    priority = 5

    def __init__(self):
        self.kept, self.is_locked = {}, False

    def get_password(self, service, username):
        if self.is_locked:
            raise RuntimeError(f"Locked, with {self.kept}")
        return self.kept.get(username)

    def set_password(self, service, username, password):
        self.get_password(service, username)
        self.kept[username] = password

    def delete_password(self, service, username):
        del self.kept[username]


@pytest.fixture
def ring(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", made := Ring())
    return made


def test_without_a_keyring_only_the_owner_can_read_the_file(tmp_path):
    HomeVault(tmp_path).put("a/b", "value")
    assert HomeVault(tmp_path).get("a/b") == "value"
    assert (tmp_path / FILE_NAME).stat().st_mode & 0o777 == 0o600
    with pytest.raises(StoreError, match="no system keyring"):
        HomeVault(tmp_path, "keyring").put("a/b", "value")


def test_with_a_keyring_the_file_has_only_names(tmp_path, ring):
    vault, other = HomeVault(tmp_path), HomeVault(tmp_path / "other")
    vault.put("a/b", "first")
    before = vault.version()
    vault.put("a/b", "again")
    other.put("a/b", "other")
    assert vault.version() != before
    assert (vault.get("a/b"), sorted(ring.kept.values())) == ("again", ["again", "other"])
    assert b"again" not in (tmp_path / FILE_NAME).read_bytes()
    vault.delete("a/b")
    assert (list(vault.keys()), list(ring.kept.values())) == ([], ["other"])


def test_a_locked_keyring_is_reported_and_never_replaced_by_the_file(tmp_path, ring, caplog):
    vault = HomeVault(tmp_path)
    vault.put("a/b", "first")
    ring.is_locked, keeper = True, Keeper(vault)
    for refused in (lambda: vault.put("a/b", "again"), lambda: keeper.values("a", ["b"])):
        with pytest.raises(StoreError, match="Unlock it"):
            refused()
    assert "cannot be masked" in caplog.text
    assert "first" not in caplog.text
    ring.is_locked = False
    assert keeper.values("a", ["b"]) == {"b": "first"}
    assert keeper.kept().mask("first") == "[secret]"


def test_a_connector_gets_only_its_own_and_old_values_stay_masked(tmp_path):
    keeper, elsewhere = Keeper(HomeVault(tmp_path)), HomeVault(tmp_path)
    assert keeper.kept().mask("first") == "first"
    elsewhere.put("a/token", "first")
    assert (keeper.values("a", ["token"]), keeper.values("b", ["token"])) == (
        {"token": "first"},
        {},
    )
    elsewhere.delete("a/token")
    assert keeper.kept().mask("first") == "[secret]"


def test_a_damaged_file_is_not_overwritten(tmp_path):
    (tmp_path / FILE_NAME).write_text('{"a/b": {"value": "fir')
    with pytest.raises(StoreError, match="damaged"):
        HomeVault(tmp_path).put("c/d", "value")
    assert (tmp_path / FILE_NAME).read_text().endswith("fir")
