"""An answer as the parts that it came in, so that it can go back as it came.

A conversation keeps an answer's text and calls in no dialect. What only the vendor can read, such
as reasoning and signatures, is kept beside them as a `Layout`: the parts in their order, each with
the vendor's own fields, and without a second copy of the text or the calls.
"""

from collections.abc import Iterator
from secrets import token_hex
from typing import Any, Literal

import msgspec
from attrs import define, field
from msgspec import Raw, Struct

from botledger.domain.request import Message
from botledger.domain.tool import ToolCall

Json = dict[str, Any]
Kind = Literal["text", "call", "reasoning"]


@define
class Part:
    """One that is being read. Its pieces are text, or a call's arguments."""

    kind: Kind
    fields: Json = field(factory=dict)
    pieces: list[str] = field(factory=list)
    id: str = ""
    name: str = ""


class Slot(Struct, omit_defaults=True):
    kind: Kind
    fields: Json = {}
    chars: int = 0


class Layout(Struct, omit_defaults=True):
    dialect: str
    slots: list[Slot]
    after: str | None = None
    """A digest of the prompt that it answered, if its signatures hold for that prompt alone."""


_decode = msgspec.json.Decoder(Layout).decode


def arguments_text(arguments: Raw) -> str:
    """They should be JSON in a string, but some servers send the object itself."""
    sent = bytes(arguments)
    if sent.startswith(b'"'):
        return msgspec.json.decode(sent, type=str)
    return "" if sent == b"null" else sent.decode()


def calls_of(parts: list[Part]) -> tuple[ToolCall, ...]:
    calls: dict[str, ToolCall] = {}
    for part in parts:
        if part.kind == "call":
            id = part.id if part.id and part.id not in calls else f"call_{token_hex(12)}"
            calls[id] = ToolCall(id, part.name, "".join(part.pieces) or "{}")
    return tuple(calls.values())


def native_of(dialect: str, parts: list[Part], after: str | None) -> str:
    slots = [
        Slot(part.kind, part.fields, sum(map(len, part.pieces)) if part.kind == "text" else 0)
        for part in parts
    ]
    return msgspec.json.encode(Layout(dialect, slots, after)).decode()


def layout_of(message: Message, dialect: str) -> Layout | None:
    """None if there is none that this dialect can read, and that fits the message."""
    if message.native is None:
        return None
    try:
        layout = _decode(message.native.data)
    except (ValueError, RecursionError):
        return None
    calls = sum(slot.kind == "call" for slot in layout.slots)
    return layout if (layout.dialect, calls) == (dialect, len(message.tool_calls)) else None


def laid_out(
    text: str, calls: list[ToolCall], layout: Layout
) -> Iterator[tuple[str | ToolCall | None, Json]]:
    """Each part's text or call, or None for reasoning, with the vendor's fields."""
    slots = layout.slots
    last_text = max((i for i, slot in enumerate(slots) if slot.kind == "text"), default=None)
    if text and last_text is None:
        yield text, {}
    remaining, start = iter(calls), 0
    for i, slot in enumerate(slots):
        if slot.kind == "text":
            end = len(text) if i == last_text else start + slot.chars
            yield text[start:end], slot.fields
            start = end
        else:
            yield next(remaining) if slot.kind == "call" else None, slot.fields
