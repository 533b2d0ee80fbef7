"""OpenAI Responses."""

from typing import Any

from attrs import field, frozen
from msgspec import Struct

from botledger.adapters.providers.dialects.base import Dialect, Json, Reader, decoder, finish_of
from botledger.adapters.providers.dialects.failures import stream_failure
from botledger.adapters.providers.dialects.openai_usage import inclusive_usage, reported_usd
from botledger.adapters.providers.dialects.schemas import openai_format
from botledger.domain.call import Call, Finish
from botledger.domain.money import Usd
from botledger.domain.pricing import Usage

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
            "input": [
                {"type": "message", "role": m.role, "content": m.text} for m in call.messages
            ],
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
        return body

    def reader(self) -> Reader:
        return _ResponsesReader()


class _Part(Struct):
    type: str = ""
    text: str | None = None
    refusal: str | None = None


class _Item(Struct):
    type: str = ""
    content: list[_Part] | None = None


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
    response: _Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None
    timings: Any = None


_decode_event, _decode_response = decoder(_Event).decode, decoder(_Response).decode


class _ResponsesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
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
        messages = [item for item in response.output or () if item.type == "message"]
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
