"""Money against exact fractions, in a host that keeps two digits and traps any rounding."""

from decimal import Context, Decimal, Inexact, Rounded, localcontext
from fractions import Fraction
from functools import reduce
from operator import sub

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.domain import money
from botledger.domain.admission import NOTHING, Tally
from botledger.domain.errors import BadInput
from botledger.domain.pricing import Price, Tier, Usage

amounts = st.builds(
    lambda digits, places: Decimal(f"{digits % 10 ** (12 + places)}e-{places}"),
    st.integers(0, 10**42),
    st.integers(0, money.MAX_PLACES),
)
counts = st.integers(0, 300_000)
rates = (amounts, amounts, *[st.none() | amounts] * 3)
prices = st.builds(Price, *rates, above=st.none() | st.builds(Tier, *rates, prompt_tokens=counts))
usages = st.builds(
    lambda plain, out, read, short, long: Usage(plain, out, read, short + long, long), *[counts] * 5
)


def hostile():
    return localcontext(Context(prec=2, traps=[Inexact, Rounded]))


@given(st.lists(amounts))
def test_a_total_is_exact(parts):
    with hostile():
        assert Fraction(money.total(parts)) == sum(map(Fraction, parts))
        assert money.total_if_known([*parts, None]) is None


@given(amounts)
def test_an_amount_is_written_without_an_exponent_and_read_back_the_same(amount):
    with hostile():
        assert set(money.plain(amount)) <= set("0123456789.")
        assert money.usd(money.plain(amount)) == money.usd(money.dollars(amount)[1:]) == amount


@given(amounts)
def test_equal_amounts_are_stored_alike(amount):
    padded = money.multiply(amount, Decimal("1.000"))
    assert str(money.tidy(padded)) == str(money.tidy(amount))


@given(amounts, st.integers(1, 50))
def test_shares_add_up_and_are_as_good_as_equal(amount, count):
    with hostile():
        shares = [Fraction(share) for share in money.shares(amount, count)]
    assert (len(shares), sum(shares)) == (count, Fraction(amount))
    assert 0 <= min(shares) <= max(shares) < min(shares) + Fraction(count, 10**9)


@given(st.text() | st.floats() | st.decimals() | st.integers() | st.none() | st.booleans())
def test_anything_is_either_a_sane_amount_or_refused(value):
    try:
        amount = money.usd(value)
    except BadInput:
        return
    assert not amount.is_signed()
    assert amount == Decimal(str(value)) <= money.MAX_USD


@pytest.mark.parametrize("value", ["-0.01", "nan", "sNaN", "inf", "1e13", "1e-31", "1,5", "", True])
def test_what_is_no_amount_is_refused(value):
    with pytest.raises(BadInput):
        money.usd(value)


def test_a_float_means_the_digits_that_it_prints_as():
    assert money.total([money.usd(0.1), money.usd(0.2)]) == Decimal("0.3")


@given(prices, usages, counts, counts)
def test_no_usage_within_the_bounds_costs_more_than_the_hold(price, usage, more_in, more_out):
    with hostile():
        hold = price.worst_case(usage.prompt + more_in, usage.output + more_out)
        assert 0 <= price.cost(usage) <= hold


@given(prices, usages)
def test_the_rates_on_a_receipt_give_its_cost(price, usage):
    with hostile():
        kept, cost = price.rates_for(usage.prompt), price.cost(usage)
    short = usage.cache_write - usage.cache_write_1h
    tokens = usage.input, usage.output, usage.cache_read, short, usage.cache_write_1h
    each = map(Fraction, (kept.input, kept.output, *kept.cache_rates()))
    assert Fraction(cost) == sum(r * n for r, n in zip(each, tokens, strict=True)) / 10**6


@given(st.lists(st.builds(Tally, amounts, amounts, amounts), max_size=8))
def test_tallies_that_are_taken_back_leave_nothing(tallies):
    with hostile():
        assert reduce(sub, tallies, sum(tallies, NOTHING)) == NOTHING
