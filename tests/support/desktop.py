"""A display, an agent and a form, each a real process that the test starts, on loopback.

    def test_typing(rig):                  # Import `rig` and `_shared_rig` to use it.
        link = rig.agent.link              # Or give rig.agent.pairing_file to `computer add`.
        ...click at NAME, type "Ann", click at SUBMIT...
        assert rig.form.wait("submit") == {"name": "Ann", "secret": ""}

`rig` is shared within a module, and its form is cleared for each test. A test that revokes,
rotates or kills makes an agent of its own: `with Agent(tmp_path, rig.screen) as agent`.
`Relay(agent)` stands between a client and an agent, to delay the bytes or to cut them off.
"""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import attrs
import pytest

from botledger.adapters.agent.home import Home
from botledger.adapters.remote import pairing
from botledger.application.ports.computer import ComputerRefused, Link
from tests.support.outside import missing

NAME, SECRET, SUBMIT, BLANK = (150, 35), (150, 85), (70, 140), (350, 250)
"""Points on the form: its two fields, its button, and a place where there is nothing."""
PATIENCE_S = 30


def eventually(look):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.01)
    return found


@contextmanager
def refused(cause, match=None):
    with pytest.raises(ComputerRefused, match=match) as caught:
        yield
    assert caught.value.cause == cause


class _Process:
    child = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, *, kill=False):
        if child := self.child:
            self.child = None
            child.kill() if kill else child.terminate()
            with child:
                try:
                    child.wait(PATIENCE_S)
                finally:
                    child.kill()


class Screen(_Process):
    """An Xvfb on a display number that it finds free."""

    def __init__(self, width=800, height=600):
        self.size = width, height

    def start(self):
        if not (shutil.which("Xvfb") and shutil.which("xrandr") and find_spec("_tkinter")):
            missing("Xvfb, xrandr or Tk is not installed.")
        shape = "{}x{}x24".format(*self.size)
        self.child = subprocess.Popen(
            ["Xvfb", "-displayfd", "1", "-screen", "0", shape, "-nolisten", "tcp", "-noreset"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.name = f":{int(self.child.stdout.readline())}"
        self.env = os.environ | {"DISPLAY": self.name, "LC_ALL": "C.UTF-8"}

    def run(self, *command, **options):
        subprocess.run(command, env=self.env, check=True, capture_output=True, **options)

    def resize(self, width, height):
        """To no more than the size that it started with."""
        mode = f"{width}x{height}"
        timings = [width] * 4 + [height] * 4
        with suppress(subprocess.CalledProcessError):  # The mode may be there already.
            self.run("xrandr", "--newmode", mode, "0", *map(str, timings))
            self.run("xrandr", "--addmode", "screen", mode)
        self.run("xrandr", "--output", "screen", "--mode", mode)

    def set_dpi(self, dpi):
        self.run("xrdb", "-nocpp", "-merge", input=f"Xft.dpi: {dpi}\n".encode())

    def held(self):
        """The key codes and buttons that are down, as the X server itself has them."""
        from Xlib.display import Display

        x = Display(self.name)
        try:
            keys, mask = x.query_keymap(), x.screen().root.query_pointer().mask
        finally:
            x.close()
        down = [code for code in range(256) if keys[code // 8] >> code % 8 & 1]
        return down + [f"button {n}" for n in (1, 2, 3) if mask & 0x80 << n]


class Form(_Process):
    """A Tk program at the top left, 400 by 300, which reports all that it receives."""

    def __init__(self, screen):
        self._screen = screen

    def start(self):
        self.child = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("desktop_form.py")],
            env=self._screen.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._ask("clear")

    def events(self, *kinds):
        """[kind, value] since the last `clear`: key, key_up, down, up, wheel and submit."""
        return [each for each in self._ask("look")["events"] if not kinds or each[0] in kinds]

    def fields(self):
        return self._ask("look")["fields"]

    def wait(self, kind):
        """The value of the latest event of that kind, once there is one."""
        return eventually(lambda: self.events(kind))[-1][1]

    def clear(self):
        self._ask("clear")

    def paint(self, colour):
        """Change how the window looks. `clear` makes it white again."""
        self._ask(f"paint {colour}")

    def _ask(self, line):
        print(line, file=self.child.stdin, flush=True)
        return json.loads(self.child.stdout.readline())


class Agent(_Process):
    """`botledger agent serve`, with `work` approved. Without a screen it has no display at all."""

    def __init__(self, folder, screen=None, *, allow=("command", "desktop"), **settings):
        self.home, self.work = Home(Path(folder, "agent")), Path(folder, "work").resolve()
        self.work.mkdir(parents=True, exist_ok=True)
        self._log = Path(folder, "agent.log")
        self._env = screen.env if screen else os.environ | {"DISPLAY": ""}
        chosen = {"name": "desk", "port": free_port(), "folders": (str(self.work),), "allow": allow}
        self.home.save(attrs.evolve(self.home.current(), **chosen | settings))
        self.pairing_file = Path(shutil.copy(self.home.pairing_file, folder))
        self.link = pairing.read(self.pairing_file)

    def start(self):
        with self._log.open("ab") as log:
            self.child = subprocess.Popen(
                [sys.executable, "-m", "botledger", "agent", "serve", self.home.folder],
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        assert b"Listening" in self.child.stdout.readline(), self.said()

    def said(self):
        """What it has shown its owner."""
        return self._log.read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Relay:
    """A TCP relay to an agent. Pair with its `link` or `pairing_file`.

    `delay_s` is added to each round trip. `received` counts the bytes from the agent.
    """

    def __init__(self, agent, delay_s=0.0):
        self._to, self._delay_s = agent.link.pairing.port, delay_s
        self._server = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._deaf, self.received = [], False, 0
        port = self._server.getsockname()[1]
        self.link = Link(attrs.evolve(agent.link.pairing, port=port), agent.link.token)
        self.pairing_file = agent.pairing_file.with_name(f"relay-{port}.json")
        self.pairing_file.write_text(pairing.dumps(self.link))

    def __enter__(self):
        _spawn(self._accept)
        return self

    def __exit__(self, *_):
        _shut(self._server)
        self.cut()

    def lose_replies(self):
        """Until `cut`, requests get through and nothing comes back."""
        self._deaf = True

    def cut(self):
        """End the connections that are open. New ones work."""
        while self._sockets:
            _shut(self._sockets.pop())
        self._deaf = False

    @contextmanager
    def cutting_when(self, happened):
        """Lose the replies, and cut once `happened()` shows that a request has had its effect."""

        def watch():
            try:
                eventually(happened)
            finally:
                self.cut()

        self.lose_replies()
        watcher = _spawn(watch)
        try:
            yield
        finally:
            watcher.join()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._server.accept()[0], socket.socket()
                self._sockets += near, far
                far.connect(("127.0.0.1", self._to))
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    pipe = queue.SimpleQueue()
                    _spawn(self._read, source, pipe, source is far)
                    _spawn(self._write, sink, pipe)

    def _read(self, source, pipe, is_reply):
        with suppress(OSError):
            while data := source.recv(2**18):
                self.received += len(data) * is_reply
                if not (is_reply and self._deaf):
                    pipe.put((time.monotonic() + self._delay_s / 2, data))
        pipe.put(None)

    def _write(self, sink, pipe):
        with suppress(OSError):
            for due, data in iter(pipe.get, None):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def _spawn(target, *args):
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread


def _shut(each):
    with each, suppress(OSError):
        each.shutdown(socket.SHUT_RDWR)


@dataclass(frozen=True)
class Rig:
    screen: Screen
    form: Form
    agent: Agent


@pytest.fixture(scope="module")
def _shared_rig(tmp_path_factory):
    with ExitStack() as exits:
        screen = exits.enter_context(Screen())
        form = exits.enter_context(Form(screen))
        yield Rig(screen, form, exits.enter_context(Agent(tmp_path_factory.mktemp("rig"), screen)))


@pytest.fixture
def rig(_shared_rig):
    _shared_rig.form.clear()
    return _shared_rig
