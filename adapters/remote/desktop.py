"""The viewer's side of a desktop session."""

import threading
from collections import deque
from concurrent.futures import Future
from time import monotonic
from typing import Self

from botledger.adapters.remote import wire
from botledger.adapters.remote.line import REPLY_S, Line, settled
from botledger.application.ports.computer import (
    ComputerRefused,
    Desktop,
    Display,
    Frame,
    Input,
    Link,
)

FPS_WINDOW_S = 2.0
MAX_WAITING_FRAMES = 64
S_PER_CHARACTER = 0.05


class RemoteDesktop(Desktop):
    _line: Line
    _display: Display

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._frames: deque[Frame] = deque()
        self._news: Future[None] = Future()
        self._ended: wire.Refusal | None = None
        self._taken: deque[float] = deque(maxlen=256)
        self._watching = False

    @classmethod
    async def open(cls, link: Link, display: str | None) -> Self:
        session = cls()
        session._line = await Line.open(link, session._hear)
        try:
            session._display = await session._line.ask(wire.Open(display), Display)
        except BaseException:
            await session.aclose()
            raise
        return session

    @property
    def display(self) -> Display:
        return self._display

    @property
    def fps(self) -> float:
        since = monotonic() - FPS_WINDOW_S
        return sum(at > since for at in tuple(self._taken)) / FPS_WINDOW_S

    async def frame(self) -> Frame:
        if not self._watching:
            self._watching = True
            self._line.tell(wire.Watch())
        while True:
            with self._lock:
                if self._ended:
                    raise self._ended.error()
                if self._frames:
                    self._line.tell(wire.Taken())
                    self._taken.append(monotonic())
                    return self._frames.popleft()
                news = self._news
            await settled(news)

    async def glance(self, x: int, y: int, width: int, height: int) -> bytes:
        return (await self._line.ask(wire.Glance(x, y, width, height), wire.Done)).data

    async def take_control(self, *, human: bool) -> None:
        await self._change(wire.TakeControl(human))

    async def give_back(self) -> None:
        await self._change(wire.GiveBack())

    async def send(self, id: int, input: Input) -> None:
        await self._change(wire.Send(id, input), REPLY_S + S_PER_CHARACTER * len(input.text))

    async def aclose(self) -> None:
        await self._line.aclose()

    async def _change(self, request: object, seconds: float = REPLY_S) -> None:
        try:
            await self._line.ask(request, wire.Done, seconds)
        except ComputerRefused:
            raise
        except BaseException:  # Nobody knows what is held now. Closing releases it.
            await self.aclose()
            raise

    def _hear(self, message: object) -> None:
        with self._lock:
            if isinstance(message, Frame) and len(self._frames) < MAX_WAITING_FRAMES:
                self._frames.append(message)
            elif not self._ended:
                unasked = wire.Refusal("The agent sent what was not asked for.", "limit")
                self._ended = message if isinstance(message, wire.Refusal) else unasked
            news, self._news = self._news, Future()
        news.set_result(None)
