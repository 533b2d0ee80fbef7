"""The manual's examples run, and its links lead somewhere."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import botledger
from botledger.adapters import settings
from tests.support.documents import pdf, workbook
from tests.support.standin import StandIn

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = (
    "README.md",
    "audit.md",
    "bots.md",
    "browser.md",
    "budget.md",
    "coding-clis.md",
    "documents.md",
    "effort.md",
    "evidence.md",
    "extending.md",
    "files.md",
    "groups.md",
    "library.md",
    "memory.md",
    "providers.md",
    "routing.md",
    "schedules.md",
    "tasks.md",
    "tools.md",
    "trimming.md",
)
"""The other pages have no Python, or need a coding CLI, an MCP server or a paired computer."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)


def anchors(page):
    """Of its headings, as GitHub spells them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml")], ids=lambda p: p.name)
def test_example_settings_are_accepted(page):
    for block in blocks(page, "toml"):
        settings.parse(block, page)


@pytest.mark.anyio
@pytest.mark.parametrize("page", [p for p in PAGES if p.name in RUN], ids=lambda p: p.name)
async def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("BOTLEDGER_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "costs.xlsx").write_bytes(workbook(Costs=[["Tea", 3]]))
    (tmp_path / "contract.pdf").write_bytes(pdf("The notice period is a month."))
    with StandIn() as server:
        (tmp_path / "botledger.toml").write_text(
            f'[routes.flash]\nprovider = "openai-chat"\nmodel = "m"\nbase_url = "{server.url}/v1"\n'
            "price = { input = 1, output = 5 }\n"
        )
        async with botledger.open() as ledger:
            names = {"botledger": botledger}
            for block in blocks(page, "python"):
                code = compile(block, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
                names["ledger"] = ledger
                if inspect.iscoroutine(running := eval(code, names)):
                    await running


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []
