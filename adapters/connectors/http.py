"""A server at a URL. The SDK's transport follows no redirect to another origin."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from botledger.adapters.connectors.watch import EXCHANGE, MAX_BYTES, Exchange, Watch
from botledger.application.ports.connector import Server


@asynccontextmanager
async def transport(server: Server, watch: Watch) -> AsyncIterator[Any]:
    settings = server.settings
    assert settings.url
    secrets = {
        str(settings.credentials[name].header): settings.credentials[name].prefix + value
        for name, value in server.credentials.items()
    }

    async def inspect(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            EXCHANGE.get(Exchange()).status = response.status_code
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            watch.fail("compressed its answer unasked, which could unfold to any size.")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Metered(response.stream, watch)

    async with (
        httpx2.AsyncClient(
            headers={**settings.headers, **secrets, "accept-encoding": "identity"},
            timeout=None,  # Each request has a deadline as a whole.
            trust_env=settings.url.lower().startswith("https:"),  # A proxy could read plain HTTP.
            event_hooks={"response": [inspect]},
        ) as client,
        streamable_http_client(
            settings.url,
            http_client=client,
            max_sse_event_size=2 * MAX_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


class _Metered(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, watch: Watch) -> None:
        self._stream = stream
        self._watch = watch

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            if not self._watch.admit(len(chunk)):
                raise httpx2.ReadError("The answer was refused.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
