"""Finding adapters by entry point. The built-in ones are found the same way."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from botledger.domain.errors import BadInput, suggest


def load(kind: str, name: str, *, also_known: tuple[str, ...] = (), otherwise: str = "") -> Any:
    """What the entry point `name`, or else `otherwise`, of the group "botledger.<kind>s" names."""
    group = _installed(kind)
    if name not in group.names and otherwise:
        name = otherwise
    if name not in group.names:
        raise BadInput(f"Unknown {kind} {name!r:.60}. {suggest(name, (*group.names, *also_known))}")
    try:
        return group[name].load()
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(
            f"The {kind} {name} cannot be loaded: {type(error).__name__}: {error}. Reinstall it."
        ) from error


@cache
def _installed(kind: str) -> EntryPoints:
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    return entry_points(group=f"botledger.{plural}")
