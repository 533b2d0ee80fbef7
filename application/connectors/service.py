"""`ledger.connectors`: seeing what a server offers, and granting it."""

from collections.abc import Sequence

from attrs import evolve, frozen

from botledger.application import checks, intake
from botledger.application.bots import roster
from botledger.application.bots.roster import Profile
from botledger.application.connectors.granted import Granted, Offered
from botledger.application.log import views
from botledger.application.log.journal import Journal
from botledger.application.log.session import Session
from botledger.application.ports.tool import ToolError
from botledger.domain.bots import bot, connector
from botledger.domain.bots.bot import BOT, Bot
from botledger.domain.bots.connector import Definition, Grant
from botledger.domain.errors import BadInput, Refused, suggest


class ConnectorUnavailable(Refused):
    """Its server could not be started, reached or understood."""


@frozen
class Holder:
    bot: str
    read_only: bool
    trusted: bool
    changed: str | None
    """How the tool differs from what this Bot was granted. It is withheld until granted again."""


@frozen
class ConnectorTool:
    name: str
    """As a Bot has it."""
    definition: Definition | None
    """None for one that is granted, and that the server no longer offers."""
    holders: tuple[Holder, ...]


@frozen
class Connector:
    name: str
    server: str
    """Its command or its URL."""
    bots: tuple[str, ...]


class Connectors:
    def __init__(self, journal: Journal, granted: Granted) -> None:
        self._journal = journal
        self._granted = granted

    async def all(self) -> tuple[Connector, ...]:
        """Those in the settings. No server is started."""
        bots = await self._journal.read(_bots)
        return tuple(
            Connector(
                name,
                each.url or each.command or "",
                tuple(b.name for b in bots if any(g.connector == name for g in b.bindings.grants)),
            )
            for name, each in self._granted.settings.items()
        )

    async def tools(self, name: str) -> tuple[ConnectorTool, ...]:
        """What the server offers now, who has each tool, and what changed since it was granted."""
        offered, granted = await self._offered(name), self._granted
        holders: dict[str, list[Holder]] = {tool: [] for tool in offered}
        for found in await self._journal.read(_bots):
            await granted.recall(found)
            for grant in found.bindings.grants:
                if grant.connector == name:
                    trusted = grant.name in found.bindings.trusted
                    holder = Holder(found.name, grant.read_only, trusted, granted.change(grant))
                    holders.setdefault(grant.name, []).append(holder)
        return tuple(
            ConnectorTool(
                tool, granted.masked(offered[tool]) if tool in offered else None, tuple(held)
            )
            for tool, held in holders.items()
        )

    async def grant(
        self,
        to: str,
        name: str,
        tools: Sequence[str],
        *,
        read_only: bool = False,
        trusted: bool = False,
        actor: str | None = None,
    ) -> Profile:
        """Give a Bot these tools, as they are defined now. Each call asks for approval, unless
        you say that they are `read_only`, or that they are `trusted` to write without asking.
        """
        who = intake.actor(actor)
        if not (wanted := intake.listed({"tools": tools}, "tools")):
            raise BadInput(f"Name the tools to grant. `botledger connector tools {name}` has them.")
        await roster.exists(self._journal, to)
        offered = await self._offered(name)
        chosen = {key: offered[key] for key in (_among(offered, name, each) for each in wanted)}
        shown = {key: _usable(key, self._granted.masked(each)) for key, each in chosen.items()}

        def job(session: Session) -> Profile:
            found = roster.named(session, to)
            grants = tuple(
                Grant(
                    name=key,
                    connector=name,
                    server=self._granted.identities[name],
                    digest=each.digest,
                    definition=session.keep(bot.text_owner(found.id), shown[key]),
                    read_only=bool(read_only),
                )
                for key, each in chosen.items()
            )
            rest = found.bindings.without(tuple(chosen))
            bindings = evolve(
                rest,
                tools=(*rest.tools, *chosen),
                trusted=(*rest.trusted, *(chosen if trusted else ())),
                grants=(*rest.grants, *grants),
            )
            return roster.profile(session, session.execute(BOT, found.id, bot.bind, bindings, who))

        return await self._journal.write(job)

    async def revoke(
        self, of: str, name: str, tools: Sequence[str] | None = None, *, actor: str | None = None
    ) -> Profile:
        """Take these tools from a Bot, or all of that connector's. No server is started."""
        who = intake.actor(actor)
        wanted = None if tools is None else intake.listed({"tools": tools}, "tools")

        def job(session: Session) -> Profile:
            found = roster.named(session, of)
            held = [grant.name for grant in found.bindings.grants if grant.connector == name]
            if not held:
                raise BadInput(f"Bot {found.name} has no tool of connector {name!r:.40}.")
            taken = held if wanted is None else [_among(held, name, each) for each in wanted]
            bindings = found.bindings.without(taken)
            return roster.profile(session, session.execute(BOT, found.id, bot.bind, bindings, who))

        return await self._journal.write(job)

    async def _offered(self, name: str) -> Offered:
        self._granted.named(name)
        try:
            return await self._granted.offered(name)
        except ToolError as error:
            raise ConnectorUnavailable(str(error)) from None


def _bots(session: Session) -> list[Bot]:
    return [each for _, each in session.scan(views.BOTS)]


def _among(known: Offered | list[str], name: str, tool: object) -> str:
    """A tool may be named as its server has it, or as a Bot does."""
    own = connector.tool_name(name, str(tool))
    for key in (str(tool), own):
        if key in known:
            return key
    raise BadInput(f"Unknown tool {tool!r:.70} of connector {name}. {suggest(own, known)}")


def _usable(key: str, definition: Definition) -> Definition:
    try:
        connector.check_size(definition)
        checks.check_schema(definition.parameters)
    except BadInput as error:
        raise BadInput(f"{key} cannot be granted. {error!s:.300} Correct the server.") from None
    return definition
