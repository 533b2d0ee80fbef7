"""How much trimming removes from recorded agent runs, what it keeps, and how fast it is.

    python -m tests.benchmarks.trimming [TRAJECTORIES.jsonl.gz] [--part tune|report|all]

A line of the file is {id, source, task, steps: [{tool, args, output, is_error}]}, and an id is
"source/task". Without a file, only the speed on made-up shapes is measured.
"""

import argparse
import gzip
import json
import re
from collections import Counter, defaultdict
from hashlib import sha256
from time import process_time

from botledger import Trimmer

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{5,}")


def part_of(run):
    """By task, so that two agents' runs of one task fall on the same side."""
    return ("tune", "report")[sha256(run["id"].split("/")[1].encode()).digest()[0] % 2]


def head_and_tail(chars):
    def trim(tool, args, output, failed):
        half = chars // 2
        return output if len(output) <= chars else f"{output[:half]}\n[cut]\n{output[-half:]}"

    return lambda task: trim


METHODS = {
    "Trimmer": lambda task: Trimmer(task).trim,
    "Head and tail, 4,000": head_and_tail(4000),
    "Head and tail, 2,000": head_and_tail(2000),
}


def identifiers(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return set().union(*map(identifiers, parts))
    return set(IDENTIFIER.findall(str(value or "")))


def measure(run, method):
    """Needed: what first appears in an output, and is in the arguments of the next three calls."""
    trim, steps, seen, sums = method(run["task"]), run["steps"], identifiers(run["task"]), Counter()
    for at, step in enumerate(steps):
        seen |= identifiers(step["args"])
        new = identifiers(step["output"]) - seen
        seen |= new
        needed = new & identifiers([later["args"] for later in steps[at + 1 : at + 4]])
        began = process_time()
        shown = trim(step["tool"], step["args"], step["output"], step["is_error"])
        sums.update(seconds=process_time() - began, returned=len(step["output"]), shown=len(shown))
        sums.update(needed=len(needed), kept=len(needed & identifiers(shown)))
    return sums


def quality(path, part):
    sources = defaultdict(list)
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for run in map(json.loads, lines):
            if part in ("all", part_of(run)):
                sources[run["source"]].append(run)
    print("| Source | Runs | Identifiers | Method | Removed | Kept | MB/s |\n" + "|---" * 7 + "|")
    for source, runs in sorted(sources.items()):
        for name, method in METHODS.items():
            s = sum((measure(run, method) for run in runs), Counter())
            speed = f"{s['returned'] / s['seconds'] / 1e6:.0f}" if name == "Trimmer" else ""
            shares = f"{1 - s['shown'] / s['returned']:.1%} | {s['kept'] / s['needed']:.1%}"
            print(f"| {source} | {len(runs)} | {s['needed']} | {name} | {shares} | {speed} |")


SHAPES = {
    "log": lambda n: f"2026-01-01 10:00:00 INFO worker {n} finished a job\n",
    "errors only": lambda n: f"ERROR: job {n} failed\n",
    "source": lambda n: f"def function_{n}(value):\n    return value + {n}\n\n",
    "tree": lambda n: f"./src/part{n}:\nmain.py\nhelpers.py\n\n",
    "paths": lambda n: f"./src/part{n // 9}/file{n}.py\n",
    "hits": lambda n: f"src/part{n // 9}.py:{n}:    return value\n",
    "table": lambda n: f"{n},name {n},12.50,stock\n",
    "JSON": lambda n: f'{{"id": {n}, "name": "item {n}", "price": 12.5}},',
    "JSON numbers": lambda n: "1.5,",
    "JSON lists": lambda n: "[[]],",
    "one line": lambda n: f"word{n} ",
    "one letter": lambda n: "a" * 50,
    "empty lines": lambda n: "\n" * 50,
    "short lines": lambda n: f"{n % 97}\n",
    "one word": lambda n: "error " * 8,
    "spaces": lambda n: " " * 50,
    "brackets": lambda n: "[" * 50,
    "Chinese": lambda n: f"第{n}行的内容没有什么特别之处。\n",
}


def speed():
    print("\n| Shape | MB/s at 1 MB | at 10 MB |\n|---|---|---|")
    for name, piece in SHAPES.items():
        rates = []
        for size in (10**6, 10**7):
            text = "".join(map(piece, range(size // len(piece(99_999).encode()))))
            text = f"[{text}0]" if name.startswith("JSON") else text
            began = process_time()
            Trimmer("Fix parse_date in HttpClient").trim("shell", "run", text)
            rates.append(f"{len(text.encode()) / (process_time() - began) / 1e6:.0f}")
        print(f"| {name} | {' | '.join(rates)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trajectories", nargs="?")
    parser.add_argument("--part", choices=("tune", "report", "all"), default="report")
    given = parser.parse_args()
    quality(given.trajectories, given.part) if given.trajectories else speed()
