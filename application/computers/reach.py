"""The way to a computer: the client, and what the vault keeps for it."""

from anyio.to_thread import run_sync

from botledger.application.connectors.keeper import Keeper, key_of
from botledger.application.ports.computer import Computers, Link, Pairing
from botledger.domain.computers.computer import Computer
from botledger.domain.errors import WrongState

TOKEN, NEXT_TOKEN = "token", "next-token"


class Reach:
    def __init__(self, keeper: Keeper, client: Computers) -> None:
        self._keeper = keeper
        self.client = client

    async def link(self, found: Computer) -> Link:
        paired, ceiling = found.paired, found.ceiling
        if (token := await self.secret(f"computer:{found.name}", TOKEN)) is None:
            raise WrongState(f"This machine's vault has no token for {found.name}. Add it again.")
        where = paired.host, paired.port, paired.fingerprint
        pairing = Pairing(paired.agent, found.name, *where, ceiling.capabilities, ceiling.folders)
        return Link(pairing, token)

    async def secret(self, owner: str, name: str) -> str | None:
        """An owner here has a colon, which no connector's name has."""
        return (await run_sync(self._keeper.values, owner, [name])).get(name)

    async def keep(self, owner: str, name: str, value: str) -> None:
        await run_sync(self._keeper.vault.put, key_of(owner, name), value)
        await run_sync(self._keeper.kept)  # So that it stays masked, even once it is replaced.

    async def drop(self, owner: str, name: str) -> None:
        if key_of(owner, name) in await run_sync(self._keeper.vault.keys):
            await run_sync(self._keeper.vault.delete, key_of(owner, name))
