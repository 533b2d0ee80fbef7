"""What the stand-in reads and says in each dialect. The official SDKs check it.

`read` gives a request's prompt text, output limit and model. `whole` is an unstreamed reply.
`events` gives a stream in three parts: the opening, an event for each piece of text, the closing.
"""

import json
from itertools import count
from typing import NamedTuple

from tests.support.standin_history import text_of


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
    calls: tuple = ()
    """Each as (id, name, arguments as text)."""
    reasoning: str = ""
    signature: str = ""

    @property
    def text(self):
        return "".join(self.pieces)


def sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _object(arguments):
    """Where the API itself parses the arguments, malformed ones cannot arrive whole."""
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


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
        return text_of(body["messages"]), limit, body["model"]

    def whole(self, a):
        message = {"role": "assistant", "content": a.text}
        if a.reasoning:
            message |= self._reasoning(a, a.reasoning, signature=a.signature)
        if a.calls:
            message["tool_calls"] = [self._call(*call) for call in a.calls]
        choice = self._choice(self._finish(a), message=message)
        return self._frame(a, "chat.completion", [choice], a.tokens)

    def events(self, a):
        def chunk(delta, finish=None):
            return self._frame(a, "chat.completion.chunk", [self._choice(finish, delta=delta)])

        usage = [self._frame(a, "chat.completion.chunk", [], a.tokens)] if a.tokens else []
        thoughts = [self._reasoning(a, half) for half in _halves(a.reasoning)]
        thoughts.append(self._reasoning(a, "", signature=a.signature))
        calls = []
        for index, (id, name, arguments) in enumerate(a.calls):
            rest = [{"function": {"arguments": half}} for half in _halves(arguments)]
            calls += [{"index": index, **each} for each in (self._call(id, name, ""), *rest)]
        return (
            [
                chunk({"role": "assistant", "content": ""}),
                *map(chunk, thoughts if a.reasoning else ()),
            ],
            [chunk({"content": piece}) for piece in a.pieces],
            [
                *(chunk({"tool_calls": [call]}) for call in calls),
                chunk({}, self._finish(a)),
                *usage,
                "[DONE]",
            ],
        )

    def _reasoning(self, a, text, **signed):
        """OpenRouter's form for a model named as it names them, and otherwise DeepSeek's."""
        if "/" not in a.model:
            return {"reasoning_content": text}
        detail = {"type": "reasoning.text", "index": 0, "text": text, **signed}
        return {"reasoning": text, "reasoning_details": [detail]}

    def _call(self, id, name, arguments):
        return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}

    def _finish(self, a):
        if a.calls and a.finish == "stop":
            return "tool_calls"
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
        prompt = text_of([body.get("instructions"), body["input"]])
        return prompt, body.get("max_output_tokens"), body["model"]

    def whole(self, a):
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(a.finish)
        return self._response(a, "incomplete" if reason else "completed") | {
            "output": [*self._thoughts(a), *self._messages(a), *self._calls(a)],
            "incomplete_details": reason and {"reason": reason},
            "usage": _openai_usage(a.tokens, "input_tokens", "output_tokens"),
        }

    def events(self, a):
        numbers = count()

        def event(kind, **fields):
            return {"type": f"response.{kind}", "sequence_number": next(numbers), **fields}

        def about(kind, item):
            return event(f"output_item.{kind}", output_index=index, item=item)

        whole = self.whole(a)
        opening, texts, closing = (
            [event("created", response=self._response(a, "in_progress"))],
            [],
            [],
        )
        for index, item in enumerate(whole["output"]):
            at = {"item_id": item["id"], "output_index": index}
            if item["type"] == "reasoning":
                opening += about("added", item | {"encrypted_content": "cut"}), about("done", item)
            elif item["type"] == "message":
                at["content_index"] = 0
                opening.append(about("added", self._item("in_progress", [])))
                opening.append(event("content_part.added", part=self._part(""), **at))
                texts = [event("output_text.delta", delta=p, logprobs=[], **at) for p in a.pieces]
                closing.append(event("output_text.done", text=a.text, logprobs=[], **at))
                closing.append(about("done", item))
            else:
                closing.append(about("added", item | {"arguments": ""}))
                for half in _halves(item["arguments"]):
                    closing.append(event("function_call_arguments.delta", delta=half, **at))
                closing.append(about("done", item))
        return opening, texts, [*closing, event(whole["status"], response=whole)]

    def _thoughts(self, a):
        summary = [{"type": "summary_text", "text": a.reasoning}]
        item = {"type": "reasoning", "id": "rs_1", "summary": summary}
        return [item | {"encrypted_content": a.signature}] if a.reasoning else []

    def _messages(self, a):
        return [self._item("completed", [self._part(a.text)])] if a.text or not a.calls else []

    def _calls(self, a):
        return [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
            | {"arguments": arguments, "status": "completed"}
            for id, name, arguments in a.calls
        ]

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
        return text_of([body.get("system"), body["messages"]]), body["max_tokens"], body["model"]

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
        thought = {"type": "thinking", "thinking": a.reasoning, "signature": a.signature}
        content = [thought] if a.reasoning else []
        if a.text or not a.calls:
            content.append({"type": "text", "text": a.text})
        for id, name, arguments in a.calls:
            content.append(
                {"type": "tool_use", "id": id, "name": name, "input": _object(arguments)}
            )
        if a.calls and a.finish == "stop":
            reason = "tool_use"
        return frame | {"content": content, "stop_reason": reason, "usage": usage}

    def events(self, a):
        def block(kind, **fields):
            return {"type": f"content_block_{kind}", "index": index, **fields}

        def deltas(kind, field, pieces):
            return [block("delta", delta={"type": f"{kind}_delta", field: p}) for p in pieces]

        whole = self.whole(a)
        first_usage = a.tokens and whole["usage"] | {"output_tokens": 1}
        last_usage = a.tokens and {"output_tokens": a.tokens.output}
        start = whole | {"content": [], "stop_reason": None, "usage": first_usage}
        ending = {"stop_reason": whole["stop_reason"]}
        opening, texts, closing = [{"type": "message_start", "message": start}], [], []
        arguments = (call[2] for call in a.calls)
        for index, made in enumerate(whole["content"]):  # noqa: B007
            if made["type"] == "thinking":
                empty = made | {"thinking": "", "signature": ""}
                opening.append(block("start", content_block=empty))
                opening += deltas("thinking", "thinking", _halves(a.reasoning))
                opening += *deltas("signature", "signature", [a.signature]), block("stop")
            elif made["type"] == "text":
                opening.append(block("start", content_block=made | {"text": ""}))
                texts = deltas("text", "text", a.pieces)
                closing.append(block("stop"))
            else:
                closing.append(block("start", content_block=made | {"input": {}}))
                closing += deltas("input_json", "partial_json", _halves(next(arguments)))
                closing.append(block("stop"))
        closing.append({"type": "message_delta", "delta": ending, "usage": last_usage})
        return opening, texts, [*closing, {"type": "message_stop"}]


class Gemini:
    path = "enerateContent"

    def read(self, body, path):
        limit = body.get("generationConfig", {}).get("maxOutputTokens")
        model = path.partition("/models/")[2].partition(":")[0]
        return text_of([body.get("systemInstruction"), body["contents"]]), limit, model

    def whole(self, a):
        reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[a.finish]
        parts = [{"text": a.text}] if a.text or not a.calls else []
        for id, name, arguments in a.calls:
            parts.append({"functionCall": {"id": id, "name": name, "args": _object(arguments)}})
        if a.calls or a.reasoning:  # The first call is signed, or else the last part.
            parts[-len(a.calls) or -1]["thoughtSignature"] = a.signature
        return self._chunk(a, parts, a.tokens and a.tokens.output, finishReason=reason)

    def events(self, a):
        texts = [self._chunk(a, [{"text": p}], so_far) for so_far, p in enumerate(a.pieces, 1)]
        return [], texts, [self.whole(a._replace(pieces=[]))]

    def _chunk(self, a, parts, output, **ending):
        content = {"role": "model", "parts": parts}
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
