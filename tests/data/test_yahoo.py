from dataclasses import replace
from datetime import UTC, date, datetime

import pytest
from yfinance.data import YfData

from steward.data.live import SourceClients
from steward.data.settings import SourceSettings
from steward.errors import SourceDown
from steward.market.bars import Bar
from steward.market.calendar import Calendar
from steward.market.clock import SimulatedClock
from steward.market.sources import split_ratios
from tests.support.sources import ERROR_PAGE, HANG_UP, STALL, Reply
from tests.support.yahoo import YahooSession

MONDAY, TUESDAY, WEDNESDAY, THURSDAY = (date(2025, 4, day) for day in range(7, 11))
HISTORY = {
    MONDAY: Bar(400, 410, 390, 404, 1000),
    TUESDAY: Bar(404, 412, 400, 408, 1100, dividend=0.8),
    WEDNESDAY: Bar(102, 104, 101, 103, 5000, split=4),
    THURSDAY: Bar(103, 106, 102, 105, 900),
}


@pytest.fixture
def session():
    with YahooSession() as session:
        session.history["ABC"] = dict(HISTORY)
        yield session


@pytest.fixture
def clock():
    return SimulatedClock(datetime(2025, 4, 10, 15, tzinfo=UTC))


@pytest.fixture
def yahoo(session, clock, tmp_path):
    return SourceClients(SourceSettings(), clock, tmp_path).yahoo(Calendar(), session)


def listed(bars):
    return {bars.day(row): bars.bar(row) for row in range(len(bars))}


def test_bars_are_as_traded_even_when_the_split_came_after_them(yahoo):
    assert listed(yahoo.bars(["ABC"], TUESDAY, 5)["ABC"]) == {
        d: HISTORY[d] for d in (MONDAY, TUESDAY)
    }
    assert listed(yahoo.bars(["ABC"], WEDNESDAY, 1)["ABC"]) == {WEDNESDAY: HISTORY[WEDNESDAY]}


def test_todays_bar_appears_only_once_it_has_settled(yahoo, session, clock):
    clock.advance_to(datetime(2025, 4, 10, 20, 15, tzinfo=UTC))
    assert max(listed(yahoo.bars(["ABC"], THURSDAY, 9)["ABC"])) == WEDNESDAY
    clock.advance(600)
    assert listed(yahoo.bars(["ABC"], THURSDAY, 9)["ABC"]) == HISTORY
    asked = session.charts
    assert listed(yahoo.bars(["ABC"], THURSDAY, 9)["ABC"]) == HISTORY
    assert session.charts == asked


def test_a_split_on_a_day_without_prices_moves_to_the_next_bar(yahoo, session, clock):
    session.history["ABC"][WEDNESDAY] = Bar(None, None, None, None, split=4)
    clock.advance(86_400)
    bars = listed(yahoo.bars(["ABC"], THURSDAY, 9)["ABC"])
    assert (bars[TUESDAY].close, bars[THURSDAY].split, WEDNESDAY in bars) == (408, 4, False)


def test_a_dividend_of_the_whole_price_is_a_bad_record(yahoo, session, clock):
    history = session.history["ABC"]
    history[TUESDAY] = replace(history[TUESDAY], dividend=2 * history[MONDAY].close)
    clock.advance(86_400)
    bars = yahoo.bars(["ABC"], THURSDAY, 9)["ABC"]
    assert (bars.on(TUESDAY).dividend, bars.adjusted().close.min() > 0) == (0, True)


def test_splits_are_reported_on_their_day(yahoo):
    assert [
        split_ratios(yahoo.corporate_actions(["ABC"], day)) for day in (WEDNESDAY, THURSDAY)
    ] == [{"ABC": 4}, {}]


def test_a_quote_is_the_last_trade_with_its_time(yahoo):
    [quote] = yahoo.quotes(["ABC", "GONE"]).values()
    assert (quote.last, quote.bid) == (105, None)
    assert quote.traded_at == datetime(2025, 4, 10, 20, tzinfo=UTC)


def test_an_unknown_symbol_is_left_out_but_nothing_at_all_is_a_failure(yahoo):
    assert list(yahoo.bars(["GONE", "ABC"], TUESDAY, 5)) == ["ABC"]
    with pytest.raises(SourceDown, match="nothing for any"):
        yahoo.bars(["GONE", "LOST"], TUESDAY, 5)


@pytest.mark.parametrize(
    "fault", [HANG_UP, Reply(status=429), Reply(ERROR_PAGE), Reply(status=500)]
)
def test_an_outage_is_not_mistaken_for_no_bars(yahoo, session, fault):
    session.faults["*"] = fault
    with pytest.raises(SourceDown, match="Yahoo"):
        yahoo.bars(["ABC"], TUESDAY, 5)


def test_a_stall_ends_at_the_deadline(session, clock, tmp_path):
    session.faults["*"] = STALL
    yahoo = SourceClients(SourceSettings(timeout_seconds=0.2), clock, tmp_path).yahoo(
        Calendar(), session
    )
    with pytest.raises(SourceDown, match="did not finish"):
        yahoo.quotes(["ABC"])


def test_one_error_page_is_neither_final_nor_remembered(yahoo, session):
    session.history["NEW"] = dict(HISTORY)
    session.faults["NEW"] = [Reply(ERROR_PAGE, 500)]
    assert list(yahoo.bars(["NEW"], TUESDAY, 5)) == ["NEW"]


def test_one_broken_symbol_does_not_cost_the_others_their_prices(yahoo, session):
    broken = ["W", "X", "Y", "Z"]
    session.faults = dict.fromkeys(broken, Reply(ERROR_PAGE, 500))
    assert list(yahoo.bars(["X", "ABC"], TUESDAY, 5)) == list(yahoo.quotes(["X", "ABC"])) == ["ABC"]
    with pytest.raises(SourceDown, match="for X"):
        split_ratios(yahoo.corporate_actions(["X", "ABC"], WEDNESDAY))
    with pytest.raises(SourceDown, match="for Z"):
        yahoo.quotes(["ABC", *broken])


def test_a_mornings_splits_come_from_the_bars_just_fetched(yahoo, session):
    yahoo.bars(["ABC"], WEDNESDAY, 200)
    asked = session.charts
    assert split_ratios(yahoo.corporate_actions(["ABC"], WEDNESDAY)) == {"ABC": 4}
    assert session.charts == asked


def test_a_split_that_shows_only_at_the_open_is_not_hidden_by_the_cache(session, tmp_path):
    clock = SimulatedClock(datetime(2025, 4, 9, 13, 25, tzinfo=UTC))
    yahoo = SourceClients(SourceSettings(), clock, tmp_path).yahoo(Calendar(), session)
    session.history["ABC"] = {day: HISTORY[day] for day in (MONDAY, TUESDAY)}
    assert split_ratios(yahoo.corporate_actions(["ABC"], WEDNESDAY)) == {}
    session.history["ABC"][WEDNESDAY] = HISTORY[WEDNESDAY]
    clock.advance(360)
    YfData.cache_get.cache_clear()  # It keeps replies about days that, to it, are long past.
    assert split_ratios(yahoo.corporate_actions(["ABC"], WEDNESDAY)) == {"ABC": 4}
