"""Real Chromium, which can reach only the servers that a test starts."""

import shutil

import anyio
import pytest

from botledger import ToolContext
from botledger.adapters.browser import Browsers
from botledger.adapters.browser.tools import browser_tools
from botledger.adapters.documents import ChildConverter
from botledger.adapters.library.folder import FolderStore
from botledger.application.files.library import Library
from botledger.application.settings import BrowserSettings
from tests.support.cli import cli, server
from tests.support.outside import missing
from tests.support.web import Names, Site

__all__ = ["cli", "server"]


@pytest.fixture(scope="module", autouse=True)
def names():
    if not any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        missing("Chromium is not installed.")
    with pytest.MonkeyPatch.context() as patch:
        yield Names(patch.setattr)


@pytest.fixture(scope="module")
def site():
    with Site() as running:
        yield running


class Driver:
    """Calls the tools as one Bot would, each call from a new event loop."""

    def __init__(self, folder, hosts, **settings):
        self.home, self.hosts = folder / "home", hosts
        self.work = folder / "work"
        self.work.mkdir(exist_ok=True)
        self.browsers = Browsers(self.home, BrowserSettings(**settings))
        self.library = Library(FolderStore(self.home / "libraries"), ChildConverter())
        self.tools = {t.spec.name: t for t in browser_tools(self.browsers, self.library, self.home)}

    def __call__(self, verb, **arguments):
        return anyio.run(self.run, verb, arguments)

    async def run(self, verb, arguments):
        tool = self.tools[f"browser_{verb}"]
        context = ToolContext("ann", "task", (str(self.work),), self.hosts)
        tool.check(arguments, context)
        return await tool.run(arguments, context)

    def close_pages(self):
        for line in self("list").splitlines():
            if line.startswith("p"):
                self("close", page=line.split()[0])


@pytest.fixture(scope="module")
def shared(tmp_path_factory, site, names):
    driver = Driver(tmp_path_factory.mktemp("browser"), (site.host, "granted.test"))
    yield driver
    anyio.run(driver.browsers.aclose)


@pytest.fixture
def browser(shared):
    yield shared
    shared.close_pages()


@pytest.fixture
def new_browser(tmp_path, site):
    made = []

    def make(**settings):
        made.append(Driver(tmp_path, (site.host,), **settings))
        return made[-1]

    yield make
    for driver in made:
        anyio.run(driver.browsers.aclose)
