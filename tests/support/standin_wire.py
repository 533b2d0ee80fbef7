"""What the stand-in reads and says in each dialect. The official SDKs check it.

`read` gives a request's prompt text, output limit and model. `whole` is an unstreamed reply.
`events` gives a stream in three parts: the opening, an event for each piece of text, the closing.
"""

import json
from typing import NamedTuple


class Tokens(NamedTuple):
    """Four disjoint counts."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0

    @property
    def prompt(self):
        return self.input + self.cache_read + self.cache_write


class Answer(NamedTuple):
    model: str
    pieces: list
    finish: str
    tokens: Tokens | None

    @property
    def text(self):
        return "".join(self.pieces)


def sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def _text(value):
    """The text in a message, a list of them, or their parts."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        return _text([value.get(name) for name in ("content", "parts", "text")])
    return value or ""


def _openai_usage(t, given, made):
    return t and {
        given: t.prompt,
        made: t.output,
        "total_tokens": t.prompt + t.output,
        f"{given}_details": {"cached_tokens": t.cache_read, "cache_write_tokens": t.cache_write},
        f"{made}_details": {"reasoning_tokens": 0},
    }


class Chat:
    path = "/chat/completions"

    def read(self, body, path):
        limit = body.get("max_completion_tokens", body.get("max_tokens"))
        return _text(body["messages"]), limit, body["model"]

    def whole(self, a):
        choice = self._choice(self._finish(a), message={"role": "assistant", "content": a.text})
        return self._frame(a, "chat.completion", [choice], a.tokens)

    def events(self, a):
        def chunk(delta, finish=None):
            return self._frame(a, "chat.completion.chunk", [self._choice(finish, delta=delta)])

        usage = [self._frame(a, "chat.completion.chunk", [], a.tokens)] if a.tokens else []
        return (
            [chunk({"role": "assistant", "content": ""})],
            [chunk({"content": piece}) for piece in a.pieces],
            [chunk({}, self._finish(a)), *usage, "[DONE]"],
        )

    def _finish(self, a):
        return "content_filter" if a.finish == "refusal" else a.finish

    def _choice(self, finish, **content):
        return {"index": 0, "finish_reason": finish, **content}

    def _frame(self, a, kind, choices, tokens=None):
        usage = _openai_usage(tokens, "prompt_tokens", "completion_tokens")
        frame = {"id": "chatcmpl-1", "object": kind, "created": 1, "model": a.model}
        return frame | {"choices": choices, "usage": usage}


class Responses:
    path = "/responses"

    def read(self, body, path):
        prompt = _text([body.get("instructions"), body["input"]])
        return prompt, body.get("max_output_tokens"), body["model"]

    def whole(self, a):
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(a.finish)
        return self._response(a, "incomplete" if reason else "completed") | {
            "output": [self._item("completed", [self._part(a.text)])],
            "incomplete_details": reason and {"reason": reason},
            "usage": _openai_usage(a.tokens, "input_tokens", "output_tokens"),
        }

    def events(self, a):
        numbers = iter(range(len(a.pieces) + 9))

        def event(kind, **fields):
            return {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}

        whole, at = self.whole(a), {"item_id": "msg_1", "output_index": 0, "content_index": 0}
        return (
            [
                event("created", response=self._response(a, "in_progress")),
                event("output_item.added", output_index=0, item=self._item("in_progress", [])),
                event("content_part.added", part=self._part(""), **at),
            ],
            [event("output_text.delta", delta=piece, logprobs=[], **at) for piece in a.pieces],
            [
                event("output_text.done", text=a.text, logprobs=[], **at),
                event("output_item.done", output_index=0, item=whole["output"][0]),
                event(whole["status"], response=whole),
            ],
        )

    def _part(self, text):
        return {"type": "output_text", "text": text, "annotations": []}

    def _item(self, status, content):
        message = {"type": "message", "id": "msg_1", "role": "assistant"}
        return message | {"status": status, "content": content}

    def _response(self, a, status):
        frame = {"id": "resp_1", "object": "response", "created_at": 1, "model": a.model}
        tools = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
        return frame | tools | {"status": status, "output": []}


class Anthropic:
    path = "/v1/messages"

    def read(self, body, path):
        return _text([body.get("system"), body["messages"]]), body["max_tokens"], body["model"]

    def whole(self, a):
        t = a.tokens
        usage = t and {
            "input_tokens": t.input,
            "output_tokens": t.output,
            "cache_read_input_tokens": t.cache_read,
            "cache_creation_input_tokens": t.cache_write,
        }
        reason = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}[a.finish]
        frame = {"id": "msg_1", "type": "message", "role": "assistant", "model": a.model}
        content = [{"type": "text", "text": a.text}]
        return frame | {"content": content, "stop_reason": reason, "usage": usage}

    def events(self, a):
        def block(kind, **fields):
            return {"type": f"content_block_{kind}", "index": 0, **fields}

        whole = self.whole(a)
        first_usage = a.tokens and whole["usage"] | {"output_tokens": 1}
        last_usage = a.tokens and {"output_tokens": a.tokens.output}
        start = whole | {"content": [], "stop_reason": None, "usage": first_usage}
        ending = {"stop_reason": whole["stop_reason"]}
        return (
            [
                {"type": "message_start", "message": start},
                block("start", content_block={"type": "text", "text": ""}),
            ],
            [block("delta", delta={"type": "text_delta", "text": piece}) for piece in a.pieces],
            [
                block("stop"),
                {"type": "message_delta", "delta": ending, "usage": last_usage},
                {"type": "message_stop"},
            ],
        )


class Gemini:
    path = "enerateContent"

    def read(self, body, path):
        limit = body.get("generationConfig", {}).get("maxOutputTokens")
        model = path.partition("/models/")[2].partition(":")[0]
        return _text([body.get("systemInstruction"), body["contents"]]), limit, model

    def whole(self, a):
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[a.finish]
        return self._chunk(a, a.text, a.tokens and a.tokens.output, finishReason=reason)

    def events(self, a):
        texts = [self._chunk(a, piece, so_far) for so_far, piece in enumerate(a.pieces, 1)]
        return [], texts, [self.whole(a._replace(pieces=[]))]

    def _chunk(self, a, text, output, **ending):
        content = {"role": "model", "parts": [{"text": text}]}
        chunk = {
            "candidates": [{"index": 0, "content": content, **ending}],
            "modelVersion": a.model,
        }
        if t := a.tokens:
            chunk["usageMetadata"] = {
                "promptTokenCount": t.prompt,
                "cachedContentTokenCount": t.cache_read,
                "candidatesTokenCount": output,
                "totalTokenCount": t.prompt + output,
            }
        return chunk


DIALECTS = {
    "openai-chat": Chat(),
    "openai-responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
}
