"""Replaying a routine. Its first Attempt holds control of the desktop, and each input is another.

So a run that is stopped ends only once the agent confirms that control is back, and one whose
process dies is unknown. No worker takes it up, and nothing is sent twice.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import anyio
from attrs import evolve

from botledger.application.attempts import Ending, Intent
from botledger.application.computers import access, routines
from botledger.application.computers.hands import Hands, typing_of
from botledger.application.computers.reach import Reach
from botledger.application.computers.routines import Steps
from botledger.application.computers.undertaking import DONE, STOPPED, Undertaking, Undertakings
from botledger.application.log.session import Session
from botledger.application.ports.computer import Input, OutcomeUnknown
from botledger.application.results import Result
from botledger.domain.computers import computer, routine
from botledger.domain.computers.computer import Computer
from botledger.domain.computers.routine import ROUTINE, Changed, Look, Routine
from botledger.domain.errors import Refused, WrongState
from botledger.domain.money import ZERO
from botledger.domain.request import Terms
from botledger.domain.task import Halted

LOOK_FOR_S = 3.0
"""How long a screen check waits for a window that is slow to appear."""
_LOOK_EVERY_S = 0.1


async def replay(
    undertakings: Undertakings,
    reach: Reach,
    found: Routine,
    terms: Terms,
    on_start: Callable[[str], object] | None = None,
) -> Result:
    saved = found.saved

    def look(session: Session) -> tuple[Computer, Steps]:
        return _authorise(found, session), routines.steps_of(session, found)

    def admit(session: Session, id: str) -> None:
        agent = _authorise(found, session).paired.agent
        session.execute(ROUTINE, found.id, routine.run, id, agent)

    where, steps = await undertakings.journal.read(look)
    link = await reach.link(where)
    secrets = {name: await typing_of(reach, saved.bot, name) for name in routine.credentials(steps)}
    labels = {"computer": saved.computer, "routine": saved.name}
    async with undertakings.begin(
        f"Routine {saved.name} on {saved.computer}",
        computer.route(saved.computer, "control"),
        evolve(terms, bot=saved.bot, labels=labels),
        admit,
    ) as work:
        work.ending = STOPPED  # Until there is control, a cancellation leaves nothing in doubt.
        if on_start:
            on_start(work.id)
        try:
            desktop = await reach.client.desktop(link, saved.display.id)
        except (Refused, OutcomeUnknown) as error:
            work.ending = work.after(WrongState(str(error)), "No step was made: ")
        else:
            try:
                await _Replay(undertakings, work, found, Hands(desktop), secrets).play(steps)
            finally:
                with anyio.CancelScope(shield=True):
                    await desktop.aclose()
    return work.result


def _authorise(found: Routine, session: Session) -> Computer:
    """Before every input, so that a grant, a pairing or the routine can be taken away at once."""
    saved, now = found.saved, session.load(ROUTINE, found.id)
    if now.deleted or now.saved != saved:
        raise WrongState(f"Routine {saved.name} was deleted.")
    return access.authorise(session, saved.bot, saved.computer, "desktop", writes=True)[0]


class _Replay:
    def __init__(
        self,
        undertakings: Undertakings,
        work: Undertaking,
        found: Routine,
        hands: Hands,
        secrets: dict[str, Input],
    ) -> None:
        self._attempts = undertakings.attempts
        self._work = work
        self._routine = found
        self._hands = hands
        self._secrets = secrets

    async def play(self, steps: Steps) -> None:
        work, desktop, where = self._work, self._hands.desktop, "No step was made: "
        ending, work.ending = STOPPED, None
        try:
            routine.check_display(self._routine.saved.display, desktop.display, steps)
            await desktop.take_control(human=False)
            for number, step in enumerate(steps, 1):
                where = f"Step {number} of {len(steps)} ({step.kind}): "
                await self._pause(step.pause_ms / 1000)
                if step.look:
                    await self._expect(step.look)
                else:
                    await self._make(step.input or self._secrets[step.credential or ""])
            ending = evolve(DONE, answer=f"All {len(steps)} steps were made.")
        except (Refused, OutcomeUnknown) as error:
            is_stop = isinstance(error, Halted) and error.reason == "stopped"
            ending = STOPPED if is_stop else work.after(error, where)
        except Exception:
            ending = _LOST  # As when the store fails, and an input's outcome cannot be recorded.
            raise
        finally:
            work.ending = await self._give_back(ending, where)

    async def _give_back(self, ending: Ending, where: str) -> Ending:
        try:
            await self._hands.give_back()
        except OutcomeUnknown as error:
            return ending if ending.outcome == "unknown" else self._work.after(error, where)
        return ending

    async def _pause(self, seconds: float) -> None:
        if not self._work.is_stopping:
            await self._work.bell.wait(seconds)
        if self._work.is_stopping:
            raise Halted("A stop was requested.", "stopped")

    async def _expect(self, look: Look) -> None:
        give_up = anyio.current_time() + LOOK_FOR_S
        region = look.x, look.y, look.width, look.height
        while True:
            with suppress(OutcomeUnknown):  # Looking changes nothing.
                if look.matches(await self._hands.desktop.glance(*region)):
                    return
            if anyio.current_time() >= give_up:
                raise Changed(
                    "The screen no longer looks as it did. Restore the window, or record it again."
                )
            await self._pause(_LOOK_EVERY_S)

    async def _make(self, input: Input) -> None:
        route = computer.route(self._routine.saved.computer, "step")
        async with self._attempts.attempt(
            Intent(task=self._work.id, route=route, hold_usd=ZERO),
            first=partial(_authorise, self._routine),
            then=lambda session, id: None,
        ) as flight:
            try:
                await self._hands.send(input)
            except (Refused, OutcomeUnknown) as error:
                flight.ending = self._work.after(error)
                raise
            flight.ending = DONE


_LOST = evolve(STOPPED, outcome="unknown")
