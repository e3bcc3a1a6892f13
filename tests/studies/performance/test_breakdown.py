from datetime import timedelta

import numpy as np
import pytest

from steward.core.orders import Cause
from steward.market.bars import Bar
from steward.studies.performance import explanation
from steward.studies.performance.breakdown import ReturnSource
from steward.studies.performance.result import report
from tests.support.scripted_journal import CASH, MONDAY, Script


def parts(script):
    """Those that are not zero, from the second day on."""
    found = report(script.record(first=MONDAY + timedelta(1))).breakdown
    return {p.source: p.total_return for p in found.parts if abs(p.total_return) > 1e-12}


def test_half_in_a_name_that_beats_the_market_is_exposure_and_selection(tmp_path):
    script = Script(tmp_path)
    script.trade("A", 500, 100)
    script.close(SPY=100, A=100)
    script.close(SPY=110, A=130)

    mean = 65 / 115
    assert parts(script) == pytest.approx(
        {
            ReturnSource.EXPOSURE: (mean - 1) * 0.1,
            ReturnSource.TIMING: (0.5 - mean) * 0.1,
            ReturnSource.SELECTION: 0.1,
        }
    )


def test_buying_the_benchmark_within_a_day_is_timing_and_no_selection(tmp_path):
    script = Script(tmp_path)
    script.close(SPY=100)
    script.trade("SPY", 500, 80, benchmark_price=80)
    script.close(SPY=100)

    assert parts(script) == pytest.approx({ReturnSource.TIMING: 0.1})


def test_a_stop_counts_against_that_close_and_a_deposit_is_no_selection(tmp_path):
    script = Script(tmp_path)
    script.trade("A", 500, 100)
    script.close(SPY=100, A=100)
    script.trade("A", -500, 90, Cause.STOP, fee=100)
    script.cash += 2_000
    script.close(SPY=100, A=80)

    assert parts(script) == pytest.approx(
        {
            ReturnSource.SELECTION: -0.1,
            ReturnSource.STOPS: 0.05,
            ReturnSource.COSTS: -0.001,
            ReturnSource.OTHER: 0.02,
        }
    )
    found = report(script.record())
    said = " ".join(getattr(block, "text", "") for block in explanation.breakdown(found))
    assert "added 5.00 points against selling at the same day's close" in said
    assert "not what the account would have made without stops" in said
    assert {e.symbol: e.profit for e in found.profit.symbols} == pytest.approx({"A": -5_100})
    assert found.profit.other == pytest.approx(2_000)


@pytest.mark.parametrize("seed", range(4))
def test_random_trading_is_explained_whole_through_dividends_and_missed_closes(tmp_path, seed):
    script, random = Script(tmp_path, cash_rate=0.05), np.random.default_rng(seed)
    prices = dict.fromkeys(["SPY", "A", "B"], 100.0)
    for day in range(45):
        prices = {s: p * (1 + random.normal(0, 0.02)) for s, p in prices.items()}
        bars = {s: Bar(p, p, p, p, dividend=0.5 * (day == 20)) for s, p in prices.items()}
        if day != 20:
            symbol = str(random.choice(list(prices)))
            held, price = script.shares.get(symbol, 0), prices[symbol] * random.uniform(0.98, 1.02)
            if held and random.random() < 0.3:
                script.trade(symbol, -held, price, Cause.STOP, fee=1)
            else:
                script.trade(symbol, int(random.integers(1, 50)), price, fee=1, decided=price - 0.1)
        script.close(closed=day % 11 != 5, **bars)

    found = report(script.record())

    chain, profit = found.breakdown, found.profit
    total = chain.benchmark_return + sum(part.total_return for part in chain.parts)
    assert total == pytest.approx(script.equity / CASH - 1, abs=1e-12)
    assert (chain.of(ReturnSource.OTHER), profit.other) == pytest.approx((0, 0), abs=1e-7)
    assert chain.of(ReturnSource.INTEREST) == pytest.approx(
        found.performance.total_return - found.with_interest.total_return
    )
    assert [month.month for month in profit.months] == ["2024-03", "2024-04", "2024-05"]
    for amounts in (
        [month.profit for month in profit.months],
        [each.profit for each in profit.symbols],
        profit.sectors.values(),
    ):
        assert sum(amounts) == pytest.approx(script.equity - CASH)
