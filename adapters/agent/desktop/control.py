"""Who may use the keyboard and mouse. There is one of each, whatever the number of displays.

The holder changes at once, in the event loop. All input is made on one thread, which looks at the
holder before every stroke, so a Bot's long text ends as soon as a person takes over.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import anyio
from attrs import frozen

from botledger.adapters.agent.desktop import pictures
from botledger.adapters.agent.desktop.hands import Hands
from botledger.adapters.agent.desktop.screen import Screen
from botledger.adapters.agent.desktop.strokes import Stroke, strokes
from botledger.application.ports.computer import (
    Act,
    ComputerRefused,
    Display,
    Input,
    Outcome,
    OutcomeUnknown,
)

T = TypeVar("T")

MAX_INPUTS = 200
MAX_CHARS = 32_768
SCREENSHOT_QUALITY = 85


@frozen(eq=False)
class Seat:
    human: bool


class Desk:
    """A screen, and the thread that it stays on."""

    def __init__(self) -> None:
        self.screen = Screen()
        self._thread = ThreadPoolExecutor(1, "botledger-desktop")

    async def on_thread(self, work: Callable[[], T]) -> T:
        """In the order asked. Once asked for, the work is done even if the caller is cancelled."""
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(work)))

    async def aclose(self) -> None:
        await self.on_thread(self.screen.close)
        self._thread.shutdown(wait=False)


class Control:
    def __init__(self) -> None:
        self._desk, self._eyes = Desk(), Desk()
        self._holder: Seat | None = None
        self._hands: Hands | None = None

    async def displays(self) -> tuple[Display, ...]:
        with suppress(ComputerRefused):
            return tuple(await self._eyes.on_thread(self._eyes.screen.displays))
        return ()

    async def find(self, id: str | None) -> Display:
        return await self._eyes.on_thread(lambda: self._eyes.screen.find(id))

    async def screenshot(self, id: str | None) -> Outcome:
        def capture() -> Outcome:
            display = (screen := self._eyes.screen).find(id)
            pixels = screen.grab(*screen.corner(display), display.width, display.height)
            text = f"Display {display.id}, {display.width}x{display.height}."
            return Outcome("succeeded", text, pictures.jpeg(pixels, SCREENSHOT_QUALITY))

        return await self._eyes.on_thread(capture)

    async def take(self, seat: Seat) -> None:
        if (holder := self._holder) and (holder.human or not seat.human):
            who = "A person" if holder.human else "A Bot"
            raise ComputerRefused(f"{who} has control of the desktop. Wait for it.", "control")
        self._holder = seat
        await self._desk.on_thread(self._let_go)

    async def leave(self, seat: Seat | None) -> None:
        if seat and self._holder is seat:
            self._holder = None
            await self._desk.on_thread(self._let_go)

    def holds(self, seat: Seat | None) -> bool:
        return seat is not None and self._holder is seat

    async def send(self, seat: Seat | None, display: Display, inputs: Sequence[Input]) -> None:
        planned = [stroke for each in inputs for stroke in strokes(each, display)]
        await self._desk.on_thread(lambda: self._make(seat, display, planned))

    async def act(self, act: Act) -> Outcome:
        if len(act.inputs) > MAX_INPUTS or sum(len(each.text) for each in act.inputs) > MAX_CHARS:
            raise ComputerRefused(
                f"Send up to {MAX_INPUTS} inputs and {MAX_CHARS:,} characters at once.", "limit"
            )
        seat = Seat(human=False)
        try:
            await self.take(seat)
            await self.send(seat, act.display, act.inputs)
        except OutcomeUnknown as error:
            return Outcome("unknown", str(error))
        finally:
            with anyio.CancelScope(shield=True):
                await self.leave(seat)
        return Outcome("succeeded", f"Inputs made: {len(act.inputs)}.")

    async def aclose(self) -> None:
        await self.leave(self._holder)
        await self._desk.aclose()
        await self._eyes.aclose()

    def _make(self, seat: Seat | None, display: Display, planned: list[Stroke]) -> None:
        if not self.holds(seat):
            why = "A person has control" if self._holder and self._holder.human else ""
            raise ComputerRefused(f"{why or 'You do not have control'} of the desktop.", "control")
        try:
            corner = self._desk.screen.corner(display)
            self._hands = self._hands or Hands()
        except Exception as error:
            self._let_go()  # The input that would have released a key is refused as well.
            if isinstance(error, ComputerRefused):
                raise
            cause = f"The keyboard and mouse cannot be reached ({type(error).__name__})."
            raise ComputerRefused(cause, "display") from None
        for stroke in planned:
            self._hands.check(stroke)
        for stroke in planned:
            if not self.holds(seat):
                raise OutcomeUnknown("Control was lost partway through the input. Look there.")
            self._hands.make(stroke, corner)

    def _let_go(self) -> None:
        if self._hands:
            self._hands.close()
        self._hands = None
