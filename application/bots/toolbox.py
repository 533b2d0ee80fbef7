"""The tools of this process, and which of them a Bot has."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

import msgspec
from attrs import frozen

from botledger.application import checks
from botledger.application.connectors.granted import Granted
from botledger.application.log.session import Session
from botledger.application.ports.tool import Tool, ToolContext, ToolError
from botledger.application.routes import RouteTable
from botledger.application.trimming import Graph
from botledger.domain.bots.bot import Bot
from botledger.domain.errors import BadInput
from botledger.domain.request import check_choice
from botledger.domain.task import WaitsFor
from botledger.domain.tool import ToolCall, ToolSpec


@frozen
class Wait:
    """The turn cannot go on yet. The same call is made again when it is resumed."""

    waits_for: WaitsFor
    until: datetime
    why: str


@frozen(kw_only=True)
class Invocation:
    """One call of a ledger tool."""

    task: str
    bot: Bot
    call: ToolCall
    arguments: dict[str, Any]
    card: str
    """The id that a card for this very call has."""
    table: RouteTable


@frozen
class LedgerTool:
    """A tool whose only effect is on the log. It commits with its result, so it acts once."""

    spec: ToolSpec
    run: Callable[[Session, Invocation], str | Wait]
    comes_with: Callable[[Bot], bool] | None = None
    """Which Bots have it without a grant. If there is such a rule, it cannot be granted."""


class Toolbox:
    def __init__(
        self,
        tools: Iterable[Tool | LedgerTool],
        connectors: Granted,
        on_computers: Callable[[Bot], dict[str, Tool]],
        graph: Graph | None = None,
    ) -> None:
        self.connectors = connectors
        self.graph = graph
        self._on_computers = on_computers
        self._granted: dict[str, Tool | LedgerTool] = {}
        self._implied: dict[str, LedgerTool] = {}
        for tool in tools:
            name = tool.spec.name
            if name in self._granted or name in self._implied:
                raise BadInput(f"Two tools are named {name}. Give yours another name.")
            if connectors.claims(name):
                raise BadInput(f"Tool {name} is named like a connector's. Give it another name.")
            if isinstance(tool, LedgerTool) and tool.comes_with:
                self._implied[name] = tool
            else:
                self._granted[name] = tool

    def check_name(self, name: str) -> str:
        if not self.connectors.claims(name):
            check_choice(name, tuple(self._granted), "tool")
        return name

    def lacks(self, bot: Bot) -> list[str]:
        """The Bot's tools that another program defined. Its turns are for that program to run."""
        remote = {grant.name for grant in bot.bindings.grants}
        return [n for n in bot.bindings.tools if n not in self._granted and n not in remote]

    def elsewhere(self, bot: Bot, context: ToolContext) -> set[str]:
        """The Bot's tools that only another process can use just now."""
        own = (self._granted.get(name) for name in bot.bindings.tools)
        outside = (tool for tool in own if tool and not isinstance(tool, LedgerTool))
        return {tool.spec.name for tool in outside if tool.is_elsewhere(context)}

    def of(self, bot: Bot, of_turn: Iterable[LedgerTool] = ()) -> dict[str, Tool | LedgerTool]:
        granted = {n: self._granted[n] for n in bot.bindings.tools if n in self._granted}
        granted |= self.connectors.of(bot)
        if bot.bindings.computers:
            granted |= self._on_computers(bot)
        granted |= {tool.spec.name: tool for tool in of_turn}
        return granted | {
            n: t for n, t in self._implied.items() if t.comes_with and t.comes_with(bot)
        }


def context_of(bot: Bot, task: str, tenant: str | None) -> ToolContext:
    return ToolContext(bot.id, task, bot.bindings.folders, bot.bindings.hosts, tenant)


def arguments_of(call: ToolCall, spec: ToolSpec) -> dict[str, Any]:
    text = call.arguments.strip() or "{}"
    if fault := checks.schema_fault(spec.parameters, text, "The arguments' object"):
        raise ToolError(fault)
    arguments = msgspec.json.decode(text)
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be one JSON object.")
    return arguments
