"""A Bot's grants as tools of the turn loop, for as long as they are what was granted.

The model is shown the definition that the log holds, so a server that is down still has its tools,
which give errors. The server is compared with it when a turn begins, and again before each call.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from attrs import asdict, evolve

from botledger.application.background import plain_task_group
from botledger.application.connectors.keeper import Keeper, key_of
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.connector import Server, Servers
from botledger.application.ports.tool import Tool, ToolContext, ToolError
from botledger.application.secrets import Secrets, storable
from botledger.application.settings import ConnectorSettings
from botledger.domain.aggregate import TextRef
from botledger.domain.bots import bot, connector
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.connector import SEPARATOR, Definition, Grant
from botledger.domain.errors import BadInput, StoreError, suggest
from botledger.domain.tool import ToolSpec

REQUEST_CREDENTIAL = "request_credential"

Offered = Mapping[str, Definition]
"""By the name that a model would call."""


def identity(settings: ConnectorSettings) -> str:
    """Which server it is. How long we wait for it is no part of that."""
    return connector.digest_of(asdict(evolve(settings, timeout_s=0, start_timeout_s=0)))


def definitions(session: Session, found: Bot) -> dict[TextRef, Definition]:
    owner, refs = bot.text_owner(found.id), (g.definition for g in found.bindings.grants)
    return {ref: text for ref in refs if (text := session.text(owner, ref, Definition))}


class Granted:
    def __init__(
        self,
        journal: Journal,
        settings: Mapping[str, ConnectorSettings],
        servers: Servers,
        keeper: Keeper,
    ) -> None:
        self.settings = settings
        self.servers = servers
        self.keeper = keeper
        self.identities = {name: identity(each) for name, each in settings.items()}
        self._journal = journal
        self._definitions: dict[TextRef, Definition] = {}
        self._seen: dict[str, dict[str, tuple[str, Definition]]] = {}
        """What each server last offered, with digests."""
        self._told: set[tuple[TextRef, str]] = set()

    def named(self, name: str) -> ConnectorSettings:
        if name not in self.settings:
            advice = f"Add [connectors.{name}] to the settings."
            advice = suggest(str(name), self.settings) if self.settings else advice
            raise BadInput(f"There is no connector {name!r:.40}. {advice}")
        return self.settings[name]

    def claims(self, tool: object) -> bool:
        return any(str(tool).startswith(name + SEPARATOR) for name in self.settings)

    async def ready(self, found: Bot) -> None:
        """Before a Bot's model is asked: read what it was granted, and see what has changed."""
        await self.recall(found)
        grants = found.bindings.grants
        names = {g.connector for g in grants if self.identities.get(g.connector) == g.server}

        async def look(name: str) -> None:
            with suppress(ToolError):  # A call will say what is wrong, if the model makes one.
                await self.offered(name)

        async with plain_task_group() as group:
            for name in names:
                group.start_soon(look, name)

    async def recall(self, found: Bot) -> None:
        if any(grant.definition not in self._definitions for grant in found.bindings.grants):
            self._definitions |= await self._journal.read(partial(definitions, found=found))

    def of(self, found: Bot) -> dict[str, Tool]:
        return {
            grant.name: _ConnectorTool(self, found, grant, self._definitions[grant.definition])
            for grant in found.bindings.grants
            if grant.definition in self._definitions and not self._withheld(found, grant)
        }

    def change(self, grant: Grant) -> str | None:
        """How the tool differs from what was granted, as far as this process has seen."""
        if self.identities.get(grant.connector, grant.server) != grant.server:
            return f"the settings of connector {grant.connector} changed"
        if (seen := self._seen.get(grant.connector)) is None:
            return None
        if grant.name not in seen:
            return "its server no longer offers it"
        digest, now = seen[grant.name]
        if digest == grant.digest:
            return None
        return connector.change(self._definitions.get(grant.definition, now), self.masked(now))

    async def offered(self, name: str) -> Offered:
        server = await self._server(name)
        try:
            return self._note(name, await self.servers.tools(server))
        except ToolError as error:
            unset = [each for each in server.settings.credentials if each not in server.credentials]
            advice = "".join(f" It may need `botledger credential set {name} {n}`." for n in unset)
            raise ToolError(server.mask(str(error)) + advice) from None

    def masked(self, definition: Definition) -> Definition:
        return Secrets(kept=self.keeper.kept).mask(definition)

    def check(self, grant: Grant) -> None:
        name = grant.connector
        if name not in self.settings:
            raise ToolError(f"Connector {name} is not in this program's settings. Tell the user.")
        for wanted in self.settings[name].credentials:
            if key_of(name, wanted) not in self.keeper.vault.keys():  # noqa: SIM118 (not a dict)
                raise ToolError(
                    f"Connector {name} needs its credential {wanted!r}, which is not set. "
                    f"Call {REQUEST_CREDENTIAL}, and never ask for it in the chat."
                )

    async def call(self, found: Bot, grant: Grant, arguments: dict[str, Any]) -> str:
        def choose(tools: Sequence[Definition]) -> str:
            now = self._note(grant.connector, tools).get(grant.name)
            if now is None or now.digest != grant.digest:
                how = self._withheld(found, grant) or "its definition changed"
                raise ToolError(f"{grant.name} was not run: {how}. The user must grant it again.")
            return now.name

        server = await self._server(grant.connector)
        try:
            return server.mask(await self.servers.call(server, choose, arguments))
        except ToolError as error:
            raise type(error)(server.mask(str(error))) from None

    async def _server(self, name: str) -> Server:
        settings = self.settings[name]
        try:
            values = await anyio.to_thread.run_sync(
                self.keeper.values, name, settings.credentials, abandon_on_cancel=True
            )
        except StoreError as error:
            raise ToolError(str(error)) from None
        return Server(name, settings, values, lambda text: self.keeper.kept().mask(storable(text)))

    def _note(self, name: str, tools: Sequence[Definition]) -> Offered:
        offered = {connector.tool_name(name, each.name): each for each in tools}
        if len(offered) < len(tools):  # Which of the two would run is for the server to choose.
            raise ToolError(f"Connector {name} lists two tools under one name. Correct the server.")
        self._seen[name] = {key: (each.digest, each) for key, each in offered.items()}
        return offered

    def _withheld(self, found: Bot, grant: Grant) -> str | None:
        how = self.change(grant)
        if how and (grant.definition, how) not in self._told:
            self._told.add((grant.definition, how))
            logging.getLogger("botledger").warning(
                f"Bot {found.name} cannot use {grant.name}: {how}. Read it with `botledger "
                f"connector tools {grant.connector}`, then grant it again with `botledger "
                f"connector grant {found.name} {grant.connector} {grant.name}`."
            )
        return how


class _ConnectorTool(Tool):
    def __init__(self, granted: Granted, found: Bot, grant: Grant, shown: Definition) -> None:
        self.spec = ToolSpec(grant.name, shown.description, shown.parameters)
        self.writes = not grant.read_only
        self._granted, self._bot, self._grant = granted, found, grant

    def check(self, arguments: dict[str, Any], context: ToolContext) -> None:
        self._granted.check(self._grant)

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> str:
        return await self._granted.call(self._bot, self._grant, arguments)
