"""What a host program sees of the server: its output, its exit, its forks and its first run."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.llama import ROUTE

pytestmark = [
    pytest.mark.usefixtures("llama"),
    pytest.mark.skipif(sys.platform != "linux", reason="They use fork, /proc and XDG folders."),
]

HOST = f"""
import os, sys, anyio
from botledger.adapters.local import LocalModel
from botledger.adapters.local.server import server_for
from botledger.application.ports.provider import Unbilled
from botledger.application.settings import RouteSettings
from botledger.domain.call import Call
from botledger.domain.request import Message

model = LocalModel(RouteSettings(**{ROUTE!r}))

async def ignore(text): pass

def ask():
    call = Call(model="m", messages=(Message("user", "Say hello"),), max_output_tokens=1)
    try:
        print(anyio.run(model.complete, call, ignore).text, flush=True)
    except Unbilled as error:
        print(error)

def server_pid():
    return server_for(model._spec).pid
"""


def host(script, **env):
    return subprocess.Popen(
        [sys.executable, "-W", "error::ResourceWarning", "-c", HOST + script],
        env=os.environ | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_once_fetched_it_works_offline_prints_nothing_and_exits_cleanly(tmp_path):
    process = host("ask()", HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path))
    assert process.communicate(timeout=60) == ("Hello\n", "")
    assert process.returncode == 0


def test_a_failed_fetch_gives_the_remedy_and_leaves_no_model(tmp_path):
    folders = dict.fromkeys(("XDG_CACHE_HOME", "HF_HUB_CACHE"), str(tmp_path))
    said, _ = host("ask()", HF_HUB_OFFLINE="1", **folders).communicate(timeout=60)
    assert said.startswith("Cannot fetch")
    assert said.endswith("as the route's model.\n")
    assert not list(tmp_path.rglob("*.gguf"))


def test_processes_that_start_together_convert_once(tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    env = {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE}
    results = [p.communicate(timeout=600) for p in [host("ask()", **env), host("ask()", **env)]]
    assert [said for said, _ in results] == ["Hello\n", "Hello\n"]
    assert sum("Fetching" in notes for _, notes in results) == 1
    [model] = tmp_path.rglob("*.gguf")
    model.unlink()


def test_waiting_for_the_model_can_be_cancelled_and_taken_up_again():
    script = """
async def give_up():
    with anyio.move_on_after(0.01) as scope:
        await model.prepare()
    print(scope.cancelled_caught)
anyio.run(give_up)
ask()
"""
    assert host(script).communicate(timeout=60) == ("True\nHello\n", "")


def test_a_forked_child_has_its_own_server_and_leaves_its_parents_running():
    script = """
ask()
before = server_pid()
if os.fork() == 0:
    ask()
    print(server_pid() != before)
    sys.exit()
os.wait()
ask()
print(server_pid() == before)
"""
    said, _ = host(script).communicate(timeout=60)
    assert said.split() == ["Hello", "Hello", "True", "Hello", "True"]


def test_the_server_ends_with_a_killed_host_even_if_a_fork_lives_on():
    script = """
anyio.run(model.prepare)
if os.fork():
    print(server_pid(), flush=True)
sys.stdin.read()
"""
    with host(script) as process:
        status = Path(f"/proc/{int(process.stdout.readline())}/stat")
        assert is_running(status)
        process.kill()
        deadline = time.monotonic() + 30
        while is_running(status) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert not is_running(status)


def is_running(status):
    try:
        return status.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
