"""Owners that are real processes: killed, stopped and forked."""

import signal
import time

import pytest

from botledger.testing import ScriptedProvider
from tests.adapters.eventlog.places import heard, tell
from tests.support.ledgers import HOLD

IN_FLIGHT = """
    with place.open_sync(ScriptedProvider(until_told)) as ledger:
        say(ledger.run("one", key="k").text)
"""


def kill(place, process):
    process.kill()
    process.wait()
    locks = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'"
    eventually(lambda: not place.url or not place.sql(locks))  # The server notices in a moment.


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_next_opener_finds_a_killed_owners_call_unknown_and_does_not_repeat_it(place):
    owner, provider = place.spawn(IN_FLIGHT), ScriptedProvider()
    assert heard(owner) == "sent"
    kill(place, owner)
    with place.open_sync(provider) as ledger:
        found = ledger.find("k")
        assert (found.state, found.reason, found.cost_usd) == ("unknown", "owner-lost", None)
        assert ledger.spend().today.unknown_usd == HOLD
        assert ledger.run("one", key="k") == found
    assert not provider.calls


def test_a_worker_leaves_a_stopped_owner_alone_and_notices_when_it_is_killed(place):
    owner, provider = place.spawn(IN_FLIGHT), ScriptedProvider()
    assert heard(owner) == "sent"
    owner.send_signal(signal.SIGSTOP)
    with place.open_sync(provider) as ledger, ledger.worker() as worker:
        worker.idle()
        assert ledger.wait(ledger.find("k").id, timeout=0.6).state == "running"
        owner.kill()
        eventually(lambda: ledger.find("k").state == "unknown")
        assert ledger.spend().held_usd == HOLD
    assert not provider.calls


def test_a_stopped_owner_finishes_when_it_is_resumed(place):
    owner = place.spawn(IN_FLIGHT)
    assert heard(owner) == "sent"
    owner.send_signal(signal.SIGSTOP)
    with place.open_sync(ScriptedProvider()) as ledger:
        assert ledger.run("meanwhile").text == "ok"
        assert ledger.find("k").state == "running"
        owner.send_signal(signal.SIGCONT)
        tell(owner)
        assert heard(owner) == "late"
        assert ledger.find("k").text == "late"


@pytest.mark.parametrize("child", ["idle", "busy"])
def test_a_forked_child_neither_disturbs_its_parent_nor_keeps_it_alive(place, child):
    parent = place.spawn(f"""
        import threading

        async def hang(call):
            sent.set()
            await anyio.sleep_forever()

        sent = threading.Event()
        with place.open_sync(ScriptedProvider(hang)) as ledger:
            threading.Thread(target=lambda: ledger.run("parent's", key="k"), daemon=True).start()
            sent.wait()
            if not os.fork():
                say(ledger.run("short-lived").text)
                ledger.close()
                os._exit(0)
            os.wait()
            say(ledger.run("parent's next").text)
            if not os.fork():
                say(ledger.run("child's").text if {child == "busy"} else "ok")
                sys.stdin.readline()
                say(ledger.run("orphan's").text)
                os._exit(0)
            time.sleep(120)
    """)
    assert [heard(parent) for _ in range(3)] == ["ok"] * 3
    with place.open_sync(ScriptedProvider()) as ledger:
        found = ledger.find("k")
        assert found.state == "running"
        parent.kill()
        assert ledger.wait(found.id, timeout=20).state == "unknown"
    tell(parent)
    assert heard(parent) == "ok"
