"""The SOCKS5 proxy (RFC 1928) that is a browser's only way to the network.

Chromium gives it names, not addresses. It looks each up once, and connects to the very address
that it judged, so a name cannot change its answer in between. Being below HTTP, it meets a
redirect, a frame, a WebSocket and a service worker's fetch all as the same thing: a connection.
"""

import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

import anyio
from anyio.abc import ByteStream, SocketAttribute, SocketStream, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream

from botledger.domain.bots import hosts

MAX_CONNECTIONS = 256
MAX_BYTES = 256 * 2**20
"""Received since the Bot's last call."""
CONNECT_S = 10.0

_NO_PASSWORD = b"\x05\x00"
_CONNECTED, _DENIED = (bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0]) for code in (0, 2))
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_ENDED = (
    OSError,
    anyio.BrokenResourceError,
    anyio.ClosedResourceError,
    anyio.EndOfStream,
    anyio.IncompleteRead,
)


class Denied(Exception):
    """Why a connection was not made, for the model."""


async def resolve(host: str) -> list[str]:
    found = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(address[0] for *_, address in found))


class Guard:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._open = anyio.Semaphore(MAX_CONNECTIONS)
        self._room = MAX_BYTES
        self.grants: tuple[str, ...] = ()

    def renew(self, grants: tuple[str, ...]) -> None:
        self.grants, self._room = grants, MAX_BYTES

    async def serve(self, *, task_status: TaskStatus[int]) -> None:
        async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener:
            task_status.started(listener.extra(SocketAttribute.local_port))
            await listener.serve(self._handle)

    async def _handle(self, browser: SocketStream) -> None:
        with suppress(*_ENDED):
            async with browser, self._open:
                with anyio.fail_after(CONNECT_S):
                    wanted = await _greet(browser)
                try:
                    server = await self._connect(*wanted)
                except Denied as why:
                    self._tell(str(why))
                    await browser.send(_DENIED)
                    return
                async with server:
                    await browser.send(_CONNECTED)
                    await self._relay(browser, server)

    async def _connect(self, host: str, port: int) -> SocketStream:
        name = f"{hosts.canonical(host)}:{port}"
        addresses = await _addresses(host)
        if not hosts.is_granted(host, port, self.grants) and not all(
            map(hosts.is_public, addresses)
        ):
            raise Denied(f"Refused {name}: it is local or private. Your owner can grant that host.")
        for address in addresses[:4]:
            with suppress(OSError), anyio.fail_after(CONNECT_S / min(4, len(addresses))):
                return await anyio.connect_tcp(address, port)
        raise Denied(f"Nothing answers at {name}.")

    async def _relay(self, browser: ByteStream, server: ByteStream) -> None:
        async def copy(source: ByteStream, sink: ByteStream) -> None:
            with suppress(*_ENDED):
                async for chunk in source:
                    self._room -= len(chunk) if source is server else 0
                    if self._room < 0:
                        self._tell(f"Loading was stopped after {MAX_BYTES // 2**20} MiB.")
                        break
                    await sink.send(chunk)
            both.cancel_scope.cancel()

        async with anyio.create_task_group() as both:
            both.start_soon(copy, browser, server)
            both.start_soon(copy, server, browser)


async def _greet(browser: SocketStream) -> tuple[str, int]:
    """Chromium sends an address as a name too, so no other kind of request is understood."""
    read = BufferedByteReceiveStream(browser).receive_exactly
    version, methods = await read(2)
    if version != 5 or not methods:
        raise ConnectionAbortedError
    await read(methods)
    await browser.send(_NO_PASSWORD)
    *request, length = await read(5)
    if bytes(request) != _CONNECT_BY_NAME:
        raise ConnectionAbortedError
    rest = await read(length + 2)
    return rest[:-2].decode("ascii", "replace"), int.from_bytes(rest[-2:])


async def _addresses(host: str) -> list[str]:
    with suppress(ValueError):
        return [str(ip_address(host.strip("[]")))]
    if host.endswith(".invalid"):  # What we switch off is sent there, and is worth no word.
        raise ConnectionAbortedError
    with suppress(OSError, ValueError), anyio.fail_after(CONNECT_S):
        if addresses := await resolve(host):
            return addresses
    raise Denied(f"The host {host} was not found.")
