"""The Bots' browsers: Chromium, driven by Playwright.

Playwright needs asyncio and one loop for a browser's whole life, while a ledger is used from any
loop. So the browsers have a thread of their own, begun by the first call.
"""

import logging
import os
import shutil
import threading
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal

from botledger.adapters.browser.profiles import Profile
from botledger.adapters.extras import install_command
from botledger.application.forks import ForkHooks
from botledger.application.log.bell import Bell
from botledger.application.ports.browser import Browser
from botledger.application.ports.tool import ToolContext, ToolError
from botledger.application.settings import BrowserSettings

if TYPE_CHECKING:
    from botledger.adapters.browser.pages import Pages
    from botledger.adapters.browser.pool import Pool
    from botledger.adapters.browser.session import Session

T = TypeVar("T")

FOLDER = "browser"

KEEP_PAGES = (
    "A page closes with the program that opened it. Answer its cards there, as at the terminal, "
    "or keep `botledger worker` running and give --background to each command."
)

_INHERITED: list[object] = []
"""A parent's browsers, kept from the collector: closing them in the child would end them."""


class Browsers(Browser):
    def __init__(self, home: Path, settings: BrowserSettings) -> None:
        self._root, self._settings = home / FOLDER, settings
        self._lock, self._exits = threading.Lock(), ExitStack()
        self._running: tuple[BlockingPortal, Pool] | None = None
        self._closed = False
        _FORKS.add(self)

    def check(self) -> None:
        if os.name != "posix":
            raise ToolError("The browser needs Linux, macOS or WSL.")
        if find_spec("playwright") is None:
            raise ToolError(f"The browser is not installed. Run: {install_command('browser')}")

    def check_page(self, context: ToolContext) -> None:
        """Told only to open it again, a model would go round from card to card for ever."""
        if self._session(context) is None:
            logging.getLogger("botledger").warning(
                "Bot %s has no page open here, so nothing was done. %s", context.bot, KEEP_PAGES
            )
            raise ToolError(
                "No page is open, so nothing was done. If you opened it in this turn, opening it "
                f"again will end the same way. Stop, and tell the user: {KEEP_PAGES}"
            )

    def is_elsewhere(self, context: ToolContext) -> bool:
        here = self._session(context)
        return not (here and here.is_open) and self._profile(context).is_held

    async def use(self, context: ToolContext, work: Callable[["Pages"], Awaitable[T]]) -> T:
        self.check()
        portal, pool = self._running or await anyio.to_thread.run_sync(self._start)
        return await _on(portal, lambda: pool.use(self._profile(context), context.hosts, work))

    async def reset(self, bot: str, *, tenant: str | None = None) -> None:
        await self._delete(Profile.of(self._root, bot, tenant))

    async def forget(self, tenant: str) -> None:
        for profile in Profile.all_of(self._root, tenant):
            await self._delete(profile)

    async def aclose(self) -> None:
        await anyio.to_thread.run_sync(self._close)

    def _profile(self, context: ToolContext) -> Profile:
        return Profile.of(self._root, context.bot, context.tenant)

    def _session(self, context: ToolContext) -> "Session | None":
        running = self._running
        return running[1].find(self._profile(context)) if running else None

    async def _delete(self, profile: Profile) -> None:
        if running := self._running:
            await _on(running[0], lambda: running[1].end(profile))
        if profile.folder.exists():
            async with profile.held():
                with suppress(FileNotFoundError):
                    await anyio.to_thread.run_sync(shutil.rmtree, profile.folder)

    def _start(self) -> tuple[BlockingPortal, "Pool"]:
        from botledger.adapters.browser.pool import Pool

        with self._lock:
            if self._closed:
                raise ToolError("The ledger is closed.")
            if self._running is None:
                portal = self._exits.enter_context(start_blocking_portal(name="botledger-browser"))
                self._running = portal, Pool(self._settings)
                self._exits.callback(portal.call, self._running[1].aclose)
            return self._running

    def _close(self) -> None:
        with self._lock:
            self._closed, self._running = True, None
            self._exits.close()

    def _in_child(self) -> None:
        _INHERITED.append(self._exits)
        self._lock, self._exits, self._running = threading.Lock(), ExitStack(), None


_FORKS = ForkHooks(child=Browsers._in_child)


async def _on(portal: BlockingPortal, work: Callable[[], Awaitable[T]]) -> T:
    """Wait in this loop for work in the portal's. Cancelling the one cancels the other."""
    done, outcome = Bell(), portal.start_task_soon(work)
    outcome.add_done_callback(done.ring)
    try:
        await done.wait()
    finally:
        outcome.cancel()
    return outcome.result()
