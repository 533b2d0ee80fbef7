"""Shorthands for calling the stand-in, and for feeding a dialect by hand."""

import json

import msgspec

from botledger.adapters.providers.presets import PRESETS, connect
from botledger.application.settings import RouteSettings
from botledger.domain.bots.transcript import result_of
from botledger.domain.call import Call
from botledger.domain.request import Message
from botledger.domain.tool import Native, ToolSpec

DIALECTS = ["openai-chat", "openai-responses", "anthropic", "gemini"]
LOOK = ToolSpec("look", "Look at it.", {"type": "object", "properties": {"at": {"type": "string"}}})
LOOPING = {"tools": (LOOK,), "ongoing": True}


def call(model="m", **changes):
    usual = {"messages": (Message("user", "Hello?"),), "max_output_tokens": 100}
    return Call(model=model, **usual | changes)


def answered(reply, failed=()):
    """A reply and a result for each of its calls, as a conversation keeps them."""
    native = reply.native and Native(reply.native)
    results = [result_of(c, f"saw {i}", failed=i in failed) for i, c in enumerate(reply.tool_calls)]
    return Message("assistant", reply.text, reply.tool_calls, native), *results


def body(provider, *messages, model="m", **changes):
    asked = call(model, messages=(Message("user", "Hello?"), *messages), **LOOPING | changes)
    return json.loads(msgspec.json.encode(PRESETS[provider].dialect.body(asked)))


def route(server, provider="openai-chat", model="m", **settings):
    url = server.base_url(provider)
    return connect(RouteSettings(provider=provider, model=model, base_url=url, **settings))


async def ignore(text):
    pass


async def ask(server, provider="openai-chat", model="m", *, settings=None, **changes):
    return await route(server, provider, model, **settings or {}).complete(
        call(model, **changes), ignore
    )


def read(provider, *events, **changes):
    reader = PRESETS[provider].dialect.reader(call(**changes))
    for event in events:
        reader.feed((event if isinstance(event, str) else json.dumps(event)).encode())
    return reader.reply()


def chat(text="", finish=None, **fields):
    return {
        "choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish}],
        **fields,
    }


def gemini(text="", finish=None, usage=None):
    candidate = {"content": {"parts": [{"text": text}]}, "finishReason": finish}
    return {"candidates": [candidate], "usageMetadata": usage}


def anthropic(first_usage, last_usage, reason="end_turn"):
    return [
        {"type": "message_start", "message": {"usage": first_usage}},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": last_usage},
        {"type": "message_stop"},
    ]
