"""The pages of one browser, and what a Bot can do with them.

A person approves a call by its arguments, perhaps long after the model wrote them. So they say
what will happen, and are checked when it does: a page's name holds its host, and an element's
reference comes with its label.
"""

import re
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from mimetypes import guess_type
from urllib.parse import quote, urlsplit

import anyio
from playwright.async_api import BrowserContext, Dialog, Error, Locator, Page
from playwright.async_api import TimeoutError as TimedOut

from botledger.adapters.browser import snapshots
from botledger.adapters.browser.notes import Notes
from botledger.application.ids import new_id
from botledger.application.ports.tool import CutOff, ToolError
from botledger.domain.files.documents import passage

MAX_PAGES = 10
ELEMENT_S = 5.0
SETTLE_S = 2.0


class Pages:
    def __init__(self, context: BrowserContext, notes: Notes, timeout_s: float) -> None:
        self._context, self._notes, self._timeout_s = context, notes, timeout_s
        self._ids: dict[Page, str] = {}
        self._confirming: Page | None = None
        context.set_default_timeout(1000 * timeout_s)
        context.on("page", self._arrived)
        context.on("dialog", self._answer)

    async def open(self, url: str, file: bytes | None = None) -> str:
        """With `file`, that is the page, at an address of its own which leads to nothing else."""
        if len(self._ids) >= MAX_PAGES:
            raise ToolError(f"{MAX_PAGES} pages are open, which is the most. Close one first.")
        page = await self._context.new_page()
        try:
            async with self._using(page):
                target = url if file is None else await _serve(page, url, file)
                response = await page.goto(target, wait_until="domcontentloaded")
                if response and response.status >= 400:
                    self._notes.add(f"The server answered with status {response.status}.")
                return await self._settled(page)
        except BaseException:
            await _close(page)
            raise

    async def listing(self) -> str:
        lines = [f"{self._name(page)} {page.url[:300]}" for page in self._ids]
        return "\n".join(lines) or "No page is open."

    async def close(self, name: str) -> str:
        await _close(self._named(name))
        return f"Closed {name}."

    async def read(self, name: str, line: int, column: int) -> str:
        async with self._using(page := self._named(name)):
            return await self._shown(page, line, column)

    async def screenshot(self, name: str) -> bytes:
        async with self._using(page := self._named(name)):
            return await page.screenshot()

    async def click(self, name: str, ref: str, label: str, confirm: bool) -> str:
        async with self._acting(name, ref, label, confirm) as (page, element):
            await element.click(trial=True, timeout=1000 * ELEMENT_S)
            async with self._sent(page):
                await element.click()
        return await self._after(page)

    async def type(self, name: str, ref: str, label: str, text: str, submit: bool) -> str:
        async with self._acting(name, ref, label, False) as (page, element):
            if await element.evaluate("element => element.tagName") == "SELECT":
                await element.select_option(label=text, timeout=1000 * ELEMENT_S)
            else:
                await element.fill(text, timeout=1000 * ELEMENT_S)
            if submit:
                async with self._sent(page):
                    await element.press("Enter")
        return await self._after(page)

    @asynccontextmanager
    async def _using(self, page: Page) -> AsyncIterator[None]:
        """A page that hangs or crashes is closed, since it would only do so again."""
        try:
            with anyio.fail_after(2 * self._timeout_s + ELEMENT_S):
                yield
        except TimeoutError:
            await _close(page)
            raise ToolError("The page stopped answering, and was closed.") from None
        except Error as error:
            raise ToolError(_told(error)) from None

    @asynccontextmanager
    async def _acting(
        self, name: str, ref: str, label: str, confirm: bool
    ) -> AsyncIterator[tuple[Page, Locator]]:
        async with self._using(page := self._named(name)):
            snapshots.check_label(await self._snapshot(page), ref, label)
            self._named(name)  # It may have gone elsewhere meanwhile.
            self._confirming = page if confirm else None
            try:
                yield page, page.locator(f"aria-ref={ref}")
            finally:
                self._confirming = None

    @asynccontextmanager
    async def _sent(self, page: Page) -> AsyncIterator[None]:
        """From here on a failure must not be told as "it did not happen"."""
        try:
            yield
        except TimedOut:
            self._notes.add("The page did not answer in time. The action may have taken effect.")
        except Error as error:
            if not (page.is_closed() and self._is_connected):
                raise CutOff(_told(error)) from None

    async def _after(self, page: Page) -> str:
        try:
            async with self._using(page):
                return await self._settled(page)
        except ToolError as error:
            return f"The action was sent, but the page cannot be read now. {error}"

    async def _settled(self, page: Page) -> str:
        with suppress(TimedOut):  # Some pages are never done.
            await page.wait_for_load_state("load", timeout=1000 * SETTLE_S)
        return await self._shown(page, 1, 1)

    async def _shown(self, page: Page, line: int, column: int) -> str:
        text = await self._snapshot(page)
        head = f"Page {self._name(page)} at {page.url[:300]}\nTitle: {(await page.title())[:300]}"
        return f"{head}\n{passage(text, line, column).told() if text else '[It is empty.]'}"

    async def _snapshot(self, page: Page) -> str:
        with anyio.fail_after(self._timeout_s):
            return await snapshots.take(page, self._notes)

    @property
    def _is_connected(self) -> bool:
        return bool(self._context.browser and self._context.browser.is_connected())

    def _name(self, page: Page) -> str:
        return f"{self._ids.get(page, 'closed')}@{urlsplit(page.url).hostname or 'blank'}"

    def _named(self, name: str) -> Page:
        names = {self._name(page): page for page in self._ids}
        if name not in names:
            rest = f"Open now: {', '.join(names)}." if names else "None is. Open it again."
            raise ToolError(f"No page {name:.100} is open: it was closed, or has moved. {rest}")
        return names[name]

    def _arrived(self, page: Page) -> Awaitable[None] | None:
        """Not async, so that the page is known before `new_page` returns it."""
        if len(self._ids) >= MAX_PAGES:
            self._notes.add(f"A pop-up was closed, since {MAX_PAGES} pages are open.")
            return _close(page)
        # Random, so that a call meant for an earlier browser's page cannot reach another.
        self._ids[page] = f"p{new_id()[-5:]}"
        page.on("close", lambda _: self._ids.pop(page, None))  # type: ignore[call-overload]
        page.on("crash", _close)
        page.on("popup", lambda _: self._notes.add("A new page opened. List the pages to see it."))
        page.on("download", lambda _: self._notes.add("A download was refused."))
        return None

    async def _answer(self, dialog: Dialog) -> None:
        agreed = dialog.type == "beforeunload" or (
            self._confirming is not None and dialog.page is self._confirming
        )
        verb = "accepted" if agreed else "dismissed"
        self._notes.add(f"A dialog ({dialog.type}) was {verb}: {dialog.message}")
        with suppress(Error):
            await (dialog.accept() if agreed else dialog.dismiss())


async def _serve(page: Page, path: str, file: bytes) -> str:
    url = f"http://file-{new_id()}.invalid/{quote(path.rpartition('/')[2])}"
    kind = guess_type(path)[0] or "text/plain"
    kind += "; charset=utf-8" if kind.startswith("text/") else ""
    await page.route(
        lambda asked: asked == url,
        lambda route: route.fulfill(body=file, content_type=kind),
        times=1,
    )
    return url


async def _close(page: Page) -> None:
    with anyio.move_on_after(ELEMENT_S, shield=True), suppress(Error):
        await page.close()


def _told(error: Error) -> str:
    """The first line, without the name of Playwright's method."""
    line = re.sub(r"^\w+\.\w+: ", "", error.message.partition("\n")[0])[:300]
    if isinstance(error, TimedOut):
        if error.message.startswith("Locator"):
            return "The element is hidden, covered or disabled, or has no such option."
        return "The page did not load in time."
    if "ERR_SOCKS" in line:  # The guard's note says why.
        return "The page could not be reached."
    return f"The browser says: {line}"
