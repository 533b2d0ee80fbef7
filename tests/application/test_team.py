"""Running a graph of packages."""

from decimal import Decimal

import anyio
import pytest

from botledger import BudgetExceeded, OutcomeUnknown, Step, Unbilled
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.ledgers import Gate, costing, opened

pytestmark = pytest.mark.anyio

STEPS = [
    Step("a", "DO-a"),
    Step("b", "DO-b"),
    Step("c", "DO-c", ("a",)),
    Step("d", "DO-d", ("b", "c")),
]
TEAM = {"mode": "team", "steps": STEPS}


def step_of(call):
    return call.messages[-1].text.rpartition("DO-")[2][0]


def by_step(**turns):
    """Each step answers with its name, after taking the turn given for it once."""

    async def turn(call):
        special = turns.pop(step_of(call), None)
        if isinstance(special, Exception):
            raise special
        return await special(call) if special else costing("0.01", f"OUT-{step_of(call)}")

    return ScriptedProvider(otherwise=turn)


def states(result):
    return [package.state for package in result.packages]


@pytest.mark.parametrize("store_text", [True, False])
async def test_independent_packages_run_together_and_outputs_follow_edges(tmp_path, store_text):
    a, b = Gate("OUT-a"), Gate("OUT-b")
    provider = by_step(a=a, b=b)
    async with opened(tmp_path, provider) as ledger, anyio.create_task_group() as group:
        running = group.create_task(ledger.run("Job", **TEAM, store_text=store_text))
        await a.reached(), await b.reached()
        a.open(), b.open()
        result = await running
    last = provider.calls[-1].messages[-1].text
    assert [f"OUT-{step}" in last for step in "abc"] == [False, True, True]
    assert (result.text, len(result.receipts)) == ("OUT-d", 4)


async def test_a_failure_blocks_only_its_dependants_and_a_retry_keeps_the_rest(tmp_path):
    provider = by_step(a=Unbilled("no"))
    async with opened(tmp_path, provider) as ledger:
        result = await ledger.run("Job", **TEAM)
        assert (result.state, states(result)) == (
            "failed",
            ["failed", "succeeded", "failed", "failed"],
        )
        assert result.packages[3].reason == "blocked"
        result = await ledger.retry(result.id)
        assert (result.text, result.cost_usd) == ("OUT-d", Decimal("0.04"))
        assert sorted(map(step_of, provider.calls)) == list("aabcd")
        assert (await ledger.tasks()).total == 1


async def test_a_stop_reaches_every_package(tmp_path):
    gate = Gate()
    provider = by_step(a=gate, b=gate)
    async with opened(tmp_path, provider) as ledger, ledger.worker():
        id = (await ledger.submit("Job", **TEAM)).id
        await gate.reached(2)
        await ledger.cancel(id)
        result = await ledger.wait(id)
    assert (result.state, states(result), len(provider.calls)) == (
        "cancelled",
        ["cancelled"] * 4,
        2,
    )


async def test_an_unknown_package_makes_the_task_unknown_until_it_is_reconciled(tmp_path):
    async with opened(tmp_path, by_step(c=OutcomeUnknown("cut"))) as ledger:
        result = await ledger.run("Job", **TEAM)
        assert (result.state, result.cost_usd) == ("unknown", None)
        result = await ledger.reconcile(result.id, "failed", note="Checked", cost_usd=0)
        assert (result.state, result.cost_usd) == ("failed", Decimal("0.02"))


async def test_a_team_with_no_room_for_its_first_call_is_refused_whole(tmp_path):
    async with opened(tmp_path, by_step(), {"daily_usd": "0.05"}) as ledger:
        with pytest.raises(BudgetExceeded):
            await ledger.run("Job", **TEAM)
        assert (await ledger.tasks()).total == 0


async def test_a_submitted_team_goes_on_the_next_day_from_where_the_budget_stopped_it(tmp_path):
    clock, provider = FakeClock(), by_step()
    async with (
        opened(tmp_path, provider, {"daily_usd": "0.11"}, clock=clock) as ledger,
        ledger.worker() as worker,
    ):
        id = (await ledger.submit("Job", **TEAM)).id
        await worker.idle()
        assert (await ledger.show(id)).state == "waiting"
        clock.advance(86_400)
        assert (await ledger.wait(id)).text == "OUT-d"
    assert sorted(map(step_of, provider.calls)) == list("abcd")


async def test_shutdown_gives_a_packages_call_its_grace_while_another_package_rests(tmp_path):
    gate = Gate("OUT-a")
    provider = by_step(a=gate, b=Unbilled("429", retryable=True, retry_after=50))

    async def answer_late():
        await anyio.sleep(0.2)
        gate.open()

    async with opened(tmp_path, provider) as ledger, anyio.create_task_group() as group:
        id = (await ledger.submit("Job", mode="team", steps=STEPS[:2])).id
        async with ledger.worker():
            await gate.reached()
            while not any(receipt.state for receipt in (await ledger.show(id)).receipts):
                await anyio.sleep(0.01)
            group.start_soon(answer_late)
        result = await ledger.show(id)
    assert (result.state, states(result)) == ("queued", ["succeeded", "queued"])


async def test_a_limit_that_rises_while_the_team_still_runs_reaches_its_waiting_package(tmp_path):
    gate = Gate(costing("0"))
    providers = {"free": ScriptedProvider(gate), "paid": ScriptedProvider()}
    routes = {"free": {"price": {"input": 0, "output": 0}}}
    steps = [Step("a", "DO-a", route="free"), Step("b", "DO-b", route="paid")]
    async with (
        opened(tmp_path, providers, {"daily_usd": "0.05"}, routes, clock=FakeClock()) as ledger,
        ledger.worker(),
    ):
        id = (await ledger.submit("Job", mode="team", steps=steps)).id
        with anyio.fail_after(20):
            while states(await ledger.show(id)) != ["running", "waiting"]:
                await anyio.sleep(0.01)
        await ledger.set_limits(daily_usd=1)
        gate.open()
        assert (await ledger.wait(id, timeout=10)).state == "succeeded"


async def test_a_worker_that_is_shutting_down_starts_no_further_call(tmp_path):
    gate = Gate("OUT-a")
    provider = by_step(a=gate, c=Gate())

    async def answer_late():
        await anyio.sleep(0.1)
        gate.open()

    async with opened(tmp_path, provider) as ledger, anyio.create_task_group() as group:
        id = (await ledger.submit("Job", mode="team", steps=[STEPS[0], STEPS[2]])).id
        async with ledger.worker(grace=5):
            await gate.reached()
            group.start_soon(answer_late)
        result = await ledger.show(id)
    assert (result.state, states(result), result.held_usd) == ("queued", ["succeeded", "queued"], 0)
