"""Mentions, whose turn it is, and a goal's rules."""

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from botledger import BadInput, WrongState
from botledger.domain.bots import goal, group, mentions
from botledger.domain.bots.goal import (
    GOAL,
    Drafted,
    Moved,
    Outline,
    Passed,
    Remark,
    Reported,
    Stage,
)
from botledger.domain.bots.group import GROUP, Called, Formed, Rules
from tests.support.history import NOW, History

MEMBERS = "lead", "ann", "bob-2"
SAID = Remark("turn", "digest", None)
ONE, TWO = Stage("One", ("a", "b"), ("c",)), Stage("Two", ("d",), ("e",))
ACTIVE = Drafted("outline", (2, 1), None), Moved("active", None)
REPORTED = *ACTIVE, Reported(1, 1, SAID), Reported(1, 2, SAID)


@pytest.mark.parametrize(
    ("text", "known", "unknown"),
    [
        ("@ANN, then @Bob-2. And @ann", ["ann", "bob-2"], []),
        ("**@ann**: _@lead_ (@bob-2)", ["ann", "lead", "bob-2"], []),
        ("请\uff20ann看看", ["ann"], []),
        ("@all", list(MEMBERS), []),
        ("@anna and @bob", [], ["anna", "bob"]),
        ("me@ann.org, josé@ann.org, me@ann", [], []),
        ("`@ann` ``a ` @ann`` ```py\n@cache\n``` ~~~\n@x\n~~~ @lead", ["lead"], []),
        ("```\n@ann in a fence that never ends", [], []),
        ("https://x.org/@ann, @types/node @3pm @ noon", [], []),
    ],
)
def test_mentions(text, known, unknown):
    assert mentions.find(text, MEMBERS) == (known, unknown)


@given(
    st.sampled_from(["admin", "everyone"]),
    st.booleans(),
    st.lists(st.tuples(st.sets(st.sampled_from(MEMBERS)), st.booleans()), min_size=1),
)
def test_whatever_members_say_a_round_ends_within_its_bounds(mode, goal_is_active, script):
    rules = Rules(members=MEMBERS, admins=("lead",), mode=mode, max_turns=20)
    state, turns = History(GROUP, Formed("g", None, rules, None)).state, 0

    def apply(events):
        nonlocal state
        for event in events:
            state = group.evolve(state, event, NOW)

    apply(group.open_round(state, "Go", None))
    while isinstance(called := group.whose_turn(state, goal_is_active=goal_is_active), Called):
        named, worked = script[turns % len(script)]
        turns += 1
        assert turns <= 20
        apply(group.give_turn(state, f"t{turns}", called))
        apply(group.end_turn(state, " ".join(f"@{m}" for m in sorted(named)), worked=worked))
        waiting = [each.member for each in state.queue]
        assert len(waiting) == len(set(waiting))
        assert state.round.relays <= 6
        assert state.round.wakes <= 2
    assert called or not (state.queue or goal_is_active)


def test_a_stage_passes_only_when_it_is_current_and_all_its_tasks_are_reported():
    half = History(GOAL, *ACTIVE, Reported(1, 1, SAID))
    half.when(goal.pass_stage, 1, SAID).then_refused(WrongState, "task 2")
    done = History(GOAL, *REPORTED)
    done.when(goal.pass_stage, 2, SAID).then_refused(WrongState, "not the current")
    assert done.when(goal.pass_stage, 1, SAID).then(Passed(1, SAID)).open_tasks == [1]


def test_rework_opens_only_reported_tasks_of_the_current_stage():
    done = History(GOAL, *REPORTED)
    assert done.when(goal.send_back, 1, [2], SAID).then(
        goal.SentBack(1, (2,), SAID)
    ).open_tasks == [2]
    done.when(goal.send_back, 1, [3], SAID).then_refused(BadInput, "no task 3")
    later = History(GOAL, *REPORTED, Passed(1, SAID))
    later.when(goal.send_back, 1, [], SAID).then_refused(WrongState, "not the current")
    later.when(goal.send_back, 2, [], SAID).then_refused(WrongState, "Only a reported")


def test_a_revision_keeps_passed_stages_and_drops_reports_of_changed_tasks():
    old = Outline("G", (ONE, TWO))
    later = History(GOAL, *REPORTED, Passed(1, SAID), Reported(2, 1, SAID))
    for stages in ((ONE,), (evolve(ONE, criteria=("easier",)), TWO)):
        later.when(goal.revise, old, Outline("G", stages), "r", SAID).then_refused(BadInput)
    for second, keeps in ((evolve(TWO, title="2"), True), (evolve(TWO, tasks=("x",)), False)):
        new = later.when(goal.revise, old, Outline("G", (ONE, second)), "r", SAID).then(
            goal.Revised("r", (2, 1), keeps, SAID)
        )
        assert (len(new.passed), new.open_tasks) == (1, [] if keeps else [1])


def test_a_goal_that_is_not_active_takes_no_work_and_a_stopped_one_stays_stopped():
    History(GOAL, *ACTIVE, Moved("paused", None)).when(goal.report, 1, 1, SAID).then_refused(
        WrongState
    )
    stopped = History(GOAL, *ACTIVE, Moved("stopped", None))
    stopped.when(goal.move, "resume", None).then_refused(WrongState, "stopped")
    History(GOAL, *ACTIVE).when(goal.draft, ACTIVE[0]).then_refused(WrongState, "Stop it first")


@pytest.mark.parametrize(
    "stages",
    [
        (),
        (ONE,) * 21,
        (evolve(ONE, criteria=()),),
        (evolve(ONE, tasks=("a",) * 13),),
        (evolve(ONE, tasks=(" ",)),),
        (evolve(ONE, tasks=("a" * 15_000,) * 2),),
    ],
)
def test_an_outline_past_its_limits_is_refused(stages):
    with pytest.raises(BadInput):
        Outline("G", stages)
