from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steward.core.orders import OrderStatus
from steward.market.bars import Bar, IntradayBars
from steward.market.calendar import Calendar
from steward.market.live_tape import LiveTape
from steward.market.minute_paths import trading_minutes
from steward.market.tape import HistoricalTape
from tests.broker.statement import payments
from tests.support.environment import real_data
from tests.support.trading import MONDAY, Feed, Market, buy, daily_bars, flat

BAR = Bar(100, 104, 97, 101)
HOURS = [
    (99, 100, 98.5, 99.5),
    (99.5, 104, 99, 103),
    (103, 103.5, 102, 102.5),
    (102.5, 103, 101, 102),
    (102, 102, 100, 100.5),
    (100.5, 101.5, 100, 101),
]


def path(bar, seed=1, exchange="XNYS", intraday=None, day=MONDAY):
    calendar = Calendar(exchange)
    daily = {"A": daily_bars([bar], calendar, day)}
    tape = HistoricalTape(daily, {"A": intraday} if intraday else {}, calendar, seed)
    return [tape.last("A", minute).price for minute in trading_minutes(calendar.session(day))]


def hourly(rows, scale=1.0):
    """From 10:00 in New York, so without the first half hour."""
    starts = np.datetime64("2024-03-04T15:00:00") + np.arange(len(rows)) * np.timedelta64(1, "h")
    return IntradayBars(starts, 60, *(np.array(rows).T * scale))


@settings(max_examples=40)
@given(st.lists(st.floats(0.01, 5000), min_size=4, max_size=4), st.booleans(), st.integers())
def test_a_path_holds_the_open_then_touches_both_extremes_and_ends_at_the_close(four, up, seed):
    low, one, other, high = sorted(four)
    bar = Bar(one, high, low, other) if up else Bar(other, high, low, one)
    prices = path(bar, seed, "XNYS" if seed % 2 else "XHKG")
    assert prices[:6] == [bar.open] * 6
    assert (max(prices), min(prices), prices[-1]) == (high, low, bar.close)


def test_a_path_depends_on_the_seed_and_on_no_other_day():
    calendar = Calendar()
    longer = daily_bars([flat(7), BAR, flat(9)], calendar, MONDAY - timedelta(3))
    tape = HistoricalTape({"A": longer}, {}, calendar, 1)
    noon = calendar.session(MONDAY).open + timedelta(minutes=150, seconds=59)
    assert tape.last("A", noon).price == path(BAR)[150] != path(BAR, seed=2)[150]


def walked(days, *correlations):
    """Daily bars of random walks: SPY, and a symbol named for each correlation with it."""
    calendar, random = Calendar(), np.random.default_rng(3)
    market, daily = random.normal(size=(days, 390)), {}
    for symbol, correlation in {"SPY": 1, **{str(c): c for c in correlations}}.items():
        steps = correlation * market + (1 - correlation**2) ** 0.5 * random.normal(size=(days, 390))
        rows = (100 + steps.cumsum(axis=1) / 20).tolist()
        bars = [Bar(row[0], max(row), min(row), row[-1]) for row in rows]
        daily[symbol] = daily_bars(bars, calendar, MONDAY - timedelta(7 * 52 * 8))
    return daily


def returns_at(steps, daily, rows):
    """By symbol, day and step of the day."""
    calendar = Calendar()
    tape = HistoricalTape(daily, {}, calendar, 1, "SPY")
    opens = [calendar.session(daily["SPY"].day(row)).open for row in rows]
    prices = [
        [[tape.last(symbol, at + timedelta(minutes=n)).price for n in steps] for symbol in daily]
        for at in opens
    ]
    return np.array(prices).transpose(1, 0, 2) - 100


def test_the_day_so_far_says_nothing_about_the_rest_of_it():
    daily = walked(500, 0.41, 0.42, 0.43, 0.44, 0.45, 0.46)
    *so_far, whole = returns_at([30, 90, 195, 330, 390], daily, range(500)).reshape(-1, 5).T
    assert max(abs(np.corrcoef(part, whole - part)[0, 1]) for part in so_far) < 0.07


def test_names_move_with_the_benchmark_within_a_day_as_they_did_in_earlier_months():
    prices = returns_at(range(10, 200, 5), walked(160, 0.8, 0, -0.95), range(120, 160))
    together = np.corrcoef(np.diff(prices).reshape(4, -1))[0, 1:]
    assert together == pytest.approx([0.8, 0, -0.95], abs=0.2)


def test_later_days_change_no_path():
    daily = walked(90, 0.8, 0)
    shorter = {symbol: bars[:45] for symbol, bars in daily.items()}
    paths = [returns_at([100, 200], each, range(45)) for each in (daily, shorter)]
    assert np.array_equal(*paths)


def test_outside_a_session_the_price_is_the_last_close_in_that_days_shares():
    market = Market({"A": [BAR, flat(50, split=2)]})
    tape = HistoricalTape(market.daily, {}, market.calendar, 1)
    first, second, hour = market.session(0), market.session(1), timedelta(hours=1)
    assert tape.last("A", first.open - hour) is None
    assert tape.last("A", first.close + hour) == (first.close, 101)
    assert tape.last("A", second.open - hour) == (first.close, 50.5)
    assert tape.last("B", second.open) is None


@pytest.mark.parametrize("scale", [1, 1.07, 10])
def test_intraday_bars_shape_the_path_in_the_daily_bars_terms(scale):
    prices = path(BAR, intraday=hourly(HOURS, scale))
    assert prices[30::60] == pytest.approx([hour[0] for hour in HOURS])
    assert max(prices[90:150]) == 104
    assert min(prices[:30]) == 97  # No hourly bar shows the low.
    assert np.abs(np.diff(prices)).max() < 0.5


def test_intraday_bars_that_contradict_the_daily_bar_are_ignored():
    assert path(BAR, intraday=hourly([(99, 120, 98, 99), *HOURS[1:]])) == path(BAR)


@pytest.mark.parametrize(("name", "minutes"), [("SPY_5min", 5), ("SPY_60min", 60)])
def test_real_intraday_bars_are_followed_beside_an_adjusted_daily_file(name, minutes):
    file = next(real_data("samples", "intraday").glob(f"{name}*"))
    frame = pd.read_csv(file, index_col=0)
    frame.index = pd.to_datetime(frame.index, utc=True).tz_localize(None)
    frame, prices = frame.sort_index().loc["2024-08-05"], ["open", "high", "low", "close"]
    intraday = IntradayBars(frame.index.to_numpy("M8[s]"), minutes, *frame[prices].to_numpy().T)
    daily = pd.read_csv(real_data("market", "bars", "SPY.csv"), index_col=0)
    bar = Bar(*daily.rename(columns=str.lower).loc["2024-08-05", prices])
    made = path(bar, intraday=intraday, day=frame.index[0].date())
    session = frame.loc["2024-08-05 14:00":"2024-08-05 19:59", "open"]
    ratios = made[30::minutes] / session.to_numpy()
    assert ratios == pytest.approx(ratios[0], rel=1e-3)
    assert (max(made), min(made)) == (bar.high, bar.low)


def live(rows):
    """An account that holds ten shares bought at 100, with a stop at 95."""
    market = Market({"A": rows})
    feed = Feed(market.daily, market.clock, {"A": 100})
    market.broker = market.open_account(LiveTape(feed, feed, market.calendar))
    assert market.broker.trade_by_hand("entry", buy("A", 10, 101, 95))[0].filled == 10
    return market, feed


def stop_of(market):
    return market.broker.find("entry")[1]


def test_a_live_stop_fills_at_the_price_seen_and_never_on_a_stale_or_missing_one():
    market, feed = live([flat(100)])
    feed.prices["A"], feed.down = 94, {"quotes"}
    market.go(0, 30)
    assert (stop_of(market).filled, market.broker.positions()[0].mark) == (0, 100)
    feed.down, feed.delay = set(), timedelta(minutes=20)
    market.go(0, 31)
    assert stop_of(market).filled == 0
    feed.delay = timedelta(0)
    market.go(0, 32)
    assert stop_of(market).filled_at == market.clock.now()
    assert float(stop_of(market).filled_value) == pytest.approx(940, abs=0.2)


def test_a_live_split_that_cannot_be_looked_up_yet_neither_fires_the_stop_nor_shows_a_loss():
    market, feed = live([flat(100), flat(10, split=10)])
    market.go(0, 400)
    equity = market.broker.account().equity
    feed.prices["A"], feed.down = 10, {"splits"}
    market.go(1, 10)
    assert (stop_of(market).filled, market.broker.account().equity) == (0, equity)
    feed.down = set()
    market.go(1, 11)
    assert (stop_of(market).status, stop_of(market).ticket.shares) == (OrderStatus.WORKING, 100)
    assert market.broker.account().equity == equity


def test_sessions_missed_while_the_daemon_was_down_are_played_from_their_bars():
    market, feed = live([Bar(100, 100, 80, 100), flat(99, dividend=1), flat(90), flat(100)])
    state = market.broker.snapshot()
    market.go(3, 10)
    market.broker = market.open_account(LiveTape(feed, feed, market.calendar), state=state)
    assert stop_of(market).filled_at == market.session(2).open
    assert [line.cash for line in payments(market.broker)] == [10]


def test_a_live_split_published_only_at_the_open_is_still_applied():
    market, feed = live([flat(100), flat(10, split=10)])
    feed.daily = {"A": market.daily["A"][:1]}
    market.go(1, -60)
    assert market.broker.positions()[0].shares == 10
    feed.daily, feed.prices["A"] = market.daily, 10
    market.go(1)
    assert (stop_of(market).status, stop_of(market).ticket.shares) == (OrderStatus.WORKING, 100)


@pytest.mark.parametrize("price", [99, 90], ids=["still held", "stopped out that day"])
def test_a_live_dividend_is_paid_once_its_bar_is_finished(price):
    market, feed = live([flat(100), flat(price, dividend=1), flat(price), flat(price)])
    feed.prices["A"] = price
    paid = []
    for session in (1, 2, 3):
        market.go(session, 10)
        paid.append(sum(line.cash for line in payments(market.broker)))
    assert paid == [0, 10, 10]
