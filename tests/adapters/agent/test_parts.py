import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger.adapters.agent import rate, windows
from botledger.adapters.agent.desktop import pacing, pictures
from botledger.adapters.agent.desktop.strokes import strokes
from botledger.adapters.remote import wire
from botledger.application.ports.computer import Display, Input
from botledger.application.ports.tool import ToolContext, ToolError

sizes = st.integers(1, 400)


@given(sizes, sizes, st.lists(st.tuples(sizes, sizes), max_size=40))
def test_patches_cover_every_change_and_stay_inside(width, height, points):
    before = np.zeros((height, width, 4), np.uint8)
    now, shown = before.copy(), before.copy()
    for x, y in points:
        now[y % height, x % width, 1] = 1
    changes = pictures.changes(before, now)
    for x, y, w, h in changes:
        assert (x + w <= width, y + h <= height) == (True, True)
        shown[y : y + h, x : x + w] = now[y : y + h, x : x + w]
    assert (shown == now).all()
    assert bool(changes) == bool(points)


@given(sizes, sizes, st.integers(0, 255))
def test_a_glance_at_any_plain_region_is_its_grey(width, height, grey):
    assert pictures.glance(np.full((height, width, 4), grey, np.uint8)) == bytes([grey]) * 1024


def test_queueing_lowers_the_quality_and_distance_alone_does_not():
    pace = pacing.Pace()
    pace.pinged(0.3)

    def room_after(delay):
        for _ in range(50):
            pace.sent(0)
            pace.taken(delay)
        room = 0
        while pace.has_room:
            pace.sent(0)
            room += 1
        for _ in range(room):
            pace.taken(delay)
        return room, pace.quality

    assert [room_after(delay) for delay in (0.35, 0.6, 0.35)] == [(8, 70), (1, 30), (8, 70)]


def test_a_rate_allows_one_seconds_worth_at_once(monkeypatch):
    now = 0
    monkeypatch.setattr(rate, "monotonic", lambda: now)
    limit, allowed = rate.Rate(10), []
    for now in (0, 0.5, 100):  # noqa: B007
        allowed.append(sum(limit.allows() for _ in range(30)))
    assert allowed == [10, 5, 10]


@pytest.mark.parametrize(
    ("typed", "keys"),
    [("Control+A", "ctrl a"), ("ctrl++", "ctrl +"), ("+", "+"), ("A", "A"), ("PageUp", "page_up")],
)
def test_keys_are_read_as_people_and_browsers_write_them(typed, keys):
    made = strokes(Input("key", key=typed), Display("1", 1, 1, 96))
    assert [stroke.name for stroke in made] == keys.split() + keys.split()[::-1]


@given(st.binary(max_size=30), st.integers(0, 90))
def test_a_damaged_message_is_read_or_called_garbled(noise, at):
    whole = wire.pack(wire.Send(1, Input("text", text="hi")), 7)
    try:
        _, message = wire.unpack(whole[:at] + noise + whole[at + len(noise) :])
    except wire.Garbled:
        return
    assert wire.unpack(wire.pack(message))[1] == message


@pytest.mark.parametrize(
    "path", ["../x", "link/x", "own/x", "a:stream", "NUL", "com1.txt", "own./x", "//server/share/x"]
)
def test_the_fence_for_windows_refuses_what_is_not_plainly_inside(tmp_path, path):
    work = tmp_path / "work"
    work.mkdir()
    (work / "link").symlink_to(tmp_path)
    folders = windows.Folders(ToolContext("ann", "", (str(work),)), work / "own")
    folders.write("a/../b/console.txt", b"x")
    assert (folders.read("b/console.txt"), folders.listing("b")) == (b"x", "console.txt")
    with pytest.raises(ToolError):
        folders.resolve(path)
