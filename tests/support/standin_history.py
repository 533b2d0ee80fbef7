"""A request's conversation as the stand-in reads it, and the histories that vendors refuse."""

import json
import re
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

NOT_SIGNED = "skip_thought_signature_validator"


class Result(NamedTuple):
    id: str
    text: str
    failed: bool = False


class Turn(NamedTuple):
    """One message. Results that follow one another are one turn, with the role "tool"."""

    role: str
    text: str = ""
    calls: tuple = ()
    """Each as (id, name, arguments)."""
    results: tuple = ()
    reasoning: str | None = None
    signature: str | None = None


class Conversation(NamedTuple):
    system: str
    tools: list
    """The definitions, each with its "name"."""
    turns: list


def text_of(value):
    """The text in a message, a list of them, or their parts."""
    if isinstance(value, list):
        return "".join(map(text_of, value))
    if isinstance(value, dict):
        return text_of([value.get(name) for name in ("content", "parts", "text", "output")])
    return value or ""


def read(dialect, body):
    system, tools, pieces = _READERS[dialect](body)
    turns = []
    for piece in pieces:
        if turns and turns[-1].role == piece.role != "user":
            last = turns.pop()
            piece = Turn(
                last.role,
                last.text + piece.text,
                last.calls + piece.calls,
                last.results + piece.results,
                piece.reasoning if last.reasoning is None else last.reasoning,
                last.signature or piece.signature,
            )
        turns.append(piece)
    return Conversation(text_of(system), tools, turns)


def _answering(id, text, failed=None):
    failed = text.startswith("Error: ") if failed is None else failed
    return Turn("tool", results=(Result(id, text, failed),))


def _chat(body):
    def turn(m):
        if m["role"] == "tool":
            return _answering(m["tool_call_id"], text_of(m))
        made = [(c["id"], c["function"]) for c in m.get("tool_calls", ())]
        calls = tuple((id, f["name"], json.loads(f["arguments"])) for id, f in made)
        detail = (m.get("reasoning_details") or [{}])[0]
        reasoning = m.get("reasoning_content", detail.get("text"))
        return Turn(m["role"], text_of(m), calls, (), reasoning, detail.get("signature"))

    system = [m for m in body["messages"] if m["role"] == "system"]
    tools = [tool["function"] for tool in body.get("tools", ())]
    return system, tools, [turn(m) for m in body["messages"] if m["role"] != "system"]


def _responses(body):
    def turn(item):
        match item.get("type"):
            case "function_call":
                call = item["call_id"], item["name"], json.loads(item["arguments"])
                return Turn("assistant", calls=(call,))
            case "function_call_output":
                return _answering(item["call_id"], item["output"])
            case "reasoning":
                thought, signature = text_of(item["summary"]), item["encrypted_content"]
                return Turn("assistant", reasoning=thought, signature=signature)
        return Turn(item["role"], text_of(item))

    return body.get("instructions"), body.get("tools", []), map(turn, body["input"])


def _anthropic(body):
    def turn(role, b):
        match b["type"]:
            case "tool_use":
                return Turn(role, calls=((b["id"], b["name"], b["input"]),))
            case "tool_result":
                return _answering(b["tool_use_id"], text_of(b), b.get("is_error", False))
            case "thinking":
                return Turn(role, reasoning=b["thinking"], signature=b["signature"])
        return Turn(role, text_of(b))

    def blocks(content):
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    turns = [turn(m["role"], b) for m in body["messages"] for b in blocks(m["content"])]
    return body.get("system"), body.get("tools", []), turns


def _gemini(body):
    def turn(role, part):
        if result := part.get("functionResponse"):
            ((kind, text),) = result["response"].items()
            return _answering(result["id"], text, kind == "error")
        call = part.get("functionCall")
        calls = ((call["id"], call["name"], call["args"]),) if call else ()
        role = "assistant" if role == "model" else role
        return Turn(role, text_of(part), calls, signature=part.get("thoughtSignature"))

    tools = [f for tool in body.get("tools", ()) for f in tool["functionDeclarations"]]
    turns = [turn(c["role"], part) for c in body["contents"] for part in c["parts"]]
    return body.get("systemInstruction"), tools, turns


_READERS = {
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}


class Examiner:
    """Signs what the stand-in says, and finds what a vendor would refuse when it comes back."""

    def __init__(self):
        self._made = {}

    def sign(self, model, conversation, reasoning, ids):
        signature = _seal(model, conversation, len(conversation.turns))
        self._made |= dict.fromkeys(ids, (model, reasoning, signature))
        return signature

    def fault(self, dialect, model, conversation):
        turns = conversation.turns
        ids = [call[0] for turn in turns for call in turn.calls]
        if len(set(ids)) < len(ids) or not all(re.fullmatch(r"[\w-]{1,40}", id) for id in ids):
            return "Each call needs an id of its own, of at most 40 letters and digits."
        if ids and dialect == "anthropic" and not conversation.tools:
            return "A history with tool calls needs tools."
        for turn, after in pairwise([Turn("user"), *turns, Turn("user")]):
            if [call[0] for call in turn.calls] != [result.id for result in after.results]:
                return "Each call must be followed by its result, and each result follow its call."
            for _, name, arguments in turn.calls:
                if not (re.fullmatch(r"[\w-]{1,64}", name) and isinstance(arguments, dict)):
                    return "A call needs a plain name, and an object as its arguments."
        faults = (self._unsigned(dialect, model, conversation, at) for at in range(len(turns)))
        return next(filter(None, faults), None)

    def _unsigned(self, dialect, model, conversation, at):
        turn = conversation.turns[at]
        if turn.calls and dialect == "gemini" and not turn.signature:
            return "A function call is missing its thought signature."
        if turn.calls and "deepseek" in model and turn.reasoning is None:
            return "The reasoning_content must be passed back."
        maker, reasoning, signature = self._made.get(turn.calls and turn.calls[0][0], [None] * 3)
        if not turn.signature and not turn.reasoning and not (maker == model and reasoning):
            return None
        due = _seal(model, conversation, at)
        if turn.signature not in (None, NOT_SIGNED, due):
            return "The signature is another model's, or bound to a different conversation."
        if maker not in (None, model):
            return "The reasoning is another model's." if turn.reasoning else None
        if signature == due and reasoning:
            has_text, is_signed = dialect != "gemini", dialect != "openai-chat" or "/" in model
            if (has_text and turn.reasoning != reasoning) or (is_signed and turn.signature != due):
                return "The reasoning must be passed back as it was."
        return None


def _seal(model, conversation, at):
    """Claude's signatures also cover everything that came before them."""
    before = conversation._replace(turns=conversation.turns[:at]) if "claude" in model else None
    return sha256(repr((model, before)).encode()).hexdigest()
