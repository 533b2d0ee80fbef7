import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botledger import Conflict, Refused
from botledger.adapters.git import Worktrees, applying
from tests.support.agents import contents, git, put, repository


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "my repo")


@pytest.fixture
def trees(tmp_path):
    return Worktrees(tmp_path / "home")


def opened(trees, folder, earlier=None):
    return Path(trees.open("t-1", str(folder), earlier))


def test_the_agent_sees_uncommitted_work_but_no_ignored_file(trees, repo):
    put(repo, {"a.txt": "staged\n", ".gitignore": ".env\n", ".env": "KEY=1", "b.txt": None})
    git(repo, "add", "a.txt")
    put(repo, {"a.txt": "unstaged\n", "new.txt": "untracked\n"})
    tree = opened(trees, repo)
    assert contents(tree) == {k: v for k, v in contents(repo).items() if k != ".env"}
    assert git(tree, "status", "--short") == ""
    assert git(tree, "log", "--format=%s").split("\n")[:2] == ["Uncommitted work", "First"]
    assert trees.collect("t-1").files == ()


def test_nothing_that_an_agent_does_with_git_reaches_the_users_repository(trees, repo):
    put(repo, {"a.txt": "dirty\n"})
    before = contents(repo, with_git=True)
    tree = opened(trees, repo)
    put(tree, {"c.txt": "committed\n", ".gitignore": "*.log\n", "kept.log": "1", "junk.log": "2"})
    git(tree, "checkout", "-qb", "feature")
    git(tree, "add", "-f", "c.txt", "kept.log")
    git(tree, "commit", "-qm", "By the agent")
    git(tree, "config", "core.fileMode", "false")
    (tree / "b.txt").chmod(0o755)
    (tree / ".git").unlink()
    paths = [file.path for file in trees.collect("t-1").files]
    assert paths == [".gitignore", "b.txt", "c.txt", "kept.log"]
    assert contents(repo, with_git=True) == before


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_every_kind_of_change_is_applied_exactly(trees, tmp_path, object_format):
    files = {"gone": "x", "run.sh": "x", "dir/in": "x", "file": "x", "image": b"\0\1", "link": "x"}
    repo = repository(tmp_path / "repo", files, f"--object-format={object_format}")
    tree = opened(trees, repo)
    shutil.rmtree(tree / "dir")
    put(tree, {"gone": None, "file": None, "link": None, "dir": "a file now", "file/in": "x"})
    put(tree, {"image": b"\0\2", "empty": "", "latin": b"caf\xe9 \r\n"})
    odd = ["-rf", "*", ":(glob)a", 'a "b"\tc\nd', "日本語", "$(touch x)", os.fsdecode(b"\xff")]
    put(tree, dict.fromkeys(odd, "odd"))
    (tree / "run.sh").chmod(0o755)
    (tree / "link").symlink_to("/nowhere")
    diff = trees.collect("t-1")
    trees.apply(diff)
    assert contents(repo) == contents(tree)
    by_path = {file.path: (file.change, file.added) for file in diff.files}
    assert (by_path["image"], by_path["gone"]) == (("modified", None), ("deleted", 0))
    assert git(repo, "diff", "--cached") == ""


_NAMES = st.sampled_from(["a", "b c", "d/e", "d/f", "g/h/i"])
_BYTES = st.lists(st.sampled_from([b"x\n", b"y\r\n", b"\0", b"\xff", b" ", b"--- a\n"]), max_size=6)
_EDITS = st.dictionaries(_NAMES, st.none() | _BYTES.map(b"".join), min_size=1)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(_EDITS, _EDITS)
def test_applying_makes_any_dirty_checkout_equal_to_the_worktree(dirt, edits):
    with tempfile.TemporaryDirectory() as scratch:
        repo = repository(Path(scratch, "repo"), {"a": "x\n", "d/e": "y\n"})
        put(repo, dirt)
        trees = Worktrees(Path(scratch, "home"))
        tree = opened(trees, repo)
        put(tree, edits)
        if (diff := trees.collect("t-1")).files:
            trees.apply(diff)
        assert contents(repo) == contents(tree)


def test_no_hook_filter_or_setting_of_the_users_has_a_say(trees, repo, tmp_path, monkeypatch):
    ran, config = tmp_path / "ran", tmp_path / "config"
    put(tmp_path, {"hook": f"#!/bin/sh\ntouch {ran}\n", "ignore": "private\n"})
    (tmp_path / "hook").chmod(0o755)
    shutil.copy(tmp_path / "hook", repo / ".git/hooks/post-checkout")
    for name in ("filter.f.clean", "filter.f.smudge", "core.fsmonitor", "diff.external"):
        git(repo, "config", name, tmp_path / "hook")
    config.write_text(
        f"[core]\nautocrlf=true\nexcludesFile={tmp_path}/ignore\n[diff]\nnoprefix=true\n"
        "[apply]\nwhitespace=fix\n[commit]\ngpgSign=true\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    put(repo, {".gitattributes": "* text eol=crlf filter=f\n", "private": "mine"})
    tree = opened(trees, repo)
    assert (tree / "a.txt").read_bytes() == b"one\n"
    assert not (tree / "private").exists()
    put(tree, {"a.txt": "one  \r\nmore\n"})
    trees.apply(trees.collect("t-1"))
    assert (repo / "a.txt").read_bytes() == b"one  \r\nmore\n"
    assert not ran.exists()


def test_nested_repositories_are_taken_as_plain_files(trees, repo):
    repository(repo / "vendored", {"lib.py": "old\n"})
    git(repo, "add", "vendored")
    tree = opened(trees, repo)
    put(tree, {"vendored/lib.py": "new\n"})
    repository(tree / "scaffold", {"main.py": "made\n"})
    trees.apply(trees.collect("t-1"))
    assert contents(repo) == contents(tree)
    assert (repo / "scaffold/main.py").exists()


def test_a_subfolder_of_a_linked_worktree_has_its_twin(trees, repo, tmp_path):
    git(repo, "worktree", "add", "-q", tmp_path / "linked")
    put(tmp_path / "linked", {"pkg/c.txt": "three\n"})
    twin = opened(trees, tmp_path / "linked/pkg")
    put(twin, {"c.txt": "four\n"})
    trees.apply(trees.collect("t-1"))
    assert (tmp_path / "linked/pkg/c.txt").read_text() == "four\n"


def test_a_home_inside_the_repository_is_not_copied(repo):
    put(repo, {"home/ledger.db": "data"})
    assert set(contents(opened(Worktrees(repo / "home"), repo))) == {"a.txt", "b.txt"}


def test_a_conflict_in_one_file_applies_none(trees, repo):
    put(opened(trees, repo), {"a.txt": "agent\n", "b.txt": "agent\n", "c.txt": "agent\n"})
    put(repo, {"b.txt": "user\n"})
    before = contents(repo)
    with pytest.raises(Conflict, match=r"Nothing was applied.*b\.txt"):
        trees.apply(trees.collect("t-1"))
    assert contents(repo) == before


@pytest.fixture
def mixed(trees, tmp_path):
    """A checkout, and a worktree with eight changes of different kinds."""
    files = {"a": "1\n", "dir/in": "x", "link": "x", "run.sh": "x", "z.bin": b"\0\1"}
    repo = repository(tmp_path / "repo", files)
    tree = opened(trees, repo)
    shutil.rmtree(tree / "dir")
    put(tree, {"a": "1\ndiff --git a b\n", "dir": "x", "link": None, "new/c": "", "z.bin": b"\0\2"})
    put(tree, {"zz": "last\n"})
    (tree / "link").symlink_to("a")
    (tree / "run.sh").chmod(0o755)
    return repo, tree


def cut_off(monkeypatch, repo, files, error):
    """Raise in place of the write to the checkout that follows so many."""
    real, count = applying._mirror, itertools.count()

    def mirror(name, source, target):
        if target == repo and next(count) == files:
            raise error
        real(name, source, target)

    monkeypatch.setattr(applying, "_mirror", mirror)


@pytest.mark.parametrize("files", [2, 7])
def test_a_write_that_fails_halfway_is_taken_back(trees, mixed, monkeypatch, files):
    repo, _ = mixed
    before = contents(repo)
    cut_off(monkeypatch, repo, files, OSError("No space left on device"))
    with pytest.raises(Refused, match="Nothing was applied: No space left"):
        trees.apply(trees.collect("t-1"))
    assert contents(repo) == before
    assert not (repo / "new").exists()


@pytest.mark.parametrize("files", range(8))
def test_a_kill_between_files_loses_none_and_the_rest_can_follow(trees, mixed, monkeypatch, files):
    repo, tree = mixed
    before, after, diff = contents(repo), contents(tree), trees.collect("t-1")
    cut_off(monkeypatch, repo, files, SystemExit)
    with pytest.raises(SystemExit):
        trees.apply(diff)
    now = contents(repo)
    assert all(now.get(name) in (before.get(name), after.get(name)) for name in before | after)
    trees.apply(trees.remainder(diff))
    assert contents(repo) == after


def test_a_change_that_may_have_been_written_is_not_made_twice(trees, tmp_path):
    repo = repository(tmp_path / "repo", {"a": "x\n" * 9})
    put(opened(trees, repo), {"a": "x\n" * 10})
    trees.apply(diff := trees.collect("t-1"))
    with pytest.raises(Conflict, match="a does not show whether"):
        trees.remainder(diff)


def test_a_worktree_with_commits_that_no_diff_shows_is_not_tidied_away(trees, repo):
    tree = opened(trees, repo)
    git(tree, "checkout", "-qb", "aside")
    put(tree, {"c.txt": "aside\n"})
    git(tree, "add", "-A")
    git(tree, "commit", "-qm", "Aside")
    git(tree, "checkout", "-q", "--detach", "HEAD~")
    trees.tidy("t-1", keep_ignored=False)
    assert trees.place("t-1") == str(tree)
    trees.remove("t-")
    assert trees.place("t-1") is None
    assert not tree.parent.exists()


def test_a_lost_worktree_is_made_again_with_its_changes(trees, repo):
    tree = opened(trees, repo)
    put(tree, {"a.txt": "agent\n"})
    diff = trees.collect("t-1")
    shutil.rmtree(tree)
    assert trees.collect("t-1") is None
    opened(trees, repo, diff)
    assert trees.collect("t-1") == diff
