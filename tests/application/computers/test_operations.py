"""With a real agent. The relay is where replies are lost."""

import shutil
import subprocess
import sys

import anyio
import pytest

from botledger import NoRoute, WrongState
from botledger.adapters.remote import RemoteComputers
from botledger.adapters.remote.line import Line
from botledger.application.settings import BrowserSettings
from botledger.computers import (
    Blocked,
    Command,
    ComputerRefused,
    ListFiles,
    NotAllowed,
    OutcomeUnknown,
    ReadFile,
    WriteFile,
)
from tests.support.bots import calls, results
from tests.support.desktop import SUBMIT, Agent
from tests.support.ledgers import opened, outcome_of, until
from tests.support.outside import missing
from tests.support.web import Site

pytestmark = pytest.mark.anyio


@pytest.fixture
def mark(rig, tmp_path):
    """A file in the approved folder that no other test uses."""
    return rig.agent.work / tmp_path.name


def cut_when_made(relay, path, monkeypatch):
    """Lose the replies from the moment that the operation itself is sent, past the handshake."""
    ask = Line.ask

    async def ask_and_cut(line, *arguments):
        monkeypatch.setattr(Line, "ask", ask)
        with relay.cutting_when(path.exists):
            return await ask(line, *arguments)

    monkeypatch.setattr(Line, "ask", ask_and_cut)


async def test_a_write_is_an_attempt_and_a_read_is_not(ledger, mark):
    put = await ledger.computers.operate("ada", "desk", WriteFile(mark.name, b"\xff\x00"))
    got = await ledger.computers.operate("ada", "desk", ReadFile(mark.name))
    assert (mark.read_bytes(), got.data, got.task) == (b"\xff\x00", b"\xff\x00", None)
    assert [write.state for write in (await ledger.show(put.task)).writes] == ["succeeded"]


async def test_what_is_not_granted_is_refused_and_leaves_no_task(ledger, mark):
    with pytest.raises(NotAllowed, match="not granted command"):
        await ledger.computers.operate("bob", "desk", Command(f"touch {mark.name}"))
    with pytest.raises(NotAllowed, match="does not allow browser"):
        await ledger.computers.grant("bob", "desk", ["browser"])
    assert not mark.exists()
    assert not (await ledger.tasks()).tasks


async def test_a_grant_narrows_the_folders(ledger, mark):
    mark.mkdir()
    await ledger.computers.grant("bob", "desk", ["files"], folders=[str(mark)])
    await ledger.computers.operate("bob", "desk", WriteFile("in", b""))
    out = await ledger.computers.operate("bob", "desk", WriteFile(f"{mark}.out", b""))
    assert (out.state, (mark / "in").exists()) == ("failed", True)
    assert not mark.with_name(f"{mark.name}.out").exists()


async def test_a_bots_tools_follow_its_grant_and_its_writes_ask(ledger, rig, mark, script, model):
    await ledger.bots.chat("bob", "Hello")
    assert not [tool for tool in model.calls[-1].tools if tool.name.startswith("computer_")]

    write = "computer_desk__write_file", {"path": mark.name, "text": "héllo"}
    script += [calls(write, ("computer_desk__read_file", {"path": mark.name}))]
    turn = await ledger.bots.chat("ada", "Write it.")
    assert (turn.state, mark.exists()) == ("waiting", False)
    await ledger.bots.approve((await ledger.bots.cards())[0].id)
    (receipt,) = (await ledger.bots.resume(turn.id)).writes
    assert results(model.calls[-1])[-1].text == "héllo"
    assert (await RemoteComputers().outcome(rig.agent.link, receipt.id)).state == "succeeded"


async def test_a_trusted_bot_uses_the_desktop(ledger, rig, script, model):
    await ledger.computers.grant("ada", "desk", ["desktop"], trusted=True)
    click = {"kind": "click", "x": SUBMIT[0], "y": SUBMIT[1]}
    script += [
        calls(("computer_desk__input", {"inputs": [click]}), ("computer_desk__screenshot", {}))
    ]
    assert (await ledger.bots.chat("ada", "Submit it.")).state == "succeeded"
    assert rig.form.wait("submit") == {"name": "", "secret": ""}
    path = results(model.calls[-1])[-1].text.split()[1]
    assert (await ledger.library.get("ada", path)).startswith(b"\xff\xd8")


async def test_a_bot_browses_there_with_a_profile_for_each_tenant(tmp_path, model, script):
    if not any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        missing("Chromium is not installed.")
    with Site() as site:
        site.pages["/"] = "<h1>Opening hours</h1>"
        settings = {"browser_hosts": (site.host,), "browser": BrowserSettings(sandbox=False)}
        with Agent(tmp_path, allow=("browser",), **settings) as agent:
            async with opened(tmp_path / "home", model) as ledger:
                await ledger.computers.add(agent.pairing_file)
                await ledger.bots.create("ada", route="main")
                await ledger.computers.grant("ada", "desk", ["browser"], trusted=True)

                async def use(tenant, tool, **arguments):
                    script.append(calls((f"computer_desk__browser_{tool}", arguments)))
                    await ledger.bots.chat("ada", "Go", tenant=tenant)
                    return results(model.calls[-1])[-1].text

                assert "Opening hours" in await use("acme", "open", url=f"http://{site.host}")
                assert site.host in await use("acme", "list")
                assert site.host not in await use("other", "list")


async def test_the_token_is_masked_in_what_a_bot_reads(ledger, rig, mark, script, model):
    mark.write_text(f"token={rig.agent.link.token}")
    script += [calls(("computer_desk__read_file", {"path": mark.name}))]
    await ledger.bots.chat("ada", "Read it.")
    assert results(model.calls[-1])[-1].text == "token=[secret]"


@pytest.mark.parametrize("by", ["person", "bot"])
async def test_the_agent_says_what_became_of_a_lost_operation(
    ledger, relay, mark, script, monkeypatch, by
):
    command = f"echo once >> {mark.name}"
    await ledger.computers.grant("ada", "desk", ["command"], trusted=True)
    cut_when_made(relay, mark, monkeypatch)
    if by == "bot":
        script += [calls(("computer_desk__command", {"command": command}))]
        id = (await ledger.bots.chat("ada", "Run it.")).id
    else:
        id = (await ledger.computers.operate("ada", "desk", Command(command))).task
    assert (await ledger.show(id)).state == "unknown"
    with pytest.raises(Blocked):
        await ledger.computers.operate("ada", "desk", Command(command))

    with anyio.fail_after(20):
        while "still running" in str(settled := await outcome_of(ledger.computers.reconcile(id))):
            await anyio.sleep(0.01)
    assert settled.writes[0].state == "succeeded"
    assert mark.read_text() == "once\n"
    assert (await ledger.computers.all())[0].blocked == {}


async def test_a_command_is_cancelled_once_the_agent_has_ended_it(ledger, mark):
    async with anyio.create_task_group() as group:
        slow = Command(f"touch {mark.name}; sleep 100")
        group.start_soon(ledger.computers.operate, "ada", "desk", slow)
        await until(mark.exists)
        (running,) = (await ledger.tasks()).tasks
        assert (await ledger.cancel(running.id)).state == "cancelling"
    assert (await ledger.show(running.id)).state == "cancelled"


async def test_routing_passes_over_bots_without_the_computer(ledger):
    shown = await ledger.bots.preview("Go", computer="desk", capabilities=["desktop"])
    assert shown.bot == "ada"
    assert [(each.bot, each.code) for each in shown.ranking.rejections] == [("bob", "computer")]
    await ledger.computers.withdraw("ada", "desk")
    with pytest.raises(NoRoute, match="not granted"):
        await ledger.bots.dispatch(shown)


async def test_rotating_and_revoking_survive_a_lost_reply(tmp_path, model, monkeypatch):
    ask = Line.ask

    async def lose_the_reply(line, *arguments):
        monkeypatch.setattr(Line, "ask", ask)
        await ask(line, *arguments)
        raise OutcomeUnknown("It was cut off.")

    with Agent(tmp_path, allow=()) as agent:
        async with opened(tmp_path / "home", model) as ledger:
            await ledger.computers.add(agent.pairing_file, name="Den")
            await ledger.bots.create("ada", route="main")
            await ledger.computers.grant("ada", "den", ["files"])

            monkeypatch.setattr(Line, "ask", lose_the_reply)
            assert (lost := await ledger.computers.rotate("den")).state == "unknown"
            assert (await ledger.computers.rotate("den")).state == "succeeded"
            assert (await ledger.show(lost.id)).state == "succeeded"
            with pytest.raises(ComputerRefused) as old:
                await ledger.computers.add(agent.pairing_file, name="den")
            assert old.value.cause == "token"
            assert (await ledger.computers.operate("ada", "den", ListFiles())).state == "succeeded"

            monkeypatch.setattr(Line, "ask", lose_the_reply)
            assert (await ledger.computers.revoke("den")).state == "unknown"
            assert (await ledger.bots.show("ada")).bindings.computers == ()
            with pytest.raises(NotAllowed, match="revoked"):
                await ledger.computers.probe("den")
            assert (await ledger.computers.revoke("den")).state == "succeeded"
            assert await ledger.credentials.all() == ()
            with pytest.raises(WrongState, match="revoked here"):
                await ledger.computers.revoke("den")
            assert await ledger.audit.verify()


def test_a_ledger_that_uses_no_computer_does_not_import_the_services(tmp_path):
    program = (
        "import sys, botledger; botledger.open_sync(sys.argv[1]).bots.all();"
        "sys.exit('botledger.application.ports.computer' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
