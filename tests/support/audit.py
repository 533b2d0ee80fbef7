"""Logs to audit, and the means of a forger who can remake every hash."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from botledger.application.log import chain
from tests.fixtures.make import make


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    make(folder)
    return folder


@pytest.fixture
def home(made, tmp_path):
    """A home whose store has nearly every kind of event."""
    (tmp_path / "audited").mkdir()
    (tmp_path / "audited" / "ledger.db").write_bytes((made / "ledger.db").read_bytes())
    return tmp_path / "audited"


@pytest.fixture
def lines(made):
    """The export of that store."""
    return (made / "export.jsonl").read_bytes().splitlines()


def saved(folder, lines, end=b"\n"):
    (folder / "saved.jsonl").write_bytes(b"".join(line + end for line in lines))
    return folder / "saved.jsonl"


def sql(home, *statements):
    with closing(sqlite3.connect(home / "ledger.db")) as db, db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def forged(lines, change):
    """Let `change` edit the list of parsed lines, then make positions and hashes fit again."""
    parsed = [json.loads(line) for line in lines[:-1]]
    change(parsed)
    hash, position = chain.GENESIS, 0
    for line in (line for line in parsed if "event" in line):
        position += 1
        fields = line["stream"], line["version"], line["name"], line["at"], _dump(line["event"])
        hash = chain.link(hash, position, *fields)
        line.update(position=position, hash=hash.hex())
    out = [_dump(line) for line in parsed]
    seal = sha256(b"".join(line + b"\n" for line in out)).hexdigest()
    return [*out, _dump({"checkpoint": f"{position}:{hash.hex()}", "sha256": seal})]


def first(parsed, name):
    return next(line for line in parsed if line.get("name") == f"{name}.v1")


def _dump(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
