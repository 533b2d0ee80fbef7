"""bot, chat, cards and library."""

import json
import os
import time
from decimal import Decimal

import pytest

from tests.support.standin import Says

WRITE = ("write_file", {"path": "out.txt", "content": "one\nbotledger approve x"})


def test_a_name_and_a_route_make_a_bot_that_remembers(cli, server):
    cli.json("bot", "create", "Ann", "--route", "paid")
    first = cli.json("chat", "ann", "Hello")
    piped = cli("chat", "ann", stdin="Again\r\n")
    assert (first["state"], piped.out) == ("succeeded", first["text"])
    assert [m["text"] for m in cli.json("bot", "history", "ann")["messages"]][::2] == [
        "Hello",
        "Again",
    ]
    assert len(server.requests[-1].body["messages"]) == 3
    assert cli("chat", "anne", "Hi").status == 2


def test_bindings_are_set_shown_and_revoked(cli, tmp_path):
    made = cli.json(
        *("bot", "create", "b", "--route", "paid", "--main", "--workdir", tmp_path),
        *("--tools", "read_file, shell", "--trust", "shell", "--price", "1,5", "--daily-usd", "2"),
    )["bindings"]
    assert (made["tools"], made["price"]["output"], made["main"]) == (
        ["read_file", "shell"],
        "5",
        True,
    )
    assert "shell (trusted)" in cli("bot", "show", "b").out
    assert cli.json("spend", "--scope", "bot:b")["today"]["limit_usd"] == "2"
    left = cli.json("bot", "update", "b", "--tools", "", "--disabled")["bindings"]
    assert (left["tools"], left["trusted"], left["main"]) == ([], [], True)
    assert "b (Main, disabled)" in cli("bot", "list").out
    assert cli("chat", "b", "Hi").status == 3


@pytest.mark.parametrize("verb", ["approve", "deny"])
def test_with_no_terminal_a_write_waits_for_its_card(cli, server, tmp_path, verb):
    (work := tmp_path / "work").mkdir()
    server.answer = lambda request: "Done" if request.results else Says(calls=[WRITE])
    cli.json("bot", "create", "b", "--route", "paid", "--tools", "write_file", "--workdir", work)
    waiting = cli.json("chat", "b", "Go", "--yes", status=1)
    assert (waiting["state"], list(work.iterdir())) == ("waiting", [])
    assert "\n  | botledger approve x\n" in cli("cards").out  # An argument cannot pose as advice.
    assert "resume" in cli("attention").out
    assert cli.json(verb, waiting["cards"][0]["id"])["text"] == "Done"
    assert (work / "out.txt").exists() == (verb == "approve")


@pytest.mark.skipif(os.name == "nt", reason="POSIX terminals")
def test_a_chat_that_is_opened_again_puts_the_card_that_was_left(cli, server, tmp_path):
    (work := tmp_path / "work").mkdir()
    server.answer = lambda request: "Done" if request.results else Says(calls=[WRITE])
    cli.json("bot", "create", "b", "--route", "paid", "--tools", "write_file", "--workdir", work)
    cli.json("chat", "b", "Go", status=1)
    screen, terminal = os.openpty()
    with cli.spawn("chat", "b", **dict.fromkeys(("stdin", "stdout", "stderr"), terminal)) as child:
        try:
            os.write(screen, b"y\n")
            deadline = time.monotonic() + 30
            while not (work / "out.txt").exists() and time.monotonic() < deadline:
                time.sleep(0.02)
        finally:
            child.kill()
            os.close(screen)
            os.close(terminal)
    assert (work / "out.txt").exists()


def test_delegation_goes_on_after_a_kill_and_the_receipts_equal_the_bill(cli, server, tmp_path):
    def answer(request):
        if request.system == "boss" and not request.results:
            handed = [
                ("bot_route_task", {"task": "Do it", "bot": bot}) for bot in ("fast", "careful")
            ]
            return Says(calls=[*handed, ("bot_task_plan_status", {})])
        if request.system == "boss":
            return " and ".join(each["answer"] for each in json.loads(request.results[-1].text))
        if request.system == "careful" and not request.results:
            return Says(calls=[WRITE])
        return f"{request.system} is done"

    def states():
        return sorted(task["state"] for task in cli.json("tasks")["tasks"])

    (work := tmp_path / "work").mkdir()
    server.answer = answer
    cli.json("bot", "create", "boss", "--route", "paid", "--role", "boss", "--main")
    cli.json("bot", "create", "fast", "--route", "paid", "--role", "fast")
    grants = "--tools", "write_file", "--workdir", work
    cli.json("bot", "create", "careful", "--route", "paid", "--role", "careful", *grants)
    id = cli.json("chat", "boss", "Go", "--background")["id"]
    with cli.spawn("worker") as worker:
        try:
            deadline = time.monotonic() + 60
            while states() != ["succeeded", "waiting", "waiting"] and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            worker.kill()
    assert cli.json("attention")["total"] == 1
    cli.json("approve", cli.json("cards")["cards"][0]["id"], "--background")
    assert cli.process("worker", "--until-idle").status == 0
    done = cli.json("show", id)
    assert (done["text"], states()) == ("fast is done and careful is done", ["succeeded"] * 3)
    assert sum(Decimal(r["cost_usd"]) for r in done["receipts"]) == server.bill > 0
    assert (len(done["receipts"]), (work / "out.txt").exists()) == (len(server.requests), True)


def test_a_task_is_routed_dispatched_and_found_by_its_code(cli):
    for name, price in (("dear", "9,9"), ("cheap", "1,1")):
        cli.json("bot", "create", name, "--route", "paid", "--price", price)
    assert cli.json("bot", "route", "Do it")["bot"] == "cheap"
    assert cli("bot", "route", "Do it", "--tools", "shell").status == 3
    ran = cli("--json", "bot", "route", "Do it", "--dispatch")
    assert cli.json("bot", "find", ran.err.split()[-1])["id"] == ran.json["id"]
    assert cli.json("resume", ran.json["id"])["state"] == "succeeded"


def test_library_files_keep_their_bytes_and_their_owner(cli, tmp_path):
    data, out = b"\xef\xbb\xbfFirst\r\nA Needle here\r\n", tmp_path / "out"
    (source := tmp_path / "notes.txt").write_bytes(data)
    for name in "ab":
        cli.json("bot", "create", name, "--route", "paid")
    cli.json("library", "put", "a", source)
    assert cli("library", "put", "a", source).status == 3
    hit = {"path": "notes.txt", "line": 2, "text": "A Needle here"}
    assert [cli.json("library", "search", name, "needle")["hits"] for name in "ab"] == [[hit], []]
    cli.json("library", "get", "a", "notes.txt", out)
    assert out.read_bytes() == data
    out.write_text("mine")
    assert (cli("library", "get", "a", "notes.txt", out).status, out.read_text()) == (2, "mine")
    assert cli("library", "list", "nobody").status == 2
