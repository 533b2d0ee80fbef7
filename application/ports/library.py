"""The port through which the Bots' private files are kept."""

from contextlib import AbstractContextManager
from typing import Protocol

from botledger.domain.files.library import Entry


class LibraryStore(Protocol):
    """A tree of files. `botledger.testing.LibraryContract` tests one.

    Paths are names joined by "/", already checked, and "" is the top. The methods block, are
    called from many threads, and fail with OSError: FileNotFoundError for what is not there.
    """

    local_folder: str | None = None
    """Where the files are, if on this machine. The file tools keep out of it."""

    def entries(self, folder: str) -> list[Entry]:
        """Its files and folders, without links or devices. A missing folder has none."""
        ...

    def read(self, path: str, limit: int) -> bytes:
        """The first `limit` bytes."""
        ...

    def write(self, path: str, data: bytes) -> None:
        """Create or replace a file in a folder that exists. Nobody ever finds a part of it."""
        ...

    def make_folder(self, path: str) -> None:
        """A new one, at the top or in a folder that exists."""
        ...

    def delete(self, path: str) -> None:
        """A file, or a folder with all that it holds."""
        ...

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Exclude other threads and processes that lock `name`. It ends with its holder."""
        ...
