from functools import partial

import pytest

from botledger.adapters import bootstrap
from tests.support.agents import done, faulty, git, put, repository, subscribed, writes


@pytest.fixture
def agent(cli, monkeypatch):
    scripted = subscribed()
    cli.configure(routes={"coder": {"provider": "scripted", "billing": "subscription"}})
    monkeypatch.setattr(
        bootstrap, "open", partial(bootstrap.open, providers={"scripted": scripted})
    )
    return scripted


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.chdir(made := repository(tmp_path / "repo"))
    return made


def test_a_cli_reads_the_current_directory_and_is_shown_apart_from_money(cli, agent, repo):
    assert cli.json("plan", "Explain")["folder"] == str(repo)
    assert "none, on a subscription" in cli("run", "Explain").err
    assert (agent.calls[0].errand.folder, agent.calls[0].errand.edit) == (str(repo), False)
    assert cli.json("spend")["subscriptions"][0]["today"]["tokens"] == 1500
    assert "1,500" in cli("spend").out


def test_what_an_agent_says_while_it_works_stays_out_of_the_answer(cli, agent, monkeypatch):
    async def complete(call, on_text):
        await on_text("Reading files.")
        return done(text="The answer.")

    monkeypatch.setattr(agent, "complete", complete)
    ran = cli("run", "Explain")
    assert (ran.out, "Reading files." in ran.err) == ("The answer.", True)


def test_an_edit_and_its_retry_each_need_a_yes(cli, agent, repo):
    agent.turns.append(faulty())
    unasked = cli("run", "Fix", "--edit")
    assert (unasked.status, "not a sandbox" in unasked.err, agent.calls) == (3, True, [])
    task = cli.json("run", "Fix", "--edit", "--yes", status=1)
    assert (cli("retry", task["id"]).status, len(agent.calls)) == (3, 1)
    assert cli("retry", task["id"], "--yes").status == 0


def test_a_diff_is_shown_then_applied_or_refused_on_a_conflict(cli, agent, repo):
    agent.turns.append(writes({"a.txt": "edited\n"}))
    id = cli.json("run", "Fix", "--edit", "--yes")["id"]
    shown = cli("diff", id)
    assert shown.out.endswith("-one\n+edited\n")
    assert f"botledger apply {id}" in shown.err
    put(repo, {"a.txt": "mine\n"})
    assert cli.json("apply", id, status=3)["kind"] == "Conflict"
    git(repo, "checkout", "a.txt")
    assert cli.json("apply", id)["state"] == "applied"
    assert (repo / "a.txt").read_text() == "edited\n"


def test_a_piped_patch_keeps_every_byte(cli, agent, repo, tmp_path):
    agent.turns.append(writes({"a.txt": b"caf\xe9\r\n"}))
    id = cli.json("run", "Fix", "--edit", "--yes")["id"]
    assert cli.json("discard", id)["worktree"] is None
    cli.configure()
    with (tmp_path / "patch").open("wb") as patch:
        assert cli.process("diff", id, stdout=patch).status == 0
    git(repo, "apply", tmp_path / "patch")
    assert (repo / "a.txt").read_bytes() == b"caf\xe9\r\n"
