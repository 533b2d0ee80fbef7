"""A real store, with ways to open it from this process or another, and to meddle with it."""

import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from textwrap import dedent

import botledger
from tests.support import postgres
from tests.support.ledgers import parts

_PRELUDE = """
import os, sys, time
import anyio, botledger
from botledger.testing import ScriptedProvider
from tests.adapters.eventlog.places import Place

def say(*words):
    print(*words, flush=True)

async def until_told(call):
    say("sent")
    await anyio.to_thread.run_sync(sys.stdin.readline)
    return "late"

place = Place(*sys.argv[1:])
"""


class Place(ExitStack):
    def __init__(self, home, url=None):
        super().__init__()
        self.home, self.url = Path(home), url
        self.file = self.home / "ledger.db"

    def open(self, provider, budget=None, *, url=None, opener=botledger.open):
        given = parts(provider, budget)
        if self.url:
            given["settings"]["store"] = url or self.url
        return opener(self.home, **given)

    def open_sync(self, provider, budget=None):
        return self.open(provider, budget, opener=botledger.open_sync)

    def sql(self, statement):
        if self.url:
            return postgres.execute(self.url, statement)
        with closing(sqlite3.connect(self.file, isolation_level=None)) as db:
            return db.execute(statement).fetchall()

    def spawn(self, script, under=()):
        """A process that runs the script with the same `place`. It is killed after the test."""
        arguments = [self.home, *([self.url] if self.url else [])]
        process = subprocess.Popen(
            [*under, sys.executable, "-c", _PRELUDE + dedent(script), *arguments],
            cwd=Path(__file__).parents[3],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, script, under=()):
        """The lines that the script says."""
        process = self.spawn(script, under)
        output, _ = process.communicate(timeout=120)
        assert process.returncode == 0, output
        return output.splitlines()


def heard(process):
    return process.stdout.readline().strip()


def tell(process):
    print(file=process.stdin, flush=True)
