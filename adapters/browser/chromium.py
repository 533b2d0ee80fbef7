"""Starting Chromium on a profile, behind a guard, and making sure that it ends."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from playwright.async_api import BrowserContext, Error, Playwright, async_playwright

from botledger.adapters.processes import environment
from botledger.adapters.processes.tree import Tree
from botledger.application.ids import new_id
from botledger.application.ports.tool import ToolError
from botledger.application.settings import BrowserSettings

START_S = 30.0
CLOSE_S = 5.0

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_NOWHERE = "https://off.invalid/"
_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Those leave three services on, of which autofill tells Google of every form that is seen.
    f"--autofill-server-url={_NOWHERE}",
    f"--gaia-url={_NOWHERE}",
    f"--component-updater=url-source={_NOWHERE}",
)
_ONLY_BY_PROXY = (
    "--proxy-bypass-list=<-loopback>",  # Or loopback and link-local addresses go around it.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # WebRTC's UDP. Chromium's headless shell reads the first, and the whole browser the second.
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_BOUNDS = ("--disk-cache-size=67108864",)


@asynccontextmanager
async def running(
    folder: Path, proxy_port: int, settings: BrowserSettings
) -> AsyncIterator[tuple[BrowserContext, Tree]]:
    """If this process is killed, Playwright's driver sees its input close, and ends Chromium."""
    mark = f"BOTLEDGER_TREE_{new_id()}"
    tree, context = Tree(mark, 0, os.getpid()), None
    playwright = await async_playwright().start()
    try:
        context = await _launch(playwright, folder, proxy_port, settings, mark)
        tree = Tree(mark, await _process_id(context), os.getpid())
        yield context, tree
    finally:
        with anyio.move_on_after(CLOSE_S, shield=True), suppress(Exception):
            if context:
                await context.close()  # This is what saves the newest cookies.
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(tree.end, 1.0)
        with anyio.move_on_after(CLOSE_S, shield=True):
            await playwright.stop()


async def _launch(
    playwright: Playwright, folder: Path, port: int, settings: BrowserSettings, mark: str
) -> BrowserContext:
    program = _program(settings, playwright)
    try:
        return await playwright.chromium.launch_persistent_context(
            folder,
            executable_path=program,
            args=[*_QUIET, f"--proxy-server=socks5://127.0.0.1:{port}", *_ONLY_BY_PROXY, *_BOUNDS],
            env={**environment("LD_LIBRARY_PATH"), mark: "1"},
            # Playwright's default is no sandbox. Chromium has none for root.
            chromium_sandbox=settings.sandbox and os.geteuid() != 0,
            accept_downloads=False,
            handle_sigint=False,  # Ctrl-C stops a turn, and the chat goes on.
            timeout=1000 * START_S,
        )
    except Error as error:
        if settings.sandbox and os.geteuid() != 0 and "sandboxing failed" in error.message.lower():
            raise ToolError(
                "Chromium has no usable sandbox here. Allow it user namespaces, or set "
                "browser.sandbox = false."
            ) from None
        why = error.message.partition("\n")[0].partition(": ")[2]
        raise ToolError(f"{program} did not start: {why}. Check browser.command.") from None


def _program(settings: BrowserSettings, playwright: Playwright) -> str:
    if settings.command:
        names: tuple[str, ...] = (os.path.expanduser(settings.command),)  # noqa: PTH111
    else:
        names = (*_NAMES, playwright.chromium.executable_path)
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise ToolError(
        f"{settings.command or 'Chromium'} was not found. Install your system's chromium, run "
        "`playwright install chromium`, or set browser.command to its path."
    )


async def _process_id(context: BrowserContext) -> int:
    assert context.browser
    devtools = await context.browser.new_browser_cdp_session()
    processes = (await devtools.send("SystemInfo.getProcessInfo"))["processInfo"]
    return next(int(each["id"]) for each in processes if each["type"] == "browser")
