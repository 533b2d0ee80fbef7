"""Write the built-in table of qualities again, from LiveBench's releases, oldest first.

python tests/benchmarks/livebench_scores.py TABLE.csv...

Save what it prints as domain/evidence/livebench_scores.py.
"""

import sys
from pathlib import Path

from botledger.adapters.evidence import read_livebench
from botledger.domain.evidence.leaderboard import CATEGORIES

OPENING = '''"""Qualities derived from LiveBench (livebench.ai), and like it under CC BY-SA 4.0.

Releases: {releases}. Changed: scores are averaged by category, then rescaled by
`leaderboard.scale`. Written by tests/benchmarks/livebench_scores.py.

Columns: {columns}.
"""

SCORES = """\\'''


def main(tables):
    entries = {}
    for table in tables:
        entries |= read_livebench(table).entries
    releases = ", ".join(Path(t).stem.removeprefix("table_").replace("_", "-") for t in tables)
    print(OPENING.format(releases=releases, columns=", ".join(CATEGORIES)))
    for name, qualities in sorted(entries.items()):
        print(f"{name:50}", *(f"{qualities[category]:.3f}" for category in CATEGORIES))
    print('"""')


if __name__ == "__main__":
    main(sys.argv[1:])
