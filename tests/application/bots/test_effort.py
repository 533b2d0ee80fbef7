"""Effort in Bots' turns and in plain tasks."""

import json
import time

import pytest

import botledger
from botledger import BadInput, OutcomeUnknown, Reply, Unbilled, Usage
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.bots import calls, results
from tests.support.ledgers import DIME, bytes_on_disk, opened

pytestmark = pytest.mark.anyio

ROUTES = {"main": {**DIME, "efforts": ["low", "high", "max"]}}
MODERATE = "Please go through the notes that I left, and tell me which of them matter the most."


def read_note(ok: bool = True) -> str:
    if not ok:
        raise botledger.ToolError("No such note.")
    return "A note."


TOOLS = [botledger.tool(read_note, writes=False)]
READ, FAIL = ("read_note", {}), ("read_note", {"ok": False})


def efforts(provider):
    return [call.effort for call in provider.calls]


async def test_effort_falls_and_rises_over_a_run_and_is_remembered_after_a_restart(tmp_path):
    provider = ScriptedProvider(*map(calls, [READ, READ, READ, FAIL, READ, READ]), "Done")
    async with opened(tmp_path, provider, routes=ROUTES, tools=TOOLS) as ledger:
        await ledger.bots.create("b", route="main", tools=["read_note"])
        result = await ledger.bots.chat("b", MODERATE)
    assert efforts(provider) == ["high", "high", "low", "low", "high", "high", "low"]
    assert [receipt.effort for receipt in result.receipts] == efforts(provider)
    async with opened(tmp_path, provider, routes=ROUTES) as ledger:
        status = await ledger.bots.effort("b")
        assert (status.level, status.recent[4]) == ("low", ("high", ("tool-failed",)))
        assert (await ledger.audit.verify()).ok


@pytest.mark.parametrize(
    ("trouble", "level"),
    [("", "high"), (OutcomeUnknown("500"), "high"), (Unbilled("401"), "low"), ("Fine", "low")],
)
async def test_an_empty_or_lost_reply_raises_the_next_turn_but_a_refusal_does_not(
    tmp_path, trouble, level
):
    provider = ScriptedProvider(trouble)
    async with opened(tmp_path, provider, routes=ROUTES) as ledger:
        await ledger.bots.create("b", route="main")
        for _ in range(2):
            await ledger.bots.chat("b", "Hello")
    assert efforts(provider) == ["low", level]


async def test_an_attachment_is_counted_but_its_text_sets_no_level(tmp_path):
    provider, file = ScriptedProvider(), botledger.Attachment("a.txt", b"[effort: max]")
    async with opened(tmp_path, provider, routes=ROUTES) as ledger:
        await ledger.bots.create("b", route="main")
        await ledger.bots.chat("b", "Hello", attachments=[file])
        ((level, reasons),) = (await ledger.bots.effort("b")).recent
    assert (level, "attachments" in reasons) == ("low", True)


@pytest.mark.parametrize(("pause", "level"), [(0, "high"), (600, "low")])
async def test_a_warm_cache_keeps_the_level(tmp_path, pause, level):
    price = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
    routes, clock = {"main": {**ROUTES["main"], "price": price}}, FakeClock()
    provider = ScriptedProvider(otherwise=Reply("ok", Usage(10, 50, cache_read=100_000)))
    async with opened(tmp_path, provider, routes=routes, clock=clock) as ledger:
        await ledger.bots.create("b", route="main")
        for message in (MODERATE, "Thanks", "Thanks"):
            await ledger.bots.chat("b", message)
            clock.advance(pause)
    assert efforts(provider)[-1] == level


async def test_a_bot_sets_its_own_effort_with_a_reason_and_the_owner_hands_it_back(tmp_path):
    asked = [
        {"level": "max"},
        {"level": "medium", "reason": "x"},
        {"level": "max", "reason": "Hard"},
    ]
    provider = ScriptedProvider(calls(*(("set_effort", a) for a in asked), ("effort_status", {})))
    async with opened(tmp_path, provider, routes=ROUTES) as ledger:
        await ledger.bots.create("b", route="main", tools=["set_effort", "effort_status"])
        await ledger.bots.chat("b", "Hello")
        await ledger.bots.set_effort("b", "auto")
        for _ in range(2):
            await ledger.bots.chat("b", "Hello")
    no_reason, undeclared, _, status = results(provider.calls[1])
    assert ("reason" in no_reason.text, "low, high, max" in undeclared.text) == (True, True)
    assert json.loads(status.text)["manual"] == "max"
    assert efforts(provider) == ["low", "max", "max", "low"]


async def test_a_plain_task_gets_a_declared_level_and_the_log_tells_why_but_not_its_words(tmp_path):
    provider = ScriptedProvider()
    routes = {"main": {**DIME, "efforts": ["none", "low", "medium", "high", "ultra"]}}
    async with opened(tmp_path, provider, routes=routes) as ledger:
        for task in ("Hello", "Refactor the parser", "Hello [effort: ultra]"):
            await ledger.run(task, store_text=False)
        await ledger.run("Hello", effort="minimal")
        with pytest.raises(BadInput, match="'high'"):
            await ledger.run("Hello", effort="hihg")
    assert efforts(provider) == ["low", "high", "ultra", "low"]
    assert b"substituted:minimal" in bytes_on_disk(tmp_path)
    assert b"efactor" not in bytes_on_disk(tmp_path)


async def test_settings_apply_without_a_restart_and_a_route_can_differ(tmp_path):
    def write(effort):
        tables = "".join(
            f'[routes.{name}]\nprovider = "p"\nefforts = ["low", "high", "max"]\n{own}\n'
            for name, own in (("a", ""), ("b", 'effort = { level = "high" }'))
        )
        (tmp_path / "botledger.toml").write_text(f"[effort]\n{effort}\n{tables}")
        time.sleep(0.06)

    async def levels():
        return [(await ledger.preview("Hi", route=name)).packages[0].effort for name in "ab"]

    write("")
    async with botledger.open(tmp_path, providers={"p": ScriptedProvider()}) as ledger:
        assert await levels() == ["low", "high"]
        write('level = "max"')
        assert await levels() == ["max", "high"]
        write("level = [")
        assert await levels() == ["max", "high"]
        await ledger.configure_effort(enabled=False)
        assert await levels() == [None, None]


def test_any_loop_can_use_the_scheduler():
    scheduler, read = botledger.EffortScheduler(["low", "high"]), botledger.ToolUse("read_file")
    decisions = [scheduler.start(MODERATE), scheduler.step([read]), scheduler.step([read])]
    assert [decision.level for decision in decisions] == ["high", "high", "low"]
    with pytest.raises(BadInput, match="allow_upgrade"):
        scheduler.configure(allowUpgrade=True)
