"""One connection to one server, shared by the calls that are under way."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anyio
import msgspec
from mcp import Client, ClientSession, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from botledger.adapters.connectors import http, stdio
from botledger.adapters.connectors.watch import EXCHANGE, Exchange, Watch
from botledger.application.ports.connector import Server
from botledger.application.ports.tool import CutOff, ToolError
from botledger.domain.bots.connector import Definition

MAX_PAGES = 100
MAX_TOOLS = 2000

_UNREADABLE = (types.PARSE_ERROR, types.INVALID_REQUEST)
"""The codes that the SDK makes up when what came back was not an answer."""


class Link:
    def __init__(self, server: Server, home: Path) -> None:
        self.server = server
        self.is_retired = False
        self.timed_out = False
        self._home = home
        self._watch = Watch()
        self._session: ClientSession | None = None
        self._settled = anyio.Event()
        self._users = 0
        self._waits: set[anyio.CancelScope] = set()

    async def serve(self) -> None:
        """Hold the connection open until it fails, or is retired and no longer used."""
        watch, server = self._watch, self.server
        EXCHANGE.set(exchange := Exchange())
        if server.settings.url:
            transport = http.transport(server, watch)
        else:
            transport = stdio.transport(server, self._home, watch)
        try:
            with watch.scope:
                async with Client(transport, cache=None, validate_tool_results=False) as client:
                    self._session = client.session
                    self._settled.set()
                    try:
                        await anyio.sleep_forever()
                    finally:
                        self._end("was closed.")
        except Exception as error:
            self._end(_fault(error, exchange))
        finally:
            self._end("was closed.")

    @contextmanager
    def used(self) -> Iterator[None]:
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if self.is_retired:
                self.retire()

    def retire(self) -> None:
        """Take no more calls, and end once those under way have."""
        self.is_retired = True
        if not self._users:
            self._watch.scope.cancel()

    async def tools(self) -> list[Definition]:
        found: list[Definition] = []
        with self._request(self.server.settings.start_timeout_s, "start_timeout_s", ToolError):
            await self._settled.wait()
            page = None
            for _ in range(MAX_PAGES):
                listed = await self._connected().list_tools(params=page)
                found += map(_definition, listed.tools)
                if len(found) > MAX_TOOLS:
                    break
                if not listed.next_cursor:
                    return found
                page = types.PaginatedRequestParams(cursor=listed.next_cursor)
        raise self._error(
            ToolError, f"lists over {MAX_TOOLS:,} tools or {MAX_PAGES} pages. Have it offer fewer."
        )

    async def call(self, tool: str, given: dict[str, Any]) -> str:
        """Through the session, since the SDK's client sends some failed calls again."""
        with self._request(self.server.settings.timeout_s, "timeout_s", CutOff):
            result = await self._connected().call_tool(tool, given, allow_input_required=True)
        if not isinstance(result, types.CallToolResult):
            raise self._error(ToolError, "asked for input of its own, which is not supported.")
        if result.is_error:
            raise ToolError(_text(result) or "The tool failed, and did not say why.")
        return _text(result)

    @contextmanager
    def _request(self, seconds: float, setting: str, lost: type[ToolError]) -> Iterator[None]:
        """Bound the block, and raise `lost` if it ends with no answer from the server."""
        EXCHANGE.set(exchange := Exchange())
        self._watch.expect(self._users)
        try:
            with anyio.move_on_after(seconds) as wait:
                self._waits.add(wait)
                yield
                return
        except Exception as error:
            if _is_answer(error, exchange):
                raise self._error(ToolError, _fault(error, exchange)) from None
            fault = _fault(error, exchange)
        else:
            self.timed_out = self._watch.fault is None
            fault = f"did not answer within {seconds:g} s. Check it, or raise its {setting}."
        finally:
            self._waits.discard(wait)
        self.is_retired = True
        raise self._error(lost, self._watch.fault or fault)

    def _connected(self) -> ClientSession:
        if self._session is None:
            raise ConnectionError
        return self._session

    def _end(self, fault: str) -> None:
        self.is_retired, self._session = True, None
        self._watch.fault = self._watch.fault or fault
        self._settled.set()
        for wait in self._waits:
            wait.cancel()

    def _error(self, kind: type[ToolError], fault: str) -> ToolError:
        return kind(f"Connector {self.server.name} {fault}")


def _is_answer(error: Exception, exchange: Exchange) -> bool:
    """The server itself said no. A gateway's 5xx does not tell whether the server acted."""
    if not isinstance(error, MCPError) or isinstance(error, ConnectionClosedError):
        return False
    return exchange.status < 500 and (exchange.status >= 300 or error.code not in _UNREADABLE)


def _fault(error: BaseException, exchange: Exchange) -> str:
    """A parser's message is left out: it quotes its input cut short, which defeats masking."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if exchange.status in (401, 403):
        return f"refused access (HTTP {exchange.status}). Its credential may be missing or wrong."
    if 300 <= exchange.status < 400:
        return "redirects elsewhere, which is not followed. Correct its url."
    if isinstance(error, ConnectionClosedError):
        cause = f" ({type(error.__cause__).__name__})" if error.__cause__ else ""
        return f"could not be reached, or dropped the connection{cause}. Check that it is running."
    if isinstance(error, MCPError) and error.code != types.PARSE_ERROR:
        status = f" (HTTP {exchange.status})" if exchange.status >= 400 else ""
        return f"gave an error{status}: {error.message}"
    return f"gave an answer that is not MCP ({type(error).__name__}). Check its settings."


def _definition(tool: types.Tool) -> Definition:
    hints = (
        tool.annotations.model_dump(by_alias=True, exclude_none=True) if tool.annotations else {}
    )
    return Definition(
        tool.name, tool.description or "", tool.input_schema, tool.output_schema, hints
    )


def _text(result: types.CallToolResult) -> str:
    pieces = [_piece(block) for block in result.content]
    has_text = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        pieces.append(msgspec.json.encode(result.structured_content).decode())
    return "\n".join(pieces)


def _piece(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
            return f"{uri}:\n{text}"
        case types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
        case _:
            return f"[{block.type} left out: only text is shown]"
