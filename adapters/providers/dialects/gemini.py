"""Gemini's generateContent."""

from typing import Any, ClassVar
from urllib.parse import quote

from attrs import frozen
from msgspec import Struct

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
from botledger.application.ports.provider import OutcomeUnknown
from botledger.domain.call import Call, Finish
from botledger.domain.pricing import Usage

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
        contents = [
            {"role": "user" if m.role == "user" else "model", "parts": [{"text": m.text}]}
            for m in call.messages
        ]
        body: Json = {"contents": contents, "generationConfig": config}
        if call.system:
            body["systemInstruction"] = {"parts": [{"text": call.system}]}
        return body

    def reader(self) -> Reader:
        return _GeminiReader()


def _thinking(call: Call, effort: str) -> Json:
    if effort == "off":
        return {"thinkingBudget": 0}
    if "gemini-2." in call.model:
        budget = thinking_budget(effort, call.max_output_tokens)
        return {"thinkingBudget": min(max(budget, _LEAST_BUDGET), _MOST_BUDGET)}
    return {"thinkingLevel": "XHIGH" if effort == "max" else effort.upper()}


class _Part(Struct):
    text: str | None = None
    thought: bool | None = None


class _Content(Struct):
    parts: list[_Part] | None = None


class _Candidate(Struct, rename="camel"):
    index: int | None = None
    content: _Content | None = None
    finish_reason: str | None = None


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

    def __init__(self) -> None:
        super().__init__()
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
            if candidate.finish_reason not in (None, "", "FINISH_REASON_UNSPECIFIED"):
                self._finish = finish_of(str(candidate.finish_reason), _FINISHES)
            parts = (candidate.content and candidate.content.parts) or ()
            text += "".join([part.text for part in parts if part.text and not part.thought])
        self._note_usage(chunk.usage_metadata)
        match chunk.usage_metadata:
            case {"serviceTier": str(tier)}:
                self.terms["service_tier"] = tier.lower()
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
