"""The tool loop on a real model, served by llama.cpp."""

import pytest

import botledger
from botledger.adapters.local.models import DEFAULT_MODEL
from botledger.adapters.providers.presets import connect
from botledger.application.settings import RouteSettings
from botledger.domain.bots.transcript import result_of
from botledger.domain.call import Call, prompt_bound
from botledger.domain.request import Message
from botledger.domain.tool import ToolCall
from tests.adapters.local.test_dialects import PATHS
from tests.adapters.providers.calls import LOOK, ignore
from tests.support.llama import ROUTE, started

pytestmark = pytest.mark.anyio


@pytest.fixture
def larger():
    """The smallest model rarely calls a tool."""
    return started(DEFAULT_MODEL)


def served(server, dialect, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", server.key)
    url = server.url + PATHS[dialect]
    return {"provider": dialect, "model": "m", "base_url": url, "api_key_env": "LLAMA_KEY"}


@pytest.mark.parametrize("dialect", ["local", *PATHS])
async def test_a_bot_calls_a_tool_and_answers_from_its_result(
    larger, dialect, tmp_path, monkeypatch
):
    (work := tmp_path / "work").mkdir()
    (work / "notes.txt").write_text("The door code is 4821.\n")
    route = ROUTE | {"model": DEFAULT_MODEL}
    if dialect != "local":
        route = served(larger, dialect, monkeypatch) | {"price": {"input": 0, "output": 0}}
    settings = {"routes": {"main": route | {"max_output_tokens": 60}}}
    async with botledger.open(tmp_path / "home", settings=settings) as ledger:
        await ledger.bots.create("b", route="main", tools=["read_file"], folders=[work])
        result = await ledger.bots.chat("b", "Read notes.txt and tell me the door code.")
        _, step, seen, _ = await ledger.bots.messages("b")
    assert ([call.name for call in step.tool_calls], seen.role) == (["read_file"], "tool")
    assert (result.state, "4821" in result.text) == ("succeeded", True)
    first, second = (receipt.usage for receipt in result.receipts)
    assert second.cache_read >= first.prompt - 1


@pytest.mark.parametrize("dialect", PATHS)
async def test_an_awkward_history_is_accepted_and_counted_within_the_bound(
    llama, dialect, monkeypatch
):
    calls = (
        ToolCall("functions.look:0", "look", '{"at":[' + "1," * 150 + "1]}"),
        ToolCall("functions.look:0", "no.such", '{"at": ' + '"\x01' * 30),
    )
    results = [result_of(call, "No.", failed=True) for call in calls]
    ask = Message("user", "Well?")
    messages = (ask, ask, Message("assistant", "", calls), *results, ask)
    provider = connect(RouteSettings(**served(llama, dialect, monkeypatch)))

    async def counted(messages):
        call = Call(model="m", messages=messages, max_output_tokens=1, tools=(LOOK,), ongoing=True)
        usage = (await provider.complete(call, ignore)).usage
        return usage.prompt, prompt_bound(messages, None, None, call.tools)

    (first, first_bound), (whole, bound) = await counted((ask,)), await counted(messages)
    await provider.aclose()
    assert first <= first_bound
    assert 450 < whole - first <= bound - first_bound
