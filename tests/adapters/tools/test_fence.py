import os

import anyio
import pytest
from attrs import evolve

from botledger import ToolError
from botledger.adapters.tools.fence import Fence

REST = {
    "read_file": {},
    "list_files": {},
    "search_files": {"pattern": "secret"},
    "write_file": {"content": "changed"},
    "edit_file": {"old_text": "secret", "new_text": "changed"},
}


@pytest.fixture(autouse=True)
def secrets(work, tmp_path):
    folders = [tmp_path / "work-other", work / "home", work / "shelves/bob"]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "a").write_text("secret")
    (work / "to-folder").symlink_to(folders[0])
    (work / "to-file").symlink_to(folders[0] / "a")
    (work / "to-nothing").symlink_to(folders[0] / "new")
    (work / "to-home").symlink_to("home")
    yield
    for folder in folders:
        assert {path.name: path.read_text() for path in folder.iterdir()} == {"a": "secret"}


@pytest.mark.parametrize(
    "path",
    [
        *("../work-other/a", "{}/work-other/a", "new/../../work-other/a", "~/a", "a\0"),
        *("to-folder/a", "to-file", "to-nothing", "to-home/a", "home/a", "home/b", "shelves/bob/a"),
    ],
    ids=ascii,
)
def test_no_file_tool_leaves_its_folders(tools, call, context, tmp_path, path):
    for name, rest in REST.items():
        arguments = {"path": path.format(tmp_path), **rest}
        with pytest.raises(ToolError, match=r"outside|own data|not a valid"):
            tools[name].check(arguments, context)
        with pytest.raises(ToolError, match=r"outside|own data|not a valid"):
            call(name, **arguments)


def test_a_walk_passes_by_links_and_protected_folders(call):
    assert call("search_files", pattern="secret") == "No matches."
    assert call("list_files", glob="*").split() == ["to-file", "to-folder", "to-home", "to-nothing"]


def test_with_no_folder_nothing_is_allowed(tools, context):
    calls = {name: {"path": "a", **rest} for name, rest in REST.items()}
    for name, arguments in (calls | {"shell": {"command": "true"}}).items():
        with pytest.raises(ToolError, match="no work folder"):
            tools[name].check(arguments, evolve(context, folders=()))


def test_a_link_may_lead_into_another_granted_folder(tools, context, tmp_path):
    both = evolve(context, folders=(*context.folders, str(tmp_path / "work-other")))
    assert anyio.run(tools["read_file"].run, {"path": "to-file"}, both) == "secret"


@pytest.mark.parametrize("name", REST)
@pytest.mark.parametrize("swapped", ["sub", "sub/a"])
def test_a_link_swapped_in_after_the_check_is_not_followed(call, work, monkeypatch, name, swapped):
    (work / "sub").mkdir()
    (work / "sub/a").write_text("harmless")
    judged = work / "sub/a"
    (work / swapped).rename(work / "aside")
    (work / swapped).symlink_to(work / ("to-folder" if swapped == "sub" else "to-file"))
    monkeypatch.setattr(Fence, "resolve", lambda *_: judged)
    try:
        said = call(name, path="sub/a", **REST[name])
    except ToolError as error:
        said = str(error)
    assert "secret" not in said


@pytest.mark.parametrize("name", ["read_file", "write_file", "edit_file"])
def test_hard_links_pipes_and_loops_are_refused(call, work, name):
    (work / "hard").hardlink_to(work / "home/a")
    os.mkfifo(work / "pipe")
    (work / "loop").symlink_to("loop")
    for path, why in {"hard": "hard-linked", "pipe": "regular", "loop": "regular"}.items():
        with pytest.raises(ToolError, match=why):
            call(name, path=path, **REST[name])
    assert call("search_files", pattern="secret").startswith(
        "No matches.\n[Skipped 1, such as hard"
    )
