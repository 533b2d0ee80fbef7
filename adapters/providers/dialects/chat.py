"""OpenAI Chat Completions, with the ways in which the servers that speak it differ."""

from typing import Any, Literal

from attrs import field, frozen
from msgspec import Struct
from msgspec.structs import astuple

from botledger.adapters.providers.dialects.base import Dialect, Json, Reader, decoder, finish_of
from botledger.adapters.providers.dialects.chat_parts import Calls, Fragment, Reasoning
from botledger.adapters.providers.dialects.failures import stream_failure
from botledger.adapters.providers.dialects.history import (
    Entry,
    History,
    Result,
    cached,
    is_claude,
    mark_for_cache,
    parameters,
)
from botledger.adapters.providers.dialects.openai_usage import inclusive_usage, reported_usd
from botledger.adapters.providers.dialects.parts import Part
from botledger.adapters.providers.dialects.schemas import openai_format, system_with_schema
from botledger.application.ports.provider import OutcomeUnknown
from botledger.domain.call import Call, Finish
from botledger.domain.money import Usd
from botledger.domain.pricing import Usage
from botledger.domain.tool import ToolCall, ToolSpec

_NAME = "chat"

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
    wants_reasoning: bool = False
    """With tools, every answer in the history needs `reasoning_content`, even if it is empty."""
    marks_cache: bool = False
    """It passes Claude's cache markers on."""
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
        if call.tools:
            body["tools"] = list(map(_tool, call.tools))
        return body | {"messages": self._messages(call, system)}

    def _messages(self, call: Call, system: str | None) -> list[Json]:
        messages = list(map(_message, History(call, _NAME).entries))
        if self.wants_reasoning and call.tools:
            for message in messages:
                if message["role"] == "assistant":
                    message.setdefault("reasoning_content", "")
        if marked := self.marks_cache and call.ongoing and is_claude(call.model):
            mark_for_cache(messages)
        if system:
            messages.insert(0, {"role": "system", "content": cached(system) if marked else system})
        return messages

    def _effort(self, level: str) -> Json:
        match self.effort_form, level:
            case "thinking", "none":
                return {"thinking": {"type": "disabled"}}
            case "thinking", _:
                return {"thinking": {"type": "enabled"}, "reasoning_effort": level}
            case "reasoning", _:
                return {"reasoning": {"effort": level}}
        return {"reasoning_effort": level}

    def reader(self, call: Call) -> Reader:
        return _ChatReader(call, self)


def _tool(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": parameters(tool)}
    return {"type": "function", "function": function}


def _message(entry: Entry) -> Json:
    if isinstance(entry, str):
        return {"role": "user", "content": entry}
    if isinstance(entry, Result):
        return {"role": "tool", "tool_call_id": entry.call.id, "content": entry.flagged}
    message: Json = {"role": "assistant", "content": entry.text}
    if not (entry.calls or entry.layout):
        return message
    for made, fields in entry.parts():
        if isinstance(made, ToolCall):
            function = {"name": made.name, "arguments": made.arguments}
            call = fields | {"id": made.id, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        elif fields:
            message = fields | message
    return message


class _Content(Struct):
    """Mistral's reasoning models send a list of these, of which only the text is the answer."""

    type: str = "text"
    text: str | None = None


class _Delta(Struct):
    content: str | list[_Content] | None = None
    refusal: str | None = None
    tool_calls: list[Fragment] | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: list[Json] | None = None


class _Choice(Struct):
    index: int | None = None
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    usage: Any = None
    error: Any = None


class _Groq(Struct):
    usage: Any = None
    error: Any = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    service_tier: str | None = None
    usage: Any = None
    error: Any = None
    x_groq: _Groq | None = None


_decode = decoder(_Chunk).decode


class _ChatReader(Reader):
    dialect = _NAME

    def __init__(self, call: Call, dialect: Chat) -> None:
        super().__init__(call)
        self._calls, self._reasoning = Calls(), Reasoning()
        self._dialect = dialect
        self._started = False
        self._refused = False
        self._usage_is_current = False
        """The stream's only count came with the latest text, so it is the bill if that is all."""

    def _event(self, data: bytes) -> str:
        if data == b"[DONE]":
            self.done = True
            if self._usage_is_final:
                self._end_without_reason()
            return ""
        return self._chunk(_decode(data))

    def _whole(self, body: bytes) -> str:
        chunk = _decode(body)
        text = self._chunk(chunk)
        if any(choice.message for choice in chunk.choices or ()):
            self._usage_is_final = True
            self._end_without_reason()
        return text

    def _end_without_reason(self) -> None:
        """Some servers give none, so only the count can show that the limit cut the answer."""
        if self._finish is None:
            self._finish = "refusal" if self._refused else "stop"
            self.hides_cuts = True

    def _chunk(self, chunk: _Chunk) -> str:
        if chunk.x_groq:
            chunk.usage = chunk.usage or chunk.x_groq.usage
            chunk.error = chunk.error or chunk.x_groq.error
        if chunk.error:
            raise stream_failure(chunk.error, started=self._started or bool(chunk.usage))
        self._started = True
        self.model = chunk.model or self.model
        if chunk.service_tier:
            self.terms["service_tier"] = chunk.service_tier
        text, earlier = "", self._raw_usage
        for choice in chunk.choices or ():
            if choice.index:
                raise OutcomeUnknown("The reply has several answers, and one was asked for.")
            text += self._choice(choice)
            self._note_usage(choice.usage)  # Where Moonshot streams it.
        self._note_usage(chunk.usage)
        if self._raw_usage is not earlier:
            is_only = not _counts_output(earlier) and _counts_output(self._raw_usage)
            self._usage_is_current = is_only and bool(text)
        self._usage_is_final |= self._usage_is_current and self._finish is not None
        if self._finish is None and not chunk.choices and chunk.usage:
            # Usage on its own after the text sums it up, unless more of the answer follows.
            self._usage_is_final = bool(self._pieces) and self._raw_usage is chunk.usage
        return text

    def _choice(self, choice: _Choice) -> str:
        if choice.error:
            raise stream_failure(choice.error, started=True)
        delta = choice.delta or choice.message or _Delta()
        self._refused |= bool(delta.refusal)
        if self._finish is None and any(astuple(delta)):
            self._usage_is_final = self._usage_is_current = False
        for fragment in delta.tool_calls or ():
            self._calls.add(fragment, whole=choice.delta is None)
        if self._call.ongoing:
            self._reasoning.add_text("reasoning_content", delta.reasoning_content)
            self._reasoning.add_text("reasoning", delta.reasoning)
            for detail in delta.reasoning_details or ():
                self._reasoning.add_detail(detail)
        # OpenRouter repeats a finish reason beside the usage. It must not hide a cut.
        if choice.finish_reason and self._finish in (None, "stop"):
            self._finish = (
                "refusal" if self._refused else finish_of(choice.finish_reason, _FINISHES)
            )
        return _text(delta.content) or delta.refusal or ""

    def _all_parts(self) -> list[Part]:
        return self._reasoning.parts() + self._calls.parts()

    def _usage(self, raw: Json) -> Usage:
        apart = self._dialect.reasoning_apart
        return inclusive_usage(raw, "prompt_tokens", "completion_tokens", reasoning_apart=apart)

    def _reported_usd(self, raw: Json) -> Usd | None:
        return reported_usd(raw, cost_is_usd=self._dialect.cost_is_usd)


def _text(content: str | list[_Content] | None) -> str | None:
    if isinstance(content, list):
        return "".join(part.text or "" for part in content if part.type == "text")
    return content


def _counts_output(usage: object) -> bool:
    return isinstance(usage, dict) and bool(usage.get("completion_tokens"))
