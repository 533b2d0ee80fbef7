"""Scripted agents, and real git repositories for them to work on."""

import os
import subprocess
from decimal import Decimal
from pathlib import Path

import anyio

from botledger import ModelFacts, Reply, Usage
from botledger.domain.call import Fault
from botledger.domain.route import Agent
from botledger.testing import ScriptedProvider

API = {"ceiling_usd": 1}
SUBSCRIPTION = {"billing": "subscription"}

_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class ScriptedAgent(ScriptedProvider):
    def __init__(self, *turns, otherwise=None, **agent):
        super().__init__(*turns, otherwise=otherwise or done())
        self.agent = Agent(**agent)

    def describe(self):
        return ModelFacts(agent=self.agent)


def subscribed(*turns, **rest):
    return ScriptedAgent(*turns, billing="subscription", **rest)


def done(usd="0.25", text="done", **rest):
    return Reply(text, Usage(1000, 500), reported_usd=usd and Decimal(usd), **rest)


def faulty(kind="error", retry_after=None, **rest):
    return done(fault=Fault(kind, f"It met: {kind}.", retry_after), **rest)


def writes(files, then=None):
    """A turn that writes these files, and ends as the turn `then` does."""

    async def turn(call):
        put(Path(call.errand.folder), files)
        return await then(call) if callable(then) else then or done()

    return turn


class Hangs:
    """A turn that runs until it is cancelled, and then gives its evidence, if it has any."""

    def __init__(self, evidence=None):
        self.evidence, self.started = evidence, False

    async def __call__(self, call):
        self.started = True
        try:
            await anyio.sleep_forever()
        finally:
            if self.evidence:
                call.errand.on_stopped(self.evidence)


def git(folder, *words):
    who = "-c", "user.name=Tester", "-c", "user.email=tester@example.com"
    command = ["git", *who, *map(str, words)]
    ran = subprocess.run(command, cwd=folder, env=_ENV, capture_output=True, check=True)
    return ran.stdout.decode()


def put(folder, files):
    """None deletes a file."""
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def repository(folder, files=None, *options):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", *options)
    put(folder, files or {"a.txt": "one\n", "b.txt": "two\n"})
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "First")
    return folder.resolve()


def contents(folder, *, with_git=False):
    """By path, each file's bytes and whether it is executable, or where a link points."""
    return {
        str(path.relative_to(folder)): str(path.readlink())
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in folder.rglob("*")
        if (path.is_symlink() or path.is_file())
        and (with_git or ".git" not in path.relative_to(folder).parts)
    }
