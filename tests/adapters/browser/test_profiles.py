"""Browsers through the ledger: whose cookies are whose, approval, and what is left afterwards."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

import botledger
from botledger import ToolError
from botledger.adapters.browser import profiles, session
from botledger.testing import ScriptedProvider
from tests.support.bots import calls, results
from tests.support.ledgers import opened, parts
from tests.support.web import element, page_of

TOOLS = ["browser_open", "browser_click"]


@pytest.fixture(autouse=True)
def _cookies(site):
    site.pages["/in"] = (200, {"Set-Cookie": "who=ann; Max-Age=600"}, "Welcome")
    site.pages["/who"] = lambda request: f"Cookie {request.headers['Cookie']}"


def processes_in(home):
    listed = subprocess.run(["ps", "-Awwo", "args"], capture_output=True, text=True).stdout
    return [line for line in listed.splitlines() if f"--user-data-dir={home}" in line]


async def visit_what_is_said(call):
    last = call.messages[-1]
    return last.text if last.role == "tool" else calls(("browser_open", {"url": last.text}))


def test_cookies_outlast_the_ledger_and_belong_to_one_bot_and_tenant(tmp_path, site):
    def ledger_here():
        return botledger.open_sync(
            tmp_path, **parts(ScriptedProvider(otherwise=visit_what_is_said))
        )

    def visit(bot, path, tenant="acme"):
        return ledger.bots.chat(bot, site.url + path, tenant=tenant).text

    with ledger_here() as ledger:
        for bot in ("ann", "bob"):
            grants = {"tools": TOOLS, "trusted": TOOLS, "hosts": [site.host], "trim": False}
            ledger.bots.create(bot, route="main", **grants)
        assert not (tmp_path / "browser").exists()
        visit("ann", "/in")
        assert "Cookie None" in visit("bob", "/who")
        assert "Cookie None" in visit("ann", "/who", tenant="rival")
        assert processes_in(tmp_path)
    assert not processes_in(tmp_path)
    with ledger_here() as ledger:
        assert "Cookie who=ann" in visit("ann", "/who")
        assert len(list(tmp_path.rglob("Cookies"))) == 3
        ledger.audit.forget(tenant="acme")
        assert len(list(tmp_path.rglob("Cookies"))) == 1
        ledger.browser.reset("ann", tenant="rival")
        assert not list(tmp_path.rglob("Cookies"))


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_opening_and_clicking_wait_for_approval_and_are_attempts(tmp_path, site):
    async def click(call):
        return calls(("browser_click", element(results(call)[-1].text, "Buy")))

    site.pages["/shop"] = "<a href=/bought>Buy</a>"
    provider = ScriptedProvider(calls(("browser_open", {"url": f"{site.url}/shop"})), click, "Done")
    async with opened(tmp_path, provider) as ledger:
        await ledger.bots.create("ann", route="main", tools=TOOLS, hosts=[site.url])
        result = await ledger.bots.chat("ann", "Buy it")
        for path in ("/shop", "/bought"):
            assert (result.state, path in site.requests) == ("waiting", False)
            [card] = await ledger.bots.cards()
            result = await ledger.bots.resume(await ledger.bots.approve(card.id))
            assert path in site.requests
        assert (result.text, len(result.writes)) == ("Done", 2)
        assert (await ledger.audit.verify()).ok
    assert not processes_in(tmp_path)


def test_a_tenants_screenshots_are_forgotten_with_it(tmp_path, site):
    async def shoot(call):
        return calls(("browser_screenshot", {"page": page_of(results(call)[-1].text)}))

    turn = calls(("browser_open", {"url": f"{site.url}/in"})), shoot, "Saved"
    with botledger.open_sync(tmp_path, **parts(ScriptedProvider(*turn, *turn))) as ledger:
        grants = {"tools": [*TOOLS, "browser_screenshot"], "trusted": TOOLS, "hosts": [site.host]}
        for bot in ("ann", "idle"):
            ledger.bots.create(bot, route="main", **grants)
        ledger.bots.chat("ann", "Look", tenant="rival")
        (kept,) = tmp_path.glob("libraries/**/*.png")
        ledger.bots.chat("ann", "Look", tenant="acme")
        assert len(list(tmp_path.glob("libraries/**/*.png"))) == 2
        ledger.audit.forget(tenant="acme")
    assert list(tmp_path.glob("libraries/**/*.png")) == [kept]


def test_a_profile_in_use_is_waited_for_and_handed_over_once_idle(new_browser, site, monkeypatch):
    first, second = new_browser(), new_browser()
    first("open", url=f"{site.url}/in")
    with monkeypatch.context() as patch:
        patch.setattr(profiles, "WAIT_S", 0.2)
        with pytest.raises(ToolError, match="Another process is using ann's browser"):
            second("list")
    monkeypatch.setattr(session, "GIVE_WAY_S", 0)
    assert "Cookie who=ann" in second("open", url=f"{site.url}/who")


HOST = """
import sys, anyio, pathlib
from botledger import ToolContext
from botledger.adapters.browser import Browsers
from botledger.application.settings import BrowserSettings
from tests.support.web import Names

Names()
browsers = Browsers(pathlib.Path(sys.argv[1]), BrowserSettings())
print(anyio.run(browsers.use, ToolContext("ann", "t", ()), lambda p: p.listing()), flush=True)
input()
"""


def test_chromium_ends_when_its_host_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[3]}
    with subprocess.Popen([sys.executable, "-c", HOST, tmp_path], **pipes) as host:
        assert host.stdout.readline() == b"No page is open.\n"
        assert processes_in(tmp_path)
        host.kill()
    for _ in range(400):
        if not processes_in(tmp_path):
            return
        time.sleep(0.1)
    pytest.fail("Chromium outlived its host.")
