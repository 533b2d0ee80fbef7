"""Goal: a group's longer work, in stages that pass one after another.

The words are an `Outline`, which is erasable text. The events hold its shape, and refer to each
report, piece of evidence and reason. A stage that has passed never changes again.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, assert_never

import attrs
from attrs import field, frozen

from botledger.domain.aggregate import Aggregate, TextRef
from botledger.domain.errors import BadInput, WrongState

MAX_STAGES = 20
MAX_TASKS = 12
MAX_CHARS = 20_000
"""Of an outline, which is in every prompt of the group, and of each remark."""

State = Literal["draft", "active", "paused", "complete", "stopped"]
Move = Literal["start", "pause", "resume", "stop"]

_MOVES: dict[Move, tuple[tuple[State, ...], State]] = {
    "start": (("draft",), "active"),
    "pause": (("active",), "paused"),
    "resume": (("paused",), "active"),
    "stop": (("draft", "active", "paused"), "stopped"),
}


@frozen
class Stage:
    title: str
    tasks: tuple[str, ...]
    criteria: tuple[str, ...]


@frozen
class Outline:
    title: str
    stages: tuple[Stage, ...]

    def __attrs_post_init__(self) -> None:
        check_words(self.title, "A goal's title")
        if not 1 <= len(self.stages) <= MAX_STAGES:
            raise BadInput(f"A goal has 1 to {MAX_STAGES} stages, not {len(self.stages)}.")
        for number, stage in enumerate(self.stages, 1):
            check_words(stage.title, f"The title of stage {number}")
            for what, texts in (("tasks", stage.tasks), ("criteria", stage.criteria)):
                if not 1 <= len(texts) <= MAX_TASKS:
                    raise BadInput(
                        f"Stage {number} must have 1 to {MAX_TASKS} {what}, not {len(texts)}."
                    )
                for text in texts:
                    check_words(text, f"Each of the {what} of stage {number}")
        check_words(str(self), "The whole goal")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(stage.tasks) for stage in self.stages)

    def __str__(self) -> str:
        lines = [self.title]
        for number, stage in enumerate(self.stages, 1):
            lines.append(f"Stage {number}: {stage.title}")
            lines += (f"  Task {n}: {task}" for n, task in enumerate(stage.tasks, 1))
            lines += (f"  Passes if: {criterion}" for criterion in stage.criteria)
        return "\n".join(lines)


@frozen
class Remark:
    """A report, evidence or a reason, as it was posted to the group."""

    owner: str
    message: TextRef
    actor: str | None


@frozen
class Drafted:
    outline: TextRef
    shape: tuple[int, ...]
    """How many tasks each stage has."""
    actor: str | None


@frozen
class Moved:
    state: State
    actor: str | None


@frozen
class Reported:
    stage: int
    task: int
    report: Remark


@frozen
class Passed:
    stage: int
    evidence: Remark


@frozen
class SentBack:
    stage: int
    tasks: tuple[int, ...]
    reason: Remark


@frozen
class Revised:
    outline: TextRef
    shape: tuple[int, ...]
    keeps_reports: bool
    reason: Remark


Event = Drafted | Moved | Reported | Passed | SentBack | Revised


@frozen
class Progress:
    reports: dict[int, Remark] = field(factory=dict)
    """By the task's number, from 1."""
    reworks: int = 0
    last_rework: Remark | None = None
    evidence: Remark | None = None


@frozen
class Goal:
    outline: TextRef
    shape: tuple[int, ...]
    state: State = "draft"
    passed: tuple[Progress, ...] = ()
    current: Progress = Progress()
    last_revision: Remark | None = None

    @property
    def stage(self) -> int:
        """The number of the first stage that has not passed."""
        return len(self.passed) + 1

    @property
    def open_tasks(self) -> list[int]:
        count = self.shape[self.stage - 1] if self.stage <= len(self.shape) else 0
        return [task for task in range(1, count + 1) if task not in self.current.reports]

    @property
    def standing(self) -> str:
        if self.state != "active":
            return f"The goal is {'a draft' if self.state == 'draft' else self.state}."
        left = f"Open tasks: {listed(self.open_tasks)}." if self.open_tasks else "All are reported."
        return f"The goal is at stage {self.stage} of {len(self.shape)}. {left}"


def text_owner(group: str) -> str:
    return f"goal-{group}"


def listed(tasks: Sequence[int]) -> str:
    return ", ".join(map(str, tasks))


def check_words(text: object, what: str) -> None:
    if not isinstance(text, str) or not text.strip():
        raise BadInput(f"{what} is needed, as text that is not empty.")
    if len(text) > MAX_CHARS:
        raise BadInput(f"{what} has {len(text):,} characters. Shorten it to {MAX_CHARS:,}.")


def check_over(goal: Goal | None) -> None:
    if goal and goal.state in ("active", "paused"):
        raise WrongState(f"The group's goal is still {goal.state}. Stop it first.")


def draft(goal: Goal | None, drafted: Drafted) -> list[Event]:
    check_over(goal)
    return [drafted]


def move(goal: Goal, how: Move, actor: str | None) -> list[Event]:
    origins, state = _MOVES[how]
    if goal.state == state:
        return []
    if goal.state not in origins:
        raise WrongState(f"The goal is {goal.state}. Only one that is {origins[-1]} can {how}.")
    return [Moved(state, actor)]


def report(goal: Goal, stage: int, task: int, remark: Remark) -> list[Event]:
    _check_current(goal, stage, [task])
    return [Reported(stage, task, remark)]


def pass_stage(goal: Goal, stage: int, evidence: Remark) -> list[Event]:
    _check_current(goal, stage, [])
    if goal.open_tasks:
        raise WrongState(f"Stage {stage} cannot pass before task {goal.open_tasks[0]} is reported.")
    return [Passed(stage, evidence)]


def send_back(goal: Goal, stage: int, tasks: Sequence[int], reason: Remark) -> list[Event]:
    """With no task named, all that are reported."""
    _check_current(goal, stage, tasks)
    if not goal.current.reports or any(task in goal.open_tasks for task in tasks):
        raise WrongState(f"Only a reported task can be sent back. {goal.standing}")
    return [SentBack(stage, tuple(sorted({*(tasks or goal.current.reports)})), reason)]


def revise(goal: Goal, old: Outline | None, new: Outline, ref: TextRef, why: Remark) -> list[Event]:
    if goal.state not in ("active", "paused") or old is None:
        raise WrongState("Only a goal that is under way can be revised. Draft a new one.")
    done = len(goal.passed)
    if new.stages[:done] != old.stages[:done] or len(new.stages) == done:
        raise BadInput(
            f"Stage {done} has passed. Keep the goal word for word that far, and go on from there."
        )
    return [Revised(ref, new.shape, new.stages[done].tasks == old.stages[done].tasks, why)]


def _check_current(goal: Goal, stage: int, tasks: Sequence[int]) -> None:
    if goal.state != "active":
        raise WrongState(f"{goal.standing} Only an active one takes work.")
    if type(stage) is not int or stage != goal.stage:
        raise WrongState(f"Stage {stage!r:.20} is not the current one. {goal.standing}")
    count = goal.shape[stage - 1]
    for task in tasks:
        if type(task) is not int or not 1 <= task <= count:
            raise BadInput(f"Stage {stage} has tasks 1 to {count}, and no task {task!r:.20}.")


def evolve(goal: Goal, event: Event, at: datetime) -> Goal:
    match event:
        case Drafted(outline, shape):
            return Goal(outline, shape)
        case Moved(state):
            return attrs.evolve(goal, state=state)
        case Reported(_, task, remark):
            reports = {**goal.current.reports, task: remark}
            return attrs.evolve(goal, current=attrs.evolve(goal.current, reports=reports))
        case Passed(stage, evidence):
            passed = (*goal.passed, attrs.evolve(goal.current, evidence=evidence))
            state = "complete" if stage == len(goal.shape) else "active"
            return attrs.evolve(goal, state=state, passed=passed, current=Progress())
        case SentBack(_, tasks, reason):
            kept = {task: each for task, each in goal.current.reports.items() if task not in tasks}
            return attrs.evolve(goal, current=Progress(kept, goal.current.reworks + 1, reason))
        case Revised(outline, shape, keeps_reports, reason):
            current = goal.current if keeps_reports else Progress()
            return Goal(outline, shape, goal.state, goal.passed, current, reason)
        case _:
            assert_never(event)


GOAL = Aggregate(
    "goal",
    Goal,
    evolve,
    {
        "goal.drafted.v1": Drafted,
        "goal.moved.v1": Moved,
        "goal.reported.v1": Reported,
        "goal.passed.v1": Passed,
        "goal.sent-back.v1": SentBack,
        "goal.revised.v1": Revised,
    },
)
