"""Submitting, stopping, retrying and reconciling: promise 6."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import anyio
import pytest

from botledger import BadInput, OutcomeUnknown, Reply, Unbilled, WrongState
from botledger.application.running.package import PackageRun
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.ledgers import DIME, HOLD, Gate, costing, opened, until

pytestmark = pytest.mark.anyio


async def only_task(ledger):
    (task,) = (await ledger.tasks()).tasks
    return await ledger.show(task.id)


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_submitted_task_waits_for_a_worker_of_any_process(tmp_path):
    provider = ScriptedProvider("done")
    async with opened(tmp_path, provider) as ledger:
        queued = await ledger.submit("Go", key="k")
        assert (queued.state, provider.calls) == ("queued", [])
        assert (await ledger.submit("Go", key="k")).id == queued.id
        async with opened(tmp_path, provider) as other, other.worker():
            assert (await ledger.wait(queued.id)).text == "done"


async def test_run_with_the_key_of_a_queued_task_needs_no_worker(tmp_path):
    provider = ScriptedProvider("done")
    async with opened(tmp_path, provider) as ledger:
        queued, other = await ledger.submit("Go", key="k"), await ledger.submit("Other")
        with anyio.fail_after(10):
            result = await ledger.run("Go", key="k")
        assert (result.id, result.text, len(provider.calls)) == (queued.id, "done", 1)
        assert (await ledger.show(other.id)).state == "queued"


async def test_run_with_the_key_of_a_submitted_task_does_not_wait_for_a_later_day(tmp_path):
    async with opened(tmp_path, ScriptedProvider(), {"daily_usd": 0}) as ledger:
        queued = await ledger.submit("Go", key="k")
        with anyio.fail_after(10):
            result = await ledger.run("Go", key="k")
    assert (result.id, result.state, result.error[:11]) == (queued.id, "waiting", "Daily limit")


async def test_a_worker_keeps_to_its_concurrency(tmp_path):
    gate = Gate()
    async with opened(tmp_path, ScriptedProvider(otherwise=gate)) as ledger:
        for _ in range(7):
            await ledger.submit("Go")
        async with ledger.worker(concurrency=3) as worker:
            await gate.reached(3)
            await anyio.sleep(0.1)
            assert gate.waiting == 3
            gate.open()
            await worker.idle()
        assert (await ledger.tasks(status="succeeded")).total == 7


async def test_a_back_off_keeps_no_slot_and_no_hold_and_is_requeued_at_shutdown(tmp_path):
    provider = ScriptedProvider(Unbilled("429", retryable=True, retry_after=50))
    async with opened(tmp_path, provider) as ledger:
        first, second = await ledger.submit("Go"), await ledger.submit("Go")
        async with ledger.worker(concurrency=1):
            assert (await ledger.wait(second.id)).state == "succeeded"
            assert (await ledger.spend()).held_usd == 0
        assert (await ledger.show(first.id)).state == "queued"


@pytest.mark.parametrize(("grace", "state"), [(30, "succeeded"), (0, "unknown")])
async def test_shutdown_gives_calls_in_flight_their_grace(tmp_path, grace, state):
    async def slow(call):
        await anyio.sleep(0.3)
        return "ok"

    provider = ScriptedProvider(slow)
    async with opened(tmp_path, provider) as ledger:
        await ledger.submit("Go")
        async with ledger.worker(grace=grace):
            await until(lambda: provider.calls)
        assert (await only_task(ledger)).state == state


@pytest.mark.parametrize("room", ["midnight", "limit"])
async def test_a_task_that_waits_for_budget_resumes_by_itself(tmp_path, room):
    clock, provider = FakeClock(), ScriptedProvider(otherwise=costing("0.10"))
    async with (
        opened(tmp_path, provider, {"daily_usd": "0.1"}, clock=clock) as ledger,
        ledger.worker() as worker,
    ):
        await ledger.run("Go")
        id = (await ledger.submit("Go")).id
        await worker.idle()
        waiting = await ledger.show(id)
        assert (waiting.state, waiting.error[:11]) == ("waiting", "Daily limit")
        assert [t.id for t in (await ledger.tasks(status="needs-attention")).tasks] == [id]
        if room == "midnight":
            clock.advance(timedelta(hours=12))
        else:
            await ledger.set_limits(daily_usd=1)
        assert (await ledger.wait(id)).state == "succeeded"


async def test_a_deadline_ends_the_wait_and_sends_nothing(tmp_path):
    clock, provider = FakeClock(), ScriptedProvider()
    async with (
        opened(tmp_path, provider, {"daily_usd": 0}, clock=clock) as ledger,
        ledger.worker() as worker,
    ):
        id = (await ledger.submit("Go", deadline=60)).id
        await worker.idle()
        clock.advance(60)
        result = await ledger.wait(id)
    assert (result.state, result.reason, provider.calls) == ("failed", "deadline", [])


async def test_a_queued_task_is_not_run_at_a_price_that_was_never_confirmed(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        id = (await ledger.submit("Go")).id
    dearer = {"main": {**DIME, "price": {"input": 0, "output": 200}}}
    async with opened(tmp_path, ScriptedProvider(), routes=dearer) as ledger, ledger.worker():
        result = await ledger.wait(id)
    assert (result.state, result.reason, result.receipts) == ("failed", "refused", ())


async def test_a_queued_task_is_cancelled_at_once(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        result = await ledger.cancel((await ledger.submit("Go")).id)
        assert (result.state, result.cost_usd) == ("cancelled", 0)
        assert (await ledger.retry(result.id)).text == "ok"


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_stop_is_pending_until_the_owner_confirms_it_and_the_hold_stays(tmp_path):
    gate = Gate()
    async with (
        opened(tmp_path, ScriptedProvider(gate)) as ledger,
        opened(tmp_path, ScriptedProvider()) as other,
        anyio.create_task_group() as group,
    ):
        running = group.create_task(ledger.run("Go"))
        await gate.reached()
        assert (await other.cancel((await only_task(other)).id)).state == "cancelling"
        result = await running
    assert (result.state, result.cost_usd, result.held_usd) == ("cancelled", None, HOLD)


async def test_cancelling_the_callers_task_at_any_step_leaves_a_true_record(tmp_path):
    provider = ScriptedProvider(otherwise=Gate())
    async with opened(tmp_path, provider) as ledger:
        await ledger.routes()
        for steps in (None, *range(0, 400, 7)):
            running = asyncio.ensure_future(ledger.run("Go"))
            await until(lambda: steps is not None or provider.calls)  # noqa: B023
            for _ in range(steps or 0):
                await asyncio.sleep(0)
            running.cancel()
            await asyncio.sleep(0)
            running.cancel()  # Again, now while it is cleaning up.
            await asyncio.wait([running])
        await ledger.set_limits(daily_usd=100)  # Returns once all before it has been committed.
        assert provider.calls
        assert (await ledger.tasks(status="in-progress")).total == 0
        today = (await ledger.spend()).today
        assert today.held_usd == today.unknown_usd == HOLD * len(provider.calls)


async def test_a_note_ends_unknown_but_only_a_cost_releases_the_hold(tmp_path):
    async with opened(tmp_path, ScriptedProvider(OutcomeUnknown("cut"))) as ledger:
        id = (await ledger.run("Go")).id
        with pytest.raises(BadInput, match="note"):
            await ledger.reconcile(id, "failed", note=" ")
        noted = await ledger.reconcile(id, "failed", note="No answer in their console")
        assert (noted.state, noted.held_usd) == ("failed", HOLD)
        assert (await ledger.tasks(status="needs-attention")).total == 1
        billed = await ledger.reconcile(id, "failed", note="Invoice 7", cost_usd="0.03")
        spend = await ledger.spend()
        assert (billed.cost_usd, spend.total_usd, spend.held_usd) == (*[Decimal("0.03")] * 2, 0)
        assert (await ledger.tasks(status="needs-attention")).total == 0
        with pytest.raises(WrongState, match="nothing about it is unknown"):
            await ledger.reconcile(id, "succeeded", note="Again", cost_usd=0)


async def test_a_route_is_reconciled_for_a_span_and_the_shares_add_up(tmp_path):
    clock = FakeClock()
    provider = ScriptedProvider(otherwise=Reply("no usage"))
    async with opened(tmp_path, provider, clock=clock) as ledger:
        await ledger.run("Before")
        clock.advance(60)
        since = clock.now()
        for _ in range(3):
            await ledger.run("During")
        span = {"since": since, "until": since + timedelta(hours=1)}
        results = await ledger.reconcile_route("main", "failed", note="Bill", cost_usd=1, **span)
        assert [result.state for result in results] == ["succeeded"] * 3
        spend = await ledger.spend()
        assert (spend.total_usd, spend.held_usd) == (1, HOLD)


async def test_what_succeeded_or_still_runs_is_not_retried(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        for result in (await ledger.run("Go"), await ledger.submit("Go")):
            with pytest.raises(WrongState):
                await ledger.retry(result.id)


async def test_a_fault_after_a_reply_keeps_its_receipt_and_pays_only_once(tmp_path, monkeypatch):
    provider = ScriptedProvider(costing("0.03"))
    monkeypatch.setattr(PackageRun, "_landed", lambda *_: 1 / 0)
    async with opened(tmp_path, provider) as ledger, ledger.worker():
        result = await ledger.wait((await ledger.submit("Go")).id)
    assert (result.state, result.cost_usd, len(provider.calls)) == ("failed", Decimal("0.03"), 1)


async def test_a_task_whose_text_is_damaged_fails_and_the_queue_goes_on(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        damaged, sound = await ledger.submit("Go"), await ledger.submit("Go")
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as db, db:
            db.execute("UPDATE botledger_texts SET body = x'7b' WHERE owner = ?", (damaged.id,))
        async with ledger.worker():
            assert (await ledger.wait(sound.id)).state == "succeeded"
        assert "audit verify" in (await ledger.show(damaged.id)).error
