"""Writing a diff into a checkout's files, wholly or not at all. Its index is not touched."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from botledger.adapters.git.command import GitFailed, git, make_store
from botledger.domain.changes import Conflict, Diff
from botledger.domain.errors import Refused


def fits(diff: Diff, *, reverse: bool = False) -> None:
    with _scratch(diff) as scratch:
        _check(diff, scratch, *(["--reverse"] * reverse))


def apply(diff: Diff) -> None:
    """Git checks every file before it writes one, but a write can still fail halfway."""
    root = Path(diff.root)
    with _scratch(diff) as scratch:
        _check(diff, scratch)
        rows = _apply(diff, scratch, "--numstat", "-z").split(b"\0")[:-1]
        paths = dict.fromkeys(root / os.fsdecode(row.split(b"\t", 2)[2]) for row in rows)
        copies = {path: scratch / str(n) for n, path in enumerate(paths) if _is_file(path)}
        folders = {up for path in paths for up in path.parents if not up.is_dir()}
        try:
            for path, copy in copies.items():
                shutil.copy2(path, copy, follow_symlinks=False)
        except OSError as error:
            raise Refused(f"Nothing was applied: {error}. Mend that, then apply again.") from None
        try:
            _apply(diff, scratch)
            # Git only warns of a file that it could not delete.
            _check(diff, scratch, "--reverse")
        except Refused as error:
            _put_back(list(paths), copies, folders)
            cause = error.__cause__ or error
            raise Refused(f"Nothing was applied: {cause}. Mend that, then apply again.") from None


def _put_back(paths: list[Path], copies: dict[Path, Path], new_folders: set[Path]) -> None:
    for path in paths:
        if _is_file(path) and not (path in copies and _is_same(path, copies[path])):
            path.unlink()
    for folder in sorted(new_folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
    for path, copy in copies.items():
        if not _is_file(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(copy, path, follow_symlinks=False)


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _is_same(path: Path, copy: Path) -> bool:
    now, then = path.lstat(), copy.lstat()
    return (now.st_mode, now.st_size, now.st_mtime_ns) == (
        then.st_mode,
        then.st_size,
        then.st_mtime_ns,
    )


def _check(diff: Diff, scratch: Path, *options: str) -> None:
    try:
        _apply(diff, scratch, "--check", *options)
    except GitFailed as error:
        raise Conflict(
            f"Nothing was applied, because {diff.root} has changed where the task did: {error}. "
            "Undo those changes and apply again, or merge by hand from `botledger diff`."
        ) from error


def _apply(diff: Diff, scratch: Path, *options: str) -> bytes:
    where = f"--git-dir={scratch / 'store'}", f"--work-tree={diff.root}"
    return git(
        *where, "apply", "--whitespace=nowarn", *options, cwd=Path(diff.root), stdin=diff.patch
    )


@contextmanager
def _scratch(diff: Diff) -> Iterator[Path]:
    """With a repository of our own, so that no setting of the checkout's bears on the patch."""
    if not Path(diff.root).is_dir():
        raise Refused(f"{diff.root} is gone. Put it back, or use the patch from `botledger diff`.")
    ids = diff.patch.partition(b"\nindex ")[2].partition(b"..")[0]
    with TemporaryDirectory(prefix="botledger-") as scratch:
        make_store(Path(scratch, "store"), "sha256" if len(ids) == 64 else "sha1")
        yield Path(scratch)
