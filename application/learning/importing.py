"""Bringing evidence into the ledger. The slow work is done outside the writer's lock."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import anyio
import msgspec
from attrs import fields_dict, frozen

from botledger.application.ids import new_id
from botledger.application.learning.knowledge import listed
from botledger.application.log import codec
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.evidence import Outcomes, Release
from botledger.domain import book
from botledger.domain.book import BOOK, BOOK_ID
from botledger.domain.errors import BadInput
from botledger.domain.evidence import Leaderboard, Outcome, Row, fit, stock
from botledger.domain.evidence.features import Features
from botledger.domain.evidence.stock import STOCK, STOCK_ID, Imported, Listed, Stock
from botledger.domain.money import Usd

MAX_STORED_BYTES = 250 * 2**20
"""An export must be able to hold the rows."""

_FIELDS = tuple(fields_dict(Outcome))
_FIELDS_OF = attrgetter(*_FIELDS)
# As arrays, since field names would be most of the bytes.
_Outcome = tuple[
    str, str | None, float | None, int | None, int | None, float | None, Usd | None, int | None
]
_Row = tuple[str, str, int, Features, list[_Outcome]]


@frozen(kw_only=True)
class Import:
    rows: int
    """The file's tasks that have an outcome of a configured model."""
    outcomes: int
    added: int
    """The outcomes that the ledger did not have."""
    skipped: int
    skipped_models: dict[str, int]
    """For each model that no route has, the number of its outcomes."""


async def add_outcomes(journal: Journal, read: Outcomes, actor: str | None) -> Import:
    while True:
        before, old = await journal.read(_rows)
        rows = await anyio.to_thread.run_sync(stock.merge, old, read.rows)
        if rows == old:
            break
        texts = await anyio.to_thread.run_sync(_texts, rows)
        if await journal.write(partial(_replace, before, rows, *texts, actor)):
            break
    return Import(
        rows=len(read.rows),
        outcomes=_count(read.rows),
        added=_count(rows) - _count(old),
        skipped=sum(read.skipped.values()),
        skipped_models=read.skipped,
    )


def add_release(session: Session, release: Release, actor: str | None) -> None:
    known, new = listed(session, _stock(session)) or Leaderboard(), release.leaderboard
    if (board := known.updated(new)).models != known.models:
        owner = f"evidence-{new_id()}"
        text = session.keep(owner, board)
        _change(session, Listed(owner=owner, leaderboard=text, digest=board.digest, actor=actor))


def clear(session: Session, actor: str | None) -> None:
    before = _stock(session)
    _erase_unused(session, before, session.execute(STOCK, STOCK_ID, stock.clear, actor), actor)


def _stock(session: Session) -> Stock:
    return session.find(STOCK, STOCK_ID) or Stock()


def _rows(session: Session) -> tuple[Imported | None, list[Row]]:
    part = _stock(session).imported
    stored = session.text(part.owner, part.rows, list[_Row]) if part else None
    return part, [_unpack(row) for row in stored or ()]


def _texts(rows: Sequence[Row]) -> tuple[msgspec.Raw, msgspec.Raw, str]:
    fitted = fit(rows)
    packed = codec.encode([_pack(row) for row in rows])
    if len(packed) > MAX_STORED_BYTES:
        raise BadInput(
            f"Evidence may take {MAX_STORED_BYTES:,} bytes in all. Run `botledger evidence "
            "clear`, or import a sample."
        )
    return msgspec.Raw(packed), msgspec.Raw(codec.encode(fitted)), fitted.digest


def _replace(
    before: Imported | None,
    rows: Sequence[Row],
    packed: msgspec.Raw,
    fitted: msgspec.Raw,
    digest: str,
    actor: str | None,
    session: Session,
) -> bool:
    """False if another import came first, whose rows must then be merged too."""
    if _stock(session).imported != before:
        return False
    owner = f"evidence-{new_id()}"
    imported = Imported(
        owner=owner,
        rows=session.keep(owner, packed),
        fitted=session.keep(owner, fitted),
        digest=digest,
        row_count=len(rows),
        outcome_count=_count(rows),
        actor=actor,
    )
    _change(session, imported)
    return True


def _change(session: Session, event: Imported | Listed) -> None:
    before = _stock(session)
    _erase_unused(session, before, session.execute(STOCK, STOCK_ID, stock.add, event), event.actor)


def _erase_unused(session: Session, before: Stock, after: Stock | None, actor: str | None) -> None:
    for owner in sorted(before.owners - (after or before).owners):
        session.execute(BOOK, BOOK_ID, book.forget, owner, actor)
        session.erase(owner)


def _count(rows: Sequence[Row]) -> int:
    return sum(len(row.outcomes) for row in rows)


def _pack(row: Row) -> tuple[object, ...]:
    outcomes = [_FIELDS_OF(outcome) for outcome in row.outcomes]
    return row.key, row.kind, row.prompt_tokens, row.features, outcomes


def _unpack(packed: _Row) -> Row:
    key, kind, tokens, features, calls = packed
    given: list[dict[str, Any]] = [dict(zip(_FIELDS, call, strict=True)) for call in calls]
    outcomes = tuple(Outcome(**call) for call in given)
    return Row(kind=kind, outcomes=outcomes, prompt_tokens=tokens, features=features, key=key)
