import os
import re
import socket
import subprocess
import sys
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

import anyio
import pytest

import botledger
from tests.support.cli import route
from tests.support.connectors import SECRET, kit, obedient  # noqa: F401
from tests.support.standin import StandIn

# ruff: noqa: F811
pytestmark = pytest.mark.anyio
only_stdio = pytest.mark.parametrize("kit", ["stdio"], indirect=True)
only_http = pytest.mark.parametrize("kit", ["http"], indirect=True)


@pytest.fixture
def model():
    with StandIn(answer=obedient) as running:
        yield running


@pytest.fixture
def opened(tmp_path, model):
    def make(connector, using=botledger.open):
        connectors = {"kit": connector} if connector else {}
        settings = {"routes": {"m": route(model)}, "connectors": connectors}
        return using(tmp_path / "home", settings=settings)

    return make


async def granted(ledger, *tools, **how):
    await ledger.bots.create("b", route="m", trim=False, tools=["ask_user"])
    return await ledger.connectors.grant("b", "kit", tools, **how)


async def said(ledger, message):
    return (await ledger.bots.chat("b", message)).text


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z" not in stat.read_text()


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_only_the_owner_says_what_needs_no_approval(opened, kit, model):
    async with opened(kit.settings) as ledger:
        await granted(ledger, "add", "odd.name/v1", read_only=True)
        await ledger.connectors.grant("b", "kit", ["note"])  # It claims to only read.
        waiting = await ledger.bots.chat("b", "add echo note")
        assert (waiting.state, kit.lines("calls")) == ("waiting", ["add"])
        [card] = await ledger.bots.cards()
        result = await ledger.bots.resume(await ledger.bots.approve(card.id))
        assert re.fullmatch(r"5 \| .*no tool 'kit__echo'.* \| done", result.text)
        assert len(result.writes) == 1
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in model.requests[0].tools)

        with pytest.raises(botledger.BadInput, match="connector grant"):
            await ledger.bots.update("b", tools=["kit__echo"])
        await ledger.bots.update("b", tools=["kit__add", "kit__note"])
        left = await ledger.connectors.revoke("b", "kit", ["note"])
        assert [grant.name for grant in left.bindings.grants] == ["kit__add"]
        assert "no tool" in await said(ledger, "note")
    assert (kit.lines("calls"), len(kit.lines("pids"))) == (["add", "note"], 1)


async def test_a_changed_tool_is_withheld_until_it_is_granted_again(opened, kit, model, caplog):
    async with opened(kit.settings) as ledger:
        await granted(ledger, "add", "note", trusted=True)

        def change_midway(request):
            kit.mood("note")
            return obedient(request)

        model.answer = change_midway
        assert "not run: its description changed" in await said(ledger, "note")
        assert "connector grant b kit kit__note" in caplog.text
        model.answer = obedient
        kit.mood("add")
        await said(ledger, "add")
        assert {"kit__add", "kit__note"} & set(model.requests[-2].tools) == {"kit__note"}
        tools = {tool.name: tool for tool in await ledger.connectors.tools("kit")}
        assert tools["kit__add"].holders[0].changed == "its description changed"
        assert kit.lines("calls") == []
        assert not any("the keys" in str(request.body) for request in model.requests)
        await ledger.connectors.grant("b", "kit", ["kit__add"], trusted=True)
        assert await said(ledger, "add") == "5"


@only_stdio
async def test_a_grant_is_for_one_server_and_outlives_its_absence(opened, kit, tmp_path):
    program = tmp_path / "server"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    program.chmod(0o700)
    settings = kit.settings | {"command": str(program)}
    async with opened(settings) as ledger:
        await granted(ledger, "add", trusted=True)
    program.unlink()
    for now, told in (kit.settings, "no tool"), (settings, "cannot be started"), (None, "not in"):
        async with opened(now) as ledger:
            assert told in await said(ledger, "add")
    assert len(kit.lines("pids")) == 1


async def test_a_read_that_goes_wrong_is_an_error_and_the_chat_goes_on(opened, kit):
    async with opened(kit.settings | {"timeout_s": 0.3}) as ledger:
        await granted(ledger, "add", "hang", "flood", "die", read_only=True)
        assert "did not answer within 0.3 s" in await said(ledger, "hang")
    async with opened(kit.settings) as ledger:
        assert re.search(r"sent over 8 MiB.* \| 5$", await said(ledger, "flood add"))
        assert re.search("status 3. It said: Dying|dropped the", await said(ledger, "die"))
    assert kit.lines("calls") == ["hang", "flood", "add", "die"]


async def test_a_write_that_is_cut_off_is_unknown_and_not_run_again(opened, kit):
    async with opened(kit.settings) as ledger:
        await granted(ledger, "die", trusted=True)
        result = await ledger.bots.chat("b", "die")
        assert result.state == "unknown"
        assert re.match("Connector kit .* may have run", result.error)
        assert "not run again" in (await ledger.retry(result.id)).text
    assert kit.lines("calls") == ["die"]


@only_http
async def test_http_refusals_redirects_and_endless_pages(opened, kit):
    async with opened(kit.with_token()) as ledger:
        await ledger.credentials.set("kit", "token", SECRET)
        await granted(ledger, "note", trusted=True)
        kit.mood("401")
        assert "refused access (HTTP 401)" in await said(ledger, "note")
        kit.mood("endless")
        assert "100 pages" in await said(ledger, "note")
        with socket.create_server(("127.0.0.1", 0)) as elsewhere:
            kit.mood(f"http://127.0.0.1:{elsewhere.getsockname()[1]}/mcp")
            assert "redirects elsewhere" in await said(ledger, "note")
            elsewhere.setblocking(False)
            with pytest.raises(BlockingIOError):
                elsewhere.accept()
        kit.mood("504")
        assert (await ledger.bots.chat("b", "note")).state == "unknown"
    assert kit.lines("calls") == ["note", "note"]


@pytest.mark.parametrize(
    ("script", "told"),
    [("sleep 60", "within 1 s"), ("yes", "8 MiB"), ("cat /dev/zero", "8 MiB"), ("exit 7", "7")],
)
async def test_a_program_that_is_no_server_is_refused(opened, script, told):
    settings = {
        "command": "sh",
        "args": ["-c", script],
        "start_timeout_s": 1 if "1" in told else 30,
    }
    async with opened(settings) as ledger:
        with pytest.raises(botledger.Refused, match=told):
            await ledger.connectors.tools("kit")


@only_stdio
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_server_starts_late_is_not_shared_by_a_fork_and_ends_with_the_ledger(opened, kit):
    with opened(kit.settings, botledger.open_sync) as ledger:
        ledger.bots.create("b", route="m")
        assert ledger.connectors.all()[0].name == "kit"
        assert kit.lines("pids") == []
        ledger.connectors.grant("b", "kit", ["spawn", "add"], trusted=True)
        ledger.bots.chat("b", "spawn")
        if (child := os.fork()) == 0:
            try:
                ledger.bots.chat("b", "add", chat="child")
                ledger.close()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert ledger.bots.chat("b", "add").text == "5"
        assert [is_alive(pid) for pid in kit.lines("pids")] == [True, True, False]
    assert not any(map(is_alive, kit.lines("pids")))
    assert kit.lines("calls") == ["spawn", "add", "add"]


@only_stdio
async def test_event_loops_share_one_server(opened, kit):
    async with opened(kit.settings) as ledger:
        await granted(ledger, "add", read_only=True)
        for backend in ("trio", "asyncio"):
            elsewhere = lambda b=backend: anyio.run(said, ledger, "add", backend=b)  # noqa: E731
            assert await anyio.to_thread.run_sync(elsewhere) == "5"
    assert len(kit.lines("pids")) == 1


def test_opening_imports_neither_the_sdk_nor_the_keyring():
    code = (
        "import botledger, sys\n"
        "with botledger.open_sync(settings={'connectors': {'kit': {'command': 'true'}}}):\n"
        "    assert not {'mcp', 'keyring'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_an_echoed_credential_is_nowhere(opened, kit, model, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HOSTS_OWN_KEY", "x")
    caplog.set_level("DEBUG")
    async with opened(kit.with_token()) as ledger, opened(kit.with_token()) as other:
        await granted(ledger, "echo", "fail", "die", read_only=True)
        assert "None of your connectors" in await said(ledger, "ask:other")
        waiting = await ledger.bots.chat("b", "echo ask:token echo fail die")
        [card] = await other.bots.cards()
        assert (waiting.state, card.kind, kit.lines("calls")) == ("waiting", "credential", [])
        for closing in other.bots.answer(card.id, SECRET), other.bots.approve(card.id):
            with pytest.raises(botledger.BadInput, match="credential set"):
                await closing
        result = await ledger.bots.resume(await other.credentials.enter(card.id, f" {SECRET}\r\n"))
        assert result.text.count("[secret]") >= 6
        assert "url" in kit.settings or "HOSTS_OWN_KEY" not in result.text
        await ledger.run(f"Pasted: {SECRET}")
        await ledger.audit.export(tmp_path / "export.jsonl")
        files = [*(tmp_path / "home").rglob("*"), tmp_path / "export.jsonl"]
        kept = [f.read_bytes() for f in files if f.is_file() and f.name != "credentials.json"]
    everything = b"".join(kept) + f"{model.requests} {caplog.text}".encode()
    assert kit.lines("secrets") == [SECRET, SECRET]
    assert b"Pasted: [secret]" in everything
    for form in SECRET.encode(), quote(SECRET, "").encode(), b64encode(f"user:{SECRET}".encode()):
        assert form not in everything


@only_stdio
async def test_a_short_credential_is_masked_and_a_new_one_takes_effect(opened, kit, model):
    async with opened(kit.with_token()) as ledger:
        await ledger.credentials.set("kit", "token", "p1n9")
        await granted(ledger, "echo", read_only=True)
        assert (await said(ledger, "echo")).startswith("[secret] [secret]")
        await said(ledger, SECRET)
        await ledger.credentials.set("kit", "token", SECRET)
        await said(ledger, "echo")
        assert SECRET not in str(model.requests[-1].body)
        await ledger.credentials.delete("kit", "token")
        assert "not set" in await said(ledger, "echo")
    assert kit.lines("secrets") == ["p1n9", SECRET]
