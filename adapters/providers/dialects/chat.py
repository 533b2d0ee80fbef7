"""OpenAI Chat Completions, with the ways in which the servers that speak it differ."""

from typing import Any, Literal

from attrs import field, frozen
from msgspec import Struct

from botledger.adapters.providers.dialects.base import Dialect, Json, Reader, decoder, finish_of
from botledger.adapters.providers.dialects.failures import stream_failure
from botledger.adapters.providers.dialects.openai_usage import inclusive_usage, reported_usd
from botledger.adapters.providers.dialects.schemas import openai_format, system_with_schema
from botledger.application.ports.provider import OutcomeUnknown
from botledger.domain.call import Call, Finish
from botledger.domain.money import Usd
from botledger.domain.pricing import Usage

_FINISHES: dict[str, Finish] = {
    "stop": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_calls": "stop",
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}


@frozen(kw_only=True)
class Chat(Dialect):
    limit_field: str = "max_tokens"
    """Some servers ignore `max_completion_tokens` silently. Those that dislike this one say so."""
    effort_form: Literal["reasoning_effort", "reasoning", "thinking"] = "reasoning_effort"
    takes_schema: bool = True
    """If not, it is asked for a JSON object, and the schema goes in the system prompt."""
    reasoning_apart: bool = False
    cost_is_usd: bool = False
    extra: Json = field(factory=dict)
    """Further fields for every request."""

    def path(self, model: str) -> str:
        return "/chat/completions"

    def body(self, call: Call) -> Json:
        body: Json = {
            **self.extra,
            "model": call.model,
            self.limit_field: call.max_output_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        system = call.system
        if call.schema is not None and self.takes_schema:
            shape = openai_format(call.schema)
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        elif call.schema is not None:
            system = system_with_schema(call)
            if call.schema.get("type") == "object":
                body["response_format"] = {"type": "json_object"}
        if call.effort:
            body |= self._effort("none" if call.effort == "off" else call.effort)
        body["messages"] = [{"role": "system", "content": system}] if system else []
        body["messages"] += [{"role": m.role, "content": m.text} for m in call.messages]
        return body

    def _effort(self, level: str) -> Json:
        match self.effort_form, level:
            case "thinking", "none":
                return {"thinking": {"type": "disabled"}}
            case "thinking", _:
                return {"thinking": {"type": "enabled"}, "reasoning_effort": level}
            case "reasoning", _:
                return {"reasoning": {"effort": level}}
        return {"reasoning_effort": level}

    def reader(self) -> Reader:
        return _ChatReader(self)


class _Delta(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    index: int | None = None
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    service_tier: str | None = None
    usage: Any = None
    error: Any = None


_decode = decoder(_Chunk).decode


class _ChatReader(Reader):
    def __init__(self, dialect: Chat) -> None:
        super().__init__()
        self._dialect = dialect
        self._started = False
        self._refused = False

    def _event(self, data: bytes) -> str:
        if data == b"[DONE]":
            self.done = True
            return ""
        return self._whole(data)

    def _whole(self, body: bytes) -> str:
        chunk = _decode(body)
        if chunk.error:
            raise stream_failure(chunk.error, started=self._started or bool(chunk.usage))
        self._started = True
        self.model = chunk.model or self.model
        if chunk.service_tier:
            self.terms["service_tier"] = chunk.service_tier
        text = ""
        for choice in chunk.choices or ():
            if choice.index:
                raise OutcomeUnknown("The reply has several answers, and one was asked for.")
            text += self._choice(choice)
        self._note_usage(chunk.usage)
        return text

    def _choice(self, choice: _Choice) -> str:
        if choice.error:
            raise stream_failure(choice.error, started=True)
        delta = choice.delta or choice.message or _Delta()
        self._refused |= bool(delta.refusal)
        # OpenRouter repeats a finish reason beside the usage. It must not hide a cut.
        if choice.finish_reason and self._finish in (None, "stop"):
            self._finish = (
                "refusal" if self._refused else finish_of(choice.finish_reason, _FINISHES)
            )
        return delta.content or delta.refusal or ""

    def _usage(self, raw: Json) -> Usage:
        apart = self._dialect.reasoning_apart
        return inclusive_usage(raw, "prompt_tokens", "completion_tokens", reasoning_apart=apart)

    def _reported_usd(self, raw: Json) -> Usd | None:
        return reported_usd(raw, cost_is_usd=self._dialect.cost_is_usd)
