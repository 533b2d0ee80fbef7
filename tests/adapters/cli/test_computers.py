import json

import botledger
from botledger.computers import Input
from tests.support.desktop import NAME, SUBMIT, _shared_rig, rig  # noqa: F401


def test_a_computer_is_paired_granted_and_used(cli, rig, tmp_path):  # noqa: F811
    added = cli("computer", "add", rig.agent.pairing_file)
    assert "desk" in added.out
    assert rig.agent.link.token not in added.out
    assert "800x600" in cli("computer", "probe", "desk").out
    cli.json("bot", "create", "ada", "--route", "paid")
    assert cli("computer", "run", "ada", "desk", "true").status == 3
    assert "asks first" in cli("computer", "grant", "ada", "desk", "Files, command,desktop").out
    assert "ada" in cli("computer", "list").out

    (sent := tmp_path / "sent").write_bytes(b"\xff\x00")
    cli.json("computer", "put", "ada", "desk", sent, "copy")
    cli.json("computer", "get", "ada", "desk", "copy", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == b"\xff\x00"
    assert cli("computer", "get", "ada", "desk", "copy", sent).status == 2
    assert "copy" in cli("computer", "files", "ada", "desk").out
    assert "42" in cli("computer", "run", "ada", "desk", "echo $((6*7))").out
    cli.json("computer", "screenshot", "ada", "desk", tmp_path / "seen.jpg")
    assert (tmp_path / "seen.jpg").read_bytes().startswith(b"\xff\xd8")
    click = json.dumps([{"kind": "click", "x": SUBMIT[0], "y": SUBMIT[1]}])
    cli.json("computer", "input", "ada", "desk", stdin=click)
    assert rig.form.wait("submit") == {"name": "", "secret": ""}
    refused = cli("computer", "browse", "ada", "desk", "browser_list", stdin="{}")
    assert (refused.status, "does not allow browser" in refused.err) == (3, True)

    assert "no computer" in cli("computer", "withdraw", "ada", "desk").out
    assert cli("audit", "verify").status == 0


def test_a_routine_is_shown_run_and_deleted(cli, rig):  # noqa: F811
    cli.json("computer", "add", rig.agent.pairing_file)
    cli.json("bot", "create", "ada", "--route", "paid")
    cli.json("computer", "grant", "ada", "desk", "desktop")
    assert "hunter2" not in cli("routine", "credential", "ada", "login", "hunter2").err
    cli.json("routine", "credential", "ada", "login", stdin="opensesame\n")
    with botledger.open_sync(cli.home) as ledger, ledger.computers.desktop("desk") as live:
        live.take_control()
        live.start_recording("ada", "fill")
        live.send(Input("click", *NAME))
        live.type_credential("login")
        live.send(Input("click", *SUBMIT))
        live.save_recording()
    rig.form.clear()

    shown = cli("routine", "show", "ada", "fill").out
    assert "login" in shown
    assert "opensesame" not in shown
    run = cli.json("routine", "run", "ada", "fill")
    assert rig.form.wait("submit")["name"] == "opensesame"
    assert run["id"] in cli("routine", "list", "ada").out
    cli.json("routine", "delete", "ada", "fill")
    assert cli("routine", "run", "ada", "fill").status == 2
