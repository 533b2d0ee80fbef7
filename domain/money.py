"""Exact dollars.

Decimal's operators round to the host application's context, which may keep three digits. So all
arithmetic on money goes through the functions here, which use a context that never rounds.
Comparisons are exact in any context.
"""

from collections.abc import Iterable
from decimal import (
    MAX_EMAX,
    MAX_PREC,
    MIN_EMIN,
    ROUND_HALF_EVEN,
    Context,
    Decimal,
    InvalidOperation,
)
from functools import reduce

from botledger.domain.errors import BadInput

Usd = Decimal
Amount = Decimal | int | float | str
"""An amount as a person may write it."""

ZERO = Decimal(0)
MAX_USD = Decimal(10**12)
MAX_PLACES = 30

_EXACT = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX, clamp=0, traps=[InvalidOperation])
_ROUGH = Context(prec=3, rounding=ROUND_HALF_EVEN, Emin=MIN_EMIN, Emax=MAX_EMAX, clamp=0, traps=[])

add = _EXACT.add
subtract = _EXACT.subtract
multiply = _EXACT.multiply


def usd(value: object, what: str = "An amount") -> Usd:
    """Read an amount. A float means the digits that it prints as, so 0.1 is exactly ten cents."""
    try:
        amount = _EXACT.create_decimal(str(value).strip())
    except InvalidOperation:
        raise BadInput(f"{what} must be a number such as 2.50, not {value!r}.") from None
    if not amount.is_finite() or not ZERO <= amount <= MAX_USD:
        raise BadInput(f"{what} must be between 0 and {MAX_USD:,}, not {value}.")
    if int(_EXACT.normalize(amount).as_tuple().exponent) < -MAX_PLACES:
        raise BadInput(f"{what} may have at most {MAX_PLACES} decimal places, not {value}.")
    return tidy(amount.copy_abs())


def tidy(amount: Usd) -> Usd:
    """The same amount without trailing zeros, so that equal amounts are stored alike."""
    return add(_EXACT.normalize(amount), ZERO)


def roughly(amount: Usd) -> Usd:
    """To three significant digits. For an expectation, and never for a hold or a bill."""
    return tidy(_ROUGH.plus(amount))


def millionth(amount: Usd) -> Usd:
    return tidy(_EXACT.scaleb(amount, -6))


def total(amounts: Iterable[Usd]) -> Usd:
    return tidy(reduce(add, amounts, ZERO))


def total_if_known(amounts: Iterable[Usd | None]) -> Usd | None:
    """A sum with an unknown part is unknown."""
    listed = list(amounts)
    known = [amount for amount in listed if amount is not None]
    return total(known) if len(known) == len(listed) else None


def shares(amount: Usd, count: int) -> list[Usd]:
    """Equal parts, to a billionth of a dollar. The first takes what does not divide."""
    each = tidy(_EXACT.scaleb(_EXACT.divide_int(_EXACT.scaleb(amount, 9), count), -9))
    return [tidy(subtract(amount, multiply(each, count - 1))), *[each] * (count - 1)]


def plain(amount: Usd) -> str:
    """Every digit, and never an exponent: the form that money has in JSON."""
    return format(_EXACT.normalize(amount), "f") if amount else "0"


def dollars(amount: Usd | None) -> str:
    """For people: "$5.00", "$0.0035" or "unknown"."""
    if amount is None:
        return "unknown"
    whole, _, cents = plain(amount).partition(".")
    return f"${whole}.{cents:0<2}"
