"""Erased text is gone from the disk, and all else stays true."""

import random
import re
import subprocess
import sys

import anyio
import pytest

from botledger import BadInput, NotFound, WrongState
from botledger.application.audit import forgetting
from botledger.testing import ScriptedProvider
from tests.support.ledgers import opened

pytestmark = pytest.mark.anyio

BYSTANDER = """
import botledger, sys
with botledger.open_sync(sys.argv[1], settings={}) as ledger:
    ledger.set_limits(task_usd=9)
    print(ledger.tasks().total, flush=True)
    sys.stdin.read()
"""


def on_disk(home):
    """Another process reads them, since closing a file would drop this one's SQLite locks."""
    files = [path for path in home.rglob("*") if path.is_file()]
    return subprocess.check_output(["cat", *files])


async def echo(call):
    return call.messages[-1].text.lower()


async def test_no_byte_is_left_though_another_process_has_the_store_open(tmp_path):
    chance, texts = random.Random(3), {}
    command = [sys.executable, "-c", BYSTANDER, tmp_path]

    async def run(number):
        tenant = chance.choice(["gone", "kept"])
        text = f"<{tenant.upper()}{number}>" * chance.choice([1, 5, 40, 380, 420, 3000])
        texts[(await ledger.run(text, tenant=tenant)).id] = text.lower()

    async with opened(tmp_path, ScriptedProvider(otherwise=echo)) as ledger:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
            assert other.stdout.readline()
            for batch in range(0, 300, 20):
                async with anyio.create_task_group() as group:
                    for number in range(batch, batch + 20):
                        group.start_soon(run, number)
            assert re.search(rb"<GONE\d", on_disk(tmp_path))
            spent = await ledger.spend()
            erased = await ledger.audit.forget(tenant="gone")
            assert not re.search(rb"(?i)<gone|gone\d+>", on_disk(tmp_path))
        assert set(erased) == {id for id, text in texts.items() if "gone" in text}
        for id, text in texts.items():
            assert (await ledger.show(id)).answer == (None if id in erased else text)
        assert await ledger.spend() == spent
        assert await ledger.audit.verify()


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_the_key_of_a_forgotten_task_still_sends_nothing(tmp_path):
    provider = ScriptedProvider()
    async with opened(tmp_path, provider) as ledger:
        id = (await ledger.run("Private", key="k")).id
        assert await ledger.audit.forget(id) == await ledger.audit.forget(id) == (id,)
        again = await ledger.run("Private", key="k")
        assert (again.id, again.answer, len(provider.calls)) == (id, None, 1)
        assert (await ledger.tasks(search="Private")).total == 0
        assert await ledger.audit.verify()


async def test_an_unfinished_task_stops_the_whole_erasure(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        done, queued = await ledger.run("A", tenant="t"), await ledger.submit("B", tenant="t")
        with pytest.raises(WrongState, match=f"{queued.id} is still queued"):
            await ledger.audit.forget(tenant="t")
        assert (await ledger.show(done.id)).text == "ok"
        await ledger.cancel(queued.id)
        assert await ledger.audit.forget(tenant="t") == (done.id, queued.id)


async def test_an_answer_in_the_same_commit_as_its_erasure_is_not_kept(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        id = (await ledger.submit("A")).id
        await ledger.cancel(id)

        def answer_then_forget(session):
            session.keep(id, "LATE-ANSWER")
            forgetting.forget(session, [id], None)

        await ledger._journal.write(answer_then_forget)
    assert b"LATE-ANSWER" not in on_disk(tmp_path)


async def test_a_feature_can_name_further_owners(tmp_path, monkeypatch):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        one, other = await ledger.run("A"), await ledger.run("B")
        monkeypatch.setattr(forgetting, "OF_TASK", (lambda session, id: [other.id],))
        await ledger.audit.forget(one.id)
        assert (await ledger.show(other.id)).answer is None


async def test_a_slip_erases_nothing_and_says_so(tmp_path):
    async with opened(tmp_path, ScriptedProvider()) as ledger:
        id = (await ledger.run("A", tenant="acme")).id
        for wrong in ({"id": id[:-1]}, {"tenant": "Acme"}):
            with pytest.raises(NotFound):
                await ledger.audit.forget(**wrong)
        for unclear in ({}, {"id": id, "tenant": "acme"}):
            with pytest.raises(BadInput, match="either"):
                await ledger.audit.forget(**unclear)
        assert (await ledger.show(id)).text == "ok"
