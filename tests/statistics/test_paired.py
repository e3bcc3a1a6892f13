import math

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter
from statsmodels.stats.multitest import multipletests

from steward.statistics.information import information_coefficient, rank_correlation
from steward.statistics.paired import (
    Method,
    block_length,
    compare,
    holm,
    mean_effect,
    more_days_needed,
)

SLEEP = [1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]


def overlapping(random, days, horizon):
    return np.convolve(random.standard_t(5, days + horizon - 1), np.ones(horizon), "valid")


def at_most_five_percent(rejections):
    """False only where the count is beyond what a true rate of 5% gives one time in a hundred."""
    return sum(rejections) <= stats.binom.ppf(0.99, len(rejections), 0.05)


def test_students_sleep_data_gives_the_known_values():
    result = mean_effect(SLEEP)

    assert result.method is Method.EXACT_SIGN_FLIP
    assert result.effect / result.standard_error == pytest.approx(4.0621, abs=5e-5)
    assert result.p_value == 4 / 1024


@pytest.mark.parametrize(("days", "tolerance"), [(9, 1e-12), (16, 0.02)])
def test_sign_flip_agrees_with_trying_every_pattern(days, tolerance):
    values = np.random.default_rng(days).normal(0.4, 1, days).round(1)
    signs = 1 - 2 * ((np.arange(2**days)[:, None] >> np.arange(days)) & 1)
    enumerated = (np.abs(signs @ values) >= abs(values.sum()) - 1e-9).mean()

    assert mean_effect(values).p_value == pytest.approx(enumerated, abs=tolerance)
    assert mean_effect(values) == mean_effect(values)


@pytest.mark.parametrize(("days", "horizon"), [(8, 1), (40, 1), (40, 5)])
def test_the_interval_holds_just_the_effects_that_are_not_rejected(days, horizon):
    values = np.random.default_rng(3).normal(size=days)
    result = mean_effect(values, horizon)

    for edge, outward in ((result.low, -1e-6), (result.high, 1e-6)):
        assert mean_effect(values - edge - outward, horizon).significant
        assert not mean_effect(values - edge + outward, horizon).significant


@pytest.mark.parametrize(
    ("days", "horizon"), [(10, 1), (30, 1), (20, 5), (33, 5), (60, 5), (30, 10), (60, 10), (60, 20)]
)
def test_identical_arms_are_called_different_at_most_one_time_in_twenty(days, horizon):
    random = np.random.default_rng([days, horizon])
    trials = [overlapping(random, days, horizon) for _ in range(400 if horizon == 1 else 1500)]

    assert at_most_five_percent([mean_effect(t, horizon).significant for t in trials])


def test_ignoring_the_overlap_would_fail_that_check():
    random = np.random.default_rng(0)

    assert not at_most_five_percent(
        [mean_effect(overlapping(random, 40, 5)).significant for _ in range(50)]
    )


@pytest.mark.parametrize(("horizon", "planted"), [(1, 0.6), (5, 3.0)])
def test_a_planted_effect_is_found_in_the_days_said_to_be_needed(horizon, planted):
    random = np.random.default_rng(horizon)
    pilots = [mean_effect(overlapping(random, 20, horizon), horizon) for _ in range(60)]
    days = 20 + round(np.mean([more_days_needed(pilot, planted) for pilot in pilots]))

    trials = [
        mean_effect(overlapping(random, days, horizon) + planted, horizon) for _ in range(200)
    ]

    assert 0.68 < np.mean([trial.significant for trial in trials]) < 0.92


def test_holm_matches_the_known_values_and_statsmodels():
    p_values = [0.0095, 0.0001, 0.0019, 0.0004, *np.linspace(0.02, 1, 11)]

    assert holm(p_values)[:4] == pytest.approx([0.114, 0.0015, 0.0247, 0.0056])
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert holm([None, 0.02]) == [None, 0.04]


def test_fewer_than_three_horizons_is_not_enough_data():
    result = mean_effect(np.arange(59.0), horizon=20)

    assert (result.method, result.effect, result.p_value) == (Method.NOT_ENOUGH_DATA, 29, None)


def test_a_day_that_either_arm_lacks_is_left_out():
    assert compare([3, None, 5, 9], [1, 1, math.nan, 5]).effect == 3


def test_rank_correlation_agrees_with_scipy_on_ties():
    scores, outcomes = [1, 1, 2, 0, 2, -1], [0.3, 0.1, 0.2, 0.2, 0.9, -0.5]

    assert rank_correlation(scores, outcomes) == pytest.approx(stats.spearmanr(scores, outcomes)[0])
    assert rank_correlation([1, 1, 1], [1, 2, 3]) is None


def test_the_information_coefficient_recovers_planted_skill_and_no_other():
    trials = np.random.default_rng(5).normal(size=(30, 2, 20, 40))

    skilled = [information_coefficient(zip(s, 0.2 * s + e, strict=True)) for s, e in trials]
    blind = [information_coefficient(zip(s, e, strict=True)) for s, e in trials]

    # A linear correlation of 0.196 among 40 names is an expected rank correlation of 0.183.
    assert all(result.significant for result in skilled)
    assert at_most_five_percent([not result.low < 0.183 < result.high for result in skilled])
    assert at_most_five_percent([result.significant for result in blind])
    assert information_coefficient([]).method is Method.NOT_ENOUGH_DATA


def correlated(correlation, days, count):
    shocks = np.random.default_rng(0).normal(size=(count, days + 50))
    return lfilter([1], [1, -correlation], shocks)[:, 50:]


def test_blocks_end_most_false_alarms_of_correlated_days():
    rows = correlated(0.8, 120, 200)
    assert sum(mean_effect(row).significant for row in rows[:50]) > 15
    assert sum(mean_effect(row, block_length(row)).significant for row in rows) <= 10


def test_independent_steady_or_few_days_are_tested_one_by_one():
    assert sum(block_length(row) == 1 for row in correlated(0, 60, 200)) >= 185
    assert block_length([0.1] * 60) == block_length([1, 2, 3, None]) == block_length([]) == 1
