"""Who speaks, what each hears, what it costs, and when a group stands still."""

from decimal import Decimal

import anyio
import pytest

import botledger
from botledger import BadInput, KeyConflict, NotFound, OutcomeUnknown, WrongState
from botledger.testing import ScriptedProvider
from tests.support.bots import calls, results
from tests.support.groups import cast, crew, speakers, texts
from tests.support.ledgers import DIME, Gate, bytes_on_disk, costing, opened, parts

pytestmark = pytest.mark.anyio


def bouncing():
    return cast(lead=ScriptedProvider(otherwise="@ann"), ann=ScriptedProvider(otherwise="@lead"))


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_hand_off_carries_the_thread_and_returns_to_the_admin(tmp_path):
    bots = cast(lead=["@Ann, draft it", "Done"], ann=["Draft. @bob? @nobody?"], bob=["Fine"])
    async with crew(tmp_path, bots) as ledger:
        done = await ledger.groups.post("crew", "A poem")
        assert [p.by for p in await ledger.groups.posts("crew")] == [None, *speakers(done)]
    assert (speakers(done), done.group.state) == (["lead", "ann", "bob", "lead"], "idle")
    assert texts(bots["bob"].calls[0]) == [
        "A poem",
        "@lead wrote:\n@Ann, draft it",
        "@ann wrote:\nDraft. @bob? @nobody?",
        "It is your turn, @bob.",
    ]
    first, second = bots["lead"].calls
    assert (second.system, texts(second)[:2]) == (first.system, ["A poem", "@Ann, draft it"])
    assert len(second.messages) == 5


async def test_a_members_effort_follows_the_work_that_it_is_handed(tmp_path):
    hard = "Prove this concurrent algorithm correct, and debug its race condition step by step."
    ladder = dict.fromkeys(("ann", "bob"), DIME | {"efforts": ["low", "medium", "high"]})
    async with crew(tmp_path, bots := cast(lead=[f"@ann {hard}"]), ladder) as ledger:
        await ledger.groups.post("crew", "Go")
        await ledger.bots.chat("bob", hard)
    assert bots["ann"].calls[0].effort == bots["bob"].calls[0].effort == "high"


async def test_everyone_answers_in_turn_unless_one_is_addressed(tmp_path):
    async with crew(tmp_path, cast(lead=["@bob?"]), mode="everyone") as ledger:
        assert speakers(await ledger.groups.post("crew", "Views?")) == ["lead", "ann", "bob"]
        assert speakers(await ledger.groups.post("crew", "Only @BOB")) == ["bob"]


async def test_an_unknown_mention_by_a_person_posts_nothing(tmp_path):
    async with crew(tmp_path, cast()) as ledger:
        with pytest.raises(BadInput, match="Did you mean 'ann'"):
            await ledger.groups.post("crew", "@anne hello")
        assert (await ledger.groups.posts("crew"), (await ledger.tasks()).total) == ((), 0)


async def test_six_fruitless_relays_pause_until_the_user_goes_on(tmp_path):
    async with crew(tmp_path, bouncing()) as ledger:
        done = await ledger.groups.post("crew", "Go")
        assert (len(done.answers), done.group.state, done.group.queue) == (6, "paused", ("lead",))
        assert "no work done" in done.group.why
        assert speakers(await ledger.groups.resume("crew")) == ["lead", "ann"] * 3


async def test_work_is_no_relay_but_a_round_is_bounded_all_the_same(tmp_path):
    async def works(call):
        return "@lead" if call.messages[-1].role == "tool" else calls(("effort_status", {}))

    bots = bouncing() | {"ann": ScriptedProvider(otherwise=works)}
    async with crew(tmp_path, bots, max_turns=9) as ledger:
        await ledger.bots.update("ann", tools=["effort_status"])
        done = await ledger.groups.post("crew", "Go")
    assert (len(done.answers), done.group.state) == (9, "paused")
    assert "9 turns" in done.group.why


async def test_the_groups_budget_and_the_rounds_limit_cover_every_member(tmp_path):
    bots = cast(
        lead=ScriptedProvider(otherwise=costing("0.05", "@ann")),
        ann=ScriptedProvider(otherwise=costing("0.05", "@lead")),
    )
    async with crew(tmp_path, bots, daily_usd="0.30") as ledger:
        done = await ledger.groups.post("crew", "Go", max_usd="0.15")
        assert (done.cost_usd, done.group.state) == (Decimal("0.10"), "paused")
        assert "Task limit" in done.group.why
        done = await ledger.groups.resume("crew", max_usd=1)
        assert (done.cost_usd, done.group.state) == (Decimal("0.15"), "waiting")
        assert "group" in done.group.why
        await ledger.bots.chat("ann", "In private")
        spent = {g.name: g.spent_usd for g in (await ledger.spend(by="group")).groups}
        assert spent == {"crew": Decimal("0.25"), "": Decimal("0.05")}
    assert texts(bots["ann"].calls[-1]) == ["In private"]


async def test_a_member_has_its_own_grants_and_a_card_holds_the_group(tmp_path):
    (work := tmp_path / "work").mkdir()
    write = calls(("write_file", {"path": str(work / "x"), "content": "x"}))
    bots = cast(lead=[write, "@ann, you then"], ann=[write, "Written"])
    async with crew(tmp_path / "home", bots) as ledger:
        await ledger.bots.update("ann", tools=["write_file"], folders=[work])
        done = await ledger.groups.post("crew", "Write")
        assert results(bots["lead"].calls[1])[0].failed
        assert (done.group.state, (work / "x").exists()) == ("waiting", False)
        with pytest.raises(WrongState, match="still at its last post"):
            await ledger.groups.post("crew", "More")
        await ledger.bots.approve((await ledger.bots.cards(done.task.id))[0].id)
        assert speakers(await ledger.groups.resume("crew")) == ["lead", "ann", "lead"]
    assert (work / "x").read_text() == "x"


@pytest.mark.parametrize("how", ["retry", "reconcile"])
async def test_an_unknown_turn_pauses_the_group_until_a_person_acts(tmp_path, how):
    bots = cast(lead=["@ann", "Thanks"], ann=[OutcomeUnknown("Cut"), "Here"])
    async with crew(tmp_path, bots) as ledger:
        await ledger.groups.post("crew", "Go")
        stood = (await ledger.groups.resume("crew")).group
        assert (stood.state, len(bots["ann"].calls)) == ("paused", 1)
        assert "ann" in stood.why
        assert "unknown" in stood.why
        if how == "retry":
            await ledger.retry(stood.turn)
        else:
            await ledger.reconcile(stood.turn, "succeeded", note="Billed", cost_usd=0)
            await ledger.cancel(stood.round)
        assert (await ledger.groups.resume("crew")).group.state == "idle"
        assert [p.text for p in await ledger.groups.posts("crew")] == [
            "Go",
            "@ann",
            "Here",
            "Thanks",
        ]


async def test_a_turn_that_the_group_has_left_behind_cannot_be_retried(tmp_path):
    async with crew(tmp_path, cast(ann=[OutcomeUnknown("Cut")])) as ledger:
        stood = (await ledger.groups.post("crew", "@ann")).group
        await ledger.groups.post("crew", "@bob then")
        with pytest.raises(WrongState, match="has gone on"):
            await ledger.retry(stood.turn)


async def test_a_disabled_member_pauses_the_group_until_it_is_removed(tmp_path):
    async with crew(tmp_path, cast(lead=["@ann @bob"])) as ledger:
        await ledger.bots.update("ann", enabled=False)
        done = await ledger.groups.post("crew", "Go")
        assert (speakers(done), done.group.state) == (["lead"], "paused")
        assert "ann, is disabled" in done.group.why
        await ledger.groups.update("crew", ["lead", "bob"])
        assert speakers(await ledger.groups.resume("crew")) == ["bob", "lead"]


async def test_the_owners_pause_lets_the_turn_end_and_holds_against_posts(tmp_path):
    async with crew(tmp_path, cast(lead=[gate := Gate("@ann")])) as ledger:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ledger.groups.post, "crew", "Go")
            await gate.reached()
            await ledger.groups.pause("crew")
            gate.open()
        assert speakers(await ledger.groups.round("crew")) == ["lead"]
        with pytest.raises(WrongState, match="is paused"):
            await ledger.groups.post("crew", "More")
        assert speakers(await ledger.groups.resume("crew")) == ["ann", "lead"]


async def test_cancelling_a_rounds_first_task_stops_whoever_speaks(tmp_path):
    bots = cast(lead=["@ann @bob"], ann=[gate := Gate()])
    async with crew(tmp_path, bots) as ledger:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ledger.groups.post, "crew", "Go")
            await gate.reached()
            await ledger.cancel((await ledger.groups.show("crew")).round)
        assert ((await ledger.groups.show("crew")).state, bots["bob"].calls) == ("paused", [])


async def test_two_workers_after_a_restart_give_each_turn_once(tmp_path):
    bots = bouncing()
    async with crew(tmp_path, bots) as ledger:
        queued = await ledger.groups.post("crew", "Go", key="k", background=True)
    async with opened(tmp_path, bots) as one, opened(tmp_path, bots) as two:
        async with one.worker(), two.worker():
            done = await one.groups.post("crew", "Go", key="k")
        assert (done.task.id, len(done.answers)) == (queued.task.id, 6)
        await one.groups.update("crew", admins=["bob"])
        assert (await one.groups.post("crew", "Go", key="k")).task.id == queued.task.id
        with pytest.raises(KeyConflict):
            await one.groups.post("crew", "Other", key="k")
    assert len(bots["lead"].calls) + len(bots["ann"].calls) == 6


async def test_what_a_member_delegates_is_charged_to_the_group_but_is_no_post(tmp_path):
    hand = calls(("bot_route_task", {"task": "Aside", "bot": "bob"}), ("bot_task_plan_status", {}))
    bots = cast(lead=[hand, costing("0.01", "Done")], bob=[costing("0.02", "@ann")])
    async with crew(tmp_path, bots) as ledger:
        await ledger.bots.update("lead", main=True)
        done = await ledger.groups.post("crew", "Go")
        assert (await ledger.spend("group:crew")).total_usd == done.cost_usd == Decimal("0.04")
    assert (speakers(done), bots["bob"].calls[0].system) == (["lead"], None)


async def test_forgetting_a_turn_erases_its_post_from_every_member_and_their_summaries(tmp_path):
    async def echoes(call):
        return "Summary: zebra" if "Summarise" in call.system else "ok"

    bots = cast(ann=["zebra"], bob=ScriptedProvider(otherwise=echoes))
    small = {"bob": DIME | {"context_tokens": 4000}}
    async with crew(tmp_path, bots, small) as ledger:
        secret = (await ledger.groups.post("crew", "@ann")).task.id
        for _ in range(3):
            await ledger.groups.post("crew", "@bob " + "word " * 1000)
        assert "Summary: zebra" in texts(bots["bob"].calls[-1])[0]
        await ledger.audit.forget(secret)
        assert b"zebra" not in bytes_on_disk(tmp_path)
        assert speakers(await ledger.groups.post("crew", "@all")) == ["lead", "ann", "bob"]
        assert "zebra" not in str([each.calls[-1] for each in bots.values()])


async def test_a_post_is_stored_once_however_many_hear_it(tmp_path):
    async with crew(tmp_path / "home", cast(ann=["zebra"])) as ledger:
        copies = []
        for message in ("@ann", "@all"):
            await ledger.groups.post("crew", message)
            await ledger.audit.export(file := tmp_path / f"{len(copies)}.jsonl", text=True)
            copies.append(file.read_text().count("zebra"))
    assert copies[0] == copies[1] > 0


async def test_bad_rules_and_another_tenant_are_refused(tmp_path):
    async with crew(tmp_path, cast(), tenant="acme") as ledger:
        for bad in (
            {"members": []},
            {"members": "ann"},
            {"members": ["ann"]},
            {"mode": "al"},
            {"max_turns": 0},
            {"admin": ["ann"]},
            {"daily_usd": -1},
        ):
            with pytest.raises(BadInput):
                await ledger.groups.update("crew", **bad)
        with pytest.raises(NotFound, match="Crew"):
            await ledger.groups.post("crw", "Hello")
        with pytest.raises(BadInput, match="tenant"):
            await ledger.groups.post("crew", "Hello", tenant="other")
        assert (await ledger.groups.post("crew", "Hello")).task.tenant == "acme"


def test_the_blocking_twin(tmp_path):
    with botledger.open_sync(tmp_path, **parts(ScriptedProvider("Hi"))) as ledger:
        ledger.bots.create("solo", route="main")
        ledger.groups.create("one", ["solo"])
        assert ledger.groups.post("one", "Hello").answers[0].text == "Hi"
