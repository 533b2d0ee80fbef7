import json
from decimal import Decimal

from tests.support.cli import route


def test_an_import_is_counted_once_listed_and_cleared(cli, tmp_path):
    path = tmp_path / "outcomes.jsonl"
    path.write_text(
        json.dumps({"prompt": "Add", "outcomes": {"m": {"score": 1}, "x": {"score": 0}}})
    )
    assert "Skipped 1 outcome" in cli("evidence", "import", path).out
    assert cli.json("evidence", "import", path)["added"] == 0
    assert "1 outcome of 1 task" in cli("evidence", "status").out
    cli.json("evidence", "clear")
    assert cli.json("evidence", "status")["rows"] == 0
    assert cli("evidence", "import", tmp_path / "missing").status == 2


def test_a_task_is_scored_rated_and_priced_again(cli):
    task = cli.json("run", "Hello", "--yes")
    cli.json("evidence", "outcome", task["id"], "0.5")
    cli.json("evidence", "rate", task["id"], "up")
    assert cli.json("evidence", "status")["records"][0]["score"] == 0.5
    assert cli.json("evidence", "ratings", "disable") == {"ratings": 1, "ratings_enabled": False}
    free = cli.json("what-if", "--price", "paid=0/0")
    assert Decimal(free["difference_usd"]) == -Decimal(task["cost_usd"])
    assert "less" in cli("what-if", "--price", "paid=0/0").out
    assert cli("what-if", "--price", "paid=1").status == 2


def test_a_cascade_and_its_review_are_shown(cli, server):
    cli.configure(routes={name: route(server, model=name) for name in "abc"})
    assert len(cli.json("run", "Hi", "--mode", "cascade", "--final-answer", "-y")["receipts"]) == 2
    assert "review" in cli("plan", "Hi", "--review").out
    assert "succeeded, unconfirmed" in cli("run", "Hi", "--review", "--yes").err
