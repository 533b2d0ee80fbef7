"""What a call costs here and in the peers: python tests/benchmarks/calls.py --peers PYTHON

It prints the tables of docs/benchmarks.md, which gives the method.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[2]
SUBJECTS = Path(__file__).with_name("subjects")
OURS = "botledger"
PEERS = {"litellm": "LiteLLM", "dbos": "DBOS", "langgraph": "LangGraph"}
LONG_ANSWER = " ".join(f"word{n}" for n in range(200))

ISOLATE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # Otherwise it looks for a .env file.
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
}

# Title, case, unit, and how many times better than the best peer botledger is meant to be.
COMPARED = [
    ("CPU ms a call, sequential", "call", "cpu_ms", 3),
    ("CPU ms a call, 64 at once", "crowd of calls", "cpu_ms", 5),
    ("Seconds to import and open", "open", "s", 8),
    ("Peak MB once open", "open", "mb", 3),
    ("Lifecycles a second, sequential", "lifecycle", "per_s", 3),
    ("Lifecycles a second, 64 at once", "crowd of lifecycles", "per_s", 15),
    ("Seconds to the first answer", "first call", "s", None),
    ("Peak MB after all the calls", "after calls", "mb", None),
    ("CPU ms a call, 44 KB prompt", "large call", "cpu_ms", None),
    ("CPU ms a stream of 200 chunks", "long stream", "cpu_ms", None),
    ("CPU ms a lifecycle, sequential", "lifecycle", "cpu_ms", None),
    ("CPU ms a lifecycle, 64 at once", "crowd of lifecycles", "cpu_ms", None),
]
ALONE = [
    ("CPU ms a call through `open_sync`", "sync call", "cpu_ms"),
    ("`submit`, worker and `wait` a second, sequential", "queued", "per_s"),
    ("`submit`, worker and `wait` a second, 64 at once", "crowd queued", "per_s"),
    ("Peak MB after 2,000 calls", "soak begun", "mb"),
    ("Peak MB after 20,000 calls", "soak ended", "mb"),
]


class Results:
    def __init__(self):
        self._rounds = defaultdict(lambda: defaultdict(list))

    def add(self, subject, figures):
        for name, values in figures.items():
            case, _, way = name.partition("/")
            who = ", ".join(filter(None, (PEERS.get(subject, subject), way)))
            for unit, value in values.items():
                self._rounds[case, unit][who].append(value)

    def of(self, case, unit):
        """Each subject's rounds, for each of its ways to do the work."""
        return dict(self._rounds[case, unit])


@contextmanager
def stand_in(*options):
    command = [sys.executable, "-m", "tests.support.standin", "--usage", "[1100, 20]", *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip() + "/v1"
        finally:
            server.terminate()


def run(subject, python, job, folder):
    """In a fresh process, with an empty folder and none of the user's environment."""
    with TemporaryDirectory(dir=folder) as home:
        done = subprocess.run(
            [python, SUBJECTS / f"with_{subject}.py", json.dumps(job)],
            cwd=home,
            env=ENVIRONMENT | {"HOME": home},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(f"{subject} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def collect(args):
    results = Results()
    pythons = {OURS: sys.executable} | (dict.fromkeys(PEERS, args.peers) if args.peers else {})
    with ExitStack() as stack:
        job = {
            "seconds": args.seconds,
            "quick_url": stack.enter_context(stand_in()),
            "slow_url": stack.enter_context(stand_in("--latency", "0.02")),
            "long_url": stack.enter_context(stand_in("--answer", LONG_ANSWER)),
        }
        for round in range(1, args.rounds + 1):
            for subject, python in pythons.items():
                print(f"Round {round}: {subject}", file=sys.stderr)
                results.add(subject, run(subject, python, job, args.folder))
        if not args.no_soak:
            results.add(OURS, run(OURS, sys.executable, job | {"seconds": 0}, args.folder))
    return results


def spread(rounds):
    low, middle, high = (
        f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        for value in (min(rounds), median(rounds), max(rounds))
    )
    return f"{middle} ({low} to {high})" if len(rounds) > 1 else middle


def compared(results, title, case, unit, target):
    peers = results.of(case, unit)
    ours = peers.pop(OURS)
    if not peers:
        return title, spread(ours), "", "", "", ""

    def lead(peer):
        ratio = median(ours) / median(peers[peer])
        return ratio if unit == "per_s" else 1 / ratio

    best = min(peers, key=lead)
    verdict = f"{target}x, {'met' if lead(best) >= target else '**missed**'}" if target else ""
    return title, spread(ours), spread(peers[best]), best, f"{lead(best):.1f}x", verdict


def print_table(head, rows):
    print()
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")


def can_isolate():
    try:
        return subprocess.run([*ISOLATE, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peers", type=os.path.abspath, help="a Python that has subjects/peers.txt installed"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each case of each round")
    parser.add_argument("--folder", help="for the stores, if temporary files are not on a disk")
    parser.add_argument("--no-soak", action="store_true", help="skip the 20,000 calls")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be above 0.")
    if not args.isolated and can_isolate():
        os.execvp(ISOLATE[0], [*ISOLATE, sys.executable, *sys.argv, "--isolated"])

    load = os.getloadavg()[0]
    results = collect(args)
    print(
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, "
        f"{os.cpu_count()} cores, load average {load:.1f} before the run, "
        f"{'loopback only' if args.isolated else 'network not isolated'}. "
        f"Medians of {args.rounds} rounds, with their ranges."
    )
    print_table(
        ("", OURS, "Best peer", "Which", "Lead", "Target"),
        [compared(results, *row) for row in COMPARED],
    )
    alone = [(title, results.of(case, unit).get(OURS)) for title, case, unit in ALONE]
    print_table(("", OURS), [(title, spread(rounds)) for title, rounds in alone if rounds])


if __name__ == "__main__":
    main()
