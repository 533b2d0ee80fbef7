"""Replay against stock eventsourcing, and everyday work on a large log against a small one.

    python -m tests.benchmarks.replay FOLDER [--events 1000000]

The stores are built in FOLDER once, and used again. Every figure is CPU time, in a fresh process.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import anyio
from eventsourcing import domain, persistence, sqlite

import botledger
from botledger.adapters.eventlog.sqlite import connect
from botledger.application.audit.source import stored
from botledger.application.log.chain import from_micros
from botledger.testing import ScriptedProvider
from tests.support.ledgers import opened, parts

EVENTS_PER_TASK = 8
BUDGET = {"daily_usd": 10**6}
PAGE = 500


async def build(home, events):
    """Real tasks, through the public API."""
    provider, numbers = ScriptedProvider(), iter(range(events // EVENTS_PER_TASK))

    async def work():
        for number in numbers:
            await ledger.run(f"Summarise order {number}", key=str(number), tenant=f"t{number % 20}")
            provider.calls.clear()

    async with opened(home, provider, BUDGET) as ledger, anyio.create_task_group() as group:
        for _ in range(64):
            group.start_soon(work)


class Stock(domain.Aggregate):
    class Began(domain.Aggregate.Created):
        data: dict

    class Changed(domain.Aggregate.Event):
        data: dict

        def apply(self, aggregate):
            aggregate.data = self.data

    def __init__(self, data):
        self.data = data


def stock_parts(path):
    transcoder = persistence.JSONTranscoder()
    for transcoding in (persistence.UUIDAsHex, persistence.DatetimeAsISO):
        transcoder.register(transcoding())
    recorder = sqlite.SQLiteApplicationRecorder(sqlite.SQLiteDatastore(str(path)))
    return persistence.Mapper(transcoder), recorder


def build_stock(home):
    """The same streams and the same payloads, as the library's own events."""
    mapper, recorder = stock_parts(home / "stock.db")
    recorder.create_table()
    page = []
    with closing(connect(f"sqlite:{home}/ledger.db", None)) as store, stored(store) as log:
        for record in log.records():
            fields = {
                "originator_id": uuid.uuid5(uuid.NAMESPACE_OID, record.stream),
                "originator_version": record.version,
                "timestamp": from_micros(record.at),
                "data": json.loads(record.payload),
            }
            if record.version == 1:
                event = Stock.Began(originator_topic=f"{__name__}:Stock", **fields)
            else:
                event = Stock.Changed(**fields)
            page.append(mapper.to_stored_event(event))
            if len(page) == 20_000:
                recorder.insert_events(page)
                page.clear()
    recorder.insert_events(page)


def replay_stock(home):
    mapper, recorder = stock_parts(home / "stock.db")
    older, recent, position = {}, {}, 0
    while page := recorder.select_notifications(position + 1, PAGE):
        for notification in page:
            event = mapper.to_domain_event(notification)
            id = event.originator_id
            recent[id] = event.mutate(recent.get(id) or older.get(id))
        position = page[-1].id
        if len(recent) > 5000:  # So that it is not charged for collecting finished aggregates.
            older, recent = recent, {}


JOBS = {
    "stock eventsourcing": replay_stock,
    "replay, totals": lambda home: botledger.audit.replay(home=home, tasks=False),
    "replay, with tasks": lambda home: botledger.audit.replay(home=home),
    "export": lambda home: botledger.audit.export(home / "export.jsonl", home=home),
    "replay of the file": lambda home: botledger.audit.replay(home / "export.jsonl", tasks=False),
    "verify the store": lambda home: verified(botledger.audit.verify(home=home)),
}


def verified(found):
    assert found.ok, found


def in_own_process(job, home):
    command = [sys.executable, "-m", __spec__.name, str(home), "--job", job]
    return json.loads(subprocess.check_output(command))


def measure(job, home):
    botledger.open  # noqa: B018 (imports the library)
    began = time.process_time()
    JOBS[job](home)
    seconds = time.process_time() - began
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print(json.dumps([seconds, int(peak_kb) / 1024]))


def everyday(homes, rounds=41):
    """Median CPU ms of each action from opening to closing, with the homes taking turns."""
    actions = {
        "open + one call": lambda ledger: ledger.run("Hello"),
        "open + spend": lambda ledger: ledger.spend(),
        "open + first page of tasks": lambda ledger: ledger.tasks(),
    }
    for name, action in actions.items():
        times = [[] for _ in homes]
        for _ in range(rounds):
            for home, taken in zip(homes, times, strict=True):
                began = time.process_time()
                with botledger.open_sync(home, **parts(ScriptedProvider(), BUDGET)) as ledger:
                    action(ledger)
                taken.append(time.process_time() - began)
        small, large = (1000 * statistics.median(taken) for taken in times)
        print(f"{name:28} {small:6.2f} ms  {large:6.2f} ms  {large / small:.2f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--job", choices=JOBS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        return measure(options.job, options.folder)
    homes = [options.folder / str(events) for events in (1000, options.events)]
    for home in homes:
        if not (home / "built").exists():
            shutil.rmtree(home, ignore_errors=True)
            anyio.run(build, home, int(home.name))
            build_stock(home)
            (home / "built").touch()
    stock = None
    for job in JOBS:
        seconds, peak = in_own_process(job, homes[1])
        stock = stock or seconds
        small = in_own_process(job, homes[0])[1]
        print(
            f"{job:28} {seconds:6.2f} s  {stock / seconds:.2f}x stock  "
            f"{peak:.0f} MB ({small:.0f} MB at 1,000)",
            flush=True,
        )
    copies = [options.folder / "copies" / home.name for home in homes]  # Calls add events.
    for home, copy in zip(homes, copies, strict=True):
        copy.mkdir(parents=True)
        shutil.copy(home / "ledger.db", copy)
    try:
        everyday(copies)
    finally:
        shutil.rmtree(options.folder / "copies")
    return None


if __name__ == "__main__":
    main()
