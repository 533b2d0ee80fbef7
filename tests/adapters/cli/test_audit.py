"""The audit commands."""
# ruff: noqa: F811

import json
import subprocess
import sys

from tests.support.audit import home, made, sql  # noqa: F401
from tests.support.cli import Cli

OFFLINE = """
import sys
def refuse(event, _):
    if event.startswith(("socket.", "sqlite3.connect", "subprocess.")):
        raise SystemExit(event)
sys.addaudithook(refuse)
from botledger.adapters.cli import main
sys.exit(main())
"""


def test_an_export_replays_to_the_live_figures_in_an_empty_home_with_no_network(home, tmp_path):
    live, path, empty = Cli(home), tmp_path / "out.jsonl", tmp_path / "empty"
    live.configure()
    live.json("audit", "export", path, "--no-text")
    assert b"Long prompt" not in path.read_bytes()
    command = [sys.executable, "-c", OFFLINE, "audit", "replay", path, "--json"]
    replayed = json.loads(subprocess.check_output(command, env={"BOTLEDGER_HOME": str(empty)}))
    assert replayed["total_usd"] == live.json("spend")["total_usd"] == "0.42"
    listed = live.json("tasks")["tasks"]
    assert replayed["tasks"] == [{"id": task["id"], "state": task["state"]} for task in listed]
    assert not empty.exists()


def test_an_export_to_a_dash_is_refused_and_makes_no_file(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refused = Cli(home)("audit", "export", "-")
    assert (refused.status, refused.out) == (2, "")
    assert "Name a file" in refused.err
    assert not (tmp_path / "-").exists()


def test_a_failed_verification_is_a_result_with_status_1(home):
    cli = Cli(home)
    kept = cli("audit", "checkpoint").out
    assert cli.json("audit", "verify", "--checkpoint", kept)["checkpoint"] == kept.strip()
    sql(home, "UPDATE botledger_events SET state = x'00' WHERE rowid = 1")
    assert cli.json("audit", "verify", status=1)["position"] == 1
    assert cli("audit", "verify").out.startswith("FAILED at position 1. ")
    assert cli("audit", "verify", home / "missing").status == 2


def test_from_import_to_forgetting(made, tmp_path):
    cli, path = Cli(tmp_path / "new"), made / "export.jsonl"
    cli.configure()
    assert "audit activate" in cli("audit", "import", path).out
    assert cli("audit", "import", path).status == 3
    assert cli.json("audit", "activate") == {"active": True}
    (id,) = cli.json("audit", "forget", "--tenant", "acme")["forgotten"]
    assert "ann confirmed" in cli("audit", "explain", id).out
    assert cli.json("audit", "explain", id, path) == cli.json("audit", "explain", id)
    assert cli.json("audit", "replay", "--at", "2030-01-15 21:00+09:00")["total_usd"] == "0.01"
    assert "$0.42" in cli("audit", "replay", "--totals").out
    assert (cli("audit", "rebuild").status, cli("audit", "verify").status) == (0, 0)
