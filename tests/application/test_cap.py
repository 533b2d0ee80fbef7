"""Promises 1 to 3: the cap holds, it is usable, and unknown is never zero."""

import decimal
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import anyio
import pytest

from botledger import (
    BudgetExceeded,
    OutcomeUnknown,
    Reply,
    Result,
    RoutePaused,
    UnknownPrice,
    Usage,
)
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.ledgers import HOLD, Gate, costing, opened, outcome_of

pytestmark = pytest.mark.anyio


async def burst(ledger, count, **options):
    return await anyio.gather(*(outcome_of(ledger.run("Go", **options)) for _ in range(count)))


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_parallel_calls_cannot_all_see_the_old_total(tmp_path):
    provider = ScriptedProvider(otherwise=costing("0.10"))
    async with opened(tmp_path, provider, {"daily_usd": 1}) as ledger:
        outcomes = await burst(ledger, 200)
        assert len(provider.calls) == 10
        assert sum(isinstance(each, BudgetExceeded) for each in outcomes) == 190
        assert (await ledger.spend()).today.spent_usd == 1
        assert (await ledger.tasks()).total == 10


async def test_a_new_tenants_first_burst_meets_the_default_limit(tmp_path):
    provider = ScriptedProvider(otherwise=costing("0.10"))
    async with opened(tmp_path, provider, {"scopes": {"tenant:*": {"daily_usd": 0.1}}}) as ledger:
        await burst(ledger, 8, tenant="acme")
        assert len(provider.calls) == 1
        assert (await ledger.run("Go", tenant="other")).state == "succeeded"
        await ledger.set_limits("tenant:acme", daily_usd="none")
        assert (await ledger.run("Go", tenant="acme")).state == "succeeded"
        assert (await ledger.spend("tenant:acme")).total_usd == Decimal("0.2")


async def test_a_settled_hold_is_given_back(tmp_path):
    async with opened(tmp_path, ScriptedProvider(otherwise=costing("0.02"))) as ledger:
        await ledger.run("Go", key="once")
        await ledger.run("Go", key="once")
        today = (await ledger.spend()).today
        assert (today.spent_usd, today.held_usd) == (Decimal("0.02"), 0)


async def test_the_worked_example_costs_what_it_should_in_any_decimal_context(tmp_path):
    provider = ScriptedProvider(usage=Usage(1000, 500))
    routes = {"main": {"price": {"input": 1, "output": 5}}}
    with decimal.localcontext(prec=1, traps=[decimal.Inexact, decimal.Rounded]):
        async with opened(tmp_path, provider, {"daily_usd": 5}, routes) as ledger:
            result = await ledger.run("Go")
            assert result.cost_usd == (await ledger.spend()).total_usd == Decimal("0.0035")


async def test_work_waits_for_calls_in_flight_and_uses_the_whole_cap(tmp_path):
    provider = ScriptedProvider(otherwise=costing("0.01"))
    async with opened(tmp_path, provider, {"daily_usd": 1}) as ledger:
        outcomes = await burst(ledger, 200)
        assert sum(isinstance(each, Result) for each in outcomes) == 91
        assert 1 - (await ledger.spend()).total_usd < HOLD


async def test_a_small_hold_does_not_overtake_a_large_one_that_waits(tmp_path):
    gate = Gate(costing("0"))
    provider = ScriptedProvider(gate, otherwise=costing("0"))
    async with opened(tmp_path, provider, {"daily_usd": "0.15"}) as ledger:
        async with anyio.create_task_group() as group:
            group.create_task(ledger.run("first"))
            await gate.reached()
            group.create_task(ledger.run("large"))
            await anyio.sleep(0.1)
            group.create_task(ledger.run("small", max_output_tokens=10))
            await anyio.sleep(0.1)
            assert len(provider.calls) == 1
            gate.open()
        assert [call.messages[0].text for call in provider.calls] == ["first", "large", "small"]


async def test_the_wait_for_calls_in_flight_is_bounded(tmp_path):
    gate = Gate()
    async with (
        opened(tmp_path, ScriptedProvider(gate), {"daily_usd": "0.1", "wait_s": 0.05}) as ledger,
        anyio.create_task_group() as group,
    ):
        group.create_task(ledger.run("first"))
        await gate.reached()
        with pytest.raises(BudgetExceeded, match="in flight left no room"):
            await ledger.run("second")
        gate.open()


async def test_an_unknown_hold_counts_as_spent_and_is_not_waited_for(tmp_path):
    provider = ScriptedProvider(Reply("no usage came"))
    async with opened(tmp_path, provider, {"daily_usd": "0.15", "wait_s": 600}) as ledger:
        result = await ledger.run("Go")
        assert (result.state, result.cost_usd, result.held_usd) == ("succeeded", None, HOLD)
        assert result.receipts[0].basis == "usage-missing"
        with pytest.raises(BudgetExceeded, match=r"\$0.10 held for calls of unknown cost"):
            await ledger.run("Go")


async def test_a_reported_zero_is_kept_and_flagged(tmp_path):
    async with opened(tmp_path, ScriptedProvider(Reply("text", Usage(0, 0)))) as ledger:
        (receipt,) = (await ledger.run("Go")).receipts
        assert (receipt.cost_usd, receipt.flags) == (0, ("zero-usage",))


async def test_a_bill_above_the_hold_is_recorded_as_billed_and_flagged(tmp_path):
    provider = ScriptedProvider(Reply("ok", Usage(1, 1), reported_usd=Decimal("0.75")))
    async with opened(tmp_path, provider, {"daily_usd": "0.5"}) as ledger:
        assert (await ledger.run("Go")).receipts[0].flags == ("over-hold",)
        assert (await ledger.spend()).today.spent_usd == Decimal("0.75")


async def test_an_unpriced_route_under_a_limit_needs_an_accepted_ceiling(tmp_path):
    provider = ScriptedProvider()
    async with opened(tmp_path, provider, {"daily_usd": 1}, {"main": {}}) as ledger:
        with pytest.raises(UnknownPrice):
            await ledger.run("Go", max_usd=1)
        assert provider.calls == []
        result = await ledger.run("Go", ceiling_usd="0.25")
        assert (result.cost_usd, result.receipts[0].basis) == (None, "price-missing")
        assert (await ledger.spend()).today.held_usd == Decimal("0.25")


async def test_a_limit_set_after_the_preview_still_stops_an_unpriced_route(tmp_path):
    async with opened(tmp_path, ScriptedProvider(), routes={"main": {}}) as ledger:
        preview = await ledger.preview("Go")
        await ledger.set_limits(daily_usd=1)
        with pytest.raises(UnknownPrice):
            await ledger.confirm(preview)


async def test_zero_forbids_paid_work_but_not_free_work(tmp_path):
    providers = {"main": ScriptedProvider(), "free": ScriptedProvider()}
    routes = {"free": {"price": {"input": 0, "output": 0}}}
    async with opened(tmp_path, providers, {"daily_usd": 0}, routes) as ledger:
        assert (await ledger.run("Go", route="free")).cost_usd == 0
        with pytest.raises(BudgetExceeded):
            await ledger.run("Go", route="main")


async def test_a_task_limit_covers_its_retries(tmp_path):
    provider = ScriptedProvider(OutcomeUnknown("cut"))
    async with opened(tmp_path, provider) as ledger:
        result = await ledger.run("Go", max_usd="0.15")
        with pytest.raises(BudgetExceeded, match=r"Task limit \$0.15"):
            await ledger.retry(result.id)
        assert (await ledger.show(result.id)).state == "unknown"


async def test_the_day_turns_at_midnight_in_the_budgets_zone(tmp_path):
    clock = FakeClock(datetime(2030, 7, 31, 14, 59, 59, tzinfo=UTC))
    budget = {"daily_usd": "0.1", "monthly_usd": "0.1", "timezone": "Asia/Tokyo"}
    provider = ScriptedProvider(otherwise=costing("0.10"))
    async with opened(tmp_path, provider, budget, clock=clock) as ledger:
        await ledger.run("Go")
        with pytest.raises(BudgetExceeded, match="2030-08-01 00:00 Asia/Tokyo") as refusal:
            await ledger.run("Go")
        assert refusal.value.retry_at == datetime(2030, 7, 31, 15, tzinfo=UTC)
        clock.advance(1)
        assert (await ledger.run("Go")).state == "succeeded"


async def test_a_new_time_zone_never_opens_a_fresh_day(tmp_path):
    clock = FakeClock(datetime(2030, 1, 15, 20, tzinfo=UTC))
    provider = ScriptedProvider(otherwise=costing("0.10"))
    async with opened(tmp_path, provider, {"daily_usd": "0.1"}, clock=clock) as ledger:
        await ledger.run("Go")
        spend = await ledger.set_limits(timezone="Asia/Tokyo")  # Where it is the 16th already.
        assert spend.today.resets_at == datetime(2030, 1, 16, 15, tzinfo=UTC)
        with pytest.raises(BudgetExceeded):
            await ledger.run("Go")


async def test_a_call_is_charged_to_the_day_that_admitted_it(tmp_path):
    clock = FakeClock()

    async def overnight(call):
        clock.advance(timedelta(days=1))
        return costing("0.05")

    async with opened(tmp_path, ScriptedProvider(overnight), clock=clock) as ledger:
        await ledger.run("Go")
        spend = await ledger.spend(by="day")
        assert spend.today.spent_usd == 0
        assert [(day.name, day.spent_usd) for day in spend.groups] == [
            ("2030-01-15", Decimal("0.05"))
        ]


async def test_opening_applies_only_the_settings_that_changed(tmp_path):
    async def daily_limit(budget):
        async with opened(tmp_path, ScriptedProvider(), budget) as ledger:
            return (await ledger.spend()).today.limit_usd

    async with opened(tmp_path, ScriptedProvider(), {"daily_usd": 5}) as ledger:
        await ledger.set_limits(daily_usd=2)
    assert await daily_limit({"daily_usd": 5}) == 2
    assert await daily_limit({"daily_usd": 7}) == 7
    assert await daily_limit({}) == 7
    assert await daily_limit({"daily_usd": "none"}) is None


async def test_an_outage_pauses_the_route_and_probes_it_ever_less_often(tmp_path):
    clock = FakeClock()
    provider = ScriptedProvider(*[OutcomeUnknown("500")] * 4)
    async with opened(tmp_path, provider, clock=clock) as ledger:
        for _ in range(3):
            await ledger.run("Go")
        for pause in (30, 60):
            clock.advance(pause - 1)
            with pytest.raises(RoutePaused):
                await ledger.run("Go")
            clock.advance(1)
            probe = await ledger.run("Go")
        assert probe.state == (await ledger.run("Go")).state == "succeeded"
        assert (await ledger.spend()).held_usd == 4 * HOLD


async def test_calls_that_their_deadline_cuts_off_pause_no_route(tmp_path):
    provider = ScriptedProvider(*[Gate()] * 3)
    async with opened(tmp_path, provider, clock=FakeClock()) as ledger:
        cut = [await ledger.run("Go", deadline=0.01) for _ in range(3)]
        assert (await ledger.run("Go")).state == "succeeded"
        assert {(each.state, each.reason) for each in cut} == {("unknown", "deadline")}
        assert (await ledger.spend()).held_usd == 3 * HOLD


async def test_one_tenants_timeouts_pause_a_route_for_that_tenant_alone(tmp_path):
    provider = ScriptedProvider(*[Gate()] * 3)
    async with opened(tmp_path, provider, clock=FakeClock()) as ledger:
        for _ in range(3):
            await ledger.run("Go", tenant="hasty", timeout=0.1)
        with pytest.raises(RoutePaused, match="for tenant hasty"):
            await ledger.run("Go", tenant="hasty")
        assert (await ledger.run("Go", tenant="calm")).state == "succeeded"
        assert await ledger.audit.verify()


@pytest.mark.parametrize("tenants", ["aab", "aaab", [None] * 3])
async def test_timeouts_that_are_not_one_tenants_pause_a_route_for_all(tmp_path, tenants):
    async with opened(tmp_path, ScriptedProvider(otherwise=Gate()), clock=FakeClock()) as ledger:
        for tenant in tenants:
            await ledger.run("Go", tenant=tenant, timeout=0.05)
        with pytest.raises(RoutePaused):
            await ledger.run("Go", tenant="calm", timeout=0.05)


async def test_scoring_an_old_answer_does_not_end_an_outage(tmp_path):
    provider = ScriptedProvider("ok", otherwise=OutcomeUnknown("500"))
    async with opened(tmp_path, provider, clock=FakeClock()) as ledger:
        old, *_ = [await ledger.run("Go") for _ in range(4)]
        await ledger.record_outcome(old.id, 1)
        with pytest.raises(RoutePaused):
            await ledger.run("Go")


async def test_spend_groups_by_route_tenant_and_label(tmp_path):
    providers = {name: ScriptedProvider(otherwise=costing("0.01")) for name in "ab"}
    async with opened(tmp_path, providers) as ledger:
        await ledger.run("Go", route="a", tenant="acme", labels={"job": "x"})
        await ledger.run("Go", route="b", tenant="acme", labels={"job": "y"})
        await ledger.run("Go", route="b")

        async def calls(by, scope="global"):
            return {group.name: group.calls for group in (await ledger.spend(scope, by=by)).groups}

        assert await calls("route") == {"a": 1, "b": 2}
        assert await calls("model", "tenant:acme") == {"a-model": 1, "b-model": 1}
        assert await calls("tenant") == {"acme": 2, "": 1}
        assert await calls("scope") == {"global": 3, "tenant:acme": 2}
        assert await calls("label") == {"job=x": 1, "job=y": 1, "": 1}
        assert await calls("label:job") == {"x": 1, "y": 1, "": 1}
