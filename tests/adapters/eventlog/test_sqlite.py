"""What can go wrong with a file."""

import os
import shutil
import threading
from contextlib import ExitStack, closing

import anyio
import pytest

import botledger
from botledger.adapters.eventlog.pool import READERS
from botledger.adapters.eventlog.sqlite import connect
from botledger.application.log.journal import ANY_STREAM, Journal
from botledger.testing import ScriptedProvider
from tests.support.outside import missing


@pytest.fixture
def bound_by_modes():
    """A command's prefix. Root ignores file modes until it gives that power up."""
    if os.geteuid():
        return ()
    setpriv = shutil.which("setpriv") or missing("setpriv is not installed.")
    return setpriv, "--inh-caps=-all", "--bounding-set=-dac_override"


@pytest.mark.parametrize("fills_at", ["hold", "receipt"])
def test_a_full_disk_loses_nothing_and_sends_nothing_unheld(on_sqlite, fills_at):
    error, sent, after = on_sqlite.run(f"""
        from resource import RLIMIT_FSIZE, RLIM_INFINITY, setrlimit

        def allow(size):
            setrlimit(RLIMIT_FSIZE, (size, RLIM_INFINITY))

        async def fill(call):
            allow(1 if {fills_at == "receipt"} else RLIM_INFINITY)
            return "two"

        provider = ScriptedProvider("one", fill)
        with place.open_sync(provider) as ledger:
            ledger.run("1", key="1")
            allow(1 if {fills_at == "hold"} else RLIM_INFINITY)
            try:
                ledger.run("2", key="2")
            except botledger.StoreError as error:
                say(error)
            say(len(provider.calls))
            allow(RLIM_INFINITY)
            say(ledger.run("2", key="2").text, len(provider.calls))
    """)
    assert "free space" in error
    assert (sent, after) == ("1" if fills_at == "hold" else "2", "two 2")
    with on_sqlite.open_sync(ScriptedProvider()) as ledger:
        assert [ledger.find(key).text for key in "12"] == ["one", "two"]
        assert ledger.spend().held_usd == 0


@pytest.mark.parametrize("left", ["closed", "killed", "killed in flight"])
@pytest.mark.parametrize("folder_mode", [0o500, 0o700])
def test_a_read_only_store_is_read_and_sends_nothing(on_sqlite, bound_by_modes, left, folder_mode):
    on_sqlite.run(f"""
        async def die(call):
            os._exit(0)

        with place.open_sync(ScriptedProvider("one", die)) as ledger:
            ledger.run("1", key="1")
            if {left == "killed in flight"}:
                ledger.run("2")
            if {left == "killed"}:
                os._exit(0)
    """)
    files = set(on_sqlite.home.iterdir())
    for file in filter(os.path.isfile, files):
        file.chmod(0o400)
    on_sqlite.home.chmod(folder_mode)
    script = """
        provider = ScriptedProvider()
        with place.open_sync(provider) as ledger:
            say(ledger.find("1").text)
            try:
                ledger.run("3")
            except botledger.StoreError as error:
                say(len(provider.calls), error)
    """
    text, refusal = on_sqlite.run(script, bound_by_modes)
    on_sqlite.home.chmod(0o700)
    assert text == "one"
    assert refusal.startswith("0 Cannot use the store")
    assert "readonly database. Make it and its folder writable" in refusal
    assert set(on_sqlite.home.iterdir()) == files


def test_an_unwritable_home_is_named(on_sqlite, bound_by_modes):
    on_sqlite.home.mkdir(0o500)
    script = """
        try:
            place.open_sync(ScriptedProvider()).__enter__()
        except botledger.StoreError as error:
            say(error)
    """
    [error] = on_sqlite.run(script, bound_by_modes)
    assert f"{on_sqlite.file}: Permission denied. Make it and its folder writable" in error


def test_a_file_that_is_not_a_database_is_left_as_it_is(on_sqlite):
    on_sqlite.home.mkdir()
    on_sqlite.file.write_text("date,amount\n" * 100)
    with pytest.raises(botledger.StoreError, match=r"not a database\. Move that file away"):
        on_sqlite.open_sync(ScriptedProvider()).__enter__()
    assert on_sqlite.file.read_text() == "date,amount\n" * 100


def test_a_cut_off_file_is_not_taken_for_a_shorter_history(on_sqlite):
    with on_sqlite.open_sync(ScriptedProvider()) as ledger:
        for _ in range(20):
            ledger.run("one")
    os.truncate(on_sqlite.file, on_sqlite.file.stat().st_size // 2)
    with pytest.raises(botledger.StoreError, match=r"malformed\. Restore it from an export"):
        on_sqlite.open_sync(ScriptedProvider()).__enter__()


def test_the_hold_is_synced_before_the_call_and_the_receipt_before_the_return(on_sqlite, tmp_path):
    strace = shutil.which("strace") or missing("strace is not installed.")
    script = """
        async def answer(call):
            say("@sent")
            return "ok"

        with place.open_sync(ScriptedProvider(otherwise=answer)) as ledger:
            say("@opened")
            for _ in range(3):
                ledger.run("one")
                say("@returned")
    """
    trace = tmp_path / "trace"
    on_sqlite.run(script, (strace, "-fy", "-o", trace, "-e", "trace=write,fsync,fdatasync"))
    steps = [
        line.partition('"@')[2][:4] or "sync"
        for line in trace.read_text().splitlines()
        if '"@' in line or ("sync(" in line and "ledger.db-wal>" in line)
    ]
    assert steps[steps.index("open") + 1 :][:12] == ["sync", "sent", "sync", "retu"] * 3


@pytest.mark.anyio
async def test_long_reads_on_every_connection_delay_no_commit(tmp_path):
    store = connect(f"sqlite:{tmp_path / 'log'}", None)
    journal = Journal(store)
    with closing(journal), ExitStack() as reads:
        await journal.write(lambda session: None)
        for _ in range(READERS):
            reads.enter_context(store.read())
        with journal.watching(ANY_STREAM, lambda name: None), anyio.fail_after(10):
            await anyio.sleep(0.3)  # The idle writer now looks for other processes' events.
            assert await journal.write(lambda session: "committed") == "committed"


@pytest.mark.anyio
async def test_a_loop_that_never_hears_of_its_commit_holds_up_no_other(tmp_path):
    blocked, committed = threading.Event(), threading.Event()

    async def order_and_block():
        async with anyio.create_task_group() as group:
            group.start_soon(journal.write, lambda session: None)
            await anyio.sleep(0)
            blocked.set()
            assert committed.wait(10)

    with closing(Journal(connect(f"sqlite:{tmp_path / 'log'}", None))) as journal:
        async with anyio.create_task_group() as group:
            group.start_soon(anyio.to_thread.run_sync, anyio.run, order_and_block)
            await anyio.to_thread.run_sync(blocked.wait)
            await anyio.sleep(0.1)
            await journal.write(lambda session: None)
            committed.set()
