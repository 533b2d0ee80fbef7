"""Gemini's generateContent."""

from typing import Any, ClassVar
from urllib.parse import quote

from attrs import frozen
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
from botledger.adapters.providers.dialects.failures import UNBILLED, stream_failure
from botledger.adapters.providers.dialects.history import Answer, History, Result, parameters
from botledger.adapters.providers.dialects.parts import Part, arguments_text
from botledger.application.ports.provider import OutcomeUnknown
from botledger.domain.call import Call, Finish
from botledger.domain.pricing import Usage
from botledger.domain.tool import ToolCall, ToolSpec

_NAME = "gemini"

_FINISHES: dict[str, Finish] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    "SAFETY": "refusal",
    "RECITATION": "refusal",
    "LANGUAGE": "refusal",
    "BLOCKLIST": "refusal",
    "PROHIBITED_CONTENT": "refusal",
    "SPII": "refusal",
    "IMAGE_SAFETY": "refusal",
    "IMAGE_PROHIBITED_CONTENT": "refusal",
    "IMAGE_RECITATION": "refusal",
    "ESCALATION": "refusal",
    "PUP_LIMITED_DISABLED": "refusal",
    "MODEL_ARMOR": "refusal",
}

_NOT_SIGNED = "skip_thought_signature_validator"
"""What Google documents for a call that another model made."""

_LEAST_BUDGET, _MOST_BUDGET = 512, 24_576  # What every 2.5 model accepts.


@frozen
class Gemini(Dialect):
    unbilled: ClassVar[frozenset[int]] = UNBILLED | {500}  # Google's billing page says so.

    def path(self, model: str) -> str:
        """Some models are served by v1beta alone."""
        name = quote(model.removeprefix("models/"), safe="")
        return f"/v1beta/models/{name}:streamGenerateContent?alt=sse"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def body(self, call: Call) -> Json:
        config: Json = {"maxOutputTokens": call.max_output_tokens}
        if call.schema is not None:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": call.schema}
        if call.effort:
            config["thinkingConfig"] = _thinking(call, call.effort)
        body: Json = {"contents": _contents(call), "generationConfig": config}
        if call.tools:
            body["tools"] = [{"functionDeclarations": list(map(_tool, call.tools))}]
        if call.system:
            body["systemInstruction"] = {"parts": [{"text": call.system}]}
        return body

    def reader(self, call: Call) -> Reader:
        return _GeminiReader(call)


def _tool(tool: ToolSpec) -> Json:
    """The field `parameters` takes only a subset of OpenAPI's schemas, and refuses the rest."""
    named = {"name": tool.name, "description": tool.description}
    return named | {"parametersJsonSchema": parameters(tool)}


def _contents(call: Call) -> list[Json]:
    """An answer's results go together, with nothing else beside them."""
    contents: list[Json] = []
    for entry in History(call, _NAME).entries:
        if isinstance(entry, str):
            contents.append({"role": "user", "parts": [{"text": entry}]})
        elif isinstance(entry, Answer):
            contents.append({"role": "model", "parts": _model_parts(entry) or [{"text": ""}]})
        else:
            if not contents or "functionResponse" not in contents[-1]["parts"][0]:
                contents.append({"role": "user", "parts": []})
            contents[-1]["parts"].append(_response(entry))
    return contents


def _model_parts(answer: Answer) -> list[Json]:
    parts: list[Json] = []
    needed = {"thoughtSignature": _NOT_SIGNED}  # By an answer's first call alone.
    for made, fields in answer.parts():
        if isinstance(made, ToolCall):
            call = {"id": made.id, "name": made.name, "args": Raw(made.arguments)}
            parts.append(needed | fields | {"functionCall": call})
            needed = {}
        else:
            parts.append(fields if made is None else fields | {"text": made})
    return parts


def _response(result: Result) -> Json:
    said = {"error" if result.failed else "output": result.text}
    return {"functionResponse": {"id": result.call.id, "name": result.call.name, "response": said}}


def _thinking(call: Call, effort: str) -> Json:
    if effort == "off":
        return {"thinkingBudget": 0}
    if "gemini-2." in call.model:
        budget = thinking_budget(effort, call.max_output_tokens)
        return {"thinkingBudget": min(max(budget, _LEAST_BUDGET), _MOST_BUDGET)}
    return {"thinkingLevel": "XHIGH" if effort == "max" else effort.upper()}


class _FunctionCall(Struct):
    id: str | None = None
    name: str | None = None
    args: Raw = Raw(b"null")


class _Part(Struct, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: _FunctionCall | None = None


class _Content(Struct):
    parts: list[_Part] | None = None


class _Candidate(Struct, rename="camel"):
    index: int | None = None
    content: _Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Chunk(Struct, rename="camel"):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    model_version: str | None = None
    usage_metadata: Any = None
    error: Any = None


_decode_chunk = decoder(_Chunk).decode
_decode_chunks = decoder(list[_Chunk]).decode


class _GeminiReader(Reader):
    """There is no closing event: the answer is complete at its finish reason."""

    dialect = _NAME

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._started = False

    def _event(self, data: bytes) -> str:
        return self._chunk(_decode_chunk(data))

    def _whole(self, body: bytes) -> str:
        if body.lstrip().startswith(b"["):  # The stream, from a server that ignores `alt=sse`.
            return "".join(map(self._chunk, _decode_chunks(body)))
        return self._event(body)

    def _chunk(self, chunk: _Chunk) -> str:
        if chunk.error:
            raise stream_failure(chunk.error, started=self._started)
        self._started = True
        self.model = chunk.model_version or self.model
        if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
            self._finish = "refusal"
        text = ""
        for candidate in chunk.candidates or ():
            if candidate.index:
                raise OutcomeUnknown("The reply has several answers, and one was asked for.")
            text += "".join(map(self._part, (candidate.content and candidate.content.parts) or ()))
            if candidate.finish_reason == "MALFORMED_FUNCTION_CALL" and self._call.tools:
                # The call itself is withheld. This one fails, so the model hears and tries again.
                said = [candidate.finish_message or ""]
                self._parts.append(Part("call", pieces=said, name="malformed_call"))
                self._finish = "stop"
            elif candidate.finish_reason not in (None, "", "FINISH_REASON_UNSPECIFIED"):
                self._finish = finish_of(str(candidate.finish_reason), _FINISHES)
        self._note_usage(chunk.usage_metadata)
        match chunk.usage_metadata:
            case {"serviceTier": str(tier)}:
                self.terms["service_tier"] = tier.lower()
        return text

    def _part(self, part: _Part) -> str:
        """A signature stays on its own part, even if that has no text."""
        signed = {"thoughtSignature": part.thought_signature} if part.thought_signature else {}
        text, last = part.text or "", self._parts[-1] if self._parts else None
        if call := part.function_call:
            arguments = [arguments_text(call.args)]
            self._parts.append(Part("call", signed, arguments, call.id or "", call.name or ""))
        elif part.thought:
            if signed:
                self._parts.append(Part("reasoning", signed | {"text": text, "thought": True}))
            return ""
        elif last and last.kind == "text" and not (signed or last.fields):
            last.pieces.append(text)
        elif text or signed:
            self._parts.append(Part("text", signed, [text]))
        return text

    def _usage(self, raw: Json) -> Usage:
        """A count of zero is left out, so only the total tells zero from missing."""
        prompt = count(raw, "promptTokenCount")
        cached = count(raw, "cachedContentTokenCount", default=0)
        tools = count(raw, "toolUsePromptTokenCount", default=0)
        thoughts = count(raw, "thoughtsTokenCount", default=0)
        may_be_zero = not self._pieces and raw.get("totalTokenCount") is not None
        output = thoughts + count(raw, "candidatesTokenCount", default=0 if may_be_zero else None)
        total = prompt + tools + output
        require(cached <= prompt and count(raw, "totalTokenCount", default=total) == total)
        return Usage(prompt - cached + tools, output, cached)
