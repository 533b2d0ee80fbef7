"""Groups and goals from the command line, over HTTP and in real processes."""

import os
import re
import time
from decimal import Decimal

import pytest

from tests.support.cli import finish
from tests.support.standin import Fault, Says

GOAL = """\
title = "Publish a note"

[[stages]]
title = "Write"
tasks = ["@writer drafts it, and @checker reads it"]
criteria = ["It names its source"]

[[stages]]
title = "Publish"
tasks = ["@writer saves it as note.txt"]
criteria = ["The file is there"]
"""


def report(stage, result):
    return "goal_report", {"stage": stage, "task": 1, "result": result}


def member(request):
    """Each acts on what its own prompt shows, so only context that arrived can move the goal."""
    me = re.search(r"You are @(\w+)", request.system)[1]
    turns = request.conversation.turns
    since = max(
        (i for i, t in enumerate(turns) if t.role == "assistant" and not t.calls), default=-1
    )
    news = "\n".join(turn.text for turn in turns[since + 1 :] if turn.role == "user")
    plays = [
        ("lead", "Saved", [("goal_pass", {"stage": 2, "evidence": "note.txt"})], "Published."),
        ("lead", "is sourced", [("goal_pass", {"stage": 1, "evidence": "Read"})], "@writer, save"),
        (
            "lead",
            "no source",
            [("goal_rework", {"stage": 1, "reason": "Cite it"})],
            "@writer, again",
        ),
        ("lead", "move it on", [], "@writer, begin"),
        ("writer", "begin", [report(1, "Tea is old")], "@checker, over to you"),
        ("writer", "Cite it", [report(1, "Tea is old [1]")], "@checker, once more"),
        (
            "writer",
            "save",
            [("write_file", {"path": "note.txt", "content": "Tea"}), report(2, "Saved")],
            "Done",
        ),
        ("checker", "old [1]", [], "It is sourced"),
        ("checker", "Tea is old", [], "It has no source"),
    ]
    calls, text = next((c, t) for who, cue, c, t in plays if who == me and cue in news)
    return Says(calls=calls) if calls and not request.results else text


def until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


@pytest.fixture
def desk(cli, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "goal.toml").write_text(GOAL)
    for name in ("lead", "checker"):
        cli.json("bot", "create", name, "--route", "paid")
    cli.json(
        "bot",
        "create",
        "writer",
        "--route",
        "paid",
        "--tools",
        "write_file",
        "--workdir",
        tmp_path / "work",
    )
    cli.json("group", "create", "desk", "--members", "lead, @Writer;checker")
    return cli


def test_three_bots_finish_two_stages_with_a_hand_off_and_a_rework_across_a_kill(
    desk, server, tmp_path
):
    server.answer = member
    desk.json("goal", "draft", "desk", tmp_path / "goal.toml")
    desk.json("goal", "start", "desk", "--background")
    with desk.spawn("worker") as first:
        try:
            until(lambda: desk.json("group", "show", "desk")["state"] != "talking")
        finally:
            first.kill()
    (card,) = desk.json("cards")["cards"]
    desk.json("approve", card["id"], "--background")

    done = desk.process("group", "resume", "desk", "--json").json
    assert [answer["bot"] for answer in done["answers"]] == [
        *("lead", "writer", "checker") * 2,
        *("lead", "writer", "lead"),
    ]
    assert (done["group"]["state"], done["group"]["goal"]) == ("idle", "complete")
    stages = desk.json("goal", "show", "desk")["stages"]
    assert [(s["reworks"], s["evidence"]) for s in stages] == [(1, "Read"), (0, "note.txt")]
    assert (tmp_path / "work" / "note.txt").read_text() == "Tea"
    assert (len(done["receipts"]), server.rejections) == (server.calls, [])
    spent = desk.json("spend", "--scope", "group:desk")["total_usd"]
    assert Decimal(done["cost_usd"]) == Decimal(spent) == server.bill
    assert Decimal(desk.json("audit", "replay")["total_usd"]) == server.bill
    assert desk("audit", "verify").status == 0
    assert "Cite it" in desk("goal", "show", "desk").out


@pytest.mark.parametrize("signal", ["kill", "terminate"])
def test_a_call_that_a_signal_cuts_off_is_not_sent_again_unasked(desk, server, signal):
    server.answer = "@checker?"
    server.script(None, Fault("stall"))
    with desk.spawn("group", "post", "desk", "Hello") as child:
        try:
            until(lambda: server.calls == 2)
        finally:
            getattr(child, signal)()
        ran = finish(child)
    if signal == "terminate":
        assert (ran.status, "@checker?" in ran.out, "paused" in ran.err) == (1, True, True)
        assert "ended as cancelled" in desk.json("group", "show", "desk")["why"]
    else:
        stood = desk.json("group", "resume", "desk", status=1)["group"]
        assert "ended as unknown" in stood["why"]
        desk.json("reconcile", stood["turn"], "--as", "failed", "--note", "It was cut off")
    assert server.calls == 2
    server.answer = "Fine"
    assert [a["bot"] for a in desk.json("group", "resume", "desk")["answers"]] == [
        "checker",
        "lead",
    ]


def writes_twice(request):
    if "You are @writer" not in request.system:
        return "All done" if "Written" in request.task else "@writer, write"
    write = "write_file", {"path": f"{len(request.results)}.txt", "content": "Tea"}
    return "Written" if len(request.results) == 2 else Says(calls=[write])


def test_approving_a_later_turns_card_follows_the_round(desk, server):
    server.answer = writes_twice
    (card,) = desk.json("group", "post", "desk", "Go", status=1)["cards"]
    (card,) = desk.json("approve", card["id"], status=1)["cards"]
    ran = desk("approve", card["id"])
    assert (ran.status, "All done" in ran.out, "@writer, write" in ran.out) == (0, True, False)


@pytest.mark.skipif(os.name == "nt", reason="POSIX terminals")
def test_a_rounds_cards_are_put_at_the_terminal(desk, server, tmp_path):
    server.answer = writes_twice
    screen, terminal = os.openpty()
    with desk.spawn("group", "post", "desk", "Go", stdin=terminal, stderr=terminal) as child:
        try:
            os.write(screen, b"n\ny\n")
            ran = finish(child)
        finally:
            os.close(screen)
            os.close(terminal)
    assert (ran.status, "All done" in ran.out) == (0, True)
    assert [file.name for file in (tmp_path / "work").iterdir()] == ["1.txt"]


def test_posts_are_printed_and_bad_input_is_one_line(desk, server, tmp_path):
    ran = desk("group", "post", "desk", stdin="@writer hello\r\n")
    assert (ran.status, ran.out.count("@writer"), ran.out.count(server.answer)) == (0, 1, 1)
    assert len(desk.json("group", "history", "desk")["posts"]) == 2
    assert "lead (admin)" in desk("group", "list").out
    (bad := tmp_path / "bad.toml").write_text(GOAL.replace("criteria", "criterion"))
    for words, told in (
        (("group", "post", "desk", "@writter"), "Did you mean 'writer'"),
        (("goal", "draft", "desk", bad), "Did you mean 'criteria'"),
        (("goal", "start", "desk"), "has no goal"),
    ):
        ran = desk(*words)
        assert (ran.status, told in ran.err, ran.err.count("\n")) == (2, True, 1), ran
    assert server.calls == 1


def test_the_owner_steers_a_goal_while_its_group_is_paused(desk, server, tmp_path):
    (file := tmp_path / "goal.toml").write_bytes(GOAL.replace("\n", "\r\n").encode("utf-8-sig"))
    desk.json("group", "pause", "desk")
    desk.json("goal", "draft", "desk", file)
    for words in (
        ("start", "desk"),
        ("report", "desk", 1, 1, "--result", "A"),
        ("rework", "desk", 1, 1, "--reason", "B"),
        ("report", "desk", 1, 1, "--result", "C"),
        ("pass", "desk", 1, "--evidence", "D"),
        ("revise", "desk", file, "--reason", "E"),
    ):
        assert desk.json("goal", *words, status=1)["group"]["state"] == "paused"
    stopped = desk.json("goal", "stop", "desk")
    assert (stopped["state"], stopped["stages"][0]["evidence"], server.calls) == ("stopped", "D", 0)
    assert desk.json("goal", "forget", "desk")["title"] is None
