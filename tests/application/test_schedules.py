"""Each occurrence makes exactly one task."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger import BadInput, WrongState
from botledger.application.schedules.cron import next_after
from botledger.application.zones import zone
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.bots import calls
from tests.support.ledgers import bytes_on_disk, opened

pytestmark = pytest.mark.anyio

HOUR = timedelta(hours=1)


@pytest.fixture
def clock():
    return FakeClock(datetime(2030, 3, 9, 12, tzinfo=UTC))


@pytest.fixture
def provider():
    return ScriptedProvider()


@pytest.fixture
async def ledger(tmp_path, provider, clock):
    async with opened(tmp_path, provider, clock=clock) as ledger:
        await ledger.bots.create("b", route="main", tools=["ask_user"])
        yield ledger


async def work(ledger):
    async with ledger.worker() as worker:
        await worker.idle()
    return (await ledger.tasks()).total


async def test_several_workers_and_a_clock_that_jumps_back_make_one_task(
    ledger, tmp_path, provider, clock
):
    added = await ledger.schedules.add("B", "Report", every=HOUR)
    async with (
        opened(tmp_path, provider, clock=clock) as other,
        ledger.worker() as one,
        other.worker() as two,
    ):
        for by in (HOUR, -HOUR, HOUR):
            clock.advance(by)
            await one.idle(), await two.idle()
    (task,) = (await ledger.tasks(labels={"schedule": added.id})).tasks
    assert (task.state, len(provider.calls)) == ("succeeded", 1)
    assert (await ledger.schedules.all())[0].next_run == added.next_run + HOUR
    assert (await ledger.audit.verify()).ok


@pytest.mark.parametrize(("missed", "tasks"), [("once", 1), ("all", 3), ("skip", 0)])
async def test_runs_that_were_missed(ledger, clock, missed, tasks):
    added = await ledger.schedules.add("b", "Report", cron="@hourly", missed=missed)
    clock.advance(3.5 * HOUR)
    for _ in range(6):
        total = await work(ledger)
        clock.advance(60)
    assert (total, (await ledger.schedules.all())[0].next_run) == (tasks, added.next_run + 3 * HOUR)


async def test_skipping_missed_runs_spares_the_one_that_is_on_time(ledger, clock):
    await ledger.schedules.add("b", "Report", every=HOUR, missed="skip")
    clock.advance(3.001 * HOUR)
    await work(ledger)
    assert await work(ledger) == 1


async def test_runs_do_not_overlap(ledger, provider, clock):
    provider.turns.append(calls(("ask_user", {"question": "Which?"})))
    await ledger.schedules.add("b", "Report", every=60)
    for _ in range(4):
        clock.advance(60)
        assert await work(ledger) == 1
    await ledger.bots.resume(await ledger.bots.answer((await ledger.bots.cards())[0].id, "That"))
    clock.advance(60)
    assert await work(ledger) == 2


async def test_a_group_is_posted_to(ledger, provider, clock):
    await ledger.groups.create("desk", members=["b"])
    assert (await ledger.schedules.add("Desk", "Report", every=HOUR)).target == "group:desk"
    for runs in (1, 2):
        clock.advance(HOUR)
        assert await work(ledger) == runs
    assert (await ledger.spend("group:desk")).today.calls == len(provider.calls) == 2


async def test_a_groups_schedule_is_checked_as_a_post_and_is_its_tenants(ledger, tmp_path):
    await ledger.groups.create("desk", members=["b"], tenant="acme")
    with pytest.raises(BadInput, match="no member"):
        await ledger.schedules.add("desk", "@nobody, report", every=HOUR)
    with pytest.raises(BadInput, match="not that tenant's"):
        await ledger.schedules.add("desk", "Report", every=HOUR, tenant="rival")
    await ledger.schedules.add("desk", "A PRIVATE report", every=HOUR)
    await ledger.audit.forget(tenant="acme")
    assert b"PRIVATE" not in bytes_on_disk(tmp_path)


async def test_one_time_in_a_zone_runs_once_and_finishes(ledger, clock):
    at = datetime.fromisoformat("2030-03-10 09:00")
    added = await ledger.schedules.add("b", "Report", at=at, timezone="asia/tokyo")
    assert added.next_run == datetime(2030, 3, 10, tzinfo=UTC)
    for _ in range(2):
        clock.advance(24 * HOUR)
        assert await work(ledger) == 1
    assert (await ledger.schedules.all())[0].state == "finished"


async def test_a_pause_is_not_made_up_for_and_a_disabled_bot_skips(ledger, clock):
    id = (await ledger.schedules.add("b", "Report", every=HOUR)).id
    await ledger.schedules.pause(id)
    clock.advance(5.5 * HOUR)
    assert (await ledger.schedules.resume(id)).next_run == clock.now() + HOUR / 2
    await ledger.bots.update("b", enabled=False)
    clock.advance(HOUR)
    assert await work(ledger) == 0
    assert "disabled" in (await ledger.schedules.all())[0].skipped
    await ledger.schedules.remove(id)
    assert await ledger.schedules.all() == ()
    with pytest.raises(WrongState, match="removed"):
        await ledger.schedules.resume(id)


async def test_forgetting_a_tenant_erases_its_schedules_text(ledger, tmp_path, clock):
    id = (await ledger.schedules.add("b", "A PRIVATE report", every=HOUR, tenant="acme")).id
    await ledger.schedules.remove(id)
    await ledger.audit.forget(tenant="acme")
    assert b"PRIVATE" not in bytes_on_disk(tmp_path)


async def test_a_schedules_text_and_a_bots_roles_can_be_forgotten(ledger, tmp_path):
    for role in ("An old PRIVATE role", "A new PRIVATE role"):
        await ledger.bots.update("b", role=role)
    for id in ("bot:B", (await ledger.schedules.add("b", "A PRIVATE report", every=HOUR)).id):
        await ledger.audit.forget(id)
    assert b"PRIVATE" not in bytes_on_disk(tmp_path)
    assert (await ledger.audit.verify()).ok


@given(st.integers(0, 4 * 24 * 4), st.sampled_from([(3, 8), (11, 1)]), st.sampled_from([1, 2]))
def test_a_daily_job_runs_once_a_day_through_a_change_of_the_clocks(quarters, day, hour):
    instant = datetime(2030, *day, tzinfo=UTC) + quarters * HOUR / 4
    days = []
    for _ in range(4):
        following = next_after(f"30 {hour} * * *", "America/New_York", instant)
        assert following > instant
        days.append((instant := following).astimezone(zone("America/New_York")).toordinal())
    assert days == list(range(days[0], days[0] + 4))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "exactly one"),
        ({"cron": "* * * * *", "every": 5}, "exactly one"),
        ({"cron": "* * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "minute"),
        ({"cron": "0 0 31 2 *"}, "day"),
        ({"cron": "@daily", "timezone": "Europe/Pariss"}, "Europe/Paris'"),
        ({"every": 0}, "second"),
        ({"every": float("nan")}, "whole number"),
        ({"at": datetime(2020, 1, 1, tzinfo=UTC)}, "passed"),
        ({"every": 5, "missed": "never"}, "missed"),
    ],
)
async def test_a_bad_schedule_is_refused(ledger, options, cause):
    with pytest.raises(BadInput, match=cause):
        await ledger.schedules.add("b", "Report", **options)
    assert await ledger.schedules.all() == ()
