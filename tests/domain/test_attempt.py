from datetime import timedelta

import pytest
from attrs import evolve

from botledger.domain import outage
from botledger.domain.attempt import (
    ATTEMPT,
    Checked,
    Ended,
    Reconciled,
    Started,
    check,
    cut_off,
    end,
    lose,
    reconcile,
)
from botledger.domain.bill import NO_REPLY, UNBILLED, Bill
from botledger.domain.errors import RoutePaused, WrongState
from botledger.domain.money import usd
from botledger.domain.ruling import Ruling
from tests.support.history import NOW, history_of

given = history_of(ATTEMPT)

STARTED = Started(
    owner="me", route="main", model="m", effort=None, max_output_tokens=9, hold_usd=usd(1)
)
PAID = Ended("succeeded", None, Bill(usd("0.4"), "settings"), "answer")
UNMETERED = Ended("succeeded", None, Bill(None, "usage-missing"), "answer")
BROKEN = Ended("unknown", "error", NO_REPLY)
LOST = Ended("unknown", "owner-lost", NO_REPLY)


def noted(outcome, cost):
    return Reconciled(outcome, cost, "note", "ann")


@pytest.mark.parametrize("first", [PAID, UNMETERED, BROKEN])
def test_an_attempt_ends_once(first):
    given(STARTED).when(end, first).then(first)
    given(STARTED, first).when(end, PAID).then_nothing()
    given(STARTED, first).when(lose).then_nothing()


def test_the_outcome_and_the_cost_are_separate_facts():
    assert not given(STARTED, PAID).state.in_doubt
    assert given(STARTED, UNMETERED).state.in_doubt
    free = Ended("unknown", "error", Bill(usd(0), "free"))
    assert given(evolve(STARTED, hold_usd=usd(0))).when(end, BROKEN).then(free).in_doubt


def test_an_unpriced_call_is_not_taken_for_a_free_one():
    assert given(evolve(STARTED, hold_usd=None)).when(end, BROKEN).then(BROKEN).cost_usd is None


@pytest.mark.parametrize(
    ("sent", "sure", "outcome", "bill"),
    [
        (False, False, "cancelled", UNBILLED),
        (True, True, "cancelled", NO_REPLY),
        (True, False, "unknown", NO_REPLY),
    ],
)
def test_being_cut_off_is_free_only_before_sending(sent, sure, outcome, bill):
    cut = given(STARTED).when(cut_off, sent=sent, stop_is_sure=sure)
    cut.then(Ended(outcome, "interrupted", bill))


def test_only_a_real_receipt_replaces_the_guess_made_for_a_lost_owner():
    given(STARTED).when(lose).then(LOST)
    given(STARTED, LOST).when(end, PAID).then(PAID)
    given(STARTED, LOST).when(end, BROKEN).then_nothing()
    given(STARTED, LOST).when(cut_off, sent=True, stop_is_sure=True).then_nothing()


def test_a_late_receipt_outranks_a_note_but_does_not_erase_its_cost():
    reconciled = given(STARTED, LOST, noted("failed", usd("0.9")))
    assert reconciled.when(end, PAID).then(PAID).cost_usd == usd("0.4")
    reconciled.when(end, UNMETERED).then(evolve(UNMETERED, bill=Bill(usd("0.9"), "reconciled")))


def test_a_note_fills_in_only_what_is_unknown():
    def noting(ended):
        return given(STARTED, *ended).when(reconcile, "failed", usd(2), "note", "ann")

    assert noting([BROKEN]).then(noted("failed", usd(2))).flags == ("over-hold",)
    noting([UNMETERED]).then(noted("succeeded", usd(2)))
    noting([evolve(BROKEN, bill=PAID.bill)]).then(noted("failed", None))
    noting([PAID]).then_nothing()
    noting([]).then_nothing()


def test_a_note_without_a_cost_leaves_the_cost_in_doubt():
    assert given(STARTED, BROKEN, noted("failed", None)).state.in_doubt


def test_a_rulings_cost_is_shared_exactly_among_the_calls_that_have_none():
    unknown, priced = given(STARTED, BROKEN).state, given(STARTED, PAID).state
    ruling = Ruling("failed", "The invoice.", usd(1), None)
    costs = ruling.costs({"a": unknown, "b": priced, "c": unknown, "d": unknown})
    assert (list(costs), sum(costs.values())) == (["a", "c", "d"], 1)
    with pytest.raises(WrongState, match="already known"):
        ruling.costs({"b": priced})


def test_an_answer_is_judged_once():
    failed = Checked(False, "why")
    given(STARTED, PAID).when(check, failed).then(failed)
    given(STARTED, PAID, failed).when(check, Checked(True, None)).then_nothing()


def outage_after(*endings):
    seen = None
    for ended in endings:
        seen = outage.observe(seen, given(STARTED, ended).state, None, NOW)
    return seen


def test_three_unknowns_in_a_row_pause_a_route_for_a_while():
    paused = outage_after(BROKEN, BROKEN, Ended("failed", "busy", UNBILLED), BROKEN)
    with pytest.raises(RoutePaused):
        outage.check(paused, "main", None, NOW + timedelta(seconds=29))
    outage.check(paused, "main", None, NOW + timedelta(seconds=30))


def test_neither_scattered_unknowns_nor_our_own_crashes_pause_a_route():
    assert outage_after(BROKEN, BROKEN, PAID, BROKEN, BROKEN).paused_until is None
    assert outage_after(LOST, LOST, LOST) is None
