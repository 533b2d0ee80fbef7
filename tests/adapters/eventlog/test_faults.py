"""What can go wrong with any store, as the ledger's user meets it."""

from contextlib import closing, contextmanager
from decimal import Decimal

import pytest

import botledger
from botledger.adapters.bootstrap import open_store
from botledger.adapters.eventlog import tables
from botledger.application.log.views import SNAPSHOT_EVERY
from botledger.application.settings import Settings
from botledger.testing import ScriptedProvider
from tests.support.ledgers import costing

pytestmark = pytest.mark.anyio


@contextmanager
def locked(place):
    with closing(open_store(place.home, Settings(store=place.url))) as store, store.write():
        yield


def damage(place, how, pattern):
    garbage = r"'\x7b00'" if place.url else "x'7b00'"
    change = {
        "corrupt": f"UPDATE botledger_rows SET value = {garbage}",
        "missing": "DELETE FROM botledger_rows",
    }[how]
    assert place.sql(f"{change} WHERE key LIKE '{pattern}' RETURNING key")


async def test_a_locked_store_is_read_but_sends_nothing(place, monkeypatch):
    monkeypatch.setattr(tables, "LOCK_TIMEOUT_S", 0.1)
    provider = ScriptedProvider()
    async with place.open(provider) as ledger:
        first = await ledger.run("one")
        with locked(place):
            with pytest.raises(botledger.StoreError, match=r"keeps it locked\. End or resume"):
                await ledger.run("two")
            async with place.open(provider) as reader:
                assert await reader.show(first.id) == first
        assert len(provider.calls) == 1
        assert (await ledger.run("two")).text == "ok"
        assert (await ledger.tasks()).total == 2


async def test_a_receipt_that_meets_a_locked_store_lands_later(place, monkeypatch):
    monkeypatch.setattr(tables, "LOCK_TIMEOUT_S", 0.1)
    lock = locked(place)

    async def lock_and_answer(call):
        lock.__enter__()
        return costing("0.03", "paid for")

    provider = ScriptedProvider(lock_and_answer)
    async with place.open(provider) as ledger:
        with pytest.raises(botledger.StoreError, match="locked"):
            await ledger.run("one", key="k")
        lock.__exit__(None, None, None)
        again = await ledger.run("one", key="k")
    assert (again.text, again.cost_usd, len(provider.calls)) == ("paid for", Decimal("0.03"), 1)


async def test_a_newer_format_stops_a_running_process_and_the_next(place):
    provider = ScriptedProvider()
    async with place.open(provider) as ledger:
        await ledger.run("one")
        place.sql("UPDATE botledger_format SET version = 2")
        before = place.sql("SELECT count(*) FROM botledger_events")
        for attempt in (ledger.run("two"), ledger.spend(), place.open(provider).__aenter__()):
            with pytest.raises(botledger.StoreError, match=r"has format 2.*Upgrade botledger"):
                await attempt
    assert place.sql("SELECT count(*) FROM botledger_events") == before
    assert len(provider.calls) == 1


@pytest.mark.parametrize(
    ("how", "pattern"),
    [("corrupt", "tally/%"), ("corrupt", "key/%"), ("corrupt", "task/%"), ("missing", "%")],
)
async def test_damaged_views_are_rebuilt_so_the_cap_and_the_keys_hold(place, how, pattern):
    provider = ScriptedProvider(otherwise=costing("0.10"))
    async with place.open(provider, {"daily_usd": "0.15"}) as ledger:
        first, listed = await ledger.run("one", key="k"), await ledger.tasks()
    damage(place, how, pattern)
    async with place.open(provider) as ledger:
        assert await ledger.run("one", key="k") == first
        with pytest.raises(botledger.BudgetExceeded):
            await ledger.run("two")
        assert await ledger.tasks() == listed
    assert len(provider.calls) == 1


@pytest.mark.parametrize("how", [None, "corrupt", "missing"])
async def test_a_long_stream_gives_one_state_whatever_became_of_its_snapshot(place, how):
    async with place.open(ScriptedProvider()) as ledger:
        await ledger.set_limits(monthly_usd=777)  # Only the stream's beginning says so.
        for limit in range(1, SNAPSHOT_EVERY + 20):
            await ledger.set_limits(daily_usd=limit)
    assert place.sql("SELECT key FROM botledger_rows WHERE key LIKE 'snapshot/%'")
    if how:
        damage(place, how, "snapshot/%")
    async with place.open(ScriptedProvider()) as ledger:
        spend = await ledger.spend()
    assert (spend.today.limit_usd, spend.month.limit_usd) == (limit, 777)


async def test_a_task_may_have_all_the_labels_that_are_allowed(place):
    labels = {f"l{n}": "".join(chr(0x4E00 + n * 200 + i) for i in range(200)) for n in range(32)}
    async with place.open(ScriptedProvider(costing("0.02"))) as ledger:
        await ledger.run("one", labels=labels)
        [group] = (await ledger.spend(by="label:l31")).groups
    assert (labels["l31"] in group.name, group.spent_usd) == (True, Decimal("0.02"))


async def test_one_missing_row_is_found_by_verifying_and_put_back_by_rebuilding(place):
    async with place.open(ScriptedProvider(costing("0.10"))) as ledger:
        await ledger.run("one")
    damage(place, "missing", "tally/%")
    async with place.open(ScriptedProvider()) as ledger:
        assert not (await ledger.audit.verify()).ok
        await ledger.audit.rebuild()
        assert (await ledger.audit.verify()).ok
        assert (await ledger.spend()).total_usd == Decimal("0.10")
