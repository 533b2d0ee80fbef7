"""Savings: the tokens that a conversation was spared, and those that it was made to read.

    net = trim + dedupe + graph - reread - injection - summary

Losses are booked beside the gains. Otherwise, the harder the cut, the better it would look.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, get_args

from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.money import ZERO, Usd, add, multiply, total_if_known

Account = Literal["trim", "skip", "dedupe", "graph", "reread", "injection", "summary"]
ACCOUNTS: tuple[Account, ...] = get_args(Account)
LOSSES: tuple[Account, ...] = ("reread", "injection", "summary")


@frozen
class Original:
    """A tool's output as it came, of which the model was shown less."""

    id: int
    task: str
    text: TextRef


@frozen
class Booked:
    account: Account
    bot: str
    task: str
    tokens: int
    usd: Usd | None
    """None if the price is not known."""
    original: Original | None = None


@frozen
class Savings:
    last: Booked
    outputs: int
    """The highest id that an original has."""


@frozen
class Sum:
    count: int = 0
    tokens: int = 0
    usd: Usd | None = ZERO

    def __add__(self, other: "Sum") -> "Sum":
        usd = None if self.usd is None or other.usd is None else add(self.usd, other.usd)
        return Sum(self.count + other.count, self.tokens + other.tokens, usd)


def net(sums: Mapping[Account, Sum]) -> tuple[int, Usd | None]:
    """In tokens and in dollars. Either can be negative."""
    signed = [(-1 if account in LOSSES else 1, each) for account, each in sums.items()]
    return (
        sum(sign * each.tokens for sign, each in signed),
        total_if_known(each.usd and multiply(each.usd, sign) for sign, each in signed),
    )


def book(_: Savings | None, booked: Booked) -> list[Booked]:
    return [booked]


def evolve(savings: Savings | None, event: Booked, at: datetime) -> Savings:
    outputs = savings.outputs if savings else 0
    return Savings(event, max(outputs, event.original.id) if event.original else outputs)


SAVINGS = Aggregate("savings", Savings, evolve, {"savings.booked.v1": Booked})
