"""OpenAI Responses."""

from typing import Any

from attrs import field, frozen
from msgspec import Raw, Struct

from botledger.adapters.providers.dialects.base import Dialect, Json, Reader, decoder, finish_of
from botledger.adapters.providers.dialects.failures import stream_failure
from botledger.adapters.providers.dialects.history import Entry, History, Result, parameters
from botledger.adapters.providers.dialects.openai_usage import inclusive_usage, reported_usd
from botledger.adapters.providers.dialects.parts import Part, arguments_text
from botledger.adapters.providers.dialects.schemas import openai_format
from botledger.domain.call import Call, Finish
from botledger.domain.money import Usd
from botledger.domain.pricing import Usage
from botledger.domain.tool import ToolCall, ToolSpec

_NAME = "responses"

_FINISHES: dict[str, Finish] = {
    "completed": "stop",
    "incomplete": "length",
    "max_output_tokens": "length",
    "max_messages": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "refusal",
}


@frozen(kw_only=True)
class Responses(Dialect):
    extra: Json = field(factory=dict)
    """Further fields for every request."""

    def path(self, model: str) -> str:
        return "/responses"

    def body(self, call: Call) -> Json:
        body: Json = {
            **self.extra,
            "model": call.model,
            "input": [item for entry in History(call, _NAME).entries for item in _items(entry)],
            "max_output_tokens": call.max_output_tokens,
            "stream": True,
            "store": False,  # A copy kept by the vendor could not be erased with ours.
        }
        if call.system:
            body["instructions"] = call.system
        if call.schema is not None:
            body["text"] = {"format": {"type": "json_schema", **openai_format(call.schema)}}
        if call.effort:
            body["reasoning"] = {"effort": "none" if call.effort == "off" else call.effort}
        if call.tools:
            body["tools"] = list(map(_tool, call.tools))
        return body

    def reader(self, call: Call) -> Reader:
        return _ResponsesReader(call)


def _tool(tool: ToolSpec) -> Json:
    """Unless told otherwise, OpenAI makes the schema strict, and so every argument required."""
    named = {"type": "function", "name": tool.name, "description": tool.description}
    return named | {"parameters": parameters(tool), "strict": False}


def _items(entry: Entry) -> list[Json]:
    if isinstance(entry, str):
        return [{"type": "message", "role": "user", "content": entry}]
    if isinstance(entry, Result):
        return [{"type": "function_call_output", "call_id": entry.call.id, "output": entry.flagged}]
    return [_made(made, fields) for made, fields in entry.parts()]


def _made(made: str | ToolCall | None, fields: Json) -> Json:
    if made is None:
        return fields
    if isinstance(made, ToolCall):
        call = {"call_id": made.id, "name": made.name, "arguments": made.arguments}
        return fields | {"type": "function_call", **call}
    message = fields | {"type": "message", "role": "assistant", "content": made}
    if "id" in fields:
        content = [{"type": "output_text", "text": made, "annotations": []}]
        message |= {"status": "completed", "content": content}
    return message


class _Part(Struct):
    type: str = ""
    text: str | None = None
    refusal: str | None = None


class _Item(Struct):
    type: str = ""
    content: list[_Part] | None = None
    id: str | None = None
    phase: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Raw = Raw(b"null")
    summary: Any = None
    encrypted_content: str | None = None

    @property
    def is_reasoning_to_keep(self) -> bool:
        """Nothing is stored at the vendor, so an id alone would refer to nothing."""
        return self.type == "reasoning" and bool(self.encrypted_content or self.content)


class _Incomplete(Struct):
    reason: str | None = None


class _Response(Struct):
    status: str | None = None
    model: str | None = None
    service_tier: str | None = None
    output: list[_Item] | None = None
    incomplete_details: _Incomplete | None = None
    usage: Any = None
    error: Any = None


class _Event(Struct):
    type: str = ""
    delta: Any = None
    item: _Item | None = None
    response: _Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None
    timings: Any = None


_decode_event, _decode_response = decoder(_Event).decode, decoder(_Response).decode


class _ResponsesReader(Reader):
    dialect = _NAME

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._items: list[_Item] = []
        self._started = False
        self._refused = False

    def _event(self, data: bytes) -> str:
        event = _decode_event(data)
        match event.type:
            case "response.output_text.delta" | "response.refusal.delta":
                self._started = True
                self._refused |= event.type == "response.refusal.delta"
                return event.delta if isinstance(event.delta, str) else ""
            case "response.completed" | "response.incomplete" | "response.failed":
                # Only llama.cpp sends this field, and it says "completed" whatever happened.
                self.hides_cuts = isinstance(event.timings, dict) and "predicted_n" in event.timings
                return self._end(event.response or _Response(), event.type.partition(".")[2])
            case "response.output_item.done" if event.item:
                self._started = True
                self._items.append(event.item)
            case _ if event.error or event.type == "error":
                error = event.error or {"code": event.code, "message": event.message}
                raise stream_failure(error, started=self._started)
            case "response.created" | "response.queued" | "response.in_progress":
                pass  # These come even before a rate limit's refusal.
            case _:
                self._started = True
        return ""

    def _whole(self, body: bytes) -> str:
        return self._end(_decode_response(body), "none")

    def _end(self, response: _Response, status: str) -> str:
        self.done = True
        if response.error or status == "failed":
            started = self._started or bool(response.output or response.usage)
            raise stream_failure(response.error, started=started)
        # Some servers give the items only as events, and some only at the end.
        items = max(self._items, response.output or [], key=len)
        reasoned = any(item.is_reasoning_to_keep for item in items)
        self._parts = [part for item in items if (part := _part(item, reasoned=reasoned))]
        messages = [item for item in items if item.type == "message"]
        parts = [part for message in messages for part in message.content or ()]
        cut = response.incomplete_details and response.incomplete_details.reason
        self._finish = finish_of(cut or response.status or status, _FINISHES)
        if self._refused or any(part.type == "refusal" for part in parts):
            self._finish = "refusal"
        self.model = response.model
        if response.service_tier:
            self.terms["service_tier"] = response.service_tier
        self._note_usage(response.usage)
        return "" if self._pieces else "".join(p.text or p.refusal or "" for p in parts)

    def _usage(self, raw: Json) -> Usage:
        return inclusive_usage(raw, "input_tokens", "output_tokens")

    def _reported_usd(self, raw: Json) -> Usd | None:
        return reported_usd(raw)


def _part(item: _Item, *, reasoned: bool) -> Part | None:
    """Items' ids tie them to the reasoning before them, and must not go back without it."""
    fields: Json = {"id": item.id} if reasoned and item.id else {}
    if item.type == "message":
        fields |= {"phase": item.phase} if item.phase else {}
        return Part("text", fields, [p.text or p.refusal or "" for p in item.content or ()])
    if item.type == "function_call":
        arguments = [arguments_text(item.arguments)]
        return Part("call", fields, arguments, item.call_id or "", item.name or "")
    if not item.is_reasoning_to_keep:
        return None
    fields |= {"type": "reasoning", "summary": item.summary or []}
    if item.encrypted_content:
        fields["encrypted_content"] = item.encrypted_content
    if item.content:
        fields["content"] = [{"type": p.type, "text": p.text} for p in item.content]
    return Part("reasoning", fields)
