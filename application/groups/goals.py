"""Changing a group's goal, for its owner and for its members. Every step is posted to the group."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from botledger.application import intake
from botledger.application.log.session import Session
from botledger.domain.bots import goal, group
from botledger.domain.bots.goal import GOAL, Drafted, Goal, Outline, Remark, Stage
from botledger.domain.bots.group import GROUP, Group, Posted
from botledger.domain.errors import BadInput, NotFound
from botledger.domain.request import Message

Stages = Sequence[Stage | Mapping[str, Any]]


@frozen
class Author:
    """Who takes a step, and whose text its words become."""

    group: str
    owner: str
    actor: str | None
    bot: str | None = None

    @staticmethod
    def person(found: Group, actor: str | None) -> "Author":
        return Author(found.id, goal.text_owner(found.id), actor)

    def remark(self, session: Session, heading: str, words: str, what: str) -> Remark:
        goal.check_words(words, what)
        ref = session.keep(self.owner, Message("user", f"{heading}: {words}"))
        session.execute(GROUP, self.group, group.post, Posted(self.owner, ref, self.bot, True))
        return Remark(self.owner, ref, self.actor)


def of(session: Session, found: Group) -> Goal:
    if held := session.find(GOAL, found.id):
        return held
    raise NotFound(f"Group {found.name} has no goal. Draft one with `botledger goal draft`.")


def outline_of(session: Session, id: str, held: Goal) -> Outline | None:
    return session.text(goal.text_owner(id), held.outline, Outline)


def read(title: str, stages: Stages) -> Outline:
    return Outline(title, tuple(map(_stage, intake.listed({"stages": stages}, "stages"))))


def draft(session: Session, found: Group, outline: Outline, actor: str | None) -> None:
    drafted = Drafted(_keep(session, found, outline), outline.shape, actor)
    session.execute(GOAL, found.id, goal.draft, drafted)


def revise(session: Session, found: Group, by: Author, new: Outline, reason: str) -> None:
    old = outline_of(session, found.id, of(session, found))
    why = by.remark(session, "The goal is revised", reason, "A reason")
    session.execute(GOAL, found.id, goal.revise, old, new, _keep(session, found, new), why)


def report(session: Session, by: Author, stage: int, task: int, result: str) -> Goal:
    remark = by.remark(session, f"Task {task} of stage {stage} is done", result, "A result")
    return session.execute(GOAL, by.group, goal.report, stage, task, remark)


def pass_stage(session: Session, by: Author, stage: int, evidence: str) -> Goal:
    remark = by.remark(session, f"Stage {stage} has passed", evidence, "Evidence")
    return session.execute(GOAL, by.group, goal.pass_stage, stage, remark)


def rework(session: Session, by: Author, stage: int, tasks: Sequence[int], reason: str) -> Goal:
    which = f"Task {goal.listed(tasks)} of stage" if tasks else "Stage"
    remark = by.remark(session, f"{which} {stage} needs rework", reason, "A reason")
    return session.execute(GOAL, by.group, goal.send_back, stage, tasks, remark)


def _keep(session: Session, found: Group, outline: Outline) -> str:
    for stage in outline.stages:
        for task in stage.tasks:
            group.addressed(found, task)
    return session.keep(goal.text_owner(found.id), outline)


def _stage(stage: object) -> Stage:
    match stage:
        case Stage(title, [*tasks], [*criteria]):
            return Stage(title, tuple(tasks), tuple(criteria))
        case {"title": title, "tasks": tasks, "criteria": criteria, **rest} if not rest:
            return _stage(Stage(title, tasks, criteria))
    raise BadInput('Each stage must be like {"title": "...", "tasks": [...], "criteria": [...]}.')
