"""One worktree for each task that edits, under the home.

    worktrees/NAME/tree    where the agent works
    worktrees/NAME/store   its repository, which borrows the checkout's objects
    worktrees/NAME/origin  what it was made from. It is written last, and removed first.

The repository is the task's own, so neither we nor an agent that commits, stashes or branches
write to the user's, and deleting the folder erases every trace.
"""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from attrs import evolve

from botledger.adapters.git import applying
from botledger.adapters.git.command import (
    TIMEOUT_S,
    GitFailed,
    ask,
    files_of,
    git,
    line,
    make_store,
    with_index,
)
from botledger.domain.coding.changes import Diff, File
from botledger.domain.errors import Refused

_CHANGES: dict[bytes, Literal["added", "deleted"]] = {b"A": "added", b"D": "deleted"}


class _Origin(NamedTuple):
    root: str
    base: str
    """The commit that holds the checkout's files as they were, uncommitted ones too."""
    config: str


class Worktrees:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._all = home / "worktrees"

    def check(self, folder: str) -> None:
        _checkout(folder)

    def open(self, name: str, folder: str, earlier: Diff | None) -> str:
        with self._locked(name) as place:
            origin = _origin(place) or self._make(place, folder, earlier)
            if not Path(folder).is_relative_to(origin.root):
                raise Refused(f"The task began in {origin.root}. Run it anew for {folder}.")
            twin = place / "tree" / Path(folder).relative_to(origin.root)
            twin.mkdir(parents=True, exist_ok=True)
        return os.fspath(twin)

    def place(self, name: str) -> str | None:
        tree = self._all / name / "tree"
        return os.fspath(tree) if (self._all / name / "origin").exists() and tree.is_dir() else None

    def collect(self, name: str) -> Diff | None:
        if self.place(name) is None:
            return None
        with self._locked(name) as place:
            if (origin := _origin(place)) is None:
                return None
            store, tree = place / "store", place / "tree"
            (store / "config").write_text(origin.config)  # The agent may have changed it.
            began = git("ls-tree", "-rz", "--name-only", origin.base, cwd=store).split(b"\0")
            names = {*map(os.fsdecode, began[:-1]), *files_of(tree, *_in_worktree(place))}
            pair = "-r", "--no-renames", origin.base, _record(store, tree, names)
            patch = git("diff-tree", "--patch", "--binary", "--full-index", *pair, cwd=store)
            return Diff(origin.root, _files(store, pair), patch)

    def fits(self, diff: Diff) -> None:
        applying.fits(diff)

    def remainder(self, diff: Diff) -> Diff | None:
        return applying.remainder(diff)

    def apply(self, diff: Diff) -> None:
        with self._locked("applying"):
            applying.apply(diff)

    def tidy(self, name: str, *, keep_ignored: bool) -> None:
        if self.place(name) is None:
            return
        with self._locked(name) as place:
            own, tree = _in_worktree(place), place / "tree"
            aside = git(*own, "rev-list", "-1", "--all", "--not", "HEAD", cwd=tree)
            untracked = "ls-files", "--others", "--directory", "--no-empty-directory"
            if not aside and not (keep_ignored and git(*own, *untracked, cwd=tree)):
                _delete(place)

    def remove(self, prefix: str) -> None:
        for found in self._all.glob("*/"):
            if found.name.startswith(prefix):
                with self._locked(found.name) as place:
                    _delete(place)

    def _make(self, place: Path, folder: str, earlier: Diff | None) -> _Origin:
        root, head = _checkout(folder)
        _delete(place)  # What a crash left half made. No agent has been in it.
        place.mkdir()
        store, home = place / "store", self._home.resolve()
        make_store(store, line(ask("rev-parse", "--show-object-format", cwd=root)))
        theirs = root / line(ask("rev-parse", "--git-common-dir", cwd=root))
        (store / "objects/info/alternates").write_bytes(os.fsencode(theirs / "objects") + b"\n")
        for carried in ("shallow", "info/exclude"):
            with suppress(FileNotFoundError):
                shutil.copyfile(theirs / carried, store / carried)

        names = files_of(root)
        if home != root and home.is_relative_to(root):
            names = (name for name in names if not (root / name).is_relative_to(home))
        base, now = head, _record(store, root, names)
        if now != line(git("rev-parse", f"{head}^{{tree}}", cwd=store)):
            base = line(git("commit-tree", "-p", head, "-m", "Uncommitted work", now, cwd=store))
        git("worktree", "add", "--quiet", "--detach", place / "tree", base, cwd=store)
        if earlier and earlier.files:
            applying.apply(evolve(earlier, root=os.fspath(place / "tree")))
        origin = _Origin(os.fspath(root), base, (store / "config").read_text())
        (place / "origin.new").write_text(json.dumps(origin))
        (place / "origin.new").replace(place / "origin")
        return origin

    @contextmanager
    def _locked(self, name: str) -> Iterator[Path]:
        from filelock import FileLock

        locks = self._all / ".locks"
        try:
            self._all.mkdir(mode=0o700, parents=True, exist_ok=True)
            locks.mkdir(exist_ok=True)
            # A few shared locks, since a lock file cannot safely be deleted with its worktree.
            with FileLock(locks / name.partition("-")[0][-2:], timeout=TIMEOUT_S):
                yield self._all / name
        except (OSError, GitFailed) as error:
            raise Refused(f"The worktree {self._all / name} cannot be used: {error}.") from None


def _checkout(folder: str) -> tuple[Path, str]:
    """The root of the folder's repository, and its HEAD."""
    if not Path(folder).is_dir():
        raise Refused(f"The folder {folder} is gone. Put it back, or name another.")
    try:
        root = Path(line(ask("rev-parse", "--show-toplevel", cwd=Path(folder))))
    except GitFailed as error:
        raise Refused(
            f"Editing needs a git repository, and git says of {folder}: {error}. Run `git init` "
            "there and commit, or name another folder."
        ) from None
    try:
        return root, line(ask("rev-parse", "--verify", "HEAD^{commit}", cwd=root))
    except GitFailed:
        raise Refused(f"Editing starts from a commit, and {root} has none. Commit first.") from None


def _origin(place: Path) -> _Origin | None:
    if not ((place / "origin").exists() and (place / "tree").is_dir()):
        return None
    return _Origin(*json.loads((place / "origin").read_text()))


def _in_worktree(place: Path) -> tuple[str, str]:
    """Spelled out, since the agent may have removed or replaced the tree's own `.git`."""
    return f"--git-dir={place / 'store/worktrees/tree'}", f"--work-tree={place / 'tree'}"


def _record(store: Path, root: Path, names: Iterable[str]) -> str:
    """Put those of the files that exist into the store, and return their tree."""

    @cache
    def is_reached(folder: Path) -> bool:
        return folder == root or (not folder.is_symlink() and is_reached(folder.parent))

    paths = ((name, root / name) for name in names)
    listed = b"".join(
        os.fsencode(name) + b"\0"
        for name, path in paths
        if (path.is_symlink() or path.is_file()) and is_reached(path.parent)
    )
    with TemporaryDirectory(dir=store) as scratch:
        env, where = with_index(Path(scratch, "index")), (f"--git-dir={store}", "--work-tree=.")
        git(*where, "update-index", "--add", "-z", "--stdin", cwd=root, stdin=listed, env=env)
        return line(git(*where, "write-tree", cwd=root, env=env))


def _files(store: Path, pair: tuple[str, ...]) -> tuple[File, ...]:
    letters = git("diff-tree", "-z", "--name-status", *pair, cwd=store).split(b"\0")[:-1:2]
    rows = git("diff-tree", "-z", "--numstat", *pair, cwd=store).split(b"\0")[:-1]
    files = []
    for letter, row in zip(letters, rows, strict=True):
        *counts, path = row.split(b"\t", 2)
        added, removed = (None if count == b"-" else int(count) for count in counts)
        name = path.decode(errors="backslashreplace")
        files.append(File(name, _CHANGES.get(letter, "modified"), added, removed))
    return tuple(files)


def _delete(place: Path) -> None:
    if not place.exists():
        return
    (place / "origin").unlink(missing_ok=True)
    for folder, inner, _ in os.walk(place):  # Build tools leave folders that cannot be written.
        for path in (Path(folder, name) for name in inner):
            if not path.is_symlink():
                path.chmod(0o700)
    shutil.rmtree(place)
