"""A group, its posts and its goal, as a caller sees them."""

from collections import deque
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile
from typing import Literal

from attrs import frozen

from botledger.application import history, results
from botledger.application.groups import goals
from botledger.application.log import chain, codec
from botledger.application.log.session import Session
from botledger.application.results import Receipt, Result
from botledger.domain.bots import goal
from botledger.domain.bots.goal import GOAL, Progress, Remark
from botledger.domain.bots.group import GROUP, MAX_WAKES, Group, Pause, Posted, Rules
from botledger.domain.errors import BadInput
from botledger.domain.money import ZERO, Usd
from botledger.domain.request import Message
from botledger.domain.task import TASK

State = Literal["idle", "talking", "waiting", "paused"]

_NEWEST = 2**62
_PAGE = 100
_PAUSES: dict[Pause, str] = {
    "owner": "Its owner paused it.",
    "stopped": "It was stopped on request.",
    "disabled": "The next to speak, {next}, is disabled. Enable it or remove it.",
    "relays": "The word was passed on {round.relays} times with no work done.",
    "turns": "It took {round.turns} turns, the most for one round.",
    "stuck": f"The administrator was woken {MAX_WAKES} times, and the goal did not move.",
    "goal": "Its goal was paused or stopped.",
}


@frozen(kw_only=True)
class GroupStatus:
    name: str
    tenant: str | None
    rules: Rules
    state: State
    why: str | None
    """Why it waits or is paused, as a sentence."""
    turn: str | None
    """The task that has the floor."""
    queue: tuple[str, ...]
    round: str | None
    """The first task of the latest round. Cancelling it stops the round."""
    goal: goal.State | None


@frozen
class Answer:
    bot: str
    task: str
    text: str


@frozen(kw_only=True)
class Round:
    """All that followed from one post, or from one other act of a person."""

    group: GroupStatus
    task: Result | None
    """Its first turn, which has the others as `delegated`. None if no turn was called for."""
    answers: tuple[Answer, ...]

    @property
    def receipts(self) -> tuple[Receipt, ...]:
        return self.task.receipts if self.task else ()

    @property
    def cost_usd(self) -> Usd | None:
        return self.task.cost_usd if self.task else ZERO


@frozen(kw_only=True)
class Post:
    number: int
    """Pass it as `before` or `after` to read on."""
    at: datetime
    by: str | None
    """None: a person."""
    task: str | None
    text: str


@frozen
class TaskStatus:
    text: str | None
    report: str | None
    by: str | None


@frozen(kw_only=True)
class StageStatus:
    title: str | None
    state: Literal["pending", "current", "passed"]
    tasks: tuple[TaskStatus, ...]
    criteria: tuple[str, ...]
    reworks: int
    last_rework: str | None
    evidence: str | None


@frozen(kw_only=True)
class GoalStatus:
    """Text that was erased is None."""

    title: str | None
    state: goal.State
    stages: tuple[StageStatus, ...]
    last_revision: str | None


def status(session: Session, found: Group) -> GroupStatus:
    (state, why), held = _standing(session, found), session.find(GOAL, found.id)
    return GroupStatus(
        name=found.name,
        tenant=found.tenant,
        rules=found.rules,
        state=state,
        why=why,
        turn=found.floor.task if found.floor else None,
        queue=tuple(each.member for each in found.queue),
        round=found.round.root,
        goal=held.state if held else None,
    )


def _standing(session: Session, found: Group) -> tuple[State, str | None]:
    following = found.queue[0].member if found.queue else found.chair
    why = found.paused and _PAUSES[found.paused].format(round=found.round, next=following)
    if found.floor is None:
        return ("paused", why) if why else ("idle", None)
    turn = results.load(session, found.floor.task)
    if turn.ended_at:
        whose = f"The turn of {found.floor.called.member}, {turn.id}, ended as {turn.state}."
        remedy = "Retry or reconcile it, then resume." if turn.state == "unknown" else ""
        return "paused", f"{whose} {turn.error or 'It left no answer.'} {remedy}".strip()
    return ("waiting", turn.error) if turn.state == "waiting" else ("talking", why)


def round_of(session: Session, found: Group, root: str | None) -> Round:
    first = results.load(session, root) if root else None
    turns = (
        (each, session.load(TASK, each.id)) for each in ((first, *first.delegated) if first else ())
    )
    answers = tuple(
        Answer(task.terms.bot or "", each.id, each.answer)
        for each, task in turns
        if each.answer and each.state == "succeeded" and not task.created.parent
    )
    return Round(group=status(session, found), task=first, answers=answers)


def posts(
    session: Session, found: Group, limit: int, before: int | None, after: int | None
) -> tuple[Post, ...]:
    if type(limit) is not int or not 1 <= limit <= history.MAX_PAGE:
        raise BadInput(f"limit must be from 1 to {history.MAX_PAGE}, not {limit!r}.")
    for number in (before, after):
        if number is not None and (type(number) is not int or not 0 <= number <= _NEWEST):
            raise BadInput(f"before and after take the number of a post, not {number!r:.60}.")
    newest = _backwards(session, found, before or _NEWEST)
    if after is None:
        return tuple(islice(newest, limit))[::-1]
    return tuple(deque(takewhile(lambda post: post.number > after, newest), limit))[::-1]


def _backwards(session: Session, found: Group, before: int) -> Iterator[Post]:
    while records := session.reader.stream(GROUP.stream(found.id), before, _PAGE):
        before = records[0].version
        for record in reversed(records):
            match codec.decode_event(record.name, record.payload):
                case Posted(owner, ref, by) if message := session.text(owner, ref, Message):
                    task = None if owner == goal.text_owner(found.id) else owner
                    at = chain.from_micros(record.at)
                    yield Post(number=record.version, at=at, by=by, task=task, text=message.text)


def goal_status(session: Session, found: Group) -> GoalStatus:
    held = goals.of(session, found)
    outline = goals.outline_of(session, found.id, held)

    def words(remark: Remark | None) -> str | None:
        message = session.text(remark.owner, remark.message, Message) if remark else None
        return message.text.partition(": ")[2] if message else None

    def stage(at: int, progress: Progress) -> StageStatus:
        written = outline.stages[at] if outline else None
        reports = (progress.reports.get(task + 1) for task in range(held.shape[at]))
        is_current = at + 1 == held.stage and held.state != "draft"
        return StageStatus(
            title=written.title if written else None,
            state="passed" if progress.evidence else "current" if is_current else "pending",
            tasks=tuple(
                TaskStatus(written.tasks[n] if written else None, words(r), r.actor if r else None)
                for n, r in enumerate(reports)
            ),
            criteria=written.criteria if written else (),
            reworks=progress.reworks,
            last_rework=words(progress.last_rework),
            evidence=words(progress.evidence),
        )

    reached = dict(enumerate((*held.passed, held.current)))
    return GoalStatus(
        title=outline.title if outline else None,
        state=held.state,
        stages=tuple(stage(at, reached.get(at) or Progress()) for at in range(len(held.shape))),
        last_revision=words(held.last_revision),
    )
