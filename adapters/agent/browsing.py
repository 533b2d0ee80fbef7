"""The Bots' browser tools, with their profiles in the agent's folder."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from botledger.adapters.browser import Browsers
from botledger.adapters.browser.tools import browser_tools
from botledger.adapters.documents import ChildConverter
from botledger.adapters.library.folder import FolderStore
from botledger.application.files.library import Library
from botledger.application.ports.computer import Browse, Outcome
from botledger.application.ports.tool import ToolContext, ToolError
from botledger.application.settings import BrowserSettings
from botledger.domain.errors import suggest


class Browsing:
    def __init__(self, home: Path, settings: BrowserSettings) -> None:
        self._browsers = Browsers(home, settings)
        unused = Library(FolderStore(home / "libraries"), ChildConverter())
        self._tools = {tool.spec.name: tool for tool in browser_tools(self._browsers, unused, home)}

    def prepare(self, call: Browse, context: ToolContext) -> Callable[[], Awaitable[Outcome]]:
        if (tool := self._tools.get(call.tool)) is None:
            raise ToolError(f"There is no {call.tool!r:.60}. {suggest(call.tool, self._tools)}")
        tool.check(call.arguments, context)

        async def work() -> Outcome:
            if call.tool != "browser_screenshot":
                return Outcome("succeeded", await tool.run(call.arguments, context))
            page = call.arguments["page"]  # The picture belongs with the ledger, not here.
            picture = await self._browsers.use(context, lambda pages: pages.screenshot(page))
            return Outcome("succeeded", f"A PNG of {page}.", picture)

        return work

    async def aclose(self) -> None:
        await self._browsers.aclose()
