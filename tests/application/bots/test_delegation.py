"""Bot routing, and a Main Bot's child tasks."""

import json
from decimal import Decimal

import anyio
import pytest

from botledger import BadInput, NoRoute, NotFound, StalePreview, Unbilled
from botledger.testing import ScriptedProvider
from tests.support.bots import calls, results
from tests.support.ledgers import DIME, Gate, costing, opened

pytestmark = pytest.mark.anyio

STATUS = ("bot_task_plan_status", {})


def to(bot, task="Do it"):
    return ("bot_route_task", {"task": task, "bot": bot})


async def team(ledger, **workers):
    await ledger.bots.create("boss", route="main", main=True)
    for name, options in workers.items():
        await ledger.bots.create(name, **{"route": name, **options})


async def test_a_main_bot_waits_for_its_children_and_pays_for_them(tmp_path):
    providers = {
        "main": ScriptedProvider(calls(to("a"), to("b")), calls(STATUS), costing("0.01", "Both")),
        "a": ScriptedProvider(costing("0.02", "From a")),
        "b": ScriptedProvider(costing("0.03", "From b")),
    }
    async with opened(tmp_path, providers) as ledger:
        await team(ledger, a={}, b={})
        result = await ledger.bots.chat("boss", "Go", tenant="acme")
        told = json.loads(results(providers["main"].calls[-1])[-1].text)
        assert [each["answer"] for each in told] == ["From a", "From b"]
        assert (result.text, result.cost_usd) == ("Both", Decimal("0.08"))
        spent = {g.name: g.spent_usd for g in (await ledger.spend(by="scope")).groups}
        assert spent == {
            **dict.fromkeys(("global", "tenant:acme", "bot:boss"), Decimal("0.08")),
            "bot:a": Decimal("0.02"),
            "bot:b": Decimal("0.03"),
        }
        assert [g.name for g in (await ledger.spend(by="bot")).groups] == ["a", "b", "boss"]
        assert (await ledger.audit.verify()).ok


async def test_a_retry_runs_what_it_delegates(tmp_path):
    providers = {
        "main": ScriptedProvider(Unbilled("401"), calls(to("a"), STATUS)),
        "a": ScriptedProvider(),
    }
    async with opened(tmp_path, providers) as ledger:
        await team(ledger, a={})
        result = await ledger.retry((await ledger.bots.chat("boss", "Go")).id)
    assert (result.state, result.delegated[0].state) == ("succeeded", "succeeded")


async def test_a_child_counts_against_the_root_tasks_limit(tmp_path):
    providers = {"main": ScriptedProvider(calls(to("a"), STATUS)), "a": ScriptedProvider()}
    async with opened(tmp_path, providers) as ledger:
        await team(ledger, a={})
        result = await ledger.bots.chat("boss", "Go", max_usd="0.105")
    assert "Task limit" in result.delegated[0].error
    assert providers["a"].calls == []


async def test_a_child_has_only_its_own_grants_and_cannot_loop(tmp_path):
    (work := tmp_path / "work").mkdir()
    write = ("write_file", {"path": str(work / "x"), "content": "x"})
    providers = {
        "main": ScriptedProvider(calls(to("a"), STATUS)),
        "a": ScriptedProvider(calls(write, to("boss"), to("a"))),
    }
    async with opened(tmp_path / "home", providers) as ledger:
        await team(ledger, a={"main": True})
        await ledger.bots.update(
            "boss", tools=["write_file"], trusted=["write_file"], folders=[work]
        )
        await ledger.bots.chat("boss", "Go")
        assert (await ledger.tasks()).total == 2
    refused, *loops = results(providers["a"].calls[1])
    assert "no tool" in refused.text
    assert all("come through it already" in loop.text for loop in loops)


async def test_a_preview_by_a_main_bot_submits_nothing(tmp_path):
    asked = ("bot_dispatch", {"task": "Do it", "preview": True})
    providers = {"main": ScriptedProvider(calls(asked)), "a": ScriptedProvider()}
    async with opened(tmp_path, providers) as ledger:
        await team(ledger, a={})
        assert (await ledger.bots.chat("boss", "Go")).delegated == ()
    assert json.loads(results(providers["main"].calls[1])[0].text)["scored"][0]["bot"] == "a"


@pytest.mark.parametrize("by", ["request", "caller"])
async def test_a_stop_reaches_the_children(tmp_path, by):
    gate = Gate()
    providers = {"main": ScriptedProvider(calls(to("a"), STATUS)), "a": ScriptedProvider(gate)}
    async with opened(tmp_path, providers) as ledger:
        await team(ledger, a={})
        async with anyio.create_task_group() as group:
            group.create_task(ledger.bots.chat("boss", "Go"))
            await gate.reached()
            if by == "request":
                await ledger.cancel((await ledger.tasks()).tasks[-1].id)
            else:
                group.cancel_scope.cancel()
        assert [task.state for task in (await ledger.tasks()).tasks] == ["cancelled"] * 2


@pytest.fixture
async def market(tmp_path):
    routes = {"good": {**DIME, "quality": 0.95}, "fair": {**DIME, "quality": 0.6}, "bare": {}}
    async with opened(tmp_path, dict.fromkeys(routes, ScriptedProvider()), routes=routes) as ledger:
        await ledger.bots.create("dear", route="good", tools=["ask_user"])
        await ledger.bots.create("cheap", route="fair", price={"input": 0, "output": 10})
        yield ledger


async def test_presets_weigh_each_bots_own_price_against_quality(market):
    previews = [await market.bots.preview("Go", preset=p) for p in ("economy", "quality")]
    assert [preview.bot for preview in previews] == ["cheap", "dear"]
    assert previews[0].ranking.scored[0].score == pytest.approx(0.8 * 0.1 + 0.15 * 0.4)


async def test_evidence_outranks_a_declared_quality(market, tmp_path):
    outcomes = {"good-model": {"score": 0}, "fair-model": {"score": 1}}
    rows = (
        {"id": str(n), "prompt": f"Sort these {n} parcels", "outcomes": outcomes} for n in range(60)
    )
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    await market.evidence.import_file(tmp_path / "rows.jsonl")
    assert (await market.bots.preview("Sort these 7 parcels", preset="quality")).ranking.scored[
        0
    ].quality > 0.9
    assert (await market.bots.preview("Sort these 7 parcels", preset="quality")).bot == "cheap"


async def test_every_reason_is_given_and_a_pin_passes_the_same_checks(market):
    await market.bots.update("cheap", enabled=False, daily_usd=0)
    preview = await market.bots.preview("Go", tools=["ask_user"], bot="Cheap")
    assert [r.code for r in preview.ranking.rejections] == ["disabled", "missing-tool", "no-funds"]
    with pytest.raises(NoRoute, match="disabled"):
        await market.bots.dispatch(preview)


async def test_a_code_finds_the_one_submission_and_a_changed_input_retires_a_preview(market):
    first, second = await market.bots.preview("Go"), await market.bots.preview("Go")
    with pytest.raises(NotFound):
        await market.bots.find(first.code)
    submitted = await market.bots.dispatch(first)
    await market.bots.update("dear", price={"input": 0, "output": 99})
    assert await market.bots.dispatch(first) == await market.bots.find(first.code) == submitted
    with pytest.raises(StalePreview):
        await market.bots.dispatch(second)
    with pytest.raises(BadInput, match="not a submission code"):
        await market.bots.find("nonsense")
    assert (await market.bots.resume(submitted.id)).state == "succeeded"
