"""How long planning takes, in CPU time: python tests/benchmarks/planning.py"""

from collections.abc import Callable
from functools import partial
from random import Random
from statistics import median
from time import process_time

from botledger.domain.money import ZERO, multiply, total, usd
from botledger.domain.pricing import Price
from botledger.domain.proposal import Proposal
from botledger.domain.request import MAX_TEXT_CHARS, Message, Request, Step
from botledger.domain.route import Route
from botledger.domain.routing import Constraints, propose

FLEETS = 20
LIMITED = Constraints(limited=True)
NINE_PACKAGES = """Ship the billing service.
1. Design the security architecture of the API.
2. Implement the invoice endpoint in Python.
3. Research the tax rules and cite sources.
4. After step 3, derive the rounding equation with a proof.
5. Draft a blog announcement.
6. Summarise the test results."""


def fleet(size: int, seed: int) -> list[Route]:
    """Routes whose price rises with quality, give or take, so that few are plainly worse."""
    random = Random(seed)
    routes = []
    for n in range(size):
        quality = random.uniform(0.6, 0.97)
        rate = 0.05 * 200 ** ((quality - 0.6) / 0.37) * random.lognormvariate(0, 0.5)
        kinds = ["code", "math", "reasoning", "research", "summarization", "writing"]
        routes.append(
            Route(
                name=f"route-{n}",
                provider="any",
                model=f"model-{n}",
                price=Price(usd(round(rate, 3)), usd(round(rate * random.uniform(3, 6), 3))),
                context_tokens=200_000,
                quality=round(quality, 3),
                efforts=random.choice([None, ("low", "medium", "high"), ("low", "high", "max")]),
                specialties=tuple(random.sample(kinds, random.randint(0, 2))),
                latency=random.random(),
                risk=random.uniform(0, 0.4),
            )
        )
    return routes


def ladder(size: int, seed: int) -> list[Route]:
    """The hardest case found: price is an exact function of quality, so no route is worse."""
    routes = []
    for route in fleet(size, seed):
        rate = usd(round(0.05 * 200 ** (((route.quality or 0) - 0.6) / 0.37), 4))
        price = Price(rate, multiply(rate, 5))
        routes.append(
            Route(name=route.name, provider="any", model="any", price=price, quality=route.quality)
        )
    return routes


def ask(task: str, **options) -> Request:
    return Request(messages=(Message("user", task),), **options)


def seconds(plan: Callable[[], Proposal], repeats: int, rounds: int = 5) -> float:
    """The best of a few rounds, as the others include the machine's other work."""
    times = []
    for _ in range(rounds):
        start = process_time()
        for _ in range(repeats):
            plan()
        times.append((process_time() - start) / repeats)
    return min(times)


def single() -> None:
    for size in (1, 20, 200):
        plan = partial(propose, ask("What is the capital of France?"), fleet(size, 0), LIMITED)
        print(f"single, {size:3} routes: {seconds(plan, 2000 // size) * 1e6:6.0f} µs")
    routes = [Route(name="one", provider="any", model="any")]
    for unit in ("Fix the bug. ", "修复这个错误。", "`", "1. ", "then ", "a"):
        task = unit * (MAX_TEXT_CHARS // len(unit))
        plan = partial(propose, ask(task), routes, Constraints())
        print(f"single, 8 million characters of {unit!r}: {seconds(plan, 1, 3) * 1e3:.1f} ms")


def team(title: str, request: Request, share: str | None, fleets: int = FLEETS, make=fleet) -> None:
    """`share` is the budget, as a part of what the plan without one would hold."""
    times, gaps = [], []
    for seed in range(fleets):
        routes, constraints = make(200, seed), LIMITED
        if share:
            packages = propose(request, routes, LIMITED).packages
            held = total(package.hold_usd or ZERO for package in packages)
            constraints = Constraints(True, multiply(held, usd(share)))
        plan = partial(propose, request, routes, constraints)
        gaps.append(plan().gap)
        times.append(seconds(plan, 1, 2) * 1e3)
    print(
        f"{title}, budget {share or 'none':4}: median {median(times):4.0f} ms, worst "
        f"{max(times):4.0f} ms, {gaps.count(0)} of {fleets} proven, largest gap {max(gaps):.3f}"
    )


def main() -> None:
    single()
    for share in (None, "0.9", "0.6", "0.3", "0.1"):
        team("9 packages, 200 routes", ask(NINE_PACKAGES, mode="team"), share)
    team("the same, cheapest", ask(NINE_PACKAGES, mode="team", cheapest=True), None)
    for share in (None, "0.6", "0.1"):
        team("9 packages, a ladder of 200", ask(NINE_PACKAGES, mode="team"), share, 5, ladder)
    tasks = NINE_PACKAGES.splitlines()
    steps = tuple(
        Step(f"s{n}", tasks[n % 7], tuple(f"s{m}" for m in Random(n).sample(range(n), min(n, 3))))
        for n in range(32)
    )
    for share in (None, "0.6", "0.1"):
        team("32 packages, 200 routes", ask("Ship it.", mode="team", steps=steps), share, 2)


if __name__ == "__main__":
    main()
