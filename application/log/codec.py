"""Events to bytes and back, by their explicit names."""

from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec

from botledger.domain.aggregate import Aggregate
from botledger.domain.attempt import ATTEMPT
from botledger.domain.book import BOOK
from botledger.domain.bots.bot import BOT
from botledger.domain.bots.card import CARD
from botledger.domain.bots.conversation import CONVERSATION
from botledger.domain.bots.goal import GOAL
from botledger.domain.bots.group import GROUP
from botledger.domain.bots.memory import MEMORY
from botledger.domain.bots.memory_proposal import SUGGESTION
from botledger.domain.bots.savings import SAVINGS
from botledger.domain.bots.schedule import SCHEDULE
from botledger.domain.budget import BUDGET
from botledger.domain.coding.changes import CHANGES
from botledger.domain.computers.computer import COMPUTER
from botledger.domain.computers.routine import ROUTINE
from botledger.domain.effort.pace import PACE
from botledger.domain.errors import StoreError
from botledger.domain.evidence.ratings import RATINGS
from botledger.domain.evidence.stock import STOCK
from botledger.domain.money import plain
from botledger.domain.plan import PLAN
from botledger.domain.reservation import RESERVATION
from botledger.domain.task import TASK

AGGREGATES: tuple[Aggregate[Any], ...] = (
    BOOK,
    BUDGET,
    PLAN,
    TASK,
    ATTEMPT,
    RESERVATION,
    BOT,
    CONVERSATION,
    PACE,
    SCHEDULE,
    CARD,
    GROUP,
    GOAL,
    MEMORY,
    SUGGESTION,
    CHANGES,
    SAVINGS,
    STOCK,
    RATINGS,
    COMPUTER,
    ROUTINE,
)

Upcaster = Callable[[dict[str, Any]], dict[str, Any]]
UPCASTERS: dict[str, tuple[str, Upcaster]] = {}
"""For a name that is no longer written: the next version's name, and how to get its fields."""

_TYPES = {name: kind for aggregate in AGGREGATES for name, kind in aggregate.events.items()}
_NAMES = {kind: name for name, kind in _TYPES.items()}
_BY_KIND = {aggregate.kind: aggregate for aggregate in AGGREGATES}

encode = msgspec.json.Encoder(decimal_format=plain).encode
"""Any value as JSON, with money as plain decimal strings."""

encode_canonically = msgspec.json.Encoder(decimal_format=plain, order="deterministic").encode
"""The same, with equal values always giving equal bytes."""


decoder: Callable[[Any], Callable[[bytes], Any]] = cache(lambda t: msgspec.json.Decoder(t).decode)
"""The function that reads JSON as the given type, and raises ValueError if it does not fit."""


def encode_event(event: object) -> tuple[str, bytes]:
    kind = type(event)
    payload = encode(event)
    decoder(kind)(payload)  # Encoding checks nothing, and what is appended stays for good.
    return _NAMES[kind], payload


def decode_event(name: str, payload: bytes) -> Any:
    try:
        if kind := _TYPES.get(name):
            return decoder(kind)(payload)
        if name in UPCASTERS:
            newer, upcast = UPCASTERS[name]
            return decode_event(newer, encode(upcast(msgspec.json.decode(payload))))
    except ValueError as error:
        raise StoreError(
            f"A stored {name} event is damaged: {error}. Run `botledger audit verify`."
        ) from None
    raise StoreError(f"The log has an event {name!r:.80} that is unknown here. Upgrade botledger.")


def parse_stream(stream: str) -> tuple[Aggregate[Any], str]:
    """The aggregate and the id that a stream's name gives."""
    id, _, kind = stream.rpartition("/")
    if kind not in _BY_KIND:
        raise StoreError(f"The log has a stream {stream!r:.80} of no kind that is known here.")
    return _BY_KIND[kind], id
