from datetime import timedelta

import pytest

from steward.errors import InputError, SourceDown
from steward.market.alpaca import AlpacaData
from steward.market.bars import Bar
from steward.market.sources import split_ratios
from tests.support.alpaca_server import KEY, SECRET, AlpacaServer
from tests.support.trading import MONDAY, Market, flat

HISTORY = [
    Bar(100, 102, 99, 101, 5000),
    Bar(10, 11, 9, 10.5, 60_000, split=10),
    Bar(10, 11, 9, 10, 40_000, dividend=0.25),
    Bar(10, 12, 10, 11, 30_000),
]
THURSDAY = MONDAY + timedelta(3)


@pytest.fixture
def server():
    market = Market({"BRK-B": HISTORY, "A": [flat(5)] * 4, "C": [flat(7)] * 4})
    market.go(3, 5)
    with AlpacaServer(market.broker, market.clock, market.calendar, market.daily, 2) as server:
        yield server


def listed(bars):
    return [bars.bar(row) for row in range(len(bars))]


def test_bars_come_as_traded_across_pages_with_splits_and_unpaid_dividends(server):
    bars = server.data().bars(["A", "BRK-B", "NONE"], THURSDAY - timedelta(1), 10)
    assert set(bars) == {"A", "BRK-B"}
    assert listed(bars["BRK-B"]) == HISTORY[:3]
    assert listed(server.data().bars(["BRK-B"], MONDAY + timedelta(1), 1)["BRK-B"]) == HISTORY[1:2]


@pytest.mark.parametrize(("minutes_after_close", "count"), [(-60, 3), (10, 3), (17, 4)])
def test_todays_bar_is_left_out_until_it_is_finished(server, minutes_after_close, count):
    close = server.calendar.session(THURSDAY).close
    server.clock.advance_to(close + timedelta(minutes=minutes_after_close))
    assert len(server.data().bars(["A"], THURSDAY, 10)["A"]) == count


def test_splits_are_those_of_that_day(server):
    assert split_ratios(server.data().corporate_actions(["A", "BRK-B"], MONDAY + timedelta(1))) == {
        "BRK-B": 10
    }
    assert split_ratios(server.data().corporate_actions(["A", "BRK-B"], MONDAY)) == {}


def test_quotes_are_the_markets(server):
    assert server.data().quotes(["A", "BRK-B"]) == server.broker.quotes(["A", "BRK-B"])


def test_one_bad_symbol_does_not_fail_the_batch(server):
    server.invalid_symbols = {"BAD"}
    symbols = ["A", "BAD", "0700.HK", "^VIX", "A,C", "BRK-B"]
    assert set(server.data().quotes(symbols)) == {"A", "BRK-B"}
    server.inject(status=400, body={"message": "invalid symbol"})
    assert set(server.data().bars(symbols, THURSDAY, 2)) == {"A", "BRK-B"}


def test_garbled_figures_are_missing_rather_than_wrong(server):
    quote = {"t": "0001-01-01T00:00:00Z", "bp": 99, "ap": 0}
    body = {"A": {"latestQuote": quote, "latestTrade": {"p": "NaN"}}, "B": None, "C": {}}
    server.inject(status=200, body=body)
    [(symbol, read)] = server.data().quotes(["A", "B", "C"]).items()
    assert (symbol, read.bid, read.ask, read.last, read.quoted_at) == ("A", 99, None, None, None)
    good = {"t": "2024-03-04T05:00:00Z", "o": 5, "h": 6, "l": 4, "c": 5}
    bad = good | {"t": "2024-03-05T05:00:00Z", "c": None}
    server.inject(status=200, body={"bars": {"A": [good, bad]}, "next_page_token": ""})
    assert listed(server.data().bars(["A"], THURSDAY, 5)["A"]) == [Bar(5, 6, 4, 5)]


@pytest.mark.parametrize("status", [400, 401, 429, 500, None])
def test_bars_without_their_corporate_actions_are_never_returned(server, status):
    server.inject("corporate-actions", status, {"message": "no"}, times=2)
    with pytest.raises(SourceDown):
        server.data().bars(["BRK-B"], THURSDAY, 5)


@pytest.mark.parametrize("status", [500, None])
def test_one_hiccup_does_not_cost_a_morning_its_bars(server, status):
    server.inject("bars", status)
    server.inject("corporate-actions", status)
    assert listed(server.data().bars(["BRK-B"], THURSDAY, 5)["BRK-B"]) == HISTORY[:3]


def test_a_stock_dividends_rate_includes_the_share_already_held(server):
    record = {"symbol": "A", "ex_date": str(MONDAY), "rate": 1.05}
    server.inject(status=200, body={"corporate_actions": {"stock_dividends": [record]}})
    assert split_ratios(server.data().corporate_actions(["A"], MONDAY)) == {"A": 1.05}


def test_paging_that_never_ends_is_given_up(server):
    server.inject(status=200, body={"bars": {}, "next_page_token": "again"}, times=1000)
    with pytest.raises(SourceDown, match="pages"):
        server.data().bars(["A"], THURSDAY, 5)


def test_keys_go_to_no_other_data_host(server):
    with pytest.raises(InputError, match="data_url"):
        AlpacaData(KEY, SECRET, server.clock, server.calendar, "https://data.example.invalid")
