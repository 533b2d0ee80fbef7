import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import anyio
import pytest

from botledger.adapters.processes import Process, environment, tree

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

# One child stays in the group, one leaves the session, and one also drops the mark.
FAMILY = "sleep 60 & a=$!; setsid sleep 60 & b=$!; setsid env -i sleep 60 & echo $$ $a $b $!; wait"


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


class Output(bytearray):
    def __init__(self, then=lambda: None):
        self.then = then

    async def __call__(self, chunk):
        self.extend(chunk)
        self.then()


def sh(script, **options):
    return Process(["sh", "-c", script], env=environment(), **options)


def living(output):
    pids = output.split()
    assert pids
    return [int(pid) for pid in pids if is_alive(int(pid))]


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


async def test_input_and_both_outputs_stream_without_deadlock(tmp_path):
    data, out, err = os.urandom(2**20), Output(), Output()
    process = sh("cat; pwd >&2; exit 3", stdin=data, cwd=tmp_path)
    assert await process.run(out, err) == 3
    assert (out == data, err.decode(), process.gone) == (True, f"{tmp_path}\n", True)


async def test_a_program_need_not_read_its_input():
    assert await sh("true", stdin=b"x" * 2**20).run(Output()) == 0


async def test_children_end_when_the_program_does():
    for _ in range(10):  # The program exits while they are still starting.
        out = Output()
        assert await sh("sleep 60 & echo $!; setsid sleep 60 & echo $!").run(out) == 0
        assert living(out) == []


async def test_a_timeout_ends_the_tree():
    process, out = sh(FAMILY), Output()
    assert await process.run(out, timeout=0.3) is not None
    assert (process.timed_out, process.gone, living(out)) == (True, True, [])


async def test_cancellation_ends_the_tree_before_it_returns():
    with anyio.CancelScope() as scope:
        process, out = sh(FAMILY), Output(scope.cancel)
        await process.run(out)
    assert (scope.cancelled_caught, process.gone, living(out)) == (True, True, [])


async def test_a_callbacks_error_ends_the_tree_and_comes_out_as_itself():
    out = Output(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await sh(FAMILY).run(out)
    assert living(out) == []


async def test_a_stop_asks_first_and_hears_the_last_words():
    process = sh("trap 'echo bye; exit 7' TERM; echo hi; while :; do sleep 0.01; done")
    out = Output(process.stop)
    assert await process.run(out, Output()) == 7
    assert (out, process.timed_out) == (b"hi\nbye\n", False)


async def test_what_ignores_the_request_is_killed():
    process = sh("trap '' TERM; sleep 60 & echo $$ $!; wait", grace_s=0.05)
    out = Output(process.stop)
    assert await process.run(out) is not None
    assert (process.gone, living(out)) == (True, [])


async def test_a_stop_is_not_confirmed_while_something_lives(monkeypatch):
    monkeypatch.setattr(tree, "KILL_WAIT_S", -1)  # It gives up before the first signal.
    process = sh("echo $$; exec sleep 60", grace_s=0)
    out = Output(process.stop)
    assert (await process.run(out), process.gone) == (None, False)
    with anyio.fail_after(10):  # The watchdog then takes over.
        while living(out):
            await anyio.sleep(0.01)


async def test_without_proc_the_group_is_ended(monkeypatch):
    monkeypatch.setattr(tree, "HAS_PROC", False)
    process = sh("echo $$; exec sleep 60")
    assert (await process.run(Output(process.stop)), process.gone) == (-signal.SIGTERM, True)


async def test_a_neighbour_is_left_alone():
    neighbour, statuses = sh("sleep 0.2"), []

    async def attend():
        statuses.append(await neighbour.run(Output()))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(attend)
        await sh("sleep 0.05").run(Output())
    assert statuses == [0]


async def test_a_missing_program_leaves_nothing_open():
    await sh("true").run(Output())
    before = len(list(Path("/proc/self/fd").iterdir()))
    process = Process(["/no/such/program"], env={})
    with pytest.raises(FileNotFoundError):
        await process.run(Output())
    assert process.pid is None
    assert len(list(Path("/proc/self/fd").iterdir())) <= before


HOST = """
import os, sys, anyio
from botledger.adapters.processes import Process, environment

async def show(chunk):
    if os.fork() == 0:  # A forked worker, which outlives the host.
        os.read(0, 1), os._exit(0)
    os.write(1, chunk)

anyio.run(Process(["sh", "-c", sys.argv[1]], env=environment()).run, show)
"""


def test_the_tree_ends_when_the_host_is_killed():
    with subprocess.Popen([sys.executable, "-c", HOST, FAMILY], stdin=-1, stdout=-1) as host:
        pids = host.stdout.readline()
        assert len(living(pids)) == 4
        host.kill()
        deadline = time.monotonic() + 10
        while living(pids) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert living(pids) == []
