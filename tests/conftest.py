"""Every test runs with a cleared environment, so none can find a key or a real home folder."""

import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_KEPT = ("PATH", "HOME", "LANG", "TMPDIR", "TEMP", "SYSTEMROOT", "CI", "REQUESTS_CA_BUNDLE")
_KEPT_PREFIXES = ("PYTEST_", "SSL_CERT_", "HF_HUB_", "HF_HOME", "XDG_CACHE_HOME", "UV_", "PIP_")

for _name in list(os.environ):
    if _name not in _KEPT and not _name.startswith(_KEPT_PREFIXES):
        del os.environ[_name]
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"  # Nor a real keyring.


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("BOTLEDGER_HOME", str(tmp_path / "default-home"))


@pytest.fixture
def anyio_backend():
    """Async tests run on asyncio, unless they parametrize this to add trio."""
    return "asyncio"
