"""Checks, escalation, cascades and reviews, through the ledger."""

from decimal import Decimal

import pytest

import botledger
from botledger import BadInput, OutcomeUnknown, Reply, Unbilled, Usage
from botledger.testing import ScriptedProvider
from tests.support.ledgers import bytes_on_disk, opened, parts

pytestmark = pytest.mark.anyio

ROUTES = {
    name: {"price": {"input": 0, "output": rate}, "quality": quality, "max_output_tokens": 1000}
    for name, rate, quality in (("low", 1, 0.85), ("mid", 10, 0.88), ("top", 100, 0.95))
}
NUMBER = {"type": "number"}


def models(low="a", mid="b", top="c"):
    said = {"low": low, "mid": mid, "top": top}
    return {name: ScriptedProvider(otherwise=answer) for name, answer in said.items()}


def ledger_of(home, *answers, budget=None):
    return opened(home, models(*answers), budget, ROUTES)


def asked(result):
    return [receipt.route for receipt in result.receipts]


@pytest.mark.parametrize(
    ("answers", "text", "calls", "unconfirmed"),
    [
        (("Yes.", "yes", "no"), "yes", 2, False),
        (("a", "b", "A"), "A", 3, False),
        (("a", "b", "c"), "c", 3, True),
        (("", "", "c"), "c", 3, True),
        (("a", "b", Unbilled("Down.")), "b", 3, True),
        (("a", OutcomeUnknown("Cut."), "c"), "a", 2, True),
        ((Unbilled("Down."), "b", "b"), "b", 3, False),
        ((Reply("b", Usage(1, 1), finish="length"), "b", "c"), "c", 3, True),
    ],
)
async def test_a_cascade_stops_at_agreement_and_keeps_the_best_paid_answer(
    tmp_path, answers, text, calls, unconfirmed
):
    async with ledger_of(tmp_path, *answers) as ledger:
        result = await ledger.run("Is it so?", mode="cascade")
        assert (result.text, len(result.receipts), result.unconfirmed) == (text, calls, unconfirmed)
        assert await ledger.show(result.id) == result
        assert await ledger.audit.verify()


async def test_a_cascade_shows_every_hold_as_its_worst_case(tmp_path):
    async with ledger_of(tmp_path) as ledger:
        preview = await ledger.preview("Is it so?", mode="cascade")
        result = await ledger.confirm(preview)
    assert preview.hold_usd == sum(r.hold_usd for r in result.receipts) == Decimal("0.111")
    assert 0 < preview.estimate_usd < preview.hold_usd


async def test_a_budget_refusal_midway_keeps_the_answer(tmp_path):
    async with ledger_of(tmp_path, budget={"daily_usd": "0.05"}) as ledger:
        result = await ledger.run("Is it so?", mode="cascade")
        assert (result.text, result.unconfirmed, asked(result)) == ("b", True, ["low", "mid"])
        checked = await ledger.run("Is it so?", mode="cascade", check=lambda text: False)
        assert (checked.state, checked.reason, checked.answer) == ("failed", "refused", "b")
        assert "limit" in checked.error


async def test_only_the_final_answer_or_the_callers_gist_must_agree(tmp_path):
    replies = "So.\nFinal answer: 7", "Thus.\n**Final answer:** 7", "8"
    providers = models(*replies)
    async with opened(tmp_path, providers, routes=ROUTES) as ledger:
        assert len((await ledger.run("3+4?", mode="cascade", final_answer=True)).receipts) == 2
        assert "Final answer:" in providers["low"].calls[0].messages[-1].text
        preview = await ledger.preview("3+4?", mode="cascade")
        assert len((await ledger.confirm(preview, answer=lambda text: text[-1])).receipts) == 2
        broken = await ledger.run("3+4?", mode="cascade", answer=lambda text: 1 / 0)
        assert (broken.text, broken.unconfirmed) == ("8", True)


async def test_valid_answers_must_still_agree_and_need_not_be_stored(tmp_path):
    async with ledger_of(tmp_path, "71234567", "oops", "71234567.0") as ledger:
        result = await ledger.run("How many?", mode="cascade", schema=NUMBER, store_text=False)
    assert (result.text, result.unconfirmed, len(result.receipts)) == ("71234567.0", False, 3)
    assert b"71234567" not in bytes_on_disk(tmp_path)


async def test_a_cascade_taken_over_asks_no_route_twice(tmp_path):
    budget = {"daily_usd": "0.05"}
    async with ledger_of(tmp_path, "x", "y", "3", budget=budget) as ledger:
        queued = await ledger.submit("How many?", mode="cascade", schema=NUMBER)
        async with ledger.worker() as worker:
            await worker.idle()
        assert (await ledger.show(queued.id)).state == "waiting"
    budget = {"daily_usd": 5}
    async with ledger_of(tmp_path, "x", "y", "3", budget=budget) as ledger, ledger.worker():
        result = await ledger.wait(queued.id, timeout=20)
    assert (result.text, asked(result)) == ("3", ["low", "mid", "top"])


async def test_a_failed_check_escalates_only_when_asked_to(tmp_path):
    async def is_c(text):
        return text == "c" or f"{text} is not c."

    async with ledger_of(tmp_path) as ledger:
        once = await ledger.run("Say c", route="low", check=is_c)
        assert (once.reason, once.error, once.answer) == ("check-failed", "a is not c.", "a")
        result = await ledger.run("Say c", route="low", check=is_c, escalate=True)
        assert (result.text, [r.passed for r in result.receipts]) == ("c", [False, False, True])
        preview = await ledger.preview("Say b", preset="economy", escalate=True)
        assert (await ledger.confirm(preview, check=lambda text: text == "b")).text == "b"


async def test_routes_of_unknown_quality_escalate_by_price(tmp_path):
    routes = {name: {"price": route["price"]} for name, route in ROUTES.items()}
    async with opened(tmp_path, models("x", "y", "3"), routes=routes) as ledger:
        assert (await ledger.run("How many?", schema=NUMBER, escalate=True)).text == "3"


async def test_a_check_that_raises_keeps_the_receipt_and_teaches_nothing(tmp_path):
    async with ledger_of(tmp_path) as ledger:
        result = await ledger.run("Count", route="low", check=int)
        assert (result.reason, result.cost_usd) == ("check-failed", Decimal("0.000005"))
        assert "ValueError" in result.error
        assert [record.scored for record in (await ledger.evidence.status()).records] == [0]


async def test_a_task_never_goes_on_without_its_check(tmp_path):
    async with ledger_of(tmp_path) as ledger:
        preview = await ledger.preview("Say c", check=str.isupper)
        failed = await ledger.confirm(await ledger.preview("Say c"), check=str.isupper)
        for refused in (
            ledger.submit("Say c", check=str.isupper),
            ledger.submit(preview),
            ledger.confirm(preview),
            ledger.retry(failed.id),
            ledger.retry(failed.id, background=True, check=str.islower),
        ):
            with pytest.raises(BadInput, match="needs its check="):
                await refused
        with pytest.raises(BadInput, match="Only a failed check"):
            await ledger.run("Say c", escalate=True)
        assert (await ledger.retry(failed.id, check=str.islower)).state == "succeeded"


async def test_a_team_checks_and_escalates_its_final_package(tmp_path):
    steps = [{"id": "one", "task": "Think"}, {"id": "two", "task": "Say c", "after": "one"}]
    async with ledger_of(tmp_path) as ledger:
        options = {"mode": "team", "steps": steps, "preset": "economy", "cheapest": True}
        result = await ledger.run("Go", **options, check=lambda text: text == "c", escalate=True)
    assert (result.text, asked(result)) == ("c", ["low", "low", "mid", "top"])


async def test_a_stream_shows_no_answer_that_is_replaced(tmp_path):
    async with ledger_of(tmp_path) as ledger:
        options = {"route": "low", "check": lambda text: text == "b", "escalate": True}
        async with ledger.stream("Say b", **options) as stream:
            assert [piece async for piece in stream] == ["b"]


@pytest.mark.parametrize(
    ("review", "state", "unconfirmed"),
    [
        ("Fine. **Verdict: pass**", "succeeded", False),
        ('It says "Verdict: pass", but no.\nVerdict: fail', "failed", False),
        ("Hard to say.", "succeeded", True),
        (Unbilled("Down."), "succeeded", True),
    ],
)
async def test_a_review_has_its_own_receipt_and_is_no_evidence(
    tmp_path, review, state, unconfirmed
):
    async with ledger_of(tmp_path, "a" * 4000, "b", review) as ledger:
        preview = await ledger.preview("Say a", route="low", review=True)
        result = await ledger.confirm(preview)
        records = (await ledger.evidence.status()).records
    assert (preview.packages[0].reviewer.route, preview.hold_usd) == ("top", Decimal("0.101"))
    assert (result.state, result.answer, result.unconfirmed) == (state, "a" * 4000, unconfirmed)
    assert [receipt.review for receipt in result.receipts] == [False, True]
    assert [(record.model, record.scored) for record in records] == [("low-model", 0)]


def test_a_failed_review_escalates_in_blocking_code_too(tmp_path):
    providers = models() | {"top": ScriptedProvider("Verdict: fail", "Verdict: pass")}
    with botledger.open_sync(tmp_path, **parts(providers, routes=ROUTES)) as ledger:
        result = ledger.run("Say b", route="low", review=True, escalate=True)
        ledger.record_outcome(result.id, 1)
    assert (result.text, asked(result)) == ("b", ["low", "top", "mid", "top"])
