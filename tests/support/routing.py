"""Short ways to write requests and routes in the planner's tests."""

from botledger.domain.money import usd
from botledger.domain.pricing import Price
from botledger.domain.request import Message, Request
from botledger.domain.route import Route
from botledger.domain.routing import Constraints, propose


def route(name, rate=1, quality=0.9, **settings):
    """`rate` is the input price, and output costs five times as much. None is unpriced."""
    price = None if rate is None else Price(usd(rate), usd(rate * 5))
    return Route(name=name, provider="any", model=name, price=price, quality=quality, **settings)


def ask(task="Say hello", **options):
    return Request(messages=(Message("user", task),), **options)


def plan(*routes, task="Say hello", limited=False, max_usd=None, ceiling=None, **options):
    advisor = options.pop("advisor", None)
    amounts = (None if amount is None else usd(amount) for amount in (max_usd, ceiling))
    return propose(ask(task, **options), routes, Constraints(limited, *amounts), advisor)


def listed(package):
    return [choice.route for choice in package.choices]


def rejected(package):
    return {rejection.route: rejection.code for rejection in package.rejections}
