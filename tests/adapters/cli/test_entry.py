from pathlib import Path

import pytest

from botledger.adapters.cli import reference
from tests.support.cli import Cli

MANUAL = Path(__file__).parents[3] / "docs" / "cli.md"


@pytest.mark.parametrize(
    "words",
    [
        ["spned"],
        ["run"],
        ["run", "two", "words"],
        ["run", "- a list"],
        ["run", "\udcff"],
        ["run", "Hi", "--max-usd", "nan"],
        ["run", "Hi", "--label", "bare"],
        ["run", "Hi", "--file", "missing.txt"],
        ["show", "nothing"],
        ["spend", "--since", "01/02/2027"],
        ["reconcile", "--as", "failed", "--note", "x"],
        ["init"],
    ],
    ids=ascii,
)
def test_bad_input_is_one_line_and_one_json_value(cli, server, words):
    ran = cli(*words, "--json")
    assert (ran.status, server.calls) == (2, 0)
    assert ran.err == f"botledger: {ran.json['error']}\n"


def test_a_home_that_cannot_be_written_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    for command in ("init", "spend"):
        assert "home" in Cli(tmp_path / "file" / "x").json(command, status=2)["error"]


def test_init_adds_a_providers_routes_once_under_the_starter_limits(tmp_path):
    fresh = Cli(tmp_path / "new")
    assert fresh.json("init", "ollama", "--model", "qwen3:8b")["added"] == ["qwen3-8b"]
    assert fresh.json("init", "ollama", "--model", "qwen3:8b")["added"] == []
    assert fresh.json("spend")["month"]["limit_usd"] == "50"


def test_the_reference_is_current():
    page = MANUAL.read_text("utf-8")
    assert page == reference.refreshed(page), f"Run: {reference.COMMAND}"


def test_a_message_names_the_flag_and_leaves_a_settings_path_alone(cli, server):
    refused = cli("run", "Hello", "--yes", "--max-usd", "0.000001").err
    assert "Raise --max-usd to that, or lower --max-output-tokens." in refused
    assert "--max-output-tokens" in cli("run", "Hello", "--yes", "--max-output-tokens", 1).err
    assert "'max_usd'" in cli("run", "Hello", "--route", "max_usd").err

    unpriced = {"provider": "openai-chat", "model": "m", "base_url": server.base_url()}
    cli.configure(budget={"daily_usd": 1}, routes={"r": unpriced})
    assert "with --ceiling-usd." in cli("run", "Hello", "--yes").err
    cli.configure(routes={"r": unpriced | {"ceiling_usd": -1}})
    assert "routes.r.ceiling_usd must" in cli("routes").err
