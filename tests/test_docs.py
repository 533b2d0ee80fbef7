"""The manual's examples run, and its links lead somewhere."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import botledger
from botledger.adapters import settings
from tests.support.standin import StandIn

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN = (
    "bots.md",
    "groups.md",
    "effort.md",
    "memory.md",
    "extending.md",
    "schedules.md",
    "README.md",
    "library.md",
    "budget.md",
    "tasks.md",
    "tools.md",
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.anyio
@pytest.mark.parametrize("page", [p for p in PAGES if p.name in RUN], ids=lambda p: p.name)
async def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("BOTLEDGER_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "toml"):
        settings.parse(block, page)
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
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
