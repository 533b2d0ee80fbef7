import pytest

from botledger.domain import book
from botledger.domain.book import BOOK, Activated, Opened, Restored
from botledger.domain.errors import WrongState
from tests.support.history import history_of

given = history_of(BOOK)

OPENED, RESTORED = Opened("ours", book.FORMAT, "sha256"), Restored(None, True)


def test_a_ledger_is_named_once():
    given().when(book.begin, "ours").then(OPENED)
    given(OPENED).when(book.begin, "another").then_nothing()


def test_a_restored_ledger_spends_nothing_until_it_is_activated():
    with pytest.raises(WrongState, match="audit activate"):
        book.check_active(given(OPENED, RESTORED).state)
    book.check_active(given(OPENED, RESTORED).when(book.activate, "ann").then(Activated("ann")))
    given(OPENED).when(book.activate, "ann").then_nothing()


def test_each_restoring_needs_its_own_activation():
    assert not given(OPENED, RESTORED, Activated(None), RESTORED).state.active
