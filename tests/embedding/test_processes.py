"""Real processes: several at one cap, forked, interrupted, killed, and ended without a close."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal
from http.client import HTTPConnection
from textwrap import dedent

import pytest

import botledger
from tests.support.standin import Fault

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It needs fork and signals.")

CAP = Decimal("0.10")
PRELUDE = """
import asyncio, multiprocessing, os, signal, sys, threading
import botledger

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.

def until_in_flight(ledger):
    flying = threading.Event()
    threading.Thread(target=ledger.run, args=("Go",), daemon=True, kwargs={
        "key": "flying", "on_progress": lambda progress: progress.text and flying.set()
    }).start()
    flying.wait()
"""


@pytest.fixture
def ledger(tmp_path, server, monkeypatch):
    """The test's own view of the home that its processes use."""
    monkeypatch.setenv("BOTLEDGER_HOME", str(tmp_path))
    (tmp_path / "botledger.toml").write_text(
        f'[budget]\ndaily_usd = {CAP}\n[routes.main]\nprovider = "openai-chat"\nmodel = "m"\n'
        f'base_url = "{server.base_url()}"\nprice = {{ input = 3, output = 15 }}\n'
        "max_output_tokens = 100\n"
    )
    with botledger.open_sync() as opened:
        yield opened


@pytest.fixture
def start(tmp_path):
    def kill_group(process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)

    def start(script=None, *, arguments=(), **options):
        process = subprocess.Popen(
            [sys.executable, *(arguments or ("-c", PRELUDE + dedent(script)))],
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            cwd=tmp_path,
            text=True,
            start_new_session=True,
            **options,
        )
        stack.callback(kill_group, stack.enter_context(process))
        return process

    with ExitStack() as stack:
        yield start


def finished(process):
    out, errors = process.communicate(timeout=60)
    assert process.returncode == 0, errors
    return out


def until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


def ending(ledger, key):
    result = ledger.find(key)
    return result.state, result.reason


def test_four_processes_use_the_whole_cap_and_no_more(ledger, server, start):
    script = """
        async def main():
            async with botledger.open() as ledger:
                print("ready", flush=True)
                input()
                calls = (ledger.run("Go") for _ in range(50))
                for outcome in await asyncio.gather(*calls, return_exceptions=True):
                    print(getattr(outcome, "state", type(outcome).__name__))

        asyncio.run(main())
    """
    server.answer, server.latency = lambda _: "word " * (40 + server.calls % 60), 0.05
    processes = [start(script) for _ in range(4)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 4
    for process in processes:
        print(file=process.stdin, flush=True)
    outcomes = [line for process in processes for line in finished(process).split()]

    assert len(outcomes) == 200
    assert set(outcomes) == {"succeeded", "BudgetExceeded"}
    assert outcomes.count("succeeded") == server.calls
    assert server.peak_in_flight > 1
    assert CAP - ledger.preview("Go").hold_usd < server.bill <= CAP
    assert (ledger.spend().total_usd, ledger.spend().today.held_usd) == (server.bill, 0)
    assert ledger.audit.verify().ok


APP = """
import json, os
import botledger

ledger = botledger.open_sync()
ledger.run("Before the fork")

def app(request, respond):
    result = ledger.run("Go", key=request["PATH_INFO"], labels={"pid": str(os.getpid())})
    respond("200 OK", [])
    return [json.dumps([result.state, os.getpid()]).encode()]
"""


def test_gunicorn_workers_share_a_preloaded_ledger_and_one_may_die(ledger, server, start, tmp_path):
    def get(path):
        connection = HTTPConnection(*address, timeout=60)
        try:
            connection.request("GET", path)
            return json.load(connection.getresponse())
        finally:
            connection.close()

    (tmp_path / "host.py").write_text(APP)
    with socket.create_server(("127.0.0.1", 0)) as listening:
        address, fd = listening.getsockname(), listening.fileno()
        options = f"--preload --workers 2 --bind fd://{fd} --no-control-socket host:app"
        master = start(arguments=["-m", "gunicorn", *options.split()], pass_fds=[fd])
    until(lambda: server.calls == 1 and not server.in_flight)

    with ThreadPoolExecutor(4) as pool:
        server.script(Fault("hang"))
        doomed = pool.submit(get, "/doomed")
        until(lambda: server.calls == 2)
        victim = int(ledger.find("/doomed").labels["pid"])
        state, survivor = get("/beside")
        assert (state, ledger.find("/doomed").state) == ("succeeded", "running")
        assert len({master.pid, victim, survivor}) == 3

        os.kill(victim, signal.SIGKILL)
        assert doomed.exception(60)
        assert get("/doomed")[0] == "unknown"
        assert {state for state, _ in pool.map(get, map("/{}".format, range(12)))} == {"succeeded"}
    master.terminate()
    assert "Traceback" not in master.communicate(timeout=60)[1]

    assert (ending(ledger, "/doomed"), server.calls) == (("unknown", "owner-lost"), 15)
    assert ledger.spend().today.held_usd == ledger.find("/doomed").held_usd > 0
    assert ledger.audit.verify().ok


def test_children_forked_during_a_call_work_and_leave_it_alone(ledger, server, start):
    server.script(Fault("stall"))
    parent = start("""
        ledger = botledger.open_sync()
        until_in_flight(ledger)

        def ask(number):
            return ledger.run("Go").state

        with multiprocessing.get_context("fork").Pool(3) as pool:
            assert pool.map(ask, range(9)) == ["succeeded"] * 9
        with ledger.attempt(max_usd="0.01", key="block") as attempt:
            if not os.fork():
                ask(0)
                sys.exit()  # It leaves its parent's block, and closes its copy of the ledger.
            assert os.wait()[1] == 0
            attempt.record(cost_usd=0)
        print("done", flush=True)
        input()
    """)
    assert parent.stdout.readline() == "done\n", parent.stderr.read()
    assert ledger.wait(ledger.find("flying").id, timeout=0.1).state == "running"
    assert (ending(ledger, "block"), server.calls) == (("succeeded", None), 11)
    assert not server.abandoned.is_set()
    assert ledger.audit.verify().ok


@pytest.mark.parametrize("method", ["def describe", "async def prepare"])
def test_a_fork_during_the_first_calls_imports_does_not_hang_the_child(start, tmp_path, method):
    slow = "import time, __main__; __main__.importing.set(); time.sleep(0.3)"
    (tmp_path / "slow.py").write_text(slow)
    finished(
        start(f"""
            from botledger.testing import ScriptedProvider

            class Lazy(ScriptedProvider):
                {method}(self):
                    import slow
                    return botledger.ModelFacts()

            settings = dict(routes=dict(main=dict(provider="lazy")))
            ledger = botledger.open_sync(settings=settings, providers=dict(lazy=Lazy()))
            importing = threading.Event()
            threading.Thread(target=ledger.run, args=("Go",)).start()
            importing.wait()
            if not os.fork():
                signal.alarm(20)
                os._exit(ledger.run("Go").state != "succeeded")
            assert os.wait()[1] == 0
        """)
    )


def test_forking_amid_busy_threads_neither_hangs_nor_miscounts(ledger, server, start):
    ledger.set_limits(daily_usd="none")
    finished(
        start("""
            ledger, stop = botledger.open_sync(), threading.Event()
            ledger.run("Go")

            def keep_busy():
                while not stop.is_set():
                    ledger.run("Go")

            threads = [threading.Thread(target=keep_busy) for _ in range(4)]
            for thread in threads:
                thread.start()
            for _ in range(10):
                child = multiprocessing.get_context("fork").Process(
                    target=lambda: ledger.run("Go").check()
                )
                child.start()
                child.join()
                if child.exitcode:
                    os._exit(1)
            stop.set()
        """)
    )
    assert (ledger.spend().total_usd, ledger.spend().today.held_usd) == (server.bill, 0)
    assert ledger.audit.verify().ok


BLOCKING = "with botledger.open_sync() as ledger:\n    {}"
ASYNC = "async def main():\n    async with botledger.open() as ledger:\n        {}\n{}"
AWAIT = "await ledger.run('Go', key='k')"
CALLERS = {
    "run": BLOCKING.format("ledger.run('Go', key='k')"),
    "stream": BLOCKING.format("with ledger.stream('Go', key='k') as stream: list(stream)"),
    "asyncio": ASYNC.format(AWAIT, "asyncio.run(main())"),
    "trio": ASYNC.format(AWAIT, "import trio; trio.run(main)"),
}


def interrupt(process):
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=20)[1]  # Under a worker's grace, and a wait for budget.
    assert errors.endswith("KeyboardInterrupt\n"), errors


@pytest.mark.parametrize("caller", CALLERS)
def test_ctrl_c_ends_the_call_and_records_that(ledger, server, start, caller):
    server.script(Fault("stall"))
    process = start(CALLERS[caller])
    until(lambda: server.in_flight or process.poll())
    interrupt(process)
    assert ending(ledger, "k") == ("cancelled", "interrupted")
    today = ledger.spend().today
    assert today.held_usd == today.unknown_usd >= server.bill > 0


def test_ctrl_c_stops_a_worker_without_waiting_out_its_grace(ledger, server, start):
    server.script(Fault("stall"))
    ledger.submit("Go", key="k")
    process = start(BLOCKING.format("with ledger.worker() as worker: worker.idle()"))
    until(lambda: server.in_flight)
    interrupt(process)
    assert ending(ledger, "k") == ("unknown", "interrupted")


def test_ctrl_c_while_an_attempt_waits_for_room_withdraws_it(ledger, start):
    finished(
        start(f"""
            ledger = botledger.open_sync()
            with ledger.attempt(max_usd="{CAP}") as first:
                try:
                    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
                    with ledger.attempt(max_usd="{CAP}"):
                        sys.exit("There was no room for it.")
                except KeyboardInterrupt:
                    first.record(cost_usd=0)
            ledger.run("Go").check()
        """)
    )
    assert (ledger.tasks().total, ledger.spend().today.held_usd) == (2, 0)


def test_a_program_that_never_closes_its_ledger_still_leaves_a_true_record(ledger, server, start):
    server.script(None, Fault("stall"))
    script = """
        ledger = botledger.open_sync()
        ledger.run("Go", key="done")
        until_in_flight(ledger)
    """
    process = start(script)
    assert (process.communicate(timeout=60), process.returncode) == (("", ""), 0)
    assert ending(ledger, "done") == ("succeeded", None)
    assert ending(ledger, "flying") == ("cancelled", "interrupted")
