import math
from dataclasses import astuple, replace

import empyrical
import numpy as np
import pytest
from scipy import stats

from steward.statistics import performance as figures
from steward.statistics import sharpe as trust
from steward.statistics.paired import compare


@pytest.mark.parametrize("days", [3, 40, 1500])
def test_metrics_agree_with_empyrical(days):
    random = np.random.default_rng(days)
    market = random.standard_t(4, days) * 0.01
    own = 0.6 * market + random.normal(0.0003, 0.005, days)
    own[0] = -0.04

    result = figures.performance(own, market, cash_rate=0.04)

    assert result.total_return == pytest.approx(empyrical.cum_returns_final(own))
    assert result.cagr == pytest.approx(empyrical.cagr(own))
    assert result.volatility == pytest.approx(empyrical.annual_volatility(own))
    assert result.max_drawdown == pytest.approx(-empyrical.max_drawdown(own))
    assert result.beta == pytest.approx(empyrical.beta(own, market))
    assert result.sharpe.ratio == pytest.approx(empyrical.sharpe_ratio(own, 1.04 ** (1 / 252) - 1))
    assert result.sharpe.skew == pytest.approx(stats.skew(own))
    assert result.sharpe.kurtosis == pytest.approx(stats.kurtosis(own, fisher=False))


@pytest.mark.parametrize(
    ("ratio", "periods", "error"), [(0.5, 12, 0.306), (1.5, 60, 0.188), (3, 60, 0.303)]
)
def test_standard_error_matches_lo(ratio, periods, error):
    assert trust.standard_error(ratio, periods) == pytest.approx(error, abs=5e-4)


def test_a_short_record_has_an_interval_that_spans_zero():
    noise = stats.zscore(np.random.default_rng(0).normal(size=102), ddof=1)
    sharpe = figures.sharpe(0.01 * (noise + 1.39 / math.sqrt(252)))

    assert (sharpe.ratio, sharpe.standard_error) == pytest.approx((1.39, 1.57), abs=5e-3)
    assert (sharpe.low, sharpe.high) == pytest.approx((-1.70, 4.48), abs=0.01)
    assert sharpe.minimum_days() > 300
    assert replace(sharpe, ratio=-sharpe.ratio).minimum_days() is None
    assert sharpe.deflated(20) < sharpe.deflated(1) < 0.95


def test_deflated_sharpe_matches_bailey_and_lopez_de_prado():
    hurdle = trust.luckiest_sharpe(100, 0.5 / 250)
    probability = trust.probabilistic_sharpe(2.5 / math.sqrt(250), hurdle, 1250, -3, 10)

    assert (hurdle, probability) == pytest.approx((0.1132, 0.9004), abs=5e-5)


@pytest.mark.parametrize(("periods", "years"), [(252, 2.73), (52, 2.83), (12, 3.24)])
def test_minimum_track_record_matches_the_published_table(periods, years):
    needed = trust.minimum_track_record(2 / math.sqrt(periods), 1 / math.sqrt(periods))

    assert needed / periods == pytest.approx(years, abs=5e-3)


def test_a_fixed_blend_has_no_advantage_over_its_matched_benchmark():
    market = np.random.default_rng(1).normal(0.002, 0.01, 250)
    equity = [100.0]
    for move in market:
        equity.append(0.6 * equity[-1] * (1 + move) + 0.4 * equity[-1] * 1.04 ** (1 / 252))
    own = figures.returns_of(equity)

    matched = figures.blend(market, figures.beta(own, market), cash_rate=0.04)

    assert compare(own, matched).effect == pytest.approx(0, abs=1e-15)
    assert compare(own, matched).p_value == 1
    assert figures.sharpe(own, 0.04).ratio == pytest.approx(figures.sharpe(market, 0.04).ratio)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "returns", [[], [0.01], [0.0] * 9, [0.1] * 9, [None, math.nan, math.inf], [-1.0], [1e6]]
)
def test_degenerate_records_give_none_and_never_nan(returns):
    result = figures.performance(returns, returns, cash_rate=np.linspace(0, 0.05, len(returns)))

    assert result.sharpe is None
    assert result.beta is None
    assert all(value is None or math.isfinite(value) for value in astuple(result))
