"""Writing a diff into a checkout's files, wholly or not at all. Its index is not touched.

Git deletes every file that it patches before it writes the first, so a kill could leave the
checkout without them. It therefore patches copies, and each then takes its file's place in one
step. Whenever we are killed, a file is as it was or as it should be, and `remainder` says which.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import evolve

from botledger.adapters.git.command import GitFailed, git, make_store
from botledger.domain.coding.changes import Conflict, Diff
from botledger.domain.errors import Refused

_ARRIVING = ".botledger-applying"
"""A file's name until it is whole. Always the same, so that the next try clears up after a kill."""


def fits(diff: Diff) -> None:
    with _scratch(diff) as scratch:
        _check(diff, scratch)


def remainder(diff: Diff) -> Diff | None:
    sections = re.split(rb"^(?=diff --git )", diff.patch, flags=re.MULTILINE)[1:]
    # A file that becomes a link has two sections, with the same first line.
    patches = (b"".join(own) for _, own in groupby(sections, lambda s: s.partition(b"\n")[0]))
    with _scratch(diff) as scratch:
        left = {
            file: patch
            for file, patch in zip(diff.files, patches, strict=True)
            if not _is_written(Diff(diff.root, (file,), patch), scratch)
        }
    return Diff(diff.root, tuple(left), b"".join(left.values())) if left else None


def apply(diff: Diff) -> None:
    root = Path(diff.root).resolve()
    with _scratch(diff) as scratch:
        _check(diff, scratch)
        rows = _apply(diff, scratch, "--numstat", "-z").split(b"\0")[:-1]
        names = dict.fromkeys(os.fsdecode(row.split(b"\t", 2)[2]) for row in rows)
        before, after = scratch / "before", scratch / "after"
        written: list[str] = []
        try:
            after.mkdir()
            for name in names:
                _mirror(name, root, before)
                _mirror(name, before, after)
            _apply(evolve(diff, root=os.fspath(after)), scratch)
            # Deletions go first, since a file may take a folder's place.
            for name in sorted(names, key=lambda name: _is_file(after / name)):
                _mirror(name, after, root)
                written.append(name)
        except (OSError, Refused) as error:
            for name in reversed(written):
                _mirror(name, before, root)
            raise Refused(f"Nothing was applied: {error}. Mend that, then apply again.") from None


def _mirror(name: str, source: Path, target: Path) -> None:
    """Make that file in `target` what it is in `source`, in one step. It may be absent."""
    path = target / name
    if _is_file(source / name):
        path.parent.mkdir(parents=True, exist_ok=True)
        arriving = path.with_name(_ARRIVING)
        arriving.unlink(missing_ok=True)
        try:
            shutil.copy(source / name, arriving, follow_symlinks=False)
            if path.is_dir() and not path.is_symlink():
                path.rmdir()
            arriving.replace(path)
        finally:
            arriving.unlink(missing_ok=True)
    elif _is_file(path):
        path.unlink()
        with suppress(OSError):  # As git does, up to the first folder that is not empty.
            for folder in Path(name).parents[:-1]:
                (target / folder).rmdir()


def _is_file(path: Path) -> bool:
    """A link is one, and nothing beyond a link is."""
    return (path.is_symlink() or path.is_file()) and path.parent.resolve() == path.parent


def _is_written(one: Diff, scratch: Path) -> bool:
    def takes(*options: str) -> bool:
        try:
            _check(one, scratch, *options)
        except Conflict:
            return False
        return True

    # Git passes a change of mode alone in both directions, and making it twice does no harm.
    if b"\nindex " not in one.patch or not takes("--reverse"):
        return False
    if takes():
        raise Conflict(
            f"An apply was cut off, and {one.files[0].path} does not show whether it was written. "
            "Merge by hand from `botledger diff`."
        )
    return True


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
        yield Path(scratch).resolve()
