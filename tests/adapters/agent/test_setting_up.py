import configparser
import json
import socket
from pathlib import Path

import pytest

from botledger.adapters.agent import autostart
from botledger.adapters.agent.home import Home
from botledger.adapters.cli import consent
from botledger.adapters.remote import pairing
from botledger.domain.errors import BadInput
from tests.support.cli import Cli


@pytest.fixture
def cli(tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)
    Path("work").mkdir()
    return Cli(tmp_path / "home")


def test_by_default_it_allows_nothing_on_loopback_and_only_the_owner_can_read_it(cli):
    made = cli.json("agent", "init", "desk")
    assert (made["address"], made["capabilities"], made["autostart"]) == ("127.0.0.1", [], None)
    assert [p for p in (Path("desk"), *Path("desk").iterdir()) if p.stat().st_mode & 0o77] == []
    token = pairing.read(made["pairing_file"]).token
    assert [p.name for p in Path("desk").iterdir() if token in p.read_text()] == ["pairing.json"]
    assert token not in cli("agent", "init", "desk").out


def test_a_later_run_keeps_what_it_is_not_told_to_change(cli):
    cli.json("agent", "init", "desk", "--port", 9000, "--folder", "work", "--command", "--desktop")
    first = pairing.read("desk/pairing.json")
    assert cli.json("agent", "init", "desk", "--no-command")["capabilities"] == ["files", "desktop"]
    second = pairing.read("desk/pairing.json")
    assert (second.token, second.pairing.port) == (first.token, 9000)
    Path("desk/pairing.json").unlink()
    assert cli.json("agent", "init", "desk")["pairing_file"] is None
    assert Home("desk").objection(first.token) is None
    third = pairing.read(cli.json("agent", "init", "desk", "--new-token")["pairing_file"])
    assert (third.pairing, Home("desk").objection(first.token)) == (second.pairing, "token")
    cli.json("agent", "revoke", "desk")
    cli.json("agent", "init", "desk")
    assert Home("desk").objection(third.token) == "revoked"


def test_the_wizard_asks_again_after_a_wrong_answer(cli, monkeypatch):
    typed = iter(["", "ninety", "9001", '"work"', "", "maybe", "Y", "", "no", ""])
    monkeypatch.setattr(consent, "read_line", lambda *_: next(typed))
    assert cli("agent", "init", "desk").status == 0
    settings = Home("desk").settings()
    assert (settings.port, settings.allow) == (9001, ("command",))
    assert settings.folders == (str(Path("work").resolve()),)


@pytest.mark.parametrize(
    "words",
    [
        ["init", "desk", "--port", 70000],
        ["init", "desk", "--address", "0.0.0.0"],
        ["init", "desk", "--address", "desk.example:80"],
        ["init", "desk", "--folder", "missing"],
        ["init", "desk", "--folder", ""],
        ["init", "desk", "--command"],
        ["init", "."],
        ["serve", "desk"],
        ["revoke", "work"],
    ],
    ids=str,
)
def test_bad_input_is_refused_and_nothing_is_written(cli, words):
    cli.json("agent", *words, status=2)
    assert list(Path().rglob("*")) == [Path("work")]


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli.json("agent", "init", "desk", "--port", taken.getsockname()[1])
        assert "Cannot listen on 127.0.0.1" in cli.json("agent", "serve", "desk", status=2)["error"]


def test_a_systemd_unit_follows_the_settings_and_quotes_its_path(cli):
    unit = Path(cli.json("agent", "init", '5% "$desk"', "--autostart")["autostart"])
    parsed = configparser.ConfigParser(interpolation=None)
    parsed.read(unit)
    assert parsed["Service"]["ExecStart"].endswith(r'/5%% \"$desk\""')
    cli.json("agent", "init", '5% "$desk"', "--desktop")
    [link] = unit.parent.glob("*.wants/*")
    assert (link.parent.name, link.resolve()) == ("graphical-session.target.wants", unit)
    cli.json("agent", "init", '5% "$desk"', "--no-autostart")
    assert list(Path("config").rglob("*.service")) == []


def test_on_windows_it_is_a_script_in_the_startup_folder(cli):
    script = autostart.register(Home("5% & desk"), desktop=True, platform="win32")
    assert script.parent.name == "Startup"
    assert script.read_bytes().endswith(b'5%% & desk"\r\n')
    autostart.unregister(Home("5% & desk"), "win32")
    assert not script.exists()


def test_a_pairing_file_may_be_saved_again_but_not_damaged(cli):
    file = Path(cli.json("agent", "init", "desk")["pairing_file"])
    link, text = pairing.read(file), file.read_text()
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert pairing.read(file) == link
    faults = {"host": "a/b@c", "port": "80", "token": "short", "fingerprint": "", "format": 2}
    damaged = [json.dumps(json.loads(text) | {key: value}) for key, value in faults.items()]
    for content in (*damaged, text[:-20], "[" * 100_000, ""):
        file.write_text(content)
        with pytest.raises(BadInput, match=r"pairing\.json") as error:
            pairing.read(file)
        assert link.token not in str(error.value)
