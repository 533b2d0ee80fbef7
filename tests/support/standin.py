"""A loopback stand-in for a paid model API, in all four dialects. It keeps its own bill.

    with StandIn(answer="Paris.", rates={"input": "3", "output": "15"}, latency=0.02) as server:
        route = RouteSettings(provider="openai-chat", model="m", base_url=server.base_url())
        server.script(Fault.status(429, {"retry-after": "1"}), Fault("cut"))  # Then it behaves.
        ...
        server.requests[0].body, server.bill, server.peak_in_flight

`base_url(provider)` is what that provider's SDK takes. Settings are attributes, and may change
between calls. Unless `usage` is given, a prompt counts a token for every four bytes and the answer
one for every word and call. The output limit cuts both the answer and the output count.

A model that uses tools is a function of the request, the same in every dialect:

    def answer(request):  # It has .system, .task, .tools (their names) and .results.
        if not request.results:
            return Says(calls=[("read_file", {"path": "a.txt"})], reasoning="I should look.")
        return f"It says {request.results[0].text}"

A history that the vendor would refuse, such as a call without its result or a dropped signature,
gets a 400 and is noted in `server.rejections`.

As a process, `python -m tests.support.standin --latency 0.02` prints its root URL and serves until
it is ended. `GET /bill` gives {"bill": "0.12", "requests": 3}.

It shares no code with botledger, so that it can be a witness against it.
"""

import argparse
import asyncio
import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Context, Decimal, localcontext
from functools import cached_property
from typing import Literal

from tests.support import standin_history
from tests.support.standin_wire import DIALECTS, Answer, Tokens, sse

__all__ = ["Fault", "Received", "Says", "StandIn", "Tokens"]

_EXACT = Context(prec=100)


@dataclass(frozen=True)
class Fault:
    """What happens to one request. All but "status" and "raw" are billed in full.

    drop       the connection closes with no response
    hang       no response, until the client leaves
    stall      the first piece of text, then nothing until the client leaves
    cut        the connection closes after the first piece of text
    unfinished the body ends properly after the first piece of text, with no last event
    malformed  an event that is not JSON
    endless    `body`, or else more text, until the client leaves
    no_usage   a whole answer without usage
    refusal    the model refuses
    plain      one JSON body, although a stream was asked for
    raw        HTTP 200 with `body` as it is; `then_hang` leaves it unended
    """

    kind: Literal[
        "status", "drop", "hang", "stall", "cut", "unfinished", "malformed", "endless",
        "no_usage", "refusal", "plain", "raw",
    ]  # fmt: skip
    code: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes | None = None
    then_hang: bool = False

    @classmethod
    def status(cls, code, headers=None, error=None):
        body = json.dumps({"error": error or {"message": f"Scripted {code}"}}).encode()
        return cls("status", code, {"content-type": "application/json", **(headers or {})}, body)


@dataclass(frozen=True)
class Received:
    dialect: str | None
    path: str
    headers: dict
    body: dict

    @cached_property
    def conversation(self):
        return standin_history.read(self.dialect, self.body)

    @property
    def system(self):
        return self.conversation.system

    @property
    def tools(self):
        return [tool["name"] for tool in self.conversation.tools]

    @property
    def task(self):
        """The user's last message."""
        return next(t.text for t in reversed(self.conversation.turns) if t.role == "user")

    @property
    def results(self):
        """The tool results since that message, each with `text` and `failed`."""
        results = []
        for turn in self.conversation.turns:
            results = [] if turn.role == "user" else [*results, *turn.results]
        return results


@dataclass(frozen=True)
class Says:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each as (name, arguments). Arguments given as text are sent as they are."""
    reasoning: str = ""
    """It is signed where the dialect signs, and must come back."""


@dataclass
class StandIn:
    answer: object = "Hello from the stand-in."
    """Text or a `Says`, or a function from a `Received` to either."""
    usage: Tokens | None = None
    rates: dict = field(default_factory=lambda: {"input": "3", "output": "15"})
    """Dollars per million tokens, by the names of `Tokens`. A missing one is the input rate."""
    latency: float = 0.0
    """Seconds before the response starts."""
    pace: float = 0.0
    """Seconds between events."""
    model: str | None = None
    """The model that replies name, if not the one asked for."""
    record: bool = True
    port: int = 0
    listener: object = None
    """A socket to serve on in place of `port`, such as one from another network namespace."""

    def __post_init__(self):
        self.requests = []
        self.bill = Decimal(0)
        self.calls = self.connections = self.in_flight = self.peak_in_flight = 0
        self.abandoned = threading.Event()
        """Set once a client has left a response that hangs or never ends."""
        self.rejections = []
        self._faults = deque()
        self._examiner = standin_history.Examiner()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def base_url(self, provider="openai-chat"):
        return self.url if provider in ("anthropic", "gemini") else f"{self.url}/v1"

    def script(self, *faults):
        """One for each of the next requests. None lets a request through."""
        self._faults.extend(faults)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        at = {"sock": self.listener} if self.listener else {"host": "127.0.0.1", "port": self.port}
        listening = asyncio.start_server(self._connection, backlog=1024, **at)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = asyncio.run_coroutine_threadsafe(listening, self._loop).result()
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self):
        self._server.close()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.sleep(0)  # A task that never started would not close its socket.
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await asyncio.sleep(0)

    async def _connection(self, reader, writer):
        self.connections += 1
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                while await self._request(reader, writer):
                    await writer.drain()
            writer.close()
        except asyncio.CancelledError:
            writer.transport.abort()
        finally:
            writer.close()

    async def _request(self, reader, writer):
        """Serve one request, and say whether the connection stays open."""
        if (first := await reader.readexactly(1)) not in b"GP":
            return False  # Not HTTP: a TLS greeting, say.
        start, *lines = (first + await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        path = start.split()[1]
        if path == "/bill":
            return _send_json(writer, {"bill": format(self.bill, "f"), "requests": self.calls})
        dialect = next((name for name, d in DIALECTS.items() if d.path in path), None)
        request = Received(dialect, path, headers, json.loads(body or b"{}"))
        self.calls += 1
        if self.record:
            self.requests.append(request)
        fault = self._faults.popleft() if self._faults else None
        if dialect and fault is None and (why := self._examine(request)):
            self.rejections.append(why)
            fault = Fault.status(400, error={"message": why})
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            return await self._respond(
                request, fault if dialect else Fault.status(404), reader, writer
            )
        finally:
            self.in_flight -= 1

    def _examine(self, request):
        try:
            model = DIALECTS[request.dialect].read(request.body, request.path)[2]
            return self._examiner.fault(request.dialect, model, request.conversation)
        except (KeyError, TypeError, ValueError) as error:
            return f"The request is malformed: {error!r}"

    async def _respond(self, request, fault, reader, writer):
        kind = fault and fault.kind
        answer = None if kind in ("status", "raw") else self._work(request, kind)
        if self.latency:
            await asyncio.sleep(self.latency)
        if kind == "drop":
            return False
        if kind == "hang":
            return await self._until_abandoned(reader)
        if answer is None:
            writer.write(_head(fault.code, fault.headers) + _chunk(fault.body))
            return await self._until_abandoned(reader) if fault.then_hang else _end(writer)

        wire = DIALECTS[request.dialect]
        if kind == "plain" or not (request.body.get("stream") or "alt=sse" in request.path):
            return _send_json(writer, wire.whole(answer))
        opening, texts, closing = ([sse(e) for e in part] for part in wire.events(answer))
        if kind in ("stall", "cut", "unfinished", "malformed", "endless"):
            writer.write(_head() + b"".join(map(_chunk, opening + texts[:1])))
            return await self._break(fault, texts[0], reader, writer)
        chunks = [_head(), *map(_chunk, opening + texts + closing)]
        while self.pace and chunks:
            writer.write(chunks.pop(0))
            await writer.drain()
            await asyncio.sleep(self.pace)
        return _end(writer, b"".join(chunks))

    def _work(self, request, kind):
        """Decide the answer and bill it, whether or not the client stays for it."""
        prompt, limit, model = DIALECTS[request.dialect].read(request.body, request.path)
        says = self.answer(request) if callable(self.answer) else self.answer
        says = Says(says) if isinstance(says, str) else says
        pieces = re.findall(r"\s*\S+\s*|\s+", says.text)
        calls = tuple(
            (f"call_{self.port}_{self.calls}_{i}", name, a if isinstance(a, str) else json.dumps(a))
            for i, (name, a) in enumerate(says.calls)
        )
        signature = ""
        if calls or says.reasoning:
            ids = [call[0] for call in calls]
            signature = self._examiner.sign(model, request.conversation, says.reasoning, ids)
        output = len(pieces) + len(calls) + len(says.reasoning.split())
        tokens = self.usage or Tokens((len(prompt.encode()) + 3) // 4, output)
        finish = "refusal" if kind == "refusal" else "stop"
        if limit is not None and tokens.output > limit:
            pieces, tokens, finish = pieces[:limit], tokens._replace(output=limit), "length"
        with localcontext(_EXACT):
            for name, count in tokens._asdict().items():
                self.bill += Decimal(str(self.rates.get(name, self.rates["input"]))) * count / 10**6
        counted = None if kind == "no_usage" else tokens
        return Answer(
            self.model or model, pieces, finish, counted, calls, says.reasoning, signature
        )

    async def _break(self, fault, text_event, reader, writer):
        match fault.kind:
            case "stall":
                return await self._until_abandoned(reader)
            case "unfinished":
                return _end(writer)
            case "malformed":
                return _end(writer, _chunk(b'data: {"broken\n\n'))
            case "endless":
                more = fault.body or text_event
                with suppress(ConnectionError):
                    while True:
                        writer.write(_chunk(more * (1 + 60_000 // len(more))))
                        await writer.drain()
                        await asyncio.sleep(0)
                self.abandoned.set()
        return False

    async def _until_abandoned(self, reader):
        with suppress(ConnectionError):
            await reader.read()
        self.abandoned.set()
        return False


def _head(status=200, headers=None):
    fields = {
        "content-type": "text/event-stream",
        "transfer-encoding": "chunked",
        **(headers or {}),
    }
    lines = [f"HTTP/1.1 {status} Stand-in", *(f"{name}: {v}" for name, v in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def _chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


def _end(writer, data=b""):
    writer.write(data + b"0\r\n\r\n")
    return True


def _send_json(writer, value):
    head = _head(200, {"content-type": "application/json"})
    return _end(writer, head + _chunk(json.dumps(value).encode()))


def main():
    parser = argparse.ArgumentParser(description="A loopback stand-in for a paid model API.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0)
    parser.add_argument("--pace", type=float, default=0.0)
    parser.add_argument("--answer", default=StandIn.answer)
    parser.add_argument("--usage", type=lambda text: Tokens(*json.loads(text)), help="[100, 20]")
    parser.add_argument("--rates", type=json.loads, help='{"input": "3", "output": "15"}')
    given = {name: v for name, v in vars(parser.parse_args()).items() if v is not None}
    with StandIn(record=False, **given) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
