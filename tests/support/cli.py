"""Running `botledger` commands: in this process, which is quick, or in one of their own.

    def test_a_run_is_counted(cli, server):     # Import both fixtures to use them.
        task = cli.json("run", "Hello", "--yes")
        assert cli("spend").status == 0

The `cli` fixture's home has one priced route, `paid`, to the stand-in that is `server`.
"""

import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import BytesIO, StringIO, TextIOWrapper
from pathlib import Path
from unittest.mock import patch

import pytest
import tomlkit

from botledger.adapters.cli import main
from tests.support.standin import StandIn


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass(frozen=True)
class Cli:
    home: Path

    def configure(self, **settings):
        """Write botledger.toml."""
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "botledger.toml").write_text(tomlkit.dumps(settings))

    def __call__(self, *words, stdin=b""):
        """Run a command here, with no terminal."""
        out, err = StringIO(newline=""), StringIO()
        typed = TextIOWrapper(BytesIO(stdin.encode() if isinstance(stdin, str) else stdin))
        with redirect_stdout(out), redirect_stderr(err), patch("sys.stdin", typed):
            status = main(self._words(words))
        return Ran(status, out.getvalue(), err.getvalue())

    def json(self, *words, status=0, stdin=b""):
        """The value that the command prints with --json. It must end with `status`."""
        ran = self("--json", *words, stdin=stdin)
        assert ran.status == status, ran
        return ran.json

    def spawn(self, *words, **options):
        """A process of its own, away from any terminal. Use it in a `with`."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "botledger", *self._words(words)]
        return subprocess.Popen(command, **pipes | {"start_new_session": True} | options)

    def process(self, *words, stdin=b"", **options):
        """Run a command to its end in a process of its own."""
        with self.spawn(*words, **options) as child:
            return finish(child, stdin)

    def _words(self, words):
        return ["--home", os.fspath(self.home), *map(str, words)]


def finish(child, stdin=None):
    try:
        out, err = child.communicate(stdin, timeout=120)
    finally:
        child.kill()
    return Ran(child.returncode, (out or b"").decode(), (err or b"").decode())


def route(server, **settings):
    """A route to the stand-in, at the stand-in's own rates."""
    price = {name: float(rate) for name, rate in server.rates.items()}
    base = {"provider": "openai-chat", "model": "m", "base_url": server.base_url(), "price": price}
    return {name: value for name, value in (base | settings).items() if value is not None}


@pytest.fixture
def server():
    with StandIn() as running:
        yield running


@pytest.fixture
def cli(tmp_path, server, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    made = Cli(tmp_path / "home")
    made.configure(budget={"daily_usd": 5}, routes={"paid": route(server, quality=0.95)})
    return made
