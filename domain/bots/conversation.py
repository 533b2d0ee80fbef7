"""Conversation: what a person and a Bot have said, one turn at a time.

Each message is stored once, as a text of its turn, and the events only refer to it. A checkpoint
puts a summary in place of what came before and so begins a new segment. The state holds the
current segment alone, which the model's context window bounds.
"""

from datetime import datetime
from hashlib import sha256
from typing import assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.errors import Refused, WrongState

PRIVATE = "main"
"""The name of a Bot's standing chat. Any other name is a side chat."""


@frozen
class Opened:
    bot: str
    name: str
    tenant: str | None


@frozen
class TurnBegan:
    task: str


@frozen
class Said:
    task: str
    message: TextRef
    call: int | None = None
    """For a tool's result: which of the calls in the last answer it is for."""
    by: str | None = None
    """For a post in a group: the other Bot that made it."""


@frozen
class Acting:
    """A call that writes is starting. Whatever comes of it, it is never started again."""

    call: int


@frozen
class Checkpointed:
    summary: TextRef
    kept: tuple[Said, ...]


@frozen
class Noted:
    """Background for the model, which nobody said here. No summary draws on it."""

    owner: str
    text: TextRef
    chars: int
    standing: bool = False
    """Such as a memory. It is committed after its turn's message, and stands before that."""


Event = Opened | TurnBegan | Said | Acting | Checkpointed | Noted


@frozen
class Note:
    noted: Noted
    at: datetime
    place: int
    """How many of the segment's messages come before it."""


@frozen
class Conversation:
    opened: Opened
    turn: str | None = None
    """The latest. No other may speak."""
    said: int = 0
    segments: int = 1
    summary: TextRef | None = None
    segment: tuple[Said, ...] = ()
    acting: int | None = None
    notes: tuple[Note, ...] = ()


class Overtaken(Refused):
    """Another turn spoke while this one was being prepared, so it must be prepared again."""


def conversation_id(chat: Opened) -> str:
    """Tenants never share a conversation."""
    whose = f":{sha256(chat.tenant.encode()).hexdigest()[:24]}" if chat.tenant else ""
    return f"{chat.bot}:{chat.name}{whose}"


def name_in(id: str) -> str:
    return id.split(":")[1]


def summary_owner(id: str) -> str:
    """A summary draws on every earlier turn, so it is the text of none of them."""
    return f"chat-{id}"


def begin_turn(
    conversation: Conversation | None, opened: Opened, task: str, after: str | None
) -> list[Event]:
    """`after` is the turn that the caller saw as the latest, and as ended."""
    if conversation is None:
        return [opened, TurnBegan(task)]
    if conversation.turn != after:
        raise Overtaken("Another message came first.")
    return [TurnBegan(task)]


def check_turn(conversation: Conversation, task: str) -> None:
    if conversation.turn != task:
        raise WrongState("The conversation has gone on since this turn. Send the message again.")


def say(conversation: Conversation, said: Said) -> list[Event]:
    check_turn(conversation, said.task)
    return [said]


def hear(conversation: Conversation, task: str, post: Said) -> list[Event]:
    """A group's post stays the text of the turn that made it."""
    check_turn(conversation, task)
    return [post]


def note(conversation: Conversation, task: str, noted: Noted) -> list[Event]:
    check_turn(conversation, task)
    return [noted]


def act(conversation: Conversation, task: str, call: int) -> list[Event]:
    check_turn(conversation, task)
    return [Acting(call)]


def checkpoint(conversation: Conversation, task: str, summary: TextRef) -> list[Event]:
    """The message that began the turn stays, word for word."""
    check_turn(conversation, task)
    of_this_turn = [said for said in conversation.segment if said.task == task]
    return [Checkpointed(summary, tuple(of_this_turn[:1]))]


def evolve(c: Conversation, event: Event, at: datetime) -> Conversation:
    match event:
        case Said():
            segment = (*c.segment, event)
            return Conversation(
                c.opened, c.turn, c.said + 1, c.segments, c.summary, segment, None, c.notes
            )
        case Opened():
            return Conversation(event)
        case TurnBegan(task):
            return attrs.evolve(c, turn=task, acting=None)
        case Acting(call):
            return attrs.evolve(c, acting=call)
        case Checkpointed(summary, kept):
            return attrs.evolve(c, segments=c.segments + 1, summary=summary, segment=kept, notes=())
        case Noted():
            place = len(c.segment) - event.standing
            return attrs.evolve(c, notes=(*c.notes, Note(event, at, place)))
        case _:
            assert_never(event)


CONVERSATION = Aggregate(
    "conversation",
    Conversation,
    evolve,
    {
        "conversation.opened.v1": Opened,
        "conversation.turn-began.v1": TurnBegan,
        "conversation.said.v1": Said,
        "conversation.acting.v1": Acting,
        "conversation.checkpointed.v1": Checkpointed,
        "conversation.noted.v1": Noted,
    },
)
