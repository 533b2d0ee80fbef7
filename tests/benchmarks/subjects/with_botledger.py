"""botledger with its defaults: SQLite, every commit fsynced, text stored, and a daily limit."""

import asyncio

import timing
from timing import CROWD, LINE, PAGE, job, mark, measure, measure_blocking

import botledger

SOAK_CALLS = 20_000


class NoOp(botledger.Provider):
    async def complete(self, call, on_text):
        return botledger.Reply("ok", botledger.Usage(*timing.USAGE))


def parts(url=None):
    route = {"provider": "openai-chat", "base_url": url} if url else {"provider": "no-op"}
    route |= {"model": "stand-in", "price": timing.RATES}
    settings = {"budget": {"daily_usd": 10**6}, "routes": {"main": route}}
    return {"settings": settings, "providers": {"no-op": NoOp}}


def check(result):
    assert result.state == "succeeded", result
    assert float(result.cost_usd) == timing.CALL_USD, result


def running(ledger):
    async def run(prompt):
        check(await ledger.run(prompt))

    return run


async def calls():
    async with botledger.open("quick", **parts(job.quick_url)) as ledger:
        mark("open")
        await running(ledger)(PAGE)
        mark("first call")
        await measure("call", running(ledger), PAGE)
        await measure("large call", running(ledger), PAGE * 10)
    async with botledger.open("slow", **parts(job.slow_url)) as ledger:
        await measure("crowd of calls", running(ledger), PAGE, CROWD)
    async with botledger.open("long", **parts(job.long_url)) as ledger:

        async def stream(prompt):
            async with ledger.stream(prompt) as pieces:
                assert len("".join([piece async for piece in pieces]).split()) == 200

        await measure("long stream", stream, PAGE)
    mark("after calls")


async def lifecycles():
    async with botledger.open("no-op", **parts()) as ledger:
        await measure("lifecycle", running(ledger), LINE)
        await measure("crowd of lifecycles", running(ledger), LINE, CROWD)

        async def queued(prompt):
            check(await ledger.wait((await ledger.submit(prompt)).id))

        async with ledger.worker(concurrency=CROWD):
            await measure("queued", queued, LINE)
            await measure("crowd queued", queued, LINE, CROWD)


async def soak():
    """Peak memory after a tenth of the calls, and after all."""
    async with botledger.open("soak", **parts(job.quick_url)) as ledger:

        async def caller(times):
            for n in range(times):
                await running(ledger)(f"{n}. {LINE}")

        for name, share in (("soak begun", 0.1), ("soak ended", 0.9)):
            times = round(share * SOAK_CALLS / CROWD)
            await asyncio.gather(*(caller(times) for _ in range(CROWD)))
            mark(name)


if job.seconds:
    asyncio.run(calls())
    with botledger.open_sync("sync", **parts(job.quick_url)) as blocking:
        measure_blocking("sync call", lambda prompt: check(blocking.run(prompt)), PAGE)
    asyncio.run(lifecycles())
else:
    asyncio.run(soak())
timing.report()
