"""One process of the soak. It works until it is killed, and prints each task it is told of."""

import json
import os
import random
import sys
from contextlib import suppress

import anyio

import botledger


async def act(role, home, settings, seed):
    chance = random.Random(seed)

    async def ask(send):
        while True:
            # Half of the keys come from a small pool, so that other processes repeat them.
            shared = f"shared-{chance.randrange(300)}"
            key = chance.choice((shared, f"own-{chance.getrandbits(64)}"))
            with suppress(botledger.Refused):
                result = await send(key, key=key)
                os.write(1, f"{key} {result.id} {result.state}\n".encode())
            await anyio.sleep(chance.uniform(0, 0.1))

    async with botledger.open(home, settings=settings) as ledger:
        os.write(1, b"open\n")
        if role == "worker":
            async with ledger.worker(concurrency=4):
                await anyio.sleep_forever()
        async with anyio.create_task_group() as group:
            for _ in range(3 if role == "run" else 1):
                group.start_soon(ask, getattr(ledger, role))


if __name__ == "__main__":
    role, home, settings, seed = sys.argv[1:]
    anyio.run(act, role, home, json.loads(settings), seed)
