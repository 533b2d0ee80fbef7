"""A real agent, on a display of the test's own, and a Tk program that says what it received."""

from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, suppress
from types import SimpleNamespace

import anyio
import attrs
import pytest
import simplejpeg
from anyio import to_thread

from botledger.adapters.agent.desktop.pacing import MAX_UNDER_WAY
from botledger.adapters.remote import RemoteComputers
from botledger.application.ports.computer import (
    Act,
    ComputerRefused,
    Display,
    Input,
    OutcomeUnknown,
    Screenshot,
)
from tests.support.desktop import (
    BLANK,
    NAME,
    SECRET,
    SUBMIT,
    Agent,
    Relay,
    Screen,
    eventually,
    refused,
)

pytestmark = pytest.mark.anyio
computers = RemoteComputers()
DISPLAY = Display("screen", 800, 600, 96)
CLICK = Input("click", *BLANK)


@asynccontextmanager
async def session(link, *, human=None):
    async with aclosing(await computers.desktop(link)) as desktop:
        if human is not None:
            await desktop.take_control(human=human)
        yield desktop
        if human is not None:
            with suppress(ComputerRefused, OutcomeUnknown):
                await desktop.give_back()


async def send(desktop, *inputs, first=1):
    for id, each in enumerate(inputs, first):
        await desktop.send(id, each)


async def hold(desktop, screen):
    keys = (Input("key_down", key=key) for key in ("shift", "x"))
    await send(desktop, *keys, Input("down", *BLANK))
    assert len(screen.held()) == 3


def pixel(patch, x, y):
    return simplejpeg.decode_jpeg(patch.jpeg)[y - patch.y, x - patch.x].tolist()


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_person_watches_takes_control_and_fills_in_a_form(rig):
    text = "Zoë Ångström, 你好世界! <É>"
    assert (await computers.probe(rig.agent.link)).displays == (DISPLAY,)
    async with session(rig.agent.link) as desktop:
        [whole] = (await desktop.frame()).patches
        assert (whole.x, whole.y, whole.width, whole.height) == (0, 0, 800, 600)
        assert min(pixel(whole, *BLANK)) > 240
        assert desktop.fps > 0
        with refused("control"):
            await desktop.send(1, CLICK)
        assert rig.form.events() == []
        await desktop.take_control(human=True)
        await send(
            desktop,
            *(Input("click", *NAME), Input("text", text=text + "x"), Input("key", key="Backspace")),
            *(Input("click", *SECRET), Input("text", text="hunter2"), Input("click", *SUBMIT)),
            *(Input("wheel", *BLANK, dy=2), Input("click", *BLANK, button="right")),
            first=2,
        )
        await desktop.give_back()
    assert rig.form.wait("submit") == {"name": text, "secret": "hunter2"}
    assert rig.form.events("wheel") == [["wheel", 1]] * 2
    assert rig.form.wait("down") == [3, *BLANK]
    assert "127.0.0.1 took control, as a person." in rig.agent.said()
    assert "hunter2" not in rig.agent.said()


def test_a_session_belongs_to_no_event_loop(rig):
    desktop = anyio.run(computers.desktop, rig.agent.link)
    anyio.run(lambda: desktop.take_control(human=True), backend="trio")
    anyio.run(desktop.send, 1, CLICK)
    anyio.run(desktop.give_back)
    anyio.run(desktop.aclose, backend="trio")
    assert rig.form.wait("up") == [1, *BLANK]


async def test_text_is_exact_under_caps_lock_and_with_more_characters_than_spare_keys(rig):
    text = "aB" + "".join(map(chr, range(0x4E00, 0x4E00 + 24)))
    caps = Input("key", key="caps_lock")
    async with session(rig.agent.link, human=True) as desktop:
        await send(desktop, Input("click", *NAME), caps, Input("text", text=text), caps)
    assert rig.form.fields()["name"] == text


def test_the_layout_changes_only_after_a_pause_that_follows_the_last_key(rig, monkeypatch):
    """The first key sets a program reading the layout. One changed just then lost the ë of Zoë."""
    from botledger.adapters.agent.desktop import x11

    pauses, text = [], "Zoő"
    monkeypatch.setenv("DISPLAY", rig.screen.name)
    monkeypatch.setattr(x11, "time", SimpleNamespace(monotonic=lambda: 1e9, sleep=pauses.append))
    monkeypatch.setattr(x11, "_USED", {})
    with closing(x11.Characters()) as characters:
        for at, character in enumerate(text):
            assert pauses == []
            characters.type(character, text[at:])
    assert pauses == [x11.APART_S]


async def test_a_key_that_the_keyboard_lacks_is_refused_and_leaves_nothing_down(rig):
    async with session(rig.agent.link, human=True) as desktop:
        with refused("invalid", "has no f20 key"):
            await desktop.send(1, Input("key", key="ctrl+f20"))
        assert rig.screen.held() == []
        await desktop.send(2, Input("key", key="f12"))
    assert rig.form.events("key") == [["key", "F12"]]


async def test_only_what_changed_is_sent_and_a_still_screen_sends_nothing(rig):
    async with session(rig.agent.link) as desktop:
        before = await desktop.glance(0, 0, 400, 300)
        await desktop.frame()
        with anyio.move_on_after(0.3) as still:
            await desktop.frame()
        assert still.cancelled_caught
        rig.form.paint("red")
        patches = (await desktop.frame()).patches
        assert all(p.x + p.width <= 416 and p.y + p.height <= 304 for p in patches)
        assert pixel(patches[-1], *BLANK) == pytest.approx([255, 0, 0], abs=8)
        after = await desktop.glance(0, 0, 400, 300)
    assert (len(after), before[-1], after[-1]) == (1024, 255, 85)


async def test_a_viewer_that_falls_behind_gets_the_present_and_not_a_backlog(rig):
    async with session(rig.agent.link) as desktop:
        await desktop.frame()
        for shade in range(20):
            rig.form.paint(f"gray{shade}")
            await anyio.sleep(0.03)
        rig.form.paint("blue")
        for _ in range(MAX_UNDER_WAY + 1):
            if pixel((await desktop.frame()).patches[-1], *BLANK)[2] > 200:
                return
    pytest.fail("Frames piled up.")


async def test_bad_inputs_are_refused_with_a_cause_and_nothing_happens(rig):
    bad = [
        (5, CLICK, "order"),
        (4, CLICK, "order"),
        (6, Input("click", 800, 10), "invalid"),
        (7, Input("click", 10, -1), "invalid"),
        (8, Input("key", key="ctrl+entr"), "invalid"),
        (9, Input("text", text="a" * 8193), "limit"),
        (10, Input("text", text="a" * 2**17), "limit"),
        (11, Input("text", text="a\x1bb"), "invalid"),
        (12, Input("text", text="a\ud800"), "invalid"),
        (13, Input("wheel", *BLANK, dy=41), "limit"),
        (14, Input("shake"), "invalid"),
        (15, Input("click"), "invalid"),
        (16, Input("wheel", x=5, dy=1), "invalid"),
    ]
    async with session(rig.agent.link, human=True) as desktop:
        await desktop.send(5, Input("move", *BLANK))
        for id, input, cause in bad:
            with refused(cause):
                await desktop.send(id, input)
        with refused("invalid"):
            await desktop.glance(700, 0, 101, 10)
        assert rig.form.events() == []
        await desktop.send(17, CLICK)
    assert len(rig.form.events("down")) == 1
    with refused("display", "Choose from: screen"):
        await computers.desktop(rig.agent.link, "HDMI-9")


async def test_the_number_of_sessions_and_the_rate_of_inputs_are_bounded(rig):
    causes = []

    async def attempt(id, input):
        try:
            await desktop.send(id, input)
        except ComputerRefused as refusal:
            causes.append(refusal.cause)

    async with session(rig.agent.link, human=True) as desktop, AsyncExitStack() as others:
        with refused("limit", "8 sessions"):
            for _ in range(8):
                await others.enter_async_context(session(rig.agent.link))
        async with anyio.create_task_group() as tasks:
            for id in range(1, 2500):
                tasks.start_soon(attempt, id, Input("move", -1, 0))
        assert set(causes) == {"invalid", "limit"}
        await anyio.sleep(0.05)  # Long enough to be allowed to give control back.


async def test_a_person_fences_out_bots_and_what_a_bot_held_is_released(rig):
    link = rig.agent.link
    async with session(link, human=False) as bot, session(link) as other:
        await hold(bot, rig.screen)
        with refused("control", "A Bot"):
            await other.take_control(human=False)
        async with session(link, human=True):
            assert rig.screen.held() == []
            rig.form.clear()
            with refused("control", "A person"):
                await bot.send(9, CLICK)
            with refused("control"):
                await other.take_control(human=True)
            with refused("control"):
                await computers.operate(link, "fenced", Act(DISPLAY, (CLICK,)), bot="ann")
            await bot.give_back()
            with refused("control"):
                await other.take_control(human=False)
        assert rig.form.events() == []


async def test_a_person_cuts_a_bots_long_text_short(rig):
    long = Act(DISPLAY, (Input("click", *NAME), *[Input("text", text="a" * 8000)] * 4))

    async def take_over():
        await to_thread.run_sync(eventually, lambda: rig.form.fields()["name"])
        await person.take_control(human=True)
        await person.give_back()

    async with session(rig.agent.link) as person, anyio.create_task_group() as tasks:
        tasks.start_soon(take_over)
        outcome = await computers.operate(rig.agent.link, "long", long, bot="ann")
    assert (outcome.state, rig.screen.held()) == ("unknown", [])
    assert len(rig.form.fields()["name"]) < 32_000


async def test_giving_back_or_disconnecting_releases_keys_and_buttons(rig):
    async with session(rig.agent.link, human=True) as desktop:
        await hold(desktop, rig.screen)
        await desktop.give_back()
        assert rig.screen.held() == []
    with Relay(rig.agent) as relay:
        async with session(relay.link, human=True) as desktop:
            await hold(desktop, rig.screen)
            relay.cut()
            eventually(lambda: rig.screen.held() == [])


async def test_an_input_whose_acknowledgement_is_lost_is_unknown_and_ends_the_session(rig):
    with Relay(rig.agent) as relay:
        async with session(relay.link, human=True) as desktop:
            with relay.cutting_when(lambda: rig.form.events("down")), pytest.raises(OutcomeUnknown):
                await desktop.send(1, Input("down", *BLANK))
            with refused("unreachable"):
                await desktop.send(2, CLICK)
    rig.form.wait("up")
    assert len(rig.form.events("down")) == 1


async def test_a_bots_inputs_are_made_once_and_all_are_checked_first(rig):
    link, typed = rig.agent.link, (Input("click", *NAME), Input("text", text="s3cret"))
    with refused("invalid"):
        await computers.operate(link, "a", Act(DISPLAY, (*typed, Input("move", 9, 900))), bot="ann")
    assert rig.form.events() == []
    for _ in range(2):
        act = Act(DISPLAY, (*typed, Input("key_down", key="ctrl")))
        assert (await computers.operate(link, "a", act, bot="ann")).state == "succeeded"
    assert (rig.form.fields()["name"], rig.screen.held()) == ("s3cret", [])
    assert not any(b"s3cret" in file.read_bytes() for file in rig.agent.home.folder.iterdir())
    shot = await computers.operate(link, "b", Screenshot(), bot="ann")
    assert simplejpeg.decode_jpeg(shot.data).shape == (600, 800, 3)


async def test_another_resolution_or_dpi_refuses_input(rig):
    async with session(rig.agent.link, human=True) as desktop:
        await desktop.frame()
        await hold(desktop, rig.screen)
        try:
            rig.screen.resize(640, 480)
            with refused("display", "was 800x600 at 96 DPI, and is now 640x480"):
                await desktop.send(8, Input("click", *SUBMIT))
            assert rig.screen.held() == []
            with refused("display", "640x480"), anyio.fail_after(30):
                while True:
                    await desktop.frame()
            rig.screen.resize(800, 600)
            rig.screen.set_dpi(144)
            with refused("display", "144 DPI"):
                await desktop.send(9, Input("click", *SUBMIT))
        finally:
            rig.screen.resize(800, 600)
            rig.screen.set_dpi(96)
    assert rig.form.events("submit") == []


async def test_a_vanished_display_is_refused_and_the_agent_lives_on(tmp_path):
    with Screen() as screen, Agent(tmp_path, screen) as agent:
        async with session(agent.link, human=True) as desktop:
            await desktop.frame()
            await desktop.send(1, Input("key_down", key="a"))
            screen.stop()
            with refused("display"):
                await desktop.send(2, CLICK)
            with refused("display"), anyio.fail_after(30):
                await desktop.frame()
        assert (await computers.probe(agent.link)).displays == ()


async def test_rotating_narrowing_revoking_and_stopping_each_end_a_session(rig, tmp_path):
    async def ended(link, cause, end):
        async with session(link, human=True) as desktop:
            await hold(desktop, rig.screen)
            await end()
            with refused(cause), anyio.fail_after(30):
                while True:
                    await desktop.frame()
            assert rig.screen.held() == []

    with Agent(tmp_path, rig.screen) as agent:
        settings, link = agent.home.settings(), attrs.evolve(agent.link, token="n" * 32)
        narrowed = attrs.evolve(settings, allow=())
        await ended(agent.link, "token", lambda: computers.rotate(agent.link, link.token))
        await ended(link, "ceiling", lambda: to_thread.run_sync(agent.home.save, narrowed))
        agent.home.save(settings)
        await ended(link, "revoked", lambda: computers.revoke(link))
        agent.home.set_token(link.token)
        await ended(link, "unreachable", lambda: to_thread.run_sync(agent.stop))
