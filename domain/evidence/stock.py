"""Stock: the evidence that was imported. Its words are texts beside the log, and can be erased."""

from collections.abc import Iterable
from datetime import datetime
from typing import assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.errors import BadInput
from botledger.domain.evidence.rows import Row

STOCK_ID = "evidence"
MAX_ROWS = 200_000
MAX_OUTCOMES = 2_000_000


@frozen(kw_only=True)
class Imported:
    """All the rows so far, merged and fitted anew. It replaces the import before it."""

    owner: str
    """Of its two texts."""
    rows: TextRef
    fitted: TextRef
    digest: str
    row_count: int
    outcome_count: int
    actor: str | None


@frozen(kw_only=True)
class Listed:
    """All the LiveBench tables so far, laid over each other."""

    owner: str
    leaderboard: TextRef
    digest: str
    actor: str | None


@frozen
class Cleared:
    actor: str | None


Event = Imported | Listed | Cleared


@frozen
class Stock:
    imported: Imported | None = None
    listed: Listed | None = None
    changed_at: datetime | None = None

    @property
    def owners(self) -> set[str]:
        return {part.owner for part in (self.imported, self.listed) if part}


def merge(old: Iterable[Row], new: Iterable[Row]) -> list[Row]:
    """A task that comes again has its outcomes replaced, model by model, and never doubled."""
    rows = {row.key: row for row in old}
    for row in new:
        rows[row.key] = _joined(rows[row.key], row) if row.key in rows else row
    if len(rows) > MAX_ROWS or sum(len(row.outcomes) for row in rows.values()) > MAX_OUTCOMES:
        raise BadInput(
            f"Evidence may have {MAX_ROWS:,} tasks and {MAX_OUTCOMES:,} outcomes in all. "
            "Run `botledger evidence clear`, or import a sample."
        )
    return list(rows.values())


def _joined(known: Row, row: Row) -> Row:
    if set(row.outcomes) <= set(known.outcomes):
        return known
    new = {(outcome.model, outcome.effort) for outcome in row.outcomes}
    # Answers are numbered within one line, so they say nothing of another's.
    kept = (attrs.evolve(o, answer=None) for o in known.outcomes if (o.model, o.effort) not in new)
    return attrs.evolve(row, outcomes=(*kept, *row.outcomes))


def add(_: Stock | None, event: Imported | Listed) -> list[Event]:
    return [event]


def clear(stock: Stock | None, actor: str | None) -> list[Event]:
    return [Cleared(actor)] if stock and stock.owners else []


def evolve(stock: Stock | None, event: Event, at: datetime) -> Stock:
    stock = stock or Stock()
    match event:
        case Imported():
            return Stock(event, stock.listed, at)
        case Listed():
            return Stock(stock.imported, event, at)
        case Cleared():
            return Stock(changed_at=at)
        case _:
            assert_never(event)


STOCK = Aggregate(
    "stock",
    Stock,
    evolve,
    {"stock.imported.v1": Imported, "stock.listed.v1": Listed, "stock.cleared.v1": Cleared},
)
