"""Wiring every service to its adapters. `bootstrap` has chosen and checked what comes in."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from botledger.adapters import evidence
from botledger.adapters.browser import Browsers
from botledger.adapters.browser.tools import browser_tools
from botledger.adapters.connectors import McpServers
from botledger.adapters.git import Worktrees
from botledger.adapters.library import open_library
from botledger.adapters.tools import built_in
from botledger.adapters.trimming import DecisionGraph
from botledger.application.agents.editing import Editing
from botledger.application.agents.review import Review
from botledger.application.attempts import Attempts
from botledger.application.audit.service import Audit
from botledger.application.bots import roster
from botledger.application.bots.cards import ASK_USER
from botledger.application.bots.chatting import Chatting
from botledger.application.bots.dispatch import main_tools
from botledger.application.bots.facade import Bots
from botledger.application.bots.pacing import EFFORT_TOOLS
from botledger.application.bots.toolbox import LedgerTool, Toolbox
from botledger.application.bots.trimming import RECALL_OUTPUT
from botledger.application.bots.turn import Resumer
from botledger.application.connectors.credentials import Credentials, request_tool
from botledger.application.connectors.granted import Granted
from botledger.application.connectors.keeper import Keeper
from botledger.application.connectors.service import Connectors
from botledger.application.groups.facade import Groups
from botledger.application.hosted import Hosted
from botledger.application.learning.knowledge import Knowledge
from botledger.application.learning.service import Learning
from botledger.application.ledger import Ledger
from botledger.application.log.journal import Journal
from botledger.application.memory.facade import Memories
from botledger.application.memory.tools import MEMORY_TOOLS
from botledger.application.ports.clock import Clock
from botledger.application.ports.tool import Tool
from botledger.application.previews import Previews
from botledger.application.routes import Routes
from botledger.application.running.runner import Runner
from botledger.application.schedules.facade import Schedules
from botledger.application.settings import Settings
from botledger.application.tasks import Tasks

if TYPE_CHECKING:
    from botledger.adapters.assembly_computers import Paired


def assemble(
    home: Path,
    settings: Settings,
    *,
    journal: Journal,
    routes: Routes,
    keeper: Keeper,
    clock: Clock,
    tools: Sequence[Tool],
    rules: DecisionGraph | None,
    work_folder: str | None,
) -> Ledger:
    attempts, knowledge = Attempts(journal, settings.budget.wait_s), Knowledge()
    library = open_library(home, settings, partial(roster.exists, journal))
    browser = Browsers(home, settings.browser)
    granted = Granted(journal, settings.connectors, McpServers(home), keeper)
    editing = Editing(journal, routes, Worktrees(home))
    browsing = browser_tools(browser, library, home)

    @cache
    def paired() -> "Paired":
        from botledger.adapters import assembly_computers

        return assembly_computers.assemble(journal, attempts, routes, keeper, library, browsing)

    kit: list[Tool | LedgerTool] = [
        *built_in(library, [home]),
        *browsing,
        *tools,
        *MEMORY_TOOLS,
        request_tool(granted),
        ASK_USER,
        *main_tools(knowledge),
        *EFFORT_TOOLS,
        RECALL_OUTPUT,
    ]
    graph = rules.keeping_out_of(home, library.local_folder) if rules else None
    toolbox = Toolbox(kit, granted, lambda bot: paired().tools.of(bot), graph)

    previews = Previews(journal, routes, knowledge, editing, work_folder)
    runner = Runner(journal, attempts, routes, clock, Resumer(toolbox), editing)
    tasks = Tasks(journal, routes, previews, runner)
    chatting = Chatting(journal, runner, tasks, toolbox, routes)
    return Ledger(
        audit=Audit(journal, editing, browser, library),
        evidence=Learning(journal, routes, knowledge, evidence, previews.look_again),
        bots=Bots(journal, routes, toolbox, chatting, knowledge, clock, library.converter),
        groups=Groups(journal, routes, chatting, clock),
        schedules=Schedules(journal, routes, clock),
        memory=Memories(journal, routes),
        library=library,
        browser=browser,
        connectors=Connectors(journal, granted),
        credentials=Credentials(journal, granted),
        computers=lambda: paired().computers,
        routines=lambda: paired().routines,
        journal=journal,
        routes=routes,
        clock=clock,
        previews=previews,
        runner=runner,
        tasks=tasks,
        hosted=Hosted(journal, attempts, routes),
        review=Review(journal, attempts, editing),
        closers=(granted.servers.aclose, routes.aclose, browser.aclose),
    )
