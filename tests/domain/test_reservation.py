from decimal import Decimal

import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

from botledger.domain.admission import NOTHING, Cap, Crowded, Tally
from botledger.domain.errors import BudgetExceeded, UnknownPrice
from botledger.domain.money import usd
from botledger.domain.reservation import RESERVATION, Corrected, Held, Kept, Settled, hold, settle
from tests.support.history import NOW, history_of

given = history_of(RESERVATION)


def held(amount, scopes=("global",)):
    return Held(amount and usd(amount), scopes, "2030-01-15", "2030-01", "main", "m", {})


def cap(limit, scope="global", **used):
    return Cap(scope, "daily", usd(limit), Tally(**{k: usd(v) for k, v in used.items()}))


def holding(amount, *caps):
    return given().when(hold, held(amount), caps, NOW)


def test_a_hold_that_fits_to_the_last_digit_is_admitted():
    full = cap(1, spent="0.5", unknown="0.2", in_flight="0.2")
    assert holding("0.1", full).then(held("0.1")).tally == Tally(in_flight=usd("0.1"), calls=1)
    holding("0.1" + "0" * 28 + "1", full).then_refused(Crowded)


def test_only_calls_in_flight_are_worth_waiting_for():
    holding("0.5", cap(1, in_flight="0.6")).then_refused(Crowded)
    holding("0.5", cap(1, spent="0.6")).then_refused(BudgetExceeded)
    holding("0.5", cap(1, unknown="0.6")).then_refused(BudgetExceeded, "reconcile")


def test_nobody_waits_in_one_scope_for_what_another_will_refuse():
    caps = cap(1, in_flight=1), cap(1, "tenant:a", spent=1)
    assert holding("0.5", *caps).then_refused(BudgetExceeded).scope == "tenant:a"


def test_an_unpriced_call_is_refused_under_any_limit_and_only_then():
    holding(None, cap(10**9)).then_refused(UnknownPrice, "routes.main.price")
    holding(None).then(held(None))


def test_free_work_goes_on_under_a_limit_that_is_overspent():
    holding("0", cap(0, spent=5)).then(held("0"))


@pytest.mark.parametrize("billed", ["0", "0.70", "2"])
def test_a_hold_is_settled_at_what_was_billed_even_above_it(billed):
    after = given(held("0.90")).when(settle, usd(billed)).then(Settled(usd(billed)))
    assert after.tally == Tally(spent=usd(billed), calls=1)


def test_a_repeated_receipt_charges_once():
    given(held("0.90"), Settled(usd("0.70"))).when(settle, Decimal("0.700")).then_nothing()


def test_an_unknown_cost_keeps_the_hold_until_it_is_known():
    kept = given(held("0.90")).when(settle, None).then(Kept())
    assert kept.tally == Tally(unknown=usd("0.90"), calls=1, unknown_calls=1)
    given(held("0.90"), Kept()).when(settle, None).then_nothing()
    assert given(held("0.90"), Kept()).when(settle, usd(0)).then(Settled(usd(0))).tally.held == 0


def test_a_known_cost_is_corrected_but_never_forgotten():
    settled = given(held("0.90"), Settled(usd("0.70")))
    settled.when(settle, None).then_nothing()
    assert settled.when(settle, usd("0.2")).then(Corrected(usd("0.2"))).tally.spent == usd("0.2")


def test_a_tasks_own_limit_does_not_turn_with_the_day():
    assert held(1, ("global", "task:t")).counters() == [
        ("all", "global"),
        ("2030-01", "global"),
        ("2030-01-15", "global"),
        ("all", "task:t"),
    ]


@for_all(st.lists(st.tuples(st.integers(1, 50), st.none() | st.integers(0, 100), st.booleans())))
def test_calls_that_bill_within_their_holds_never_pass_the_limit(calls):
    limit, tally, bill = usd(100), NOTHING, 0
    for amount, percent, ends in calls:
        try:
            events = hold(None, held(amount), [Cap("global", "daily", limit, tally)], NOW)
        except BudgetExceeded:
            assert tally.spent + tally.held + amount > limit
            continue
        cost = usd(amount) * (100 if percent is None else percent) / 100
        if ends:
            events += settle(given(*events).state, None if percent is None else cost)
        tally, bill = tally + given(*events).state.tally, bill + cost
        assert bill <= tally.spent + tally.held <= limit


def test_a_smaller_call_is_suggested_only_while_there_is_room_for_one():
    some = holding("0.5", cap(1, spent="0.6", unknown="0.1")).then_refused(BudgetExceeded)
    assert "fit the call into the $0.30 left (on a priced route, lower max_output" in str(some)
    assert "max_output" not in str(holding("2", cap(1, spent="1")).then_refused(BudgetExceeded))
