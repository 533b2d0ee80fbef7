"""Every address here is that of a server which the test started, on loopback."""

import socket

import pytest

from botledger import ToolError
from botledger.domain.bots import hosts
from tests.support.outside import missing
from tests.support.web import Site, page_of, read_until


@pytest.fixture
def secret():
    with Site() as running:
        running.pages["/"] = "Secret"
        yield running


def test_a_host_that_was_not_granted_is_refused_in_any_spelling(browser, secret, names):
    names.update({"inside.test": [["127.0.0.1"]], "localhost": [["127.0.0.1"]]})
    for host in ("127.0.0.1", "localhost", "inside.test", "2130706433", "[::ffff:127.0.0.1]"):
        with pytest.raises(ToolError, match="local or private"):
            browser("open", url=f"http://{host}:{secret.port}/")
    assert secret.connections == 0


def test_a_grant_is_for_the_name_and_not_for_its_address(browser, site, secret, names):
    names.update({"granted.test": [["127.0.0.1"]], "alias.test": [["127.0.0.1"]]})
    assert "Secret" in browser("open", url=f"http://GRANTED.test:{secret.port}/")
    with pytest.raises(ToolError, match=r"Refused alias\.test"):
        browser("open", url=f"http://alias.test:{site.port}/")


def test_a_redirect_is_judged_again(browser, site, secret):
    site.pages["/away"] = (302, {"Location": secret.url}, "")
    with pytest.raises(ToolError, match=f"Refused {secret.host}"):
        browser("open", url=f"{site.url}/away")
    assert secret.connections == 0


WAYS = """<iframe src="http://HOST/frame"></iframe><script>
const ended = (thing, ...events) => new Promise(done => events.forEach(e => thing[e] = done))
const image = Object.assign(new Image(), {src: "http://HOST/image"})
navigator.serviceWorker.register("/worker.js?HOST")
Promise.allSettled([
  ended(image, "onload", "onerror"),
  fetch("http://HOST/fetch", {mode: "no-cors"}),
  ended(new WebSocket("ws://HOST/socket"), "onerror"),
  ended(new BroadcastChannel("worker"), "onmessage"),
]).then(() => document.title = "All tried")</script>"""
WORKER = """fetch(`http://${location.search.slice(1)}/worker`, {mode: "no-cors"})
  .finally(() => new BroadcastChannel("worker").postMessage(1))"""


def test_a_page_has_no_way_around_the_guard(browser, site, secret):
    """The same page first shows that each way works, towards the host that was granted."""
    site.pages["/worker.js"] = (200, {"Content-Type": "text/javascript"}, WORKER)
    for target in (site, secret):
        site.pages["/ways"] = WAYS.replace("HOST", target.host)
        read_until(browser, browser("open", url=f"{site.url}/ways"), "All tried")
    assert {"/frame", "/image", "/fetch", "/socket", "/worker"} <= set(site.requests)
    assert secret.connections == 0


def test_webrtc_sends_nothing_around_the_guard(browser, site):
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.1", 0))
        site.pages["/call"] = f"""<script>
        const call = new RTCPeerConnection(
          {{iceServers: [{{urls: "stun:127.0.0.1:{stun.getsockname()[1]}"}}]}})
        call.onicegatheringstatechange = () => document.title = call.iceGatheringState
        call.createDataChannel("x"); call.setLocalDescription()</script>"""
        read_until(browser, browser("open", url=f"{site.url}/call"), "Title: complete")
        with pytest.raises(BlockingIOError):
            stun.recv(1, socket.MSG_DONTWAIT)


def test_a_name_cannot_change_its_address_after_the_check(browser, secret, names, monkeypatch):
    """A second loopback address plays the public one, with a server on the secret's own port."""
    try:
        outside = Site("127.0.0.2", secret.port)
    except OSError:
        missing("This system has only one loopback address.")
    monkeypatch.setattr(hosts, "is_public", lambda address: address == "127.0.0.2")
    names.update({"turns.test": [["127.0.0.2"], ["127.0.0.1"]]})
    names.update({"both.test": [["127.0.0.2", "127.0.0.1"]]})
    with outside:
        browser("open", url=f"http://127.0.0.2:{secret.port}/")  # Public needs no grant.
        for name in ("turns.test", "turns.test", "both.test"):
            try:
                assert "Not here" in browser("open", url=f"http://{name}:{secret.port}/")
            except ToolError as error:
                refused = str(error)
    assert "Refused both.test" in refused
    assert names.asked.count("turns.test") >= 2
    assert secret.connections == 0


def test_a_file_opens_only_from_a_granted_folder_and_leads_to_no_other(browser, site):
    (private := browser.work.parent / "private.txt").write_text("Secret")
    (browser.work / "beside.txt").write_text("Secret")
    (page := browser.work / "my page.html").write_text(
        f"<h1>Café</h1><iframe src='{private.as_uri()}'></iframe><iframe src=beside.txt></iframe>",
        "utf-8",
    )
    text = browser("open", url=page.as_uri())
    assert ("Café" in text, "Secret" in text) == (True, False)
    site.pages["/to-file"] = (302, {"Location": private.as_uri()}, "")
    for url, why in [
        (private.as_uri(), "outside your folders"),
        (f"view-source:{private.as_uri()}", "cannot be opened"),
        ("chrome://version", "cannot be opened"),
        (f"{site.url}/to-file", "UNSAFE_REDIRECT"),
    ]:
        with pytest.raises(ToolError, match=why):
            browser("open", url=url)


def test_revoking_a_host_ends_its_pages(browser, site, monkeypatch):
    browser("open", url=site.url)
    monkeypatch.setattr(browser, "hosts", ())
    assert browser("list") == "No page is open."
    with pytest.raises(ToolError, match="local or private"):
        browser("open", url=site.url)


def test_chromium_asks_for_no_host_of_its_own(browser, site, names):
    site.pages["/form"] = "<form><input name=email><input name=city><input type=password></form>"
    browser("screenshot", page=page_of(browser("open", url=f"{site.url}/form")))
    assert {name for name in names.asked if not name.endswith(".test")} <= {"localhost"}
