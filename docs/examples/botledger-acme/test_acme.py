"""Install this package, then run `pytest` here."""

import json
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from botledger_acme import Acme

import botledger
from botledger.testing import ProviderContract

WORDS = ["One, ", "two, ", "three."]


class FakeAcme(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        scene, words = self.server.scene, WORDS[: body["limit"]]
        self.server.unfinished.add(self)
        self.server.received.append(body)
        if scene == "hangs":
            self.rfile.read()  # Until the client leaves.
        else:
            last = {"finish": "stop" if words == WORDS else "length"}
            if scene != "omits-usage":
                last["tokens"] = [100, len(words)]
            events = [{"text": word} for word in words] + ([] if scene == "breaks" else [last])
            self.send_response(429 if scene == "is-busy" else 200)
            self.end_headers()
            self.wfile.write("\n".join(map(json.dumps, events)).encode())
        self.server.unfinished.remove(self)


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeAcme) as server:
        server.scene, server.received, server.unfinished = "answers", [], set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


class TestAcme(ProviderContract):
    @pytest.fixture(autouse=True)
    def _service(self, service):
        self.service = service

    def connect(self, scene):
        self.service.scene = scene
        return Acme(botledger.RouteSettings(provider="acme", base_url=self.service.url))

    def received(self):
        return len(self.service.received)

    def unfinished(self):
        return len(self.service.unfinished)


def test_a_route_finds_it_by_its_entry_point(service, tmp_path):
    routes = {"mine": {"provider": "acme", "base_url": service.url}}
    with botledger.open_sync(tmp_path, settings={"routes": routes}) as ledger:
        result = ledger.run("Count to three")
    assert (result.text, result.cost_usd) == ("One, two, three.", Decimal("0.00023"))
