import os
import subprocess
import sys
from uuid import uuid4

import anyio
import pytest

from botledger import BadInput, StoreError
from botledger.adapters.documents import ChildConverter
from botledger.adapters.library import open_library
from botledger.adapters.library.folder import FolderStore
from botledger.adapters.library.fsspec import FsspecStore
from botledger.adapters.settings import from_mapping
from botledger.application.files.library import Library
from botledger.testing import LibraryContract


class TestFolder(LibraryContract):
    @pytest.fixture(autouse=True)
    def _empty(self, tmp_path):
        self.connect = lambda: FolderStore(tmp_path / "libraries")


class TestFsspec(LibraryContract):
    @pytest.fixture(autouse=True, params=["memory", "file"])
    def _empty(self, request, tmp_path):
        root = uuid4().hex if request.param == "memory" else tmp_path / "libraries"
        self.connect = lambda: FsspecStore(f"{request.param}://{root}", tmp_path)


def opened(home, **settings):
    return open_library(home, from_mapping(settings))


def test_the_default_folder_is_made_by_the_first_write(tmp_path):
    library = opened(tmp_path / "home")
    anyio.run(library.search, "Ann", "x")
    assert not (tmp_path / "home").exists()
    anyio.run(library.put, "Ann", "a.txt", b"a")
    assert (tmp_path / "home/libraries/ann/a.txt").read_bytes() == b"a"


@pytest.mark.parametrize("setting", ["shelves", "{}/shelves", "file://{}/shelves"])
def test_the_setting_names_a_folder(tmp_path, setting):
    assert opened(tmp_path, library=setting.format(tmp_path)).local_folder == f"{tmp_path}/shelves"


def test_any_other_scheme_goes_to_fsspec(tmp_path):
    url = f"memory://{uuid4().hex}"
    anyio.run(opened(tmp_path, library=url).put, "ann", "a", b"a")
    assert FsspecStore(url, tmp_path).read("ann/a", 9) == b"a"


def test_a_bad_setting_is_explained_without_its_password(tmp_path):
    with pytest.raises(BadInput, match="library must be"):
        opened(tmp_path, library="")
    with pytest.raises(StoreError, match="nosuch://") as caught:
        anyio.run(opened(tmp_path, library="nosuch://me:hunter2@x/y").list, "ann")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("kind", ["folder", "fsspec"])
def test_links_and_pipes_in_a_library_lead_nowhere(tmp_path, kind):
    store = FolderStore(tmp_path) if kind == "folder" else FsspecStore(str(tmp_path), tmp_path)
    library = Library(store, ChildConverter())
    anyio.run(library.put, "bob", "a.txt", b"secret")
    (tmp_path / "ann").mkdir()
    (tmp_path / "ann/file").symlink_to(tmp_path / "bob/a.txt")
    (tmp_path / "ann/folder").symlink_to(tmp_path / "bob")
    (tmp_path / "eve").symlink_to(tmp_path / "bob")
    os.mkfifo(tmp_path / "ann/pipe")
    for bot in ("ann", "eve"):
        assert anyio.run(library.search, bot, "secret").hits == ()
    for path in ("file", "folder/a.txt", "pipe"):
        with pytest.raises(BadInput):
            anyio.run(library.get, "ann", path)
    with pytest.raises(StoreError):
        anyio.run(library.put, "ann", "folder/a.txt", b"changed")
    assert anyio.run(library.get, "bob", "a.txt") == b"secret"


COUNTER = """
import sys, anyio
from botledger.adapters.library.folder import FolderStore
from botledger.adapters.documents import ChildConverter
from botledger.application.files.library import Library
from botledger.domain.files.library import StaleSave

async def main(library, left=25):
    print(flush=True), input()
    while left:
        read = await library.read_text("ann", "n")
        try:
            await library.save_text("ann", "n", str(int(read.text) + 1), read.version)
            left -= 1
        except StaleSave:
            pass

anyio.run(main, Library(FolderStore(sys.argv[1]), ChildConverter()))
"""


def test_processes_lose_none_of_each_others_saves(tmp_path):
    anyio.run(Library(FolderStore(tmp_path), ChildConverter()).save_text, "ann", "n", "0")
    argv, pipes = [sys.executable, "-c", COUNTER, tmp_path], {"stdin": -1, "stdout": -1}
    with subprocess.Popen(argv, **pipes) as one, subprocess.Popen(argv, **pipes) as two:
        one.stdout.readline(), two.stdout.readline()
        for racer in (one, two):
            os.write(racer.stdin.fileno(), b"\n")
    assert (tmp_path / "ann/n").read_text() == "50"
