"""Every version reads the stored logs of earlier formats, to the same figures."""

import shutil
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

import botledger
from botledger import StoreError, audit
from botledger.application.log import codec
from tests.fixtures.make import make
from tests.support.audit import first, forged, saved

STORED = Path(__file__).parents[2] / "fixtures" / "format1"
STATES = {"succeeded": 11, "failed": 2, "cancelled": 2, "unknown": 1, "queued": 1}
FIGURES = Decimal("0.42"), Decimal("0.10"), STATES


def figures(money, tasks):
    return money.total_usd, money.held_usd, Counter(task.state for task in tasks)


def test_the_export_of_format_1_verifies_replays_and_imports(tmp_path):
    found = audit.replay(STORED / "export.jsonl")
    assert figures(found, found.tasks) == FIGURES
    audit.restore(STORED / "export.jsonl", home=tmp_path)
    assert audit.verify(home=tmp_path)


def test_the_store_of_format_1_opens_and_verifies(tmp_path):
    shutil.copy(STORED / "ledger.db", tmp_path)
    with botledger.open_sync(tmp_path, settings={}) as ledger:
        assert figures(ledger.spend(), ledger.tasks().tasks) == FIGURES
        assert ledger.find("first", tenant="acme").text == "ok"
        ledger.audit.rebuild()  # Views are not part of the format.
        assert figures(ledger.spend(), ledger.tasks().tasks) == FIGURES
        assert ledger.audit.verify(checkpoint=audit.verify(STORED / "export.jsonl").checkpoint)


def test_the_fixture_is_made_the_same_each_time(made, tmp_path):
    make(tmp_path)
    assert (tmp_path / "export.jsonl").read_bytes() == (made / "export.jsonl").read_bytes()


def test_an_old_event_is_read_through_its_upcasters_and_never_rewritten(
    lines, made, tmp_path, monkeypatch
):
    def in_cents(parsed):
        first(parsed, "reservation.settled").update(name="paid.v1", event={"cents": 1})

    path = saved(tmp_path, forged(lines, in_cents))
    assert "Upgrade botledger" in audit.verify(path).problem
    steps = {
        "paid.v1": ("paid.v2", lambda old: {"mills": old["cents"] * 10}),
        "paid.v2": ("reservation.settled.v1", lambda old: {"cost_usd": f"{old['mills']}e-3"}),
    }
    monkeypatch.setattr(codec, "UPCASTERS", steps)
    assert audit.replay(path).total_usd == FIGURES[0]
    audit.restore(path, home=tmp_path / "new")
    audit.export(path, home=tmp_path / "new")
    assert b'"event":{"cents":1}' in path.read_bytes()
    with pytest.raises(StoreError, match="damaged"):
        codec.decode_event("paid.v1", b"{")
