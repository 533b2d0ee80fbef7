import json
from decimal import Decimal

import pytest

from tests.support import llama as embedded
from tests.support.cli import route
from tests.support.llama import llama  # noqa: F401
from tests.support.standin import Fault

STEPS = [{"id": "a", "task": "Name a fruit."}, {"id": "b", "task": "Its colour?", "after": "a"}]


def test_a_receipt_has_the_four_counts_and_the_providers_own_bill(cli, server):
    task = cli.json("run", "Hello", "--yes")
    (receipt,) = task["receipts"]
    assert task["text"] == server.answer
    assert receipt["usage"] == {"input": 2, "output": 4, "cache_read": 0, "cache_write": 0}
    assert Decimal(task["cost_usd"]) == server.bill
    assert task["cost_usd"] == cli.json("spend")["total_usd"] == "0.000066"
    assert cli.json("show", task["id"]) == task


def test_a_piped_answer_is_exact_and_the_receipt_goes_elsewhere(cli, server):
    server.answer = "a\r\n\x1b[31m[bold]é 中"
    ran = cli("run", "--yes", stdin="Hello")
    assert (ran.status, ran.out) == (0, server.answer)
    assert "paid (m)" in ran.err


def test_with_nobody_to_ask_only_a_free_plan_runs(cli, server):
    assert cli.json("run", "Hello", status=3)["kind"] == "NotConfirmed"
    assert cli("submit", "Hello", stdin="y\n").status == 3
    assert server.calls == 0
    cli.configure(routes={"free": route(server, price={"input": 0, "output": 0})})
    assert cli.json("run", "Hello")["cost_usd"] == "0"


def test_under_a_limit_yes_does_not_accept_an_unpriced_route(cli, server):
    cli.configure(budget={"daily_usd": 5}, routes={"odd": route(server, price=None)})
    assert cli.json("run", "Hello", "--yes", status=3)["kind"] == "UnknownPrice"
    task = cli.json("run", "Hello", "--yes", "--ceiling-usd", "0.1")
    assert (task["cost_usd"], task["held_usd"], server.calls) == (None, "0.1", 1)


def test_a_cut_answer_is_never_the_text(cli):
    task = cli.json("run", "Hello", "--yes", "--max-output-tokens", 2, status=1)
    assert (task["text"], task["partial_text"]) == (None, "Hello from ")


def test_a_known_key_gives_its_task_with_no_yes_no_budget_and_no_route(cli, server):
    words = "run", "Hello", "--key", "k", "--route", "paid"
    first = cli.json(*words, "--yes")
    cli.configure(budget={"daily_usd": 0}, routes={"other": route(server)})
    assert cli.json(*words) == cli.json("show", "--key", "k") == first
    assert cli.json("run", "Other", "--key", "k", status=3)["kind"] == "KeyConflict"
    assert server.calls == 1


def test_a_saved_plan_is_confirmed_once_from_any_process_and_only_unedited(cli, server, tmp_path):
    saved, file = cli.json("plan", "Hello"), tmp_path / "plan.json"
    file.write_text(json.dumps(saved | {"hold_usd": "0"}))
    assert cli.json("confirm", file, status=3)["kind"] == "StalePreview"
    assert server.calls == 0
    file.write_text(json.dumps(saved, indent=2))
    assert cli.process("confirm", file, "--json").json == cli.json("confirm", file)
    assert server.calls == 1


def test_one_of_the_compared_plans_can_be_confirmed(cli):
    compared = cli("plan", "Hello", "--compare", "--json").out
    assert cli("confirm", "-", stdin=compared).status == 2
    assert cli.json("confirm", "-", "--preset", "economy", stdin=compared)["state"] == "succeeded"


def test_a_graph_runs_with_its_pins_and_a_retry_keeps_finished_work(cli, server, tmp_path):
    cli.configure(routes={"paid": route(server, quality=0.95), "weak": route(server, quality=0.3)})
    (file := tmp_path / "steps.json").write_text(json.dumps(STEPS), encoding="utf-8-sig")
    server.script(None, Fault.status(400))
    ran = cli("run", "Fruit", "--steps", file, "--pin", "b=weak", "--yes", "--key", "k")
    assert ran.status == 1
    assert ran.err.startswith("a: running on paid\na: succeeded\nb: running on weak\nb: failed\n")
    assert cli.json("retry", cli.json("show", "--key", "k")["id"])["state"] == "succeeded"
    assert server.calls == 3


def test_a_printed_template_reads_back_as_the_built_in_one(cli, tmp_path):
    (file := tmp_path / "own.toml").write_text(cli("templates", "project-check").out)
    own, built_in = (cli.json("plan", "x = 1", "--template", t) for t in (file, "project-check"))
    assert own["preview"]["request"] == built_in["preview"]["request"]
    assert len(own["packages"]) > 1


@pytest.mark.usefixtures("llama")
def test_a_team_runs_on_the_embedded_model(cli, tmp_path):
    cli.configure(routes={"local": embedded.ROUTE})
    steps = [
        {"id": "a", "task": "What is the capital of France? Answer in one word."},
        {"id": "b", "task": "Repeat that city's name, and nothing else.", "after": "a"},
    ]
    (file := tmp_path / "steps.json").write_text(json.dumps(steps))
    ran = cli("run", "Name the capital of France.", "--steps", file, "--key", "k")
    task = cli.json("show", "--key", "k")
    assert (ran.status, task["text"], task["cost_usd"]) == (0, ran.out, "0"), ran.err
    assert [receipt["usage"]["output"] > 0 for receipt in task["receipts"]] == [True, True]
