from datetime import UTC, datetime
from itertools import accumulate

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.computers import Input
from botledger.domain.computers import routine
from botledger.domain.computers.computer import Display
from botledger.domain.computers.routine import MAX_STEPS, Changed, Look, Recording, Routine, Step
from botledger.domain.errors import WrongState

DISPLAY = Display("1", 800, 600, 96)
KEY = Input("key", key="a")


def recorded(*timed):
    recording = Recording()
    for at, input in timed:
        recording = recording.add(Step(input=input), at)
    return recording


def test_moves_are_sampled_and_no_time_is_lost():
    moves = [(at, Input("move", at, 0)) for at in range(0, 500, 50)]
    steps = recorded(*moves, (520, Input("click", 7, 7))).finish()
    assert [(s.input.x, s.pause_ms) for s in steps] == [(0, 0), (200, 200), (400, 200), (7, 120)]


def test_a_key_is_preceded_by_where_the_pointer_came_to_rest():
    steps = recorded((0, Input("move", 1, 1)), (50, Input("move", 9, 9)), (80, KEY)).finish()
    assert [(s.kind, s.input.x, s.pause_ms) for s in steps] == [
        ("move", 1, 0),
        ("move", 9, 50),
        ("key", None, 30),
    ]


def test_a_long_pause_is_kept_as_a_minute():
    assert recorded((0, KEY), (90_000, KEY)).finish()[1].pause_ms == 60_000


def test_one_step_too_many_spoils_the_recording():
    full = [(at, KEY) for at in range(MAX_STEPS)]
    assert len(recorded(*full).finish()) == MAX_STEPS
    for more in (1, 2):
        with pytest.raises(WrongState, match="more than 200 steps"):
            recorded(*full, *[(999, KEY)] * more).finish()


def test_an_empty_recording_is_not_saved():
    with pytest.raises(WrongState, match="no step"):
        Recording().finish()


@given(st.lists(st.tuples(st.integers(0, 400), st.sampled_from(["move", "click", "key"]))))
def test_only_moves_are_dropped_and_every_step_keeps_its_time(gaps):
    times = list(accumulate(gap for gap, _ in gaps))
    inputs = [Input(kind, x=at) for at, (_, kind) in zip(times, gaps, strict=True)]
    steps = recorded(*zip(times, inputs, strict=True)).steps
    assert [s.input for s in steps if s.kind != "move"] == [i for i in inputs if i.kind != "move"]
    assert list(accumulate(s.pause_ms for s in steps)) == [s.input.x - times[0] for s in steps]


@pytest.mark.parametrize("change", [{"id": "2"}, {"width": 801}, {"height": 1}, {"dpi": 144}])
def test_a_replay_needs_the_very_display(change):
    routine.check_display(DISPLAY, DISPLAY, [Step(input=Input("click", 799, 599))])
    with pytest.raises(Changed, match="Restore it"):
        routine.check_display(DISPLAY, attrs.evolve(DISPLAY, **change), [])


def test_a_step_off_the_display_is_named_before_any_is_made():
    with pytest.raises(Changed, match="Step 2 is at 800,0"):
        routine.check_display(
            DISPLAY, DISPLAY, [Step(input=KEY), Step(input=Input("click", 800, 0))]
        )


def test_a_look_forgives_a_caret_but_not_a_dialog():
    look = Look(0, 0, 64, 64, bytes([250] * 1024))
    assert look.matches(bytes([240] * 1014 + [0] * 10))
    assert not look.matches(bytes([250] * 960 + [0] * 64))
    assert not look.matches(b"")


def test_a_routine_does_not_run_on_another_computer_of_the_same_name():
    saved = routine.Saved(
        bot="ada", name="fill", computer="desk", agent="a", display=DISPLAY, steps=1, text="t",
        tenant=None, actor=None,
    )  # fmt: skip
    found = Routine(saved, datetime(2030, 1, 1, tzinfo=UTC))
    assert routine.run(found, "task", "a") == [routine.Ran("task")]
    with pytest.raises(Changed, match="another computer"):
        routine.run(found, "task", "b")
