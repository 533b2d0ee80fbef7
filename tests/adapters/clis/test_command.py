"""`botledger tools`. PATH holds only what each test puts there, so no real tool can be found."""

import shutil

import pytest

from botledger.adapters.clis import detect
from tests.support.cli import Cli
from tests.support.clis import script


@pytest.fixture
def programs(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for utility in ("bash", "sleep"):
        (folder / utility).symlink_to(shutil.which(utility))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("COLUMNS", "100")
    return folder


@pytest.fixture
def cli(tmp_path, programs):
    return Cli(tmp_path / "home")


def listed(cli):
    return {tool["route"] or tool["name"]: tool for tool in cli.json("tools")["tools"]}


def test_all_thirteen_are_listed_with_the_remedy(cli):
    tools = listed(cli)
    assert len(tools) == 13
    assert not any(tool["path"] or tool["edit"]["ready"] for tool in tools.values())
    assert "botledger tools install codex" in tools["codex"]["read_only"]["reason"]
    assert [name for name, tool in tools.items() if not tool["tested"]] == ["stepcode", "zcode"]


def test_readiness_is_by_mode_and_what_is_unrecognised_does_not_block(cli, programs):
    script(programs / "codex", "echo codex-cli 0.177.4; echo Not logged in >&2")
    script(programs / "claude", "echo something new; exit 3")
    script(programs / "hermes", "echo Hermes Agent v0.19.0")
    tools = listed(cli)

    def standing(tool):
        return tool["version"], tool["login"], tool["read_only"]["ready"], tool["edit"]["ready"]

    assert standing(tools["codex"]) == ("0.177.4", "logged-out", False, False)
    assert standing(tools["claude-code"]) == (None, "unknown", True, True)
    assert standing(tools["hermes"]) == ("0.19.0", "unknown", False, True)
    assert "hermes cannot be kept from writing" in cli("tools").out


def test_tools_are_asked_at_once(cli, programs, tmp_path):
    for own, other in (("gemini", "mimo"), ("mimo", "gemini")):
        waiting = f"until [ -e {tmp_path / other} ]; do sleep 0.01; done"
        script(programs / own, f": > {tmp_path / own}; {waiting}; echo 1.2.3")
    tools = listed(cli)
    assert tools["gemini-cli"]["version"] == tools["mimo-code"]["version"] == "1.2.3"


def test_a_tool_that_hangs_or_floods_has_an_unknown_version(cli, programs, monkeypatch):
    monkeypatch.setattr(detect, "PROBE_S", 0.2)
    script(programs / "gemini", "sleep 600")
    script(programs / "mimo", "while :; do echo more; done")
    tools = listed(cli)
    assert tools["gemini-cli"]["version"] is tools["mimo-code"]["version"] is None


def test_a_route_is_listed_as_it_would_run(cli):
    script(cli.home / "own" / "codex", "echo Logged in using an API key")
    route = {"provider": "codex", "command": "own/codex"}
    cli.configure(routes={"paid": route, "plan": route | {"billing": "subscription"}})
    tools = listed(cli)
    assert (tools["paid"]["edit"]["ready"], "codex" in tools) == (True, False)
    assert "its runs cost money" in tools["plan"]["edit"]["reason"]


def test_another_packages_tool_is_listed(cli, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "from botledger.adapters.clis import Cli, Reader\n"
        "MINE = Cli(name='mine', program='mine', reader=Reader, args=())\n"
    )
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[botledger.providers]\nmine = mine:MINE\n"
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text(points)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert cli.process("tools", "--json").json["tools"][-1]["name"] == "mine"


def test_installing_shows_the_command_and_needs_a_yes(cli, programs, tmp_path):
    script(programs / "npm", f'echo "$@" > {tmp_path}/ran; echo noise')
    refused = cli("tools", "install", "codex")
    assert (refused.status, (tmp_path / "ran").exists()) == (3, False)
    assert "npm install --global @openai/codex" in refused.err
    assert cli.process("tools", "install", "codex", "--yes", "--json").json["status"] == 0
    assert (tmp_path / "ran").read_text() == "install --global @openai/codex\n"


def test_installing_fails_plainly(cli):
    assert "Did you mean 'codex'" in cli.json("tools", "install", "codx", status=2)["error"]
    assert "makers" in cli.json("tools", "install", "zcode", status=3)["error"]
    assert cli.json("tools", "install", "pi", "--yes", status=1)["status"] == 127


def test_the_terminal_is_the_tools_own_and_gets_no_stray_key(cli, programs, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "stray")
    monkeypatch.setenv("TERM", "vt100")
    script(programs / "codex", 'read typed; echo "$(pwd) $* $typed $TERM$OPENAI_API_KEY"; exit 7')
    words = "tools", "terminal", "codex", "--workdir", tmp_path, "--", "login", "--help"
    ran = cli.process(*words, stdin=b"hello\n")
    assert (ran.status, ran.out) == (7, f"{tmp_path} login --help hello vt100\n")
    assert cli("tools", "terminal", "pi").status == 3
