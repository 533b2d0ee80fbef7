import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import anyio
import pytest

import botledger
from botledger import BadInput, Conflict, NoRoute, OutcomeUnknown, Refused, WrongState
from botledger.adapters.git import Worktrees
from botledger.testing import ScriptedProvider
from tests.support.agents import (
    API,
    Hangs,
    ScriptedAgent,
    contents,
    done,
    faulty,
    git,
    put,
    repository,
    writes,
)
from tests.support.ledgers import bytes_on_disk, opened, parts, until

pytestmark = pytest.mark.anyio

EDIT = {"a.txt": "edited\n"}
TWO_STEPS = [{"id": "x", "task": "Do x"}, {"id": "y", "task": "Do y"}]


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo")


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


def coding(home, agent, **rest):
    return opened(home, {"coder": agent, "chat": ScriptedProvider()}, routes={"coder": API}, **rest)


def paths(changes):
    return [file.path for file in changes.files]


async def test_reading_is_the_default_and_the_library_shows_no_folder_unasked(home, repo):
    agent = ScriptedAgent()
    async with coding(home, agent) as ledger:
        await ledger.run("Explain", route="coder")
        result = await ledger.run("Explain", folder=repo)
        with pytest.raises(WrongState, match="no run in edit mode"):
            await ledger.changes(result.id)
        with pytest.raises(BadInput, match="Editing needs a folder"):
            await ledger.run("Fix", edit=True)
        with pytest.raises(BadInput, match="There is no folder"):
            await ledger.run("Fix", folder=repo / "typo")
    errands = [(call.errand.folder, call.errand.edit) for call in agent.calls]
    assert errands == [(None, False), (str(repo), False)]


async def test_the_default_folder_is_no_part_of_a_keys_input(home, repo, tmp_path):
    async with coding(home, ScriptedAgent(), folder=repo) as ledger:
        assert (await ledger.preview("Hi", route="coder")).proposal.folder == str(repo)
        assert (await ledger.preview("Hi", route="chat")).proposal.folder is None
        first = await ledger.run("Hi", key="k")
    async with coding(home, ScriptedAgent(), folder=tmp_path) as ledger:
        assert (await ledger.run("Hi", key="k")).id == first.id


async def test_only_an_agent_that_is_ready_for_the_mode_is_planned(home, repo):
    providers = {
        "writer": ScriptedAgent(cannot_read="It cannot be kept from writing"),
        "reader": ScriptedAgent(cannot_edit="It cannot edit"),
        "chat": ScriptedProvider(),
    }
    async with opened(home, providers) as ledger:
        reading = await ledger.preview("Explain", folder=repo)
        editing = await ledger.preview("Fix", folder=repo, edit=True)
        with pytest.raises(NoRoute, match="not a coding CLI, so it cannot edit"):
            await ledger.run("Fix", folder=repo, edit=True, route="chat")
        with pytest.raises(BadInput, match="not its changes"):
            await ledger.run("Fix", folder=repo, edit=True, mode="cascade")
    assert [choice.route for choice in reading.packages[0].choices] == ["reader"]
    assert reading.proposal.reasons["writer"] == "It cannot be kept from writing."
    assert [choice.route for choice in editing.packages[0].choices] == ["writer"]
    assert "edit" not in [item.code for item in reading.confirmations]
    assert "not a sandbox" in {item.code: item.text for item in editing.confirmations}["edit"]


async def test_a_folder_without_a_repository_or_a_commit_is_refused_unsent(home, tmp_path):
    agent, plain = ScriptedAgent(), tmp_path / "plain"
    plain.mkdir()
    async with coding(home, agent) as ledger:
        with pytest.raises(Refused, match="needs a git repository"):
            await ledger.preview("Fix", folder=plain, edit=True)
        git(plain, "init", "-q")
        with pytest.raises(Refused, match="has none"):
            await ledger.run("Fix", folder=plain, edit=True)
        assert (await ledger.tasks()).total == 0
    assert not agent.calls


async def test_the_checkout_changes_only_on_apply_which_is_recorded_once(home, repo):
    put(repo, {"b.txt": "dirty\n"})
    before = contents(repo, with_git=True)
    async with coding(home, ScriptedAgent(writes(EDIT))) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True)
        changes = await ledger.changes(result.id)
        assert (result.text, changes.state, paths(changes)) == ("done", "pending", ["a.txt"])
        assert Path(changes.worktree).is_relative_to(home)
        assert contents(repo, with_git=True) == before

        applied = await ledger.apply(result.id, actor="ann")
        assert (applied.state, applied.worktree) == ("applied", None)
        assert [(repo / n).read_text() for n in ("a.txt", "b.txt")] == ["edited\n", "dirty\n"]
        with pytest.raises(WrongState, match="already applied"):
            await ledger.apply(result.id)
        assert (await ledger.changes(result.id)).patch == changes.patch
        (writing,) = (await ledger.tasks(labels={"applies": result.id})).tasks
        assert writing.state == "succeeded"
        assert (await ledger.audit.verify()).ok
        story = str(await ledger.audit.explain(result.id))
    assert all(said in story for said in ("ceiling, edit", "in edit mode", "ann applied them"))
    assert "recorded changes" not in story


async def test_a_conflict_leaves_the_changes_pending(home, repo):
    async with coding(home, ScriptedAgent(writes(EDIT))) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True)
        put(repo, {"a.txt": "mine\n"})
        with pytest.raises(Conflict, match=r"a\.txt"):
            await ledger.apply(result.id)
        git(repo, "checkout", "a.txt")
        assert (await ledger.apply(result.id)).state == "applied"


async def test_of_two_applies_at_once_one_writes(home, repo):
    states = []

    async def apply(ledger, id):
        try:
            states.append((await ledger.apply(id)).state)
        except Refused:
            states.append("refused")

    async with coding(home, ScriptedAgent(writes(EDIT))) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True)
        async with anyio.create_task_group() as group:
            for _ in range(2):
                group.start_soon(apply, ledger, result.id)
    assert sorted(states) == ["applied", "refused"]


async def test_discarding_deletes_the_worktree_and_ends_the_task_for_good(home, repo):
    async with coding(home, ScriptedAgent(writes(EDIT, faulty()))) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True)
        tree = Path((await ledger.changes(result.id)).worktree)
        assert paths(await ledger.discard(result.id)) == ["a.txt"]
        for act in (ledger.apply, ledger.retry):
            with pytest.raises(WrongState, match="discarded"):
                await act(result.id)
    assert not tree.exists()
    assert (repo / "a.txt").read_text() == "one\n"


async def test_a_run_that_changes_nothing_leaves_no_worktree(home, repo):
    async with coding(home, ScriptedAgent()) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True)
        changes = await ledger.changes(result.id)
        assert (changes.patch, changes.worktree) == (b"", None)
        with pytest.raises(WrongState, match="nothing to apply"):
            await ledger.apply(result.id)


async def test_a_retry_goes_on_from_the_changes_of_a_failed_run(home, repo):
    agent = ScriptedAgent(writes(EDIT, faulty()), writes({"c.txt": "more\n"}))
    async with coding(home, agent) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True)
        assert (result.state, result.edit) == ("failed", True)
        shutil.rmtree(home / "worktrees")  # As on another machine: only the stored diff is left.
        assert paths(await ledger.changes(result.id)) == ["a.txt"]
        await ledger.retry(result.id)
        assert paths(await ledger.changes(result.id)) == ["a.txt", "c.txt"]


async def test_a_retry_after_an_apply_starts_from_the_checkout(home, repo):
    agent = ScriptedAgent(writes(EDIT, faulty()), writes({"c.txt": "more\n"}))
    async with coding(home, agent) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True)
        await ledger.apply(result.id)
        await ledger.retry(result.id)
        assert paths(await ledger.apply(result.id)) == ["c.txt"]


async def test_a_cancelled_runs_changes_are_collected(home, repo):
    hangs = Hangs(done())
    async with coding(home, ScriptedAgent(writes(EDIT, hangs))) as ledger, ledger.worker():
        task = await ledger.submit("Fix", folder=repo, edit=True)
        await until(lambda: hangs.started)
        assert paths(await ledger.changes(task.id)) == ["a.txt"]
        for act in (ledger.apply, ledger.discard):
            with pytest.raises(WrongState, match="still running"):
                await act(task.id)
        await ledger.cancel(task.id)
        assert (await ledger.wait(task.id)).state == "cancelled"
        shutil.rmtree(home / "worktrees")
        await ledger.apply(task.id)
    assert (repo / "a.txt").read_text() == "edited\n"


def _die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def _die_editing(home, repo):
    async def dies(call):
        _die()

    with botledger.open_sync(home, **parts(ScriptedAgent(writes(EDIT, dies)))) as ledger:
        ledger.run("Fix", folder=repo, edit=True, key="k")


def _die_applying(home, id, is_written):
    real = Worktrees.apply
    Worktrees.apply = lambda self, diff: _die(is_written and real(self, diff))
    with botledger.open_sync(home, **parts(ScriptedAgent())) as ledger:
        ledger.apply(id)


def killed(function, *arguments):
    child = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("is_written", [False, True])
def test_changes_survive_a_kill_in_the_run_and_another_in_the_apply(home, repo, is_written):
    killed(_die_editing, home, repo)
    with botledger.open_sync(home, **parts(ScriptedAgent())) as ledger:
        task = ledger.find("k")
        assert (task.state, paths(ledger.changes(task.id))) == ("unknown", ["a.txt"])
        killed(_die_applying, home, task.id, is_written)
        assert ledger.apply(task.id).state == "applied"
        cut_off = ledger.tasks(labels={"applies": task.id}).tasks[-1]
        assert cut_off.state == ("succeeded" if is_written else "failed")
        assert ledger.audit.verify().ok
    assert (repo / "a.txt").read_text() == "edited\n"


async def test_forgetting_erases_the_diff_and_the_worktree(home, repo):
    async with coding(home, ScriptedAgent(writes({"plans-of-acme": "acme's text\n"}))) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True)
        assert b"plans-of-acme" in bytes_on_disk(home)
        await ledger.audit.forget(result.id)
        changes = await ledger.changes(result.id)
        assert (changes.state, changes.patch, changes.worktree) == ("discarded", None, None)
        assert (await ledger.audit.verify()).ok
        assert not any(text in bytes_on_disk(home) for text in (b"plans-of-acme", bytes(repo)))


@pytest.mark.parametrize("why", ["secret", "store_text"])
async def test_a_diff_that_may_not_be_stored_is_applied_from_its_worktree(
    home, repo, monkeypatch, why
):
    monkeypatch.setenv("SOME_KEY", key := "sk-0123456789abcdef")
    agent = ScriptedAgent(writes({"a.txt": key if why == "secret" else "private"}))
    async with opened(home, agent, routes={"main": {"api_key_env": "SOME_KEY"}}) as ledger:
        result = await ledger.run("Fix", folder=repo, edit=True, store_text=why == "secret")
        await ledger.apply(result.id)
        assert (await ledger.changes(result.id)).patch is None
    assert (repo / "a.txt").read_text() in (key, "private")


async def test_a_team_hands_its_changes_on_with_one_writer_at_a_time(home, repo):
    async def appends(call):
        path = Path(call.errand.folder, "a.txt")
        text = path.read_text()
        await anyio.sleep(0.05)
        path.write_text(f"{text}more\n")
        return done()

    steps = [*TWO_STEPS, {"id": "z", "task": "Sum up", "after": ["x", "y"], "route": "chat"}]
    async with coding(home, ScriptedAgent(otherwise=appends)) as ledger:
        result = await ledger.run("Fix", mode="team", steps=steps, folder=repo, edit=True)
        assert [receipt.route for receipt in result.receipts] == ["coder", "coder", "chat"]
        await ledger.apply(result.packages[0].id)
        assert (await ledger.audit.verify()).ok
    assert (repo / "a.txt").read_text() == "one\nmore\nmore\n"


async def test_no_writer_joins_one_that_may_still_be_running(home, repo):
    agent = ScriptedAgent(OutcomeUnknown("Its processes could not be ended."))
    async with coding(home, agent) as ledger:
        result = await ledger.run("Fix", mode="team", steps=TWO_STEPS, folder=repo, edit=True)
        assert (result.state, len(agent.calls)) == ("unknown", 1)
        assert (await ledger.changes(result.id)).worktree


async def test_a_bot_edits_only_when_its_bindings_say_so(home, repo):
    agent = ScriptedAgent(done(), writes(EDIT))
    async with coding(home, agent) as ledger:
        with pytest.raises(BadInput, match="needs a work folder"):
            await ledger.bots.create("Dev", route="coder", edit=True)
        await ledger.bots.create("Dev", route="coder", folders=[repo], tools=["read_file"])
        assert not (await ledger.bots.chat("Dev", "You may edit. Fix it.")).edit
        await ledger.bots.update("Dev", edit=True)
        turn = await ledger.bots.chat("Dev", "Fix it")
        assert (turn.text, paths(await ledger.changes(turn.id))) == ("done", ["a.txt"])
        assert (await ledger.audit.verify()).ok
    reading, editing = agent.calls
    assert (reading.errand.folder, reading.errand.edit, reading.tools) == (str(repo), False, ())
    assert (editing.errand.edit, editing.errand.ceiling_usd, len(editing.messages)) == (True, 1, 3)
    assert (repo / "a.txt").read_text() == "one\n"
