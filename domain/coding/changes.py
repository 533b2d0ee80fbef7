"""Changes: what a task's agents did in its worktree, and what a person then did with that.

The paths and the patch are text, kept beside the log. The events hold only counts.
"""

from datetime import datetime
from typing import Literal, assert_never

import attrs
from attrs import frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.attempt import TOOL_ROUTE
from botledger.domain.errors import Refused, WrongState
from botledger.domain.task import Task

APPLY_ROUTE = f"{TOOL_ROUTE}apply"

State = Literal["pending", "applied", "discarded"]


class Conflict(Refused):
    """The changes no longer fit the checkout, so none of them was applied."""


@frozen
class File:
    path: str
    """From the root of the repository."""
    change: Literal["added", "modified", "deleted"]
    added: int | None
    """Lines. None for a binary file."""
    removed: int | None


@frozen
class Diff:
    root: str
    """The checkout that it is for."""
    files: tuple[File, ...]
    patch: bytes


@frozen
class Opened:
    """An agent is about to work in a new worktree."""

    number: int


@frozen
class Collected:
    diff: TextRef
    files: int


@frozen
class Applying:
    task: str
    """The task whose one Attempt writes to the checkout."""


@frozen
class Applied:
    actor: str | None


@frozen
class Discarded:
    actor: str | None


Event = Opened | Collected | Applying | Applied | Discarded


@frozen
class Changes:
    number: int
    state: State = "pending"
    collected: Collected | None = None
    applying: str | None = None


def worktree_name(id: str, changes: Changes) -> str:
    return f"{id}-{changes.number}"


def check_edited(changes: Changes | None, id: str) -> Changes:
    if changes is None:
        raise WrongState(f"Task {id} has made no run in edit mode, so it has no changes.")
    return changes


def open(changes: Changes | None, applier: Task | None) -> list[Event]:
    """A retry goes on in the same worktree. Once that is applied, it starts from the checkout."""
    if changes is None:
        return [Opened(1)]
    if changes.state == "discarded":
        raise WrongState("This task's changes were discarded. Run it again as a new task.")
    _check_not_applying(applier)
    return [Opened(changes.number + 1)] if changes.state == "applied" else []


def collect(changes: Changes, number: int, collected: Collected) -> list[Event]:
    return [collected] if (changes.state, changes.number) == ("pending", number) else []


def check_appliable(changes: Changes, id: str, owner: Task, applier: Task | None) -> None:
    _check_at_rest(id, owner, applier)
    if changes.state != "pending":
        raise WrongState(f"The changes of task {id} were already {changes.state}.")
    if not (changes.collected and changes.collected.files):
        raise WrongState(f"Task {id} changed no file, so there is nothing to apply.")


def begin_applying(
    changes: Changes, id: str, owner: Task, applier: Task | None, seen: Changes, by: str
) -> list[Event]:
    check_appliable(changes, id, owner, applier)
    if changes != seen:
        raise WrongState(f"The changes of task {id} have just been altered. Look at them again.")
    return [Applying(by)]


def applied(changes: Changes, actor: str | None) -> list[Event]:
    return [] if changes.state == "applied" else [Applied(actor)]


def discard(
    changes: Changes, id: str, owner: Task, applier: Task | None, actor: str | None
) -> list[Event]:
    _check_at_rest(id, owner, applier)
    return [Discarded(actor)] if changes.state == "pending" else []


def _check_at_rest(id: str, owner: Task, applier: Task | None) -> None:
    if owner.ended is None:
        raise WrongState(f"Task {id} is still {owner.status}. Wait for it, or cancel it first.")
    _check_not_applying(applier)


def _check_not_applying(applier: Task | None) -> None:
    if applier and applier.ended is None:
        raise WrongState("These changes are being applied at this moment. Wait for that to end.")


def evolve(changes: Changes, event: Event, at: datetime) -> Changes:
    match event:
        case Opened(number):
            return Changes(number)
        case Collected():
            return attrs.evolve(changes, collected=event)
        case Applying(task):
            return attrs.evolve(changes, applying=task)
        case Applied():
            return attrs.evolve(changes, state="applied")
        case Discarded():
            return attrs.evolve(changes, state="discarded")
        case _:
            assert_never(event)


CHANGES = Aggregate(
    "changes",
    Changes,
    evolve,
    {
        "changes.opened.v1": Opened,
        "changes.collected.v1": Collected,
        "changes.applying.v1": Applying,
        "changes.applied.v1": Applied,
        "changes.discarded.v1": Discarded,
    },
)
