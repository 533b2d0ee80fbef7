"""Evidence in the ledger: imports, its own calls, ratings and what-if."""

import json
from decimal import Decimal

import pytest

from botledger import BadInput, Reply, Usage, WrongState, audit
from botledger.testing import ScriptedProvider
from tests.support.ledgers import bytes_on_disk, opened

pytestmark = pytest.mark.anyio

SUM = "Ann has 12 quinces and buys 7 pears. How many has she now?"
ROUTES = {
    "cheap": {"price": {"input": 1, "output": 1}, "quality": 0.85},
    "dear": {"price": {"input": 20, "output": 20}, "quality": 0.9},
}


def ledger_of(home, routes=ROUTES, **answers):
    providers = {name: ScriptedProvider(otherwise=answers.get(name, "ok")) for name in routes}
    return opened(home, providers, routes=routes)


@pytest.fixture
def outcomes(tmp_path):
    """The cheap model is always wrong. Each line is the same task, tried again."""
    scores = {"cheap-model": 0, "dear-model": 1, "other": 1}
    line = {"prompt": SUM, "outcomes": {m: {"score": s} for m, s in scores.items()}}
    path = tmp_path / "outcomes.jsonl"
    path.write_text(f"{json.dumps(line)}\n" * 100)
    return path


async def route(ledger, task=SUM, **options):
    return (await ledger.preview(task, **options)).packages[0].route


async def test_an_import_reaches_open_ledgers_and_leaves_old_previews_good(tmp_path, outcomes):
    async with ledger_of(tmp_path / "h") as ledger, ledger_of(tmp_path / "h") as other:
        before = await other.preview(SUM)
        done = await ledger.evidence.import_file(outcomes)
        after = await other.preview(SUM)
        assert (done.rows, done.added, done.skipped_models) == (100, 200, {"other": 100})
        assert (before.packages[0].route, after.packages[0].route) == ("cheap", "dear")
        assert after.evidence not in (None, before.evidence)
        assert (await other.confirm(before)).receipts[0].route == "cheap"
        assert (await ledger.run(SUM)).receipts[0].route == "dear"
        assert await ledger.audit.verify()


async def test_importing_again_adds_only_what_is_new(tmp_path, outcomes):
    async with ledger_of(tmp_path / "h", {"cheap": ROUTES["cheap"]}) as ledger:
        await ledger.evidence.import_file(outcomes)
    async with ledger_of(tmp_path / "h") as ledger:
        assert (await ledger.evidence.import_file(outcomes)).added == 100
        checkpoint = await ledger.audit.checkpoint()
        assert (await ledger.evidence.import_file(outcomes)).added == 0
        outcomes.write_text(outcomes.read_text().replace("Ann", "Bo") + "{")
        with pytest.raises(BadInput, match="line 101"):
            await ledger.evidence.import_file(outcomes)
        assert await ledger.audit.checkpoint() == checkpoint
        assert [record.scored for record in (await ledger.evidence.status()).records] == [100, 100]


async def test_an_export_carries_evidence_and_clearing_erases_its_words(tmp_path, outcomes):
    home = tmp_path / "h"
    async with ledger_of(home) as ledger:
        await ledger.evidence.import_file(outcomes)
        await ledger.audit.export(tmp_path / "log.jsonl")
        assert b"quince" in bytes_on_disk(home)
        await ledger.evidence.clear()
        assert b"quince" not in bytes_on_disk(home)
        assert await route(ledger) == "cheap"
    audit.restore(tmp_path / "log.jsonl", home=tmp_path / "copy")
    async with ledger_of(tmp_path / "copy") as copy:
        assert await route(copy) == "dear"


async def test_a_livebench_table_gives_unknown_models_a_prior(tmp_path):
    (tmp_path / "table.csv").write_text("model,zebra_puzzle\ncheap-model,20\ndear-model,90\n")
    routes = {name: {"price": settings["price"]} for name, settings in ROUTES.items()}
    async with ledger_of(tmp_path / "h", routes) as ledger:
        assert await ledger.evidence.qualities(SUM) == {"cheap": None, "dear": None}
        await ledger.evidence.import_livebench(tmp_path / "table.csv")
        assert await route(ledger) == "dear"


@pytest.mark.parametrize("known", [True, False])
async def test_outcomes_teach_and_survive_a_rebuild_with_no_text_kept(tmp_path, known):
    routes = ROUTES if known else {name: {"price": r["price"]} for name, r in ROUTES.items()}
    async with ledger_of(tmp_path, routes) as ledger:
        for _ in range(10):
            id = (await ledger.run(SUM, route="cheap", tenant="t")).id
            await ledger.record_outcome(id, 1)
            await ledger.record_outcome(id, 0)
        status = await ledger.evidence.status()
        assert [(record.scored, record.score) for record in status.records] == [(10, 0)]
        await ledger.audit.forget(tenant="t")
        await ledger.audit.rebuild()
        assert (await ledger.evidence.status(), await route(ledger)) == (status, "dear")
        assert b"quince" not in bytes_on_disk(tmp_path)


@pytest.mark.parametrize("check", [{"check": str.isdigit}, {"schema": {"type": "number"}}])
async def test_checks_teach_to_skip_a_route_that_fails_them(tmp_path, check):
    routes = ROUTES | {"dear": ROUTES["dear"] | {"price": {"input": 2, "output": 2}}}
    async with ledger_of(tmp_path, routes, dear="19") as ledger:
        runs = [await ledger.run(SUM, preset="economy", escalate=True, **check) for _ in range(20)]
        assert [len(runs[0].receipts), len(runs[-1].receipts), runs[-1].text] == [2, 1, "19"]
        assert await ledger.audit.verify()


async def test_a_few_own_outcomes_do_not_overturn_an_import(tmp_path, outcomes):
    async with ledger_of(tmp_path / "h") as ledger:
        await ledger.evidence.import_file(outcomes)
        for _ in range(10):
            await ledger.record_outcome((await ledger.run(SUM, route="cheap")).id, 1)
        assert await route(ledger) == "dear"


@pytest.mark.parametrize("tokens", [5, 4000])
async def test_use_teaches_the_estimate_and_does_not_move_the_choice(tmp_path, tokens):
    async with ledger_of(tmp_path, cheap=Reply("ok", Usage(20, tokens))) as ledger:
        before = await ledger.preview(SUM)
        for _ in range(8):
            await ledger.run(SUM)
        after = await ledger.preview(SUM)
    assert (after.packages[0].route, after.hold_usd) == ("cheap", before.hold_usd)
    assert tokens <= after.estimate_usd * 10**6 <= tokens + 30


async def test_a_cut_answer_teaches_nothing_and_takes_no_score(tmp_path):
    async with ledger_of(tmp_path, cheap=Reply("o", Usage(20, 1), finish="length")) as ledger:
        cut = await ledger.run(SUM, max_output_tokens=1)
        with pytest.raises(WrongState, match="no whole answer"):
            await ledger.record_outcome(cut.id, 0)
        with pytest.raises(BadInput, match="from 0"):
            await ledger.record_outcome(cut.id, float("nan"))
        assert (await ledger.evidence.status()).records == ()


async def test_ratings_part_equals_until_withdrawn_disabled_or_reset(tmp_path):
    async with ledger_of(tmp_path, {"a": ROUTES["cheap"], "b": ROUTES["cheap"]}) as ledger:
        evidence, id = ledger.evidence, (await ledger.run(SUM, route="b")).id
        for undo in (
            evidence.reset_ratings(),
            evidence.withdraw_rating(id),
            evidence.use_ratings(False),
        ):
            await evidence.rate(id, liked=True)
            assert (await route(ledger), (await evidence.qualities(SUM))["b"]) == ("b", 0.85)
            await undo
            assert await route(ledger) == "a"
        await evidence.use_ratings(True)
        assert await route(ledger) == "b"


async def test_what_if_prices_recorded_tokens_and_says_what_it_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr("botledger.application.learning.what_if._PAGE", 2)
    async with ledger_of(tmp_path) as ledger:
        for store_text in (True, True, True, False):
            await ledger.run(SUM, store_text=store_text)
        checkpoint, what_if = await ledger.audit.checkpoint(), ledger.evidence.what_if
        same, moved = await what_if(), await what_if(routes=["dear"])
        halved = await what_if(prices={"cheap": {"input": 0.5, "output": 0.5}})
        with pytest.raises(BadInput, match="dear"):
            await what_if(routes=["deer"])
        assert await ledger.audit.checkpoint() == checkpoint
    assert (same.tasks, same.difference_usd, same.skipped) == (3, 0, {"text not stored": 1})
    assert (same.recorded_usd, halved.estimate_usd) == (Decimal("0.000045"), Decimal("0.0000225"))
    assert (moved.estimate_usd, moved.moves[0].count) == (Decimal("0.0009"), 3)


async def test_a_leaderboard_does_not_lift_an_untried_route_over_proved_ones(tmp_path, outcomes):
    (tmp_path / "table.csv").write_text("model,zebra_puzzle\nnew-model,90\n")
    routes = ROUTES | {"new": {"price": {"input": 0, "output": 0}}}
    async with ledger_of(tmp_path / "h", routes) as ledger:
        await ledger.evidence.import_livebench(tmp_path / "table.csv")
        assert await route(ledger) == "new"
        await ledger.evidence.import_file(outcomes)
        assert await route(ledger) == "dear"
