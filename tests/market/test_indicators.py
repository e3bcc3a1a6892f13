import pickle
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from steward.market.bars import Bars
from steward.market.evidence import Observation
from steward.market.indicators import (
    LOOKBACK,
    clusters,
    compute_charts,
    correlated_pairs,
    weekly_closes,
)
from steward.market.macro_summary import summarize_series
from steward.market.returns import EQUAL_WEIGHT, Returns


def bars(closes, split=None, dividend=None):
    close, count = np.array(closes, float), len(closes)
    days = np.datetime64("2024-01-01") + np.arange(count)
    events = np.array(split or [1.0] * count), np.array(dividend or [0.0] * count)
    return Bars(days, close, close * 1.01, close * 0.98, close, np.full(count, 1e6), *events)


def chart(series):
    return compute_charts({"A": series})["A"]


def walk(seed, count=LOOKBACK):
    return 100 * np.exp(np.random.default_rng(seed).normal(0, 0.02, count).cumsum())


def test_the_atr_is_wilders():
    series = bars(walk(0))
    before = series.close[:-1]
    ranges = np.maximum(series.high[1:], before) - np.minimum(series.low[1:], before)
    atr = ranges[:14].mean()
    for value in ranges[14:]:
        atr += (value - atr) / 14
    assert chart(series).atr14 == pytest.approx(atr, rel=1e-5)


def test_an_average_is_not_made_from_too_few_bars():
    short, enough = chart(bars(walk(0, 199))), chart(bars(walk(0, 200)))
    assert short.vs_sma200 is None
    assert enough.vs_sma200 == pytest.approx(walk(0, 200)[-1] / walk(0, 200).mean() - 1, abs=1e-4)
    assert chart(bars([5])).atr14 is None


def test_a_split_and_a_dividend_are_not_losses():
    raw = bars([400, 100, 99], split=[1, 4, 1], dividend=[0, 0, 1])
    assert raw.adjusted().close == pytest.approx([99, 99, 99])
    assert raw[:1].adjusted(later_split=4).close == pytest.approx([100])
    assert Returns({"A": raw}, "A").from_price(
        "A", date(2024, 1, 1), 320, date(2024, 1, 3)
    ) == pytest.approx(0.25)


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_a_window_has_the_days_and_events_of_its_own_rows_and_can_be_pickled(count):
    whole = bars([400, 404, 100, 99, 98, 97], [1, 1, 4, 1, 1, 1], [0, 0, 0, 0, 1, 0])
    days = [date(2023, 12, 31) + timedelta(n) for n in range(8)]
    for end, last in enumerate(days):
        window = whole.through(last, count)
        plain = whole[: min(end, 6)][-count:]
        for each in (window, pickle.loads(pickle.dumps(window))):
            assert each.events == plain.events
            assert each.adjusted().close.tolist() == plain.adjusted().close.tolist()
            assert [day for day in days if each.on(day)] == plain.days.tolist()


def test_weekly_closes_keep_five_digits_of_any_price():
    histories = {"A": bars([0.412346, *[1] * 4, 123.4567]), "B": bars([451_234.5678])}
    assert weekly_closes(histories) == {"A": (0.41235, 123.46), "B": (451_235,)}
    assert weekly_closes({"A": bars(range(1, 101))}) == {"A": tuple(range(40, 101, 5))}
    assert weekly_closes({}) == {}


def test_no_return_spans_a_dividend_of_the_whole_price():
    returns = Returns({"A": bars([10, 1, 2], dividend=[0, 10, 0])}, "A")
    assert returns.from_price("A", date(2024, 1, 1), None, date(2024, 1, 3)) is None
    assert returns.from_price("A", date(2024, 1, 2), None, date(2024, 1, 3)) == 1


def test_the_universe_stands_in_for_a_benchmark_with_no_prices():
    returns = Returns({"A": bars([10, 11]), "B": bars([10, 13])}, "SPY")
    assert returns.benchmark == EQUAL_WEIGHT
    assert returns.benchmark_from_open(date(2024, 1, 1), date(2024, 1, 2)) == pytest.approx(0.2)


def test_names_that_move_together_form_a_cluster():
    universe = {
        "A": bars(walk(1)),
        "B": bars(walk(1) * 3),
        "C": bars(walk(2)),
        "FLAT": bars([7] * 99),
    }
    assert clusters(universe, correlated_pairs(universe)) == (("A", "B"),)


def test_clusters_are_those_of_the_book_and_not_of_the_universe():
    pairs = {"CHIP": ("FUND",), "FUND": ("INDEX", "MEMORY"), "INDEX": ("X", "Y", "Z")}
    assert clusters(["CHIP", "FUND", "MEMORY", "X"], pairs) == (("CHIP", "FUND", "MEMORY"),)
    assert clusters(["X", "Y"], pairs) == clusters([], pairs) == ()


def test_each_series_is_judged_stale_by_its_own_cadence():
    known, today = datetime(2025, 1, 1, tzinfo=UTC), date(2025, 4, 4)
    old = [Observation(today - timedelta(60), 4.0, known)]
    assert summarize_series("DGS10", old, today).stale
    assert not summarize_series("UNRATE", old, today).stale


def test_a_price_index_is_read_as_inflation():
    known = datetime(2025, 3, 20, tzinfo=UTC)
    levels = [Observation(date(2024, 2, 1), 200, known), Observation(date(2025, 2, 1), 206, known)]
    assert summarize_series("CPIAUCSL", levels, date(2025, 4, 4)).value == 3.0
