"""The port to where credentials are kept, which is never the log."""

from collections.abc import Collection
from typing import Protocol


class Vault(Protocol):
    """Keys are "connector/name". Methods may block, and raise StoreError when they fail."""

    def version(self) -> object:
        """A value that differs after any process has changed anything.

        It is asked whenever text is masked, so it must be quick.
        """
        ...

    def keys(self) -> Collection[str]: ...

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> None: ...

    def delete(self, key: str) -> None: ...
