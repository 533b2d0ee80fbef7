"""Work that waits is woken by what can let it go on, and by nothing else."""

from datetime import timedelta

import anyio
import pytest

from botledger import OutcomeUnknown
from botledger.application import limits, recovery
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.agents import SUBSCRIPTION, subscribed
from tests.support.ledgers import Gate, opened

pytestmark = pytest.mark.anyio

BROKE = {"scopes": {"tenant:*": {"daily_usd": 0}}}
DOWN = [OutcomeUnknown("500")] * 3
TEAM = {"mode": "team", "steps": [{"id": id, "task": "Do it"} for id in "xy"]}


async def parked(ledger, **options):
    id = (await ledger.submit("Go", **options)).id
    async with ledger.worker() as worker:
        await worker.idle()
    assert await states(ledger, id) == ["waiting"]
    return id


async def states(ledger, *ids):
    return [(await ledger.show(id)).state for id in ids]


@pytest.mark.parametrize("options", [{}, TEAM])
async def test_a_limit_wakes_only_the_work_that_it_holds_up(tmp_path, options):
    async with opened(tmp_path, ScriptedProvider(), BROKE) as ledger:
        ids = [await parked(ledger, tenant=tenant, **options) for tenant in ("a", "ab")]
        await ledger.set_limits(daily_usd=9)
        await ledger.set_limits("tenant:a", daily_usd=1)
        assert await states(ledger, *ids) == ["queued", "waiting"]
        await ledger.set_limits("tenant:*", daily_usd=1)
        assert await states(ledger, *ids) == ["queued", "queued"]
        assert await ledger.audit.verify()


async def test_reconciling_many_calls_looks_for_waiting_work_once(tmp_path, monkeypatch):
    clock, tenants, looks = FakeClock(), [f"t{n}" for n in range(12)], []
    provider = ScriptedProvider(*[OutcomeUnknown("500"), "ok"] * 12)
    budget = {"scopes": {"tenant:*": {"daily_usd": "0.1"}, "tenant:poor": {"daily_usd": 0}}}
    async with opened(tmp_path, provider, budget, clock=clock) as ledger:
        for tenant in tenants:
            await ledger.run("Go", tenant=tenant)
            await ledger.run("Go")
        ids = [await parked(ledger, tenant=tenant) for tenant in ("t0", "t11", "poor")]
        resume = limits.resume_waiting
        monkeypatch.setattr(limits, "resume_waiting", lambda *a: looks.append(resume(*a)))
        span = {"since": clock.now(), "until": clock.now() + timedelta(hours=1)}
        await ledger.reconcile_route("main", "failed", note="Down", cost_usd=0, **span)
        assert await states(ledger, *ids) == ["queued", "queued", "waiting"]
    assert len(looks) == 1


@pytest.mark.parametrize("options", [{}, TEAM])
async def test_a_probe_that_succeeds_wakes_the_work_that_waits_for_its_route(tmp_path, options):
    clock, probe = FakeClock(), Gate()
    async with opened(tmp_path, ScriptedProvider(*DOWN, probe), clock=clock) as ledger:
        for _ in DOWN:
            await ledger.run("Go")
        clock.advance(30)
        async with anyio.create_task_group() as group:
            group.start_soon(ledger.run, "Go")
            await probe.reached()
            id = await parked(ledger, **options)
            probe.open()
        assert await states(ledger, id) == ["queued"]


async def test_a_raised_quota_wakes_the_work_that_waits_for_it(tmp_path):
    def under(calls):
        route = {**SUBSCRIPTION, "quota": {"daily_calls": calls}}
        return opened(tmp_path, subscribed(), routes={"main": route})

    async with under(0) as ledger:
        id = await parked(ledger)
        async with under(1):
            assert await states(ledger, id) == ["queued"]


async def test_waiting_for_a_live_task_reads_no_other(tmp_path, monkeypatch):
    gate, sweeps = Gate(), []
    async with opened(tmp_path, ScriptedProvider(gate)) as ledger:
        monkeypatch.setattr(recovery, "recover", sweeps.append)
        async with anyio.create_task_group() as group:
            group.start_soon(ledger.run, "Go")
            await gate.reached()
            (running,) = (await ledger.tasks()).tasks
            assert (await ledger.wait(running.id, timeout=0.1)).state == "running"
            gate.open()
    assert not sweeps
