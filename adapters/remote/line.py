"""One connection to an agent.

websockets needs asyncio, and a session outlives the call that opened it. So each connection has
a thread and a loop of its own, and any task of any loop may wait for its replies.
"""

import asyncio
import hashlib
import itertools
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

import anyio
from websockets import CloseCode, ConnectionClosed, InvalidStatus, WebSocketException
from websockets.asyncio.client import ClientConnection, connect

from botledger.adapters.remote import wire
from botledger.application.log.bell import Bell
from botledger.application.ports.computer import ComputerRefused, Link, OutcomeUnknown

T = TypeVar("T")

CONNECT_S = 15.0
REPLY_S = 30.0
CLOSE_S = 2.0
PING_S = 10.0


class Line:
    def __init__(self, link: Link, hear: Callable[[object], None] | None) -> None:
        self._link, self._name, self._hear = link, link.pairing.name, hear
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, Future[Any]] = {0: Future()}
        self._outbox: asyncio.Queue[tuple[int, bytes]] = asyncio.Queue()
        self._sent: set[int] = set()
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._finished: Future[None] = Future()
        self._ended: wire.Refusal | None = None

    @classmethod
    async def open(cls, link: Link, hear: Callable[[object], None] | None = None) -> Self:
        """A session's `hear` gets, on the line's thread, what is no reply, and why it ended."""
        line = cls(link, hear)
        opened = line._waiting[0]
        threading.Thread(target=line._run, name="botledger-computer", daemon=True).start()
        try:
            await settled(opened)
            if refusal := opened.result():
                raise refusal.error()
        except BaseException:
            await line.aclose()
            raise
        return line

    async def ask(self, request: object, kind: type[T], seconds: float = REPLY_S) -> T:
        number, answer = next(self._numbers), Future[Any]()
        data = wire.pack(request, number)
        with self._lock:
            if self._ended:
                raise self._ended.error()
            self._waiting[number] = answer
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, (number, data))
        await settled(answer, seconds)
        reply = answer.result() if answer.done() else self._lost(f"did not answer in {seconds:g} s")
        if isinstance(reply, kind):
            return reply
        if isinstance(reply, wire.Refusal):
            raise reply.error()
        unknown = reply if isinstance(reply, wire.Unknown) else self._lost("gave a strange answer")
        raise OutcomeUnknown(unknown.message)

    def tell(self, message: object) -> None:
        self._soon(partial(self._outbox.put_nowait, (0, wire.pack(message))))

    async def aclose(self) -> None:
        self._soon(self._stop.set)
        with anyio.CancelScope(shield=True):
            await settled(self._finished, 2 * CLOSE_S)

    def _soon(self, function: Callable[[], object]) -> None:
        with self._lock:
            if not self._ended:
                self._loop.call_soon_threadsafe(function)

    def _lost(self, how: str) -> wire.Unknown:
        return wire.Unknown(f"{self._name} {how}, so it may or may not have acted. Look there.")

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            why = wire.Refusal(f"The connection to {self._name} has ended.", "unreachable")
            try:
                why = runner.run(self._live()) or why
            finally:
                self._end(why)
        self._finished.set_result(None)

    async def _live(self) -> wire.Refusal | None:
        talking, stopping = map(asyncio.ensure_future, (self._talk(), self._stop.wait()))
        await asyncio.wait((talking, stopping), return_when=asyncio.FIRST_COMPLETED)
        talking.cancel()
        with suppress(asyncio.CancelledError):
            why = await talking
            return why if isinstance(why, wire.Refusal) else None
        return None

    async def _talk(self) -> wire.Refusal | None:
        try:
            socket = await _connect(self._link, keep_alive=self._hear is not None)
        except ComputerRefused as refusal:
            return wire.Refusal.of(refusal)
        self._answer(0, None)
        sending = asyncio.create_task(self._send(socket))
        try:
            while True:
                number, message = wire.unpack(await socket.recv())
                if number:
                    self._answer(number, message)
                elif self._hear:
                    self._hear(message)
        except ConnectionClosed as closed:
            if closed.rcvd and closed.rcvd.code == CloseCode.MESSAGE_TOO_BIG:
                return wire.Refusal(wire.TOO_LARGE, "limit")
            return wire.TURNED_AWAY.get(closed.rcvd.reason if closed.rcvd else "")
        except wire.Garbled as error:
            return wire.Refusal.of(error)
        finally:
            sending.cancel()
            await socket.close()

    async def _send(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            while True:
                number, data = await self._outbox.get()
                if socket.close_code is None and number:
                    self._sent.add(number)
                await socket.send(data)

    def _answer(self, number: int, reply: object) -> None:
        self._sent.discard(number)
        if waiting := self._waiting.pop(number, None):
            waiting.set_result(reply)

    def _end(self, why: wire.Refusal) -> None:
        with self._lock:
            self._ended = why
        for number in list(self._waiting):
            self._answer(number, self._lost("was cut off") if number in self._sent else why)
        if self._hear:
            self._hear(why)


async def settled(future: Future[Any], seconds: float | None = None) -> None:
    bell = Bell()
    future.add_done_callback(bell.ring)
    await bell.wait(seconds)


async def _connect(link: Link, *, keep_alive: bool) -> ClientConnection:
    pairing = link.pairing
    address = f"{f'[{pairing.host}]' if ':' in pairing.host else pairing.host}:{pairing.port}"

    class Pinned(ClientConnection):
        async def handshake(self, *args: Any, **options: Any) -> None:
            """TLS is up, and the token has not been sent yet."""
            shown = self.transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
            if hashlib.sha256(shown).hexdigest() != pairing.fingerprint:
                raise ComputerRefused(
                    f"{address} does not have the certificate in the pairing file. Check the "
                    "address, or pair the computer again.",
                    "certificate",
                )
            await super().handshake(*args, **options)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # The pin decides alone.
    try:
        return await connect(
            f"wss://{address}{wire.PATH}",
            ssl=context,
            create_connection=Pinned,
            additional_headers={"Authorization": f"Bearer {link.token}"},
            proxy=None,
            compression=None,
            max_size=wire.MAX_MESSAGE_BYTES,
            open_timeout=CONNECT_S,
            close_timeout=CLOSE_S,
            ping_interval=PING_S if keep_alive else None,  # A ping would queue behind a file.
        )
    except InvalidStatus as error:
        cause = error.response.headers.get(wire.CAUSE_HEADER, "")
        raise wire.TURNED_AWAY.get(cause, wire.TURNED_AWAY["invalid"]).error() from None
    except (OSError, EOFError, WebSocketException) as error:
        raise ComputerRefused(
            f"Cannot reach {pairing.name} at {address} ({type(error).__name__}). Check that "
            "`botledger agent serve` runs there.",
            "unreachable",
        ) from None
