import shlex

from tests.support.standin import Fault


def test_a_worker_runs_what_was_submitted_and_not_cancelled(cli, server):
    kept, dropped = (cli("submit", text, "--yes").out.strip() for text in ("One", "Two"))
    assert cli.json("cancel", dropped)["state"] == "cancelled"
    assert cli.json("wait", kept, "--timeout", "0.01s", status=1)["state"] == "queued"
    assert cli.json("worker", "--until-idle")["stopped"] == "idle"
    assert (cli("wait", kept).out, server.calls) == (server.answer, 1)


def test_the_command_that_attention_gives_clears_the_item(cli, server):
    server.script(Fault("cut"))
    cli.json("run", "Hello", "--yes", status=1)
    (item,) = cli.json("attention")["tasks"]
    assert item["command"] in cli("attention").out
    filled = {"STATE": "failed", "USD": "0.01", "TEXT": "On the invoice"}
    task = cli.json(*(filled.get(word, word) for word in shlex.split(item["command"])[1:]))
    assert (task["state"], task["cost_usd"], task["held_usd"]) == ("failed", "0.01", "0")
    assert cli.json("attention")["total"] == 0


def test_a_routes_unknown_calls_are_reconciled_together(cli, server):
    server.script(Fault("cut"), Fault("cut"))
    for text in ("One", "Two"):
        cli.json("run", text, "--yes", status=1)
    span = "--route", "paid", "--since", "1h", "--until", "today"
    done = cli.json("reconcile", *span, "--as", "Failed", "--note", "Outage", "--cost-usd", "0.02")
    assert [task["cost_usd"] for task in done["tasks"]] == ["0.01", "0.01"]


def test_tasks_are_searched_and_paged_within_the_width(cli):
    ids = [cli.json("run", f"Topic {n} " + "word " * 40, "--yes")["id"] for n in range(3)]
    first = cli.json("tasks", "--limit", 2)
    rest = cli.json("tasks", "--before", first["next"])
    assert [task["id"] for task in first["tasks"] + rest["tasks"]] == ids[::-1]
    assert cli.json("tasks", "--search", "TOPIC 1")["total"] == 1
    for words in (["tasks"], ["show", ids[0], "--timeline"], ["plan", "Hi"], ["routes"]):
        assert 0 < max(map(len, cli(*words).out.splitlines())) <= 80
