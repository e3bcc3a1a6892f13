import pytest
from exchange_calendars import get_calendar

from steward.errors import InputError
from steward.market.calendar import Calendar
from steward.settings import validated


@pytest.mark.parametrize(("name", "code"), [("nasdaq", "XNYS"), ("HKEX", "XHKG"), ("XSHG", "XSHG")])
def test_each_exchange_keeps_the_calendar_librarys_time(name, code):
    assert validated({"market": {"exchange": name}}, "here").market.exchange == code
    theirs = get_calendar(code, start="2024-01-01", end="2024-01-31").tz
    assert str(Calendar(code).zone) == str(theirs)


def test_an_exchange_of_unknown_currency_is_refused_rather_than_labelled_dollars():
    with pytest.raises(InputError, match="Unknown exchange 'XLON'"):
        validated({"market": {"exchange": "XLON"}}, "here")
