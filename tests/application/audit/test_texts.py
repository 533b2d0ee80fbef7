"""Every text that an event names must be there, unless the log says that it was erased."""

import shutil

import pytest

from botledger import audit
from botledger.testing import ScriptedProvider
from tests.support.audit import sql
from tests.support.bots import calls
from tests.support.ledgers import opened

pytestmark = pytest.mark.anyio

TEXTS = "botledger_texts"
STAGE = {"title": "Draft", "tasks": ["Write it"], "criteria": ["It rhymes"]}


@pytest.fixture
async def wordy(tmp_path):
    """A home with texts of many kinds, and the ids to forget some of them by."""
    provider = ScriptedProvider(calls(("set_effort", {"level": "auto", "reason": "It is easy"})))
    async with opened(tmp_path / "home", provider) as ledger:
        await ledger.bots.create("a", route="main", role="A poet", tools=["set_effort"])
        await ledger.bots.create("b", route="main")
        await ledger.memory.write("bot:a", "Likes zebras", base=0)
        turn = await ledger.bots.chat("a", "Hello")
        await ledger.bots.checkpoint("a")
        await ledger.groups.create("crew", members=["a", "b"])
        await ledger.groups.draft_goal("crew", "Poem", [STAGE])
        schedule = await ledger.schedules.add("a", "Go", every=3600)
    return tmp_path / "home", (turn.id, schedule.id, "bot:a")


async def test_no_text_can_be_deleted_or_moved_unseen(wordy, tmp_path):
    home, _ = wordy
    assert audit.verify(home=home)
    stored = sql(home, f"SELECT owner, digest FROM {TEXTS}")
    kinds = {owner.partition("-")[0] for owner, _ in stored}
    assert kinds > {"bot", "memory", "chat", "goal", "schedule"}
    for owner, digest in stored:
        for tampering in (f"DELETE FROM {TEXTS}", f"UPDATE {TEXTS} SET owner = 'other'"):
            copy = shutil.copytree(home, tmp_path / "copy", dirs_exist_ok=True)
            sql(copy, f"{tampering} WHERE digest = '{digest}'")
            assert "never forgotten" in str(audit.verify(home=copy).problem), owner


async def test_texts_of_any_kind_may_be_erased_on_the_record(wordy):
    home, ids = wordy
    async with opened(home, ScriptedProvider()) as ledger:
        for id in ids:
            await ledger.audit.forget(id)
        await ledger.memory.erase("bot:a")
        await ledger.groups.forget_goal("crew")
        assert await ledger.audit.verify()
