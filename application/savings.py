"""Booking what was saved and lost, and reporting it."""

from collections import Counter

from attrs import frozen

from botledger.application.bots import roster
from botledger.application.log import views
from botledger.application.log.session import Session
from botledger.domain.bill import Bill
from botledger.domain.bots import savings
from botledger.domain.bots.savings import ACCOUNTS, SAVINGS, Account, Booked, Original, Sum
from botledger.domain.money import ZERO, Usd, millionth, multiply
from botledger.domain.route import Route


@frozen(kw_only=True)
class SavingsReport:
    accounts: dict[Account, Sum]
    net_tokens: int
    net_usd: Usd | None
    """None if any part was on a route with no known price."""
    efforts: dict[str, int]
    """The requests that were sent, by level of effort."""


@frozen
class Books:
    """Those of one turn."""

    conversation: str
    bot: str
    task: str

    def book(
        self,
        session: Session,
        account: Account,
        tokens: int,
        route: Route | None,
        original: Original | None = None,
    ) -> None:
        """Tokens of a prompt count once, at the route's input rate."""
        usd = millionth(multiply(route.price.input, tokens)) if route and route.price else None
        self._add(session, account, tokens, usd if tokens else ZERO, original)

    def book_summary(self, session: Session, bill: Bill) -> None:
        tokens = bill.usage.prompt + bill.usage.output if bill.usage else 0
        self._add(session, "summary", tokens, bill.cost_usd, None)

    def _add(
        self,
        session: Session,
        account: Account,
        tokens: int,
        usd: Usd | None,
        original: Original | None,
    ) -> None:
        booked = Booked(account, self.bot, self.task, tokens, usd, original)
        session.execute(SAVINGS, self.conversation, savings.book, booked)


def report(session: Session, bot: str | None) -> SavingsReport:
    prefix = "" if bot is None else f"{roster.named(session, bot).id}/"
    rows = [(key.rpartition("/")[2], each) for key, each in session.scan(views.SAVED, prefix)]
    sums = {a: sum((each for name, each in rows if name == a), Sum()) for a in ACCOUNTS}
    efforts: Counter[str] = Counter()
    for key, count in session.scan(views.EFFORTS, prefix):
        efforts[key if prefix else key.partition("/")[2]] += count
    tokens, usd = savings.net(sums)
    return SavingsReport(accounts=sums, net_tokens=tokens, net_usd=usd, efforts=dict(efforts))
