"""How the packages of a team plan add up to one task."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from botledger.domain.proposal import Package
from botledger.domain.request import Request
from botledger.domain.task import Ended, Task


def sinks(packages: Sequence[Package]) -> list[str]:
    """The packages that no other depends on. Their answers are the plan's answer."""
    needed = {id for package in packages for id in package.after}
    return [package.id for package in packages if package.id not in needed]


def join(answers: Mapping[str, str]) -> str:
    if len(answers) == 1:
        return next(iter(answers.values()))
    return "\n\n".join(f"## {id}\n\n{answer}" for id, answer in answers.items())


def may_start(request: Request, states: Iterable[str]) -> bool:
    """A writer whose outcome is unknown may still be writing, so no other joins it."""
    return not (request.edit and "unknown" in states)


def ending(parts: Collection[Task]) -> Ended | None:
    """None while a package is still to run. The answer is for the caller to add."""
    states = {part.state for part in parts}
    if "unknown" in states:
        return Ended("unknown", "package")
    if any(part.ended is None for part in parts):
        return None
    if states == {"succeeded"}:
        return Ended("succeeded")
    return Ended("cancelled", "stopped") if "cancelled" in states else Ended("failed", "package")
