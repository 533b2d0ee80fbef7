"""Sending a Bot a message, and seeing its turn through while the caller waits."""

from functools import partial

import anyio

from botledger.application import family, results, submissions
from botledger.application.background import plain_task_group
from botledger.application.bots import beginning, injecting, roster, trimming, turn
from botledger.application.bots.state import Turn
from botledger.application.bots.toolbox import Toolbox
from botledger.application.ids import new_id
from botledger.application.log.bell import Bell
from botledger.application.log.journal import ANY_STREAM, Journal
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.application.routes import Routes
from botledger.application.running.run import OnProgress, Run, Tenure
from botledger.application.running.runner import Runner
from botledger.application.submissions import Duplicate
from botledger.application.tasks import Tasks
from botledger.application.worker import Worker
from botledger.domain.bots import conversation
from botledger.domain.bots.conversation import CONVERSATION, Opened, Overtaken
from botledger.domain.errors import WrongState
from botledger.domain.request import Request, Terms
from botledger.domain.task import TASK
from botledger.domain.trimming.gate import Offer

_AT_ONCE = 16
_LOOK_AGAIN_S = 0.5


class Chatting:
    def __init__(
        self, journal: Journal, runner: Runner, tasks: Tasks, toolbox: Toolbox, routes: Routes
    ) -> None:
        self._routes = routes
        self._journal = journal
        self._runner = runner
        self._tasks = tasks
        self._toolbox = toolbox

    async def say(
        self,
        chat: Opened,
        request: Request | None,
        terms: Terms,
        key: str | None,
        on_progress: OnProgress | None,
        *,
        background: bool,
    ) -> Result:
        """Turns of one conversation never overlap: an earlier one is seen through first."""
        while True:
            id = new_id()
            begin = partial(
                beginning.begin, id=id, chat=chat, request=request, terms=terms, key=key
            )
            try:
                look = partial(self._look, id, chat, request, terms, key)
                state, last, notes = await self._journal.read(look)
                if notes:
                    route = trimming.route_of(await self._routes.table(), state.bot)
                    hand = partial(injecting.hand_over, books=state.books, route=route, notes=notes)
                    begin = partial(begin, preface=hand)
                if last and last.ended_at is None:
                    await self._clear_the_way(last, background=background)
                    continue
                after = last.id if last else None
                if background:
                    await self._journal.write(partial(begin, owner=None, after=after))
                    return await self._tasks.show(id)
                run = Run(
                    tenure=Tenure(id),
                    terms=terms,
                    course=partial(turn.follow, self._toolbox, state, ask=request is not None),
                    opening=lambda s: begin(s, owner=s.owner, after=after),  # noqa: B023
                    on_progress=on_progress,
                )
                result = await self._runner.finish(run)
            except Overtaken:
                continue
            except Duplicate as duplicate:
                if background:
                    return await self._tasks.show(duplicate.id)
                return await self.see_through(duplicate.id, on_progress, ours=False)
            return await self.see_through(id, on_progress) if result.delegated else result

    async def see_through(
        self, id: str, on_progress: OnProgress | None, *, ours: bool = True
    ) -> Result:
        """Be the worker of one task's family, until all of it has ended or waits for something.

        Giving up stops the task only if it is `ours`.
        """
        root = await self._journal.read(lambda s: family.named(s, id).terms.root or id)
        bell, make = (
            Bell(),
            partial(Worker, self._journal, self._runner, _AT_ONCE, root, on_progress),
        )
        working = anyio.CancelScope(shield=True)  # So that a stop is on record before it is made.

        async def work() -> None:
            with working:
                async with Worker.running(make, 0):
                    await anyio.sleep_forever()

        with self._journal.watching(ANY_STREAM, bell.ring):
            async with plain_task_group() as group:
                group.start_soon(work)
                try:
                    while not await self._journal.read(partial(self._is_at_rest, root)):
                        await bell.wait(_LOOK_AGAIN_S)
                except anyio.get_cancelled_exc_class():
                    if ours:
                        with anyio.CancelScope(shield=True):
                            await self._tasks.cancel(root, None)
                    raise
                finally:
                    working.cancel()
        return await self._tasks.show(id)

    async def _clear_the_way(self, last: Result, *, background: bool) -> None:
        if not background:
            last = await self._wait_for(last)
        if last.ended_at is None:
            raise WrongState(
                f"The last turn of this chat, {last.id}, is {last.state}. {last.error or ''} "
                "Let it finish or cancel it, or use another chat.".replace("  ", " ")
            )

    async def _wait_for(self, last: Result) -> Result:
        """Somebody else's running turn is only awaited: giving up must not cancel it."""
        while last.state in ("running", "cancelling"):
            last = await self._tasks.wait(last.id, _LOOK_AGAIN_S)
        return last if last.ended_at else await self.see_through(last.id, None, ours=False)

    def _look(
        self,
        id: str,
        chat: Opened,
        request: Request | None,
        terms: Terms,
        key: str | None,
        session: Session,
    ) -> tuple[Turn, Result | None, list[Offer]]:
        found, where = roster.named(session, chat.bot), conversation.conversation_id(chat)
        submissions.check_key(session, key, request, where)
        if lacking := self._toolbox.lacks(found):
            raise WrongState(
                f"Bot {found.name} has the tool {lacking[0]}, which this program does not define. "
                "Pass it to open(tools=...), or revoke it."
            )
        state = Turn.load(session, id, found.id, where, terms)
        notes = injecting.live_notes(session, found, chat.tenant, where) if request else []
        for note in notes:
            state.transcript.add_note(note.text)
        if request:
            state.transcript.add(request.messages[-1])
        elif not state.transcript.can_be_summarised:
            raise WrongState("There is nothing to summarise in this chat yet.")
        last = (held := session.find(CONVERSATION, where)) and held.turn
        return state, results.load(session, last) if last else None, notes

    def _is_at_rest(self, root: str, session: Session) -> bool:
        for id in family.with_descendants(session, root):
            task = session.load(TASK, id)
            if task.state == "running" or (
                task.is_due(session.now) and self._runner.can_take(session, id)
            ):
                return False
        return True
