"""The Windows side of smoke.py."""

import ctypes
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import aclosing, contextmanager
from ctypes import wintypes
from pathlib import Path

import anyio

import botledger
from botledger.adapters.remote import RemoteComputers
from botledger.application.ports import computer as port

sys.path.append(str(Path(__file__).parents[2]))
from tests.support.standin import StandIn

TEXT = "Zoë and Ann, 你好 😀"
computers = RemoteComputers()


def core(folder):
    with StandIn() as server:
        route = {"provider": "openai-chat", "model": "m", "base_url": server.base_url()}
        settings = {"routes": {"main": route | {"price": {"input": 3, "output": 15}}}}
        with botledger.open_sync(folder / "home", settings=settings) as ledger:
            result = ledger.run("Say hello")
        assert (result.text, result.cost_usd) == (server.answer, server.bill)


@contextmanager
def agent(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        options = ["--port", str(free.getsockname()[1]), "--folder", folder, "--json"]
    command = [sys.executable, "-m", "botledger", "agent"]
    init = [*command, "init", folder / "agent", *options, "--command", "--desktop", "--autostart"]
    made = json.loads(subprocess.check_output(init, env=os.environ | {"APPDATA": str(folder)}))
    assert Path(made["autostart"]).is_file()
    with subprocess.Popen([*command, "serve", folder / "agent"], stdout=subprocess.PIPE) as child:
        try:
            assert b"Listening" in child.stdout.readline()
            yield computers.read_pairing(made["pairing_file"])
        finally:
            child.kill()


async def operations(link):
    async def do(id, operation):
        return await computers.operate(link, id, operation, bot="ann")

    assert (await computers.probe(link)).system == "Windows"
    assert (await do("1", port.WriteFile("a/b.txt", b"hello"))).state == "succeeded"
    assert (await do("2", port.ReadFile("A\\B.TXT"))).data == b"hello"
    typed = await do("3", port.Command("type a\\b.txt"))
    assert typed == port.Outcome("succeeded", "hello\n[Exit status 0.]"), typed
    assert await computers.outcome(link, "3") == typed
    with anyio.fail_after(40):  # The answer waits for ping, so this shows that it was ended.
        slow = await do("5", port.Command("ping -n 60 127.0.0.1", timeout_s=1))
    assert slow.text.endswith("[Timed out after 1 s.]"), slow
    for path in ("..\\x", "C:\\windows\\win.ini", "AGENT\\identity.pem", "a\\b.txt:s", "nul"):
        try:
            outcome = await do("4", port.ReadFile(path))
        except port.ComputerRefused as refusal:
            outcome = refusal.cause
        assert outcome == "path", path


async def desktop(link):
    """Into Windows' own text field: under Wine, Tk doubles letters that come as Unicode."""
    user32, message = ctypes.WinDLL("user32"), ctypes.byref(wintypes.MSG())
    visible_popup = wintypes.DWORD(0x9000_0000)
    field = user32.CreateWindowExW(0, "EDIT", "", visible_popup, 50, 50, 300, 50, *[None] * 4)

    async def settle():
        for _ in range(50):
            while user32.PeekMessageW(message, None, 0, 0, 1):
                user32.TranslateMessage(message)
                user32.DispatchMessageW(message)
            await anyio.sleep(0.02)

    await settle()
    async with aclosing(await computers.desktop(link)) as session:
        [whole] = (await session.frame()).patches
        assert (whole.width, whole.height, session.display.dpi) == (800, 600, 96)
        await session.take_control(human=True)
        await session.send(1, port.Input("click", 60, 60))
        await settle()
        await session.send(2, port.Input("key", key="caps_lock"))
        await session.send(3, port.Input("text", text=TEXT + "x"))
        await session.send(4, port.Input("key", key="backspace"))
        await settle()
    typed = ctypes.create_unicode_buffer(100)
    user32.GetWindowTextW(field, typed, len(typed))
    assert typed.value == TEXT, typed.value


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
    core(Path(scratch))
    print("The core passed.", flush=True)
    with agent(Path(scratch)) as paired:
        for check in (operations, desktop):
            anyio.run(check, paired)
            print(f"The agent's {check.__name__} passed.", flush=True)
