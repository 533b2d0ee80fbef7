"""The vendors' own SDKs, as oracles: for our requests, and for the stand-in's replies."""

import json

import anthropic
import anyio
import openai
import pytest
from anthropic.types import message_create_params
from google import genai
from openai.types.chat import ChatCompletionChunk, completion_create_params
from openai.types.responses import ResponseStreamEvent, response_create_params
from pydantic import TypeAdapter

from botledger.domain.effort.ladder import EFFORTS
from botledger.domain.request import Message
from tests.adapters.providers.calls import LOOK, LOOPING, answered, ask
from tests.adapters.providers.test_dialects import CLOSED
from tests.support.standin import Says, Tokens

HISTORY = (Message("user", "One?"), Message("assistant", "1"), Message("user", "Two?"))
HELLO = [{"role": "user", "content": "Hello?"}]


LOOKS = Says("Let me see.", [("look", {"at": "a"}), ("look", {"at": "é"})], "Two places.")


def stepped(server, provider, model):
    """The request that follows two calls, with the model's reasoning and one failure."""
    server.answer = LOOKS
    reply = anyio.run(lambda: ask(server, provider, model, system="Be brief.", **LOOPING))
    messages = Message("user", "Hello?"), *answered(reply, failed=[1])
    return sent(server, provider, model, messages=messages, schema=None, **LOOPING).body


def sent(server, provider, model="m", **changes):
    full = {"messages": HISTORY, "system": "Be brief.", "schema": CLOSED, "max_output_tokens": 4000}
    anyio.run(lambda: ask(server, provider, model, **full | changes))
    return server.requests[-1]


def settled(value):
    """Pydantic checks an iterable only as it is read."""
    if isinstance(value, dict):
        return {name: settled(inner) for name, inner in value.items()}
    if hasattr(value, "__iter__") and not isinstance(value, str):
        return [settled(inner) for inner in value]
    return value


@pytest.mark.parametrize(
    ("provider", "model", "params"),
    [
        ("openai-chat", "m", completion_create_params.CompletionCreateParamsStreaming),
        ("openai", "m", response_create_params.ResponseCreateParamsStreaming),
        ("anthropic", "claude-opus-5", message_create_params.MessageCreateParamsStreaming),
        ("anthropic", "claude-haiku-4-5", message_create_params.MessageCreateParamsStreaming),
    ],
)
def test_requests_fit_the_sdks_types_with_no_field_dropped(server, provider, model, params):
    types = TypeAdapter(params)
    for effort in (None, *EFFORTS):
        body = sent(server, provider, model, effort=effort).body
        assert settled(types.validate_python(body)) == body
        assert all(text in str(body) for text in ("Be brief.", "One?", "Two?", str(CLOSED)))


def test_gemini_gets_what_its_sdk_sends_and_its_sdk_reads_the_stand_in(server):
    server.usage = Tokens(3, 4, 5)
    ours = sent(server, "gemini", effort="low")
    contents = [genai.types.Content.model_validate(c) for c in ours.body["contents"]]
    config = genai.types.GenerateContentConfig.model_validate(ours.body["generationConfig"])
    config.system_instruction = genai.types.Content(parts=[genai.types.Part(text="Be brief.")])
    config.automatic_function_calling = genai.types.AutomaticFunctionCallingConfig(disable=True)
    where = {"base_url": server.base_url("gemini"), "api_version": "v1beta"}
    with genai.Client(api_key="k", http_options=where) as client:
        stream = client.models.generate_content_stream(model="m", contents=contents, config=config)
        chunks = list(stream)
    theirs = server.requests[-1]
    for request in (ours, theirs):  # The SDK spells this part in snake case. The API takes both.
        thinking = request.body["generationConfig"].pop("thinkingConfig")
        assert genai.types.ThinkingConfig.model_validate(thinking).thinking_level == "LOW"
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    assert [content.role for content in contents] == ["user", "model", "user"]
    assert "".join(chunk.text for chunk in chunks) == server.answer
    assert chunks[-1].usage_metadata.total_token_count == 12


def test_openais_sdk_reads_the_stand_in(server):
    server.usage = Tokens(3, 4, 5)
    with openai.OpenAI(api_key="k", base_url=server.base_url()) as client:
        chunks = list(client.chat.completions.create(model="m", messages=HELLO, stream=True))
        events = list(client.responses.create(model="m", input=HELLO, stream=True))
        chat = client.chat.completions.create(model="m", messages=HELLO)
        with client.responses.stream(model="m", input=HELLO) as stream:
            response = stream.get_final_response()
    TypeAdapter(list[ChatCompletionChunk]).validate_python([c.to_dict() for c in chunks])
    TypeAdapter(list[ResponseStreamEvent]).validate_python([e.to_dict() for e in events])
    assert chat.choices[0].message.content == response.output_text == server.answer
    assert chunks[-1].usage.total_tokens == response.usage.total_tokens == 12
    paths = [sent(server, provider).path for provider in ("openai-chat", "openai")]
    assert paths == [request.path for request in server.requests[:2]]


def test_anthropics_sdk_reads_the_stand_in(server):
    server.usage = Tokens(3, 4, 5)
    asked = {"model": "m", "messages": HELLO, "max_tokens": 9}
    with anthropic.Anthropic(api_key="k", base_url=server.base_url("anthropic")) as client:
        events = list(client.messages.create(**asked, stream=True))
        with client.messages.stream(**asked) as stream:
            message = stream.get_final_message()
    TypeAdapter(list[anthropic.types.RawMessageStreamEvent]).validate_python(
        [event.to_dict() for event in events]
    )
    assert (message.content[0].text, message.usage.output_tokens) == (server.answer, 4)
    ours, theirs = sent(server, "anthropic"), server.requests[0]
    assert ours.path == theirs.path
    assert ours.headers["anthropic-version"] == theirs.headers["anthropic-version"]


@pytest.mark.parametrize(
    ("provider", "params"),
    [
        ("openai-chat", completion_create_params.CompletionCreateParamsStreaming),
        ("openai", response_create_params.ResponseCreateParamsStreaming),
        ("anthropic", message_create_params.MessageCreateParamsStreaming),
    ],
)
def test_a_tool_step_fits_the_sdks_types_with_no_field_dropped(server, provider, params):
    body, types = stepped(server, provider, "claude-opus-5-6"), TypeAdapter(params)
    assert all(text in str(body) for text in ("Two places.", "Let me see.", "saw 0", "saw 1"))
    if provider == "openai-chat":
        del body["messages"][2]["reasoning_content"]  # Other vendors' addition to OpenAI's API.
    assert settled(types.validate_python(body)) == body


def test_a_tool_step_fits_geminis_sdk(server):
    body = stepped(server, "gemini", "m")
    (tool,) = map(genai.types.Tool.model_validate, body["tools"])
    _, made, results = (genai.types.Content.model_validate(c) for c in body["contents"])
    assert tool.function_declarations[0].parameters_json_schema == LOOK.parameters
    assert [bool(part.thought_signature) for part in made.parts] == [False, True, False]
    assert made.parts[2].function_call.args == {"at": "é"}
    said = [part.function_response.response for part in results.parts]
    assert said == [{"output": "saw 0"}, {"error": "saw 1"}]


def test_the_sdks_read_the_stand_ins_calls_and_reasoning(server):
    server.answer, asked = LOOKS, {"model": "m", "messages": HELLO, "max_tokens": 99}
    wanted = [arguments for _, arguments in LOOKS.calls]
    with openai.OpenAI(api_key="k", base_url=server.base_url()) as client:
        with client.chat.completions.stream(**asked) as stream:
            chat = stream.get_final_completion().choices[0].message
        events = list(client.responses.create(model="m", input=HELLO, stream=True))
    with (
        anthropic.Anthropic(api_key="k", base_url=server.url) as client,
        client.messages.stream(**asked) as stream,
    ):
        thought, _, *uses = stream.get_final_message().content
    with genai.Client(api_key="k", http_options={"base_url": server.url}) as client:
        *_, last = client.models.generate_content_stream(model="m", contents="Hello?")
    TypeAdapter(list[ResponseStreamEvent]).validate_python([e.to_dict() for e in events])
    assert [json.loads(call.function.arguments) for call in chat.tool_calls] == wanted
    assert [json.loads(item.arguments) for item in events[-1].response.output[2:]] == wanted
    assert [use.input for use in uses] == [call.args for call in last.function_calls] == wanted
    assert thought.thinking == chat.reasoning_content == LOOKS.reasoning
