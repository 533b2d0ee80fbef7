"""Listening for the ledger. The agent is a process of its own, so it simply runs on asyncio."""

import asyncio
import logging
import platform
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from websockets import ConnectionClosed, Request, Response
from websockets.asyncio.server import ServerConnection, serve

from botledger.adapters.agent.home import Home, Settings
from botledger.adapters.agent.operations import Operations, checked_id, require
from botledger.adapters.agent.rate import Rate
from botledger.adapters.agent.replies import reply_to
from botledger.adapters.remote import pairing, wire
from botledger.application.ports.computer import ComputerRefused, Probe
from botledger.domain.errors import BadInput

if TYPE_CHECKING:
    from botledger.adapters.agent.desktop.session import Session

MAX_CONNECTIONS = 32
MAX_SESSIONS = 8
CONNECTIONS_PER_S = 100
REQUEST_S = 300.0

_QUIET = logging.Logger("botledger.agent.wire", logging.CRITICAL)  # Not a traceback per stranger.


@asynccontextmanager
async def serving(home: Home, tell: Callable[[str], None]) -> AsyncIterator[Settings]:
    """`tell` gets a line for the owner whenever someone comes, acts or goes."""
    settings = home.settings()
    async with AsyncExitStack() as exits:
        try:
            exits.enter_context(FileLock(home.folder / "serving.lock", timeout=0))
        except Timeout:
            raise BadInput(f"An agent is already serving {home.folder}. Stop it first.") from None
        operations, tls = Operations(home, tell), home.tls()
        exits.push_async_callback(operations.aclose)
        agent, host = _Agent(home, operations, tell), settings.listen or settings.address
        try:
            server = await serve(
                agent.attend,
                host,
                settings.port,
                ssl=tls,
                process_request=agent.admit,
                compression=None,
                max_size=wire.MAX_MESSAGE_BYTES,
                max_queue=4,
                ping_interval=None,  # A ping would queue behind a file. Sessions send their own.
                close_timeout=2,
                server_header=None,
                logger=_QUIET,
            )
        except OSError as error:
            raise BadInput(
                f"Cannot listen on {host}, port {settings.port}: {error.strerror}. Choose another "
                "with `botledger agent init`."
            ) from None
        exits.push_async_callback(server.wait_closed)
        exits.push_async_callback(operations.outcomes.stop_all)
        exits.callback(server.close)
        yield settings


class _Agent:
    def __init__(self, home: Home, operations: Operations, tell: Callable[[str], None]) -> None:
        self._home, self._operations, self._tell = home, operations, tell
        self._sessions: set[Session] = set()
        self._connections = 0
        self._arrivals, self._complaints = Rate(CONNECTIONS_PER_S), Rate(1)

    def admit(self, socket: ServerConnection, request: Request) -> Response | None:
        cause: str | None = self._home.objection(_token(request))
        if not cause and request.path != wire.PATH:
            cause = "invalid"
        if not cause and (self._connections >= MAX_CONNECTIONS or not self._arrivals.allows()):
            cause = "limit"
        if not cause:
            return None
        if self._complaints.allows():
            self._tell(f"Turned away {socket.remote_address[0]}: {cause}.")
        response = socket.respond(HTTPStatus.FORBIDDEN, "")
        response.headers[wire.CAUSE_HEADER] = cause
        return response

    async def attend(self, socket: ServerConnection) -> None:
        self._connections += 1
        try:
            with suppress(ConnectionClosed, TimeoutError):
                try:
                    number, request = wire.unpack(await asyncio.wait_for(socket.recv(), REQUEST_S))
                except wire.Garbled as error:
                    return await socket.send(wire.pack(wire.Refusal.of(error), error.number))
                if isinstance(request, wire.Open):
                    return await self._host(socket, number, request)
                await socket.send(await reply_to(number, self._answer(socket, request), self._tell))
        finally:
            self._connections -= 1

    def _settings(self, socket: ServerConnection) -> Settings:
        """For one who still has the token, which may have changed since the handshake."""
        assert socket.request
        if cause := self._home.objection(_token(socket.request)):
            raise wire.TURNED_AWAY[cause].error()
        try:
            return self._home.settings()
        except BadInput as error:
            raise ComputerRefused(f"The agent's settings are wrong. {error}", "ceiling") from None

    async def _answer(self, socket: ServerConnection, request: object) -> object:
        settings, peer = self._settings(socket), socket.remote_address[0]
        match request:
            case wire.Describe():
                self._tell(f"{peer} probed this computer.")
                desktop = "desktop" in settings.allow
                displays = await self._operations.control.displays() if desktop else ()
                return Probe(platform.system(), settings.capabilities, settings.folders, displays)
            case wire.Operate():
                return await self._operations.operate(request, settings)
            case wire.Recall(id, stop):
                return await self._operations.outcomes.recall(checked_id(id), stop=stop)
            case wire.Rotate(token):
                if not pairing.TOKEN.fullmatch(token):
                    raise ComputerRefused("A token is 32 to 256 ASCII characters, with no space.")
                self._home.set_token(token)
                self._tell(f"{peer} replaced the token.")
                await asyncio.gather(*(session.end("token") for session in self._sessions))
                return wire.Done()
            case wire.Revoke():
                self._home.set_token(None)
                self._tell(f"{peer} revoked the pairing.")
                ending = [session.end("revoked") for session in self._sessions]
                await asyncio.gather(*ending, self._operations.outcomes.stop_all())
                return wire.Done()
        raise ComputerRefused(f"{type(request).__name__} cannot begin a connection.")

    async def _host(self, socket: ServerConnection, number: int, request: wire.Open) -> None:
        peer = socket.remote_address[0]

        def still_allowed() -> None:
            require(self._settings(socket), "desktop")

        try:
            still_allowed()
            from botledger.adapters.agent.desktop.session import Session

            control = self._operations.control
            display = await control.find(request.display)
            if len(self._sessions) >= MAX_SESSIONS:
                raise ComputerRefused(f"{MAX_SESSIONS} sessions are open. Close one.", "limit")
        except ComputerRefused as refusal:
            return await socket.send(wire.pack(wire.Refusal.of(refusal), number))
        tell = partial(self._tell_of, peer)
        session = Session(socket, control, display, still_allowed, tell)
        self._sessions.add(session)
        tell(f"is connected to display {display.id}.")
        try:
            await socket.send(wire.pack(display, number))
            await session.run()
        finally:
            self._sessions.remove(session)
            tell(f"has disconnected. Still connected: {len(self._sessions)}.")

    def _tell_of(self, peer: str, what: str) -> None:
        self._tell(f"{peer} {what}")


def _token(request: Request) -> str:
    return "".join(request.headers.get_all("Authorization")).removeprefix("Bearer ")
