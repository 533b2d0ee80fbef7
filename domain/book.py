"""Book: the log's record of itself. Its first event is the first event of every ledger."""

from datetime import datetime
from typing import assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate
from botledger.domain.errors import WrongState

BOOK_ID = "ledger"
FORMAT = 1
ALGORITHM = "sha256"


@frozen
class Opened:
    ledger: str
    format: int
    algorithm: str


@frozen
class Restored:
    """The events before this one came from an export."""

    actor: str | None
    text: bool
    """Whether the export had their texts."""


@frozen
class Activated:
    actor: str | None


@frozen
class Forgot:
    """The text of this task, with its packages, was erased."""

    task: str
    actor: str | None


Event = Opened | Restored | Activated | Forgot


@frozen
class Book:
    opened: Opened
    active: bool = True


def begin(book: Book | None, ledger: str) -> list[Event]:
    return [] if book else [Opened(ledger, FORMAT, ALGORITHM)]


def restore(book: Book, actor: str | None, *, text: bool) -> list[Event]:
    return [Restored(actor, text)]


def activate(book: Book, actor: str | None) -> list[Event]:
    return [] if book.active else [Activated(actor)]


def forget(book: Book, task: str, actor: str | None) -> list[Event]:
    return [Forgot(task, actor)]


def check_active(book: Book) -> None:
    if not book.active:
        raise WrongState(
            "This ledger was restored from an export, and may have missed later spending. Stop "
            "the original, check `botledger spend`, then run `botledger audit activate`."
        )


def evolve(book: Book, event: Event, at: datetime) -> Book:
    match event:
        case Opened():
            return Book(event)
        case Restored() | Activated():
            return attrs.evolve(book, active=isinstance(event, Activated))
        case Forgot():
            return book
        case _:
            assert_never(event)


BOOK = Aggregate(
    "book",
    Book,
    evolve,
    {
        "book.opened.v1": Opened,
        "book.restored.v1": Restored,
        "book.activated.v1": Activated,
        "book.forgot.v1": Forgot,
    },
)
