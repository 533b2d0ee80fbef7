"""A provider made of a dialect, an address and a key."""

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

import anyio
import msgspec
from attrs import evolve

from botledger.adapters.providers.dialects.base import Dialect, Reader
from botledger.adapters.providers.dialects.failures import Failure, http_failure
from botledger.adapters.providers.dialects.sse import EventSplitter
from botledger.application.ports.provider import (
    ModelFacts,
    OnText,
    OutcomeUnknown,
    Provider,
    Unbilled,
)
from botledger.application.secrets import MASK
from botledger.domain.call import Call, Reply
from botledger.domain.pricing import Price

if TYPE_CHECKING:
    import httpx2

    from botledger.adapters.providers.transport import Endpoint

ListPrice = Callable[[str, float, Mapping[str, str]], Price | None]
"""From the model that answered, the Unix time of the call and the reply's terms."""

EVENT_BYTES = 2 * 2**20
"""The room for one event, before the allowances for the size of the call."""
ERROR_BYTES = 64 * 2**10
MESSAGE_CHARS = 600
LINGER_S = 1.0
"""How long to wait for the end of a body once the outcome is known."""

_HEADERS = {
    "content-type": "application/json",
    "accept": "text/event-stream, application/json",
    "accept-encoding": "identity",
    "user-agent": "botledger",
}


class HttpProvider(Provider):
    """For example `HttpProvider(Chat(), "http://127.0.0.1:8080/v1", key)`."""

    def __init__(
        self,
        dialect: Dialect,
        base_url: str,
        key: str | None = None,
        *,
        list_price: ListPrice | None = None,
    ) -> None:
        self._dialect = dialect
        self._base_url = base_url.rstrip("/")
        self._key = key
        self._list_price = list_price
        self._endpoints: dict[str, Endpoint] = {}

    def describe(self) -> ModelFacts:
        return ModelFacts(secrets=(self._key,) if self._key else ())

    async def prepare(self) -> None:
        """Load the HTTP library before the first hold is taken."""
        if not self._endpoints:
            import botledger.adapters.providers.transport  # noqa: F401

    async def complete(self, call: Call, on_text: OnText) -> Reply:
        sent_at = time.time()
        reader = self._dialect.reader(call)
        try:
            body = self._encode(call)
            async with self._endpoint(call.model).post(body) as response:
                if not response.is_success:
                    raise await self._failure(response)
                await _read(response, reader, on_text, len(body), call.max_output_tokens)
            reply = reader.reply()
        except (Unbilled, OutcomeUnknown) as failure:
            failure.args = (self._one_line(str(failure)),)
            raise
        at_limit = reply.usage is not None and reply.usage.output >= call.max_output_tokens
        if reader.hides_cuts and at_limit and reply.finish == "stop":
            reply = evolve(reply, finish="length")
        if self._list_price is None:
            return reply
        price = self._list_price(reply.model or call.model, sent_at, reader.terms)
        return evolve(reply, price=price, unlisted=price is None)

    async def aclose(self) -> None:
        if self._endpoints:
            from botledger.adapters.providers.transport import close_idle_connections

            await close_idle_connections()

    def _encode(self, call: Call) -> bytes:
        try:
            return msgspec.json.encode(self._dialect.body(call))
        except (TypeError, ValueError, RecursionError) as error:
            raise Unbilled(f"The task cannot be sent as JSON: {error}. Correct it.") from None

    def _endpoint(self, model: str) -> "Endpoint":
        if model not in self._endpoints:
            from botledger.adapters.providers.transport import Endpoint

            if self._key and not is_sendable(self._key):
                raise Unbilled("The key holds a space or a character that no key has. Correct it.")
            url = self._base_url + self._dialect.path(model)
            self._endpoints[model] = Endpoint(url, _HEADERS | self._dialect.headers(self._key))
        return self._endpoints[model]

    async def _failure(self, response: "httpx2.Response") -> Failure:
        """The status decides, even if the body that explains it never ends."""
        import httpx2

        body = bytearray()
        with anyio.move_on_after(LINGER_S), suppress(httpx2.RequestError):
            async with aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    body += chunk
                    if len(body) > ERROR_BYTES:
                        break
        status, unbilled = response.status_code, self._dialect.unbilled
        said = bytes(body[:ERROR_BYTES])
        return http_failure(status, response.headers, said, unbilled, time.time())

    def _one_line(self, message: str) -> str:
        """Servers echo keys. Mask before cutting, or half a key would no longer be recognised."""
        if self._key:
            message = message.replace(self._key, MASK)
        message = " ".join(message.split())
        if len(message) > MESSAGE_CHARS:
            message = f"{message[: MESSAGE_CHARS - 100]} ... {message[-95:]}"
        return "".join(c if c.isprintable() else "?" for c in message)


def is_sendable(key: str) -> bool:
    """An HTTP library that refuses a header quotes it, so a bad key must not get that far."""
    return key.isascii() and key.isprintable() and " " not in key


async def _read(
    response: "httpx2.Response", reader: Reader, on_text: OnText, sent_bytes: int, tokens: int
) -> None:
    # One event may repeat the request, escaped, and the whole answer. Each token may be an event.
    event_bytes = EVENT_BYTES + 3 * sent_bytes + 32 * tokens
    room = total_bytes = 4 * event_bytes + 1024 * tokens
    opening = b""  # It tells JSON from events, where servers' content types cannot be trusted.
    splitter, whole = EventSplitter(event_bytes), bytearray()

    async def deliver(events: list[bytes]) -> None:
        for data in events:
            if not reader.done and (text := reader.feed(data)):
                await on_text(text)

    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            if (room := room - len(chunk)) < 0:
                raise OutcomeUnknown(f"The reply passed {total_bytes:,} bytes without ending.")
            if (opening := opening or chunk.lstrip()[:1]) == b"{":
                whole += chunk
                continue
            await deliver(splitter.feed(chunk))
            if reader.done:
                return await _linger(chunks)
    if not whole:
        await deliver(splitter.flush())
    elif text := reader.feed(bytes(whole), whole=True):
        await on_text(text)


async def _linger(chunks: AsyncIterator[bytes]) -> None:
    """Only a connection that was read to its end is reused. The reply stands whatever happens."""
    with anyio.move_on_after(LINGER_S), suppress(Exception):
        await anext(chunks, None)
