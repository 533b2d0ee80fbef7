"""An export into an empty store: the backup, and the move from one kind of store to another."""

from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

from botledger.application.audit.source import Checkpoint, Source, check_text
from botledger.application.audit.verifying import IMPOSSIBLE, verify
from botledger.application.log.session import Session, rebuild_views
from botledger.application.ports.store import Reader, Store
from botledger.domain import book
from botledger.domain.audit import Broken
from botledger.domain.book import BOOK, BOOK_ID
from botledger.domain.errors import WrongState

T = TypeVar("T")

_RECORDS_PAGE = 2000
_TEXTS_PAGE = 32
_SETUP = ("book.opened", "budget.")


def vet(source: Source, checkpoint: Checkpoint | str | None) -> Checkpoint:
    """Verify in full, before any store is touched."""
    found = verify(source, checkpoint)
    with source.trusted():
        if found.checkpoint is None:
            raise Broken(found.problem or "", found.position)
    return found.checkpoint


def restore(
    source: Source, vetted: Checkpoint, store: Store, where: str, actor: str | None
) -> None:
    """One transaction. `where` is what to remove, if the store was opened but never used."""
    with store.write() as transaction, source.trusted():
        _check_empty(transaction, where)
        for records in _pages(source.records(), _RECORDS_PAGE):
            transaction.append(records)
        for texts in _pages(source.texts(), _TEXTS_PAGE):
            for text in texts:
                check_text(text)
            transaction.put_texts(texts)
        if source.checkpoint != vetted:
            raise Broken("It changed while it was being imported.")
        try:
            rebuild_views(transaction)
        except IMPOSSIBLE as error:
            raise Broken("It has an event that cannot follow those before it.") from error
        session = Session(transaction)
        session.execute(BOOK, BOOK_ID, book.restore, actor, text=source.has_text)
        session.flush(source.last)


def _check_empty(reader: Reader, where: str) -> None:
    records = reader.records(0, _RECORDS_PAGE)
    if len(records) == _RECORDS_PAGE or any(not r.name.startswith(_SETUP) for r in records):
        raise WrongState(
            "The store already has a history, and an import never replaces one. Import into a "
            "new home (--home) or an empty database."
        )
    if records:
        raise WrongState(
            f"The store was opened before, which began a log of its own. It did no work, so only "
            f"its limits are lost if you remove {where}. Do that, then import before anything else."
        )


def _pages(items: Iterator[T], size: int) -> Iterator[list[T]]:
    return iter(lambda: list(islice(items, size)), [])
