"""Credentials in the system keyring, or else in a file that only its owner can read.

That file is there either way. It names what is set, which a keyring cannot list, and its bytes tell
other processes that something changed.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Literal

import msgspec
from attrs import field, frozen

from botledger.adapters.extras import install_command
from botledger.application.drafts import replacing
from botledger.application.ids import new_id
from botledger.application.ports.vault import Vault
from botledger.domain.errors import StoreError

FILE_NAME = "credentials.json"
SERVICE = "botledger"


@frozen
class _Entry:
    value: str | None = field(default=None, repr=False)
    account: str | None = None
    """Its name in the keyring. Each value gets a new one, so two homes never share any."""


class HomeVault(Vault):
    def __init__(self, home: Path, where: Literal["keyring", "file"] | None = None) -> None:
        self._path = home / FILE_NAME
        self._where = where

    def version(self) -> bytes:
        try:
            with FileIO(self._path) as file:  # Unbuffered, since all that is masked asks for it.
                return file.readall()
        except (FileNotFoundError, NotADirectoryError):
            return b"{}"
        except OSError as error:
            raise StoreError(f"Cannot read {self._path}: {error.strerror}. Correct that.") from None

    def keys(self) -> Collection[str]:
        return self._entries().keys()

    def get(self, key: str) -> str | None:
        entry = self._entries().get(key, _Entry())
        if entry.account is None:
            return entry.value
        with _keyring_errors(f"give {key}"):
            import keyring

            if value := keyring.get_password(SERVICE, entry.account):
                return value
        raise StoreError(f"The system keyring no longer has {key}. Set it again.")

    def put(self, key: str, value: str) -> None:
        if self._where == "file" or (self._where is None and not _has_keyring()):
            return self._change(key, _Entry(value))
        if not _has_keyring():
            raise StoreError('There is no system keyring here. Set vault = "file" in the settings.')
        account = f"{key}/{new_id()}"
        with _keyring_errors(f"take {key}"):
            import keyring

            keyring.set_password(SERVICE, account, value)
        try:
            self._change(key, _Entry(account=account))
        except StoreError:
            with suppress(StoreError):
                _drop(key, account)
            raise

    def delete(self, key: str) -> None:
        if account := self._entries().get(key, _Entry()).account:
            _drop(key, account)  # First, so that a refusal leaves it listed.
        self._change(key, None)

    def _entries(self) -> dict[str, _Entry]:
        try:
            return msgspec.json.decode(self.version(), type=dict[str, _Entry])
        except ValueError:
            raise StoreError(f"{self._path} is damaged. Delete it, and set each again.") from None

    def _change(self, key: str, entry: _Entry | None) -> None:
        from filelock import FileLock

        home = self._path.parent
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(home / f".{FILE_NAME}.lock"):
                entries = self._entries()
                old = entries.pop(key, None)
                self._replace(msgspec.json.encode(entries | ({key: entry} if entry else {})))
        except OSError as error:
            raise StoreError(f"Cannot write in {home}: {error.strerror}. Correct that.") from None
        if entry and old and old.account:
            with suppress(StoreError):  # The new value stands either way.
                _drop(key, old.account)

    def _replace(self, content: bytes) -> None:
        with replacing(self._path, f".{FILE_NAME}.new", mode=0o600) as stream:
            stream.write(content)


def _has_keyring() -> bool:
    """Below priority 1 are the backends that refuse, discard, or keep plain text."""
    try:
        import keyring
    except ImportError:
        return False
    with _keyring_errors("open"):
        return bool(keyring.get_keyring().priority >= 1)


def _drop(key: str, account: str) -> None:
    with _keyring_errors(f"delete {key}"):
        import keyring

        if keyring.get_password(SERVICE, account) is not None:
            keyring.delete_password(SERVICE, account)


@contextmanager
def _keyring_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise StoreError(f"The keyring needs an extra. Run: {install_command('mcp')}") from None
    except Exception as error:  # Backends raise what they like, and may quote the value.
        raise StoreError(
            f"The system keyring would not {verb} ({type(error).__name__}). "
            'Unlock it, or set vault = "file" in the settings and set the credential again.'
        ) from None
