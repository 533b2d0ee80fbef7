"""The files that a task is given in. "-" is standard input."""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from attrs import frozen

from botledger.adapters import files
from botledger.adapters.cli import signals
from botledger.domain import routing
from botledger.domain.errors import BadInput
from botledger.domain.request import Step
from botledger.domain.routing import Template

T = TypeVar("T")


@frozen
class Graph:
    steps: tuple[Step, ...]
    task: str | None = None
    criteria: tuple[str, ...] = ()


@frozen
class _Template:
    task: str
    criteria: tuple[str, ...] = ()


def is_piped() -> bool:
    return sys.stdin is not None and not sys.stdin.isatty()


def text(name: str) -> str:
    """Without the empty lines around it, which differ by editor and would change a key's input."""
    with signals.blocking():
        if name != "-":
            read = files.read_text(name)
        else:
            read = files.read_stream(sys.stdin.buffer, "Standard input") if sys.stdin else ""
    return read.rstrip().lstrip("\n")


def document(name: str) -> Any:
    """TOML if it is named so, else JSON."""
    is_toml = _is_toml(name)
    content = text(name)
    try:
        return tomllib.loads(content) if is_toml else json.loads(content, object_pairs_hook=_once)
    except ValueError as error:
        kind = "TOML" if is_toml else "JSON"
        raise BadInput(f"{name} is not valid {kind}: {error}. Correct it.") from None
    except RecursionError:
        raise BadInput(f"{name} is nested too deeply. Flatten it.") from None


def graph(name: str) -> Graph:
    data = document(name)
    data = {"steps": data} if isinstance(data, list) else data
    match data:
        case {"steps": []}:
            raise BadInput(f"{name} has no steps. Add one, with an id and a task.")
        case {"steps": list(steps)}:
            for step in steps:
                if isinstance(step, dict) and isinstance(step.get("after"), str):
                    step["after"] = [step["after"]]
    return structured(data, Graph, name)


def template(name: str) -> Template:
    """A built-in one, or a file of the kind that `botledger templates NAME` prints."""
    if not name.lower().endswith((".toml", ".json")):
        return routing.template(name)
    own = structured(document(name), _Template, name)
    return Template(name, name, own.task.strip(), own.criteria)


def _is_toml(name: str) -> bool:
    return Path(name).suffix.lower() == ".toml"


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r:.60} comes twice in one object")
        found[key] = value
    return found


def structured(data: object, cls: type[T], name: str) -> T:
    try:
        return files.structure(data, cls)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None
