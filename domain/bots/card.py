"""Card: something that a Bot asks of a person, an approval, an answer or a credential.

A card is bound to one exact tool call, and a yes to one version of the Bot's bindings. It is
answered once, and silence denies.
"""

from datetime import datetime
from typing import Literal, assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.errors import BadInput, WrongState

Kind = Literal["approval", "question", "credential"]


@frozen
class Asked:
    kind: Kind
    bot: str
    call: TextRef
    expires_at: datetime


@frozen
class Answered:
    approved: bool
    text: TextRef | None
    actor: str | None


@frozen
class Lapsed:
    """Its time ran out, or its turn was cancelled."""


Event = Asked | Answered | Lapsed


@frozen
class Card:
    asked: Asked
    closed: Answered | Lapsed | None = None

    @property
    def outlives_bindings(self) -> bool:
        """Under other bindings a yes could allow something else. A no is still a no."""
        allows = isinstance(self.closed, Answered) and self.closed.approved
        return not allows or self.asked.kind == "question"


def card_id(task: str, said: int, call: int, version: int) -> str:
    return f"{task}~{said}-{call}-{version}"


def earlier_ids(id: str) -> list[str]:
    """Those that the same call had under earlier bindings, the latest first."""
    call, _, version = id.rpartition("-")
    return [f"{call}-{each}" for each in range(int(version) - 1, 0, -1)]


def ask(_: None, asked: Asked) -> list[Event]:
    return [asked]


def answer(card: Card, answered: Answered, now: datetime) -> list[Event]:
    if isinstance(card.closed, Answered):
        raise WrongState("That card has been answered already.")
    if card.closed or now >= card.asked.expires_at:
        raise WrongState("That card has lapsed, which denied it. Ask the Bot again.")
    if card.asked.kind == "question" and answered.approved and answered.text is None:
        raise BadInput("That card is a question. Answer it, or deny it.")
    if card.asked.kind == "approval" and answered.approved and answered.text is not None:
        raise BadInput("That card asks for approval, not for an answer. Approve it, or deny it.")
    if card.asked.kind == "credential" and answered.approved:
        raise BadInput(
            "That card asks for a credential, which must stay out of the chat. Nothing was kept. "
            "Enter it with `botledger credential set`, or deny the card."
        )
    return [answered]


def supply(card: Card, actor: str | None) -> list[Event]:
    """The credential is in the vault, and that is all the log is told."""
    return [] if card.closed else [Answered(True, None, actor)]


def expire(card: Card, now: datetime) -> list[Event]:
    return withdraw(card) if now >= card.asked.expires_at else []


def withdraw(card: Card) -> list[Event]:
    return [] if card.closed else [Lapsed()]


def evolve(card: Card, event: Event, at: datetime) -> Card:
    match event:
        case Asked():
            return Card(event)
        case Answered() | Lapsed():
            return attrs.evolve(card, closed=event)
        case _:
            assert_never(event)


CARD = Aggregate(
    "card",
    Card,
    evolve,
    {"card.asked.v1": Asked, "card.answered.v1": Answered, "card.lapsed.v1": Lapsed},
)
