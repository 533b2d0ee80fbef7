"""What edit mode adds to a run: python -m tests.benchmarks.worktrees"""

import tempfile
import time
from pathlib import Path

from botledger.adapters.git import Worktrees
from tests.support.agents import put, repository


def measure(count):
    with tempfile.TemporaryDirectory() as scratch:
        files = {f"d{n // 50}/f{n}.py": f"x = {n}\n" * 400 for n in range(count)}
        repo, trees = repository(Path(scratch, "repo"), files), Worktrees(Path(scratch, "home"))
        began = time.perf_counter()
        tree = Path(trees.open("task-1", str(repo), None))
        made = time.perf_counter()
        put(tree, dict.fromkeys(list(files)[:10], "changed\n"))
        diff = trees.collect("task-1")
        collected = time.perf_counter()
        trees.apply(diff)
        return made - began, collected - made, time.perf_counter() - collected


if __name__ == "__main__":
    for count in (100, 1000, 10_000):
        make, collect, apply = measure(count)
        print(f"{count:>6} files: make {make:.2f} s, collect {collect:.2f} s, apply {apply:.2f} s")
