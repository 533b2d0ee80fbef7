from datetime import timedelta

import anyio
import pytest

import botledger
from botledger import BadInput, NoRoute, Reply, RoutePaused, Unbilled
from botledger.domain.coding.subscription import Use
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.agents import (
    API,
    SUBSCRIPTION,
    ScriptedAgent,
    done,
    faulty,
    repository,
    subscribed,
)
from tests.support.ledgers import DIME, opened, outcome_of, parts

pytestmark = pytest.mark.anyio

STEPS = [{"id": id, "task": "Do it"} for id in "xy"]


def with_quota(home, agent, **quota):
    return opened(home, agent, {"wait_s": 20}, {"main": {**SUBSCRIPTION, "quota": quota}})


def routes_of(result):
    return [receipt.route for receipt in result.receipts]


async def test_a_subscription_counts_calls_and_tokens_and_never_dollars(tmp_path):
    agent = subscribed(done("9"), Reply("no usage", None), Unbilled("Logged out."))
    async with opened(tmp_path, agent, {"daily_usd": 0}) as ledger:
        assert (await ledger.preview("Explain")).confirmations == ()
        result = await ledger.run("Explain", tenant="acme")
        for _ in range(2):
            await ledger.run("Explain")
        spend, of_acme = await ledger.spend(), await ledger.spend("tenant:acme")
        assert (await ledger.audit.verify()).ok
        assert "on a subscription" in str(await ledger.audit.explain(result.id))
    assert (result.receipts[0].basis, agent.calls[0].errand.ceiling_usd) == ("subscription", None)
    assert (spend.total_usd, spend.held_usd, spend.unknown_calls) == (0, 0, 0)
    assert spend.subscriptions[0].today == Use(calls=2, tokens=1500, unmeasured=1)
    assert of_acme.subscriptions[0].month == Use(calls=1, tokens=1500)


@pytest.mark.parametrize("quota", [{"daily_calls": 3}, {"monthly_tokens": 4000}])
async def test_a_quota_holds_across_ledgers_that_run_at_once(tmp_path, quota):
    async def slow(call):
        await anyio.sleep(0.02)
        return done()

    async def run(ledger):
        outcomes.append(await outcome_of(ledger.run("Explain")))

    agent, outcomes = subscribed(otherwise=slow), []
    async with (
        with_quota(tmp_path, agent, **quota) as one,
        with_quota(tmp_path, agent, **quota) as other,
        anyio.create_task_group() as group,
    ):
        for ledger in (one, other) * 4:
            group.start_soon(run, ledger)
    assert len(agent.calls) == 3
    assert sum(isinstance(outcome, RoutePaused) for outcome in outcomes) == 5


async def test_a_running_ledger_obeys_a_quota_that_another_lowered(tmp_path):
    async with with_quota(tmp_path, subscribed(), daily_calls=5) as running:
        await running.run("Explain")
        async with with_quota(tmp_path, subscribed(), daily_calls=1):
            with pytest.raises(RoutePaused, match="1 of its 1 daily calls"):
                await running.run("Explain")


async def test_a_missing_quota_lifts_nothing_and_none_does(tmp_path):
    async def run_under(**quota):
        async with with_quota(tmp_path, subscribed(), **quota) as ledger:
            outcome = await outcome_of(ledger.run("Explain"))
            return isinstance(outcome, RoutePaused), (await ledger.audit.verify()).events

    was_refused, events = await run_under(daily_calls=0)
    assert was_refused
    assert await run_under(daily_calls=0) == await run_under() == (True, events)
    assert not (await run_under(daily_calls="None"))[0]


async def test_unknown_usage_is_not_zero_against_a_quota(tmp_path):
    async with with_quota(tmp_path, subscribed(Reply("ok", None)), daily_tokens=50_000) as ledger:
        await ledger.run("Explain")
        assert "quota.daily_tokens" in (await ledger.preview("Explain")).warnings[0]


async def test_a_quota_is_back_in_the_next_window(tmp_path):
    clock, route = FakeClock(), {**SUBSCRIPTION, "quota": {"daily_calls": 1}}
    async with opened(tmp_path, subscribed(), routes={"main": route}, clock=clock) as ledger:
        await ledger.run("Explain")
        with pytest.raises(RoutePaused, match="1 of its 1 daily calls"):
            await ledger.run("Explain")
        clock.advance(timedelta(hours=12))
        assert (await ledger.run("Explain")).state == "succeeded"


@pytest.mark.parametrize("route", [{"quota": {"daily_calls": 1}}, {"quota": {"daily_calls": -1}}])
async def test_a_quota_that_cannot_apply_is_refused(tmp_path, route):
    with pytest.raises(BadInput, match=r"routes\.main\.quota"):
        async with opened(tmp_path, ScriptedAgent(), routes={"main": route}):
            pass


@pytest.mark.parametrize(("said", "rest"), [(None, 3600), (90, 90), (1e300, 31 * 86_400)])
async def test_a_used_up_subscription_rests_while_its_listed_fallback_works(tmp_path, said, rest):
    clock = FakeClock()
    providers = {"api": ScriptedProvider(), "plan": subscribed(faulty("quota", said))}
    routes = {"api": {**DIME, "quality": 1}, "plan": SUBSCRIPTION}
    async with opened(tmp_path, providers, routes=routes, clock=clock) as ledger:
        preview = await ledger.preview("Explain")
        assert "API billing: api, at up to $0.10" in preview.confirmations[-1].text
        assert routes_of(await ledger.confirm(preview)) == ["plan", "api"]
        clock.advance(rest - 1)
        assert routes_of(await ledger.run("Explain")) == ["api"]
        assert (await ledger.spend()).subscriptions[0].rests_until
        clock.advance(1)
        assert routes_of(await ledger.run("Explain")) == ["plan"]


async def test_a_fallback_needs_a_price_and_room_in_the_budget(tmp_path):
    api, unpriced = ScriptedProvider(), ScriptedProvider()
    providers = {"plan": subscribed(faulty("quota")), "unpriced": unpriced, "api": api}
    async with opened(tmp_path, providers, routes={"unpriced": {}}) as ledger:
        preview = await ledger.preview("Explain")
        assert "may not fall back" in preview.proposal.reasons["unpriced"]
        await ledger.set_limits(daily_usd=0)
        assert "Daily limit" in (await ledger.confirm(preview)).error
    assert not api.calls + unpriced.calls


@pytest.mark.parametrize("kind", ["edit", "team"])
async def test_an_edit_or_a_team_moves_to_api_billing_only_when_asked(tmp_path, kind):
    options = {"mode": "team", "steps": STEPS}
    if kind == "edit":
        options = {"folder": repository(tmp_path / "repo"), "edit": True}
    providers = {"api": ScriptedAgent(), "plan": subscribed(otherwise=faulty("quota"))}
    async with opened(tmp_path / "home", providers, routes={"api": API}) as ledger:
        assert (await ledger.run("Fix", **options)).state == "failed"
        with pytest.raises(RoutePaused, match="api-only"):
            await ledger.run("Fix", **options)
        assert not providers["api"].calls
        assert set(routes_of(await ledger.run("Fix", billing="api-only", **options))) == {"api"}


async def test_the_settings_preference_binds_unless_a_task_has_its_own(tmp_path):
    given = parts({"api": ScriptedProvider(), "plan": subscribed()})
    given["settings"]["billing"] = "subscription-only"
    async with botledger.open(tmp_path, **given) as ledger:
        assert len((await ledger.preview("Explain")).packages[0].choices) == 1
        with pytest.raises(NoRoute, match="subscription-only"):
            await ledger.run("Explain", route="api")
        assert routes_of(await ledger.run("Explain", billing="api-only")) == ["api"]


async def test_a_bot_on_a_subscription_needs_no_funds_and_offers_none_of_its_tools(tmp_path):
    async with opened(tmp_path, {"api": ScriptedProvider(), "plan": subscribed()}) as ledger:
        await ledger.bots.create("Api", route="api", tools=["read_file"])
        await ledger.bots.create("Plan", route="plan", tools=["read_file"], daily_usd=0)
        assert (await ledger.bots.preview("Explain")).bot == "plan"
        assert (await ledger.bots.preview("Explain", tools=["read_file"])).bot == "api"
        assert (await ledger.bots.chat("Plan", "Explain")).text == "done"


async def test_a_subscription_known_to_be_too_weak_does_not_come_first(tmp_path):
    routes = {"api": {**DIME, "quality": 0.99}, "plan": {"quality": 0.1}}
    providers = {"api": ScriptedProvider(), "plan": subscribed()}
    async with opened(tmp_path, providers, routes=routes) as ledger:
        assert routes_of(await ledger.run("Explain")) == ["api"]
