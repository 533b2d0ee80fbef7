"""The routing targets, through the public API: import train, then run every task of test.

python tests/benchmarks/routing.py FOLDER [PLOT.svg] [--every-route]

FOLDER has models.json, train.jsonl.gz and test.jsonl.gz. Each source gets one ledger, whose routes
have only a model and a price, and whose provider replays the recorded answers and usage. With
--every-route, each ledger also has the routes of the other sources.
"""

import gzip
import json
import sys
import time
from decimal import Decimal
from itertools import accumulate
from math import log10
from pathlib import Path
from statistics import fmean, median, stdev
from tempfile import TemporaryDirectory
from typing import NamedTuple

import anyio

import botledger

PRESETS = ("economy", "balanced", "quality")
UNKNOWN_COST = "o1-mini-2024-09-12"
AT_ONCE = 16


class Point(NamedTuple):
    name: str
    accuracy: float
    cost: float


class Recorded(botledger.Provider):
    """Answers as the model did. A reply's text names its model, where a check must judge it."""

    def __init__(self, lines):
        self.outcomes = {line["prompt"]: line["outcomes"] for line in lines}

    async def complete(self, call, on_text):
        outcome = self.outcomes[call.messages[-1].text].get(call.model)
        if outcome is None:
            return botledger.Reply("", botledger.Usage(0, 0))
        if outcome["output_tokens"] is None:
            cost = Decimal(str(outcome["cost_usd"] or 0))
            return botledger.Reply(outcome.get("answer") or call.model, None, reported_usd=cost)
        usage = botledger.Usage(outcome["input_tokens"], outcome["output_tokens"])
        return botledger.Reply(outcome.get("answer") or "", usage)


def read(path):
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def opened(home, prices, lines):
    routes = {
        f"r{number}": {
            "provider": "recorded",
            "model": model,
            "price": {"input": rates["input_per_mtok"], "output": rates["output_per_mtok"]},
        }
        for number, (model, rates) in enumerate(prices.items())
    }
    return botledger.open(
        home, settings={"routes": routes}, providers={"recorded": Recorded(lines)}
    )


async def play(ledger, lines, *, checked=False, **options):
    """For each task, its score, its cost and the cost that the preview expected."""
    played, left = {}, iter(enumerate(lines))

    async def work():
        for number, line in left:
            outcomes = line["outcomes"]

            def score(model, outcomes=outcomes):
                return outcomes.get(model, {}).get("score") or 0

            check = {"check": lambda model: bool(score(model))} if checked else {}
            preview = await ledger.preview(line["prompt"], escalate=checked, **options, **check)
            result = await ledger.confirm(preview, **check)
            earned = score(result.receipts[-1].model) if result.state == "succeeded" else 0
            if result.unconfirmed and result.text:
                gave = [r.model for r in result.receipts if said(outcomes, r.model) == result.text]
                earned = score(gave[-1]) if gave else 0
            played[number] = earned, float(result.cost_usd), float(preview.estimate_usd)

    async with anyio.create_task_group() as group:
        for _ in range(AT_ONCE):
            group.start_soon(work)
    return [played[number] for number in range(len(lines))]


def said(outcomes, model):
    return outcomes.get(model, {}).get("answer") or ""


def alone(lines, model):
    outcomes = [line["outcomes"][model] for line in lines]
    return Point(
        model, fmean(o["score"] for o in outcomes), fmean(o["cost_usd"] or 0 for o in outcomes)
    )


async def savings(ledger, source, lines, models, plans):
    singles = [alone(lines, model) for model in models]
    best = max(singles, key=lambda point: point.accuracy)
    print(f"\n{source}: {len(lines)} tasks. {best.name} scores {best.accuracy:.1%}.\n")
    print("| Plan | Points (standard error) | Share of its accuracy | Cost | Previewed |")
    print("|---|---|---|---|---|")
    ours = []
    for name, options in plans.items():
        scores, costs, estimates = zip(*await play(ledger, lines, **options), strict=True)
        gains = [
            100 * (s - x["outcomes"][best.name]["score"])
            for s, x in zip(scores, lines, strict=True)
        ]
        print(
            f"| {name} | {fmean(gains):+.1f} ({stdev(gains) / len(gains) ** 0.5:.1f}) "
            f"| {fmean(scores) / best.accuracy:.1%} | {fmean(costs) / best.cost:.1%} "
            f"| {fmean(estimates) / best.cost:.1%} |"
        )
        ours.append(Point(name, fmean(scores), fmean(costs) / best.cost))
    return [point._replace(cost=point.cost / best.cost) for point in singles], ours


async def apgr(ledger, lines, models):
    """Send prompts to the strong model in order of how far the weak one should fall short."""
    weak, strong = sorted(models, key=lambda model: models[model]["output_per_mtok"])
    route = next(route.name for route in await ledger.routes() if route.model == weak)
    found = []
    for line in (line for line in lines if line["category"].startswith("mmlu")):
        preview = await ledger.preview(line["prompt"], route=route)
        gap = line["outcomes"][strong]["score"] - line["outcomes"][weak]["score"]
        found.append((preview.packages[0].choices[0].quality or 0, gap))
    gaps = [gap for _, gap in sorted(found, key=lambda pair: pair[0])]
    print(f"\nMMLU: {len(gaps)} tasks, APGR {fmean(accumulate(gaps)) / sum(gaps):.3f}")


async def speed(home, folder, prices, lines):
    """With 20 routes, and train repeated under new ids until it has 10,000 rows."""
    async with opened(home / "all", prices, lines) as ledger:
        began = time.perf_counter()
        done = await ledger.evidence.import_file(folder / "train.jsonl.gz")
        print(f"\nImport of {done.outcomes:,} outcomes: {time.perf_counter() - began:.1f} s")
    twenty = dict(list(prices.items())[:20])
    own = [
        x for x in read(folder / "train.jsonl.gz") if not twenty.keys().isdisjoint(x["outcomes"])
    ]
    rows = (json.dumps(own[n % len(own)] | {"id": n}) for n in range(10_000))
    (home / "rows.jsonl").write_text("\n".join(rows))
    async with opened(home / "twenty", twenty, lines) as ledger:
        await ledger.evidence.import_file(home / "rows.jsonl")
        taken, used = [], time.process_time()
        for line in lines:
            began = time.perf_counter()
            await ledger.preview(line["prompt"])
            taken.append(1000 * (time.perf_counter() - began))
        used = 1000 * (time.process_time() - used) / len(lines)
        print(f"Preview: median {median(taken):.2f} ms, mean processor time {used:.2f} ms")


def plot(singles, ours):
    """Cost on a log scale, against accuracy. Models under 60% are left off."""
    singles = [point for point in singles if point.cost and point.accuracy > 0.6]
    best = max(singles, key=lambda point: point.accuracy)
    good = max((p for p in singles if p.cost < 0.1), key=lambda point: point.accuracy)

    def x(cost):
        return round(60 + (log10(cost) + 2) * 235)

    def y(accuracy):
        return round(330 - (accuracy - 0.6) * 1150)

    def label(left, top, text, anchor="middle", colour="#444"):
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{text}</text>'

    def dot(point, colour):
        return f'<circle cx="{x(point.cost)}" cy="{y(point.accuracy)}" r="4" fill="{colour}"/>'

    parts = ['<rect width="640" height="380" fill="#fff"/>']
    for cost in (0.01, 0.03, 0.1, 0.3, 1):
        parts += [
            f'<path d="M{x(cost)} 20V330" stroke="#eee"/>',
            label(x(cost), 346, f"{cost:.0%}"),
        ]
    for share in (0.6, 0.65, 0.7, 0.75, 0.8, 0.85):
        parts += [
            f'<path d="M50 {y(share)}H625" stroke="#eee"/>',
            label(30, y(share) + 4, f"{share:.0%}"),
        ]
    mixes = (
        (
            good.cost + n / 20 * (1 - good.cost),
            good.accuracy + n / 20 * (best.accuracy - good.accuracy),
        )
        for n in range(21)
    )
    line = " ".join(f"{x(cost)},{y(accuracy)}" for cost, accuracy in mixes)
    parts.append(f'<polyline points="{line}" fill="none" stroke="#999" stroke-dasharray="4"/>')
    parts += [dot(point, "#999") for point in singles]
    parts += [label(x(p.cost), y(p.accuracy) - 9, p.name.partition("-20")[0]) for p in (good, best)]
    for mode, colour, lift in (("single", "#0b62a4", 16), ("cascade", "#c2410c", -9)):
        for point in (point for point in ours if point.name.startswith(mode)):
            name = point.name.partition(", ")[2]
            parts += [
                dot(point, colour),
                label(x(point.cost), y(point.accuracy) + lift, name, "middle", colour),
            ]
    keys = (
        ("cascade", "#c2410c"),
        ("single", "#0b62a4"),
        ("one model; dashed, a blind mix of two", "#777"),
    )
    parts += [label(620, 288 + 16 * n, f"● {text}", "end", c) for n, (text, c) in enumerate(keys)]
    parts.append(
        label(335, 370, "Accuracy on ZeroEval, against cost as a share of the best model's")
    )
    font = 'font-family="sans-serif" font-size="11"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 380" {font}>'
    return "\n".join([head, *parts, "</svg>\n"])


async def main(folder, target, every_route):
    prices = json.loads((folder / "models.json").read_text())
    every = {model: rates for models in prices.values() for model, rates in models.items()}
    priced = {model: rates for model, rates in every.items() if model != UNKNOWN_COST}
    test = read(folder / "test.jsonl.gz")
    for source, listed in prices.items():
        lines = [line for line in test if line["source"] == source]
        models = {model: rates for model, rates in listed.items() if model != UNKNOWN_COST}
        with TemporaryDirectory() as home:
            async with opened(home, priced if every_route else models, lines) as ledger:
                await ledger.evidence.import_file(folder / "train.jsonl.gz")
                if source == "zeroeval":
                    plans = {
                        f"{m}, {p}": {"mode": m, "preset": p}
                        for m in ("single", "cascade")
                        for p in PRESETS
                    }
                    target.write_text(
                        plot(*await savings(ledger, source, lines, models, plans)), "utf-8"
                    )
                elif source == "openhands_swe":
                    await savings(
                        ledger, source, lines, models, {"check, balanced": {"checked": True}}
                    )
                else:
                    await apgr(ledger, lines, models)
    with TemporaryDirectory() as home:
        await speed(Path(home), folder, every, [x for x in test if x["source"] == "zeroeval"])


if __name__ == "__main__":
    paths = [Path(word) for word in sys.argv[1:] if word != "--every-route"]
    default = Path(__file__).parents[2] / "docs" / "savings.svg"
    anyio.run(main, paths[0], (*paths[1:], default)[0], "--every-route" in sys.argv)
