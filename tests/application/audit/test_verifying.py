"""Tampering shows, and an honest log passes."""

import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import botledger
from botledger import BadInput, StoreError, audit
from botledger.application.log import chain
from botledger.testing import FakeClock, ScriptedProvider
from tests.support.audit import first, forged, saved, sql
from tests.support.ledgers import costing, parts

EVENTS = "botledger_events"


def ledger_in(home, **rest):
    return botledger.open_sync(home, **parts(ScriptedProvider(otherwise=costing("0.1")), **rest))


def test_a_store_and_its_export_pass_with_one_checkpoint(home, made):
    found = audit.verify(home=home)
    assert found
    assert found == audit.verify(made / "export.jsonl")
    assert found.checkpoint == audit.checkpoint(home=home)


@pytest.mark.parametrize(
    "tampering",
    [
        [f"UPDATE {EVENTS} SET state = CAST(state || ' ' AS BLOB) WHERE rowid IN (20, 30)"],
        [f"UPDATE {EVENTS} SET topic = 'task.requeued.v1' WHERE rowid = 20"],
        [f"UPDATE {EVENTS} SET originator_version = -1 WHERE rowid = 20"],
        [f"UPDATE {EVENTS} SET originator_id = x'00' WHERE rowid = 20"],
        [f"UPDATE {EVENTS} SET state = 'text' WHERE rowid = 20"],
        [f"DELETE FROM {EVENTS} WHERE rowid = 20"],
        [f"DELETE FROM {EVENTS} WHERE rowid >= 20"],
        [
            f"UPDATE {EVENTS} SET rowid = {new} WHERE rowid = {old}"
            for old, new in ((20, 999), (21, 20), (999, 21))
        ],
    ],
)
def test_tampering_with_a_store_names_the_first_bad_position(home, tampering):
    sql(home, *tampering)
    before = (home / "ledger.db").read_bytes()
    found = audit.verify(home=home)
    assert (found.ok, found.position) == (False, 20)
    with pytest.raises(StoreError, match="position 20"):
        audit.replay(home=home)
    with pytest.raises(StoreError, match="position 20"):
        audit.export(home / "out", home=home)
    assert (home / "ledger.db").read_bytes() == before
    assert [path.name for path in home.iterdir()] == ["ledger.db"]


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE botledger_texts SET body = CAST('\"x\"' AS BLOB)",
        "UPDATE botledger_texts SET body = 'x'",
        "DELETE FROM botledger_texts",
    ],
)
@pytest.mark.parametrize(
    ("name", "field"),
    [("task.created", "request"), ("conversation.said", "message"), ("card.answered", "text")],
)
def test_an_edited_or_removed_text_names_its_record(home, lines, tampering, name, field):
    record = first(map(json.loads, lines), name)
    sql(home, f"{tampering} WHERE digest = '{record['event'][field]}'")
    assert audit.verify(home=home).position == record["position"]


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE botledger_rows SET value = CAST('{}' AS BLOB) WHERE key = 'tally/all/global'",
        "DELETE FROM botledger_rows WHERE key LIKE 'key/%'",
        "INSERT INTO botledger_rows VALUES ('key/extra', CAST('\"x\"' AS BLOB))",
    ],
)
def test_views_that_differ_from_the_log_fail_until_they_are_rebuilt(home, tampering):
    sql(home, tampering)
    with ledger_in(home) as ledger:
        assert "audit rebuild" in ledger.audit.verify().problem
        ledger.audit.rebuild()
        assert ledger.audit.verify()


def test_rebuilding_does_not_wipe_the_evidence_of_a_cut(home):
    sql(home, f"DELETE FROM {EVENTS} WHERE rowid = (SELECT max(rowid) FROM {EVENTS})")
    with ledger_in(home) as ledger, pytest.raises(StoreError, match="cut off"):
        ledger.audit.rebuild()


def test_only_a_checkpoint_shows_a_store_that_was_rolled_back(home, tmp_path):
    old = shutil.copytree(home, tmp_path / "old")
    with ledger_in(home) as ledger:
        ledger.run("One")
        kept = ledger.audit.checkpoint()
        ledger.run("Two")
        assert ledger.audit.verify(checkpoint=f" {str(kept).upper()}\r\n")
    assert audit.verify(home=old)
    assert "ends before" in audit.verify(home=old, checkpoint=kept).problem
    with ledger_in(old) as ledger:
        ledger.run("Another")
        assert ledger.audit.verify(checkpoint=kept).position == kept.position


def test_what_is_no_checkpoint_or_no_ledger_is_bad_input(home, tmp_path):
    with pytest.raises(BadInput, match="64 hex digits"):
        audit.verify(home=home, checkpoint="")
    with pytest.raises(BadInput, match="has no ledger"):
        audit.verify(home=tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_long_streams_and_a_change_of_zone_pass(tmp_path):
    clock = FakeClock()
    with ledger_in(tmp_path, clock=clock) as ledger:
        for number in range(110):
            ledger.set_limits(daily_usd=number + 1)
        for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago", "UTC"):
            ledger.run("Hello", timeout=30)
            ledger.set_limits(timezone=zone)
            clock.advance(13 * 3600)
        assert ledger.audit.verify()


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_any_line_removed_added_edited_or_moved_fails(lines, tmp_path, data):
    changed, places = list(lines), st.integers(0, len(lines) - 1)
    at, to = data.draw(places | st.integers(len(lines) - 30, len(lines) - 1)), data.draw(places)
    match data.draw(st.sampled_from(["remove", "add", "edit", "move", "cut"])):
        case "remove":
            del changed[at]
        case "add":
            changed.insert(at + 1, lines[to])
        case "edit":
            line = bytearray(lines[at])
            line[data.draw(st.integers(0, len(line) - 1))] ^= data.draw(st.integers(1, 255))
            changed[at] = bytes(line)
        case "move":
            changed.insert(to, changed.pop(at))
        case "cut":
            del changed[at:]
    assert audit.verify(saved(tmp_path, changed)).ok == (changed == lines)


def test_a_missing_line_is_named_by_its_position(lines, tmp_path):
    assert audit.verify(saved(tmp_path, lines[:20] + lines[21:])).position == 20
    assert audit.verify(saved(tmp_path, lines[:20])).position == 20


def setting(name, **fields):
    return lambda parsed: first(parsed, name)["event"].update(fields)


def dropping(*names):
    return lambda parsed: [parsed.remove(first(parsed, name)) for name in names]


def cheaper(parsed):
    first(parsed, "attempt.ended")["event"]["bill"]["cost_usd"] = "0.001"
    first(parsed, "reservation.settled")["event"]["cost_usd"] = "0.001"


def limiting(scope, period, usd):
    def change(parsed):
        sets = (line for line in parsed if line.get("name") == "budget.limit-set.v1")
        found = next(line for line in sets if line["stream"] == f"{scope}/budget")
        found["event"].update(period=period, limit_usd=usd)

    return change


def inactive(parsed):
    for line in parsed:
        if line.get("stream") == "ledger/book" and line["version"] > 1:
            line["version"] += 1
    parsed.insert(2, first(parsed, "book.restored") | {"version": 2})


def reworded(parsed):
    text = next(line for line in parsed if "text" in line and "owner" in line)
    text.update(
        text="Other words", digest=chain.digest(bytes.fromhex(text["salt"]), b'"Other words"')
    )


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (setting("reservation.settled", cost_usd="0.001"), "its hold is $0.001"),
        (cheaper, "its own figures give $0.01"),
        (dropping("reservation.settled"), "its hold is not settled"),
        (dropping("reservation.held"), "has no open hold"),
        (
            dropping("attempt.started", "attempt.ended", "reservation.settled"),
            "without its Attempt",
        ),
        (dropping("task.attempted"), "out of turn"),
        (dropping("book.opened"), "first record"),
        (setting("attempt.started", hold_usd="0.01"), "not that of its hold"),
        (setting("reservation.held", scopes=["global"]), "scopes"),
        (setting("reservation.held", day="2030-01-14"), "another day"),
        (setting("reservation.held", hold_usd=None), "not counted"),
        (setting("reservation.held", hold_usd="1e999999999999"), "not an amount"),
        (setting("reservation.settled", cost_usd="-1"), "not an amount"),
        (setting("reservation.settled", cost_usd="NaN"), "not an amount"),
        (setting("reservation.settled", cost_usd=[]), "damaged"),
        (setting("budget.timezone-set", timezone="Mars"), "time zone"),
        (limiting("global", "daily", "0.109"), "over its daily limit"),
        (limiting("global", "monthly", "0.109"), "over its monthly limit"),
        (limiting("tenant:*", "daily", "0.09"), "'tenant:acme' to $0.10"),
        (limiting("global", "task", "1"), "not counted against the task limit"),
        (inactive, "not yet activated"),
        (reworded, "never forgotten"),
    ],
)
def test_a_forger_who_remakes_the_chain_is_caught_by_the_figures(lines, tmp_path, change, problem):
    assert problem in audit.verify(saved(tmp_path, forged(lines, change))).problem


def test_a_forgery_that_adds_up_is_caught_only_by_a_checkpoint(lines, tmp_path, home):
    path = saved(tmp_path, forged(lines, setting("plan.confirmed", actor="mallory")))
    assert audit.verify(path)
    assert not audit.verify(path, checkpoint=audit.checkpoint(home=home))
