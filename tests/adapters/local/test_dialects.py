"""Three of the four dialects against llama.cpp, a server that other people wrote."""

import json

import anyio
import httpx2
import pytest

from botledger.adapters.providers.presets import connect
from botledger.application.ports.provider import Unbilled
from botledger.application.settings import RouteSettings
from botledger.domain.call import Call, prompt_bound
from botledger.domain.request import Message

pytestmark = pytest.mark.anyio

PATHS = {"openai-chat": "/v1", "openai-responses": "/v1", "anthropic": ""}


@pytest.fixture(params=PATHS)
def dialect(request):
    return request.param


@pytest.fixture
def ask(dialect, llama, monkeypatch):
    async def ignore(_):
        pass

    async def ask(*turns, limit=8, key=llama.key, on_text=ignore, **fields):
        monkeypatch.setenv("LLAMA_KEY", key)
        url = llama.url + PATHS[dialect]
        provider = connect(
            RouteSettings(provider=dialect, model="m", base_url=url, api_key_env="LLAMA_KEY")
        )
        messages = tuple(Message(("user", "assistant")[i % 2], t) for i, t in enumerate(turns))
        call = Call(model="m", messages=messages, max_output_tokens=limit, **fields)
        try:
            return await provider.complete(call, on_text)
        finally:
            await provider.aclose()

    return ask


def prompt_tokens(llama, *messages):
    """The server's own count, by a path that shares nothing with the dialects."""
    with httpx2.Client(base_url=llama.url, headers={"x-api-key": llama.key}) as client:
        body = {"messages": [{"role": role, "content": text} for role, text in messages]}
        prompt = client.post("/apply-template", json=body).json()["prompt"]
        return len(client.post("/tokenize", json={"content": prompt}).json()["tokens"])


async def test_an_answer_streams_and_is_counted(ask, llama):
    pieces = []

    async def keep(text):
        pieces.append(text)

    reply = await ask("Say hello", limit=100, on_text=keep)
    assert reply.text.startswith("Hello")
    assert reply.finish == "stop"
    assert len(pieces) > 1
    assert "".join(pieces) == reply.text
    assert reply.usage.output == len(pieces) + 1  # The last token only ends the turn.
    assert reply.usage.prompt == prompt_tokens(llama, ("user", "Say hello"))
    assert reply.usage.prompt <= prompt_bound((Message("user", "Say hello"),), None, None)


async def test_the_system_prompt_and_the_history_reach_the_model(ask, llama):
    system = "Answer in a few words."
    turns = "My cat is called Biscuit.", "What a fine name.", "What is my cat called?"
    reply = await ask(*turns, system=system, limit=24)
    # By the count, since whether so small a model recalls the name turns on rounding.
    sent = ("system", system), *zip(("user", "assistant", "user"), turns, strict=True)
    assert reply.usage.prompt == prompt_tokens(llama, *sent)


async def test_cached_tokens_are_counted_apart_and_only_once(ask, dialect):
    text = f"{dialect} says: " + "the quick brown fox jumps. " * 8
    first, again = (await ask(text, limit=1)).usage, (await ask(text, limit=1)).usage
    assert first.input > 40
    assert again.prompt == first.prompt
    assert (again.input, again.cache_read) == (1, first.prompt - 1)


async def test_an_answer_cut_by_the_limit_says_so(ask):
    reply = await ask("Write a long story about a lighthouse.", limit=5)
    assert (reply.finish, reply.usage.output) == ("length", 5)


@pytest.mark.parametrize("dialect", ["openai-chat"])  # llama.cpp ignores the other two's schemas.
async def test_a_schema_shapes_the_answer(ask):
    schema = {
        "type": "object",
        "properties": {"city": {"enum": ["Paris", "Rome"]}},
        "required": ["city"],
        "additionalProperties": False,
    }
    reply = await ask("What is the capital of France?", schema=schema, limit=40)
    assert json.loads(reply.text) == {"city": "Paris"}


async def test_a_wrong_key_is_unbilled_and_not_echoed(ask):
    with pytest.raises(Unbilled, match="401") as caught:
        await ask("Say hello", key="not-the-key")
    assert not caught.value.retryable
    assert "not-the-key" not in str(caught.value)


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_cancelling_ends_the_servers_work(ask, llama):
    story = "Write a long story about a lighthouse."
    before = generated(llama)
    with anyio.CancelScope() as scope:

        async def cancel(_):
            scope.cancel()

        await ask(story, limit=4000, on_text=cancel)
    assert scope.cancelled_caught
    await ask("Say hello", limit=1)  # There is one slot, so this waits for the story's end.
    assert generated(llama) - before < 100


def generated(llama):
    metrics = httpx2.get(f"{llama.url}/metrics", headers={"x-api-key": llama.key}).text
    return int(metrics.rpartition("llamacpp:n_decode_total ")[2].split()[0])
