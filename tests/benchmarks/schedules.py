"""What 10,000 schedules cost an idle worker, and how late one fires.

python -m tests.benchmarks.schedules
"""

import tempfile
import time
from datetime import UTC, datetime, timedelta

import anyio

from botledger.testing import ScriptedProvider
from tests.support.ledgers import opened

SCHEDULES, IDLE_S, FIRINGS = 10_000, 10, 20


async def main(home):
    async with opened(home, ScriptedProvider()) as ledger:
        await ledger.bots.create("b", route="main")
        for _ in range(SCHEDULES // 100):
            await anyio.gather(*(ledger.schedules.add("b", "Go", every=86_400) for _ in range(100)))
        async with ledger.worker() as worker:
            await worker.idle()
            before = time.process_time()
            await anyio.sleep(IDLE_S)
            print(f"Idle: {(time.process_time() - before) / IDLE_S:.2%} of a core")
            late = []
            for n in range(FIRINGS):
                at = datetime.now(UTC) + timedelta(seconds=0.1 + n / FIRINGS)
                labels = {"schedule": (await ledger.schedules.add("b", "Go", at=at)).id}
                await anyio.sleep(2)
                (task,) = (await ledger.tasks(labels=labels)).tasks
                late.append((task.created_at - at).total_seconds())
            print(f"Latest of {FIRINGS} firings: {max(late):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        anyio.run(main, folder)
