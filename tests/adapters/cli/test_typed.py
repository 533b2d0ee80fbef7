from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from botledger import BadInput
from botledger.adapters.cli import typed

TODAY = date(2027, 1, 31)


@given(
    st.dates(date(1970, 1, 1), date(2200, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d.%m.%Y", "%m/%d/%Y"]),
)
def test_a_date_is_read_right_unless_day_and_month_could_be_swapped(day, form):
    if form in ("%d.%m.%Y", "%m/%d/%Y") and day.month != day.day <= 12:
        with pytest.raises(BadInput, match="could be"):
            typed.day(day.strftime(form), "--since", TODAY)
    else:
        assert typed.day(day.strftime(form), "--since", TODAY) == day


def test_a_time_is_in_the_given_zone_and_refused_while_the_clocks_change():
    paris = ZoneInfo("Europe/Paris")
    assert typed.instant("2027-01-31 9:30", "-", paris) == datetime(2027, 1, 31, 8, 30, tzinfo=UTC)
    assert typed.instant("2027-01-31T09:30Z", "-", paris).hour == 9
    with pytest.raises(BadInput, match="clocks change"):
        typed.instant("2027-10-31 02:30", "-", paris)
