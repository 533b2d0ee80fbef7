"""What a person does with a task's changes: look at them, and apply or discard them."""

from contextlib import suppress
from functools import partial

import anyio
from anyio.to_thread import run_sync
from attrs import evolve, frozen

from botledger.application import family, recovery
from botledger.application.agents import editing
from botledger.application.agents.editing import Editing
from botledger.application.attempts import Attempts, Ending, Intent
from botledger.application.ids import new_id
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.running.run import Tenure
from botledger.application.settlement import settle
from botledger.domain import attempt, course, task
from botledger.domain.attempt import ATTEMPT
from botledger.domain.bill import FREE, UNBILLED
from botledger.domain.coding import changes
from botledger.domain.coding.changes import APPLY_ROUTE, CHANGES, Changes, Diff, File, State
from botledger.domain.errors import Refused, WrongState
from botledger.domain.money import ZERO
from botledger.domain.request import Terms
from botledger.domain.task import TASK, Created, Ended


@frozen(kw_only=True)
class TaskChanges:
    task: str
    state: State
    folder: str | None
    """The root of the checkout that they are for."""
    files: tuple[File, ...]
    patch: bytes | None
    """As `git apply` takes it. None, with no `files`, if it was erased or never stored."""
    worktree: str | None
    """Where the agent worked, while that is on this machine."""


class Review:
    def __init__(self, journal: Journal, attempts: Attempts, editing: Editing) -> None:
        self._journal = journal
        self._attempts = attempts
        self._editing = editing
        self._workspaces = editing.workspaces

    async def show(self, id: str) -> TaskChanges:
        return self._shown(*await self._look(id))

    async def apply(self, id: str, actor: str | None) -> TaskChanges:
        id, found, diff = await self._look(id)
        was_cut_off = await self._journal.read(partial(_check, id, found))
        if diff is None:
            raise WrongState(
                f"The diff of task {id} is not stored. Apply it on the machine that ran it."
            )
        left = await run_sync(self._workspaces.remainder, diff) if was_cut_off else diff
        if left:
            await run_sync(self._workspaces.fits, left)
        await self._write(id, found, left, actor)
        name = changes.worktree_name(id, found)
        with suppress(Refused):  # They are applied. The result shows a worktree that is left.
            await run_sync(partial(self._workspaces.tidy, name, keep_ignored=False))
        return self._shown(id, evolve(found, state="applied"), diff)

    async def discard(self, id: str, actor: str | None) -> TaskChanges:
        def record(session: Session) -> tuple[str, Changes, Diff | None]:
            recovery.recover(session)
            root = _submission(session, id)
            editing.discard(session, root, actor)
            return root, *editing.stored(session, root)

        root, found, diff = await self._journal.write(record)
        await self._editing.erase([root])
        return self._shown(root, found, diff)

    async def _look(self, id: str) -> tuple[str, Changes, Diff | None]:
        await self._journal.write_if_needed(recovery.recover)
        root = await self._journal.read(lambda session: _submission(session, id))
        found, diff = await self._journal.read(partial(editing.stored, id=root))
        if found.state == "pending":
            has_ended = await self._journal.read(lambda s: bool(s.load(TASK, root).ended))
            if fresh := await self._editing.collect(root, found, keep=has_ended):
                return root, await self._journal.read(lambda s: s.load(CHANGES, root)), fresh
        return root, found, diff

    async def _write(self, id: str, seen: Changes, diff: Diff | None, actor: str | None) -> None:
        """One Attempt, in a task of its own. With no diff, an earlier one proved to have landed."""
        tenure = Tenure(new_id())

        def begin(session: Session) -> None:
            owner, last = session.load(TASK, id), editing.applier(session, seen)
            session.execute(CHANGES, id, changes.begin_applying, id, owner, last, seen, tenure.id)
            terms = Terms(tenant=owner.terms.tenant, actor=actor, labels={"applies": id})
            made = Created(kind="apply", terms=terms, request=None, owner=session.owner)
            session.create(TASK, tenure.id, task.create, made)

        def end(session: Session, attempt_id: str) -> None:
            ended = course.ending(session.load(ATTEMPT, attempt_id))
            session.execute(TASK, tenure.id, task.end, tenure.owner or "", ended)
            if ended.outcome == "succeeded":
                session.execute(CHANGES, id, changes.applied, actor)
                if seen.applying:
                    _resolve(session, seen.applying, landed=diff is None)

        intent = Intent(task=tenure.id, route=APPLY_ROUTE, hold_usd=ZERO)
        try:
            async with self._attempts.attempt(
                intent, first=begin, admitted=tenure.begin, then=end
            ) as flight:
                try:
                    with anyio.CancelScope(shield=True):
                        if diff:
                            await run_sync(self._workspaces.apply, diff)
                        flight.ending = Ending("succeeded", None, FREE)
                except Refused:  # Its words name the task's files, so they are not kept here.
                    flight.ending = Ending("failed", "rejected", UNBILLED)
                    raise
        except BaseException as error:
            await tenure.give_up_after(error, self._journal)
            raise

    def _shown(self, id: str, found: Changes, diff: Diff | None) -> TaskChanges:
        is_empty = found.collected is None or not found.collected.files
        return TaskChanges(
            task=id,
            state=found.state,
            folder=diff.root if diff else None,
            files=diff.files if diff else (),
            patch=diff.patch if diff else b"" if is_empty else None,
            worktree=self._workspaces.place(changes.worktree_name(id, found)),
        )


def _submission(session: Session, id: str) -> str:
    """A team's packages share one worktree."""
    family.named(session, id)
    return task.root_of(id)


def _check(id: str, found: Changes, session: Session) -> bool:
    """Whether an earlier try may have written them, and died before it could say."""
    last = editing.applier(session, found)
    changes.check_appliable(found, id, session.load(TASK, id), last)
    return last is not None and last.state == "unknown"


def _resolve(session: Session, earlier: str, *, landed: bool) -> None:
    """The checkout has shown what became of an apply that was cut off."""
    ended = Ending("succeeded", None, FREE) if landed else Ending("failed", "error", FREE)
    for id in family.attempts(session, earlier):
        settle(session, id, attempt.end, attempt.Ended(ended.outcome, ended.cause, ended.bill))
    session.execute(TASK, earlier, task.resolve, Ended(ended.outcome, ended.cause))
