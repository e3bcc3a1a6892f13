import numpy as np
import pytest
from ville import AsymptoticCS

from steward.statistics.sequential import FEWEST_DAYS, SequentialInterval, confidence_sequence
from tests.support.daily_differences import first_alarm, simulated_differences


@pytest.mark.parametrize("confidence", [0.9, 0.95, 0.99])
@pytest.mark.parametrize("days", [FEWEST_DAYS, 252, 1000])
def test_the_interval_is_that_of_an_independent_library(confidence, days):
    [values] = simulated_differences(1, days, 0.003) + 0.0004
    reference = AsymptoticCS(1 - confidence, t_opt=252, min_samples=2).fit(values)
    found = confidence_sequence(values, confidence)
    assert (found.low, found.high) == pytest.approx(reference.interval(), abs=1e-8)


def test_daily_reading_raises_few_false_alarms_where_a_fixed_interval_raises_many():
    pairs = simulated_differences(100, 252, 0.003)
    assert sum(first_alarm(pair) is not None for pair in pairs) <= 5
    days = np.arange(1, 253)
    scores = np.abs(pairs.cumsum(axis=1)) / (pairs.std(axis=1, keepdims=True) * np.sqrt(days))
    assert (scores[:, FEWEST_DAYS:] > 1.96).any(axis=1).sum() > 15


def test_a_planted_loss_is_found_as_a_loss():
    alarms = [first_alarm(pair - 0.001) for pair in simulated_differences(20, 252, 0.002)]
    assert all(alarm and alarm.high < 0 for alarm in alarms)


@pytest.mark.parametrize("difference", [0.0, 1e-16])
def test_accounts_that_trade_alike_differ_by_zero(difference):
    found = confidence_sequence([difference] * 60)
    assert (found, found.significant) == (SequentialInterval(60, 0, 0, 0), False)


def test_unknown_days_are_left_out_and_a_short_record_has_no_interval():
    assert confidence_sequence([None]) == SequentialInterval(0)
    found = confidence_sequence([0.5] * (FEWEST_DAYS - 1) + [None, float("nan")])
    assert (found, found.significant) == (SequentialInterval(FEWEST_DAYS - 1, 0.5), False)
    with pytest.raises(ValueError, match="confidence"):
        confidence_sequence([0.0], 95)
