"""Searching conversations."""

import random
import sqlite3
from contextlib import closing

import pytest

import botledger
from botledger.application.bots import reading
from botledger.testing import ScriptedProvider
from tests.support.ledgers import bytes_on_disk, opened, parts

pytestmark = pytest.mark.anyio

PIECES = [*"aAsSßẞﬁİıKkΣςяЯ日本😀%_\\\"'\n\0 ", "role", "text", "_calls", "null", "fi", "n"]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
async def test_search_finds_what_reading_every_message_would(tmp_path, monkeypatch, request, store):
    monkeypatch.setattr(reading, "_LATEST_TURNS", 7)
    monkeypatch.setattr(reading, "MAX_HITS", 12)
    dice, said, provider = random.Random(1), [], ScriptedProvider()
    given = parts(provider)
    if store == "postgres":
        given["settings"]["store"] = request.getfixturevalue("postgres_url")
    async with botledger.open(tmp_path, **given) as ledger:
        for name in ("b", "b2"):
            await ledger.bots.create(name, route="main", live_state=False)
        for n in range(40):
            asked, answer = ("x" + "".join(dice.choices(PIECES, k=8)) for _ in range(2))
            bot, tenant = dice.choice([("b", None)] * 3 + [("b", "acme"), ("b2", None)])
            provider.turns.append(answer)
            id = (await ledger.bots.chat(bot, asked, chat=f"c{n % 3}", tenant=tenant)).id
            said += [(id, text, (bot, tenant) == ("b", None)) for text in (asked, answer)]
        for needle in [*PIECES, *(text[2:5].swapcase() for _, text, _ in said), "x" * 60_000]:
            if folded := needle.strip().casefold():
                held = [each for each in reversed(said) if folded in each[1].casefold()]
                hits = await ledger.bots.search("b", needle)
                assert [(h.task, h.text, True) for h in hits] == [h for h in held if h[2]][:12]
                found = (await ledger.tasks(search=needle, limit=100)).tasks
                by_name = {t.id for t in found if folded in t.id or folded in (t.tenant or "")}
                assert {t.id for t in found} == {h[0] for h in held} | by_name


async def test_the_folded_copy_is_rebuilt_and_is_erased_with_its_text(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        await ledger.bots.create("b", route="main")
        turn = await ledger.bots.chat("b", "ÜBERZEBRA")
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as db, db:
            db.execute("UPDATE botledger_texts SET folded = NULL")
        assert await ledger.bots.search("b", "überzebra") == ()
        await ledger.audit.rebuild()
        assert len(await ledger.bots.search("b", "überzebra")) == 1
        assert "überzebra".encode() in bytes_on_disk(tmp_path)
        await ledger.audit.forget(turn.id)
        assert b"zebra" not in bytes_on_disk(tmp_path).lower()
        assert await ledger.bots.search("b", "zebra") == ()
