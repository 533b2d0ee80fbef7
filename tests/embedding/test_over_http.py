"""From the wire to the receipt, through `ledger.run`."""

import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import anyio
import pytest

import botledger
from botledger import Usage
from tests.adapters.providers.calls import DIALECTS, anthropic, chat, gemini
from tests.adapters.providers.test_usage import CASES, PROVIDERS, RATES, price
from tests.support.ledgers import outcome_of, until
from tests.support.standin import Fault

pytestmark = pytest.mark.anyio


def opened(home, server, provider="openai-chat", rates=None, **budget):
    route = {"provider": provider, "model": "m", "base_url": server.base_url(provider)}
    route |= {"price": rates or server.rates, "max_output_tokens": 100}
    return botledger.open(home, settings={"budget": budget, "routes": {"main": route}})


def on_the_wire(provider, case):
    usage = case["usage"]
    if provider == "anthropic":
        events = anthropic(usage | {"output_tokens": 1}, usage)
    elif provider == "gemini":
        running = [*case.get("prior_usage", ()), usage]
        events = [*(gemini("a", usage=so_far) for so_far in running), gemini("", "STOP", usage)]
    elif provider == "openai-responses":
        events = [{"type": "response.completed", "response": {"usage": usage}}]
    else:
        events = [chat("a", "stop"), {"choices": [], "usage": usage}]
    sent = events if case.get("terminal", True) else events[:1]
    return Fault("raw", body="".join(f"data: {json.dumps(event)}\n\n" for event in sent).encode())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_recorded_usage_becomes_the_right_receipt(tmp_path, server, case):
    provider, rates = PROVIDERS.get(case["dialect"], case["dialect"]), case.get("prices", RATES)
    server.script(on_the_wire(provider, case))
    async with opened(tmp_path, server, provider, rates) as ledger:
        result = await ledger.run("Go")
        today = (await ledger.spend()).today
    [receipt] = result.receipts
    whole = case.get("terminal", True)
    assert result.state == ("succeeded" if whole else "unknown")
    assert receipt.raw_usage == (case["usage"] if whole else None)
    if case["expected"] == "incomplete":
        assert (receipt.usage, receipt.cost_usd) == (None, None)
        assert receipt.basis == ("usage-missing" if whole else "no-reply")
        assert (today.spent_usd, today.held_usd) == (0, receipt.hold_usd)
        return
    counts = dict(case["expected"])
    reported = counts.pop("reported_usd")
    usage = Usage(counts.pop("uncached_input"), **counts)
    cost = Decimal(reported or case.get("computed_usd") or price(**rates).cost(usage))
    assert (receipt.usage, receipt.cost_usd) == (usage, cost)
    assert receipt.basis == ("reported" if reported else "settings")
    assert (today.spent_usd, today.held_usd) == (cost, 0)


BROKEN = {
    **{kind: Fault(kind) for kind in ("malformed", "endless", "cut", "drop", "unfinished")},
    "endless-line": Fault("endless", body=b"x"),
    "web-page": Fault("raw", headers={"content-type": "text/html"}, body=b"<html>"),
    "deep": Fault("raw", body=b"data: " + b"[" * 100_000 + b"\n\n"),
    "stall": Fault("stall"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("fault", BROKEN)
async def test_a_broken_reply_leaves_an_unknown_hold_and_nothing_in_flight(
    tmp_path, server, dialect, fault
):
    async with opened(tmp_path, server, dialect, daily_usd=1) as ledger:
        paid = await ledger.run("Go")
        server.script(BROKEN[fault])
        result = await ledger.run("Go", timeout=0.3)
        today = (await ledger.spend()).today
        await until(lambda: not server.in_flight)
    assert (result.state, result.cost_usd, server.calls) == ("unknown", None, 2)
    assert today.held_usd == today.unknown_usd == result.receipts[0].hold_usd > 0
    assert today.spent_usd == paid.cost_usd
    assert result.error.isprintable()


@pytest.mark.parametrize("anyio_backend", ["trio"])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_trio_runs_streams_retries_cancels_and_works(tmp_path, server, dialect):
    async with opened(tmp_path, server, dialect) as ledger:
        server.script(Fault.status(429, {"retry-after-ms": "1"}))
        assert [r.state for r in (await ledger.run("Go")).receipts] == ["failed", "succeeded"]
        async with ledger.stream("Go") as stream:
            assert "".join([piece async for piece in stream]) == server.answer
        async with ledger.worker():
            assert (await ledger.wait((await ledger.submit("Go")).id)).text == server.answer
        assert (await ledger.spend()).total_usd == server.bill

        server.script(Fault("stall"))
        async with ledger.stream("Go", key="left") as stream:
            await anext(stream)
        assert (await ledger.find("left")).state == "cancelled"
        await until(server.abandoned.is_set)


async def test_one_ledger_serves_several_loops_under_one_cap(tmp_path, server):
    async def burst():
        async with anyio.create_task_group() as group:
            for _ in range(15):
                group.start_soon(outcome_of, ledger.run("Go"))

    def on_four_loops():
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda name: anyio.run(burst, backend=name), ["asyncio", "trio"] * 2))

    server.answer, server.latency, cap = "word " * 100, 0.02, Decimal("0.03")
    async with opened(tmp_path, server, daily_usd=cap) as ledger:
        hold = (await ledger.preview("Go")).hold_usd
        await anyio.to_thread.run_sync(on_four_loops)
        spend = await ledger.spend()
    assert cap - hold < server.bill <= cap
    assert (spend.total_usd, spend.today.held_usd) == (server.bill, 0)
