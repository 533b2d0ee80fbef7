from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from botledger.domain.calendar import Calendar, carry

TICK, HOUR = timedelta(microseconds=1), timedelta(hours=1)
# The widest offsets, odd ones, and clocks that change at midnight, by half an hour or by two.
AWKWARD = (
    "UTC Pacific/Kiritimati Etc/GMT+12 Pacific/Pago_Pago Asia/Kathmandu America/Havana "
    "America/Santiago Asia/Beirut Africa/Cairo America/Nuuk Atlantic/Azores Australia/Lord_Howe "
    "Antarctica/Troll"
)
ZONES = [ZoneInfo(name) for name in AWKWARD.split()]

zones = st.sampled_from(ZONES)
instants = st.datetimes(datetime(2024, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
near_a_months_end = st.builds(
    lambda month, hours: datetime(2030, month, 1, tzinfo=UTC) + hours * HOUR,
    st.integers(1, 12),
    st.integers(-60, 30),
)


def utc(text):
    return datetime.fromisoformat(f"{text}Z")


@pytest.mark.parametrize("zone", ZONES, ids=str)
def test_the_days_of_a_year_follow_on_without_a_gap_or_an_overlap(zone):
    begins = Calendar().windows(zone, utc("2024-01-01T00:00")).day_ends
    for _ in range(366):
        day = Calendar().windows(zone, begins)
        assert 22 * HOUR <= day.day_ends - begins <= 26 * HOUR
        for inside in (begins + HOUR, day.day_ends - HOUR, day.day_ends - TICK):
            assert Calendar().windows(zone, inside) == day
        following = Calendar().windows(zone, begins := day.day_ends)
        assert utc(f"{following.day}T00:00") - utc(f"{day.day}T00:00") == 24 * HOUR
        assert (following.month != day.month) == (day.month_ends == day.day_ends)


@pytest.mark.parametrize(
    ("zone", "now", "ends"),
    [
        ("America/Havana", "2024-03-09T20:00", "2024-03-10T05:00"),  # No 00:00: 23:59, then 01:00.
        ("America/Havana", "2024-11-02T20:00", "2024-11-03T04:00"),  # The first of two midnights.
        ("Pacific/Apia", "2011-12-29T20:00", "2011-12-30T10:00"),  # It had no 30 December.
    ],
)
def test_a_day_ends_when_its_date_does_whatever_became_of_midnight(zone, now, ends):
    assert Calendar().windows(ZoneInfo(zone), utc(now)).day_ends == utc(ends)


moves = st.lists(st.tuples(st.integers(0, 40 * 60), st.none() | zones), max_size=12)


@given(zones, instants | near_a_months_end, moves)
def test_no_changes_of_zone_open_a_window_early_or_a_short_day(zone, now, moves):
    calendar = Calendar()
    before = calendar.windows(zone, now)
    for minutes, new in moves:
        now += timedelta(minutes=minutes)
        if new:
            calendar, zone = Calendar(new.key, carry(calendar.windows(zone, now), new)), new
        after = calendar.windows(zone, now)
        assert now < min(after.day_ends, after.month_ends)
        assert after.day >= before.day
        assert after.month >= before.month
        if now < before.day_ends:
            assert (after.day, after.day_ends >= before.day_ends) == (before.day, True)
        else:
            assert after.day_ends - before.day_ends >= 22 * HOUR
        if now < before.month_ends:
            assert (after.month, after.month_ends >= before.month_ends) == (before.month, True)
        before = after


@given(zones, zones, instants | near_a_months_end)
def test_a_change_of_zone_stretches_the_day_by_about_a_day_at_most(old, new, now):
    before = Calendar().windows(old, now)
    carried = carry(before, new)
    assert carried.day_ends - before.day_ends <= 26 * HOUR
    later = max(carried.day_ends, carried.month_ends)
    assert Calendar(new.key, carried).windows(new, later) == Calendar().windows(new, later)


@given(zones, zones, instants | near_a_months_end)
@example(ZoneInfo("Pacific/Kiritimati"), ZoneInfo("Pacific/Pago_Pago"), utc("2030-01-15T12:00"))
def test_the_time_that_a_refusal_names_does_bring_a_new_window(old, new, now):
    calendar = Calendar(new.key, carry(Calendar().windows(old, now), new))
    open_now = calendar.windows(new, now)
    assert calendar.windows(new, open_now.day_ends).day > open_now.day
    assert calendar.windows(new, open_now.month_ends).month > open_now.month
