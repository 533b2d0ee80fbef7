"""The browser's tools.

Opening a page counts as a write. Its request carries the Bot's cookies, and its address can
carry away anything that the Bot has read.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from anyio import to_thread
from msgspec import Meta

from botledger.adapters.browser import Browsers
from botledger.adapters.tools.fence import Fence
from botledger.adapters.tools.function import FunctionTool, Json
from botledger.adapters.tools.reading import Line, whole
from botledger.application.files.library import Library
from botledger.application.ids import new_id
from botledger.application.ports.tool import Tool, ToolContext, ToolError
from botledger.domain.errors import BotledgerError
from botledger.domain.files.library import screenshots

Url = Annotated[str, Meta(max_length=8192)]
PageName = Annotated[str, "As it was last shown, such as p1a2b3@example.com"]
Ref = Annotated[str, Meta(pattern="^[a-z0-9]{1,20}$"), "From [ref=...] in the page"]
Label = Annotated[str, "The element's name as the page shows it; else its text; else its role"]


def browser_tools(browsers: Browsers, library: Library, home: Path) -> list[Tool]:
    protected = tuple(filter(None, (str(home), library.local_folder)))
    kit = _Kit(browsers, library, protected)
    tool = partial(_BrowserTool, browsers)
    return [
        tool(kit.browser_open, writes=True, check=kit.check_open),
        tool(kit.browser_list),
        tool(kit.browser_close),
        tool(kit.browser_read),
        tool(kit.browser_click, writes=True),
        tool(kit.browser_type, writes=True),
        tool(kit.browser_screenshot),
    ]


class _BrowserTool(FunctionTool[..., Any]):
    def __init__(
        self,
        browsers: Browsers,
        function: Callable[..., Any],
        *,
        writes: bool = False,
        check: Callable[..., object] | None = None,
    ) -> None:
        description = " ".join((function.__doc__ or "").split())
        super().__init__(function, writes=writes, description=description)
        self._browsers, self._check = browsers, check
        self._needs_page = "page" in self.spec.parameters["properties"]

    def is_elsewhere(self, context: ToolContext) -> bool:
        return self._needs_page and self._browsers.is_elsewhere(context)

    def check(self, arguments: Json, context: ToolContext) -> None:
        self._browsers.check()
        values = self._bind(arguments, context).keywords
        if self._needs_page:
            self._browsers.check_page(context)
        if self._check:
            self._check(**values)


class _Kit:
    def __init__(self, browsers: Browsers, library: Library, protected: tuple[str, ...]) -> None:
        self._use, self._library, self._protected = browsers.use, library, protected

    def check_open(self, context: ToolContext, url: str) -> None:
        if path := _file_of(url):
            Fence(context, self._protected).resolve(path)

    async def browser_open(self, context: ToolContext, url: Url) -> str:
        """Open an http, https or file URL in a new page, and read it."""
        if path := _file_of(url):
            file = await to_thread.run_sync(whole, Fence(context, self._protected), path)
            return await self._use(context, lambda pages: pages.open(path, file))
        return await self._use(context, lambda pages: pages.open(url))

    async def browser_list(self, context: ToolContext) -> str:
        """List your open pages."""
        return await self._use(context, lambda pages: pages.listing())

    async def browser_close(self, context: ToolContext, page: PageName) -> str:
        """Close a page."""
        return await self._use(context, lambda pages: pages.close(page))

    async def browser_read(
        self, context: ToolContext, page: PageName, start_line: Line = 1, start_column: Line = 1
    ) -> str:
        """Read a page as it is now: its text, and its links and fields with their refs."""
        return await self._use(context, lambda pages: pages.read(page, start_line, start_column))

    async def browser_click(
        self,
        context: ToolContext,
        page: PageName,
        ref: Ref,
        label: Label,
        confirm: Annotated[bool, "Say OK to a dialog that the click brings up"] = False,
    ) -> str:
        """Click an element, and read the page."""
        return await self._use(context, lambda pages: pages.click(page, ref, label, confirm))

    async def browser_type(
        self,
        context: ToolContext,
        page: PageName,
        ref: Ref,
        label: Label,
        text: str,
        submit: Annotated[bool, "Press Enter afterwards"] = False,
    ) -> str:
        """Replace a field's text, or choose the option with that text, and read the page."""
        return await self._use(context, lambda pages: pages.type(page, ref, label, text, submit))

    async def browser_screenshot(self, context: ToolContext, page: PageName) -> str:
        """Save a picture of a page's window in your library, for the user to look at."""
        picture = await self._use(context, lambda pages: pages.screenshot(page))
        path = f"{screenshots(context.tenant)}/{page.partition('@')[0]}-{new_id()[-6:]}.png"
        try:
            await self._library.put(context.bot, path, picture)
        except BotledgerError as error:
            raise ToolError(str(error)) from None
        return f"Saved {path} in your library."


def _file_of(url: str) -> str | None:
    """The path of a file URL, and None for a web address. Anything else is refused."""
    if re.match(r"(?i)https?://[^\s/]", url):
        return None
    if re.match(r"(?i)file://(localhost)?/", url):
        return unquote(urlsplit(url).path)
    raise ToolError(f"{url!r:.200} cannot be opened. Begin with https://, http:// or file:///.")
