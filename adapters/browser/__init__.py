"""The Bots' browsers: Chromium, driven by Playwright.

Playwright needs asyncio and one loop for a browser's whole life, while a ledger is used from any
loop. So the browsers have a thread of their own, begun by the first call.
"""

import logging
import os
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio

from botledger.adapters.browser.profiles import Profile
from botledger.adapters.extras import install_command
from botledger.adapters.loop import Loop
from botledger.application.forks import ForkHooks
from botledger.application.ports.browser import Browser
from botledger.application.ports.tool import CutOff, ToolContext, ToolError
from botledger.application.settings import BrowserSettings
from botledger.domain.errors import StoreError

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
        self._loop = Loop()
        self._pool: Pool | None = None
        self._is_used = self._is_closed = False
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
        self._is_used, profile = True, self._profile(context)  # Set first: `aclose` reads it last.
        if self._is_closed:
            raise ToolError("The ledger is closed.")
        try:
            return await self._loop.hand(lambda: self._open().use(profile, context.hosts, work))
        except StoreError:
            raise CutOff("The ledger was closed during the call.") from None

    async def reset(self, bot: str, *, tenant: str | None = None) -> None:
        await self._delete(Profile.of(self._root, bot, tenant))

    async def forget(self, tenant: str) -> None:
        for profile in Profile.all_of(self._root, tenant):
            await self._delete(profile)

    async def aclose(self) -> None:
        self._is_closed = True
        if self._is_used:
            await anyio.to_thread.run_sync(self._loop.close, self._end_all)

    def _profile(self, context: ToolContext) -> Profile:
        return Profile.of(self._root, context.bot, context.tenant)

    def _session(self, context: ToolContext) -> "Session | None":
        return self._pool.find(self._profile(context)) if self._pool else None

    async def _delete(self, profile: Profile) -> None:
        if pool := self._pool:
            await self._loop.hand(lambda: pool.end(profile))
        if profile.folder.exists():
            async with profile.held():
                with suppress(FileNotFoundError):
                    await anyio.to_thread.run_sync(shutil.rmtree, profile.folder)

    def _open(self) -> "Pool":
        """On the browsers' loop, where a slow import holds up nobody else."""
        from botledger.adapters.browser.pool import Pool

        self._pool = self._pool or Pool(self._settings)
        return self._pool

    async def _end_all(self) -> None:
        if self._pool:
            await self._pool.aclose()

    def _in_child(self) -> None:
        _INHERITED.append(self._pool)
        self._pool, self._is_used = None, False


_FORKS = ForkHooks(child=Browsers._in_child)
