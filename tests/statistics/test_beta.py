import numpy as np
import pytest
import statsmodels.api as sm

from steward.statistics.paired import least_detectable_effect, mean_effect
from steward.statistics.performance import beta_interval, most_influential_week


def test_the_interval_agrees_with_statsmodels():
    random = np.random.default_rng(0)
    market = random.standard_t(3, 120) / 100
    own = 0.5 * market + random.normal(0, 0.003, 120) * (1 + 100 * np.abs(market))
    fit = sm.OLS(own, sm.add_constant(market)).fit(cov_type="HC3", use_t=True)

    assert beta_interval(own, market) == pytest.approx(tuple(fit.conf_int()[1]))


def test_a_wild_week_spent_in_cash_is_found_past_an_unknown_day():
    market = np.random.default_rng(1).normal(0, 0.005, 100)
    own = 0.6 * market
    market[40:45], own[40:45], market[3] = (-0.05, -0.06, 0.04, 0.1, -0.04), 0, np.nan

    week = most_influential_week(own, market)

    assert (week.first, week.last, week.beta) == (40, 44, pytest.approx(0.6))


def test_a_short_or_flat_record_gives_neither():
    for market in np.arange(19) / 100, np.zeros(50):
        assert beta_interval(market, market) is None
        assert most_influential_week(market, market) is None


def test_the_least_detectable_effect_is_found_about_four_times_in_five():
    samples = np.random.default_rng(2).normal(0, 1, (150, 40))
    least = np.mean([least_detectable_effect(mean_effect(days)) for days in samples[:30]])

    assert 0.7 < np.mean([mean_effect(days + least).significant for days in samples]) < 0.9
    assert least_detectable_effect(mean_effect(samples[0, :4])) is None
