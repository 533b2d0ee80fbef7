"""A real agent process with no display: pairing, files, commands and remembered outcomes."""

import os
import shutil
import ssl

import anyio
import attrs
import pytest
from anyio import to_thread
from websockets import CloseCode, ConnectionClosed
from websockets.asyncio.client import connect

from botledger.adapters.remote import RemoteComputers, wire
from botledger.application.ports.computer import (
    Browse,
    Command,
    Link,
    ListFiles,
    Outcome,
    OutcomeUnknown,
    ReadFile,
    Screenshot,
    WriteFile,
)
from botledger.application.settings import BrowserSettings
from tests.support.desktop import Agent, Relay, eventually, free_port, refused
from tests.support.outside import missing
from tests.support.web import Site

pytestmark = pytest.mark.anyio
computers = RemoteComputers()


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    with Agent(tmp_path_factory.mktemp("desk"), allow=("command",)) as running:
        yield running


def do(link, id, operation, **options):
    return computers.operate(link, id, operation, bot="ann", **options)


def elsewhere(link, **changes):
    return Link(attrs.evolve(link.pairing, **changes), link.token)


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_files_go_both_ways_unchanged(agent, anyio_backend):
    data, path = os.urandom(2**20), f"{anyio_backend}/é.bin"
    probe = await computers.probe(agent.link)
    assert (probe.capabilities, probe.folders) == (("files", "command"), (str(agent.work),))
    assert (await do(agent.link, anyio_backend, WriteFile(path, data))).state == "succeeded"
    assert (agent.work / path).read_bytes() == data
    assert (await do(agent.link, "r", ReadFile(path))).data == data
    assert (await do(agent.link, "r", ListFiles(anyio_backend))).text == path
    assert (await do(agent.link, "r", ReadFile("nothing"))).state == "failed"
    assert "ann: WriteFile" in agent.said()


async def test_a_path_outside_the_approved_or_the_granted_folders_is_refused(agent):
    outside = agent.work.parent / "outside"
    outside.mkdir()
    (agent.work / "link").symlink_to(outside)
    (agent.work / "granted").mkdir()
    for path in ("../outside/x", str(outside / "x"), "link/x", "a\0b"):
        with refused("path"):
            await do(agent.link, "out", WriteFile(path, b"x"))
    for folders in ((str(outside),), ("link",), ("granted",)):
        with refused("path"):
            await do(agent.link, "out", WriteFile(str(outside / "x"), b"x"), folders=folders)
    with refused("path"):
        await do(agent.link, "out", ListFiles(".."), folders=("granted",))
    assert list(outside.iterdir()) == []


async def test_the_owners_ceiling_holds_at_once_and_never_covers_the_agents_folder(agent):
    settings, claimed = agent.home.settings(), elsewhere(agent.link, capabilities=("desktop",))
    for operation in (Screenshot(), Browse("browser_list", {})):
        with refused("ceiling"):
            await do(claimed, "c", operation)
    with refused("ceiling", "--desktop"):
        await computers.desktop(claimed)
    try:
        agent.home.save(attrs.evolve(settings, allow=(), folders=(str(agent.work.parent),)))
        with refused("ceiling", "--command"):
            await do(agent.link, "c", Command("true"))
        with refused("path", "own data"):
            await do(agent.link, "c", ReadFile("agent/identity.pem"))
    finally:
        agent.home.save(settings)


async def test_a_wrong_token_certificate_or_port_is_refused(agent):
    write = WriteFile("stranger", b"")
    with refused("certificate"):
        await do(Link(elsewhere(agent.link, fingerprint="0" * 64).pairing, "w" * 43), "s", write)
    assert "Turned away" not in agent.said(), "The token went to an unknown certificate."
    for token in ("w" * 43, "", "a\r\nb" * 20):
        with refused("token"):
            await do(Link(agent.link.pairing, token), "s", write)
    assert "Turned away 127.0.0.1: token." in agent.said()
    with refused("unreachable", "agent serve"):
        await do(elsewhere(agent.link, port=free_port()), "s", write)
    assert not (agent.work / "stranger").exists()


async def test_what_is_too_large_or_garbled_is_refused_on_both_sides(agent):
    for size in (16 * 2**20 + 1, 18 * 2**20):
        with refused("limit"):
            await do(agent.link, "big", WriteFile("big", bytes(size)))
    with refused("limit"):
        await do(agent.link, "big", Command("touch big", timeout_s=3601))
    with refused("invalid"):
        await do(agent.link, "", Command("touch big"))

    tls = ssl.create_default_context(cafile=agent.home.folder / "identity.pem")
    tls.check_hostname = False

    async def raw(data):
        url = f"wss://127.0.0.1:{agent.link.pairing.port}{wire.PATH}"
        headers = {"Authorization": f"Bearer {agent.link.token}"}
        async with connect(url, ssl=tls, additional_headers=headers, proxy=None) as socket:
            await socket.send(data)
            return wire.unpack(await socket.recv())[1]

    for data in (b"\xc1", "text", wire.pack(wire.GiveBack(), 1)):
        assert (await raw(data)).cause == "invalid"
    with pytest.raises(ConnectionClosed) as closed:
        await raw(bytes(wire.MAX_MESSAGE_BYTES + 1))
    assert closed.value.rcvd is None or closed.value.rcvd.code == CloseCode.MESSAGE_TOO_BIG
    assert not (agent.work / "big").exists()


async def test_an_id_runs_once_even_when_it_is_sent_twice_at_once(agent):
    command, outcomes = Command("echo x >> once; sleep 0.2; echo done; exit 3"), []

    async def run():
        outcomes.append(await do(agent.link, "once", command))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run)
        tasks.start_soon(run)
    await run()
    assert outcomes == [Outcome("failed", "done\n[Exit status 3.]")] * 3
    with refused("order"):
        await do(agent.link, "once", Command("echo y >> once"))
    assert (agent.work / "once").read_text() == "x\n"


async def test_an_id_that_was_called_absent_can_never_run(agent):
    assert (await computers.outcome(agent.link, "late")).state == "absent"
    with refused("order"):
        await do(agent.link, "late", WriteFile("late", b""))
    assert not (agent.work / "late").exists()


async def test_a_cut_connection_is_unknown_and_the_agent_can_be_asked_or_told_to_stop(agent):
    pid = agent.work / "pid"

    async def cut():
        await to_thread.run_sync(eventually, lambda: pid.exists() and pid.read_text())
        relay.cut()

    with Relay(agent) as relay:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cut)
            with pytest.raises(OutcomeUnknown):
                await do(relay.link, "cut", Command("echo $$ > pid; exec sleep 100"))
    assert (await computers.outcome(agent.link, "cut")).state == "running"
    assert "stopped" in (await computers.outcome(agent.link, "cut", stop=True)).text
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


async def test_outcomes_survive_a_crash_and_what_was_running_is_unknown(tmp_path):
    slow = Command("echo x >> started; sleep 100")

    def crash():
        eventually((agent.work / "started").exists)
        agent.stop(kill=True)

    with Agent(tmp_path) as agent:
        done = await do(agent.link, "done", Command("echo $$"))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(to_thread.run_sync, crash)
            with pytest.raises(OutcomeUnknown):
                await do(agent.link, "slow", slow)
        agent.start()
        assert await computers.outcome(agent.link, "done") == done
        assert await do(agent.link, "done", Command("echo $$")) == done
        assert (await computers.outcome(agent.link, "slow")).state == "unknown"
        assert (await do(agent.link, "slow", slow)).state == "unknown"
        assert (await computers.probe(agent.link)).displays == ()
    assert (agent.work / "started").read_text() == "x\n"


async def test_rotating_and_revoking_may_be_repeated_and_leave_no_token_behind(tmp_path):
    with Agent(tmp_path) as agent:
        old, new = agent.link, attrs.evolve(agent.link, token="new-token-" * 4)
        with refused("invalid"):
            await computers.rotate(old, "short")
        for _ in range(2):
            await computers.rotate(old, new.token)
        with refused("token"):
            await computers.probe(old)
        kept = b"".join(file.read_bytes() for file in agent.home.folder.iterdir())
        assert old.token.encode() not in kept
        assert new.token.encode() not in kept
        for _ in range(2):
            await computers.revoke(new)
        with refused("revoked", "--new-token"):
            await computers.probe(new)
        agent.home.save(agent.home.settings(), new_token=True)
        assert await computers.probe(computers.read_pairing(str(agent.home.pairing_file)))


async def test_the_browser_opens_only_the_local_hosts_that_the_owner_named(tmp_path):
    if not any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        missing("Chromium is not installed.")
    with Site() as site, Site() as other:
        site.pages["/"] = "<h1>Opening hours</h1>"
        settings = {"browser_hosts": (site.host,), "browser": BrowserSettings(sandbox=False)}
        with Agent(tmp_path, allow=("browser",), **settings) as agent:
            opened = await do(
                agent.link, "1", Browse("browser_open", {"url": f"http://{site.host}"})
            )
            assert "Opening hours" in opened.text
            page = {"page": opened.text.split()[1]}
            shot = await do(agent.link, "2", Browse("browser_screenshot", page))
            assert shot.data.startswith(b"\x89PNG")
            barred = Browse("browser_open", {"url": f"http://{other.host}"})
            assert ((await do(agent.link, "3", barred)).state, other.connections) == ("failed", 0)
            for call in (Browse("shell", {}), Browse("browser_screenshot", {})):
                with refused("invalid"):
                    await do(agent.link, "4", call)
