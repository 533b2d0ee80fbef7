"""The decision graph's file, and the reading that its actions do."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, Self

from attrs import field, frozen

from botledger.adapters import files
from botledger.adapters.tools.bounds import MAX_FILE_BYTES
from botledger.adapters.tools.fence import Fence, explained
from botledger.application.ports.tool import ToolContext, ToolError
from botledger.domain.errors import BadInput
from botledger.domain.files import text
from botledger.domain.trimming import graph
from botledger.domain.trimming.graph import Action, Guard, Rule, Search
from botledger.domain.trimming.output import Output

GRAPH_FILE = "graph.json"
MAX_GRAPH_BYTES = 2**20
MAX_GUARD_DEPTH = 8

_MAX_PROGRAM = 2000
"""RE2 takes at worst a step for each byte and instruction."""
_MAX_STEPS = 2 * 10**8


class DecisionGraph:
    """The rules of a JSON file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._protected: list[str] = []
        content = files.read_text(path, max_bytes=MAX_GRAPH_BYTES)
        try:
            self._rules = _rules(json.loads(content))
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{path} is not valid JSON: {error}.") from None

    def keeping_out_of(self, *paths: str | os.PathLike[str] | None) -> Self:
        """Even where they are inside a granted folder."""
        self._protected += (os.fspath(path) for path in paths if path)
        return self

    def answer(self, output: Output, folders: tuple[str, ...]) -> str | None:
        opened = partial(self._opened, ToolContext("The graph", "", folders))

        def exists(path: str) -> bool:
            try:
                with opened(path):
                    return True
            except ToolError:
                return False

        if (rule := graph.first_to_apply(self._rules, output, exists)) is None:
            return None
        parts = []
        for action in rule.then:
            with opened(graph.filled(action.path, output)) as file:
                parts.append(_act(action, file, output))
        return graph.answer(parts)

    @contextmanager
    def _opened(self, context: ToolContext, path: str) -> Iterator[BinaryIO]:
        fence = Fence(context, self._protected)
        real = fence.resolve(path)
        with explained(path), fence.folder(real.parent) as at, fence.open(at, real.name) as file:
            yield file


def in_home(home: Path) -> DecisionGraph | None:
    return DecisionGraph(home / GRAPH_FILE) if (home / GRAPH_FILE).exists() else None


def _act(action: Action, file: BinaryIO, output: Output) -> str:
    status = os.fstat(file.fileno())
    if action.act == "stat":
        changed = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
        return json.dumps({"bytes": status.st_size, "modified": changed})
    if status.st_size > MAX_FILE_BYTES:
        raise ToolError("The file is too large for a rule.")
    content = text.readable(file.read(MAX_FILE_BYTES))
    if action.act == "readJson":
        return graph.read_json(action, content)
    if action.act == "readFileSlice":
        return graph.read_slice(action, content)
    import re2

    pattern = graph.filled(action.pattern or "", output, re2.escape)
    _check_work(_compiled(pattern), content)
    return graph.grep(action, content, partial(_search, _compiled(pattern)))


# The file's own spelling


@frozen(kw_only=True)
class _Guard:
    exitCode: int | None = None  # noqa: N815
    fileExists: str | None = None  # noqa: N815
    regex: str | None = None
    minChars: int = 0  # noqa: N815
    jsonPath: str | None = None  # noqa: N815
    all: tuple[Any, ...] = ()
    any: tuple[Any, ...] = ()


@frozen(kw_only=True)
class _Match:
    tool: Any = None
    args: dict[str, Any] = field(factory=dict)


@frozen(kw_only=True)
class _Node:
    id: str
    match: _Match
    guard: Any = field(factory=dict)
    then: tuple[Any, ...]
    description: str = ""


def _rules(data: object) -> list[Rule]:
    nodes = data["nodes"] if isinstance(data, dict) and "nodes" in data else data
    listed = nodes if isinstance(nodes, list) else [nodes]
    return [_rule(node, f"nodes[{number}]") for number, node in enumerate(listed)]


def _rule(data: object, at: str) -> Rule:
    node = files.structure(data, _Node, at)
    if not node.then:
        raise BadInput(f"{at}.then is empty. Give it an action.")
    return Rule(
        id=node.id,
        tool=bool if node.match.tool is None else _test(node.match.tool, f"{at}.match.tool"),
        arguments={
            name: _test(wanted, files.child(f"{at}.match.args", name))
            for name, wanted in node.match.args.items()
        },
        guard=_guard(node.guard, f"{at}.guard", MAX_GUARD_DEPTH),
        then=tuple(_action(each, f"{at}.then[{n}]") for n, each in enumerate(node.then)),
    )


def _test(wanted: object, at: str) -> Search:
    if isinstance(wanted, dict):
        if list(wanted) != ["$re"] or not isinstance(wanted["$re"], str):
            raise BadInput(f'{at} must be a value, or {{"$re": "an expression"}}.')
        return _expression(wanted["$re"], at)
    return graph.as_text(wanted).__eq__


def _guard(data: object, at: str, depth: int) -> Guard:
    if not depth:
        raise BadInput(f"{at} is nested more than {MAX_GUARD_DEPTH} deep. Flatten it.")
    given = files.structure(data, _Guard, at)
    return Guard(
        exit_code=given.exitCode,
        file_exists=given.fileExists,
        regex=None if given.regex is None else _expression(given.regex, f"{at}.regex"),
        min_chars=given.minChars,
        json_path=given.jsonPath,
        all=tuple(_guard(g, f"{at}.all[{n}]", depth - 1) for n, g in enumerate(given.all)),
        any=tuple(_guard(g, f"{at}.any[{n}]", depth - 1) for n, g in enumerate(given.any)),
    )


def _action(data: object, at: str) -> Action:
    if isinstance(data, dict) and data.get("act") == "exec":
        raise BadInput(f"{at}: exec is refused. Use readJson, readFileSlice, grep or stat.")
    action = files.structure(data, Action, at)
    if any(n is not None and n < 1 for n in (action.limit, action.start, action.end)):
        raise BadInput(f"{at}: limit, start and end must be 1 or more.")
    if action.end and action.end < action.start:
        raise BadInput(f"{at}: end is before start. Swap them.")
    if action.act == "grep":
        if not action.pattern:
            raise BadInput(f"{at}.pattern is missing. Add it.")
        _expression(graph.filled(action.pattern, Output("", {}, "")), f"{at}.pattern")
    return action


def _expression(pattern: str, at: str) -> Search:
    try:
        return partial(_search, _compiled(pattern))
    except ValueError as error:
        raise BadInput(f"{at} is not a usable expression: {error}.") from None


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    import re2  # It never backtracks, so no expression takes exponential time.

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        expression = re2.compile(f"(?m){pattern}".encode(errors="replace"), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"{reason!r:.100}. RE2 has no lookaround or backreferences") from None
    if expression.programsize > _MAX_PROGRAM:
        raise ValueError("it is too complex. Shorten it")
    return expression


def _search(expression: Any, content: str) -> object:
    _check_work(expression, content)
    return expression.search(content.encode(errors="replace"))


def _check_work(expression: Any, content: str) -> None:
    if len(content) * expression.programsize > _MAX_STEPS:
        raise ToolError("The text is too long for so complex an expression.")
