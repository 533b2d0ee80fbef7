from decimal import Decimal

import pytest

from botledger import BudgetExceeded, Price, Reply, Usage
from botledger.domain.request import Terms
from tests.support.agents import API, Hangs, ScriptedAgent, done, faulty, subscribed
from tests.support.ledgers import opened, until

pytestmark = pytest.mark.anyio

PRICED = {"model": "m", "price": {"input": 1, "output": 5}, **API}


@pytest.mark.parametrize(
    ("route", "budget", "options", "ceiling"),
    [
        ({"ceiling_usd": 3}, {}, {}, "3"),
        ({"ceiling_usd": 3}, {}, {"ceiling_usd": 4}, "4"),
        ({"ceiling_usd": 3}, {}, {"max_usd": 1}, "1"),
        ({}, {}, {"max_usd": 7}, "7"),
        ({}, {}, {}, "2"),
        ({}, {"daily_usd": 2}, {}, "0.5"),
        ({}, {"task_usd": 50}, {}, "2"),
        ({"price": {"input": 0, "output": 0}}, {}, {}, "2"),
    ],
)
async def test_a_run_holds_the_ceiling_that_was_shown(tmp_path, route, budget, options, ceiling):
    agent = ScriptedAgent()
    async with opened(tmp_path, agent, budget, {"main": route}) as ledger:
        preview = await ledger.preview("Explain", **options)
        (receipt,) = (await ledger.confirm(preview)).receipts
    held = preview.hold_usd, receipt.hold_usd, agent.calls[0].errand.ceiling_usd
    assert set(held) == {Decimal(ceiling)}
    assert [item.code for item in preview.confirmations] == ["spend", "ceiling"]
    assert "weaker than an API call's" in preview.confirmations[1].text


@pytest.mark.parametrize("budget", [{"daily_usd": 0}, {"task_usd": 0}])
async def test_a_limit_of_zero_refuses_an_api_billed_run(tmp_path, budget):
    async with opened(tmp_path, ScriptedAgent(), budget, {"main": {}}) as ledger:
        with pytest.raises(BudgetExceeded):
            await ledger.run("Explain")


async def test_a_ceiling_that_does_not_fit_is_named_in_the_remedy(tmp_path):
    async with opened(tmp_path, ScriptedAgent(), {"daily_usd": "0.5"}, {"main": API}) as ledger:
        assert "lower ceiling_usd" in (await ledger.preview("Explain")).warnings[0]
        with pytest.raises(BudgetExceeded, match="lower ceiling_usd"):
            await ledger.run("Explain")


async def test_a_tasks_limit_is_shared_by_its_packages_and_its_retries(tmp_path):
    agent, steps = ScriptedAgent(faulty()), [{"id": id, "task": "Do it"} for id in "xy"]
    async with opened(tmp_path, agent, routes={"main": {}}) as ledger:
        await ledger.retry((await ledger.run("Explain", max_usd=1)).id)
        await ledger.run("Explain", mode="team", steps=steps, max_usd=1)
    assert [call.errand.ceiling_usd for call in agent.calls] == [1, 0.75, 0.5, 0.5]


@pytest.mark.parametrize(
    ("reply", "cost", "basis"),
    [
        (done("0", model="m"), "0", "reported"),
        (done(None, model="m"), "0.0035", "settings"),
        (done(None, model="vendor/m-20300101"), "0.0035", "settings"),
        (done(None), None, "model-unverified"),
        (done(None, model="m-mini"), None, "model-unmatched"),
        (done(None, model="n", price=Price(Decimal(2), Decimal(0))), "0.002", "catalogue"),
        (Reply("done", None, model="m"), None, "usage-missing"),
        (faulty(usd="0.4"), "0.4", "reported"),
        (faulty(usd="0.4", partial=True), None, "partial"),
    ],
)
async def test_a_cost_is_known_only_from_whole_evidence(tmp_path, reply, cost, basis):
    async with opened(tmp_path, ScriptedAgent(reply), routes={"main": PRICED}) as ledger:
        result = await ledger.run("Explain")
        assert (await ledger.spend()).held_usd == (0 if cost else 1)
        assert (await ledger.audit.verify()).ok
    assert (result.cost_usd, result.receipts[0].basis) == (cost and Decimal(cost), basis)
    assert result.state == ("failed" if reply.fault else "succeeded")


async def test_partial_evidence_above_the_ceiling_counts_in_its_place(tmp_path):
    agent = ScriptedAgent(faulty("ceiling", usd="1.3", partial=True))
    async with opened(tmp_path, agent, routes={"main": API}) as ledger:
        result = await ledger.run("Explain")
        assert (result.reason, result.receipts[0].flags) == ("ceiling", ("over-hold", "partial"))
        assert result.held_usd == (await ledger.spend()).held_usd == Decimal("1.3")
        assert (await ledger.audit.verify()).ok
        await ledger.reconcile(result.id, "failed", note="The invoice.", cost_usd="1.4")
        assert (await ledger.spend()).held_usd == 0


@pytest.mark.parametrize("how", ["timeout", "cancel"])
@pytest.mark.parametrize("evidence", [done(), done(partial=True), None])
async def test_only_an_agents_evidence_confirms_that_it_stopped(tmp_path, how, evidence):
    hangs = Hangs(evidence)
    async with opened(tmp_path, ScriptedAgent(hangs), routes={"main": API}) as ledger:
        async with ledger.worker():
            task = await ledger.submit("Explain", timeout=0.05 if how == "timeout" else None)
            await until(lambda: hangs.started)
            if how == "cancel":
                await ledger.cancel(task.id)
            result = await ledger.wait(task.id)
        assert (await ledger.audit.verify()).ok
    stopped = "failed" if how == "timeout" else "cancelled"
    assert result.state == (stopped if evidence else "unknown")
    assert result.held_usd == (0 if evidence and not evidence.partial else 1)
    assert result.receipts[0].usage == (evidence and Usage(1000, 500))


async def test_work_confirmed_on_a_subscription_is_never_billed(tmp_path):
    async with opened(tmp_path, subscribed()) as ledger:
        task = await ledger.submit("Explain")
    billed = ScriptedAgent()
    async with opened(tmp_path, billed) as ledger, ledger.worker():
        result = await ledger.wait(task.id)
    assert "no longer billed as it was" in result.error
    assert not billed.calls


def test_an_agent_gets_longer_than_a_call_unless_the_caller_says():
    assert (Terms().seconds(), Terms().seconds(agent=True)) == (600, 3600)
    assert Terms(timeout=600).seconds(agent=True) == 600
