"""A server as a child process.

The SDK has a transport for this, but it reads lines of any length, and leaves the server's children
running if the server exits first or we are killed.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from botledger.adapters import processes
from botledger.adapters.connectors.watch import MAX_BYTES, Watch
from botledger.application.ports.connector import Server

_Incoming = SessionMessage | Exception
_Streams = tuple[MemoryObjectReceiveStream[_Incoming], MemoryObjectSendStream[SessionMessage]]

_LEAVE_S = 1.0
"""For the server to exit by itself once its input has ended."""
_LINE_COST = 256
"""Counted on top of its bytes, since a flood of short lines costs time."""
_LOG_BYTES = 2**17
_LOG_SHOWN_CHARS = 300


@asynccontextmanager
async def transport(server: Server, home: Path, watch: Watch) -> AsyncIterator[_Streams]:
    heard, incoming = anyio.create_memory_object_stream[_Incoming]()
    outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()
    child = _Child(server, home, watch, heard, to_say)
    with heard, incoming, outgoing, to_say:
        async with anyio.create_task_group() as group:
            group.start_soon(child.run)
            try:
                yield incoming, outgoing
            finally:
                incoming.close()
                outgoing.close()
                child.life.deadline = anyio.current_time() + (0 if watch.fault else _LEAVE_S)


class _Child:
    def __init__(
        self,
        server: Server,
        home: Path,
        watch: Watch,
        heard: MemoryObjectSendStream[_Incoming],
        to_say: MemoryObjectReceiveStream[SessionMessage],
    ) -> None:
        self.life = anyio.CancelScope(shield=True)
        self._server, self._home, self._watch = server, home, watch
        self._heard, self._to_say = heard, to_say
        self._line = bytearray()
        self._log = b""

    async def run(self) -> None:
        with self.life:
            try:
                status = await self._process().run(self._hear, self._keep_log)
            except OSError as error:
                self._watch.fail(
                    f"cannot be started: {error.strerror}: {error.filename}. "
                    "Install it, or correct its command and cwd."
                )
            else:
                log = self._server.mask(self._log.decode(errors="replace")).rstrip()
                last = " ".join(log[-_LOG_SHOWN_CHARS:].split())
                self._watch.fail(f"exited with status {status}.{last and ' It said: '}{last}")

    def _process(self) -> processes.Process:
        settings, home = self._server.settings, self._home
        assert settings.command
        secrets = {
            str(settings.credentials[name].env): settings.credentials[name].prefix + value
            for name, value in self._server.credentials.items()
        }
        if settings.cwd is None:  # Not the home itself: some servers serve their working folder.
            folder = home / "connectors" / self._server.name
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
        else:
            folder = home / Path(settings.cwd).expanduser()
        program = settings.command
        return processes.Process(
            [str(home / Path(program).expanduser()) if "/" in program else program, *settings.args],
            env=processes.environment() | settings.env | secrets,
            cwd=folder,
            stdin=_Lines(self._to_say),
        )

    async def _hear(self, chunk: bytes) -> None:
        if not self._watch.admit(len(chunk) + _LINE_COST * chunk.count(b"\n")):
            return
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            # Servers print banners among their messages.
            with suppress(ValueError, anyio.BrokenResourceError):
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                await self._heard.send(SessionMessage(message))
        self._line += rest
        if len(self._line) > MAX_BYTES:
            self._watch.flooded()

    async def _keep_log(self, chunk: bytes) -> None:
        self._log = (self._log + chunk)[-_LOG_BYTES:]
        await anyio.sleep(len(chunk) / MAX_BYTES)  # So that a flood here cannot take a core.


class _Lines:
    """Not a generator, which would be left unfinished when the server dies."""

    def __init__(self, messages: MemoryObjectReceiveStream[SessionMessage]) -> None:
        self._messages = messages

    def __aiter__(self) -> "_Lines":
        return self

    async def __anext__(self) -> bytes:
        message = (await anext(self._messages)).message
        return message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
