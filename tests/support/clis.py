"""Real coding CLIs, kept away from everything but the stand-in, and scripts that act as one.

A real tool is only ever a copy from `clis_install`, run by its full path, with a scratch HOME, a
dummy key and a PATH of its own, in a network namespace that has nothing but loopback. The
stand-in listens on a socket from that namespace.

The five usual tools run by default. PYTEST_CLIS=all, or names with commas, chooses others.
"""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from botledger.adapters import plugins
from botledger.application.settings import RouteSettings
from botledger.domain.call import Call, Errand
from botledger.domain.request import Message
from tests.support.clis_install import NODE, PINS, USUAL
from tests.support.outside import missing
from tests.support.standin import StandIn, Tokens

KEY = "dummy-key-for-the-stand-in"
TOKENS = Tokens(input=600, output=50, cache_read=400)

_asked = os.environ.get("PYTEST_CLIS")
CHOSEN = tuple(PINS) if _asked == "all" else tuple(_asked.split(",")) if _asked else USUAL

_UTILITIES = "sh bash env cat ls git uname dirname sleep which".split()  # noqa: SIM905
_HOLDER = """
import fcntl, socket, struct, sys
listener = socket.socket()
fcntl.ioctl(listener, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up.
listener.bind(("127.0.0.1", 0))
parent = socket.socket(fileno=0)
socket.send_fds(parent, [b"."], [listener.fileno()])
listener.close()
parent.recv(1)
"""


def connect(provider, **settings):
    return plugins.load("provider", provider)(RouteSettings(provider=provider, **settings))


async def ask(provider, task="Say hello", heard=None, *, call=None, **errand):
    async def on_text(text):
        if heard is not None:
            heard.append(text)

    if errand.get("folder"):
        errand["folder"] = str(errand["folder"])
    usual = {"model": "m", "messages": (Message("user", task),), "max_output_tokens": 100}
    return await provider.complete(Call(**usual | (call or {}), errand=Errand(**errand)), on_text)


def script(path, body):
    """A shell script that stands in for a tool, for faults that no real one shows on demand."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def prints(*events):
    """The line of a script that prints these."""
    lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
    return f"printf '%s\\n' {shlex.join(lines)}\n"


class Lenient(StandIn):
    """A tool's history is its makers' business."""

    def _examine(self, request):
        return None


@dataclass
class Rig:
    name: str
    server: StandIn
    home: Path
    folder: Path
    route: dict
    holder: int

    def provider(self, /, **changes):
        return connect(**self.route | changes)

    def processes(self):
        """All that is alive in the namespace, but for the process that keeps it."""
        space = Path(f"/proc/{self.holder}/ns/net").readlink()
        pids = {int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()}
        return {pid for pid in pids - {self.holder} if _namespace(pid) == space}

    def write(self, path, content):
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        dump = tomlkit.dumps if file.suffix == ".toml" else json.dumps  # JSON is also YAML.
        file.write_text(dump(content))


def _namespace(pid):
    try:
        return Path(f"/proc/{pid}/ns/net").readlink()
    except OSError:
        return None


@contextmanager
def isolated(name, scratch, monkeypatch):
    pin, nsenter = PINS[name], shutil.which("nsenter")
    if not pin.path:
        missing(f"{name} is not installed. Run: python -m tests.support.clis_install {name}")
    with _loopback_only(nsenter) as (holder, listener):
        home, folder, programs = scratch / "home", scratch / "work", scratch / "bin"
        for made in (home, folder, programs, scratch / "tmp"):
            made.mkdir()
        for utility in filter(None, map(shutil.which, _UTILITIES)):
            (programs / Path(utility).name).symlink_to(utility)
        (programs / "node").symlink_to(NODE / "bin" / "node")
        for variable in set(os.environ) - {"PYTEST_CURRENT_TEST", "BOTLEDGER_HOME", "CI"}:
            monkeypatch.delenv(variable)
        own = {"HOME": home, "PATH": programs, "TMPDIR": scratch / "tmp", "DUMMY_KEY": KEY}
        for variable, value in own.items():
            monkeypatch.setenv(variable, str(value))
        enter = [nsenter, f"--target={holder}", "--user", "--net", "--preserve-credentials"]
        command = script(scratch / "tool", f'exec {shlex.join([*enter, str(pin.path)])} "$@"')
        route = {"provider": pin.provider, "command": command, "api_key_env": "DUMMY_KEY"}
        with Lenient(listener=listener, usage=TOKENS) as server:
            rig = Rig(name, server, home, folder, route, holder)
            rig.route |= _SETUPS[pin.provider](rig)
            yield rig


@contextmanager
def _loopback_only(nsenter):
    if not (nsenter and shutil.which("unshare")):
        missing("Isolating a coding CLI needs Linux, with unshare and nsenter.")
    ours, theirs = socket.socketpair()
    argv = ["unshare", "--map-root-user", "--net", sys.executable, "-IS", "-c", _HOLDER]
    with subprocess.Popen(argv, stdin=theirs) as holder, ours:
        theirs.close()
        if not (handles := socket.recv_fds(ours, 1, 1)[1]):
            missing("This machine does not let its user make a network namespace.")
        yield holder.pid, socket.socket(fileno=handles[0])


def _codex(rig):
    server = {"name": "x", "base_url": rig.server.base_url(), "env_key": "DUMMY_KEY"}
    quick = {"wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 1}
    rig.write(
        ".codex/config.toml", {"model_provider": "x", "model_providers": {"x": server | quick}}
    )
    return {"model": "mock"}


def _claude(rig):
    quiet = {"env": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}}
    return {"model": "claude-sonnet-5-6", "base_url": rig.server.url, "options": quiet}


def _gemini(rig):
    auth = {"auth": {"selectedType": "gemini-api-key"}}
    quiet = {"usageStatisticsEnabled": False}
    rig.write(".gemini/settings.json", {"security": auth, "privacy": quiet})
    return {"model": "gemini-2.5-flash", "base_url": rig.server.url}


def _opencode(rig, name="opencode"):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": rig.server.base_url(), "apiKey": "{env:DUMMY_KEY}"},
        "models": {"mock": {"cost": {"input": 1, "output": 10, "cache_read": 0.1}}},
    }
    rig.write(f".config/{name}/{name}.json", {"model": "x/mock", "provider": {"x": provider}})
    quiet = {f"{name.upper()}_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "AUTOUPDATE")}
    return {"model": "x/mock", "options": {"env": quiet}}


def _pi(rig):
    cost = {"input": 1, "output": 10, "cacheRead": 0.1, "cacheWrite": 0}
    provider = {
        "baseUrl": rig.server.base_url(),
        "api": "openai-completions",
        "apiKey": "$DUMMY_KEY",
    }
    models = {"models": [{"id": "mock", "cost": cost, "reasoning": True}]}
    rig.write(".pi/agent/models.json", {"providers": {"x": provider | models}})
    return {"model": "mock", "options": {"model": "x/mock", "env": {"PI_OFFLINE": "1"}}}


def _grok(rig):
    model = {"model": "mock", "base_url": rig.server.base_url(), "env_key": "DUMMY_KEY"}
    models = {"x": model | {"context_window": 200_000}}
    rig.write(".grok/config.toml", {"models": {"default": "x"}, "model": models})
    return {"model": "x", "options": {"env": {"GROK_DISABLE_AUTOUPDATER": "1"}}}


def _kimi(rig):
    providers = {"x": {"type": "openai", "base_url": rig.server.base_url(), "api_key": KEY}}
    models = {"x": {"provider": "x", "model": "mock", "max_context_size": 200_000}}
    config = {"default_model": "x", "providers": providers, "models": models}
    rig.write(".kimi-code/config.toml", config)
    return {"model": "x"}


def _minimax(rig):
    add = "provider add --name x --api-format openai-completions --model mock --use"
    where = "--base-url", rig.server.base_url(), "--api-key-env", "DUMMY_KEY"
    argv = [rig.route["command"], *add.split(), *where]
    subprocess.run(argv, check=True, capture_output=True, cwd=rig.home, stdin=subprocess.DEVNULL)
    rig.server.requests.clear()
    return {}


def _hermes(rig):
    model = {"provider": "custom", "default": "mock", "context_length": 200_000, "api_key": KEY}
    rig.write(".hermes/config.yaml", {"model": model | {"base_url": rig.server.base_url()}})
    return {}


def _dsh(rig):
    return {"base_url": rig.server.url, "options": {"env": {"DSH_HOME": str(rig.home / "dsh")}}}


_SETUPS = {
    "codex": _codex,
    "claude-code": _claude,
    "gemini-cli": _gemini,
    "opencode": _opencode,
    "mimo-code": lambda rig: _opencode(rig, "mimocode"),
    "pi": _pi,
    "grok-build": _grok,
    "kimi-code": _kimi,
    "minimax-code": _minimax,
    "hermes": _hermes,
    "dsh": _dsh,
}
