"""With a real agent, and a real Tk form on a display of the test's own."""

import ast
import subprocess
import sys

import anyio
import pytest

import botledger
from botledger import BadInput, NotFound, WrongState
from botledger.application.computers import replaying
from botledger.computers import Blocked, Command, Input, ListFiles, NotAllowed, OutcomeUnknown
from botledger.testing import ScriptedProvider
from tests.support.audit import sql
from tests.support.bots import calls, results
from tests.support.desktop import BLANK, NAME, SECRET, SUBMIT
from tests.support.ledgers import bytes_on_disk, parts, until
from tests.test_docs import ROOT, blocks

pytestmark = pytest.mark.anyio

WHO, PASSWORD = "Zoë Quillfeather", "correct-horse-battery"
FILL = Input("click", *NAME), Input("text", text=WHO), Input("click", *SUBMIT)
SHIFT = Input("key_down", key="shift")


async def record(ledger, rig, *inputs, pause_ms=0, tenant=None):
    """`pause_ms` passes after the first input, without the test's waiting for it."""
    async with ledger.computers.desktop("desk", tenant=tenant) as live:
        await live.take_control()
        await live.start_recording("ada", "fill")
        with pytest.MonkeyPatch.context() as patch:
            for number, input in enumerate(inputs):
                at = pause_ms if number else 0
                patch.setattr("botledger.application.computers.live._now", lambda at=at: at)
                await live.send(input)
            saved = await live.save_recording()
    rig.form.clear()
    return saved


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_pair_watch_take_control_record_and_replay(ledger, rig, tmp_path):
    await ledger.routines.set_credential("ada", "login", PASSWORD)
    async with ledger.computers.desktop("desk", actor="ann") as live:
        first = await live.frame()
        assert sum(patch.width * patch.height for patch in first.patches) == 800 * 600
        with pytest.raises(WrongState, match="only watching"):
            await live.send(FILL[0])
        assert rig.form.events() == []

        control = await live.take_control()
        await live.start_recording("Ada", "Fill")
        for input in (*FILL[:2], Input("click", *SECRET)):
            await live.send(input)
        await live.type_credential("login")
        await live.send(FILL[2])
        await live.save_recording()
        assert (await live.frame()).number > first.number
    assert rig.form.wait("submit") == {"name": WHO, "secret": PASSWORD}
    assert (await ledger.show(control)).state == "succeeded"
    assert "ann began to use computer desk" in str(await ledger.audit.explain(control))

    rig.form.clear()
    run = await ledger.routines.run("ada", "fill")
    assert run.state == "succeeded", run.error
    assert rig.form.wait("submit") == {"name": WHO, "secret": PASSWORD}
    assert len(rig.form.events("submit")) == 1
    assert [write.route.rpartition("__")[2] for write in run.writes] == ["control", *["step"] * 5]
    assert (await ledger.routines.show("ada", "fill")).last_run == run.id

    await ledger.audit.export(export := tmp_path / "log.jsonl")
    assert botledger.audit.verify(export)
    assert b"routine.saved.v1" in (log := export.read_bytes())
    assert PASSWORD.encode() not in log
    assert rig.agent.link.token.encode() not in log


async def test_a_lost_acknowledgement_blocks_the_bot_there_until_a_note(ledger, rig, relay):
    """The replies are lost from the pause on, and the line is cut once the click has landed."""
    await record(ledger, rig, FILL[0], FILL[2], FILL[1], pause_ms=60_000)
    with pytest.MonkeyPatch.context() as patch:

        async def lose_replies_after(self, seconds):
            if seconds:
                relay.lose_replies()

        async def cut_once_it_lands():
            await until(lambda: rig.form.events("submit"))
            relay.cut()

        patch.setattr(replaying._Replay, "_pause", lose_replies_after)
        async with anyio.create_task_group() as group:
            group.start_soon(cut_once_it_lands)
            run = await ledger.routines.run("ada", "fill")

    assert run.state == "unknown"
    assert run.error.startswith("Step 2 of 3 (click)")
    assert (await ledger.computers.all())[0].blocked == {"ada": run.id}
    with pytest.raises(Blocked, match=run.id):
        await ledger.routines.run("ada", "fill")
    with pytest.raises(Blocked):
        await ledger.computers.operate("ada", "desk", Command("true"))
    with pytest.raises(WrongState, match="not retried"):
        await ledger.retry(run.id)
    with pytest.raises(WrongState, match="no unknown operation that an agent would remember"):
        await ledger.computers.reconcile(run.id)
    (passed,) = (await ledger.bots.preview("Go", computer="desk", bot="ada")).ranking.rejections
    assert "blocked" in passed.why
    assert (await ledger.computers.operate("ada", "desk", ListFiles())).state == "succeeded"
    await ledger.computers.grant("bob", "desk", ["command"])
    assert (await ledger.computers.operate("bob", "desk", Command("true"))).state == "succeeded"
    assert [len(rig.form.events(kind)) for kind in ("submit", "key")] == [1, 0]

    noted = await ledger.reconcile(run.id, "succeeded", note="I finished the form by hand.")
    assert noted.state == "succeeded"
    assert (await ledger.computers.operate("ada", "desk", Command("true"))).state == "succeeded"


async def test_a_changed_resolution_stops_a_replay_before_its_first_step(ledger, rig):
    await record(ledger, rig, *FILL)
    rig.screen.resize(640, 480)
    try:
        run = await ledger.routines.run("ada", "fill")
    finally:
        rig.screen.resize(800, 600)
    assert run.state == "failed"
    assert "640x480" in run.error
    assert "800x600" in run.error
    assert rig.form.events() == []
    assert (await ledger.routines.run("ada", "fill")).state == "succeeded"


async def test_a_screen_check_stops_a_replay_at_its_step(ledger, rig, monkeypatch):
    async with ledger.computers.desktop("desk") as live:
        await live.take_control()
        await live.start_recording("ada", "fill")
        await live.send(Input("click", *BLANK))
        await live.expect(0, 170, 400, 130)
        await live.send(FILL[2])
        await live.save_recording()
    assert (await ledger.routines.run("ada", "fill")).state == "succeeded"

    rig.form.clear()
    rig.form.paint("navy")
    monkeypatch.setattr(replaying, "LOOK_FOR_S", 0.2)
    run = await ledger.routines.run("ada", "fill")
    assert (run.state, run.error[:20]) == ("failed", "Step 2 of 3 (check):")
    assert rig.form.events("submit") == []


async def test_a_stop_is_pending_until_held_keys_are_released(ledger, rig):
    await record(ledger, rig, SHIFT, FILL[2], pause_ms=60_000)
    ids = []
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: ledger.routines.run("ada", "fill", on_start=ids.append))
        await until(rig.screen.held)
        assert (await ledger.cancel(ids[0])).state == "cancelling"
    run = await ledger.show(ids[0])
    assert (run.state, run.reason) == ("cancelled", "stopped")
    assert rig.screen.held() == rig.form.events("submit") == []


async def test_a_stop_that_is_never_confirmed_is_unknown(ledger, rig, relay):
    await record(ledger, rig, SHIFT, FILL[2], pause_ms=60_000)
    ids = []
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: ledger.routines.run("ada", "fill", on_start=ids.append))
        await until(rig.screen.held)
        while (await ledger.show(ids[0])).writes[1].state is None:
            await anyio.sleep(0.01)
        relay.lose_replies()
        await ledger.cancel(ids[0])
        await until(lambda: not rig.screen.held())
        assert (await ledger.show(ids[0])).state == "cancelling"
        relay.cut()
    run = await ledger.show(ids[0])
    assert run.state == "unknown"
    assert "release was not confirmed" in run.error


async def test_cancelling_the_caller_releases_held_keys(ledger, rig):
    await record(ledger, rig, SHIFT, FILL[2], pause_ms=60_000)
    ids = []
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: ledger.routines.run("ada", "fill", on_start=ids.append))
        await until(rig.screen.held)
        group.cancel_scope.cancel()
    assert (await ledger.show(ids[0])).state == "cancelled"
    assert rig.screen.held() == []


async def test_a_person_in_control_fences_out_a_replay(ledger, rig):
    await record(ledger, rig, *FILL)
    async with ledger.computers.desktop("desk") as live:
        await live.take_control()
        run = await ledger.routines.run("ada", "fill")
    assert (run.state, run.error[:16]) == ("failed", "No step was made")
    assert rig.form.events() == []


@pytest.mark.parametrize("by", ["a person's taking control", "a withdrawn grant"])
async def test_a_replay_stops_at_the_step_that_is_no_longer_allowed(ledger, rig, monkeypatch, by):
    await record(ledger, rig, SHIFT, FILL[2], pause_ms=60_000)
    async with ledger.computers.desktop("desk") as live:

        async def pause(self, seconds):
            if seconds and "grant" in by:
                await ledger.computers.withdraw("ada", "desk")
            elif seconds:
                await live.take_control()

        monkeypatch.setattr(replaying._Replay, "_pause", pause)
        run = await ledger.routines.run("ada", "fill")
        assert (run.state, run.error[:11]) == ("failed", "Step 2 of 3")
        assert rig.screen.held() == rig.form.events("submit") == []


async def test_the_manuals_example_runs(ledger, rig):
    (example,) = blocks(ROOT / "docs" / "computers.md", "python")
    names = {"ledger": ledger}
    await eval(compile(example, "computers.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert len(rig.form.fields()["secret"]) == 2 * len("correct horse battery")
    assert names["run"].state == "succeeded"


async def test_after_a_crash_nothing_is_sent_again(ledger, rig, tmp_path):
    await record(ledger, rig, FILL[2], FILL[0], pause_ms=60_000)
    command = ["-m", "botledger", "--home", tmp_path / "home", "routine", "run", "ada", "fill"]
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.DEVNULL) as child:
        try:
            await until(lambda: rig.form.events("submit"))
        finally:
            child.kill()
    with pytest.raises(Blocked):
        await ledger.routines.run("ada", "fill")
    async with ledger.worker() as worker:
        await worker.idle()
    run = await ledger.show((await ledger.routines.show("ada", "fill")).last_run)
    assert (run.state, run.reason) == ("unknown", "owner-lost")
    assert len(rig.form.events("down")) == 1


async def test_saving_waits_for_queued_input_and_lets_go_of_what_is_held(ledger, rig):
    async with ledger.computers.desktop("desk") as live:
        await live.take_control()
        await live.start_recording("ada", "fill")
        with pytest.raises(botledger.Refused):
            await live.send(Input("click", 5000, 5000))
        async with anyio.create_task_group() as group:
            for input in (SHIFT, Input("down", *BLANK)):
                group.start_soon(live.send, input)
            await anyio.wait_all_tasks_blocked()
            saved = await live.save_recording()
        assert rig.screen.held() == []
    assert [step.kind for step in saved.steps] == ["key_down", "down", "up", "key_up"]


async def test_a_recording_with_a_lost_acknowledgement_is_not_saved(ledger, rig, relay):
    async with ledger.computers.desktop("desk") as live:
        control = await live.take_control()
        await live.start_recording("ada", "fill")
        await live.send(FILL[0])
        with relay.cutting_when(lambda: rig.form.events("submit")), pytest.raises(OutcomeUnknown):
            await live.send(FILL[2])
        with pytest.raises(WrongState, match="not saved"):
            await live.save_recording()
    assert (await ledger.show(control)).state == "unknown"
    assert await ledger.routines.all("ada") == ()


async def test_a_stored_secret_typed_as_text_is_not_saved(ledger, rig):
    await ledger.routines.set_credential("ada", "login", PASSWORD)
    with pytest.raises(BadInput, match="type_credential"):
        await record(ledger, rig, *(Input("key", key=each) for each in PASSWORD))


async def test_a_routine_is_its_bots_alone_and_needs_the_grant_still(ledger, rig):
    await record(ledger, rig, *FILL)
    await ledger.computers.grant("bob", "desk", ["desktop"])
    with pytest.raises(NotFound):
        await ledger.routines.run("bob", "fill")
    await ledger.computers.grant("ada", "desk", ["files"])
    with pytest.raises(NotAllowed, match="not granted desktop"):
        await ledger.routines.run("ada", "fill")
    assert rig.form.events() == []


async def test_a_bot_runs_its_own_routine_once_approved(ledger, rig, script, model):
    await record(ledger, rig, *FILL, tenant="acme")
    replay = "computer_desk__run_routine", {"name": "fill"}
    script += [calls(("computer_desk__routines", {}), replay)]
    turn = await ledger.bots.chat("ada", "Fill in the form.", tenant="acme")
    assert (turn.state, rig.form.events()) == ("waiting", [])
    await ledger.bots.approve((await ledger.bots.cards())[0].id)
    assert (await ledger.bots.resume(turn.id)).state == "succeeded"
    assert rig.form.wait("submit")["name"] == WHO
    listed, ran = results(model.calls[-1])
    assert (listed.text, ran.failed) == ("fill: 3 steps", False)

    await ledger.computers.grant("ada", "desk", ["desktop"], trusted=True)
    script += [calls(replay)]
    await ledger.bots.chat("ada", "Fill in the form.", tenant="other")
    assert "no routine 'fill'" in results(model.calls[-1])[-1].text


@pytest.mark.parametrize("tenant", [None, "acme"])
async def test_typed_text_can_be_erased(ledger, rig, tmp_path, tenant):
    await record(ledger, rig, *FILL, tenant=tenant)
    await ledger.routines.run("ada", "fill")
    await ledger.audit.export(bare := tmp_path / "bare.jsonl", text=False)
    assert b"Quillfeather" not in bare.read_bytes()
    assert b"Quillfeather" in bytes_on_disk(tmp_path / "home")

    if tenant:
        await ledger.audit.forget(tenant=tenant)
        with pytest.raises(WrongState, match="erased"):
            await ledger.routines.run("ada", "fill")
    else:
        await ledger.routines.delete("ada", "fill")
        await record(ledger, rig, FILL[0])
    assert b"Quillfeather" not in bytes_on_disk(tmp_path / "home")


async def test_steps_that_vanish_without_a_record_fail_the_audit(ledger, rig, tmp_path):
    await record(ledger, rig, *FILL)
    await ledger.audit.export(export := tmp_path / "log.jsonl")
    botledger.audit.restore(export, home=(copy := tmp_path / "copy"))
    sql(copy, "DELETE FROM botledger_texts WHERE owner LIKE 'routine-%'")
    async with botledger.open(copy) as tampered:
        assert "never forgotten" in (await tampered.audit.verify()).problem


def test_the_blocking_ledger_records_and_replays(rig, tmp_path):
    with botledger.open_sync(tmp_path, **parts(ScriptedProvider())) as ledger:
        ledger.computers.add(rig.agent.pairing_file)
        ledger.bots.create("ada", route="main")
        ledger.computers.grant("ada", "desk", ["desktop"])
        with ledger.computers.desktop("desk") as live:
            live.take_control()
            live.start_recording("ada", "fill")
            for input in FILL:
                live.send(input)
            assert (live.in_control, live.recorded) == (True, 3)
            live.save_recording()
        rig.form.clear()
        ledger.routines.run("ada", "fill").check()
    assert rig.form.wait("submit")["name"] == WHO
