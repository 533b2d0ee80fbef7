"""A loopback proxy in front of the test's PostgreSQL server, which can cut a commit off."""

import socket
import socketserver
import threading
from collections import deque
from contextlib import suppress
from select import select
from urllib.parse import urlsplit


class Proxy(socketserver.ThreadingTCPServer):
    """`script` gives the fates of the next commits that append events.

    "unheard": the server never gets it. "unanswered": it lands, and the client is never told.
    """

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = urlsplit(url).port
        self.url = url.replace(f":{self.target}/", f":{self.server_address[1]}/")
        self.script = deque()
        self.messages = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client, proxy = self.request, self.server
        with socket.create_connection(("127.0.0.1", proxy.target)) as server, suppress(OSError):
            while True:
                source = select([client, server], [], [])[0][0]
                data = source.recv(2**20)
                appends = b"unnest(ARRAY" in data and data.endswith(b"COMMIT\0")
                fate = proxy.script.popleft() if appends and proxy.script else None
                if not data or fate == "unheard":
                    return
                proxy.messages += source is client
                (server if source is client else client).sendall(data)
                if fate == "unanswered":
                    server.recv(2**20)
                    return
