"""Web servers on loopback, and a name service that knows of nothing else."""

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from botledger.adapters.browser import guard


class Site:
    """`pages` gives a path its HTML, (status, headers, body), or a function of the request."""

    def __init__(self, address="127.0.0.1", port=0):
        self.pages, self.requests, self.connections = {}, [], 0
        self.closing = threading.Event()
        site = self

        class Handler(BaseHTTPRequestHandler):
            def setup(self):
                site.connections += 1
                super().setup()

            def do_GET(self):
                site.requests.append(self.path)
                page = site.pages.get(self.path.partition("?")[0], (404, {}, "Not here"))
                page = page(self) if callable(page) else page
                status, headers, body = page if isinstance(page, tuple) else (200, {}, page)
                self.send_response(status)
                for name, value in ({"Content-Type": "text/html; charset=utf-8"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((address, port), Handler)
        self._server.handle_error = lambda *_: None  # Browsers hang up.
        self.port = self._server.server_port
        self.host = f"{address}:{self.port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class Names(dict):
    """Each name's answers, in order; the last repeats. No other name is ever looked up."""

    def __init__(self, setattr=setattr):
        self.asked = []
        setattr(guard, "resolve", self._resolve)

    async def _resolve(self, host):
        self.asked.append(host)
        answers = self.get(host, [[]])
        return answers.pop(0) if len(answers) > 1 else answers[0]


def page_of(text):
    return re.search(r"Page (\S+) at", text)[1]


def element(text, label):
    """The arguments that name an element of a page that was read."""
    line = next(line for line in text.splitlines() if label in line and "[ref=" in line)
    return {"page": page_of(text), "ref": re.search(r"\[ref=(\w+)", line)[1], "label": label}


def read_until(browser, text, wanted):
    for _ in range(200):
        if wanted in text:
            return text
        time.sleep(0.05)
        text = browser("read", page=page_of(text))
    raise AssertionError(text)
