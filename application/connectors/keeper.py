"""This process's knowledge of the vault, kept as fresh as the vault itself."""

import logging
from collections.abc import Iterable

from botledger.application.ports.vault import Vault
from botledger.application.secrets import Kept
from botledger.domain.errors import StoreError

_UNREAD = object()


def key_of(connector: str, name: str) -> str:
    return f"{connector}/{name}"


class Keeper:
    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._ever: set[str] = set()
        """A value that was replaced or deleted may still be valid, so it stays masked."""
        self._read: tuple[object, dict[str, str], Kept] = _UNREAD, {}, Kept()

    def kept(self) -> Kept:
        """What to mask. A vault that cannot be read is reported, and stops only connectors."""
        return self._current()[2]

    def values(self, connector: str, names: Iterable[str]) -> dict[str, str]:
        """Those that are set. One that could not be read is tried again, as after an unlock."""
        version, known, _ = self._current()
        keys = {name: key_of(connector, name) for name in names}
        if any(key not in known and self.vault.get(key) for key in keys.values()):
            known = self._load(version)[1]
        return {name: known[key] for name, key in keys.items() if key in known}

    def _current(self) -> tuple[object, dict[str, str], Kept]:
        try:
            version = self.vault.version()
        except StoreError as error:
            version = str(error)
        read = self._read
        return read if read[0] == version else self._load(version)

    def _load(self, version: object) -> tuple[object, dict[str, str], Kept]:
        values: dict[str, str] = {}
        keys: Iterable[str] = ()
        try:
            keys = self.vault.keys()
        except StoreError as error:
            _report(error)
        for key in keys:
            try:
                if value := self.vault.get(key):
                    values[key] = value
            except StoreError as error:
                _report(error)
        self._ever.update(values.values())
        read = self._read = version, values, Kept.of(tuple(self._ever))
        return read


def _report(error: StoreError) -> None:
    logging.getLogger("botledger").warning("%s Until then it cannot be masked.", error)
