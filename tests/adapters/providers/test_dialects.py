"""Requests and events, without I/O."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.adapters.providers.dialects.failures import UNBILLED, http_failure
from botledger.adapters.providers.dialects.schemas import is_strict
from botledger.adapters.providers.dialects.sse import EventSplitter
from botledger.adapters.providers.presets import PRESETS
from botledger.application.ports.provider import OutcomeUnknown, Unbilled
from botledger.domain.pricing import Usage
from tests.adapters.providers.calls import DIALECTS, anthropic, call, chat, gemini, read
from tests.support import standin_wire as wire

CLOSED = {
    "type": "object",
    "properties": {"a": {"type": "array", "items": {"type": "string"}}},
    "required": ["a"],
    "additionalProperties": False,
}


def body(provider, model="m", **changes):
    return PRESETS[provider].dialect.body(call(model, **changes))


def events_of(dialect, pieces=("a", "b")):
    answer = wire.Answer("m", list(pieces), "stop", wire.Tokens(5, 7, 3))
    return [event for part in wire.DIALECTS[dialect].events(answer) for event in part]


@pytest.mark.parametrize(
    ("provider", "model", "effort", "sent"),
    [
        ("openai", "m", "off", {"reasoning": {"effort": "none"}}),
        ("openai-chat", "m", "xhigh", {"reasoning_effort": "xhigh"}),
        ("openrouter", "m", "low", {"reasoning": {"effort": "low"}}),
        ("deepseek", "m", "off", {"thinking": {"type": "disabled"}}),
        ("deepseek", "m", "max", {"thinking": {"type": "enabled"}, "reasoning_effort": "max"}),
        ("anthropic", "m", "off", {"thinking": {"type": "disabled"}}),
        (
            "anthropic",
            "claude-opus-4-6",
            "max",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}},
        ),
        (
            "anthropic",
            "claude-haiku-4-5-20251001",
            "max",
            {"thinking": {"type": "enabled", "budget_tokens": 3000}},
        ),
    ],
)
def test_effort_is_sent_in_each_vendors_form_and_nothing_else_changes(
    provider, model, effort, sent
):
    plain = body(provider, model, max_output_tokens=4000)
    assert body(provider, model, max_output_tokens=4000, effort=effort) == plain | sent


@pytest.mark.parametrize(
    ("model", "sent"),
    [("gemini-2.5-pro", {"thinkingBudget": 2000}), ("gemini-3.5-flash", {"thinkingLevel": "HIGH"})],
)
def test_gemini_thinks_within_the_output_limit(model, sent):
    config = body("gemini", model, max_output_tokens=4000, effort="high")["generationConfig"]
    assert config == {"maxOutputTokens": 4000, "thinkingConfig": sent}


def test_strict_mode_is_asked_only_for_a_schema_that_it_accepts():
    assert is_strict(CLOSED)
    for change in ({"required": []}, {"additionalProperties": True}, {"minProperties": 1}):
        assert not is_strict(CLOSED | change)


def test_a_schema_that_the_api_would_refuse_goes_in_the_system_prompt():
    loose = {"type": "object"}
    for sent in (
        body("anthropic", schema=loose, system="Be brief.")["system"],
        body("deepseek", schema=loose, system="Be brief.")["messages"][0]["content"],
    ):
        assert sent.startswith("Be brief.")
        assert sent.endswith(json.dumps(loose))


def test_a_models_name_cannot_change_the_address():
    assert "/a%2F..%3Fb:stream" in PRESETS["gemini"].dialect.path("models/a/..?b")


def test_reasoning_is_not_part_of_the_answer():
    thought = {"candidates": [{"content": {"parts": [{"text": "hm", "thought": True}]}}]}
    assert read("gemini", thought, gemini("a", "STOP")).text == "a"
    thought = {"choices": [{"delta": {"reasoning_content": "hm"}}]}
    assert read("deepseek", thought, chat("a", "stop")).text == "a"
    thought = {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "hm"}}
    assert read("anthropic", thought, *events_of("anthropic")).text == "ab"
    thought = {"type": "response.reasoning_text.delta", "delta": "hm"}
    assert read("openai", thought, *events_of("openai-responses")).text == "ab"


@pytest.mark.parametrize(
    ("provider", "events"),
    [
        ("openai-chat", [{"choices": [{"delta": {"refusal": "No."}}]}, chat("", "stop")]),
        (
            "openai",
            [{"type": "response.refusal.delta", "delta": "No."}, {"type": "response.completed"}],
        ),
        ("gemini", [{"promptFeedback": {"blockReason": "SAFETY"}}]),
    ],
)
def test_a_refusal_is_not_a_success(provider, events):
    assert read(provider, *events).finish == "refusal"


def test_of_content_in_parts_only_the_text_is_the_answer():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    cited = {"type": "reference", "reference_ids": [1]}
    events = chat([thought]), chat([thought, {"type": "text", "text": "a"}, cited]), chat("b")
    assert read("openai-chat", *events, chat([], "stop")).text == "ab"


def test_anthropics_stop_reason_and_usage_complete_a_stream():
    events = anthropic({"input_tokens": 3, "output_tokens": 1}, {"output_tokens": 4}, "max_tokens")
    reply = read("anthropic", *events[:-1])
    assert (reply.finish, reply.usage) == ("length", Usage(3, 4))


def test_a_repeated_finish_does_not_hide_a_cut():
    assert read("openrouter", chat("a", "length"), chat("", "stop")).finish == "length"


@pytest.mark.parametrize(
    ("provider", "events"),
    [
        ("deepseek", [chat("a", "insufficient_system_resource")]),
        ("openai-chat", [chat("a"), "[DONE]"]),
        ("openai-chat", [chat("a", "stop"), {"choices": [{"index": 1}]}]),
        ("openrouter", [chat("a"), {"error": {"code": 429, "message": "Slow down"}}]),
        ("openrouter", [{"error": {"code": 502, "message": "Upstream"}}]),
        ("openai", [{"type": "response.failed", "response": {"error": {"code": "server_error"}}}]),
        ("anthropic", anthropic({}, {}, "pause_turn")),
        ("openai-chat", [chat("a"), chat("", "stop", x_groq={"error": "over_capacity"})]),
        ("anthropic", anthropic({}, {})[:-1]),
        ("anthropic", anthropic({}, {"output_tokens": 4}, None)[:-1]),
        ("anthropic", anthropic({}, {"output_tokens": 4}, "pause_turn")[:-1]),
        ("anthropic", [anthropic({}, {})[0], {"error": {"type": "overloaded_error"}}]),
        ("gemini", [gemini("a", "OTHER")]),
        ("gemini", [gemini("a"), {"error": {"code": 503}}]),
    ],
)
def test_an_answer_that_was_broken_off_is_unknown(provider, events):
    with pytest.raises(OutcomeUnknown):
        read(provider, *events)


@pytest.mark.parametrize(
    ("provider", "events", "retryable"),
    [
        ("anthropic", [{"type": "error", "error": {"type": "overloaded_error"}}], True),
        ("openrouter", [{"error": {"code": 429}}], True),
        ("gemini", [{"error": {"code": 503}}], True),
        (
            "openai",
            [{"type": "response.created"}, {"type": "error", "code": "insufficient_quota"}],
            False,
        ),
    ],
)
def test_a_refusal_in_a_stream_before_any_work_is_unbilled(provider, events, retryable):
    with pytest.raises(Unbilled) as caught:
        read(provider, *events)
    assert caught.value.retryable is retryable


def failure(status, error=None, headers=None):
    return http_failure(status, headers or {}, json.dumps({"error": error}).encode(), UNBILLED, 0)


@pytest.mark.parametrize(
    ("headers", "error", "wait"),
    [
        ({"retry-after": "7"}, None, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, None, 0.25),
        ({"retry-after": "Thu, 01 Jan 1970 00:01:00 GMT"}, None, 60),
        ({}, {"details": [{}, {"retryDelay": "2.5s"}]}, 2.5),
        *(({"retry-after": junk}, None, None) for junk in ("-1", "nan", "inf", "soon")),
    ],
)
def test_the_wait_is_read_in_every_form(headers, error, wait):
    refusal = failure(429, error, headers)
    assert (refusal.retryable, refusal.retry_after) == (True, wait)


@pytest.mark.parametrize(
    "error",
    [
        {"code": "insufficient_quota"},
        {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
        {"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}, {"retryDelay": "2s"}]},
    ],
)
def test_an_exhausted_quota_is_not_retried(error):
    assert not failure(429, error).retryable


def test_output_that_was_filtered_after_it_was_made_may_be_billed():
    blocked = {"message": "Output blocked by content filtering policy"}
    assert isinstance(failure(400, blocked), OutcomeUnknown)


@given(
    st.sampled_from(DIALECTS),
    st.lists(st.text(min_size=1), min_size=1, max_size=4),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from([b"", b"\xef\xbb\xbf", b": ping\n\n"]),
    st.lists(st.integers(1, 40), min_size=1, max_size=20),
    st.booleans(),
)
def test_any_chunking_gives_the_same_reply(dialect, pieces, line_end, prefix, sizes, unended):
    stream = prefix + b"".join(map(wire.sse, events_of(dialect, pieces)))
    stream = (stream.rstrip() if unended else stream).replace(b"\n", line_end)
    splitter, events = EventSplitter(10_000), []
    while stream:
        sizes.append(size := sizes.pop(0))
        events += splitter.feed(stream[:size])
        stream = stream[size:]
    reply = read(dialect, *(data.decode() for data in events + splitter.flush()))
    assert (reply.text, reply.usage, reply.finish) == ("".join(pieces), Usage(5, 7, 3), "stop")


JUNK = [None, True, -1, 1.5, 10**40, "", "x", [], [None], [{}], {}, {"a": []}]


def mutations(value):
    """The value with any one part of it replaced by junk."""
    yield from JUNK
    if isinstance(value, dict):
        for key in [*value, "error"]:
            yield from (value | {key: changed} for changed in mutations(value.get(key)))
    elif isinstance(value, list) and value:
        yield from ([changed] for changed in mutations(value[0]))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_junk_in_any_field_gives_a_storable_reply_or_one_of_the_two_errors(dialect):
    events = events_of(dialect)
    for at, event in enumerate(events):
        for changed in mutations(event):
            with suppress(Unbilled, OutcomeUnknown):
                reply = read(dialect, *events[:at], changed, *events[at + 1 :])
                assert json.dumps([reply.text, reply.model, reply.raw_usage], allow_nan=False)


@given(
    st.sampled_from(DIALECTS),
    st.binary() | st.sampled_from([b'{"usage":' + b"[" * 10**5, b'{"model":"\xff"}', b"1e999"]),
    st.booleans(),
    st.text(),
)
def test_junk_bytes_are_never_a_reply(dialect, junk, whole, header):
    reader = PRESETS[dialect].dialect.reader(call())
    with pytest.raises(OutcomeUnknown):  # noqa: PT012
        reader.feed(junk, whole=whole)
        reader.reply()
    assert http_failure(429, {"retry-after": header}, junk, UNBILLED, 0).retryable
