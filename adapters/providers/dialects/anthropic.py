"""Anthropic Messages."""

import re
from typing import Any

from attrs import astuple, frozen
from msgspec import Raw, Struct

from botledger.adapters.providers.dialects.base import (
    Dialect,
    Json,
    Reader,
    count,
    decoder,
    finish_of,
    require,
    thinking_budget,
)
from botledger.adapters.providers.dialects.failures import stream_failure
from botledger.adapters.providers.dialects.history import (
    Entry,
    History,
    Result,
    cached,
    mark_for_cache,
    parameters,
)
from botledger.adapters.providers.dialects.parts import Part
from botledger.adapters.providers.dialects.schemas import is_strict, system_with_schema
from botledger.domain.call import Call, Finish
from botledger.domain.pricing import Usage
from botledger.domain.tool import ToolCall

_NAME = "anthropic"

_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": "refusal",
}

# Models up to 4.5 take a budget of thinking tokens. Later ones take a level, and refuse a budget.
_TAKES_BUDGET = re.compile(r"claude-(3-.*|[a-z]+-4(-[015])?(-\d{8})?)")
_LEAST_BUDGET = 1024


@frozen
class Anthropic(Dialect):
    def path(self, model: str) -> str:
        return "/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2026-10-21"} | ({"x-api-key": key} if key else {})

    def body(self, call: Call) -> Json:
        body: Json = {
            "model": call.model,
            "messages": _messages(call),
            "max_tokens": call.max_output_tokens,
            "stream": True,
            **_effort(call),
        }
        system = call.system
        if call.schema is not None and is_strict(call.schema):
            shape = {"type": "json_schema", "schema": call.schema}
            body.setdefault("output_config", {})["format"] = shape
        elif call.schema is not None:
            system = system_with_schema(call)
        if system:
            body["system"] = cached(system) if call.ongoing and system.strip() else system
        if call.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": parameters(t)}
                for t in call.tools
            ]
        return body

    def reader(self, call: Call) -> Reader:
        return _AnthropicReader(call)


def _messages(call: Call) -> list[Json]:
    """An answer's results, and whatever the user says next, must be one message."""
    messages: list[Json] = []
    for entry in History(call, _NAME).entries:
        role = "user" if isinstance(entry, str | Result) else "assistant"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += _blocks(entry)
        elif blocks := _blocks(entry):
            messages.append({"role": role, "content": blocks})
    if call.ongoing:
        mark_for_cache(messages)
    return messages


def _blocks(entry: Entry) -> list[Json]:
    if isinstance(entry, Result):
        result = {"type": "tool_result", "tool_use_id": entry.call.id, "content": entry.text}
        return [result | {"is_error": entry.failed}]
    blocks: list[Json] = []
    for made, fields in [(entry, {})] if isinstance(entry, str) else entry.parts():
        if made is None:
            blocks.append(fields)
        elif isinstance(made, ToolCall):
            given = Raw(made.arguments)
            blocks.append({"type": "tool_use", "id": made.id, "name": made.name, "input": given})
        elif made.strip():  # Blank text is refused.
            blocks.append({"type": "text", "text": made})
    return blocks


def _effort(call: Call) -> Json:
    if call.effort is None:
        return {}
    if call.effort != "off" and not _TAKES_BUDGET.fullmatch(call.model):
        level = "low" if call.effort == "minimal" else call.effort
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}}
    if call.effort == "off" or call.max_output_tokens <= _LEAST_BUDGET:
        return {"thinking": {"type": "disabled"}}
    budget = max(_LEAST_BUDGET, thinking_budget(call.effort, call.max_output_tokens))
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


class _Block(Struct):
    """A content block, a change to one, or a change to the message."""

    type: str = ""
    text: str | None = None
    stop_reason: str | None = None
    id: str | None = None
    name: str | None = None
    input: Raw = Raw(b"{}")
    partial_json: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None


class _Message(Struct):
    model: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: Any = None
    error: Any = None


class _Event(Struct):
    type: str = ""
    index: int | None = None
    message: _Message | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    usage: Any = None
    error: Any = None


_decode_event, _decode_message = decoder(_Event).decode, decoder(_Message).decode

_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class _AnthropicReader(Reader):
    dialect = _NAME

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._blocks: list[tuple[_Block, list[str]]] = []
        self._open: dict[int | None, tuple[_Block, list[str]]] = {}
        self._started = False
        self._stop_reason: str | None = None

    def _event(self, data: bytes) -> str:
        event = _decode_event(data)
        if event.error or event.type == "error":
            raise stream_failure(event.error, started=self._started)
        self._started |= event.type != "ping"
        match event.type:
            case "content_block_delta" if event.delta:
                return self._extend(event.index, event.delta)
            case "content_block_start" if event.content_block:
                return self._begin(event.index, event.content_block)
            case "message_start" if event.message:
                self.model = event.message.model
                self._merge_usage(event.message.usage, ended=False)
            case "message_delta":
                self._stop_reason = (event.delta and event.delta.stop_reason) or self._stop_reason
                self._merge_usage(event.usage, ended=self._stop_reason is not None)
                if self._stop_reason and self._usage_is_final:  # Gateways may send nothing more.
                    self._finish = finish_of(self._stop_reason, _FINISHES)
            case "message_stop":
                self._end(self._stop_reason)
        return ""

    def _whole(self, body: bytes) -> str:
        message = _decode_message(body)
        if message.error:
            raise stream_failure(message.error, started=False)
        self.model = message.model
        self._merge_usage(message.usage, ended=True)
        self._end(message.stop_reason)
        return "".join(self._begin(None, block) for block in message.content or ())

    def _begin(self, index: int | None, block: _Block) -> str:
        self._open[index] = block, [block.text or block.thinking or ""]
        self._blocks.append(self._open[index])
        return block.text or ""

    def _extend(self, index: int | None, delta: _Block) -> str:
        if index in self._open:
            block, pieces = self._open[index]
            pieces.append(delta.text or delta.partial_json or delta.thinking or "")
            block.signature = delta.signature or block.signature
        return delta.text or ""

    def _all_parts(self) -> list[Part]:
        return [part for block, pieces in self._blocks if (part := _part(block, "".join(pieces)))]

    def _end(self, stop_reason: str | None) -> None:
        self.done = True
        self._finish = finish_of(stop_reason or "none", _FINISHES)

    def _merge_usage(self, raw: object, *, ended: bool) -> None:
        """A later count replaces an earlier one. The first output count is only a placeholder."""
        if not isinstance(raw, dict):
            return
        earlier = self._raw_usage or {}
        later = {k: v for k, v in raw.items() if v is not None}
        if not any(map(later.get, _PROMPT_COUNTS)):  # Gateways fill in zeros. No prompt is empty.
            later = {k: v for k, v in later.items() if not (k in _PROMPT_COUNTS and earlier.get(k))}
        self._raw_usage = raw | earlier | later
        self._usage_is_final |= ended and raw.get("output_tokens") is not None
        for term in ("service_tier", "speed", "inference_geo"):
            if raw.get(term):
                self.terms[term] = str(raw[term])

    def _usage(self, raw: Json) -> Usage:
        """The top-level counts add up the `message` iterations, and leave out compaction."""
        parts = [raw]
        iterations = raw.get("iterations") or []
        require(isinstance(iterations, list))
        for iteration in iterations:
            # Any other kind is another model's work, at another price.
            require(isinstance(iteration, dict))
            require(iteration.get("type") in ("message", "compaction"))
            if iteration["type"] == "compaction":
                parts.append(iteration)
        return Usage(*map(sum, zip(*(astuple(_counts(part)) for part in parts), strict=True)))


def _part(block: _Block, text: str) -> Part | None:
    match block.type:
        case "text":
            return Part("text", pieces=[text])
        case "tool_use":
            arguments = text or bytes(block.input).decode(errors="replace")
            return Part("call", pieces=[arguments], id=block.id or "", name=block.name or "")
        case "thinking":
            signed = {"thinking": text, "signature": block.signature or ""}
            return Part("reasoning", {"type": block.type, **signed})
        case "redacted_thinking":
            return Part("reasoning", {"type": block.type, "data": block.data})
    return None


def _counts(raw: Json) -> Usage:
    short = count(raw, "cache_creation", "ephemeral_5m_input_tokens", default=0)
    long = count(raw, "cache_creation", "ephemeral_1h_input_tokens", default=0)
    written = count(raw, "cache_creation_input_tokens", default=short + long)
    require(short + long <= written)
    read = count(raw, "cache_read_input_tokens", default=0)
    return Usage(count(raw, "input_tokens"), count(raw, "output_tokens"), read, written, long)
