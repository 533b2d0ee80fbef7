"""Lists, timelines and subscriptions."""

import anyio
import pytest

from botledger import BadInput, NotFound, Unbilled
from botledger.testing import ScriptedProvider
from tests.support.ledgers import opened

pytestmark = pytest.mark.anyio


@pytest.fixture
async def ledger(tmp_path):
    async with opened(tmp_path, ScriptedProvider('Ein "Großes" Ü', Unbilled("no"))) as ledger:
        yield ledger


@pytest.mark.parametrize("options", [{}, {"status": "ended"}, {"tenant": "acme"}])
async def test_pages_cover_all_history_once_newest_first(ledger, options):
    ids = [(await ledger.run(f"Task {n}", tenant="acme")).id for n in range(7)]
    seen, before = [], None
    for _ in range(3):
        page = await ledger.tasks(limit=3, before=before, **options)
        seen, before = seen + [task.id for task in page.tasks], page.next
        assert page.total == 7
    assert (seen, before) == (ids[::-1], None)


async def test_filters_and_search(ledger):
    done = await ledger.run("First\nline", labels={"job": "Nightly"})
    failed = await ledger.run("Second", actor="ann")
    queued = await ledger.submit("Third")

    async def found(**options):
        return [task.id for task in (await ledger.tasks(**options)).tasks]

    assert await found(status="in-progress") == [queued.id]
    assert await found(status="failed") == await found(actor="ann") == [failed.id]
    assert await found(labels={"job": "Nightly"}) == [done.id]
    for needle in ('"GROSSES" ü', "first", "nightly", done.id):
        assert await found(search=needle) == [done.id]
    assert await found(search="balanced") == []  # How a request is stored is not its text.
    with pytest.raises(BadInput, match="'ended'"):
        await found(status="endd")


async def test_a_timeline_shows_the_hold_before_the_call(ledger):
    await ledger.run("Another task")
    events = await ledger.timeline((await ledger.run("Go")).id)
    assert [event.name.rpartition(".")[0] for event in events] == [
        "plan.confirmed",
        "task.created",
        "task.attempted",
        "reservation.held",
        "attempt.started",
        "attempt.ended",
        "reservation.settled",
        "task.ended",
    ]
    with pytest.raises(NotFound):
        await ledger.timeline("0")


async def test_a_subscription_gives_the_past_and_then_other_processes_events(ledger, tmp_path):
    await ledger.run("Go")
    events = ledger.events(after=1)
    assert [(await anext(events)).position for _ in range(8)] == list(range(2, 10))
    async with opened(tmp_path, ScriptedProvider()) as other, anyio.create_task_group() as group:
        coming = group.create_task(anext(events))
        await other.run("Go")
        assert (await coming).position == 10
