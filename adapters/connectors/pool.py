"""One live connection for each connector. All of this runs on the connectors' own loop."""

import logging
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from botledger.adapters.connectors.link import Link
from botledger.application.ports.connector import Server
from botledger.application.ports.tool import ToolError
from botledger.domain.bots.connector import Definition

_HERE = threading.local()


class Pool:
    def __init__(
        self, home: Path, start: Callable[[Callable[[], Awaitable[None]]], object]
    ) -> None:
        self._home = home
        self._start = start
        self._links: dict[str, Link] = {}
        _silence_the_sdk()

    async def tools(self, server: Server) -> Sequence[Definition]:
        async with self._listed(server) as (_, tools):
            return tools

    async def call(
        self, server: Server, choose: Callable[[Sequence[Definition]], str], given: dict[str, Any]
    ) -> str:
        async with self._listed(server) as (link, tools):
            return await link.call(choose(tools), given)

    @asynccontextmanager
    async def _listed(self, server: Server) -> AsyncIterator[tuple[Link, Sequence[Definition]]]:
        """Listing has no effect, so it is what finds out that an old connection has gone stale."""
        old = self._links.get(server.name)
        while True:
            link = self._link(server)
            with link.used():
                try:
                    tools = await link.tools()
                except ToolError:
                    link.retire()
                    if link is not old or link.timed_out:
                        raise
                else:
                    yield link, tools
                    return

    def _link(self, server: Server) -> Link:
        link = self._links.get(server.name)
        if link and link.server != server:  # A credential was set, changed or deleted.
            link.retire()
        if link is None or link.is_retired:
            link = self._links[server.name] = Link(server, self._home)
            self._start(link.serve)
        return link


def _silence_the_sdk() -> None:
    """On this thread only. It logs what servers say, with no secret masked."""
    _HERE.is_silent = True
    for name in list(logging.root.manager.loggerDict):
        if name == "client" or name.startswith("mcp."):
            logging.getLogger(name).addFilter(_is_elsewhere)


def _is_elsewhere(_: logging.LogRecord) -> bool:
    return not getattr(_HERE, "is_silent", False)
