"""MCP servers, on the official SDK.

The SDK's connection belongs to the task that opened it, while a ledger is used from any thread and
event loop. So connections live on one loop of their own, and calls are handed over to it. Nothing
is imported or started before the first of them.
"""

import threading
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import anyio

from botledger.adapters.extras import install_command
from botledger.adapters.loop import Loop
from botledger.application.forks import ForkHooks
from botledger.application.ports.connector import Server, Servers
from botledger.application.ports.tool import CutOff, ToolError
from botledger.domain.bots.connector import Definition
from botledger.domain.errors import StoreError

if TYPE_CHECKING:
    from botledger.adapters.connectors.pool import Pool

T = TypeVar("T")

_INHERITED: list[object] = []
"""A parent's connections, kept from the collector: closing them would disturb the parent."""


class McpServers(Servers):
    def __init__(self, home: Path) -> None:
        self._home = home
        self._loop = Loop()
        self._lock = threading.Lock()
        self._pool: Pool | None = None
        self._is_used = self._is_closed = False
        _FORKS.add(self)

    async def tools(self, server: Server) -> Sequence[Definition]:
        return await self._hand(lambda pool: pool.tools(server))

    async def call(
        self, server: Server, choose: Callable[[Sequence[Definition]], str], given: dict[str, Any]
    ) -> str:
        return await self._hand(lambda pool: pool.call(server, choose, given))

    async def aclose(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._is_used:
            await anyio.to_thread.run_sync(self._loop.close)

    async def _hand(self, work: Callable[["Pool"], Awaitable[T]]) -> T:
        with self._lock:
            if self._is_closed:
                raise ToolError("The ledger is closed, and its connectors with it.")
            self._is_used = True
        try:
            return await self._loop.hand(lambda: work(self._open()))
        except StoreError:
            raise CutOff("The ledger was closed during the call.") from None

    def _open(self) -> "Pool":
        """On the connectors' loop, where a slow import holds up nobody else."""
        if self._pool is None:
            try:
                from botledger.adapters.connectors.pool import Pool
            except ImportError:
                raise ToolError(f"Connectors need an extra: {install_command('mcp')}") from None
            self._pool = Pool(self._home, self._loop.start)
        return self._pool

    def _in_child(self) -> None:
        _INHERITED.append(self._pool)
        self._lock, self._pool, self._is_used = threading.Lock(), None, False


_FORKS = ForkHooks(child=McpServers._in_child)
