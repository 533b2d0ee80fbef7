"""Effort and trimming over one long turn, as a provider sees them on the wire."""

import re
from itertools import groupby

import pytest

import botledger
from tests.support.standin import Says

pytestmark = pytest.mark.anyio

TASK = "Please go through the notes that I left, and tell me which of them matter the most."
LOG = "".join(f"INFO job {n} finished\n" for n in range(800)) + "ERROR disk is full\n"
MISSING = 5, 12


def reader(request):
    """It reads twenty notes, of which two are missing, then the log, then what was cut of that."""
    step = len(request.results)
    if step < 20:
        return Says(calls=[("read_file", {"path": f"{step}.txt"})])
    if step == 20:
        return Says(calls=[("nightly_log", {})])
    if step == 21:
        mark = re.search(r"recall_output\((\d+), (\d+), (\d+)\)", request.results[-1].text)
        id, start, end = map(int, mark.groups())
        return Says(calls=[("recall_output", {"id": id, "start": start, "end": end})])
    return "Done."


def nightly_log() -> str:
    return LOG


async def test_effort_falls_and_rises_and_trimmed_output_is_recalled(server, tmp_path):
    (work := tmp_path / "work").mkdir()
    for n in set(range(20)) - set(MISSING):
        (work / f"{n}.txt").write_text(f"Note {n}")
    server.answer = reader
    route = {"provider": "openai-chat", "model": "m", "base_url": server.base_url()}
    route |= {"price": {"input": 3, "output": 15}, "efforts": ["low", "high", "max"]}
    tools = [botledger.tool(nightly_log, writes=False)]
    settings = {"routes": {"m": route}}
    async with botledger.open(tmp_path / "home", settings=settings, tools=tools) as ledger:
        await ledger.bots.create("b", route="m", tools=["read_file", "nightly_log"], folders=[work])
        result = await ledger.bots.chat("b", TASK)
        accounts = (await ledger.savings()).accounts
    assert (result.text, result.cost_usd, server.rejections) == ("Done.", server.bill, [])

    sent = [request.body["reasoning_effort"] for request in server.requests]
    assert [level for level, _ in groupby(sent[:20])] == ["high", "low"] * 3
    assert [sent[n : n + 2] for n in MISSING] == [["low", "high"]] * 2

    shown, recalled = server.requests[-1].results[-2:]
    assert ("disk is full" in shown.text, "job 400 " in shown.text) == (True, False)
    assert "job 400 " in recalled.text
    assert (accounts["trim"].count, accounts["reread"].count) == (1, 1)
