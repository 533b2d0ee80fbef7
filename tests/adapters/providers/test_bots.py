"""Bots on the real dialects, against a stand-in that refuses what the vendors refuse."""

from decimal import Decimal

import pytest

import botledger
from botledger.application.ports.provider import Unbilled
from botledger.domain.request import Message
from tests.adapters.providers.calls import LOOPING, answered, ask
from tests.support.standin import Says, Tokens

pytestmark = pytest.mark.anyio

THOUGHT = 'A "file" is wanted:\n\tnaïve, ✓. '
MODELS = {
    "deepseek": "deepseek-flash",
    "gemini": "gemini-3.8-flash",
    "anthropic": "claude-sonnet-5-6",
    "openai": "gpt-6-sol",
    "openrouter": "anthropic/claude-sonnet-5.6",
}


def worker(request):
    if request.results or not request.tools:
        return Says("Done.", reasoning="That is all.")
    return Says(calls=[("write_file", {"path": "a.txt", "content": "a"})], reasoning=THOUGHT)


@pytest.fixture
def opened(server, tmp_path):
    server.answer = worker
    routes = {
        name: {"provider": name, "model": model, "base_url": server.base_url(name)}
        | {"price": {"input": 3, "output": 15}, "max_output_tokens": 100}
        for name, model in MODELS.items()
    }
    return lambda: botledger.open(tmp_path / "home", settings={"routes": routes})


@pytest.fixture
def writer(tmp_path):
    (tmp_path / "work").mkdir()
    return {"tools": ["write_file"], "folders": [tmp_path / "work"]}


@pytest.mark.parametrize("route", MODELS)
async def test_reasoning_and_signatures_go_back_verbatim_after_a_restart(
    server, opened, writer, route
):
    async with opened() as ledger:
        await ledger.bots.create("b", route=route, **writer)
        waiting = await ledger.bots.chat("b", "Write it")
    async with opened() as ledger:
        (card,) = await ledger.bots.cards()
        result = await ledger.bots.resume(await ledger.bots.approve(card.id))
    assert (waiting.state, result.text, result.cost_usd) == ("waiting", "Done.", server.bill)
    step = server.requests[-1].conversation.turns[1]
    assert step.reasoning == (None if route == "gemini" else THOUGHT)
    assert len(step.signature or "") == (0 if route == "deepseek" else 64)


@pytest.mark.parametrize("route", MODELS)
async def test_the_stand_in_refuses_dropped_reasoning_and_a_call_without_a_result(server, route):
    server.answer, first = worker, Message("user", "Hello?")
    answer, result = answered(await ask(server, route, MODELS[route], **LOOPING))
    dropped = Message("assistant", "", answer.tool_calls)
    for rest, why in ((dropped, result), "passed back"), ((answer, first), "its result"):
        with pytest.raises(Unbilled, match=why):
            await ask(server, route, MODELS[route], messages=(first, *rest), **LOOPING)


async def test_a_conversation_moves_between_vendors_and_each_sees_only_its_own_reasoning(
    server, opened, writer
):
    async with opened() as ledger:
        await ledger.bots.create("b", route="openai", trusted=["write_file"], **writer)
        for route in (*MODELS, *MODELS):
            await ledger.bots.update("b", route=route)
            assert (await ledger.bots.chat("b", "Write it")).text == "Done.", server.rejections
    steps = [turn for turn in server.requests[-1].conversation.turns if turn.calls]
    assert [i for i, step in enumerate(steps) if step.reasoning] == [4, 9]


@pytest.mark.parametrize("route", ["anthropic", "openrouter"])
@pytest.mark.parametrize(
    "change",
    [{"role": "Be brief."}, {"tools": ["write_file", "read_file"]}, {"tools": [], "trusted": []}],
)
async def test_claudes_thinking_is_left_out_once_what_came_before_it_changes(
    server, opened, writer, route, change
):
    async with opened() as ledger:
        await ledger.bots.create("b", route=route, trusted=["write_file"], **writer)
        await ledger.bots.chat("b", "Write it")
        await ledger.bots.update("b", **change)
        for _ in range(2):
            assert (await ledger.bots.chat("b", "Again")).text == "Done.", server.rejections
    signed = [
        bool(t.signature) for t in server.requests[-1].conversation.turns if t.role == "assistant"
    ]
    assert (signed[:2], set(signed[2:])) == ([False, False], {True})


async def test_claudes_cache_writes_are_held_and_charged_though_the_price_lists_none(
    server, opened
):
    server.answer, server.usage = "Hi.", Tokens(0, 100, cache_write=200)
    server.rates["cache_write"] = "3.75"
    holds = {}
    async with opened() as ledger:
        for route in ("deepseek", "anthropic"):
            await ledger.bots.create(route, route=route)
            before, result = server.bill, await ledger.bots.chat(route, "Hello")
            holds[route] = result.receipts[0].hold_usd - Decimal("0.0015")
    assert result.cost_usd == server.bill - before
    assert holds["anthropic"] == holds["deepseek"] * Decimal("1.25")
