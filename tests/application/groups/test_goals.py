"""Staged goals, as members and the owner move them."""

import anyio
import pytest

from botledger import BadInput, NotFound, WrongState
from botledger.testing import ScriptedProvider
from tests.support.bots import calls, results
from tests.support.groups import cast, crew, speakers, texts
from tests.support.ledgers import Gate, bytes_on_disk

pytestmark = pytest.mark.anyio

ONE = {"title": "Draft", "tasks": ["@ann writes of a zebra"], "criteria": ["It rhymes"]}
TWO = {"title": "Check", "tasks": ["Proofread"], "criteria": ["No typos"]}
REPORT = "goal_report", {"stage": 1, "task": 1, "result": "Written"}
PASS = "goal_pass", {"stage": 1, "evidence": "It does"}


def offered(call):
    return {tool.name for tool in call.tools if tool.name.startswith("goal_")}


async def test_two_fruitless_wake_ups_wait_for_the_user(tmp_path):
    bots = cast(lead=["Hm", calls(REPORT), "Reported"])
    async with crew(tmp_path, bots) as ledger:
        await ledger.groups.draft_goal("crew", "Poem", [ONE])
        assert bots["lead"].calls == []
        done = await ledger.groups.start_goal("crew")
        assert (speakers(done), done.group.state) == (["lead"] * 4, "paused")
        assert "did not move" in done.group.why
        assert speakers(await ledger.groups.resume("crew")) == ["lead"] * 2


async def test_only_an_administrator_passes_and_only_in_the_groups_turns(tmp_path):
    blank = "goal_pass", {"stage": 1, "evidence": " "}
    bots = cast(lead=["@ann", calls(blank, PASS), "Done"], ann=[calls(REPORT, PASS), "Written"])
    async with crew(tmp_path, bots) as ledger:
        await ledger.groups.draft_goal("crew", "Poem", [ONE])
        done = await ledger.groups.start_goal("crew")
        await ledger.bots.chat("lead", "In private")
        (stage,) = (await ledger.groups.goal("crew")).stages
    assert (done.group.state, done.group.goal) == ("idle", "complete")
    assert (stage.evidence, stage.tasks[0].report, stage.tasks[0].by) == (
        "It does",
        "Written",
        "bot:ann",
    )
    assert [r.failed for r in results(bots["ann"].calls[1])] == [False, True]
    assert [r.failed for r in results(bots["lead"].calls[2])] == [True, False]
    assert offered(bots["ann"].calls[0]) == {"goal_status", "goal_report"}
    assert "It rhymes" in bots["ann"].calls[0].system
    assert offered(bots["lead"].calls[-1]) == set()


async def test_an_administrator_that_is_demoted_within_its_turn_cannot_pass(tmp_path):
    bots = cast(lead=[gate := Gate(calls(REPORT, PASS))])
    async with crew(tmp_path, bots) as ledger:
        await ledger.groups.draft_goal("crew", "Poem", [ONE])
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ledger.groups.start_goal, "crew")
            await gate.reached()
            await ledger.groups.update("crew", admins=["bob"])
            gate.open()
        assert (await ledger.groups.goal("crew")).state == "active"
        assert not [post for post in await ledger.groups.posts("crew") if "passed" in post.text]
    assert "Only an administrator" in results(bots["lead"].calls[1])[1].text


async def test_the_owner_takes_the_same_steps_and_the_group_hears_of_them(tmp_path):
    async with crew(tmp_path, bots := cast()) as ledger:
        groups = ledger.groups
        with pytest.raises(NotFound, match="no goal"):
            await groups.pass_stage("crew", 1, "Trust me")
        await groups.draft_goal("crew", "Poem", [ONE, TWO])
        await groups.start_goal("crew")
        await groups.report_task("crew", 1, 1, "Mine")
        with pytest.raises(BadInput, match="A reason"):
            await groups.rework("crew", 1, "")
        await groups.rework("crew", 1, "Too short", tasks=[1])
        assert "Task 1 of stage 1 needs rework: Too short" in texts(bots["lead"].calls[-1])
        await groups.report_task("crew", 1, 1, "Longer")
        await groups.pass_stage("crew", 1, "Read it")
        with pytest.raises(BadInput, match="word for word"):
            await groups.revise_goal("crew", "Poem", [TWO, TWO], reason="Simpler")
        await groups.revise_goal("crew", "Poem", [ONE, TWO, TWO], reason="Twice")
        found = await groups.goal("crew")
    assert [stage.state for stage in found.stages] == ["passed", "current", "pending"]
    assert (found.stages[0].reworks, found.last_revision) == (1, "Twice")


@pytest.mark.parametrize("how", ["pause_goal", "stop_goal"])
async def test_pausing_or_stopping_a_goal_ends_the_spending(tmp_path, how):
    bots = cast(lead=ScriptedProvider(gate := Gate("@ann")))
    async with crew(tmp_path, bots) as ledger:
        await ledger.groups.draft_goal("crew", "Poem", [ONE])
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ledger.groups.start_goal, "crew")
            await gate.reached()
            await getattr(ledger.groups, how)("crew")
            gate.open()
        assert (len(bots["lead"].calls), bots["ann"].calls) == (1, [])
        if how == "pause_goal":
            assert speakers(await ledger.groups.resume_goal("crew"))[0] == "ann"
        else:
            with pytest.raises(WrongState, match="stopped"):
                await ledger.groups.resume_goal("crew")


@pytest.mark.parametrize("whose", ["goal", "tenant"])
async def test_a_goals_words_can_be_erased(tmp_path, whose):
    async with crew(tmp_path, cast(), tenant="acme") as ledger:
        await ledger.groups.draft_goal("crew", "Poem", [ONE])
        await ledger.groups.start_goal("crew")
        await ledger.groups.report_task("crew", 1, 1, "A zebra")
        assert b"zebra" in bytes_on_disk(tmp_path)
        if whose == "goal":
            await ledger.groups.stop_goal("crew")
            await ledger.groups.forget_goal("crew")
        else:
            await ledger.audit.forget(tenant="acme")
        assert b"zebra" not in bytes_on_disk(tmp_path)
        assert (await ledger.groups.goal("crew")).title is None
        assert speakers(await ledger.groups.post("crew", "@bob")) == ["bob"]


@pytest.mark.parametrize(
    "stage",
    [
        "Draft",
        ONE | {"tasks": "One"},
        ONE | {"tasks": ["@anne"]},
        ONE | {"title": 1},
        ONE | {"x": 1},
    ],
)
async def test_a_bad_stage_drafts_nothing(tmp_path, stage):
    async with crew(tmp_path, cast()) as ledger:
        with pytest.raises(BadInput):
            await ledger.groups.draft_goal("crew", "Poem", [stage])
        assert (await ledger.groups.show("crew")).goal is None
