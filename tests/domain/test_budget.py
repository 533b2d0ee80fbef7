import pytest

from botledger.domain.budget import (
    BUDGET,
    LimitSet,
    TimezoneSet,
    check_scope,
    set_limit,
    set_timezone,
)
from botledger.domain.errors import BadInput
from botledger.domain.money import usd
from tests.support.history import history_of

given = history_of(BUDGET)


def daily(limit, source):
    return LimitSet("daily", None if limit is None else usd(limit), source, None)


def setting(history, event):
    return given(*history).when(set_limit, event.period, event.limit_usd, event.source, None)


@pytest.mark.parametrize("source", ["settings", "command"])
def test_an_unchanged_limit_writes_nothing(source):
    setting([daily(5, source)], daily("5.00", source)).then_nothing()


def test_opening_with_the_same_settings_does_not_undo_a_command():
    setting([daily(5, "settings"), daily(1, "command")], daily(5, "settings")).then_nothing()


def test_changed_settings_outrank_an_earlier_command():
    history, edit = [daily(5, "settings"), daily(1, "command")], daily(7, "settings")
    assert setting(history, edit).then(edit).limits == {"daily": 7}


@pytest.mark.parametrize("limit", [None, 0])
def test_no_limit_and_a_limit_of_zero_each_differ_from_saying_nothing(limit):
    said = daily(limit, "command")
    assert setting([], said).then(said).limits == {"daily": limit}


def test_the_time_zone_follows_the_same_rules():
    tokyo, paris = (
        TimezoneSet("Asia/Tokyo", None, "settings", None),
        TimezoneSet("Europe/Paris", None, "command", None),
    )
    given().when(set_timezone, "UTC", None, "command", None).then_nothing()
    moved = given(tokyo).when(set_timezone, "Europe/Paris", None, "command", None).then(paris)
    assert moved.calendar.timezone == "Europe/Paris"
    given(tokyo, paris).when(set_timezone, "Asia/Tokyo", None, "settings", None).then_nothing()


@pytest.mark.parametrize("scope", ["acme", "tenant:", "team:a", "tenant: a", "bot:Ann", "task:1"])
def test_a_scope_that_would_cap_nobody_is_refused(scope):
    with pytest.raises(BadInput):
        check_scope(scope)
