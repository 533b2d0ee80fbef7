"""Whole calls over loopback, against a stand-in that can misbehave."""

import asyncio
import gc
import gzip
import os
import socket
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import anyio
import pytest

from botledger.adapters.providers.dialects.chat import Chat
from botledger.adapters.providers.http import HttpProvider
from botledger.adapters.providers.transport import _proxy_for, httpx2
from botledger.application.ports.provider import OutcomeUnknown, Unbilled
from botledger.domain.pricing import Price, Usage
from botledger.domain.request import Message
from tests.adapters.providers.calls import DIALECTS, ask, call, chat, ignore, route
from tests.support.standin import Fault, StandIn, Tokens
from tests.support.standin_wire import sse

pytestmark = pytest.mark.anyio
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
both_loops = pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])


@both_loops
@each_dialect
async def test_text_streams_and_the_usage_prices_to_the_servers_own_bill(server, dialect):
    server.answer, server.usage = "Café 你好 done", Tokens(100, 20, 900)
    server.rates["cache_read"] = "0.3"
    pieces = []

    async def collect(text):
        pieces.append(text)

    reply = await route(server, dialect).complete(call(), collect)
    assert pieces == ["Café ", "你好 ", "done"]
    assert (reply.text, reply.finish, reply.model) == (server.answer, "stop", "m")
    assert Price(Decimal(3), Decimal(15), Decimal("0.3")).cost(reply.usage) == server.bill


@pytest.mark.parametrize("provider", [*DIALECTS, "deepseek", "openrouter", "xai", "ollama"])
async def test_the_output_limit_is_sent_and_a_cut_is_reported(server, provider):
    reply = await ask(server, provider, max_output_tokens=2)
    assert (reply.text, reply.finish, reply.usage.output) == ("Hello from ", "length", 2)


@pytest.mark.parametrize(
    ("used", "marks", "finish"),
    [
        (5, {"timings": {"predicted_n": 5}}, "length"),
        (4, {"timings": {"predicted_n": 4}}, "stop"),
        (5, {}, "stop"),
        (6, {}, "stop"),
    ],
)
async def test_only_llama_cpp_is_doubted_when_it_completes_at_the_limit(
    server, used, marks, finish
):
    response = {"status": "completed", "usage": {"input_tokens": 1, "output_tokens": used}}
    event = {"type": "response.completed", "response": response, **marks}
    server.script(Fault("raw", body=sse(event)))
    assert (await ask(server, "openai-responses", max_output_tokens=5)).finish == finish


@pytest.mark.parametrize(("name", "connections"), [("llama.cpp", 2), ("nginx", 1)])
async def test_a_server_that_hangs_up_unannounced_gets_a_new_connection(server, name, connections):
    server.script(Fault("raw", headers={"server": name}, body=sse(chat("Hi", "stop"))))
    await ask(server)
    await ask(server)
    assert server.connections == connections


@each_dialect
async def test_refusals_missing_usage_and_unstreamed_replies_are_read(server, dialect):
    server.usage = Tokens(3, 4)
    server.script(Fault("refusal"), Fault("no_usage"), Fault("plain"))
    assert (await ask(server, dialect)).finish == "refusal"
    assert (await ask(server, dialect)).usage is None
    plain = await ask(server, dialect)
    assert (plain.text, plain.usage, plain.model) == (server.answer, Usage(3, 4), "m")


@each_dialect
@pytest.mark.parametrize("kind", ["drop", "cut", "unfinished", "malformed"])
async def test_a_broken_reply_is_unknown_and_is_not_sent_again(server, dialect, kind):
    server.script(Fault(kind))
    with pytest.raises(OutcomeUnknown):
        await ask(server, dialect)
    assert server.calls == 1
    assert (await ask(server, dialect)).text == server.answer


@pytest.mark.parametrize("more", [None, b": " + b"." * 999 + b"\n\n", b"data: x"])
async def test_an_endless_reply_is_left(server, more):
    server.answer = "a" * 1000
    server.script(Fault("endless", body=more))
    with pytest.raises(OutcomeUnknown, match="passed"):
        await ask(server)
    assert await anyio.to_thread.run_sync(server.abandoned.wait, 5)


@pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
async def test_the_limits_count_bytes_after_decompression(server, kind):
    headers = {"content-encoding": "gzip", "content-type": kind}
    server.script(Fault("raw", headers=headers, body=gzip.compress(b" " * 20_000_000, 1)))
    with pytest.raises(OutcomeUnknown, match="passed"):
        await ask(server)


@pytest.mark.parametrize("kind", ["text/event-stream", "application/json", "text/plain", ""])
@pytest.mark.parametrize("form", [b"\n %s", b"data: %s\n\n"])
async def test_a_reply_is_read_whatever_its_content_type_says(server, kind, form):
    said = b'{"choices": [{"message": {"content": "a"}, "finish_reason": "stop"}]}'
    server.script(Fault("raw", headers={"content-type": kind}, body=form % said))
    assert (await ask(server)).text == "a"


async def test_a_long_answer_in_one_event_is_within_the_limits(server):
    server.answer, server.usage = "字" * 1_000_000, Tokens(1, 128_000)
    assert (await ask(server, "openai", max_output_tokens=128_000)).text == server.answer


async def test_the_outcome_stands_when_the_body_never_ends(server, monkeypatch):
    monkeypatch.setattr("botledger.adapters.providers.http.LINGER_S", 0.01)
    whole = b'data: {"choices":[{"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'
    server.script(Fault("raw", body=whole, then_hang=True), Fault("status", 429, then_hang=True))
    assert (await ask(server)).finish == "stop"
    with pytest.raises(Unbilled):
        await ask(server)


@each_dialect
async def test_every_status_is_classed(server, dialect):
    expected = (
        dict.fromkeys([301, 307, 400, 401, 402, 403, 404, 413, 422], "refused")
        | dict.fromkeys([409, 429, 503, 529], "retry")
        | dict.fromkeys([303, 408, 499, 502, 504, 520], "unknown")
        | {500: "retry" if dialect == "gemini" else "unknown"}
    )
    found = {}
    for status in expected:
        server.script(Fault.status(status, {"location": f"{server.url}/elsewhere"}))
        try:
            await ask(server, dialect)
        except Unbilled as refusal:
            found[status] = "retry" if refusal.retryable else "refused"
        except OutcomeUnknown:
            found[status] = "unknown"
    assert found == expected
    assert (server.calls, server.connections) == (len(expected), 1)


@both_loops
async def test_a_refused_connection_and_a_failed_handshake_are_unbilled(server):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for url in (f"http://127.0.0.1:{unheard.getsockname()[1]}", f"https{server.url[4:]}"):
            with pytest.raises(Unbilled, match="Cannot connect") as caught:
                await HttpProvider(Chat(), url).complete(call(), ignore)
            assert caught.value.retryable


async def test_text_that_json_cannot_carry_is_not_sent(server):
    with pytest.raises(Unbilled, match="cannot be sent"):
        await ask(server, messages=(Message("user", "\ud800"),))
    assert server.calls == 0


async def test_an_error_is_one_short_line_without_the_key(server):
    key = "sk-" + "s3cret" * 8
    server.script(Fault.status(401, error={"message": f"Bad\n\x1b[2J{key} " * 500}))
    with pytest.raises(Unbilled, match=r"HTTP 401: Bad .*Check the route's key") as caught:
        await HttpProvider(Chat(), server.base_url(), key).complete(call(), ignore)
    message = str(caught.value)
    assert message.isprintable()
    assert len(message) <= 600
    assert "s3" not in message
    assert "[secret]" in message


@both_loops
@each_dialect
@pytest.mark.parametrize("kind", ["hang", "stall"])
async def test_cancelling_ends_the_request(server, dialect, kind):
    server.script(Fault(kind))
    provider, heard = route(server, dialect), []

    async def hear(text):
        heard.append(text)

    with anyio.fail_after(10):
        async with anyio.create_task_group() as group:
            group.start_soon(provider.complete, call(), hear)
            while not (heard if kind == "stall" else server.calls):
                await anyio.sleep(0.001)
            group.cancel_scope.cancel()
    assert await anyio.to_thread.run_sync(server.abandoned.wait, 5)
    assert (await provider.complete(call(), ignore)).text == server.answer


async def test_the_listeners_own_error_comes_through_and_ends_the_request(server):
    async def fail(text):
        raise KeyError(text)

    server.script(Fault("stall"))
    with pytest.raises(KeyError):
        await route(server).complete(call(), fail)
    assert await anyio.to_thread.run_sync(server.abandoned.wait, 5)


@both_loops
async def test_routes_share_connections_until_they_are_closed(server):
    server.latency = 0.01
    for _ in range(3):
        async with anyio.create_task_group() as group:
            for dialect in DIALECTS * 4:
                group.start_soon(ask, server, dialect)
    assert (server.calls, server.connections) == (48, 16)
    provider = route(server)
    await provider.complete(call(), ignore)
    await provider.aclose()
    await provider.complete(call(), ignore)
    assert server.connections == 17


async def test_a_connection_that_the_server_closed_meanwhile_is_not_used():
    with StandIn() as first:
        await ask(first)
    with StandIn(port=first.port) as second:
        assert (await ask(second)).text == second.answer


def test_one_provider_serves_many_threads_and_loops(server):
    provider = route(server)

    def run(backend):
        return anyio.run(provider.complete, call(), ignore, backend=backend).text

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(run, ["asyncio", "trio"] * 4)) == [server.answer] * 8


def test_a_loop_that_ends_without_closing_leaves_nothing_behind(server):
    async def main():
        await ask(server)
        return weakref.ref(asyncio.get_running_loop())

    loop = asyncio.run(main())
    gc.collect()
    assert loop() is None


FORKING = """
import asyncio, os, sys
from botledger.adapters.providers.dialects.chat import Chat
from botledger.adapters.providers.http import HttpProvider
from tests.adapters.providers.calls import call, ignore

provider, loop = HttpProvider(Chat(), sys.argv[1]), asyncio.new_event_loop()
loop.run_until_complete(provider.complete(call(), ignore))
if os.fork() == 0:
    loop.run_until_complete(provider.complete(call(), ignore))
    loop.run_until_complete(provider.aclose())
    os._exit(0)
assert os.wait()[1] == 0
loop.run_until_complete(provider.complete(call(), ignore))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Only POSIX forks.")
def test_a_forked_child_neither_uses_nor_closes_its_parents_connection(server, pytestconfig):
    command = [sys.executable, "-c", FORKING, server.base_url()]
    subprocess.run(command, check=True, timeout=30, cwd=pytestconfig.rootpath)
    assert (server.calls, server.connections) == (3, 2)


async def test_loopback_never_goes_through_a_proxy(server, monkeypatch):
    with StandIn() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        await ask(server)
        assert (server.calls, proxy.connections) == (1, 0)


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("a.test", True), ("inner.test", False), ("localhost", False), ("[::1]", False)],
)
def test_other_hosts_follow_the_environments_proxy(monkeypatch, host, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", "inner.test")
    chosen = _proxy_for(httpx2.URL(f"https://{host}/v1"))
    assert chosen == ("http://proxy.test:3128" if proxied else None)
