"""This process's llama.cpp servers, one for each model.

Each is a child process rather than a thread. So a crash in native code does not take the host
with it, llama.cpp cannot write to the host's terminal, and a `fork` copies none of its threads.
"""

import atexit
import json
import os
import subprocess
import sys
import threading

import anyio
from attrs import asdict, field, frozen

from botledger.adapters.local.models import Spec
from botledger.application.ports.provider import Unbilled

POLL_S = 0.02


@frozen
class Endpoint:
    url: str
    key: str = field(repr=False)


class Server:
    """Starts at once, and fetches and loads in the background."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._outcome: Endpoint | str | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "botledger.adapters.local.serve"],
            bufsize=0,  # A buffer has a lock, which a fork could copy while it is held.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
        )
        threading.Thread(target=self._greet, name="botledger-local", daemon=True).start()

    async def ready(self) -> Endpoint:
        """A waiter that is cancelled leaves the server loading, for the next one."""
        while self._outcome is None:  # Waiters are on many loops and threads, so they poll.
            await anyio.sleep(POLL_S)
        if isinstance(self._outcome, str):
            raise Unbilled(self._outcome)
        return self._outcome

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_dead(self) -> bool:
        return isinstance(self._outcome, str) or self._process.poll() is not None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._close_pipes()

    def disown(self) -> None:
        """In a forked child, whose copy of the pipe would keep the parent's server alive."""
        self._close_pipes()
        self._process.returncode = 0  # It is not this process's child, to signal or to wait for.

    def _close_pipes(self) -> None:
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            pipe.close()

    def _greet(self) -> None:
        assert self._process.stdin
        assert self._process.stdout
        try:
            self._process.stdin.write(json.dumps(asdict(self._spec)).encode() + b"\n")
            answer = json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            answer = {
                "error": f"llama.cpp stopped while loading {self._spec.model}. "
                "Check that it is a whole GGUF chat model that fits in memory."
            }
        if "error" in answer:
            self.stop()
        self._outcome = answer.get("error") or Endpoint(**answer)


_servers: dict[Spec, Server] = {}
_lock = threading.Lock()


def server_for(spec: Spec) -> Server:
    """The server that is running or starting, else a new one."""
    with _lock:
        if spec in _servers and _servers[spec].is_dead:
            _servers.pop(spec).stop()
        if spec not in _servers:
            try:
                _servers[spec] = Server(spec)
            except OSError as error:
                raise Unbilled(f"Cannot start {sys.executable}: {error.strerror}.") from None
        return _servers[spec]


@atexit.register
def _stop_all() -> None:
    while _servers:
        _servers.popitem()[1].stop()


def _forget_all() -> None:
    global _lock
    _lock = threading.Lock()
    while _servers:
        _servers.popitem()[1].disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all)
