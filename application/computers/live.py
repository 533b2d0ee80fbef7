"""A person at a paired computer's desktop: watching, taking control, and recording a routine.

Each spell of control is a task, so the log says who had it and when. Frames and input are not kept.
"""

from contextlib import AsyncExitStack
from functools import partial

import anyio

from botledger.application.computers import access, routines
from botledger.application.computers.hands import Hands, typing_of
from botledger.application.computers.reach import Reach
from botledger.application.computers.routines import Draft, RoutineInfo
from botledger.application.computers.undertaking import DONE, STOPPED, Undertaking, Undertakings
from botledger.application.log.session import Session
from botledger.application.ports.computer import (
    ComputerRefused,
    Desktop,
    Display,
    Frame,
    Input,
    OutcomeUnknown,
)
from botledger.domain.computers import computer
from botledger.domain.computers.routine import Look, Recording, Step
from botledger.domain.errors import BadInput, Refused, WrongState
from botledger.domain.request import Terms


class LiveDesktop:
    """It begins by watching. Calls that change anything take effect in the order of calling."""

    def __init__(
        self, undertakings: Undertakings, reach: Reach, name: str, desktop: Desktop, terms: Terms
    ) -> None:
        self._undertakings = undertakings
        self._reach = reach
        self._name = name
        self._desktop = desktop
        self._terms = terms
        self._hands = Hands(desktop)
        self._queue = anyio.Lock()
        self._spell = AsyncExitStack()
        self._control: Undertaking | None = None
        self._draft: Draft | None = None
        self._recording: Recording[Input] = Recording()

    @property
    def display(self) -> Display:
        return self._desktop.display

    @property
    def fps(self) -> float:
        return self._desktop.fps

    @property
    def in_control(self) -> bool:
        return self._control is not None

    @property
    def recorded(self) -> int | None:
        """How many steps the recording has so far. None if there is none."""
        return len(self._recording.steps) if self._draft else None

    async def frame(self) -> Frame:
        """Wait for the screen to change. The first frame is the whole display."""
        return await self._desktop.frame()

    # Control

    async def take_control(self) -> str:
        """Returns, with the id of its task, once the agent confirms that Bots are fenced out."""

        def admit(session: Session, _: str) -> None:
            computer.check_ceiling(access.named(session, self._name), ["desktop"])

        async with self._queue:
            if self._control:
                return self._control.id
            what, route = f"Control of {self._name}", computer.route(self._name, "control")
            begun = self._undertakings.begin(what, route, self._terms, admit)
            self._control = control = await self._spell.enter_async_context(begun)
            try:
                with anyio.CancelScope(shield=True):
                    await self._desktop.take_control(human=True)
            except (Refused, OutcomeUnknown) as error:
                await self._end(error)
                raise
            return control.id

    async def give_back(self) -> None:
        """Go back to watching, with held keys released. A recording under way is dropped."""
        with anyio.CancelScope(shield=True):
            async with self._queue:
                self._draft = None
                await self._end(None)

    async def send(self, input: Input) -> None:
        """Returns on its acknowledgement. OutcomeUnknown ends the session."""
        if not isinstance(input, Input):
            raise BadInput('Send an Input, such as Input("click", 40, 20).')
        at = _now()
        async with self._queue:
            await self._make(input, Step(input=input), at)

    # Recording

    async def start_recording(self, bot: str, name: str) -> None:
        async with self._queue:
            if self._draft:
                raise WrongState("A recording is under way. Save it or discard it first.")
            self._check_control()
            draft = Draft(bot, name, self._name, self.display, self._terms)
            draft = await self._undertakings.journal.read(partial(routines.prepare, draft=draft))
            await self._release()
            self._draft, self._recording = draft, Recording()

    async def type_credential(self, name: str) -> None:
        """Type one of the Bot's stored secrets. Only its name is recorded."""
        at = _now()
        async with self._queue:
            typing = await typing_of(self._reach, self._drafted().bot, name)
            await self._make(typing, Step(credential=name), at)

    async def expect(self, x: int, y: int, width: int, height: int) -> None:
        """Record a check: a replay stops here unless that region looks as it does now."""
        at = _now()
        async with self._queue:
            self._drafted()
            look = Look(x, y, width, height, await self._desktop.glance(x, y, width, height))
            self._recording = self._recording.add(Step(look=look), at)

    async def save_recording(self) -> RoutineInfo:
        """It waits for queued input, then lets go of what is held, which is recorded too."""
        async with self._queue:
            draft = self._drafted()
            await self._release()
            self._draft, steps = None, self._recording.finish()
            secrets = (await self._undertakings.routes.table()).secrets
            return await self._undertakings.journal.write(
                partial(routines.save, draft=draft, steps=steps, secrets=secrets)
            )

    async def discard_recording(self) -> None:
        async with self._queue:
            self._draft = None

    async def _make(self, input: Input, step: Step[Input], at: int) -> None:
        if self._check_control().is_stopping:
            await self._end(None)
            raise WrongState("Your control was cancelled. Take control again to go on.")
        try:
            await self._hands.send(input)
        except (ComputerRefused, OutcomeUnknown) as error:
            if isinstance(error, OutcomeUnknown) or error.cause not in ("invalid", "limit"):
                await self._end(error)
            raise
        if self._draft:
            self._recording = self._recording.add(step, at)

    async def _release(self) -> None:
        for input in self._hands.releases():
            await self._make(input, Step(input=input), _now())

    async def _end(self, error: Refused | OutcomeUnknown | None) -> None:
        if (control := self._control) is None:
            return
        self._control = None
        self._recording = self._recording.spoil("control ended before it was complete.")
        with anyio.CancelScope(shield=True):
            async with self._spell:
                try:
                    await self._hands.give_back()
                except OutcomeUnknown as unreleased:
                    error = error if isinstance(error, OutcomeUnknown) else unreleased
                given_back = STOPPED if control.is_stopping else DONE
                control.ending = control.after(error) if error else given_back

    def _check_control(self) -> Undertaking:
        if self._control is None:
            raise WrongState("You are only watching. Take control first.")
        return self._control

    def _drafted(self) -> Draft:
        if self._draft is None:
            raise WrongState("No recording is under way. Start one first.")
        return self._draft


def _now() -> int:
    return round(1000 * anyio.current_time())
