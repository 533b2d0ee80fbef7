"""Ledgers on scripted providers, wired through the real composition root."""

from decimal import Decimal

import anyio

import botledger

# Input is free and the output limit is 1,000 tokens, so every call holds exactly ten cents.
DIME = {"price": {"input": 0, "output": 100}, "max_output_tokens": 1000}
HOLD = Decimal("0.10")


def costing(usd, text="ok"):
    """A reply that costs this much on a DIME route."""
    return botledger.Reply(text, botledger.Usage(10, int(Decimal(usd) * 10_000)))


def parts(providers, budget=None, routes=None, **rest):
    """Arguments for `open`: one DIME route for each provider, unless `routes` says otherwise."""
    if not isinstance(providers, dict):
        providers = {"main": providers}
    tables = {
        name: {"provider": name, "model": f"{name}-model", **(routes or {}).get(name, DIME)}
        for name in providers
    }
    return {"settings": {"budget": budget or {}, "routes": tables}, "providers": providers, **rest}


def opened(home, providers, budget=None, routes=None, **rest):
    return botledger.open(home, **parts(providers, budget, routes, **rest))


class Gate:
    """A turn that keeps its calls in flight until it is opened."""

    def __init__(self, answer="ok"):
        self.answer = answer
        self.waiting = 0
        self._open = anyio.Event()

    async def __call__(self, call):
        self.waiting += 1
        await self._open.wait()
        return self.answer

    def open(self):
        self._open.set()

    async def reached(self, count=1):
        await until(lambda: self.waiting >= count)


async def until(condition):
    with anyio.fail_after(20):
        while not condition():
            await anyio.sleep(0.005)


async def outcome_of(awaitable):
    """The result, or the refusal."""
    try:
        return await awaitable
    except botledger.BotledgerError as error:
        return error


def bytes_on_disk(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
