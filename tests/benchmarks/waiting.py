"""The CPU time that waiting work adds to a change of limit, to reconciling and to `wait`.

python -m tests.benchmarks.waiting 1000 [limit] [wait] [reconcile]
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import timedelta

import anyio

from botledger import OutcomeUnknown
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.ledgers import Gate, opened

WAIT_S = 5


@contextmanager
def timed(what):
    before = time.process_time()
    yield
    print(f"{what}: {time.process_time() - before:.3f} s", flush=True)


async def main(home, count, parts):
    gate, clock = Gate(), FakeClock()

    async def breaking(call):
        await gate(call)
        raise OutcomeUnknown("500")

    budget = {"scopes": {"tenant:poor": {"daily_usd": 0}}}
    async with opened(home, ScriptedProvider(otherwise=breaking), budget, clock=clock) as ledger:
        for _ in range(count // 100):
            last = await anyio.gather(*(ledger.submit("Go", tenant="poor") for _ in range(100)))

        async def park():
            async with ledger.worker(concurrency=100) as worker:
                await worker.idle()

        await park()
        async with anyio.create_task_group() as group:
            for started in range(100, count + 1, 100):
                for _ in range(100):
                    group.start_soon(ledger.run, "Go")
                await gate.reached(started)
            if "wait" in parts:
                with timed(f"Ten callers wait {WAIT_S} s, with {count:,} running"):
                    await anyio.gather(
                        *(ledger.wait(each.id, timeout=WAIT_S) for each in last[:10])
                    )
            gate.open()
        if "limit" in parts:
            with timed(f"Set another tenant's limit, with {count:,} waiting"):
                await ledger.set_limits("tenant:other", daily_usd=1)
            await park()
        if "reconcile" in parts:
            span = {"since": clock.now(), "until": clock.now() + timedelta(hours=1)}
            with timed(f"Reconcile {count:,} calls, with {count:,} waiting"):
                await ledger.reconcile_route("main", "failed", note="Down", cost_usd=0, **span)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        anyio.run(main, folder, int(sys.argv[1]), sys.argv[2:] or ("limit", "wait", "reconcile"))
