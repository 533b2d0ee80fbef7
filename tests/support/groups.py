"""A group of three Bots, each on a scripted provider of its own."""

from contextlib import asynccontextmanager

from botledger.testing import ScriptedProvider
from tests.support.ledgers import opened

MEMBERS = "lead", "ann", "bob"


def cast(**scripts):
    """A script is a list of turns, or a ScriptedProvider."""
    made = {name: scripts.get(name, []) for name in MEMBERS}
    return {n: ScriptedProvider(*s) if isinstance(s, list) else s for n, s in made.items()}


@asynccontextmanager
async def crew(home, providers, routes=None, **options):
    async with opened(home, providers, routes=routes) as ledger:
        for name in MEMBERS:
            await ledger.bots.create(name, route=name)
        await ledger.groups.create("Crew", MEMBERS, **options)
        yield ledger
        assert (verified := await ledger.audit.verify()).ok, verified


def speakers(done):
    return [answer.bot for answer in done.answers]


def texts(call):
    return [message.text for message in call.messages]
