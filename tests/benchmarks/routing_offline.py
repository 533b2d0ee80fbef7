"""Score the routing policy on recorded outcomes, with no ledger: the quick loop for tuning it.

python tests/benchmarks/routing_offline.py FOLDER [--test]

FOLDER has models.json, train.jsonl.gz and test.jsonl.gz. Without --test, this cross-validates on
train, so that test stays unseen.
"""

import gzip
import json
import sys
from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from statistics import correlation, fmean, stdev

from botledger.adapters.evidence import read_outcomes
from botledger.domain.evidence import Evidence, Reply, answer, decide, fit
from botledger.domain.money import usd
from botledger.domain.pricing import Price
from botledger.domain.request import Message, Request
from botledger.domain.route import Route
from botledger.domain.routing import Constraints, propose

FOLDS = 5
PRESETS = ("economy", "balanced", "quality")
UNKNOWN_COST = {"o1-mini-2024-09-12"}
PLANS = {
    "zeroeval": [(mode, preset, None) for mode in ("single", "cascade") for preset in PRESETS],
    "openhands_swe": [
        ("single", preset, check) for check in (None, "answer") for preset in PRESETS
    ],
}


def lines(path):
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def splits(folder, source, routes, on_test):
    """Evidence, and the lines of this source that it has not seen."""
    models = {route.model for route in routes}
    rows = read_outcomes(folder / "train.jsonl.gz", models).rows
    if on_test:
        yield fit(rows), [x for x in lines(folder / "test.jsonl.gz") if x["source"] == source]
        return
    own = [x for x in lines(folder / "train.jsonl.gz") if not models.isdisjoint(x["outcomes"])]
    for fold in range(FOLDS):
        yield fit(row for n, row in enumerate(rows) if n % FOLDS != fold), own[fold::FOLDS]


def plan(line, routes, evidence, mode="single", preset="balanced", check=None):
    request = Request(messages=(Message("user", line["prompt"]),), mode=mode, preset=preset)
    return propose(request, routes, Constraints(check=check), evidence)


def play(package, outcomes, check):
    """The score and the cost of following a plan."""
    asked, replies = [], []
    sequence = package.choices[: len(package.reach) or 1]
    for choice in sequence:
        asked.append(outcome := outcomes[choice.model])
        passed = bool(outcome["score"]) if check else None
        said = answer(outcome.get("answer") or "")
        replies.append(Reply(answer=said, passed=passed, quality=choice.quality))
        if verdict := decide(replies, more=len(asked) < len(sequence)):
            break
    score = 0 if verdict.reply is None else asked[verdict.reply]["score"]
    return score, sum(outcome["cost_usd"] or 0 for outcome in asked)


def report_savings(source, routes, folds):
    seen, difficulty, played = [], [], defaultdict(list)
    for fitted, held_out in folds:
        evidence = Evidence(fitted=fitted)
        for line in held_out:
            seen.append(line["outcomes"])
            for mode, preset, check in PLANS[source]:
                proposal = plan(line, routes, evidence, mode, preset, check)
                result = play(proposal.packages[0], line["outcomes"], check)
                played[mode, preset, check].append((*result, float(proposal.estimate_usd)))
            difficulty.append(proposal.difficulty)
    best = max((route.model for route in routes), key=lambda m: sum(o[m]["score"] for o in seen))
    accuracy = fmean(o[best]["score"] for o in seen)
    cost = fmean(o[best]["cost_usd"] or 0 for o in seen)
    print(f"{source}: {len(seen)} tasks, and {best} scores {accuracy:.1%}")
    for (mode, preset, check), results in played.items():
        scores, costs, estimates = zip(*results, strict=True)
        gains = [100 * (s - o[best]["score"]) for s, o in zip(scores, seen, strict=True)]
        print(
            f"  {mode:8}{preset:9}{'checked' if check else '':8}{fmean(gains):+5.1f} points "
            f"(SE {stdev(gains) / len(gains) ** 0.5:.1f}), {fmean(scores) / accuracy:6.1%} of it, "
            f"at {fmean(costs) / cost:5.1%} of the cost (estimated {fmean(estimates) / cost:.1%})"
        )
    failed = [1 - fmean(outcome["score"] for outcome in o.values()) for o in seen]
    print(f"  difficulty: Spearman {correlation(ranks(difficulty), ranks(failed)):.3f}")


def ranks(values):
    places = defaultdict(list)
    for place, value in enumerate(sorted(values)):
        places[value].append(place)
    return [fmean(places[value]) for value in values]


def report_apgr(routes, folds):
    """Send prompts to the strong model in order of how far the weak one should fall short."""
    weak, strong = sorted(routes, key=lambda route: route.price.output)
    found = []
    for fitted, held_out in folds:
        evidence = Evidence(fitted=fitted)
        for line in (line for line in held_out if line["category"].startswith("mmlu")):
            request = Request(messages=(Message("user", line["prompt"]),), route=weak.name)
            share = propose(request, routes, Constraints(), evidence).packages[0].choices[0].quality
            gap = line["outcomes"][strong.model]["score"] - line["outcomes"][weak.model]["score"]
            found.append((share or 0, gap))
    gaps = [gap for _, gap in sorted(found, key=lambda pair: pair[0])]
    print(f"MMLU: {len(gaps)} tasks, APGR {fmean(accumulate(gaps)) / sum(gaps):.3f}")


def main(folder, on_test):
    for source, models in json.loads((folder / "models.json").read_text()).items():
        routes = [
            Route(
                name=model,
                provider="recorded",
                model=model,
                price=Price(usd(rates["input_per_mtok"]), usd(rates["output_per_mtok"])),
            )
            for model, rates in models.items()
            if model not in UNKNOWN_COST
        ]
        folds = splits(folder, source, routes, on_test)
        if source in PLANS:
            report_savings(source, routes, folds)
        else:
            report_apgr(routes, folds)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--test" in sys.argv[2:])
