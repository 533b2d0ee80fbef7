"""Made-up evidence: sums that any model can do, and proofs that only the dear one can."""

from random import Random

from botledger.domain.evidence import Outcome, Row
from botledger.domain.money import usd
from botledger.domain.pricing import Price
from botledger.domain.request import Message, Request
from botledger.domain.route import Route
from botledger.domain.routing import Constraints, propose

SUM = "Ann has 12 apples and buys 7 pears. How many has she now?"
PROOF = "Show that every finite group of prime order is cyclic, with a lemma."
FRUIT = ("apples", "pears", "plums", "figs")
THINGS = ("group", "ring", "field", "module")


def route(name, price, **more):
    price = None if price is None else Price(usd(price), usd(price))
    return Route(name=name, provider="test", model=name, price=price, **more)


ROUTES = (route("tiny", 0.1), route("small", 0.2), route("big", 10))


def rows(prompt, kind, accuracy, count=200):
    """Right answers are all the same, and wrong ones all differ."""
    random = Random(kind)
    made = []
    for _ in range(count):
        text = prompt.replace("apples", random.choice(FRUIT)).replace(
            "group", random.choice(THINGS)
        )
        outcomes = []
        for number, (model, chance) in enumerate(accuracy.items(), 1):
            right = random.random() < chance
            answer = 0 if right else number
            outcomes.append(Outcome(model=model, score=right, output_tokens=100, answer=answer))
        made.append(Row.of(text, outcomes, kind))
    return made


ROWS = (
    *rows(SUM, "sums", {"tiny": 0.96, "small": 0.96, "big": 0.97}),
    *rows(PROOF, "proofs", {"tiny": 0.1, "small": 0.15, "big": 0.55}),
)


def plan(task, evidence, routes=ROUTES, *, check=None, max_usd=None, **asked):
    request = Request(messages=(Message("user", task),), **asked)
    return propose(request, routes, Constraints(check=check, max_usd=max_usd), evidence)


def package(*args, **more):
    return plan(*args, **more).packages[0]


def sequence(*args, **more):
    return [choice.route for choice in package(*args, **more).choices]
