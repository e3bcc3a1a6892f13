import json
from datetime import date, timedelta

import pytest

from steward.core.corporate_actions import ActionKind, CorporateAction
from steward.data.alpaca import AlpacaData
from steward.data.files.folder import DataFolder
from steward.day.gathering import SourceReader
from steward.day.settings import DaySettings
from steward.day.source_health import SourceHealthLog
from steward.errors import InputError, SourceDown
from steward.market.bars import Bar
from steward.market.returns import Returns
from steward.market.sources import Sources, split_ratios
from tests.support.alpaca_server import KEY, SECRET, AlpacaServer
from tests.support.environment import real_data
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


@pytest.mark.parametrize("rate", [1.05, 0.05])
def test_a_stock_dividends_rate_may_or_may_not_include_the_share_already_held(server, rate):
    record = {"symbol": "A", "ex_date": str(MONDAY), "rate": rate}
    server.inject(status=200, body={"corporate_actions": {"stock_dividends": [record]}})
    assert split_ratios(server.data().corporate_actions(["A"], MONDAY)) == {"A": 1.05}


def test_paging_that_never_ends_is_given_up(server):
    server.inject(status=200, body={"bars": {}, "next_page_token": "again"}, times=1000)
    with pytest.raises(SourceDown, match="pages"):
        server.data().bars(["A"], THURSDAY, 5)


def test_keys_go_to_no_other_data_host(server):
    with pytest.raises(InputError, match="data_url"):
        AlpacaData(KEY, SECRET, server.clock, server.calendar, "https://data.example.invalid")


def test_every_kind_of_action_is_asked_for_and_read(server):
    server.announced = [
        CorporateAction(ActionKind.SPIN_OFF, "A", THURSDAY, 0.5, new_symbol="NEW"),
        CorporateAction(ActionKind.RENAME, "B", THURSDAY, new_symbol="BF-B"),
        CorporateAction(ActionKind.CASH_MERGER, "C", THURSDAY, 0, 31.5),
        CorporateAction(ActionKind.STOCK_MERGER, "D", THURSDAY, 0.25, new_symbol="A"),
        CorporateAction(ActionKind.STOCK_MERGER, "E", THURSDAY, 2, 10, "A"),
        CorporateAction(ActionKind.DIVIDEND, "F", THURSDAY, cash=0.4),
    ]
    assert set(server.data().corporate_actions(list("ABCDEF"), THURSDAY)) == set(server.announced)
    assert server.data().corporate_actions(list("ABCDEF"), MONDAY) == []


def test_a_recorded_reverse_split_with_a_spin_off_is_read(server):
    [file] = real_data("samples", "alpaca").glob("corporate_actions__*HON*.json")
    server.inject(status=200, body=json.loads(file.read_bytes()))
    day = date(2026, 6, 29)
    assert server.data().corporate_actions(["HON"], day) == [
        CorporateAction(ActionKind.SPLIT, "HON", day, 0.5),
        CorporateAction(ActionKind.SPIN_OFF, "HON", day, 0.5, new_symbol="HONA"),
    ]


@pytest.mark.parametrize(("split", "price"), [(0.5, 98), (1, 60)])
def test_a_spin_off_is_no_loss_in_the_chart_or_in_returns(split, price, tmp_path):
    market = Market({"A": [flat(100), flat(price, split=split), flat(price * 1.1)]})
    tuesday, wednesday = MONDAY + timedelta(1), MONDAY + timedelta(2)
    with AlpacaServer(market.broker, market.clock, market.calendar, market.daily) as server:
        server.announced = [CorporateAction(ActionKind.SPIN_OFF, "A", tuesday, 1, new_symbol="B")]
        data, health_log = server.data(), SourceHealthLog(market.clock)
        settings = DaySettings()

        def closes(later=timedelta(0)):
            sources, as_of = Sources({}, data), market.clock.now() + later
            reader = SourceReader(sources, market.calendar, settings, as_of, health_log, data)
            found = reader.adjusted_bars(["A"])
            return found["A"].close.tolist() if found else None

        market.go(1, -30)
        assert closes() is None
        market.go(1, 5)
        assert closes() == pytest.approx([price])
        assert closes(timedelta(seconds=settings.limits.max_price_age_seconds + 1)) is None
        market.go(2, 5)
        assert closes() == pytest.approx([price, price])
        market.go(3)
        bars = data.bars(["A"], wednesday, 3)["A"]
    lines = ["date,open,high,low,close,dividend,split"]
    for row, b in enumerate(listed(bars)):
        lines.append(f"{bars.day(row)},{b.open},{b.high},{b.low},{b.close},{b.dividend},{b.split}")
    (tmp_path / "A.csv").write_text("\n".join(lines))
    saved = DataFolder(tmp_path).daily["A"]
    assert (saved.split.tolist(), saved.dividend[1]) == ([1, split, 1], 100 / split - price)
    assert Returns({"A": bars}, "A").from_open("A", MONDAY, wednesday) == pytest.approx(0.1)
