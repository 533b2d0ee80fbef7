"""Trimming in a Bot's turn, live state, and the savings that both are booked to."""

import json
import os
from decimal import Decimal

import pytest

import botledger
from botledger import Usage
from botledger.adapters.tools import reading
from botledger.application.savings import Books
from botledger.domain.bill import Bill
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.bots import calls, results
from tests.support.ledgers import DIME, bytes_on_disk, opened
from tests.support.outputs import log, marks, source
from tests.support.standin import Says, StandIn

pytestmark = pytest.mark.anyio

LOOK = ("look", {})
READ = ("read_file", {"path": "a.py"})


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def giving(text, writes=False):
    return [botledger.tool(lambda: text, name="look", writes=writes)]


def shown(provider):
    return [message.text for message in results(provider.calls[-1])]


def counts(report):
    return {account: each.count for account, each in report.accounts.items() if each.count}


@pytest.mark.parametrize("writes", [False, True])
async def test_a_bot_recalls_what_was_cut_and_what_was_sent_is_never_rewritten(home, writes):
    def answer(request):
        if not request.results:
            return Says(calls=[LOOK])
        if len(request.results) == 1:
            return Says(calls=[("recall_output", marks(request.results[0].text)[0] | {"end": 77})])
        return request.results[1].text.splitlines()[-1]

    with StandIn(answer=answer) as server:
        route = {"provider": "openai-chat", "model": "m", "base_url": server.base_url()}
        settings = {"routes": {"r": route | {"price": {"input": 3, "output": 15}}}}
        async with botledger.open(home, settings=settings, tools=giving(log(), writes)) as ledger:
            await ledger.bots.create("b", route="r", tools=["look"], trusted=["look"])
            result = await ledger.bots.chat("b", "What is on line 77?")
            report = await ledger.savings()
            assert (await ledger.audit.verify()).ok
    first, second, third = (request.body for request in server.requests)
    trimmed = server.requests[1].results[0].text
    assert (result.text[-6:], "disk /dev/sdb is full" in trimmed) == ("job 76", True)
    assert len(trimmed) < len(log()) / 8
    assert third["messages"][: len(second["messages"])] == second["messages"]
    assert first["tools"] == second["tools"] == third["tools"]
    assert counts(report) == {"trim": 1, "reread": 1}
    assert report.net_tokens == report.accounts["trim"].tokens - report.accounts["reread"].tokens
    assert report.net_usd == report.net_tokens * Decimal("0.000003") > 0


async def test_recall_outlives_a_restart_and_a_checkpoint_but_not_its_chat_or_an_erasure(home):
    recall = calls(("recall_output", {"id": 1, "start": 77, "end": 77}))
    async with opened(home, ScriptedProvider(calls(LOOK), "ok"), tools=giving(log())) as ledger:
        await ledger.bots.create("b", route="main", tools=["look"])
        first = await ledger.bots.chat("b", "Go")
    provider = ScriptedProvider("A summary", *[recall, "ok"] * 4)
    async with opened(home, provider, tools=giving("")) as ledger:
        await ledger.bots.checkpoint("b")
        await ledger.bots.chat("b", "Recall")
        assert shown(provider)[-1].endswith("job 76\n")
        for elsewhere in ({"chat": "side"}, {"tenant": "acme"}):
            await ledger.bots.chat("b", "Recall", **elsewhere)
            assert "has no output 1" in shown(provider)[-1]
        await ledger.audit.forget(first.id)
        await ledger.bots.chat("b", "Recall")
        assert "has no output 1" in shown(provider)[-1]
    assert b"job 150" not in bytes_on_disk(home)


@pytest.mark.parametrize("how", ["checkpoint", "forget"])
async def test_a_repeat_is_left_out_across_turns_until_the_first_leaves_the_context(home, how):
    summary = ["A summary"] if how == "checkpoint" else []
    provider = ScriptedProvider(*[calls(LOOK), "ok"] * 3, *summary, calls(LOOK), "ok")
    async with opened(home, provider, tools=giving(source())) as ledger:
        await ledger.bots.create("b", route="main", tools=["look"])
        turns = [await ledger.bots.chat("b", "Go") for _ in range(3)]
        assert ["same output" in text for text in shown(provider)] == [False, True, True]
        await (ledger.bots.checkpoint("b") if summary else ledger.audit.forget(turns[0].id))
        await ledger.bots.chat("b", "Go")
    assert shown(provider)[-1] == source()


async def test_asking_again_in_a_later_turn_gets_it_all_and_is_booked_as_a_loss(home):
    provider = ScriptedProvider(*[calls(LOOK), "ok"] * 2)
    async with opened(home, provider, tools=giving(log())) as ledger:
        await ledger.bots.create("b", route="main", tools=["look"])
        await ledger.bots.chat("b", "Go")
        await ledger.bots.chat("b", "Go")
        report = await ledger.savings("b")
    assert (shown(provider)[1], counts(report)) == (log(), {"trim": 1, "reread": 1})
    assert report.net_tokens < 0


async def test_no_result_takes_more_than_its_share_of_the_window(home):
    provider = ScriptedProvider(calls(LOOK, LOOK), "ok", calls(("recall_output", {"id": 1})), "ok")
    routes = {"main": DIME | {"context_tokens": 8000}}
    async with opened(home, provider, routes=routes, tools=giving(log(4000))) as ledger:
        await ledger.bots.create("b", route="main", tools=["look"])
        await ledger.bots.chat("b", "Go")
        await ledger.bots.chat("b", "Go on")
    _, again, page = shown(provider)
    assert max(len(again), len(page)) <= 2000 * 3.7
    assert "disk /dev/sdb is full" in again
    assert page.startswith(log(4000)[: marks(page)[0]["start"] - 1] + "[more")


async def test_a_bot_with_trimming_off_or_with_no_tools_is_not_offered_recall(home):
    provider = ScriptedProvider("Hello", calls(LOOK), "ok")
    async with opened(home, provider, tools=giving(log())) as ledger:
        await ledger.bots.create("b", route="main")
        await ledger.bots.chat("b", "Hello")
        await ledger.bots.update("b", tools=["look"], trim=False)
        await ledger.bots.chat("b", "Go")
        assert counts(await ledger.savings()) == {}
    assert [[tool.name for tool in call.tools] for call in provider.calls[:2]] == [[], ["look"]]
    assert shown(provider) == [log()]


async def test_a_call_is_skipped_only_on_the_same_proof_and_within_a_minute(home):
    clock, proofs, ran = FakeClock(), iter(["a", "a", "b", None, None, "b", "b"]), []

    def look() -> str:
        ran.append(len(provider.calls))
        return source()

    async def later(call):
        clock.advance(60)
        return calls(LOOK)

    proving = botledger.tool(look, writes=False)
    proving.fingerprint = lambda arguments, context: next(proofs)
    provider = ScriptedProvider(*[calls(LOOK) for _ in range(6)], later, "ok")
    async with opened(home, provider, tools=[proving], clock=clock) as ledger:
        await ledger.bots.create("b", route="main", tools=["look"])
        await ledger.bots.chat("b", "Go")
    assert ran == [1, 3, 4, 5, 7]


@pytest.mark.parametrize("tick", [0, 3])
async def test_a_read_sees_a_write_that_kept_the_size_and_the_time(home, work, monkeypatch, tick):
    monkeypatch.setattr(reading, "_COARSEST_TICK_S", tick)
    file = work / "a.py"

    def write(text):
        async def then_read(call):
            file.write_text(text)
            os.utime(file, (1, 1))
            return calls(READ)

        return then_read

    provider = ScriptedProvider(calls(READ), write("x"), write("y"), "ok")
    async with opened(home, provider) as ledger:
        await ledger.bots.create("b", route="main", tools=["read_file"], folders=[work])
        await ledger.bots.chat("b", "Go")
    assert shown(provider) == ["a.py: No such file or directory.", "x", "y"]


def test_a_file_proves_nothing_until_its_clock_has_surely_ticked(work, monkeypatch):
    (work / "a.py").write_text(source())
    fence = reading.Fence(botledger.ToolContext("b", "t", (str(work),)), ())
    assert reading.fingerprint(fence, "a.py") is None
    monkeypatch.setattr(reading, "_COARSEST_TICK_S", -1)
    assert reading.fingerprint(fence, "a.py") == reading.fingerprint(fence, "a.py") is not None


async def test_the_homes_graph_applies_and_cannot_read_the_home(home, work):
    def rule(tool, path):
        return {"id": tool, "match": {"tool": tool}, "then": [{"act": "stat", "path": path}]}

    home.mkdir()
    (work / "a.py").write_text(source())
    rules = [rule("read_file", "${args.path}"), rule("look", str(home / "graph.json"))]
    (home / "graph.json").write_text(json.dumps(rules))
    provider = ScriptedProvider(calls(READ, LOOK), "ok")
    async with opened(home, provider, tools=giving(source())) as ledger:
        tools, folders = ["read_file", "look"], [work, home.parent]
        await ledger.bots.create("b", route="main", tools=tools, folders=folders)
        await ledger.bots.chat("b", "Go")
        assert counts(await ledger.savings()) == {"graph": 1}
    assert (shown(provider)[0][:9], shown(provider)[1]) == ('{"bytes":', source())


async def test_an_unknown_price_leaves_the_dollars_unknown(home):
    provider = ScriptedProvider(calls(LOOK), "ok")
    async with opened(home, provider, routes={"main": {}}, tools=giving(log())) as ledger:
        await ledger.bots.create("b", route="main", tools=["look"])
        await ledger.bots.chat("b", "Go")
        report = await ledger.savings()
    assert (report.net_tokens > 0, report.net_usd) == (True, None)


async def test_a_summary_is_booked_at_what_it_was_billed(home):
    bill = Bill(Decimal("0.02"), "reported", usage=Usage(900, 100))
    async with opened(home, ScriptedProvider()) as ledger:
        await ledger._journal.write(lambda s: Books("b:main", "b", "t").book_summary(s, bill))
        report = await ledger.savings()
    assert (report.net_tokens, report.net_usd) == (-1000, Decimal("-0.02"))


# Live state


def prompt(provider):
    return "\n".join(message.text for message in provider.calls[-1].messages)


async def test_a_new_chat_is_told_the_task_and_the_files_once(home, work):
    provider = ScriptedProvider(calls(READ), "ok", "ok", "ok")
    async with opened(home, provider) as ledger:
        await ledger.bots.create("b", route="main", tools=["read_file"], folders=[work])
        await ledger.bots.chat("b", "Fix the parser")
        await ledger.bots.chat("b", "Where were we?", chat="side")
        await ledger.bots.chat("b", "And now?", chat="side")
        assert counts(await ledger.savings()) == {"injection": 1}
        assert (await ledger.audit.verify()).ok
    note, asked = provider.calls[2].messages
    assert note.text.endswith("Fix the parser\nFiles touched: a.py]")
    assert provider.calls[3].messages[:2] == (note, asked)
    assert prompt(provider).count("Fix the parser") == 1


@pytest.mark.parametrize("why", ["tenant", "no tenant", "bot", "age", "off", "delegated"])
async def test_live_state_goes_nowhere_else(home, why):
    clock, provider = FakeClock(), ScriptedProvider("ok", "ok")
    async with opened(home, provider, clock=clock) as ledger:
        for name in "bc":
            await ledger.bots.create(name, route="main", live_state=why != "off")
        await ledger.bots.chat("b", "Fix the parser", tenant="acme")
        clock.advance(86_401 if why == "age" else 0)
        tenant = {"tenant": "other", "no tenant": None}.get(why, "acme")
        if why == "delegated":
            queued = await ledger.bots.dispatch(
                await ledger.bots.preview("Hi", bot="b", tenant=tenant)
            )
            await ledger.bots.resume(queued.id)
        else:
            await ledger.bots.chat("c" if why == "bot" else "b", "Hi", chat="side", tenant=tenant)
    assert prompt(provider) == "Hi"


async def test_forgetting_a_turn_erases_it_from_live_state_and_no_summary_had_it(home):
    provider = ScriptedProvider(*["ok"] * 5)
    async with opened(home, provider) as ledger:
        await ledger.bots.create("b", route="main")
        first = await ledger.bots.chat("b", "Fix the parser")
        await ledger.bots.chat("b", "Hi", chat="side")
        assert "Fix the parser" in prompt(provider)
        await ledger.bots.checkpoint("b", chat="side")
        assert "Fix the parser" not in prompt(provider)
        await ledger.audit.forget(first.id)
        assert (await ledger.audit.verify()).ok
    assert b"Fix the parser" not in bytes_on_disk(home)
