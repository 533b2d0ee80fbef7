"""The scheduler's rules, alone and together."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.domain.effort.cache import CacheStake
from botledger.domain.effort.ladder import clamp
from botledger.domain.effort.rounds import ToolUse
from botledger.domain.effort.scheduler import Schedule, Situation, choose, decide
from botledger.domain.effort.settings import EffortSettings
from botledger.domain.errors import BadInput
from botledger.domain.pricing import Price

LADDER = ("low", "high", "max")
EASY, MODERATE, HARD = "Hello there", "x" * 100, "Refactor the whole of main.py"
READ, SHELL, FAILED = ToolUse("read_file"), ToolUse("shell"), ToolUse("shell", failed=True)

DIFFICULTY_ALONE = {"by_rounds": False}
ROUNDS_ALONE = {"by_difficulty": False, "allow_upgrade": True}


def levels(*steps, ladder=LADDER, schedule=None, **settings):
    """A step is a new message, a list of tool calls, or the fields of a Situation."""
    schedule, prompt, found = schedule or Schedule(), None, []
    for step in steps:
        if isinstance(step, str):
            step = {"prompt": step, "new_turn": True}
        elif isinstance(step, list):
            step = {"last_round": tuple(step)}
        prompt = step.get("prompt", prompt)
        decision = decide(
            schedule, Situation(**{"prompt": prompt, **step}), ladder, EffortSettings(**settings)
        )
        assert decision.reasons
        schedule = decision.schedule
        found.append(decision.level)
    return found


@pytest.mark.parametrize(
    ("prompt", "settings", "level"),
    [
        ("hi", {}, "low"),
        ("x" * 40, {}, "low"),
        (MODERATE, {}, "high"),
        (HARD, {}, "high"),
        (HARD, {"allow_upgrade": True}, "max"),
        (EASY, {"allow_downgrade": False}, "high"),
        (EASY, {"level": "max"}, "max"),
        (f"{HARD} [effort: low]", {"level": "max"}, "low"),
        (f"{EASY} [effort: lots]", {}, "high"),
        (HARD, {"enabled": False}, None),
    ],
)
def test_the_first_decision_follows_the_difficulty(prompt, settings, level):
    assert levels(prompt, **settings) == [level]


def test_a_prompt_that_cannot_be_read_gets_the_safe_level():
    assert levels({}) + levels({}, safe_fallback="max") == ["high", "max"]


@pytest.mark.parametrize(
    ("calls", "settings", "level"),
    [
        ([READ], {}, "high"),
        ([READ, SHELL], {}, "low"),
        ([READ, READ, READ, ToolUse("plan")], {}, "low"),
        ([READ, ToolUse("plan")], {}, "high"),
        ([READ, READ], {"allow_downgrade": False}, "high"),
        ([READ, READ, READ, ToolUse("write", 3200)], {"allow_upgrade": True}, "max"),
    ],
)
def test_the_turns_tools_correct_the_difficulty(calls, settings, level):
    found = levels(MODERATE, calls, MODERATE, hysteresis_steps=1, **DIFFICULTY_ALONE, **settings)
    assert found == ["high", level, "high"]


def test_hysteresis_needs_the_same_proposal_twice_running():
    found = levels(MODERATE, EASY, MODERATE, EASY, EASY, MODERATE, MODERATE, **DIFFICULTY_ALONE)
    assert found == ["high"] * 4 + ["low", "low", "high"]


def test_simple_rounds_step_down_with_a_hold_and_never_below_the_floor():
    rounds = [[READ]] * 6
    assert levels(EASY, *rounds, safe_fallback="max", **ROUNDS_ALONE) == [
        *("max", "max", "high", "high", "low", "low", "low")
    ]
    assert levels(EASY, *rounds, floor="high", **ROUNDS_ALONE)[-1] == "high"


@pytest.mark.parametrize(
    ("step", "level"),
    [
        ([FAILED], "high"),
        ([ToolUse("write", 32_768)], "max"),
        ([READ, SHELL], "high"),
        ([SHELL], "low"),
        *[({"error": error, "new_turn": True}, "high") for error in ("empty", "timeout")],
        *[({"error": error}, "low") for error in ("rate-limit", "auth", "quota")],
    ],
)
def test_trouble_and_heavy_work_raise_the_level(step, level):
    start = {"safe_fallback": "low", **ROUNDS_ALONE}
    assert levels(EASY, step, **start) == ["low", level]
    assert levels(EASY, step, raise_on_trouble=False, **start) == ["low", "low"]


def test_a_hold_delays_heavy_work_but_not_a_failure():
    start, heavy = (EASY, [READ], [READ]), [ToolUse("write", 40_000)]
    assert levels(*start, heavy, heavy, **ROUNDS_ALONE)[2:] == ["low", "low", "max"]
    assert levels(*start, [FAILED], **ROUNDS_ALONE)[2:] == ["low", "high"]


def test_a_manual_choice_pauses_the_scheduler_until_auto():
    manual = choose(Schedule(), "max", LADDER)
    assert levels(EASY, [READ], [READ], schedule=manual) == ["max"] * 3
    assert levels(EASY, schedule=choose(manual, "auto", LADDER)) == ["low"]
    with pytest.raises(BadInput, match="low, high, max"):
        choose(manual, "medium", LADDER)


@pytest.mark.parametrize("ladder", [(), ("max",), ("off", "on"), ("off", "high")])
def test_a_model_with_one_level_or_a_toggle_is_left_alone(ladder):
    assert levels(HARD, [FAILED], ladder=ladder) == [None, None]


@pytest.mark.parametrize(
    ("level", "declared", "sent"),
    [
        ("max", ("low", "medium", "xhigh"), "xhigh"),
        ("high", ("low", "max"), "low"),
        ("minimal", ("none", "low", "medium", "high"), "low"),
        ("off", ("none", "low"), "none"),
        ("off", ("high", "low"), "low"),
        ("ultra", ("low", "ultra"), "ultra"),
        ("max", ("fast", "deep"), "deep"),
    ],
)
def test_clamping_prefers_the_nearest_lower_level(level, declared, sent):
    assert clamp(level, declared) == sent


def test_together_the_difficulty_does_not_undo_what_the_rounds_did():
    found = levels(MODERATE, *[[READ]] * 4, [FAILED], *[[SHELL]] * 3, [READ], [READ], HARD)
    assert found == ["high", "high", *["low"] * 3, *["high"] * 5, "low", "high"]


def test_a_step_down_must_save_more_than_the_cache_that_it_loses():
    price = Price(*map(Decimal, ("3", "15", "0.3", "3.75")))
    assert CacheStake(price, 100_000, 0).break_even_tokens == pytest.approx(23_000)

    def last(calls, output, **settings):
        step = {"last_round": calls, "cache": CacheStake(price, 100_000, output)}
        return levels(MODERATE, step, step, **settings)[-1]

    assert [last((READ,), output) for output in (11_000, 12_000)] == ["high", "low"]
    assert last((READ,), 100, weigh_cache=False) == "low"
    assert last((FAILED,), 100, allow_upgrade=True) == "max"


USES = st.builds(
    ToolUse,
    st.sampled_from(["read", "shell", "plan"]),
    st.sampled_from([0, 4000, 40_000]),
    st.booleans(),
)


@given(
    st.lists(
        st.sampled_from([EASY, MODERATE, HARD]) | st.lists(USES, min_size=1, max_size=3), min_size=1
    ),
    st.lists(st.sampled_from(["off", "low", "medium", "high", "max"]), unique=True),
    st.booleans(),
)
def test_only_declared_levels_are_sent_and_never_off(steps, ladder, allow_upgrade):
    found = set(levels(*steps, ladder=ladder, allow_upgrade=allow_upgrade))
    assert found <= {*ladder, None} - {"off"}
    assert allow_upgrade or "max" not in found
