"""What happens to a turn when something else comes between two of its steps."""

from datetime import timedelta

import anyio
import pytest

import botledger
from botledger.application.running.runner import Runner
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.bots import calls, results
from tests.support.ledgers import Gate, bytes_on_disk, opened, until

pytestmark = pytest.mark.anyio

ASK = ("ask_user", {"question": "Which colour?"})
MAIL = ("send_mail", {"text": "Dear Ozymandias"})


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send_mail(sent):
    def send_mail(text: str) -> str:
        sent.append(text)
        return "Sent"

    return send_mail


async def test_a_deadline_ends_a_turn_that_waits_and_withdraws_its_card(tmp_path):
    clock = FakeClock()
    async with opened(tmp_path, ScriptedProvider(calls(ASK)), clock=clock) as ledger:
        await ledger.bots.create("b", route="main", tools=["ask_user"])
        id = (await ledger.bots.chat("b", "Go", deadline=clock.now() + timedelta(minutes=1))).id
        clock.advance(60)
        with anyio.fail_after(5):
            result = await ledger.bots.resume(id)
        assert (result.state, result.reason, await ledger.bots.cards()) == (
            "failed",
            "deadline",
            (),
        )


async def test_a_retry_can_begin_by_waiting_for_a_card(tmp_path, send_mail):
    async def hang() -> str:
        await anyio.sleep_forever()

    provider = ScriptedProvider(calls(("hang", {}), MAIL))
    async with opened(tmp_path, provider, tools=[hang, send_mail]) as ledger:
        await ledger.bots.create("b", route="main", tools=["hang", "send_mail"], trusted=["hang"])
        cut_off = await ledger.bots.chat("b", "Go", timeout=0.3)
        assert (cut_off.state, (await ledger.retry(cut_off.id)).state) == ("unknown", "waiting")


@pytest.mark.parametrize("how", ["deny", "silence"])
@pytest.mark.parametrize("change", [{"trusted": ["send_mail"]}, {"concurrency": 2}])
async def test_a_denial_outlives_a_change_of_the_bindings(tmp_path, send_mail, sent, how, change):
    clock, provider = FakeClock(), ScriptedProvider(calls(MAIL), "Very well")
    async with opened(tmp_path, provider, tools=[send_mail], clock=clock) as ledger:
        await ledger.bots.create("b", route="main", tools=["send_mail"])
        id = (await ledger.bots.chat("b", "Go")).id
        await ledger.bots.update("b", **change)
        if how == "deny":
            await ledger.bots.deny((await ledger.bots.cards())[0].id)
        else:
            clock.advance(3600)
        assert ((await ledger.bots.resume(id)).state, sent) == ("succeeded", [])


async def test_a_call_that_was_approved_and_then_trusted_is_not_asked_about_again(
    tmp_path, send_mail, sent
):
    async with opened(tmp_path, ScriptedProvider(calls(MAIL)), tools=[send_mail]) as ledger:
        await ledger.bots.create("b", route="main", tools=["send_mail"])
        await ledger.bots.chat("b", "Go")
        id = await ledger.bots.approve((await ledger.bots.cards())[0].id)
        await ledger.bots.update("b", trusted=["send_mail"])
        assert ((await ledger.bots.resume(id)).state, len(sent)) == ("succeeded", 1)


async def test_an_answer_in_words_approves_nothing(tmp_path, send_mail):
    async with opened(tmp_path, ScriptedProvider(calls(MAIL)), tools=[send_mail]) as ledger:
        await ledger.bots.create("b", route="main", tools=["send_mail"])
        await ledger.bots.chat("b", "Go")
        (card,) = await ledger.bots.cards()
        with pytest.raises(botledger.BadInput, match="Approve it, or deny it"):
            await ledger.bots.answer(card.id, "No, do not send it")
        assert await ledger.bots.cards() == (card,)


async def test_an_answer_outlives_a_change_of_the_bindings_and_is_forgotten_with_its_turn(tmp_path):
    provider = ScriptedProvider(calls(ASK))
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main", tools=["ask_user"])
        await ledger.bots.chat("b", "Go")
        await ledger.bots.update("b", concurrency=2)
        id = await ledger.bots.answer((await ledger.bots.cards())[0].id, "Vermilion")
        await ledger.bots.resume(id)
        assert results(provider.calls[-1])[0].text == "Vermilion"
        await ledger.audit.forget(id)
    assert b"Vermilion" not in bytes_on_disk(tmp_path)
    assert b"Which colour" not in bytes_on_disk(tmp_path)


async def test_a_read_that_was_revoked_during_the_write_before_it_is_not_run(tmp_path):
    async def slow() -> str:
        await ledger.bots.update("b", tools=["slow"])
        return "Done"

    def look() -> str:
        return "Private"

    provider = ScriptedProvider(calls(("slow", {}), ("look", {})))
    tools = [slow, botledger.tool(look, writes=False)]
    async with opened(tmp_path, provider, tools=tools) as ledger:
        await ledger.bots.create("b", route="main", tools=["slow", "look"], trusted=["slow"])
        await ledger.bots.chat("b", "Go")
    assert "no tool 'look'" in results(provider.calls[1])[1].text


async def test_giving_up_on_a_duplicate_does_not_stop_the_original(tmp_path):
    started, go_on = [], anyio.Event()

    async def look() -> str:
        started.append(1)
        await go_on.wait()
        return "Seen"

    provider = ScriptedProvider(calls(("look", {})), "Done")
    async with opened(tmp_path, provider, tools=[botledger.tool(look, writes=False)]) as ledger:
        await ledger.bots.create("b", route="main", tools=["look"])
        async with anyio.create_task_group() as group:
            original = group.create_task(ledger.bots.chat("b", "Go", key="k"))
            await until(lambda: started)
            with anyio.move_on_after(0.3):
                await ledger.bots.chat("b", "Go", key="k")
            go_on.set()
        assert (await original).state == "succeeded"


async def test_a_stop_between_a_claim_and_its_run_is_no_error(tmp_path, monkeypatch, caplog):
    finish = Runner.finish

    async def finish_late(runner, run):
        await ledger.cancel(run.id)
        return await finish(runner, run)

    monkeypatch.setattr(Runner, "finish", finish_late)
    provider = ScriptedProvider()
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main")
        queued = await ledger.bots.chat("b", "Go", background=True)
        async with ledger.worker():
            result = await ledger.wait(queued.id)
    assert (result.state, len(provider.calls), caplog.messages) == ("cancelled", 0, [])


async def test_no_turn_is_forgotten_while_a_later_one_holds_its_text(tmp_path):
    provider = ScriptedProvider("Noted", gate := Gate())
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("b", route="main")
        first = await ledger.bots.chat("b", "My name is Ozymandias")
        async with anyio.create_task_group() as group:
            group.start_soon(ledger.bots.chat, "b", "Go on")
            await gate.reached()
            with pytest.raises(botledger.WrongState, match="nothing was erased"):
                await ledger.audit.forget(first.id)
            gate.open()
        await ledger.audit.forget(first.id)
