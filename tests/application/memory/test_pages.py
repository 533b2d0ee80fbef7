"""Memory as the owner edits it."""

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import botledger
from botledger import BadInput, NotFound, StaleEdit
from botledger.domain.bots.memory import MAX_MAIN_CHARS, MAX_TOPIC_CHARS, MAX_TOPICS
from botledger.testing import ScriptedProvider
from tests.support.ledgers import DIME, bytes_on_disk, opened, outcome_of, parts

pytestmark = pytest.mark.anyio

KEY = "sk-0123456789abcdef"


@pytest.fixture
async def ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    routes = {"main": DIME | {"api_key_env": "TEST_KEY"}}
    async with opened(tmp_path, ScriptedProvider(), routes=routes) as ledger:
        await ledger.bots.create("b", route="main")
        yield ledger
        assert await ledger.audit.verify()


async def test_revisions_are_listed_compared_and_restored(ledger):
    memory = ledger.memory
    first = await memory.write("bot:B", "Tea\nNo sugar", actor="ann")
    await memory.write("bot:b", "Kyoto", topic="Trips")
    second = await memory.write("bot:b", "Coffee\nNo sugar", base=first.revision)
    assert (await memory.diff("bot:b", second.revision)).splitlines()[3:] == [
        "-Tea",
        "+Coffee",
        " No sugar",
    ]
    third = await memory.restore("bot:b", first.revision)
    assert (await memory.read("bot:b")).text == first.text
    assert await memory.diff("bot:b", third.revision, against=first.revision) == ""
    assert await memory.read("bot:b", revision=second.revision) == second
    found = await memory.history("bot:b", topic="main")
    assert [(r.number, r.restores, r.by.actor) for r in found] == [
        (4, 1, None),
        (3, None, None),
        (1, None, "ann"),
    ]
    assert [r.topic for r in await memory.history("bot:b", before=3, limit=1)] == ["trips"]
    assert [(e.of, e.topic) for e in await memory.all()] == [("bot:b", "main"), ("bot:b", "trips")]


async def test_of_two_edits_on_one_revision_the_second_is_refused(ledger):
    base = (await ledger.memory.write("team", "Old")).revision
    edits = (ledger.memory.write("team", text, base=base) for text in "AB")
    kept, refused = await anyio.gather(*map(outcome_of, edits))
    assert isinstance(refused, StaleEdit)
    with pytest.raises(StaleEdit, match=f"revision {kept.revision}"):
        await ledger.memory.write("team", "Without reading it")
    with pytest.raises(StaleEdit):
        await ledger.memory.restore("team", base, base=base)
    assert await ledger.memory.read("team") == kept


async def test_a_known_secret_is_refused_and_not_repeated(ledger, tmp_path):
    for text, topic in ((f"Use {KEY}", "main"), ("Keys", KEY)):
        with pytest.raises(BadInput, match="holds a key") as refusal:
            await ledger.memory.write("team", text, topic=topic)
        assert KEY not in str(refusal.value)
    assert KEY.encode() not in bytes_on_disk(tmp_path)


async def test_limits_refuse_and_lose_nothing(ledger):
    await ledger.memory.write("team", "x" * MAX_MAIN_CHARS)
    for n in range(MAX_TOPICS):
        last = await ledger.memory.write("team", "x" * (MAX_TOPIC_CHARS if n else 1), topic=f"{n}")
    for text, where, why in (
        ("x" * (MAX_MAIN_CHARS + 1), {"base": 1}, "4,000"),
        ("x" * (MAX_TOPIC_CHARS + 1), {"topic": "0", "base": 2}, "32,000"),
        ("x", {"topic": "one more"}, "at most 50"),
        ("x", {"topic": "../up"}, "topic's name"),
        ("\ud800", {}, "Unicode"),
        (b"x", {}, "not bytes"),
    ):
        with pytest.raises(BadInput, match=why):
            await ledger.memory.write("team", text, **where)
    await ledger.memory.write("team", "", topic=last.topic, base=last.revision)
    await ledger.memory.write("team", "x", topic="one more")
    assert len(await ledger.memory.all("team")) == MAX_TOPICS + 1


@pytest.mark.parametrize("of", ["b", "bot:nobody", "group:nobody", "team:x", "", None])
async def test_an_unknown_memory_is_named(ledger, of):
    with pytest.raises(BadInput):
        await ledger.memory.read(of)


async def test_erasing_leaves_no_revision_name_or_copy_on_disk(ledger, tmp_path):
    await ledger.memory.write("bot:b", "Old ÜBERZEBRA")
    await ledger.memory.write("bot:b", "New zebra", base=1)
    await ledger.memory.write("bot:b", "Stripes", topic="zebra facts")
    await ledger.memory.write("team", "Giraffe")
    await ledger.bots.chat("b", "Hello")
    async for event in ledger.events():
        assert "zebra" not in repr(event).lower()
        if event.name == "task.ended.v1":
            break
    await ledger.memory.erase("bot:b")
    assert b"zebra" not in bytes_on_disk(tmp_path).lower()
    assert [entry.of for entry in await ledger.memory.all()] == ["team"]
    await ledger.memory.write("bot:b", "Afresh")
    assert [r.number for r in await ledger.memory.history("bot:b")] == [4]
    with pytest.raises(NotFound, match="no revision 1"):
        await ledger.memory.restore("bot:b", 1)
    with pytest.raises(NotFound, match="never written"):
        await ledger.memory.erase("team", tenant="acme")


async def test_a_long_history_survives_a_rebuild_and_an_export(ledger, tmp_path):
    for base in range(205):
        await ledger.memory.write("team", f"Edition {base + 1}", base=base)
    await ledger.audit.rebuild()
    await ledger.audit.export(tmp_path / "log.jsonl")
    botledger.audit.restore(tmp_path / "log.jsonl", home=tmp_path / "copy")
    async with opened(tmp_path / "copy", ScriptedProvider()) as copy:
        found = await copy.memory.history("team", limit=1000)
        assert [r.number for r in found] == list(range(205, 0, -1))
        assert (await copy.memory.read("team", revision=7)).text == "Edition 7"


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["main", "a", "b"]), st.text("xü\n", max_size=3))))
def test_every_revision_reads_back_as_it_was_written(tmp_path_factory, edits):
    given = parts(ScriptedProvider())
    given["settings"]["store"] = "memory"
    with botledger.open_sync(tmp_path_factory.getbasetemp() / "unused", **given) as ledger:
        memory, written, now = ledger.memory, {}, {}
        for topic, text in edits:
            saved = "\ufeff" + text.replace("\n", "\r\n")
            base = memory.read("team", topic=topic).revision
            page = memory.write("team", saved, topic=topic.upper(), base=base)
            assert page.text == text.strip()
            written[page.revision] = now[topic] = page
        written.pop(0, None)
        assert {n: memory.read("team", revision=n) for n in written} == written
        assert {topic: memory.read("team", topic=topic) for topic in now} == now
