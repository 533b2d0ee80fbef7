"""What belongs to a task: its Attempts and, for a team plan, its packages."""

from botledger.application.log.session import Session
from botledger.domain.attempt import ATTEMPT, Attempt, attempt_id
from botledger.domain.errors import NotFound
from botledger.domain.plan import PLAN
from botledger.domain.task import TASK, Task, package_id


def named(session: Session, id: str) -> Task:
    """The task that a person or a program names."""
    found = session.find(TASK, id) if isinstance(id, str) and id.isprintable() else None
    if found is None:
        raise NotFound(f"No task has the id {id!r:.60}. `botledger tasks` lists them.")
    return found


def attempts(session: Session, id: str, *, this_round: bool = False) -> dict[str, Attempt]:
    task = session.load(TASK, id)
    numbers = range(task.round.first_attempt if this_round else 1, task.attempts + 1)
    ids = (attempt_id(id, number) for number in numbers)
    return {id: session.load(ATTEMPT, id) for id in ids}


def packages(session: Session, id: str) -> dict[str, Task]:
    """The tasks of those packages of a team plan that have been reached, by their ids."""
    plan = session.load(PLAN, id) if session.load(TASK, id).created.kind == "plan" else None
    if plan is None or plan.confirmed.mode != "team":
        return {}
    ids = (package_id(id, package.id) for package in plan.confirmed.packages)
    return {id: task for id in ids if (task := session.find(TASK, id))}


def with_descendants(session: Session, id: str) -> list[str]:
    """The task, and those that it delegated, however deep."""
    children = named(session, id).children
    return [id, *(each for child in children for each in with_descendants(session, child))]
