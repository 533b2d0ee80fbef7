"""Running git's plumbing. Paths travel on standard input, never as patterns or options."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from botledger.adapters.processes import environment
from botledger.domain.errors import Refused

TIMEOUT_S = 600

_QUIET = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
)
_NO_USER_CONFIG = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "botledger"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "botledger@localhost"),
}
# This file outranks every .gitattributes, so no filter runs and no byte is converted.
_RAW = "* -text -filter -ident -working-tree-encoding !eol !diff\n"


class GitFailed(Refused):
    """Git did not do it. The message is git's own."""


def git(
    *words: str | Path, cwd: Path, stdin: bytes = b"", env: Mapping[str, str] = _NO_USER_CONFIG
) -> bytes:
    options = [word for setting in _QUIET for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *options, *words],
            cwd=cwd,
            input=stdin,
            capture_output=True,
            env={**environment(), "LC_ALL": "C", **env},
            timeout=TIMEOUT_S,
            check=False,
            start_new_session=True,  # Ctrl-C at the terminal must not cut a write in half.
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refused(f"Editing needs git, which could not be run: {error}.") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()[:6]
        said = (line.removeprefix("error: ").removeprefix("fatal: ").rstrip(".") for line in lines)
        raise GitFailed("; ".join(filter(None, said)))
    return done.stdout


def ask(*words: str | Path, cwd: Path) -> bytes:
    """A question that the user's own settings bear on: what is ignored, and what is trusted."""
    return git(*words, cwd=cwd, env=environment("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"))


def with_index(index: Path) -> dict[str, str]:
    return _NO_USER_CONFIG | {"GIT_INDEX_FILE": os.fspath(index)}


def line(output: bytes) -> str:
    return os.fsdecode(output.removesuffix(b"\n"))


def make_store(store: Path, object_format: str = "sha1") -> None:
    """A bare repository that takes files byte for byte."""
    options = "--quiet", "--bare", "--template=", f"--object-format={object_format}"
    git("init", *options, store, cwd=store.parent)
    (store / "info").mkdir(exist_ok=True)
    (store / "info" / "attributes").write_text(_RAW)


def files_of(root: Path, *options: str | Path) -> Iterator[str]:
    """All that is tracked or not ignored, with the files of nested repositories as plain files."""
    listed = ask(*options, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=root)
    for name in map(os.fsdecode, filter(None, listed.split(b"\0"))):
        path = root / name
        if os.path.exists(path / ".git") and not path.is_symlink():  # noqa: PTH110 (never raises)
            yield from (f"{name.rstrip('/')}/{inner}" for inner in files_of(path))
        else:
            yield name
