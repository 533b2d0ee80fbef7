import time

import anyio
import pytest

from botledger import ToolError
from botledger.adapters import browser as adapter
from botledger.adapters.browser import guard, pages, session
from tests.support.web import element, page_of, read_until

FORM = """<title>Order</title><form action=/sent>
<label>Name <input name=who></label>
<label>Size <select name=size><option>Small<option>Large</select></label>
<button>Send: it's "ready"</button></form><a href=/next>Next</a>"""


def show(browser, site, html, path="/page"):
    site.pages[path] = html
    return browser("open", url=site.url + path)


def test_a_form_is_filled_in_and_sent_by_refs_that_last(browser, site):
    site.pages["/sent"] = lambda request: f"<p>Got {request.path}"
    first = show(browser, site, FORM)
    assert "Title: Order" in first
    fields = field(first, "Name"), field(first, "Size")
    browser("type", **fields[0], text="Zoë")
    browser("type", **fields[1], text="Large")
    after = browser("click", **element(first, "Send") | {"label": 'Send: it\'s "ready"'})
    assert "Got /sent?who=Zo%C3%AB&size=Large" in after
    assert browser("list") == f"{page_of(first)} {site.url}/sent?who=Zo%C3%AB&size=Large"


def field(text, label):
    return element(text, f'box "{label}"') | {"label": label}


def test_enter_sends_a_field_and_a_link_leads_on(browser, site):
    site.pages |= {"/sent": FORM, "/next": "<h1>The end</h1>"}
    text = browser("type", **field(show(browser, site, FORM), "Name"), text="Al", submit=True)
    assert "/sent?who=Al" in text
    assert "The end" in browser("click", **element(text, "Next"))


def test_a_call_does_nothing_unless_its_page_and_label_are_what_it_says(browser, site):
    text = show(browser, site, "<button onclick=\"fetch('/deleted')\">Delete all</button>")
    button = element(text, "Delete all")
    elsewhere = button["page"].partition("@")[0] + "@harmless.test"
    for wrong, why in [
        ({"label": "Delete"}, "label of .* is 'Delete all'"),
        ({"page": elsewhere}, "Open now"),
        ({"ref": "e999"}, "no element"),
    ]:
        with pytest.raises(ToolError, match=why):
            browser("click", **button | wrong)
    assert "/deleted" not in site.requests


def test_a_dialog_is_dismissed_and_told_unless_the_click_confirms(browser, site):
    html = "<script>for (i = 0; i < 12; i++) alert(i)</script>"
    html += "<button onclick=\"document.title = confirm('Sure?')\">Go</button>"
    text = show(browser, site, html)
    assert text.count("was dismissed") == 8
    assert "Title: false" in browser("click", **element(text, "Go"))
    text = browser("click", **element(text, "Go"), confirm=True)
    assert "Title: true" in text
    assert "was accepted: Sure?" in text


def test_a_frame_that_never_loads_does_not_keep_the_page_from_being_read(
    browser, site, monkeypatch
):
    monkeypatch.setattr(pages, "SETTLE_S", 0.2)
    site.pages |= {"/never": lambda request: site.closing.wait() and "", "/inner": "<p>Inside"}
    html = "<p>Outside</p><iframe src=/inner></iframe><iframe src=/never></iframe>"
    html += "<iframe loading=lazy src=/lazy style='margin-top: 30000px'></iframe>"
    text = read_until(browser, show(browser, site, html), "Inside")
    assert all(part in text for part in ("Outside", "Inside", "are left out"))


def test_a_download_is_refused(browser, site):
    with pytest.raises(ToolError, match=r"(?i)download"):
        show(browser, site, (200, {"Content-Disposition": "attachment; filename=got.bin"}, "x"))
    assert not list(browser.home.rglob("got.bin"))


def test_a_screenshot_goes_to_the_library(browser, site):
    told = browser("screenshot", page=page_of(show(browser, site, FORM)))
    assert anyio.run(browser.library.get, "ann", told.split()[1]).startswith(b"\x89PNG")


def test_a_long_page_is_read_in_parts_and_a_huge_one_as_plain_text(browser, site):
    text = show(browser, site, "".join(f"<p>Row {n} {'word ' * 20}" for n in range(200)))
    assert "Row 199" not in text
    line = int(text.rpartition("start_line=")[2].split(".")[0])
    assert "Row 199" in browser("read", page=page_of(text), start_line=line)
    huge = show(browser, site, "<b>many </b>" * 25_000)
    assert "The page is huge" in huge
    assert len(huge) < 21_000


def test_pop_ups_cannot_pass_the_limit_of_pages(browser, site, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGES", 2)
    told = show(browser, site, "<script>for (i = 0; i < 3; i++) window.open()</script>")
    for _ in range(200):
        if "pop-up was closed" in (told := told + browser("list")):
            break
        time.sleep(0.02)
    assert "pop-up was closed" in told
    assert sum(line.startswith("p") for line in browser("list").splitlines()) == 2
    with pytest.raises(ToolError, match="Close one"):
        browser("open", url=site.url)


def test_loading_stops_at_the_limit_of_bytes(browser, site, monkeypatch):
    monkeypatch.setattr(guard, "MAX_BYTES", 2**20)
    assert "Loading was stopped" in show(browser, site, f"<p>Start<!--{'x' * 3_000_000}--><p>End")


def test_a_page_that_never_loads_or_never_answers_is_given_up(new_browser, site, monkeypatch):
    browser = new_browser(timeout_s=2)
    with pytest.raises(ToolError, match="did not load in time"):
        show(browser, site, lambda request: site.closing.wait() and "")
    monkeypatch.setattr(pages, "SETTLE_S", 0.1)
    with pytest.raises(ToolError, match="stopped answering"):
        show(browser, site, "<script>onload = () => { for (;;); }</script>")
    assert browser("list") == "No page is open."
    assert "Fine" in show(browser, site, "Fine")


def test_a_browser_that_takes_too_much_memory_is_closed(browser, site, monkeypatch):
    show(browser, site, "Small")
    monkeypatch.setattr(session, "MAX_MEMORY_BYTES", 2**20)
    time.sleep(3 * session.WATCH_S)
    monkeypatch.undo()
    assert browser("list").startswith("No page is open.\n[The browser was closed")


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_cancelled_call_leaves_no_page_and_the_browser_goes_on(browser, site, backend):
    site.pages[path := f"/never-{backend}"] = lambda request: site.closing.wait() and ""

    async def main():
        async with anyio.create_task_group() as group:
            group.start_soon(browser.run, "open", {"url": site.url + path})
            while path not in site.requests:
                await anyio.sleep(0.01)
            group.cancel_scope.cancel()
        return await browser.run("list", {})

    assert anyio.run(main, backend=backend) == "No page is open."


def test_a_missing_part_says_how_to_get_it(new_browser, monkeypatch):
    with pytest.raises(ToolError, match=r"no-such was not found.*browser\.command"):
        new_browser(command="no-such")("list")
    with pytest.raises(ToolError, match="did not start"):
        new_browser(command="false")("list")
    monkeypatch.setattr(adapter, "find_spec", lambda name: None)
    with pytest.raises(ToolError, match=r"pip install .*\[browser\]"):
        new_browser()("list")
