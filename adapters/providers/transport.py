"""The connections that all routes share: one set for each event loop of each process.

Requests go straight to httpx2's transport, below its client, so there are no redirects, cookies,
`.netrc` logins or retries. Its pool scans every connection twice per request, so each connection
here has a pool to itself, and the idle ones wait on a stack.
"""

import os
import ssl
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from ipaddress import ip_address
from urllib.request import getproxies, proxy_bypass

import anyio
import httpx2
from anyio.lowlevel import RunVar

from botledger.application.ports.provider import OutcomeUnknown, Unbilled

CONNECT_TIMEOUT_S = 10.0
IDLE_S = 4.0
"""Under the 5 s at which common servers hang up: a request that crosses a hang-up ends unknown."""

# These promise keep-alive, then hang up after a stream. The next request could cross the hang-up,
# and must not be sent again, as nothing would prove that it was not read.
_HANG_UP_UNANNOUNCED = frozenset({"llama.cpp"})

_LIMITS = httpx2.Limits(max_connections=1, keepalive_expiry=IDLE_S)
_EXTENSIONS = {"timeout": {"connect": CONNECT_TIMEOUT_S}}  # The ledger times the rest.


class Endpoint:
    """One URL that takes POST requests."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        try:
            self._url = httpx2.URL(url)
        except (httpx2.InvalidURL, ValueError):
            raise Unbilled("base_url is not a valid address. Correct it.") from None
        self._host = self._url.netloc.decode()
        self._headers = httpx2.Headers({"host": self._host, **headers})
        self._proxy = _proxy_for(self._url)
        self._place = self._url.scheme, self._host, self._proxy

    @asynccontextmanager
    async def post(self, body: bytes) -> AsyncIterator[httpx2.Response]:
        """Send one request. Leaving before the response's end closes its connection."""
        request = httpx2.Request(
            "POST",
            self._url,
            headers=self._headers,
            stream=httpx2.ByteStream(body),
            extensions=_EXTENSIONS,
        )
        request.headers["content-length"] = str(len(body))
        idle = await _idle_connections()
        connection = await idle.take(self._place) or self._new_connection()
        try:
            response = await connection.handle_async_request(request)
            try:
                yield response
            finally:
                await response.aclose()
                if response.headers.get("server") in _HANG_UP_UNANNOUNCED:
                    await _close(connection)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise _not_connected(self._host, error) from None
        except httpx2.RequestError as error:
            raise OutcomeUnknown(f"The reply from {self._host} broke: {_reason(error)}.") from None
        finally:
            idle.put(self._place, connection)

    def _new_connection(self) -> httpx2.AsyncHTTPTransport:
        try:
            tls = _tls_context(needed=self._url.scheme == "https")
            return httpx2.AsyncHTTPTransport(verify=tls, limits=_LIMITS, proxy=self._proxy)
        except OSError as error:
            raise Unbilled(f"Cannot load certificates: {error}. Check SSL_CERT_FILE.") from None
        except (ValueError, ImportError, httpx2.InvalidURL):
            # The library's message may quote the proxy's password.
            raise Unbilled(
                "The environment's proxy is not usable. Give an http:// or https:// address, "
                "or install socksio for a SOCKS one."
            ) from None


_Place = tuple[str, str, str | None]


class _IdleConnections:
    def __init__(self, forget: Callable[[], object]) -> None:
        self._stacks: dict[_Place, deque[tuple[float, httpx2.AsyncHTTPTransport]]]
        self._stacks = defaultdict(deque)
        self.guard = self._close_with_loop(os.getpid(), forget)

    async def take(self, place: _Place) -> httpx2.AsyncHTTPTransport | None:
        stack = self._stacks[place]
        while stack and stack[0][0] < time.monotonic():
            await _close(stack.popleft()[1])
        return stack.pop()[1] if stack else None

    def put(self, place: _Place, connection: httpx2.AsyncHTTPTransport) -> None:
        self._stacks[place].append((time.monotonic() + IDLE_S, connection))

    async def aclose(self) -> None:
        for stack in list(self._stacks.values()):
            while stack:
                await _close(stack.pop()[1])

    async def _close_with_loop(
        self, pid: int, forget: Callable[[], object]
    ) -> AsyncGenerator[None]:
        """A loop closes its suspended generators as it ends. It has no other hook for that."""
        try:
            yield
        finally:
            if pid == os.getpid():
                forget()  # This generator refers to its loop, and would keep it for ever.
                await self.aclose()


# By process id: a forked child must neither use its parent's sockets nor shut them down.
_IDLE: RunVar[dict[int, _IdleConnections]] = RunVar("botledger_idle_connections")


async def _idle_connections() -> _IdleConnections:
    if (by_process := _IDLE.get(None)) is None:
        _IDLE.set(by_process := {})
    if (idle := by_process.get(pid := os.getpid())) is None:
        idle = by_process[pid] = _IdleConnections(lambda: by_process.pop(pid))
        await anext(idle.guard)
    return idle


async def close_idle_connections() -> None:
    """Calls in flight on this loop, which may be another ledger's, go on."""
    await (await _idle_connections()).aclose()


async def _close(connection: httpx2.AsyncHTTPTransport) -> None:
    with anyio.CancelScope(shield=True):
        await connection.aclose()


@cache
def _tls_context(*, needed: bool) -> ssl.SSLContext:
    """Loading the trusted roots is slow, so plain HTTP gets a context that trusts nobody."""
    return httpx2.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _proxy_for(url: httpx2.URL) -> str | None:
    if _is_this_machine(url.host):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_this_machine(host: str) -> bool:
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _not_connected(host: str, error: Exception) -> Unbilled:
    cause: BaseException | None = error
    while cause := cause and (cause.__cause__ or cause.__context__):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Unbilled(
                f"The certificate of {host} is not trusted: {cause.verify_message}. "
                "Check base_url, or name its issuer's file in SSL_CERT_FILE."
            )
    return Unbilled(f"Cannot connect to {host}: {_reason(error)}. Check base_url.", retryable=True)


def _reason(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__
