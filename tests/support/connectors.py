"""A connector named `kit`, whose server is a real process, over either transport."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.standin import Says

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
SECRET = "s3cr3t/+Value&9f8e7d6c"


@dataclass
class Kit:
    folder: Path
    settings: dict

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def mood(self, text):
        (self.folder / "mood").write_text(text)

    def with_token(self):
        header = {"header": "Authorization", "prefix": "Bearer "}
        token = header if "url" in self.settings else {"env": "TOKEN"}
        return self.settings | {"credentials": {"token": token}}


@contextmanager
def serving(folder, transport):
    folder.mkdir()
    if transport == "stdio":
        yield Kit(folder, {"command": sys.executable, "args": [SCRIPT, str(folder)]})
        return
    command = [sys.executable, SCRIPT, folder, "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield Kit(folder, {"url": f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"})
        finally:
            process.kill()


@pytest.fixture(params=["stdio", "http"])
def kit(request, tmp_path):
    with serving(tmp_path / "kit", request.param) as made:
        yield made


def obedient(request):
    """A model whose message is the tools to call in turn. It answers with their results."""
    wanted, results = request.task.split(), request.results
    if len(results) >= len(wanted):
        return " | ".join(result.text for result in results)
    name = wanted[len(results)]
    if name.startswith("ask:"):
        return Says(calls=[("request_credential", {"connector": "kit", "name": name[4:]})])
    return Says(calls=[(f"kit__{name}", {"a": 2, "b": 3})])
