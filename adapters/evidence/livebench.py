"""A LiveBench table: a CSV file with a model on each row, and a task's score in each column."""

import csv
import re
from collections.abc import Iterator, Mapping
from io import StringIO
from statistics import fmean

import msgspec

from botledger.adapters.files import read_text
from botledger.application.ports.evidence import File, Release
from botledger.domain.errors import BadInput
from botledger.domain.evidence.leaderboard import CATEGORIES, scale

MAX_BYTES = 4 * 2**20

_TASKS = {
    "reasoning": "theory_of_mind zebra_puzzle spatial logic_with_navigation",
    "coding": "code_generation code_completion",
    "agenticcoding": "javascript typescript python",
    "mathematics": "AMPS_Hard integrals_with_game math_comp olympiad",
    "dataanalysis": "consecutive_events tablejoin tablereformat",
    "language": "connections plot_unscrambling typos",
    "if": "paraphrase simplify story_generation summarize",
}
"""As of the releases of January and June 2026."""

_HEADER = re.compile(
    r'^ *"?model"? *([,;\t|])|([,;\t|]) *"?model"? *(?:\2|$)', re.IGNORECASE | re.MULTILINE
)


def read_livebench(table: File, categories: File | None = None) -> Release:
    """`categories` is the release's JSON file, needed only if it has tasks that are new."""
    category_of = _category_of(categories)
    rows = _rows(table)
    _, header = next(rows)
    columns = [_key(name) for name in header]
    for name, column in zip(header, columns, strict=True):
        if column and column != "model" and column not in category_of:
            raise BadInput(
                f"{table}: column {name!r:.60} is in no category. Give the categories file of "
                "that LiveBench release, or remove the column."
            )
    scores: dict[str, dict[str, float]] = {}
    skipped = []
    for number, row in rows:
        at = f"{table}, line {number}"
        if any(row[len(columns) :]):
            raise BadInput(f"{at} has {len(row)} cells, not {len(columns)}. Correct or remove it.")
        cells = dict(zip(columns, row, strict=False))
        model = cells.pop("model", "")
        if not model or model in scores:
            raise BadInput(f"{at}: model {model!r:.60} is empty or repeated. Remove the line.")
        if any(columns[len(row) :]):
            skipped.append(model)
        else:
            scores[model] = _by_category(cells, category_of, at)
    if not any(scores.values()):
        raise BadInput(f"{table} has no scores. Use a table_*.csv file from LiveBench.")
    return Release(scale(scores), tuple(skipped))


def _rows(table: File) -> Iterator[tuple[int, list[str]]]:
    """From the header on, which also shows the separator."""
    text = read_text(table, max_bytes=MAX_BYTES)
    if not (header := _HEADER.search(text)):
        raise BadInput(f"{table} has no model column. Use a table_*.csv file from LiveBench.")
    above = text.count("\n", 0, header.start())
    start = text.rfind("\n", 0, header.start()) + 1
    reader = csv.reader(
        StringIO(text[start:]), delimiter=header[1] or header[2], skipinitialspace=True
    )
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield above + reader.line_num, cells
    except csv.Error as error:
        raise BadInput(f"{table}, line {above + reader.line_num}: {error}. Correct it.") from None


def _by_category(
    cells: Mapping[str, str], category_of: Mapping[str, str], at: str
) -> dict[str, float]:
    found: dict[str, list[float]] = {}
    for task, cell in cells.items():
        if not (task and cell):
            continue
        try:
            score = float(cell.replace(",", "."))  # No score has thousands to separate.
        except ValueError:
            score = -1
        if not 0 <= score <= 100:
            raise BadInput(f"{at}: {task} must be empty or from 0 to 100, not {cell!r:.60}.")
        found.setdefault(category_of[task], []).append(score)
    return {category: fmean(scores) for category, scores in found.items()}


def _category_of(path: File | None) -> dict[str, str]:
    tasks = {category: names.split() for category, names in _TASKS.items()}
    if path is not None:
        try:
            text = read_text(path, max_bytes=MAX_BYTES)
            tasks = msgspec.json.decode(text, type=dict[str, list[str]])
        except msgspec.DecodeError as error:
            raise BadInput(f"{path}: {error}. It must list each category's tasks.") from None
        if set(map(_key, tasks)).isdisjoint(CATEGORIES["general"]):
            raise BadInput(f"{path} has none of LiveBench's categories, such as Coding.")
    return {_key(task): _key(category) for category, names in tasks.items() for task in names}


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
