"""`ledger.credentials`, and the card by which a Bot asks for one.

A value goes from the person to the vault. The log learns only that the card was answered.
"""

from functools import partial
from typing import Any

import anyio
import msgspec
from attrs import frozen

from botledger.application import intake
from botledger.application.bots import cards
from botledger.application.bots.cards import OpenCard
from botledger.application.bots.toolbox import Invocation, LedgerTool, Wait
from botledger.application.connectors.granted import REQUEST_CREDENTIAL, Granted
from botledger.application.connectors.keeper import key_of
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.tool import ToolError
from botledger.application.settings import CredentialSettings
from botledger.domain import task
from botledger.domain.bots import card, connector
from botledger.domain.bots.bot import Bot
from botledger.domain.bots.card import CARD
from botledger.domain.errors import BadInput, NotFound, suggest
from botledger.domain.task import TASK
from botledger.domain.tool import ToolSpec

_SPEC = ToolSpec(
    REQUEST_CREDENTIAL,
    "Ask the user to enter a connector's secret outside the chat, when a tool says that it is not "
    "set or no longer works. You never see it.",
    {
        "type": "object",
        "properties": {"connector": {"type": "string"}, "name": {"type": "string"}},
        "required": ["connector", "name"],
        "additionalProperties": False,  # The card shows no words of the model's own.
    },
)


@frozen
class Credential:
    connector: str
    name: str
    is_set: bool


def asked_on(open_card: OpenCard) -> tuple[str, str]:
    """The connector and the name that a credential card asks for."""
    asked: dict[str, Any] = msgspec.json.decode(open_card.arguments)
    return asked["connector"], asked["name"]


def request_tool(granted: Granted) -> LedgerTool:
    def within_reach(found: Bot) -> list[str]:
        names = {grant.connector for grant in found.bindings.grants} & granted.settings.keys()
        return [key_of(name, each) for name in names for each in granted.settings[name].credentials]

    def request(session: Session, invocation: Invocation) -> str | Wait:
        key, known = key_of(**invocation.arguments), within_reach(invocation.bot)
        if key not in known:
            raise ToolError(f"None of your connectors has that credential. {suggest(key, known)}")
        heard = cards.put(session, invocation, "credential")
        return heard if isinstance(heard, Wait) else "The user has set it. Call the tool again."

    return LedgerTool(_SPEC, request, lambda found: bool(within_reach(found)))


class Credentials:
    def __init__(self, journal: Journal, granted: Granted) -> None:
        self._journal = journal
        self._granted = granted
        self._vault = granted.keeper.vault

    async def all(self) -> tuple[Credential, ...]:
        """Those that the settings declare, and any others that are still kept. Names only."""
        kept = await anyio.to_thread.run_sync(self._vault.keys)
        settings = self._granted.settings
        declared = (key_of(name, each) for name in settings for each in settings[name].credentials)
        keys = sorted({*declared, *kept})
        return tuple(Credential(*key.partition("/")[::2], is_set=key in kept) for key in keys)

    async def check(self, of: str, name: str) -> None:
        """Raise unless the settings declare it, so that nobody types a secret in vain."""
        self._declared(of, name)

    async def set(
        self, of: str, name: str, value: str, *, actor: str | None = None
    ) -> tuple[str, ...]:
        """Keep a connector's credential. Turns that waited for it are queued, and returned."""
        who = intake.actor(actor)
        value = connector.credential(value, in_header=bool(self._declared(of, name).header))
        await anyio.to_thread.run_sync(self._vault.put, key_of(of, name), value)
        return await self._journal.write(partial(_close_cards, wanted=(of, name), actor=who))

    async def enter(self, card: str, value: str, *, actor: str | None = None) -> str:
        """`set` what a card asks for. Its turn's id is returned, for a worker or for `resume`."""
        for each in await self._journal.read(_open):
            if each.id == card:
                await self.set(*asked_on(each), value, actor=actor)
                return each.task
        raise NotFound("No open card with that id asks for a credential. See `botledger cards`.")

    async def delete(self, of: str, name: str) -> None:
        key = key_of(of, name)
        if key not in await anyio.to_thread.run_sync(self._vault.keys):
            raise NotFound("No such credential is set. See `botledger credential list`.")
        await anyio.to_thread.run_sync(self._vault.delete, key)

    def _declared(self, of: str, name: str) -> CredentialSettings:
        known = self._granted.named(of).credentials
        if name not in known:  # It is not shown, in case the secret was put in its place.
            raise BadInput(
                f"Connector {of} declares no such credential. It has: {', '.join(known) or 'none'}."
            )
        return known[name]


def _open(session: Session) -> list[OpenCard]:
    return [each for each in cards.open_cards(session, None) if each.kind == "credential"]


def _close_cards(session: Session, wanted: tuple[str, str], actor: str | None) -> tuple[str, ...]:
    waiting = [each for each in _open(session) if asked_on(each) == wanted]
    for each in waiting:
        session.execute(CARD, each.id, card.supply, actor)
        session.execute(TASK, each.task, task.resume, "person")
    return tuple(dict.fromkeys(each.task for each in waiting))
