"""From a preview to a receipt: promises 4, 5, 11 and 12."""

import pickle
from decimal import Decimal

import anyio
import attrs
import pytest

import botledger
from botledger import (
    BadInput,
    BudgetExceeded,
    KeyConflict,
    ModelFacts,
    NotFound,
    OutcomeUnknown,
    Preview,
    Price,
    Reply,
    StalePreview,
    TaskFailed,
    Unbilled,
    Usage,
)
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.ledgers import DIME, HOLD, Gate, bytes_on_disk, costing, opened

pytestmark = pytest.mark.anyio

RANKED = {"main": {**DIME, "quality": 0.95}, "spare": {**DIME, "quality": 0.85}}


async def test_a_preview_calls_nothing_and_stores_nothing(tmp_path):
    provider = ScriptedProvider()
    async with opened(tmp_path, provider, {"daily_usd": "0.05"}) as ledger:
        preview = await ledger.preview("A private question")
        assert (preview.packages[0].route, preview.hold_usd) == ("main", HOLD)
        assert [item.code for item in preview.confirmations] == ["spend"]
        assert "Daily limit $0.05" in preview.warnings[0]
        assert provider.calls == []
        assert b"private" not in bytes_on_disk(tmp_path)


@pytest.mark.parametrize(
    "carry", [lambda p: pickle.loads(pickle.dumps(p)), lambda p: Preview.from_json(p.to_json())]
)
async def test_a_preview_is_confirmed_elsewhere_and_makes_one_task(tmp_path, carry):
    provider = ScriptedProvider("answer")
    async with opened(tmp_path, provider) as ledger:
        preview = carry(await ledger.preview("Go", max_usd="0.50", labels={"b": "1", "a": "2"}))
    async with opened(tmp_path, provider) as ledger:
        first, second = await ledger.confirm(preview), await ledger.confirm(preview)
    assert (first.text, first.id, len(provider.calls)) == ("answer", second.id, 1)


async def test_a_confirmation_binds_the_price_and_the_text_that_were_shown(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        preview = await ledger.preview("Go")
        other = attrs.evolve(preview, request=(await ledger.preview("Something else")).request)
        with pytest.raises(StalePreview, match="changed after"):
            await ledger.confirm(other)
    dearer = {"main": {**DIME, "price": {"input": 0, "output": 101}}}
    async with opened(tmp_path, ScriptedProvider(), routes=dearer) as ledger:
        with pytest.raises(StalePreview, match="Route main has changed"):
            await ledger.confirm(preview)


async def test_history_and_the_system_prompt_reach_the_provider(tmp_path):
    provider = ScriptedProvider()
    history = [("system", "Be brief"), ("user", "Hi"), ("assistant", "Hello")]
    async with opened(tmp_path, provider) as ledger:
        await ledger.run("More", messages=[{"role": r, "content": text} for r, text in history])
    (call,) = provider.calls
    assert (call.system, [m.text for m in call.messages]) == ("Be brief", ["Hi", "Hello", "More"])
    assert call.max_output_tokens == 1000


async def test_a_key_gives_one_task_for_each_tenant_and_refuses_other_input(tmp_path):
    provider = ScriptedProvider()
    async with opened(tmp_path, provider) as ledger:
        first = await ledger.run("Go", key="k", tenant="a")
        assert await ledger.run("Go", key="k", tenant="a", timeout=5) == first
        assert (await ledger.run("Go", key="k", tenant="b")).id != first.id
        with pytest.raises(KeyConflict, match=first.id):
            await ledger.run("Stop", key="k", tenant="a")
        assert await ledger.find("k", tenant="a") == first
        with pytest.raises(NotFound):
            await ledger.find("k")
    assert len(provider.calls) == 2


async def test_duplicates_in_flight_await_the_original(tmp_path):
    gate = Gate("once")
    provider = ScriptedProvider(gate)
    async with opened(tmp_path, provider) as ledger, anyio.create_task_group() as group:
        runs = [group.create_task(ledger.run("Go", key="k")) for _ in range(8)]
        await gate.reached()
        await anyio.sleep(0.05)
        gate.open()
        assert {(await run).text for run in runs} == {"once"}
    assert len(provider.calls) == 1


async def test_a_key_outlives_the_budget_and_a_refusal_does_not_use_it_up(tmp_path):
    async with opened(tmp_path, ScriptedProvider(), {"task_usd": 0}) as ledger:
        with pytest.raises(BudgetExceeded):
            await ledger.run("Go", key="k")
        await ledger.set_limits(task_usd=1)
        first = await ledger.run("Go", key="k")
        await ledger.set_limits(task_usd=0)
        assert await ledger.run("Go", key="k") == first


async def test_unbilled_refusals_back_off_and_then_fall_back(tmp_path):
    clock = FakeClock()
    busy = [Unbilled("429", retryable=True, retry_after=after) for after in (7, None, None)]
    providers = {"main": ScriptedProvider(*busy), "spare": ScriptedProvider(costing("0.01"))}
    async with opened(tmp_path, providers, routes=RANKED, clock=clock) as ledger:
        result = await ledger.run("Go")
    assert [(r.route, r.cost_usd) for r in result.receipts] == [
        *[("main", 0)] * 3,
        ("spare", Decimal("0.01")),
    ]
    assert 7 <= clock.slept[0] <= 8.75
    assert 1 <= clock.slept[1] <= 1.25


async def test_what_may_have_taken_effect_is_neither_retried_nor_passed_on(tmp_path):
    providers = {"main": ScriptedProvider(OutcomeUnknown("cut")), "spare": ScriptedProvider()}
    async with opened(tmp_path, providers, routes=RANKED) as ledger:
        result = await ledger.run("Go")
    assert (result.state, result.cost_usd, len(result.receipts)) == ("unknown", None, 1)
    assert providers["spare"].calls == []
    with pytest.raises(TaskFailed, match="cut"):
        _ = result.text


async def test_two_timeouts_and_a_success_leave_three_receipts_two_unknown(tmp_path):
    async with opened(tmp_path, ScriptedProvider(Gate(), Gate(), costing("0.01"))) as ledger:
        result = await ledger.run("Go", timeout=0.05)
        assert (result.state, result.reason) == ("unknown", "timeout")
        await ledger.retry(result.id)
        result = await ledger.retry(result.id)
        assert [r.cost_usd for r in result.receipts] == [None, None, Decimal("0.01")]
        assert (result.text, result.cost_usd) == ("ok", None)
        assert (await ledger.spend()).held_usd == 2 * HOLD


@pytest.mark.parametrize("finish", ["length", "refusal"])
async def test_a_cut_or_refused_answer_is_no_success_but_is_paid_for(tmp_path, finish):
    async with opened(tmp_path, ScriptedProvider(Reply("half", Usage(1, 100), finish))) as ledger:
        result = await ledger.run("Go")
    assert (result.state, result.reason, result.answer) == ("failed", finish, "half")
    assert result.cost_usd == Decimal("0.01")


@pytest.mark.parametrize(
    ("answer", "state"), [('{"n": 1}', "succeeded"), ('{"n": "1"}', "failed"), ("no", "failed")]
)
async def test_an_answer_must_fit_its_schema(tmp_path, answer, state):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    async with opened(tmp_path, ScriptedProvider(answer)) as ledger:
        result = await ledger.run("Go", schema=schema, store_text=False)
    assert (result.state, result.answer) == (state, answer)


async def nonsense(call):
    return {"text": "hi"}


async def negative(call):
    return Reply("hi", reported_usd=Decimal(-1))


async def not_a_number(call):
    return Reply("hi", Usage(1, 1), price=Price(Decimal("NaN"), Decimal(1)))


@pytest.mark.parametrize("turn", [KeyError("bug"), nonsense, negative, not_a_number])
async def test_an_adapters_fault_is_an_unknown_outcome_and_nothing_worse(tmp_path, turn):
    routes = {"main": {"ceiling_usd": "0.10"}}
    async with opened(tmp_path, ScriptedProvider(turn), routes=routes) as ledger:
        assert (await ledger.run("Go")).state == "unknown"
        spend = await ledger.spend()
        assert (spend.total_usd, spend.today.unknown_usd) == (0, HOLD)
        assert (await ledger.run("Go")).text == "ok"


async def test_a_list_price_is_not_applied_to_another_model(tmp_path):
    class Listed(ScriptedProvider):
        def describe(self):
            return ModelFacts(price=Price(1, 5))

    provider = Listed(Reply("a", Usage(1000, 500)), Reply("b", Usage(1000, 500), model="other"))
    async with opened(tmp_path, provider, routes={"main": {}}) as ledger:
        assert (await ledger.run("Go")).cost_usd == Decimal("0.0035")
        assert (await ledger.run("Go")).receipts[0].basis == "model-unmatched"


async def test_a_key_reaches_neither_the_model_nor_the_store_nor_an_error(tmp_path, monkeypatch):
    secret = "sk-made-up-0123456789"
    monkeypatch.setenv("SOME_KEY", secret)
    echo = Reply(secret, Usage(1, 1), model=secret, raw_usage={"key": secret})
    provider = ScriptedProvider(echo, Unbilled(f"bad key {secret}"))
    routes = {"main": {**DIME, "api_key_env": "SOME_KEY"}}
    async with opened(tmp_path, provider, routes=routes) as ledger:
        options = {"labels": {"k": secret}, "on_progress": (shown := []).append}
        results = [await ledger.run(f"Use {secret}", **options) for _ in range(2)]
    assert secret not in repr((results, provider.calls, shown))
    assert secret.encode() not in bytes_on_disk(tmp_path)


async def test_unstored_text_is_returned_once_and_keys_still_compare(tmp_path):
    async with opened(tmp_path, ScriptedProvider("private answer")) as ledger:
        options = {"key": "k", "store_text": False}
        assert (await ledger.run("private task", **options)).text == "private answer"
        assert (await ledger.run("private task", **options)).answer is None
        with pytest.raises(KeyConflict):
            await ledger.run("another task", **options)
    assert b"private" not in bytes_on_disk(tmp_path)


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_stream_gives_the_pieces_and_then_the_result(tmp_path):
    class Pieces(botledger.Provider):
        async def complete(self, call, on_text):
            for piece in "abc":
                await on_text(piece)
            return costing("0.01", "abc")

    async with opened(tmp_path, Pieces) as ledger:
        for pieces in (["a", "b", "c"], ["abc"]):  # The second time, the key has the answer.
            async with ledger.stream("Go", key="k") as stream:
                assert [piece async for piece in stream] == pieces
            assert stream.result.cost_usd == Decimal("0.01")


async def test_a_stream_raises_a_refusal_or_a_failure_plainly(tmp_path):
    async def read(ledger, **options):
        async with ledger.stream("Go", **options) as stream:
            return [piece async for piece in stream]

    async with opened(tmp_path, ScriptedProvider(Reply("half", finish="length"))) as ledger:
        with pytest.raises(BudgetExceeded):
            await read(ledger, max_usd="0.01")
        with pytest.raises(TaskFailed, match="output limit"):
            await read(ledger)


async def test_a_broken_listener_costs_no_receipt(tmp_path):
    async with opened(tmp_path, ScriptedProvider(costing("0.01"))) as ledger:
        result = await ledger.run("Go", on_progress=lambda progress: 1 / 0)
    assert result.cost_usd == Decimal("0.01")


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        (" \n", {}, "empty"),
        (b"bytes", {}, "must be text"),
        ("\ud800", {}, "Unicode"),
        ("Go", {"presett": "x"}, "'preset'"),
        ("Go", {"route": "mian"}, "'main'"),
        ("Go", {"max_usd": "nan"}, "max_usd"),
        ("Go", {"max_output_tokens": 0}, "max_output_tokens"),
        ("Go", {"timeout": -1}, "timeout"),
        ("Go", {"tenant": "a\nb"}, "tenant"),
        ("Go", {"labels": {"n": 1}}, "Label n"),
        ("Go", {"key": ""}, "key"),
        ("Go", {"criteria": "short"}, "list"),
        ("Go", {"store_text": "no"}, "store_text"),
        ("Go", {"schema": {"type": "nope"}}, "schema"),
    ],
)
async def test_bad_input_names_its_cause_and_leaves_no_trace(tmp_path, task, options, cause):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        with pytest.raises(BadInput, match=cause):
            await ledger.run(task, **options)
        assert (await ledger.tasks()).total == 0


async def test_an_oversized_task_is_refused(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        with pytest.raises(BadInput, match="8,000,000"):
            await ledger.run("x" * 8_000_001)


@pytest.mark.parametrize("size", [1, 3, 7, 100])
async def test_a_key_is_masked_however_a_stream_splits_it(tmp_path, monkeypatch, size):
    monkeypatch.setenv("SOME_KEY", secret := "sk-made-up-0123456789")
    answer = f"A task, sk-made, {secret}, and sk-"

    class Pieces(botledger.Provider):
        async def complete(self, call, on_text):
            for start in range(0, len(answer), size):
                await on_text(answer[start : start + size])
            return costing("0.01", answer)

    routes = {"main": {**DIME, "api_key_env": "SOME_KEY"}}
    async with opened(tmp_path, Pieces, routes=routes) as ledger, ledger.stream("Go") as stream:
        assert "".join([piece async for piece in stream]) == "A task, sk-made, [secret], and sk-"
