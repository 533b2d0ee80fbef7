"""One running browser: a task that holds a profile, its guard and its Chromium."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import anyio

from botledger.adapters.browser import chromium
from botledger.adapters.browser.guard import Guard
from botledger.adapters.browser.notes import Notes
from botledger.adapters.browser.pages import Pages
from botledger.adapters.browser.profiles import Profile
from botledger.adapters.processes.tree import Tree
from botledger.application.background import plain_task_group
from botledger.application.ports.tool import ToolError
from botledger.application.settings import BrowserSettings

T = TypeVar("T")

IDLE_S = 3600.0
"""As long as a card waits by default, so that the page of an approved click is still there."""
GIVE_WAY_S = 30.0
MAX_MEMORY_BYTES = 2 * 2**30
WATCH_S = 0.5


class Session:
    def __init__(self, profile: Profile, settings: BrowserSettings, notes: Notes) -> None:
        self._profile, self._settings, self.notes = profile, settings, notes
        self.guard = Guard(notes.add)
        self.users = 0
        self.used_at = anyio.current_time()
        self._turn = anyio.Lock()
        self._ending = anyio.Event()
        self._pages: asyncio.Future[Pages] = asyncio.Future()
        self._task = asyncio.create_task(self._live())

    @property
    def is_ending(self) -> bool:
        return self._ending.is_set()

    @property
    def is_open(self) -> bool:
        return self._pages.done() and not self.is_ending

    async def use(self, grants: tuple[str, ...], work: Callable[[Pages], Awaitable[T]]) -> T:
        """One call at a time. Cancelling one leaves the browser as it is."""
        self.users += 1
        try:
            async with self._turn:
                pages = await asyncio.shield(self._pages)
                self.guard.renew(grants)
                return await work(pages)
        finally:
            self.users -= 1
            self.used_at = anyio.current_time()

    async def end(self) -> None:
        self._ending.set()
        await asyncio.shield(self._task)

    async def _live(self) -> None:
        try:
            async with self._profile.held(lambda: self.is_ending), plain_task_group() as tasks:
                port = await tasks.start(self.guard.serve)
                async with chromium.running(self._profile.folder, port, self._settings) as started:
                    context, tree = started
                    context.on("close", lambda _: self._ending.set())
                    self._pages.set_result(Pages(context, self.notes, self._settings.timeout_s))
                    await self._watch(tree)
                tasks.cancel_scope.cancel()
        except Exception as error:
            if not self._pages.done():
                self._pages.set_exception(error if isinstance(error, ToolError) else _failed(error))
                self._pages.exception()  # Its callers may all have left.
        finally:
            self._ending.set()

    async def _watch(self, tree: Tree) -> None:
        while not self.is_ending:
            with suppress(TimeoutError), anyio.fail_after(WATCH_S):
                await self._ending.wait()
            idle = 0 if self.users else anyio.current_time() - self.used_at
            if idle > IDLE_S or (idle > GIVE_WAY_S and self._profile.is_wanted):
                self._ending.set()
            elif tree.memory() > MAX_MEMORY_BYTES:
                self.notes.add(
                    f"The browser was closed: it took over {MAX_MEMORY_BYTES >> 20} MiB."
                )
                self._ending.set()


def _failed(error: Exception) -> ToolError:
    return ToolError(f"The browser did not start: {error}")
