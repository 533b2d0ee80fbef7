"""The agent's side of one desktop session."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from time import monotonic

from websockets import CloseCode, ConnectionClosed
from websockets.asyncio.server import ServerConnection

from botledger.adapters.agent.desktop import pictures
from botledger.adapters.agent.desktop.control import Control, Desk, Seat
from botledger.adapters.agent.desktop.pacing import BEST_QUALITY, Pace
from botledger.adapters.agent.rate import Rate
from botledger.adapters.agent.replies import reply_to
from botledger.adapters.remote import wire
from botledger.application.ports.computer import ComputerRefused, Display, Frame, Patch

MAX_FPS = 45
IDLE_FPS = 8
IDLE_AFTER_S = 1.0
LOOK_S = 0.5
REQUESTS_PER_S = 500
MAX_QUEUED = 1000
MAX_MESSAGE_BYTES = 2**16
PING_S, SILENCE_S = 1.0, 15.0


class Session:
    def __init__(
        self,
        socket: ServerConnection,
        control: Control,
        display: Display,
        still_allowed: Callable[[], None],
        tell: Callable[[str], None],
    ) -> None:
        self._socket, self._control, self._display = socket, control, display
        self._still_allowed, self._tell = still_allowed, tell
        self._desk, self._pace, self._rate = Desk(), Pace(), Rate(REQUESTS_PER_S)
        self._requests: asyncio.Queue[tuple[int, object]] = asyncio.Queue()
        self._watched, self._taken = asyncio.Event(), asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._seat: Seat | None = None
        self._last_id = 0
        self._ending = ""
        self._closing: asyncio.Task[None] | None = None
        self._shown: pictures.Pixels | None = None
        self._corner, self._looked, self._stirred = (0, 0), -LOOK_S, monotonic()

    async def run(self) -> None:
        jobs = (self._listen, self._obey, self._stream, self._keep_alive)
        try:
            if not self._closing:
                self._tasks = [asyncio.create_task(job()) for job in jobs]
                await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await self.end(self._ending)
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._desk.aclose()

    async def end(self, cause: str) -> None:
        """What is still queued is dropped, and what is held is released."""
        self._closing = self._closing or asyncio.create_task(self._close(cause))
        await asyncio.shield(self._closing)

    async def _close(self, cause: str) -> None:
        for task in self._tasks:
            task.cancel()
        await self._control.leave(self._seat)
        await self._socket.close(CloseCode.NORMAL_CLOSURE, cause)

    async def _listen(self) -> None:
        async for data in self._socket:
            try:
                number, request = wire.unpack(data)
            except wire.Garbled as error:
                number, request = error.number, error
            if isinstance(request, wire.Watch):
                self._watched.set()
            elif isinstance(request, wire.Taken):
                self._pace.taken(monotonic())
                self._taken.set()
            elif (refusal := self._excess(len(data))) is None:
                self._requests.put_nowait((number, request))
            else:
                await self._socket.send(wire.pack(wire.Refusal(refusal, "limit"), number))

    def _excess(self, size: int) -> str | None:
        if size > MAX_MESSAGE_BYTES:
            return f"A message in a session may have {MAX_MESSAGE_BYTES:,} bytes. Send less."
        if self._requests.qsize() >= MAX_QUEUED or not self._rate.allows():
            return f"A session takes {REQUESTS_PER_S} inputs a second. Slow down."
        return None

    async def _obey(self) -> None:
        while True:
            number, request = await self._requests.get()
            await self._socket.send(await reply_to(number, self._answer(request), self._tell))

    async def _answer(self, request: object) -> wire.Done:
        match request:
            case wire.Send(id, input):
                if id <= self._last_id:
                    raise ComputerRefused(
                        f"Input {id} came after input {self._last_id}. Ids must rise.", "order"
                    )
                self._last_id, self._stirred = id, monotonic()
                try:
                    await self._control.send(self._seat, self._display, [input])
                except ComputerRefused:
                    raise
                except Exception:  # Nothing queued behind an unknown input may be made.
                    await self._control.leave(self._seat)
                    raise
            case wire.TakeControl(human):
                await self._take(human)
            case wire.GiveBack():
                if self._control.holds(self._seat):
                    await self._control.leave(self._seat)
                    self._tell("gave control back.")
            case wire.Glance():
                return wire.Done(await self._desk.on_thread(partial(self._glance, request)))
            case wire.Garbled():
                raise request
            case _:
                raise ComputerRefused(f"{type(request).__name__} has no place in a session.")
        return wire.Done()

    async def _take(self, human: bool) -> None:
        if self._control.holds(self._seat):
            if self._seat and self._seat.human == human:
                return
            raise ComputerRefused("This session has control already. Give it back.", "control")
        self._seat = Seat(human)
        await self._control.take(self._seat)
        self._tell(f"took control, as {'a person' if human else 'a Bot'}.")

    def _glance(self, at: wire.Glance) -> bytes:
        display, screen = self._display, self._desk.screen
        across = 0 <= at.x < at.x + at.width <= display.width
        if not (across and 0 <= at.y < at.y + at.height <= display.height):
            raise ComputerRefused(f"The region is not inside {display.width}x{display.height}.")
        left, top = screen.corner(display)
        return pictures.glance(screen.grab(left + at.x, top + at.y, at.width, at.height))

    async def _stream(self) -> None:
        await self._watched.wait()
        try:
            await self._send_frames()
        except ComputerRefused as refusal:
            # The session stays, so that an input under way is refused rather than unknown.
            await self._socket.send(wire.pack(wire.Refusal.of(refusal)))
            await self._socket.wait_closed()

    async def _send_frames(self) -> None:
        numbers, blurred = count(1), False
        while True:
            while not self._pace.has_room:
                self._taken.clear()
                await self._taken.wait()
            began, quality = monotonic(), self._pace.quality
            idle = began - self._stirred > IDLE_AFTER_S
            if idle and blurred:  # There is time now to send it properly.
                self._shown, quality, blurred = None, BEST_QUALITY, False
            if patches := await self._desk.on_thread(partial(self._capture, quality)):
                blurred |= quality < BEST_QUALITY
                self._stirred, idle = monotonic(), False
                self._pace.sent(self._stirred)
                await self._socket.send(wire.pack(Frame(next(numbers), patches)))
            await asyncio.sleep(began + 1 / (IDLE_FPS if idle else MAX_FPS) - monotonic())

    def _capture(self, quality: int) -> tuple[Patch, ...]:
        screen, display = self._desk.screen, self._display
        if monotonic() - self._looked > LOOK_S:
            self._corner, self._looked = screen.corner(display), monotonic()
        try:
            now = screen.grab(*self._corner, display.width, display.height)
        except ComputerRefused:
            screen.corner(display)  # It says better what changed.
            raise
        before, self._shown = self._shown, now
        return pictures.patches(before, now, quality)

    async def _keep_alive(self) -> None:
        """A viewer that falls silent, or that the owner has shut out, must not keep keys down."""
        with suppress(TimeoutError, ConnectionClosed):
            while True:
                async with asyncio.timeout(SILENCE_S):
                    self._pace.pinged(await (await self._socket.ping()))
                await asyncio.sleep(PING_S)
                try:
                    self._still_allowed()
                except ComputerRefused as refusal:
                    self._ending = refusal.cause
                    return
