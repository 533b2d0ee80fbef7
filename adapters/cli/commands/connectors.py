"""connector and credential, with their subcommands."""

import json
from collections.abc import Iterator
from typing import Annotated

from cyclopts import App, Parameter

from botledger.adapters.cli import consent, records, typed
from botledger.adapters.cli.layout import table
from botledger.adapters.cli.options import Actor
from botledger.adapters.cli.shell import Shell
from botledger.application.bots.roster import Profile
from botledger.application.connectors.service import ConnectorTool

connector = App(name="connector", help="See what MCP servers offer, and grant their tools to Bots.")
credential = App(name="credential", help="Enter, list and delete the secrets of connectors.")


@connector.command(name="list")
async def list_connectors(*, shell: Shell) -> None:
    """List the connectors in the settings. None is started."""
    async with shell.ledger() as ledger:
        found = await ledger.connectors.all()
    rows = [(each.name, each.server, ", ".join(each.bots) or None) for each in found]
    empty = ["There are no connectors. Add [connectors.NAME] to the settings."]
    shell.show(
        {"connectors": found},
        lambda: table(("Connector", "~Server", "~Bots"), rows) if rows else empty,
    )


@connector.command
async def tools(name: str, /, *, shell: Shell) -> None:
    """Show a connector's tools in full, who has them, and which changed since they were granted."""
    async with shell.ledger() as ledger:
        found = await ledger.connectors.tools(name)
    lines = [line for each in found for line in (*_described(each), "")]
    shell.show({"tools": found}, lambda: lines or [f"Connector {name} offers no tools."])


@connector.command
async def grant(
    bot: str,
    name: str,
    /,
    *tools: str,
    read_only: bool = False,
    trust: bool = False,
    actor: Actor = None,
    shell: Shell,
) -> None:
    """Give a Bot some of a connector's tools, as they are defined now.

    Parameters
    ----------
    read_only
        You vouch that they change nothing, so they run without asking and are not Attempts.
    trust
        They may write without asking.
    """
    async with shell.ledger() as ledger:
        granted = await ledger.connectors.grant(
            bot, name, tools, read_only=read_only, trusted=trust, actor=typed.actor(actor)
        )
    _show_grants(shell, granted)


@connector.command
async def revoke(bot: str, name: str, /, *tools: str, actor: Actor = None, shell: Shell) -> None:
    """Take some of a connector's tools from a Bot, or all of them."""
    async with shell.ledger() as ledger:
        left = await ledger.connectors.revoke(bot, name, tools or None, actor=typed.actor(actor))
    _show_grants(shell, left)


@credential.command(name="set")
async def set_credential(
    connector: str,
    name: str,
    /,
    *stray: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    actor: Actor = None,
    shell: Shell,
) -> None:
    """Enter a connector's secret, typed unseen or piped in. Turns that wait for it are queued."""
    consent.refuse_stray_secret(stray)
    async with shell.ledger() as ledger:
        await ledger.credentials.check(connector, name)
        value = consent.secret(shell, f"{name} for {connector}")
        turns = await ledger.credentials.set(connector, name, value, actor=typed.actor(actor))
    resume = [
        f"A turn is queued for a worker, or: {records.command(shell, 'resume', t)}" for t in turns
    ]
    shell.show({"connector": connector, "name": name, "turns": turns}, lambda: ["Kept.", *resume])


@credential.command(name="list")
async def list_credentials(*, shell: Shell) -> None:
    """List the credentials by name, and say which are set."""
    async with shell.ledger() as ledger:
        found = await ledger.credentials.all()
    rows = [(each.connector, each.name, "yes" if each.is_set else "no") for each in found]
    shell.show(
        {"credentials": found},
        lambda: table(("Connector", "Name", "Set"), rows) if rows else ["No connector has any."],
    )


@credential.command
async def delete(connector: str, name: str, /, *, shell: Shell) -> None:
    """Delete a connector's secret from this machine. It stays valid where it was issued."""
    async with shell.ledger() as ledger:
        await ledger.credentials.delete(connector, name)
    shell.show({"connector": connector, "name": name}, lambda: ["Deleted."])


def _described(tool: ConnectorTool) -> Iterator[str]:
    """All that a model would be shown, since the person is about to vouch for it."""
    yield tool.name
    if definition := tool.definition:
        yield from (f"  | {line}" for line in definition.description.splitlines())
        yield f"  Parameters: {json.dumps(definition.parameters, ensure_ascii=False)}"
        if definition.hints.get("readOnlyHint"):
            yield "  Its server claims that it only reads."
    for holder in tool.holders:
        if holder.changed:
            yield f"  Withheld from {holder.bot} until granted again: {holder.changed}."
        else:
            yield f"  Granted to {holder.bot}: {_manner(holder.read_only, holder.trusted)}."


def _show_grants(shell: Shell, bot: Profile) -> None:
    bindings = bot.bindings
    rows = [(g.name, _manner(g.read_only, g.name in bindings.trusted)) for g in bindings.grants]
    empty = [f"{bot.name} has no tool of any connector."]
    shell.show(bot, lambda: table((f"Tools of {bot.name}", ""), rows) if rows else empty)


def _manner(read_only: bool, trusted: bool) -> str:
    return "only reads" if read_only else "writes without asking" if trusted else "asks first"
