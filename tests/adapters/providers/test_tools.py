"""Tool calls and reasoning, from each dialect's stream and back into its next request."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from botledger.adapters.providers.dialects.base import MAX_CALLS
from botledger.domain.call import Reply
from botledger.domain.request import Message
from botledger.domain.tool import Native, ToolCall
from tests.adapters.providers.calls import (
    DIALECTS,
    LOOPING,
    answered,
    anthropic,
    ask,
    body,
    chat,
    read,
)
from tests.support import standin_history
from tests.support.standin import Fault, Says

pytestmark = pytest.mark.anyio

A, B = '{"at": "a"}', '{"at": "b"}'


def made(reply):
    return [(call.name, call.arguments) for call in reply.tool_calls]


def calling(*calls, text="", failed=()):
    return answered(Reply(text, tool_calls=tuple(ToolCall(*call) for call in calls)), failed)


def deltas(*changes):
    return [*({"choices": [{"delta": change}]} for change in changes), chat(finish="tool_calls")]


def fragment(index, id, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": id, "function": function}]}


@pytest.mark.parametrize("fault", [None, Fault("plain")])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_parallel_calls_and_their_results_make_the_round_trip(server, dialect, fault):
    server.answer = Says("Let me see.", [("look", A), ("look", B)], "Two places.")
    server.script(fault)
    reply = await ask(server, dialect, **LOOPING)
    assert (reply.text, reply.finish) == ("Let me see.", "stop")
    assert made(reply) == [("look", A), ("look", B)]
    messages = Message("user", "Hello?"), *answered(reply, failed=[1])
    await ask(server, dialect, messages=messages, **LOOPING)
    request = server.requests[-1]
    assert (request.tools, request.conversation.turns[1].text) == (["look"], "Let me see.")
    assert [(r.id, r.failed) for r in request.results] == [
        (call.id, failed) for call, failed in zip(reply.tool_calls, (False, True), strict=True)
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_reasoning_is_kept_only_for_a_conversation_that_goes_on(server, dialect):
    server.answer = Says("Yes.", reasoning="Hm.")
    assert (await ask(server, dialect)).native is None
    kept = (await ask(server, dialect, ongoing=True)).native
    assert kept
    assert "Yes." not in kept


@pytest.mark.parametrize(
    "fragments",
    [
        pytest.param(
            [(0, "x", "look", A[:4]), (1, "y", "look", B), (0, None, None, A[4:])], id="interleaved"
        ),
        pytest.param([(0, "x", "look", A), (0, "y", "look", B)], id="one index for all"),
        pytest.param([(0, "x", "look", A), (1, "x", "look", B)], id="one id for all"),
        pytest.param(
            [(None, "x", "look", A[:4]), (None, "", "", A[4:]), (None, "y", "look", B)],
            id="no index",
        ),
        pytest.param(
            [(None, None, "look", A), (None, None, "look", ""), (None, None, None, B)], id="neither"
        ),
        pytest.param(
            [
                (0, "x", "look", A[:4]),
                (0, "x", "look", A[4:]),
                (0, "x", "look", ""),
                (1, "y", "look", B),
            ],
            id="name on every fragment",
        ),
        pytest.param(
            [(0, "x", "look", ""), (0, "z", None, A), (1, "y", "look", B)], id="changing id"
        ),
        pytest.param([(0, "x", "look", A), (0, "x", "look", A), (1, "y", "look", B)], id="echo"),
        pytest.param([(0, "x", "look", {"at": "a"}), (1, "y", "look", B)], id="an object"),
    ],
)
def test_chat_fragments_make_the_same_calls_however_a_server_sends_them(fragments):
    reply = read("openai-chat", *deltas(*(fragment(*each) for each in fragments)))
    assert made(reply) == [("look", A), ("look", B)]
    assert len({call.id for call in reply.tool_calls} - {""}) == 2


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_an_answer_with_too_many_calls_is_billed_and_makes_none(server, dialect):
    server.answer = Says(calls=[("look", A)] * (MAX_CALLS + 1))
    reply = await ask(server, dialect, max_output_tokens=999, **LOOPING)
    assert (reply.finish, reply.tool_calls, reply.usage.output) == ("length", (), MAX_CALLS + 1)


@pytest.mark.parametrize("dialect", DIALECTS[:3])
async def test_malformed_arguments_are_passed_on_as_text(server, dialect):
    server.answer = Says(calls=[("look", '{"at": '), ("look", "")])
    assert made(await ask(server, dialect, **LOOPING)) == [("look", '{"at": '), ("look", "{}")]


def test_a_call_that_gemini_withholds_as_malformed_becomes_one_that_fails():
    ending = {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "look(at=)"}
    reply = read("gemini", {"candidates": [ending]}, **LOOPING)
    assert made(reply) == [("malformed_call", "look(at=)")]


CALLS = st.tuples(
    st.sampled_from(["", "x", "call00001", "functions.look:0", "é" * 70]),
    st.sampled_from(["look", "", "multi_tool_use.parallel", "n" * 70]),
    st.sampled_from([A, "", "[1]", '{"at": ', '{"at": "\\ud800"}', '{"n": 1e999}', "[" * 9999]),
)
STEPS = st.one_of(
    st.builds(
        lambda c, t: calling(*c, text=t),
        st.lists(CALLS, min_size=1, max_size=3),
        st.sampled_from(["", "\n", "Hm."]),
    ),
    st.just((Message("user", "And?"),)),
    st.just((Message("assistant", "Yes."), Message("user", "And?"))),
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(steps=st.lists(STEPS, max_size=5), has_tools=st.booleans())
@pytest.mark.parametrize("dialect", DIALECTS)
def test_any_models_history_can_be_sent_and_keeps_its_beginning(dialect, steps, has_tools):
    def heard(steps):
        messages = [message for step in steps for message in step]
        sent = body(dialect, *messages, **{} if has_tools else {"tools": ()})
        assert str(sent).count("saw ") == sum(message.role == "tool" for message in messages)
        return standin_history.read(dialect, sent)

    whole, earlier = heard(steps), heard(steps[:-1]).turns[:-1]
    assert standin_history.Examiner().fault(dialect, "m", whole) is None
    assert whole.turns[: len(earlier)] == earlier
    assert "user user" not in " ".join(turn.role for turn in whole.turns)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "data", ["", "{", "[]", '{"dialect": "other", "slots": [{"kind": "call", "fields": {"a": 1}}]}']
)
def test_reasoning_that_a_dialect_cannot_read_is_left_out(dialect, data):
    answer, result = calling(("x", "look", A))
    strange = Message("assistant", "", answer.tool_calls, Native(data))
    assert body(dialect, strange, result) == body(dialect, answer, result)


def test_claudes_blocks_go_back_in_their_order():
    blocks = [
        {"type": "thinking", "thinking": "First.", "signature": "S1"},
        {"type": "text", "text": "One. "},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "x", "name": "look", "input": {"at": "a"}},
        {"type": "thinking", "thinking": "", "signature": "S2"},
        {"type": "text", "text": "Two."},
    ]
    start, *end = anthropic({}, {}, "tool_use")
    starts = [
        {"type": "content_block_start", "index": i, "content_block": b}
        for i, b in enumerate(blocks)
    ]
    reply = read("anthropic", start, *starts, *end, model="claude", **LOOPING)
    assert body("anthropic", *answered(reply), model="claude")["messages"][1]["content"] == blocks


def test_openrouters_fragments_go_back_as_whole_blocks():
    text = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    sealed = {"type": "reasoning.encrypted", "index": 0, "id": "look:0", "data": "opaque"}
    pieces = {"text": "Let", "signature": ""}, {"text": " me."}, {"signature": "S"}
    details = [*(text | piece for piece in pieces), sealed, sealed]
    changes = [{"reasoning": "Let me.", "reasoning_details": [detail]} for detail in details]
    reply = read("openrouter", *deltas(*changes, fragment(0, "look:0", "look", A)), **LOOPING)
    sent = body("openrouter", *answered(reply))["messages"][1]
    assert sent["reasoning_details"] == [
        text | {"text": "Let me.", "signature": "S"},
        sealed,
        sealed,
    ]
    assert sent["tool_calls"][0]["id"] == "look:0"
    assert "reasoning" not in sent


def test_a_gemini_signature_stays_on_its_own_part():
    signed = {"text": "", "thoughtSignature": "S"}
    chunks = [{"content": {"parts": [part]}} for part in ({"text": "A"}, {"text": "B"}, signed)]
    events = [{"candidates": [chunk]} for chunk in (*chunks, {"finishReason": "STOP"})]
    sent = body("gemini", *answered(read("gemini", *events, **LOOPING)), Message("user", "And?"))
    assert sent["contents"][1]["parts"] == [{"text": "AB"}, signed]


def test_a_responses_message_keeps_its_phase_and_reasoning_without_content_is_dropped():
    content = [{"type": "output_text", "text": "Hm."}]
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "message", "id": "msg_1", "phase": "commentary", "content": content},
    ]
    events = [{"type": "response.output_item.done", "item": item} for item in items]
    reply = read("openai", *events, {"type": "response.completed", "response": {}}, **LOOPING)
    assert body("openai", *answered(reply))["input"][1:] == [
        {"type": "message", "role": "assistant", "phase": "commentary", "content": "Hm."}
    ]


def marks(sent):
    return [i for i, message in enumerate(sent["messages"]) if "cache_control" in str(message)]


@pytest.mark.parametrize("provider", ["anthropic", "openrouter"])
def test_each_of_claudes_steps_marks_the_prompt_that_the_last_one_wrote(provider):
    messages, written = [], []
    for step in range(4):
        sent = body(provider, *messages, model="claude", system="Be brief.")
        assert set(written) <= set(marks(sent))
        assert json.dumps(sent).count("cache_control") <= 4
        written = [len(sent["messages"]) - 1]
        assert "cache_control" in sent["messages"][-1]["content"][-1]
        messages += calling(*((f"x{step}-{i}", "look", A) for i in range(30)))


def test_nothing_is_marked_for_a_single_call_or_a_model_that_caches_by_itself():
    assert "cache_control" not in str(body("anthropic", model="claude", system="S", ongoing=False))
    assert "cache_control" not in str(body("openrouter", model="openai/gpt", system="S"))
