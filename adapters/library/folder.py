"""Libraries as plain files in a folder."""

# A search opens thousands of files, and pathlib would cost more than reading them.
# ruff: noqa: PTH100, PTH103, PTH112, PTH120

import os
import shutil
import stat
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from botledger.adapters.library.locks import locked
from botledger.application.drafts import replacing, sync_folder
from botledger.application.ports.library import LibraryStore
from botledger.domain.files.library import RESERVED, Entry

_READ = os.O_RDONLY | sum(getattr(os, f, 0) for f in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


def connect(location: str, home: Path) -> "FolderStore":
    return FolderStore(home / location.partition("://")[2])


class FolderStore(LibraryStore):
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._root = self.local_folder = os.path.abspath(root)

    def entries(self, folder: str) -> list[Entry]:
        found = []
        with suppress(FileNotFoundError), os.scandir(self._at(folder)) as items:
            for item in items:
                try:
                    if item.is_file(follow_symlinks=False):
                        found.append(Entry(item.name, False, item.stat().st_size))
                    elif item.is_dir(follow_symlinks=False):
                        found.append(Entry(item.name, True))
                except FileNotFoundError:
                    continue
        return found

    def read(self, path: str, limit: int) -> bytes:
        file = os.open(self._at(path), _READ)
        try:
            status = os.fstat(file)
            if not stat.S_ISREG(status.st_mode):
                raise FileNotFoundError(path)
            size = min(status.st_size, limit)
            data = os.read(file, size)
            while len(data) < size and (more := os.read(file, size - len(data))):
                data += more
            return data
        finally:
            os.close(file)

    def write(self, path: str, data: bytes) -> None:
        # Writers hold the lock, so one name will do, and a crash leaves no pile of drafts.
        with replacing(Path(self._at(path)), f"{RESERVED}-draft", keep_mode=True) as stream:
            stream.write(data)
        self._commit(path)

    def make_folder(self, path: str) -> None:
        os.makedirs(self._at(path))
        self._commit(path)

    def delete(self, path: str) -> None:
        (shutil.rmtree if os.path.isdir(self._at(path)) else os.unlink)(self._at(path))
        self._commit(path)

    def lock(self, name: str) -> AbstractContextManager[object]:
        return locked(Path(self._root), name)

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}"

    def _commit(self, path: str) -> None:
        sync_folder(os.path.dirname(self._at(path)))
