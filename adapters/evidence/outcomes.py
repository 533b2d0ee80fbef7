"""Recorded outcomes: JSON Lines, plain or gzipped, one task a line."""

import gzip
import os
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from hashlib import sha256
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any, TextIO

import msgspec
from attrs import evolve

from botledger.application.ports.evidence import Outcomes
from botledger.domain.effort.ladder import EFFORTS
from botledger.domain.errors import BadInput
from botledger.domain.evidence import Outcome, Row, answer
from botledger.domain.evidence.stock import MAX_OUTCOMES, MAX_ROWS
from botledger.domain.money import MAX_USD, usd
from botledger.domain.request import MAX_TIMEOUT_S, check_choice, check_name

MAX_LINE_CHARS = 16 * 2**20
MAX_CHARS = 2**30
MAX_LINES = MAX_ROWS
MAX_CATEGORIES = 1000

_GZIP_MAGIC = b"\x1f\x8b"
_Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**10)]


class _Outcome(msgspec.Struct):
    score: Annotated[float, msgspec.Meta(ge=0, le=1)] | bool | None
    cost_usd: Annotated[float, msgspec.Meta(ge=0, le=int(MAX_USD))] | None = None
    input_tokens: _Tokens | None = None
    output_tokens: _Tokens | None = None
    latency_ms: Annotated[float, msgspec.Meta(ge=0, le=MAX_TIMEOUT_S * 1000)] | None = None
    effort: str | None = None
    answer: Any = None


class _Line(msgspec.Struct):
    prompt: str
    outcomes: dict[str, msgspec.Raw]
    category: str | None = None
    id: Any = None


_LINE = msgspec.json.Decoder(_Line)
# Not strict: data frames write a count as 127.0 as soon as its column has a null.
_OUTCOME = msgspec.json.Decoder(_Outcome, strict=False)


def read_outcomes(path: str | os.PathLike[str], models: Collection[str]) -> Outcomes:
    """Read the whole file, or raise `BadInput` with the line and field of its first fault."""
    rows: list[Row] = []
    skipped = Counter[str]()
    kinds: set[str] = set()
    seen = Counter[str]()
    outcomes = 0
    for number, text in _lines(path):
        try:
            line = _LINE.decode(text)
            row = _row(line, models)
        except (msgspec.DecodeError, BadInput, RecursionError) as error:
            raise BadInput(f"{path}, line {number}: {_fault(error)}") from None
        skipped.update(model for model in line.outcomes if model not in models)
        outcomes += len(line.outcomes)
        if row:
            task = sha256(msgspec.json.encode((line.id, line.prompt, row.kind))).hexdigest()[:24]
            seen[task] += 1  # Within one file, a task that comes again is another trial of it.
            rows.append(evolve(row, key=f"{task}{seen[task]}"))
            kinds.add(row.kind)
        if outcomes > MAX_OUTCOMES:
            raise BadInput(f"{path} has over {MAX_OUTCOMES:,} outcomes. Import a sample.")
        if len(kinds) > MAX_CATEGORIES:
            raise BadInput(f"{path} has over {MAX_CATEGORIES:,} categories. Merge or omit them.")
    if not outcomes:
        raise BadInput(f"{path} has no outcomes. Each line needs a prompt and its outcomes.")
    return Outcomes(tuple(rows), dict(skipped))


def _lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    try:
        with Path(path).expanduser().open("rb") as file:
            packed = file.peek(2).startswith(_GZIP_MAGIC)
            with TextIOWrapper(
                gzip.GzipFile(fileobj=file) if packed else file, "utf-8-sig"
            ) as text:
                yield from _bounded(text, str(path))
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInput(f"{path} is a damaged or incomplete gzip file. Copy it again.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _bounded(text: TextIO, name: str) -> Iterator[tuple[int, str]]:
    size = 0
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARS + 1), ""), 1):
        size += len(line)
        if len(line) > MAX_LINE_CHARS:
            raise BadInput(
                f"{name}, line {number}: over {MAX_LINE_CHARS:,} characters. Shorten it."
            )
        if size > MAX_CHARS or number > MAX_LINES:
            raise BadInput(
                f"{name} has over {MAX_LINES:,} lines or {MAX_CHARS:,} characters. Import a sample."
            )
        if not line.isspace():
            yield number, line


def _row(line: _Line, models: Collection[str]) -> Row | None:
    if not line.prompt.strip():
        raise BadInput("prompt is empty. Give the task's text.")
    if category := (line.category or "").strip():
        check_name(category, "category")
    answers: dict[Hashable, int] = {}
    outcomes = []
    for model, raw in line.outcomes.items():
        try:
            given = _OUTCOME.decode(raw)
            if given.effort is not None:
                check_choice(given.effort, EFFORTS, "effort")
        except (msgspec.DecodeError, BadInput) as error:
            raise BadInput(f"outcome of {model!r:.60}: {_fault(error)}") from None
        if model in models:
            outcomes.append(_outcome(model, given, answers))
    if not outcomes:
        return None
    row = Row.of(line.prompt, outcomes, category)
    return evolve(row, features=tuple(map(sys.intern, row.features)))  # Rows share most words.


def _outcome(model: str, given: _Outcome, answers: dict[Hashable, int]) -> Outcome:
    said = None
    if given.answer is not None:
        is_text = isinstance(given.answer, str)
        said = answer(given.answer if is_text else msgspec.json.encode(given.answer).decode())
    return Outcome(
        model=sys.intern(model),
        effort=given.effort,
        score=None if given.score is None else float(given.score),
        input_tokens=given.input_tokens,
        output_tokens=given.output_tokens,
        latency_ms=given.latency_ms,
        cost_usd=None if given.cost_usd is None else usd(round(given.cost_usd, 12)),
        answer=None if said is None else answers.setdefault(said, len(answers)),
    )


def _fault(error: Exception) -> str:
    match error:
        case msgspec.ValidationError():
            return f"{str(error).replace('`$.', '`')}. Correct or remove the line."
        case msgspec.DecodeError() | RecursionError():
            return f"{error}. Each line must be one whole JSON object."
    return str(error)
