"""Bots and their conversations."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import anyio
import pytest

from botledger import (
    BadInput,
    BudgetExceeded,
    KeyConflict,
    NoRoute,
    NotFound,
    OutcomeUnknown,
    Reply,
    Unbilled,
    Usage,
    WrongState,
)
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.bots import roles
from tests.support.ledgers import DIME, Gate, bytes_on_disk, costing, opened

pytestmark = pytest.mark.anyio


def texts(call):
    return [message.text for message in call.messages]


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_conversation_survives_a_restart(tmp_path):
    provider = ScriptedProvider("Hello", "Ann")
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("Helper", route="main", role="Be brief")
        assert (await ledger.bots.chat("helper", "I am Ann")).text == "Hello"
    async with opened(tmp_path, provider) as ledger:
        assert (await ledger.bots.chat("HELPER", "Who am I?")).text == "Ann"
        assert [line.text for line in await ledger.bots.messages("helper", limit=3)] == [
            "Hello",
            "Who am I?",
            "Ann",
        ]
        assert (await ledger.audit.verify()).ok
    assert texts(provider.calls[1]) == ["I am Ann", "Hello", "Who am I?"]
    assert provider.calls[1].system == "Be brief"


async def test_side_chats_and_tenants_share_nothing(tmp_path):
    provider = ScriptedProvider()
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main", live_state=False)
        for where in ({}, {"chat": "side"}, {"tenant": "acme"}):
            await ledger.bots.chat("b", f"Needle {where}", **where)
        assert [len(call.messages) for call in provider.calls] == [1, 1, 1]
        assert [chat.name for chat in await ledger.bots.chats("b")] == ["main", "side"]
        assert [hit.chat for hit in await ledger.bots.search("b", "NEEDLE")] == ["side", "main"]
        assert len(await ledger.bots.search("b", "needle", tenant="acme")) == 1


async def test_a_bot_has_its_own_price_and_limit_inside_the_global_ones(tmp_path):
    async with opened(tmp_path, ScriptedProvider(usage=Usage(0, 1000)), {"daily_usd": 1}) as ledger:
        price = {"input": 0, "output": 50}
        await ledger.bots.create("b", route="main", price=price, daily_usd="0.07")
        assert (await ledger.bots.chat("b", "One")).cost_usd == Decimal("0.05")
        with pytest.raises(BudgetExceeded, match="bot:b"):
            await ledger.bots.chat("b", "Two")
        assert len(await ledger.bots.messages("b")) == 2  # The refused message left no trace.
        assert (await ledger.spend()).total_usd == (await ledger.spend("bot:b")).total_usd


async def test_turns_of_one_chat_never_overlap(tmp_path):
    provider = ScriptedProvider()
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main")
        await anyio.gather(*(ledger.bots.chat("b", f"Message {n}") for n in range(5)))
    assert roles(provider.calls[-1]) == ["user", "assistant"] * 4 + ["user"]


async def test_a_bot_keeps_to_its_concurrency(tmp_path):
    gate = Gate()
    async with (
        opened(tmp_path, ScriptedProvider(otherwise=gate)) as ledger,
        anyio.create_task_group() as group,
    ):
        await ledger.bots.create("b", route="main", concurrency=2)
        for name in "wxyz":
            group.create_task(ledger.bots.chat("b", "Go", chat=name))
        await gate.reached(2)
        await anyio.sleep(0.1)
        assert gate.waiting == 2
        gate.open()
    assert gate.waiting == 4


async def test_a_key_gives_the_same_turn_and_only_in_the_same_chat(tmp_path):
    provider = ScriptedProvider()
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main")
        first = await ledger.bots.chat("b", "Go", key="k")
        assert await ledger.bots.chat("b", "Go", key="k") == first
        with pytest.raises(KeyConflict):
            await ledger.bots.chat("b", "Go", key="k", chat="other")
    assert len(provider.calls) == 1


async def test_a_busy_provider_is_tried_again_and_an_unknown_one_is_not(tmp_path):
    provider = ScriptedProvider(Unbilled("429", retryable=True), OutcomeUnknown("cut"), "Done")
    async with opened(tmp_path, provider, clock=FakeClock()) as ledger:
        await ledger.bots.create("b", route="main")
        result = await ledger.bots.chat("b", "Go")
        assert (result.state, len(result.receipts)) == ("unknown", 2)
        assert (await ledger.retry(result.id)).text == "Done"
    assert texts(provider.calls[-1]) == ["Go"]


async def test_a_retry_replaces_a_cut_answer_but_only_in_the_latest_turn(tmp_path):
    cut = Reply("Half", Usage(1, 1), "length")
    provider = ScriptedProvider(cut, "Whole", cut)
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main")
        result = await ledger.bots.chat("b", "One")
        assert (result.state, result.answer) == ("failed", "Half")
        await ledger.retry(result.id)
        stale = await ledger.bots.chat("b", "Two")
        await ledger.bots.chat("b", "Three")
        with pytest.raises(WrongState, match="gone on"):
            await ledger.retry(stale.id)
    assert texts(provider.calls[-1]) == ["One", "Whole", "Two", "Half", "Three"]


async def test_reasoning_goes_back_to_its_own_model_and_to_no_other(tmp_path):
    providers = {
        "main": ScriptedProvider(Reply("Hm", Usage(1, 1), native="SIGNED")),
        "other": ScriptedProvider(),
    }
    async with opened(tmp_path, providers) as ledger:
        await ledger.bots.create("b", route="main")
        await ledger.bots.chat("b", "One")
    async with opened(tmp_path, providers) as ledger:
        await ledger.bots.chat("b", "Two")
        await ledger.bots.update("b", route="other")
        await ledger.bots.chat("b", "Three")
    assert providers["main"].calls[1].messages[1].native.data == "SIGNED"
    assert "SIGNED" not in repr(providers["other"].calls)


async def test_a_paid_summary_comes_before_the_window_fills(tmp_path):
    async def turn(call):
        return costing("0.01", "SUMMARY" if not call.ongoing else "word " * 400)

    provider = ScriptedProvider(otherwise=turn)
    routes = {"main": {**DIME, "context_tokens": 4000}}
    async with opened(tmp_path, provider, routes=routes) as ledger:
        await ledger.bots.create("b", route="main")
        turns = [await ledger.bots.chat("b", f"Message {n}") for n in range(7)]
        assert [len(turn.receipts) for turn in turns] == [1] * 6 + [2]
        summary, message = texts(provider.calls[-1])
        assert (summary.endswith("SUMMARY"), message) == (True, "Message 6")
        assert (await ledger.bots.chats("b"))[0].segments == 2
        assert len(await ledger.bots.messages("b")) == 15
        assert (await ledger.savings()).net_usd == Decimal("-0.01")
        with pytest.raises(NoRoute, match="context window"):
            await ledger.bots.chat("b", "word " * 5000, chat="other")


async def test_a_checkpoint_can_be_asked_for(tmp_path):
    provider = ScriptedProvider("Hi", "SUMMARY")
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main")
        with pytest.raises(WrongState, match="nothing to summarise"):
            await ledger.bots.checkpoint("b")
        await ledger.bots.chat("b", "One")
        assert (await ledger.bots.checkpoint("b")).text == "SUMMARY"
        await ledger.bots.chat("b", "Two")
    assert "One" not in repr(provider.calls[-1].messages)


async def test_forgetting_a_turn_takes_it_and_the_summaries_out_of_the_chat(tmp_path):
    provider = ScriptedProvider("Noted", "The PRIVATE matter")
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main")
        turn = await ledger.bots.chat("b", "A PRIVATE matter")
        await ledger.bots.checkpoint("b")
        await ledger.audit.forget(turn.id)
        await ledger.bots.chat("b", "Next")
        assert (await ledger.audit.verify()).ok
    assert texts(provider.calls[-1]) == ["Next"]
    assert b"PRIVATE" not in bytes_on_disk(tmp_path)


async def test_a_long_conversation_is_stored_linearly_and_reopens_from_a_snapshot(tmp_path):
    async def stored_after(turns):
        async with opened(tmp_path, provider) as ledger:
            for _ in range(turns):
                await ledger.bots.chat("b", "word " * 40)
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as db:
            return db.execute("PRAGMA page_count").fetchone()[0]

    provider = ScriptedProvider()
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main")
    sizes = [await stored_after(turns) for turns in (0, 50, 50)]
    assert sizes[2] - sizes[1] < 1.2 * (sizes[1] - sizes[0])
    assert len(provider.calls[-1].messages) == 199


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a b", {}, "letters"),
        ("b", {"route": "mian"}, "'main'"),
        ("b", {"tools": ["read_fil"]}, "'read_file'"),
        ("b", {"tools": "shell"}, "list"),
        ("b", {"tools": ["bot_dispatch"]}, "Unknown tool"),
        ("b", {"trusted": ["shell"]}, "not granted"),
        ("b", {"folders": ["/no/such/folder"]}, "no folder"),
        ("b", {"concurrency": 0}, "concurrency"),
        ("b", {"price": {"input": -1, "output": 1}}, "input"),
        ("b", {"daily_usd": "lots"}, "daily_usd"),
        ("b", {"main": "yes"}, "main"),
        ("b", {"rolle": "x"}, "'role'"),
    ],
)
async def test_bad_bindings_are_refused_and_make_no_bot(tmp_path, name, options, cause):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        with pytest.raises(BadInput, match=cause):
            await ledger.bots.create(name, **{"route": "main", **options})
        assert await ledger.bots.all() == ()


async def test_names_are_unique_in_any_case_and_typos_are_caught(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        await ledger.bots.create("Coder", route="main")
        with pytest.raises(WrongState, match="already"):
            await ledger.bots.create("CODER", route="main")
        with pytest.raises(NotFound, match="Coder"):
            await ledger.bots.chat("codr", "Hi")
