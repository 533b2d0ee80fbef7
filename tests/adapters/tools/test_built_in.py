import tracemalloc

import anyio
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from botledger import ToolError
from botledger.adapters.tools import bounds, reading
from botledger.adapters.tools.bounds import MAX_OUTPUT_CHARS
from botledger.testing import ToolContract

GOOD_CALLS = {
    "read_file": {"path": "a.txt"},
    "list_files": {},
    "search_files": {"pattern": "one"},
    "write_file": {"path": "new/b.txt", "content": "two"},
    "edit_file": {"path": "a.txt", "old_text": "one", "new_text": "two"},
    "shell": {"command": "touch b"},
    "library_search": {"query": "one"},
}
FORMS = pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")],
)


class TestContract(ToolContract):
    @pytest.fixture(autouse=True, params=GOOD_CALLS)
    def _each(self, request, tools):
        self.tool = tools[request.param]

    def example(self, folder):
        (folder / "a.txt").write_text("one")
        return self.tool, GOOD_CALLS[self.tool.spec.name]


def test_those_that_change_things_say_so(tools):
    assert [name for name in tools if tools[name].writes] == ["write_file", "edit_file", "shell"]


@FORMS
def test_a_file_reads_the_same_and_keeps_its_form_and_mode(call, work, encoding, newline):
    file = work / "a.txt"
    file.write_text("é\ntwo\nthree\n", encoding, newline=newline)
    file.chmod(0o751)
    assert call("read_file", path="a.txt") == "é\ntwo\nthree\n"
    assert call("search_files", pattern="^(É|two)$", ignore_case=True) == "a.txt:1:é\na.txt:2:two"
    call("edit_file", path="a.txt", old_text="two\nthree", new_text="2\n3")
    assert file.read_bytes() == "é\n2\n3\n".replace("\n", newline).encode(encoding)
    call("write_file", path="a.txt", content="x\n")
    assert file.read_bytes() == f"x{newline}".encode(encoding)
    assert (file.stat().st_mode & 0o777, list(work.iterdir())) == (0o751, [file])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.text("ab\n", min_size=1), st.integers(1, 6), st.integers(0, 3))
def test_a_range_is_those_lines(call, work, monkeypatch, content, start, more):
    monkeypatch.setattr(reading, "_BLOCK_CHARS", 3)
    (work / "a").write_text(content)
    arguments = {"path": "a", "start_line": start, "end_line": start + more}
    if expected := "".join(content.splitlines(keepends=True)[start - 1 : start + more]):
        assert call("read_file", **arguments) == expected
    else:
        with pytest.raises(ToolError, match="fewer than"):
            call("read_file", **arguments)


def test_a_long_file_is_cut_at_a_line_and_says_where_to_go_on(call, work):
    (work / "a").write_text("".join(f"{n}\n" for n in range(1, 9000)))
    *_, last, note = call("read_file", path="a").split("\n")
    assert note == f"[Cut after line {last}. Read on with start_line={int(last) + 1}.]"


def test_a_huge_line_is_not_held_in_memory(call, work):
    (work / "a").write_text("x" * 20_000_000 + "\nend")
    assert "[Cut inside line 1." in call("read_file", path="a")
    tracemalloc.start()
    try:
        assert call("read_file", path="a", start_line=2) == "end"
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()
    assert "a: It is over 16 MiB" in call("search_files", pattern="end")


def test_what_cannot_be_read_is_named(call, work):
    (work / "image").write_bytes(b"\x89PNG\0\0")
    for path, why in {"image": "binary file of 6 bytes", ".": "folder", "x": "No such"}.items():
        with pytest.raises(ToolError, match=why):
            call("read_file", path=path)


@pytest.mark.parametrize(
    ("data", "old", "why"),
    [(b"aaa", "aa", "more than once"), (b"a", "b", "not in the file"), (b"a\xe9", "a", "damage")],
)
def test_a_doubtful_edit_is_refused_before_approval(call, tools, context, work, data, old, why):
    (work / "a").write_bytes(data)
    arguments = {"path": "a", "old_text": old, "new_text": "x"}
    with pytest.raises(ToolError, match=why):
        tools["edit_file"].check(arguments, context)
    with pytest.raises(ToolError, match=why):
        call("edit_file", **arguments)
    assert (work / "a").read_bytes() == data


def test_an_edit_leaves_mixed_line_ends_and_links_as_they_are(call, work):
    (work / "a").write_bytes(b"a\r\nb\nc\na\r\nb")
    (work / "link").symlink_to("a")
    call("edit_file", path="link", old_text="a\nb", new_text="x\ny", replace_all=True)
    assert (work / "a").read_bytes() == b"x\r\ny\nc\nx\r\ny"


def test_a_read_only_file_stays_so(call, work):
    (work / "a").touch(0o444)
    with pytest.raises(ToolError, match="read-only"):
        call("write_file", path="a", content="x")


def test_a_failed_write_leaves_the_old_file_and_no_draft(call, work, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (work / "a").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ToolError, match="No space"):
        call("write_file", path="a", content="new")
    assert {path.name: path.read_text() for path in work.iterdir()} == {"a": "old"}


def test_a_change_made_meanwhile_is_not_overwritten(call, work, monkeypatch):
    (work / "a").write_text("old")
    monkeypatch.setattr("os.fsync", lambda _: (work / "a").write_text("someone's work"))
    with pytest.raises(ToolError, match="meanwhile"):
        call("edit_file", path="a", old_text="old", new_text="new")
    assert (work / "a").read_text() == "someone's work"


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_parallel_edits_all_take_effect(tools, context, work):
    (work / "a").write_text("abcdef")
    async with anyio.create_task_group() as tasks:
        for letter in "abcdef":
            arguments = {"path": "a", "old_text": letter, "new_text": letter.upper()}
            tasks.start_soon(tools["edit_file"].run, arguments, context)
    assert (work / "a").read_text() == "ABCDEF"


def test_listing_and_searching_go_by_glob(call):
    for path in ("a.py", "src/b.py", "src/c.txt", ".git/d.py"):
        call("write_file", path=path, content="x\n" * 20_000 + "hit")
    assert call("list_files") == ".git/\na.py\nsrc/"
    assert call("list_files", glob="**/*.py").startswith("a.py\nsrc/b.py\n[Skipped 1, such as .git")
    assert call("search_files", pattern="hit", path="src", glob="*.txt") == "src/c.txt:20001:hit"
    assert call("search_files", pattern="hit", path=".git/d.py") == ".git/d.py:20001:hit"


def test_a_search_says_when_it_was_cut(call, work, monkeypatch):
    (work / "a").write_text("hit\n" * 9000)
    said = call("search_files", pattern="hit")
    assert "[Cut after" in said
    assert len(said) < MAX_OUTPUT_CHARS + 100
    monkeypatch.setattr(bounds, "MAX_SECONDS", 0)
    assert "[Stopped after 0 s." in call("search_files", pattern="hit")


def test_no_expression_hangs_a_search(call, work):
    (work / "a").write_text("a" * 500_000 + "!")
    assert call("search_files", pattern="^(a+)+$") == "No matches."
    assert "too long" in call("search_files", pattern="[ab]*a[ab]{999}c")
    for pattern in ("((a{999}){999}){999}", "f(", "(?=a)", "\ud800"):
        with pytest.raises(ToolError, match="not valid"):
            call("search_files", pattern=pattern)


def test_a_bot_searches_its_own_library(call, library):
    for bot in ("ann", "bob"):
        anyio.run(library.put, bot, "a.txt", f"key of {bot}".encode())
    assert call("library_search", query="KEY") == "a.txt:1:key of ann"
    with pytest.raises(ToolError, match="one line"):
        call("library_search", query="")


def test_a_command_gets_the_work_folder_and_no_secret_or_input(call, work, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "secret")
    said = call("shell", command='pwd; echo "key=$SOME_KEY" >&2; cat')
    assert said == f"{work}\nkey=\n[Exit status 0.]"


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo no; exit 2", "no\n[Exit status 2.]"),
        ("kill -9 $$", "[Killed by signal 9.]"),
        ("echo so far; exec sleep 60", "so far\n[Timed out after 1 s. Killed by signal 15.]"),
    ],
)
def test_a_failed_command_is_an_error_with_its_output(call, command, said):
    with pytest.raises(ToolError) as caught:
        call("shell", command=command, timeout_s=1)
    assert str(caught.value) == said


def test_long_output_keeps_its_head_and_tail(call):
    said = call("shell", command="seq 1000000")
    assert said.startswith("1\n2\n")
    assert said.endswith("\n1000000\n[Exit status 0.]")
    assert f"[{6_888_896 - MAX_OUTPUT_CHARS:,} bytes cut]" in said
