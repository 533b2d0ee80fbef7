"""What only a real process shows: signals, pipes and terminals."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from tests.support.cli import finish
from tests.support.standin import Fault

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX signals and terminals")


def wait_for_a_call(server):
    give_up = time.monotonic() + 60
    while not server.calls:
        assert time.monotonic() < give_up
        time.sleep(0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_call_prints_the_record_that_it_leaves(cli, server, number):
    server.script(Fault("stall"))
    with cli.spawn("run", "Hello", "--yes", "--json") as child:
        wait_for_a_call(server)
        child.send_signal(number)
        ran = finish(child)
    assert (ran.status, ran.json["cost_usd"], ran.json["reason"]) == (1, None, "interrupted")
    assert ran.json == cli.json("show", ran.json["id"])
    assert cli.json("spend")["held_usd"] == ran.json["held_usd"] != "0"


@pytest.mark.parametrize(("signals", "status"), [(1, 0), (2, 1)])
def test_a_worker_finishes_its_call_unless_signalled_twice(cli, server, signals, status):
    server.latency = 0.5 if signals == 1 else 60
    id = cli.json("submit", "Hello", "--yes")["id"]
    with cli.spawn("worker") as child:
        wait_for_a_call(server)
        for _ in range(signals):
            child.terminate()
            time.sleep(0.4)
        assert finish(child).status == status
    task = cli.json("show", id)
    assert task["ended_at"]
    assert (task["state"] == "succeeded") == (signals == 1)


def test_a_closed_pipe_costs_one_line_and_not_the_receipt(cli):
    reader, writer = os.pipe()
    os.close(reader)
    ran = cli.process("run", "Hello", "--yes", "--key", "k", stdout=writer)
    os.close(writer)
    assert ran.status == 1
    assert ran.err.splitlines()[-1].startswith("botledger: Cannot write the output")
    assert cli.json("show", "--key", "k")["state"] == "succeeded"


@pytest.mark.parametrize(("said", "status", "calls"), [(b"y\n", 0, 1), (b"\n", 3, 0)])
def test_a_piped_task_is_asked_about_on_the_terminal(cli, server, said, status, calls):
    server.answer = "\x1b]0;title\x07Hi"
    screen, terminal = os.openpty()
    # A session's leader takes the first terminal that it opens as its own.
    words = ["sh", "-c", f'echo Hello | "$@" >{os.ttyname(terminal)} 2>&1', "sh"]
    words[2] = f"exec <{os.ttyname(terminal)}; {words[2]}"
    words += [sys.executable, "-m", "botledger", "run", "--home", str(cli.home)]
    os.write(screen, said)
    assert subprocess.run(words, start_new_session=True, timeout=60).returncode == status
    os.close(terminal)
    seen = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as stream:
        while more := stream.read(4096):
            seen += more
    assert b"Go ahead?" in seen
    assert b"\x1b" not in seen
    assert server.calls == seen.count(rb"\u001b]0;title") == calls


def test_the_first_page_of_help_imports_no_library():
    script = "import sys; from botledger.adapters.cli import main; main(['--help']); "
    script += "sys.exit(bool({'cyclopts', 'rich', 'anyio', 'attrs'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
