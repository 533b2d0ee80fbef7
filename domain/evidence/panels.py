"""Which rows go on each kind's panel."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from botledger.domain.evidence.rows import Outcome, Row
from botledger.domain.routing.panel import ABSENT, MIN_ROWS, SIZE_BITS, Panel, mark

ENOUGH_ROWS = 300
MAX_ROWS = 2000
PASS_MARK = 0.5
USUAL_SIZE = 4


def build_panel(own: Sequence[Row], others: Sequence[Row]) -> Panel:
    """A kind's own rows. A few would be memorised, so those are topped up from other kinds."""
    rows = spread([row for row in own if len(row.outcomes) > 1], MAX_ROWS)
    seen = Counter(model for row in rows for model in row.scores)
    models = {model for model, times in seen.items() if times > len(rows) / 10}
    if len(models) < 2:
        return Panel()
    if len(rows) < ENOUGH_ROWS:
        alike = [row for row in others if row.kind != own[0].kind and models <= row.scores.keys()]
        rows += spread(alike, ENOUGH_ROWS - len(rows))
    if len(rows) < MIN_ROWS:
        return Panel()
    marks = [{o.model: _mark(o) for o in row.outcomes} for row in rows]
    names = tuple(sorted(models))
    columns = tuple(bytes(row.get(name, ABSENT) for row in marks) for name in names)
    return Panel(names, columns, _sizes(rows))


def _sizes(rows: Sequence[Row]) -> bytes:
    """What each task cost the models, against what its kind usually does."""
    spent = [
        {(row.kind, o.model): size for o in row.outcomes if (size := _size(o))} for row in rows
    ]
    every = defaultdict[tuple[str, str], list[float]](list)
    for sizes in spent:
        for key, size in sizes.items():
            every[key].append(size)
    usual = {key: fmean(sizes) for key, sizes in every.items()}
    ratios = (fmean([size / usual[key] for key, size in sizes.items()] or [1]) for sizes in spent)
    return bytes(max(1, min(2**SIZE_BITS - 1, round(USUAL_SIZE * ratio))) for ratio in ratios)


def _size(outcome: Outcome) -> float:
    return float(outcome.cost_usd or outcome.output_tokens or 0)


def _mark(outcome: Outcome) -> int:
    if outcome.score is None:
        return ABSENT
    return mark(outcome.score >= PASS_MARK, outcome.answer)


def spread(rows: Sequence[Row], most: int) -> list[Row]:
    """At most so many rows, evenly spaced."""
    count = min(most, len(rows))
    return [rows[n * len(rows) // count] for n in range(count)]
