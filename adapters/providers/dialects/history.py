"""A conversation made fit to send, whichever models took part in it.

How a message is sent depends on nothing after it, so each step's prompt begins with the one before,
and the provider's cache can serve that part.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import groupby
from operator import attrgetter

import msgspec
from attrs import evolve
from msgspec import Struct

from botledger.adapters.providers.dialects.parts import Json, Layout, laid_out, layout_of
from botledger.domain.call import Call
from botledger.domain.request import Message
from botledger.domain.tool import ToolCall, ToolSpec

_PORTABLE_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_NOT_IN_NAMES = re.compile(r"[^\w-]", re.ASCII)
_decode_object = msgspec.json.Decoder(dict).decode


class Answer(Struct, frozen=True):
    """The model's message. Its calls have plain names, unique ids and objects for arguments."""

    text: str
    calls: list[ToolCall]
    layout: Layout | None

    def parts(self) -> Iterable[tuple[str | ToolCall | None, Json]]:
        if self.layout:
            return laid_out(self.text, self.calls, self.layout)
        plain: list[str | ToolCall] = [self.text, *self.calls]
        return [(made, {}) for made in plain if made]


class Result(Struct, frozen=True):
    call: ToolCall
    text: str
    failed: bool

    @property
    def flagged(self) -> str:
        """For an API that has no field for failure."""
        return f"Error: {self.text}" if self.failed else self.text


Entry = str | Answer | Result
"""Text alone is the user's."""


class History:
    def __init__(self, call: Call, dialect: str) -> None:
        self.entries: list[Entry] = []
        self._dialect = dialect
        self._ids: set[str] = set()
        self._open: list[tuple[str, ToolCall]] = []
        # Claude refuses a thinking block if the system prompt, the tools or any message before it
        # has changed, as when a Bot is given a tool. Such a block has to be left out.
        self._digest = sha256() if call.ongoing and is_claude(call.model) else None
        if self._digest:
            self._digest.update(msgspec.json.encode([call.system, call.tools]))
        for message in _joined(call.messages if call.tools else map(_in_words, call.messages)):
            self.entries.append(entry := self._entry(message))
            if self._digest:
                self._digest.update(msgspec.json.encode(entry))

    @property
    def digest(self) -> str | None:
        return self._digest.hexdigest()[:32] if self._digest else None

    def _entry(self, message: Message) -> Entry:
        if message.call:
            return Result(self._answered(message.call), message.text, message.failed)
        if message.role == "user":
            return message.text
        if not (message.tool_calls or message.native):
            return Answer(message.text, [], None)
        layout = layout_of(message, self._dialect)
        if layout and layout.after != self.digest:
            layout = None
        calls = [self._sendable(call, own=layout is not None) for call in message.tool_calls]
        self._open = [(was.id, now) for was, now in zip(message.tool_calls, calls, strict=True)]
        return Answer(message.text, calls, layout)

    def _answered(self, call: ToolCall) -> ToolCall:
        for i, (id, _) in enumerate(self._open):
            if id == call.id:
                return self._open.pop(i)[1]
        return call

    def _sendable(self, call: ToolCall, *, own: bool) -> ToolCall:
        """A model's own ids stay as they are, since its reasoning may refer to them."""
        id, number = call.id, len(self._ids)
        while id in self._ids or not (own or _PORTABLE_ID.fullmatch(id)):
            id, number = f"call{number:05d}", number + 1
        self._ids.add(id)
        name = _NOT_IN_NAMES.sub("_", call.name)[:64] or "unnamed"
        sendable = id, name, _as_object(call.arguments)
        return call if sendable == (call.id, call.name, call.arguments) else ToolCall(*sendable)


def digest(call: Call, dialect: str) -> str | None:
    """What the answer to this call is bound to, if anything."""
    return History(call, dialect).digest if is_claude(call.model) else None


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def parameters(tool: ToolSpec) -> Json:
    """Vendors want both of these even for a tool that takes nothing."""
    return {"type": "object", "properties": {}} | tool.parameters


def _as_object(arguments: str) -> str:
    """Even servers that take arguments as text parse them, and refuse the request if they fail."""
    try:
        _decode_object(arguments)
    except (ValueError, RecursionError):
        wrapped = {"malformed_arguments": arguments} if arguments.strip() else {}
        return msgspec.json.encode(wrapped).decode()
    return arguments


def _in_words(message: Message) -> Message:
    """Some servers refuse calls and results in a request that has no tools."""
    if message.call:
        outcome = "failed" if message.failed else "returned"
        return Message("user", f"({message.call.name} {outcome})\n{message.text}")
    if message.tool_calls:
        calls = [f"(called {call.name} with {call.arguments})" for call in message.tool_calls]
        return Message("assistant", "\n".join(filter(None, (message.text, *calls))))
    return message


def _joined(messages: Iterable[Message]) -> Iterator[Message]:
    """Some chat templates refuse two of the user's messages in a row."""
    for role, group in groupby(messages, attrgetter("role")):
        run = list(group)
        if role == "user" and len(run) > 1:
            yield evolve(run[0], text="\n\n".join(message.text for message in run))
        else:
            yield from run


def mark_for_cache(messages: list[Json]) -> None:
    """Mark where this prompt ends, to write it, and where the last one ended, to read it.

    Claude looks back only twenty blocks from a marker, and a step can add more than that.
    """
    answers = [i for i, message in enumerate(messages) if message["role"] == "assistant"]
    for i in {len(messages) - 1, *(at - 1 for at in answers[-1:])} - {-1}:
        messages[i]["content"] = cached(messages[i]["content"])


def cached(content: str | list[Json]) -> list[Json]:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [*blocks[:-1], blocks[-1] | {"cache_control": {"type": "ephemeral"}}]
