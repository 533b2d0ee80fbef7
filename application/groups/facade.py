"""`ledger.groups`. It reads arguments and hands them on; the rules are all elsewhere."""

from collections.abc import Callable, Sequence
from typing import TypedDict, TypeVar, Unpack

import anyio

from botledger.application import intake, recovery, submissions
from botledger.application.audit import forgetting
from botledger.application.bots.chatting import Chatting
from botledger.application.groups import floor, goals, reading, roster
from botledger.application.groups.goals import Author, Stages
from botledger.application.groups.reading import GoalStatus, GroupStatus, Post, Round
from botledger.application.groups.roster import GroupOptions
from botledger.application.ids import new_id
from botledger.application.intake import TurnOptions
from botledger.application.log import views
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.clock import Clock
from botledger.application.routes import Routes
from botledger.application.running.run import OnProgress
from botledger.application.submissions import Duplicate
from botledger.domain.bots import goal, group
from botledger.domain.bots.goal import GOAL, Move
from botledger.domain.bots.group import GROUP, Group
from botledger.domain.errors import BadInput
from botledger.domain.request import Message, Request, Terms

T = TypeVar("T")
_Step = Callable[[Session, Group, Author], object]


class _Following(TypedDict, total=False):
    background: bool
    """Leave the turns to a worker."""
    on_progress: OnProgress | None


class RoundOptions(TurnOptions, _Following, total=False):
    """The terms cover the whole round. With none but `actor`, those of the last round go on."""


class Groups:
    def __init__(self, journal: Journal, routes: Routes, chatting: Chatting, clock: Clock) -> None:
        self._journal = journal
        self._routes = routes
        self._chatting = chatting
        self._clock = clock

    # Groups

    async def create(
        self,
        name: str,
        members: Sequence[str],
        *,
        tenant: str | None = None,
        **options: Unpack[GroupOptions],
    ) -> GroupStatus:
        """The first member is the administrator, unless `admins` says otherwise."""
        wanted = {"members": members, **options}
        return await self._journal.write(
            lambda s: reading.status(s, roster.form(s, name, tenant, wanted))
        )

    async def update(
        self, name: str, members: Sequence[str] | None = None, **options: Unpack[GroupOptions]
    ) -> GroupStatus:
        wanted = {**options, **({} if members is None else {"members": members})}
        return await self._journal.write(
            lambda s: reading.status(s, roster.change(s, roster.named(s, name), wanted))
        )

    async def show(self, name: str) -> GroupStatus:
        return await self._look(name, reading.status)

    async def all(self) -> tuple[GroupStatus, ...]:
        return await self._journal.read(
            lambda s: tuple(reading.status(s, s.load(GROUP, id)) for id, _ in s.scan(views.GROUPS))
        )

    async def post(
        self, name: str, message: str, *, key: str | None = None, **options: Unpack[RoundOptions]
    ) -> Round:
        """It returns once the group has nothing more to say, is paused, or waits for something."""
        table, terms, id = await self._routes.table(), await self._terms(options), new_id()
        request = table.clean(Request(messages=(Message("user", message),)))

        def job(session: Session) -> None:
            recovery.recover(session)
            digest = submissions.key_digest(roster.named(session, name).tenant, key)
            floor.post(session, id, name, request, terms, digest)

        try:
            await self._journal.write(job)
        except Duplicate as duplicate:
            id = duplicate.id
        return await self._follow(name, id, options)

    async def posts(
        self, name: str, *, limit: int = 50, before: int | None = None, after: int | None = None
    ) -> tuple[Post, ...]:
        """Oldest first: the last ones, or the first that follow the post `after`."""
        return await self._look(name, lambda s, g: reading.posts(s, g, limit, before, after))

    async def round(self, name: str) -> Round:
        """The latest, as far as it has come."""
        return await self._look(name, lambda s, found: reading.round_of(s, found, found.round.root))

    async def pause(self, name: str, *, actor: str | None = None) -> GroupStatus:
        """The turn that has the floor goes on to its end. No other begins until `resume`."""
        who = intake.actor(actor)

        def job(session: Session) -> GroupStatus:
            id = roster.named(session, name).id
            return reading.status(session, session.execute(GROUP, id, group.pause, "owner", who))

        return await self._journal.write(job)

    async def resume(self, name: str, **options: Unpack[RoundOptions]) -> Round:
        """Go on from a pause. A member whose turn failed, or was cancelled, is given a new one."""
        return await self._go_on(
            name, options, lambda s, found, by: s.execute(GROUP, found.id, group.resume, by.actor)
        )

    # Goals

    async def draft_goal(
        self, name: str, title: str, stages: Stages, *, actor: str | None = None
    ) -> GoalStatus:
        """It takes the place of a draft, or of a goal that is over. Nothing is called."""
        outline = (await self._routes.table()).clean(goals.read(title, stages))
        return await self._change(
            name, actor, lambda s, found, by: goals.draft(s, found, outline, by.actor)
        )

    async def goal(self, name: str) -> GoalStatus:
        return await self._look(name, reading.goal_status)

    async def start_goal(self, name: str, **options: Unpack[RoundOptions]) -> Round:
        return await self._go_on(name, options, _moving("start"))

    async def resume_goal(self, name: str, **options: Unpack[RoundOptions]) -> Round:
        return await self._go_on(name, options, _moving("resume"))

    async def pause_goal(self, name: str, *, actor: str | None = None) -> GoalStatus:
        return await self._change(name, actor, _moving("pause"))

    async def stop_goal(self, name: str, *, actor: str | None = None) -> GoalStatus:
        return await self._change(name, actor, _moving("stop"))

    async def report_task(
        self, name: str, stage: int, task: int, result: str, **options: Unpack[RoundOptions]
    ) -> Round:
        words = await self._clean(result)
        return await self._step(
            name, options, lambda s, _, by: goals.report(s, by, stage, task, words)
        )

    async def pass_stage(
        self, name: str, stage: int, evidence: str, **options: Unpack[RoundOptions]
    ) -> Round:
        words = await self._clean(evidence)
        return await self._step(
            name, options, lambda s, _, by: goals.pass_stage(s, by, stage, words)
        )

    async def rework(
        self,
        name: str,
        stage: int,
        reason: str,
        *,
        tasks: Sequence[int] = (),
        **options: Unpack[RoundOptions],
    ) -> Round:
        """Open reported tasks again: those that are named, or all of them."""
        words, which = await self._clean(reason), intake.listed({"tasks": tasks}, "tasks")
        return await self._step(
            name, options, lambda s, _, by: goals.rework(s, by, stage, which, words)
        )

    async def revise_goal(
        self, name: str, title: str, stages: Stages, *, reason: str, **options: Unpack[RoundOptions]
    ) -> Round:
        """Give the whole outline again. The stages that have passed must be as they were."""
        new, why = await self._clean(goals.read(title, stages)), await self._clean(reason)
        return await self._step(
            name, options, lambda s, found, by: goals.revise(s, found, by, new, why)
        )

    async def forget_goal(self, name: str, *, actor: str | None = None) -> GoalStatus:
        """Erase for good what the owner wrote for this group's goals."""

        def forget(session: Session, found: Group, by: Author) -> None:
            goal.check_over(goals.of(session, found))
            forgetting.forget(
                session, [by.owner, *forgetting.summaries_in(session, found)], by.actor
            )

        with anyio.CancelScope(shield=True):  # Once the log says erased, the files must agree.
            await self._change(name, actor, forget)
            await anyio.to_thread.run_sync(self._journal.store.scrub)
        return await self.goal(name)

    async def _look(self, name: str, read: Callable[[Session, Group], T]) -> T:
        return await self._journal.read(lambda s: read(s, roster.named(s, name)))

    async def _clean(self, words: T) -> T:
        return (await self._routes.table()).clean(words)

    async def _terms(self, options: RoundOptions) -> Terms:
        given = {k: v for k, v in options.items() if k not in _Following.__annotations__}
        terms = intake.terms(given, self._clock.now())
        if not terms.store_text:
            raise BadInput("A group remembers by its stored text, so store_text cannot be off.")
        return await self._clean(terms)

    async def _change(self, name: str, actor: str | None, step: _Step) -> GoalStatus:
        def job(session: Session) -> GoalStatus:
            found = roster.named(session, name)
            step(session, found, Author.person(found, intake.actor(actor)))
            return reading.goal_status(session, found)

        return await self._journal.write(job)

    async def _step(self, name: str, options: RoundOptions, step: _Step) -> Round:
        await self._look(name, goals.of)
        return await self._go_on(name, options, step, insist=False)

    async def _go_on(
        self, name: str, options: RoundOptions, step: _Step, *, insist: bool = True
    ) -> Round:
        """Take a step, then a round. Unless told to insist, only for an idle, active goal."""
        terms = await self._terms(options)
        given = None if terms == Terms(actor=terms.actor) else terms

        def job(session: Session) -> str | None:
            found = roster.named(session, name)
            step(session, found, Author.person(found, terms.actor))
            if insist or (found.floor is None and goals.of(session, found).state == "active"):
                floor.go_on(session, session.load(GROUP, found.id), given, terms.actor)
            found = session.load(GROUP, found.id)
            return found.round.root if floor.is_busy(session, found) else None

        return await self._follow(name, await self._journal.write(job), options)

    async def _follow(self, name: str, root: str | None, options: RoundOptions) -> Round:
        if root and not options.get("background"):
            await self._chatting.see_through(root, options.get("on_progress"))
        return await self._look(name, lambda s, found: reading.round_of(s, found, root))


def _moving(how: Move) -> _Step:
    def move(session: Session, found: Group, by: Author) -> None:
        was_active = goals.of(session, found).state == "active"
        now = session.execute(GOAL, found.id, goal.move, how, by.actor)
        if was_active and now.state != "active" and floor.is_busy(session, found):
            session.execute(GROUP, found.id, group.pause, "goal", by.actor)

    return move
