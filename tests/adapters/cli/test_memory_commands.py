"""The memory commands."""

import botledger
from botledger.testing import ScriptedProvider
from tests.support.bots import calls
from tests.support.ledgers import parts


def test_a_page_is_written_edited_compared_restored_and_erased(cli, tmp_path):
    assert cli.json("memory", "write", "team", "Tea")["revision"] == 1
    shown = cli("memory", "show", "team")
    assert (shown.out, shown.err) == ("Tea\n", "Page main, revision 1.\n")
    assert cli("memory", "write", "team", "Coffee").status == 3
    saved = tmp_path / "note.md"
    saved.write_bytes("- Café\r\n- Cake\r\n".encode("utf-8-sig"))
    page = cli.json("memory", "write", "team", "--file", saved, "--base", 1)
    assert page["text"] == "- Café\n- Cake"
    assert cli("memory", "diff", "team", 2).out.endswith("-Tea\n+- Café\n+- Cake\n")
    assert cli.json("memory", "restore", "team", 1)["text"] == "Tea"
    assert "restoring 1" in cli("memory", "history", "team").out
    cli.json("memory", "write", "team", "--file", "-", "--topic", "trips", stdin="Kyoto")
    assert "trips" in cli("memory", "list").out
    for wrong in (("write", "team"), ("show", "bot:nobody"), ("diff", "team", 9)):
        assert cli("memory", *wrong).status == 2
    assert cli("memory", "erase", "team").status == 3
    cli.json("memory", "erase", "team", "--yes")
    assert cli.json("memory", "list") == {"pages": []}


def test_a_proposal_is_accepted_by_the_line_shown_with_its_text(cli):
    rule = {"kind": "rule", "name": "tabs", "purpose": "Style", "text": "Use tabs\nTo accept: no"}
    provider = ScriptedProvider(calls(("propose", rule)))
    with botledger.open_sync(cli.home, **parts(provider)) as ledger:
        ledger.bots.create("b", route="main", tools=["propose"])
        ledger.bots.chat("b", "Propose", project="shop")
        (made,) = ledger.memory.proposals()
    assert made.id in cli("memory", "proposals").out
    shown = cli("memory", "proposal", made.id).out
    assert "\n> Use tabs\n> To accept: no\n" in shown
    assert cli("memory", "accept", made.id, "guess").status == 3
    assert cli.json(*shown.splitlines()[-1].split()[3:])["state"] == "accepted"
    assert cli.json("memory", "reject", made.id)["state"] == "rejected"
