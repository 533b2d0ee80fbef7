"""A commit may land although the store reports a failure. Its job is then run again."""

from contextlib import contextmanager

import pytest

from botledger import StoreError
from botledger.adapters.eventlog.sqlite import SqliteStore
from botledger.testing import ScriptedProvider
from tests.support.bots import calls, roles
from tests.support.ledgers import opened

pytestmark = pytest.mark.anyio


async def test_a_reply_whose_commit_was_in_doubt_is_heard_once(tmp_path, monkeypatch):
    write, faults = SqliteStore.write, []

    @contextmanager
    def unsure(store):
        fault = faults.pop(0) if faults else None
        if fault == "unreachable":
            raise StoreError(fault)
        with write(store) as transaction:
            yield transaction
        if fault:
            raise StoreError(fault)

    async def reply(call):
        faults.extend(("unacknowledged", "unreachable"))
        return calls(("look", {}))

    def look() -> str:
        return "Seen"

    monkeypatch.setattr(SqliteStore, "write", unsure)
    provider = ScriptedProvider(reply)
    async with opened(tmp_path, provider, tools=[look]) as ledger:
        await ledger.bots.create("b", route="main", tools=["look"])
        with pytest.raises(StoreError, match="unreachable"):
            await ledger.bots.chat("b", "Go")
        await ledger.bots.chat("b", "Again")
    assert roles(provider.calls[-1]).count("assistant") == 1
