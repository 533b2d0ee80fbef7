"""A page as text: its accessibility tree, in which an element keeps its ref while it lasts."""

import json
import re
from contextlib import suppress

import anyio
from playwright.async_api import Error, Frame, JSHandle, Page

from botledger.adapters.browser.notes import Notes
from botledger.application.ports.tool import ToolError

MAX_ELEMENTS = 20_000
MAX_PAGE_CHARS = 2_000_000
FRAME_S = 1.0

# An animation hides it without changing the document.
_HIDE = "frame => frame.animate({visibility: ['hidden', 'hidden']}, {fill: 'both'})"
_IS_HUGE = """([elements, chars]) => document.getElementsByTagName("*").length > elements
    || (document.body?.innerText.length ?? 0) > chars"""
_TEXT = "chars => document.documentElement.innerText.slice(0, chars)"
_ELEMENT = r"""^ *- '?(\w+)(?: ("(?:[^"\\]|\\.)*"|/.*?/))?(?: \[[^\]]*\])*? \[ref={}\]"""
_ELEMENT += r"""(?: \[[^\]]*\])*'?(?:: (.*)|:)?$"""


async def take(page: Page, notes: Notes) -> str:
    if await _evaluate(page, _IS_HUGE, [MAX_ELEMENTS, MAX_PAGE_CHARS]):
        notes.add("The page is huge: only its first text is given, with no refs.")
        return str(await _evaluate(page, _TEXT, MAX_PAGE_CHARS))[:MAX_PAGE_CHARS]
    hidden: list[JSHandle] = []
    try:
        async with anyio.create_task_group() as frames:
            for frame in page.frames[1:]:
                frames.start_soon(_hide_if_silent, frame, hidden)
        if hidden:
            notes.add(f"Frames that have not loaded are left out: {len(hidden)}.")
        return (await page.aria_snapshot(mode="ai", timeout=0))[:MAX_PAGE_CHARS]
    finally:
        for hiding in hidden:
            with suppress(Error), anyio.move_on_after(FRAME_S, shield=True):
                await hiding.evaluate("animation => animation.cancel()")


async def _hide_if_silent(frame: Frame, hidden: list[JSHandle]) -> None:
    """Playwright waits for every visible frame, even a lazy one that nothing will ever load."""
    with suppress(Error), anyio.move_on_after(FRAME_S):
        await frame.evaluate("0")
        return
    with suppress(Error), anyio.move_on_after(FRAME_S):
        hidden.append(await (await frame.frame_element()).evaluate_handle(_HIDE))


def check_label(snapshot: str, ref: str, label: str) -> None:
    found = re.search(_ELEMENT.format(re.escape(ref)), snapshot, re.M)
    if not found:
        raise ToolError(f"The page has no element {ref} now. Read it again.")
    role, name, text = found.groups()
    if name:
        name = name.replace("''", "'") if found[0].lstrip().startswith("- '") else name
        shown = json.loads(name) if name.startswith('"') else name
    else:  # A field's text is its value, which says nothing of what it is.
        shown = text.strip('"') if text and not role.endswith("box") else role
    if label.casefold().split() != shown.casefold().split():
        raise ToolError(f"The label of {ref} is {shown!r:.1000}, not {label!r:.200}.")


async def _evaluate(page: Page, script: str, argument: object) -> object:
    """A page that redirects itself takes the script down with it."""
    for _ in range(4):
        try:
            return await page.evaluate(script, argument)
        except Error as error:
            if "context was destroyed" not in error.message:
                raise
    return await page.evaluate(script, argument)
