"""Libraries on any file system that fsspec knows: S3, Google Cloud Storage, SFTP and so on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from posixpath import basename, dirname
from typing import Any

from botledger.adapters.extras import install_command
from botledger.adapters.library.locks import locked
from botledger.application.ids import new_id
from botledger.application.ports.library import LibraryStore
from botledger.domain.errors import BadInput
from botledger.domain.files.library import RESERVED, Entry

_MARKER = f"{RESERVED}-folder"


class FsspecStore(LibraryStore):
    """fsspec has no locks, so these are files in `home`, and hold among those who share it."""

    def __init__(self, location: str, home: Path) -> None:
        if find_spec("fsspec") is None:
            raise BadInput(f"A library at a URL needs fsspec. Run: {install_command('fsspec')}")
        self._location = location
        self._home = home

    def entries(self, folder: str) -> list[Entry]:
        with suppress(FileNotFoundError), self._open(folder) as (fs, at):
            fs.invalidate_cache()  # Another process may have written since.
            return [
                Entry(basename(name), False, item["size"])
                if item["type"] == "file"
                else Entry(basename(name), True)
                for item in fs.ls(at, detail=True)
                if item["type"] in ("file", "directory") and not item.get("islink")
                if (name := item["name"].rstrip("/")) != at  # Object stores may list it in itself.
            ]
        return []

    def read(self, path: str, limit: int) -> bytes:
        with self._open(path) as (fs, at):
            # Some object stores refuse any range of an empty file.
            return bytes(fs.cat_file(at, start=0, end=limit)) if fs.size(at) else b""

    def write(self, path: str, data: bytes) -> None:
        from fsspec import AbstractFileSystem

        with self._open(path) as (fs, at):
            # Object stores cannot rename, and need not: an upload is all or nothing.
            if fs.async_impl or type(fs).mv is AbstractFileSystem.mv:
                fs.pipe_file(at, data)
                return
            draft = f"{dirname(at)}/{RESERVED}-{new_id()}"
            try:
                fs.pipe_file(draft, data)
                fs.mv(draft, at)
            finally:
                with suppress(FileNotFoundError):
                    fs.rm_file(draft)

    def make_folder(self, path: str) -> None:
        with self._open(path) as (fs, at):
            if fs.exists(at):  # And yet it was not listed, so it is a link.
                raise FileExistsError
            fs.makedirs(at, exist_ok=True)
            fs.pipe_file(f"{at}/{_MARKER}", b"")  # An object store has no empty folders.

    def delete(self, path: str) -> None:
        # One by one, since `rm` takes a name such as "[draft].md" for a pattern.
        with self._open(path) as (fs, at):
            if not fs.isdir(at):
                fs.rm_file(at)
                return
        for entry in self.entries(path):
            self.delete(f"{path}/{entry.name}")
        with suppress(FileNotFoundError), self._open(path) as (fs, at):
            if fs.exists(at):
                fs.rmdir(at)

    def lock(self, name: str) -> AbstractContextManager[object]:
        return locked(self._home, name)

    @contextmanager
    def _open(self, path: str) -> Iterator[tuple[Any, str]]:
        from fsspec import url_to_fs

        try:
            fs, root = url_to_fs(self._location)  # fsspec keeps the connection, per process.
        except (ImportError, ValueError) as error:
            scheme = self._location.partition(":")[0]
            raise OSError(
                f"fsspec cannot open this {scheme}:// URL, or lacks its driver"
            ) from error
        except Exception as error:
            raise _failure(error) from error
        try:
            yield fs, f"{root.rstrip('/')}/{path}".rstrip("/") or root
        except (FileNotFoundError, PermissionError):
            raise
        except Exception as error:
            raise _failure(error) from error


def _failure(error: Exception) -> OSError:
    """Each driver has errors of its own, whose text may quote the URL and its password."""
    return OSError(getattr(error, "strerror", None) or type(error).__name__)
