"""`ledger.routines`. They are recorded at the live desktop."""

from collections.abc import Callable

import anyio

from botledger.application import intake
from botledger.application.audit import forgetting
from botledger.application.bots import roster
from botledger.application.computers import replaying, routines
from botledger.application.computers.reach import Reach
from botledger.application.computers.routines import RoutineInfo
from botledger.application.computers.undertaking import Undertakings
from botledger.application.log.session import Session
from botledger.application.results import Result
from botledger.domain.bots import connector
from botledger.domain.computers import routine
from botledger.domain.computers.routine import ROUTINE, Routine
from botledger.domain.request import Terms


class Routines:
    def __init__(self, undertakings: Undertakings, reach: Reach) -> None:
        self._undertakings = undertakings
        self._journal = undertakings.journal
        self._reach = reach

    async def all(self, bot: str) -> tuple[RoutineInfo, ...]:
        def look(session: Session) -> tuple[RoutineInfo, ...]:
            found = routines.of_bot(session, roster.named(session, bot).id)
            return tuple(routines.info(session, each) for each in found)

        return await self._journal.read(look)

    async def show(self, bot: str, name: str) -> RoutineInfo:
        return await self._journal.read(lambda s: routines.info(s, _named(s, bot, name)))

    async def run(
        self,
        bot: str,
        name: str,
        *,
        actor: str | None = None,
        on_start: Callable[[str], object] | None = None,
    ) -> Result:
        """Replay it, as a task. `on_start` is given the task's id, which `cancel` takes."""
        found = await self._journal.read(lambda session: _named(session, bot, name))
        terms = Terms(tenant=found.saved.tenant, actor=actor)
        return await replaying.replay(self._undertakings, self._reach, found, terms, on_start)

    async def delete(self, bot: str, name: str, *, actor: str | None = None) -> None:
        """Erase its steps for good. A run under way makes no further input."""
        who = intake.actor(actor)

        def erase(session: Session) -> None:
            id = _named(session, bot, name).id
            session.execute(ROUTINE, id, routine.delete, who)
            forgetting.forget(session, [id], who)

        with anyio.CancelScope(shield=True):  # Once the log says erased, the files must agree.
            await self._journal.write(erase)
            await anyio.to_thread.run_sync(self._journal.store.scrub)

    async def set_credential(self, bot: str, name: str, value: str) -> None:
        """Keep a secret in the vault, for that Bot's routines to type. Its model never sees it."""
        connector.check_name(name, "A credential's name")
        found = await self._journal.read(lambda session: roster.named(session, bot))
        secret = connector.credential(value, in_header=False)
        await self._reach.keep(f"bot:{found.id}", name, secret)


def _named(session: Session, bot: str, name: str) -> Routine:
    id = roster.named(session, bot).id
    return routines.among(routines.of_bot(session, id), id, name)
