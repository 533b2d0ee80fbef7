"""Exports as files: writing, reading, replaying, explaining and importing them."""

import json
import re
import threading
from codecs import BOM_UTF8
from datetime import UTC, datetime
from decimal import Decimal, localcontext
from pathlib import Path

import pytest

import botledger
from botledger import BadInput, NotFound, StoreError, WrongState, audit
from botledger.adapters.eventlog.tables import Tables
from botledger.application.audit import jsonl
from botledger.testing import ScriptedProvider
from tests.support.audit import first, saved, sql
from tests.support.ledgers import parts
from tests.support.postgres import postgres, postgres_url  # noqa: F401

MANUAL = Path(__file__).parents[3] / "docs" / "audit.md"


def ledger_in(home, provider=None, store=None):
    given = parts(provider or ScriptedProvider())
    given["settings"] |= {"store": store} if store else {}
    return botledger.open_sync(home, **given)


def live(ledger):
    spend, page = ledger.spend(), ledger.tasks(limit=1000)
    states = [(task.id, task.state) for task in page.tasks]
    return spend.total_usd, spend.held_usd, spend.unknown_calls, page.total, states


def figures(found):
    states = [(task.id, task.state) for task in found.tasks]
    return found.total_usd, found.held_usd, found.unknown_calls, found.total, states


def test_replay_equals_live_state_in_any_decimal_context(home, made):
    with ledger_in(home) as ledger, localcontext(prec=1):
        assert figures(audit.replay(made / "export.jsonl")) == live(ledger)
        assert figures(ledger.audit.replay()) == live(ledger)
        totals = ledger.audit.replay(tasks=False)
        assert (totals.total_usd, totals.total, totals.tasks) == (*live(ledger)[::3], None)


def test_replay_as_of_a_time_stops_there_but_verifies_to_the_end(made, lines, tmp_path):
    at = datetime(2030, 1, 15, 12, tzinfo=UTC)
    then = audit.replay(made / "export.jsonl", at=at)
    assert (then.total_usd, [task.state for task in then.tasks]) == (Decimal("0.01"), ["succeeded"])
    assert audit.replay(made / "export.jsonl", at=at.replace(hour=11)).events == 0
    with pytest.raises(BadInput, match="cut off"):
        audit.replay(saved(tmp_path, lines[:-1]), at=at)
    with pytest.raises(BadInput, match="zone"):
        audit.replay(made / "export.jsonl", at=at.replace(tzinfo=None))


def test_the_manuals_verifier_needs_nothing_of_ours(made, lines, tmp_path):
    code = re.search(r"```python\n(import hashlib.*?)```", MANUAL.read_text("utf-8"), re.S)[1]
    assert len([line for line in code.splitlines() if line]) <= 20
    exec(code, names := {})
    assert names["verify"](made / "export.jsonl") == json.loads(lines[-1])["checkpoint"]
    edited = [line.replace(b'"cost_usd":"0.01"', b'"cost_usd":"0"') for line in lines]
    for bad in (edited, lines[:-1], lines[:-2] + lines[-1:], [*lines, lines[-1]]):
        with pytest.raises(AssertionError):
            names["verify"](saved(tmp_path, bad))


def test_an_export_that_passed_through_windows_reads_the_same(made, lines, tmp_path):
    path = saved(tmp_path, [BOM_UTF8 + lines[0], *lines[1:], b"  "], end=b"\r\n\r\n")
    assert audit.verify(path)
    assert audit.replay(path) == audit.replay(made / "export.jsonl")
    assert "CR alone" in audit.verify(saved(tmp_path, lines, end=b"\r")).problem
    path.write_bytes(b"\n".join(lines).decode().encode("utf-16"))
    assert "UTF-16" in audit.verify(path).problem


def test_what_is_not_a_whole_export_gets_a_reason(home, lines, tmp_path, monkeypatch):
    assert "does not begin" in audit.verify(home / "ledger.db").problem
    newer = [lines[0].replace(b'"format":1', b'"format":2'), *lines[1:]]
    assert "newer botledger" in audit.verify(saved(tmp_path, newer)).problem
    deep = [*lines[:2], lines[2].replace(b'"event":', b'"event":' + b"[" * 100_000)]
    assert "Line 3 is not a whole record" in audit.verify(saved(tmp_path, deep)).problem
    with pytest.raises(BadInput, match="Cannot read"):
        audit.verify(tmp_path)
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 100)
    assert "Line 2 is over the limit" in audit.verify(saved(tmp_path, lines)).problem


def test_an_export_is_private_and_replaces_only_an_export(home, tmp_path):
    path = tmp_path / "out.jsonl"
    assert audit.export(path, home=home).texts
    assert b"Long prompt" in path.read_bytes()
    assert audit.export(path, home=home, text=False).texts == 0
    assert not re.search(b'Long prompt|On the invoice|"salt"', path.read_bytes())
    assert audit.verify(path)
    assert path.stat().st_mode & 0o777 == 0o600
    for other in (home / "ledger.db", home):
        with pytest.raises(BadInput, match="is not an export"):
            audit.export(other, home=home)
    with pytest.raises(BadInput, match="Cannot write"):
        audit.export(tmp_path / "no" / "folder", home=home)


def test_a_failed_export_leaves_the_earlier_one(home, lines, tmp_path):
    path = saved(tmp_path, lines)
    sql(home, "UPDATE botledger_texts SET body = x'31'")
    with pytest.raises(StoreError, match="does not match its digest"):
        audit.export(path, home=home)
    assert (path.read_bytes().splitlines(), list(tmp_path.glob(".*"))) == (lines, [])


def test_an_export_is_one_instant_while_others_write(home, tmp_path, monkeypatch):
    texts, exporter = Tables.texts, threading.current_thread()

    def write_first(self, *args):
        if threading.current_thread() is exporter:
            ledger.run("Came too late")
        return texts(self, *args)

    with ledger_in(home) as ledger:
        before = ledger.audit.checkpoint()
        monkeypatch.setattr(Tables, "texts", write_first)
        audit.export(tmp_path / "out", home=home)
        assert ledger.audit.checkpoint() != before
    assert audit.verify(tmp_path / "out").checkpoint == before
    assert b"Came too late" not in (tmp_path / "out").read_bytes()


def test_explain_gives_routes_people_and_rates_from_a_file_too(home, made):
    with ledger_in(home) as ledger:
        id, cut = ledger.find("first", tenant="acme").id, ledger.find("cut").id
        said = ledger.audit.explain(id)
        assert said == audit.explain(made / "export.jsonl", f"{id}@1")
        for fact in ("ann confirmed", "went to main", "cached was ruled out: its quality"):
            assert fact in str(said)
        assert "100 output tokens at $100.00 a million" in str(said)
        assert 'by bob as failed, at $0.03. Note: "On the invoice"' in str(
            ledger.audit.explain(cut)
        )
        turn = str(ledger.audit.explain(ledger.find("shed").id))
        for fact in ("ann gave the task to Bot boss", "Which colour?", 'bob accepted it: "Blue"'):
            assert fact in turn
        for task in ledger.tasks().tasks:
            assert ".v1" not in str(ledger.audit.explain(task.id))
        for wrong in (id[:-1], "", "0" * 24):
            with pytest.raises(NotFound):
                ledger.audit.explain(wrong)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_an_import_is_exact_and_spends_nothing_until_activated(
    made, lines, tmp_path, kind, request
):
    store = request.getfixturevalue("postgres_url") if kind == "postgres" else None
    path, new, provider = made / "export.jsonl", tmp_path / "new", ScriptedProvider()
    kept = audit.restore(path, home=new, store=store)
    with ledger_in(new, provider, store) as ledger:
        with ledger.worker() as worker:
            worker.idle()
        with pytest.raises(WrongState, match="audit activate"):
            ledger.run("Hello")
        assert (live(ledger), provider.calls) == (figures(audit.replay(path)), [])
        ledger.audit.export(tmp_path / "again")
        again = (tmp_path / "again").read_bytes().splitlines()
        assert [line for line in lines if line not in again] == lines[-1:]
        ledger.audit.activate()
        done = ledger.run("Hello")
        assert "succeeded" in str(ledger.audit.explain(done.id))
        ledger.audit.forget(done.id)
        assert ledger.show(done.id).answer is None
        assert ledger.audit.verify(checkpoint=kept)


def test_closing_leaves_the_whole_store_in_its_one_file(tmp_path):
    with ledger_in(tmp_path) as ledger:
        ledger.run("Hello")
    assert not (tmp_path / "ledger.db-wal").exists()


def test_an_import_without_text_verifies(home, tmp_path):
    audit.export(tmp_path / "out", home=home, text=False)
    audit.restore(tmp_path / "out", home=tmp_path / "new")
    assert audit.verify(home=tmp_path / "new")


def test_an_import_is_all_or_nothing(made, lines, tmp_path, monkeypatch):
    new = tmp_path / "new"
    position = first(map(json.loads, lines), "task.ended")["position"]
    with pytest.raises(BadInput, match=f"position {position}"):
        audit.restore(saved(tmp_path, lines[:position] + lines[position + 1 :]), home=new)
    assert not new.exists()
    with monkeypatch.context() as patched:
        patched.setattr(Tables, "put_texts", lambda self, _: self.query("No such statement"))
        with pytest.raises(StoreError):
            audit.restore(made / "export.jsonl", home=new)
    assert sql(new, "SELECT count(*) FROM botledger_events") == [(0,)]
    audit.restore(made / "export.jsonl", home=new)


def test_an_import_never_replaces_a_log(home, made, tmp_path):
    with pytest.raises(WrongState, match="already has a history"):
        audit.restore(made / "export.jsonl", home=home)
    ledger_in(tmp_path).close()
    with pytest.raises(WrongState, match=r"did no work.*remove .*ledger\.db"):
        audit.restore(made / "export.jsonl", home=tmp_path)
    (tmp_path / "ledger.db").unlink()
    audit.restore(made / "export.jsonl", home=tmp_path)
