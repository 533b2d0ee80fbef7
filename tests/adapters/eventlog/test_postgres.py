"""What can go wrong with a server, and on the way to it."""

import sys
import time
import traceback
from contextlib import closing
from decimal import Decimal

import anyio
import pytest

import botledger
from botledger.adapters.eventlog.postgres import connect, server, store
from botledger.testing import FakeClock, ScriptedProvider
from tests.adapters.eventlog.proxy import Proxy
from tests.support.ledgers import DIME, HOLD, Gate, costing
from tests.support.postgres import PASSWORD
from tests.support.standin import Fault, StandIn

pytestmark = pytest.mark.anyio

END_OWNERS = (
    "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks"
    " WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'"
)


@pytest.fixture
def proxy(postgres_url):
    with Proxy(postgres_url) as proxy:
        yield proxy


async def test_without_the_extra_the_store_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(botledger.BadInput, match=r'Run: pip install ".*\[postgres\]'):
        await botledger.open(tmp_path, settings={"store": "postgresql:///x"}).__aenter__()


@pytest.mark.parametrize(
    "password", ["Xyzzy", "Xyzzy@Xyzzy", "Xyzzy/Xyzzy", "1/Xyzzy", "Xyzzy%zz", "[Xyzzy]", "Xyzzy?#"]
)
async def test_no_part_of_a_password_appears_in_an_error(on_postgres, password):
    url = on_postgres.url.replace(PASSWORD, password)
    with pytest.raises(botledger.BotledgerError, match=r"authentication failed|%40") as refused:
        await on_postgres.open(ScriptedProvider(), url=url).__aenter__()
    assert "Xyzzy" not in "".join(traceback.format_exception(refused.value))


async def test_a_database_in_another_encoding_is_refused(on_postgres, postgres):
    url = postgres.new_database("TEMPLATE template0 ENCODING LATIN1")
    with pytest.raises(botledger.StoreError, match=r"is in LATIN1\. Create it in UTF8"):
        await on_postgres.open(ScriptedProvider(), url=url).__aenter__()


async def test_schemas_keep_ledgers_apart(on_postgres):
    on_postgres.sql('CREATE SCHEMA "Other"')
    other = f"{on_postgres.url}?options=-csearch_path%3D%22Other%22"
    for url in (on_postgres.url, other):
        async with on_postgres.open(ScriptedProvider(), url=url) as ledger:
            await ledger.run("one")
            assert (await ledger.tasks()).total == 1


async def test_it_shares_a_schema_with_a_hosts_own_eventsourcing(on_postgres):
    on_postgres.sql(
        "CREATE TYPE stored_event_text"
        " AS (originator_id text, originator_version bigint, topic text, state bytea)"
    )
    async with on_postgres.open(ScriptedProvider()) as ledger:
        assert (await ledger.run("one")).text == "ok"


def test_the_databases_defaults_do_not_weaken_a_commit(on_postgres):
    for setting in ("synchronous_commit = off", "timezone = 'Asia/Tokyo'", "datestyle = German"):
        on_postgres.sql(f"ALTER DATABASE {on_postgres.url.rpartition('/')[2]} SET {setting}")
    with closing(connect(on_postgres.url, None)) as opened, opened.write() as transaction:
        assert transaction.query("SHOW synchronous_commit") == [("on",)]
        assert transaction.now().tzname() == "UTC"


async def test_a_read_only_database_is_read_and_sends_nothing(on_postgres):
    provider = ScriptedProvider()
    async with on_postgres.open(provider) as ledger:
        first = await ledger.run("one")
    url = f"{on_postgres.url}?options=-cdefault_transaction_read_only%3Don"
    async with on_postgres.open(provider, url=url) as ledger:
        assert await ledger.show(first.id) == first
        with pytest.raises(botledger.StoreError, match=r"read-only transaction\. Name a primary"):
            await ledger.run("two")
    assert len(provider.calls) == 1


@pytest.mark.parametrize("fate", ["unheard", "unanswered"])
@pytest.mark.parametrize("at", ["hold", "receipt"])
async def test_a_commit_that_is_cut_off_lands_once(on_postgres, proxy, at, fate):
    provider = ScriptedProvider(costing("0.03"))
    async with on_postgres.open(provider, url=proxy.url) as ledger:
        proxy.script += [fate] if at == "hold" else [None, fate]
        result, spend = await ledger.run("one"), await ledger.spend()
        assert (await ledger.tasks()).total == 1
    assert not proxy.script
    assert (result.text, len(result.receipts), len(provider.calls)) == ("ok", 1, 1)
    assert (spend.total_usd, spend.held_usd) == (Decimal("0.03"), 0)


@pytest.mark.parametrize("fate", ["unheard", "unanswered"])
@pytest.mark.parametrize("at", ["submission", "claim", "hold", "receipt"])
async def test_a_workers_commit_that_is_cut_off_lands_once(on_postgres, proxy, at, fate):
    provider = ScriptedProvider()
    async with on_postgres.open(provider, url=proxy.url) as ledger:
        proxy.script += [None] * ["submission", "claim", "hold", "receipt"].index(at) + [fate]
        queued = await ledger.submit("one")
        async with ledger.worker():
            result = await ledger.wait(queued.id, timeout=20)
        assert (await ledger.tasks()).total == 1
    assert not proxy.script
    assert (result.text, len(provider.calls)) == ("ok", 1)


async def test_a_hold_that_cannot_be_confirmed_sends_nothing_and_is_freed(on_postgres, proxy):
    provider = ScriptedProvider()
    async with on_postgres.open(provider, url=proxy.url) as ledger:
        proxy.script += ["unheard", "unanswered"]
        with pytest.raises(botledger.StoreError, match="Check that the server is running"):
            await ledger.run("one", key="k")
        assert (await ledger.find("k")).state == "cancelled"
        assert (await ledger.spend()).held_usd == 0
    assert not provider.calls


async def test_a_call_takes_few_round_trips(on_postgres, proxy):
    async with on_postgres.open(ScriptedProvider(), url=proxy.url) as ledger:
        for _ in range(10):
            await ledger.run("warm")
        before = proxy.messages
        await ledger.run("one")
        assert proxy.messages - before <= 8


def test_a_writer_that_stalls_loses_the_lock_but_stays_alive(postgres_url, monkeypatch):
    with (
        closing(connect(postgres_url, None)) as stalled,
        closing(connect(postgres_url, None)) as other,
    ):
        monkeypatch.setattr(store, "STALL_TIMEOUT_S", 0.5)
        stalling = stalled.write()
        transaction = stalling.__enter__()
        owner = transaction.owner()
        transaction.put_rows({"k": b"v"})
        with other.write() as overtaking:
            assert overtaking.is_alive(owner)
        with pytest.raises(botledger.StoreError):
            stalling.__exit__(None, None, None)
        with stalled.write() as transaction:
            assert (transaction.row("k"), transaction.owner()) == (None, owner)


@pytest.mark.parametrize("loss", ["session", "restart"])
async def test_a_late_receipt_reconciles_after_the_lock_was_lost(on_postgres, postgres, loss):
    gate = Gate(costing("0.03", "late"))
    async with (
        on_postgres.open(ScriptedProvider(gate)) as ledger,
        anyio.create_task_group() as group,
    ):
        group.start_soon(lambda: ledger.run("one", key="k"))
        await gate.reached()
        postgres.restart() if loss == "restart" else on_postgres.sql(END_OWNERS)
        async with on_postgres.open(ScriptedProvider()) as other:
            lost = await other.find("k")
            assert (lost.state, lost.reason, lost.held_usd) == ("unknown", "owner-lost", HOLD)
        assert (await ledger.run("under a new name")).text == "ok"
        gate.open()
    async with on_postgres.open(ScriptedProvider()) as other:
        found = await other.find("k")
        assert (found.text, found.cost_usd) == ("late", Decimal("0.03"))
        assert (await other.spend()).held_usd == 0


async def test_an_owner_that_lost_its_lock_sends_nothing_more_for_its_tasks(on_postgres):
    class LosesTheLock(FakeClock):
        async def sleep(self, seconds):
            on_postgres.sql(END_OWNERS)

    with StandIn() as vendor:
        vendor.script(Fault.status(429))  # It would be sent again, after a back-off.
        route = {"provider": "openai-chat", "model": "m", "base_url": vendor.base_url(), **DIME}
        settings = {"store": on_postgres.url, "routes": {"main": route}}
        async with botledger.open(
            on_postgres.home, settings=settings, clock=LosesTheLock()
        ) as ledger:
            result = await ledger.run("one")
    assert (result.state, vendor.calls) == ("failed", 1)
    assert "lost its lock" in result.error


async def test_a_short_restart_fails_no_call(on_postgres, postgres):
    async with on_postgres.open(ScriptedProvider()) as ledger, anyio.create_task_group() as group:
        first = await ledger.run("one")
        postgres.stop()
        group.start_soon(anyio.to_thread.run_sync, lambda: (time.sleep(0.2), postgres.start()))
        assert (await ledger.run("two")).text == "ok"
        assert await ledger.show(first.id) == first


async def test_a_long_outage_sends_nothing_and_keeps_the_receipt(
    on_postgres, postgres, monkeypatch
):
    monkeypatch.setattr(server, "RECONNECT_S", 0.1)

    async def stop_and_answer(call):
        postgres.stop()
        return costing("0.03", "paid for")

    provider = ScriptedProvider(stop_and_answer)
    async with on_postgres.open(provider) as ledger:
        try:
            for key in ("answered", "never sent"):
                with pytest.raises(botledger.StoreError, match="Check that the server is running"):
                    await ledger.run("one", key=key)
        finally:
            postgres.start()
        assert (await ledger.run("one", key="answered")).text == "paid for"
        assert (await ledger.tasks()).total == 1
    assert len(provider.calls) == 1
