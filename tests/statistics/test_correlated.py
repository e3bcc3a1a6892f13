import numpy as np
from scipy.signal import lfilter

from steward.statistics.correlated import block_length
from steward.statistics.paired import mean_effect


def series(correlation, days, count):
    shocks = np.random.default_rng(0).normal(size=(count, days + 50))
    return lfilter([1], [1, -correlation], shocks)[:, 50:]


def test_blocks_end_most_false_alarms_of_correlated_days():
    rows = series(0.8, 120, 200)
    assert sum(mean_effect(row).significant for row in rows[:50]) > 15
    assert sum(mean_effect(row, block_length(row)).significant for row in rows) <= 10


def test_independent_steady_or_few_days_are_tested_one_by_one():
    assert sum(block_length(row) == 1 for row in series(0, 60, 200)) >= 185
    assert block_length([0.1] * 60) == block_length([1, 2, 3, None]) == block_length([]) == 1
