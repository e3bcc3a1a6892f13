"""The Sharpe ratio's standard error, minimum track record and deflated form.

The formulas are those of Lo (2002) and of Bailey and López de Prado (2012, 2014). The plain
functions take ratios per period and raw kurtosis (normal is 3); `Sharpe` holds yearly ones.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from steward.statistics.series import Series, known, varies

DAYS_A_YEAR = 252
_CONFIDENCE = 0.95
_YEARLY = math.sqrt(DAYS_A_YEAR)
_NORMAL = NormalDist()


@dataclass(frozen=True, slots=True)
class Sharpe:
    """A yearly ratio from daily returns. Its error and interval assume independent days."""

    ratio: float
    standard_error: float
    low: float
    high: float
    days: int
    skew: float
    kurtosis: float

    def minimum_days(self) -> int | None:
        """The record it takes to show this ratio above zero. None if it is not above it."""
        days = minimum_track_record(self.ratio / _YEARLY, 0.0, self.skew, self.kurtosis)
        return None if days is None else math.ceil(days)

    def deflated(self, trials: int) -> float | None:
        """The confidence that this beats the luckiest of `trials` configurations without skill.

        Their spread is that of luck alone over these days.
        """
        ratio, hurdle = self.ratio / _YEARLY, luckiest_sharpe(trials, 1 / self.days)
        return probabilistic_sharpe(ratio, hurdle, self.days, self.skew, self.kurtosis)


def sharpe_of_excess(excess_returns: Series) -> Sharpe | None:
    values = known(excess_returns)
    if not varies(values):
        return None
    daily = float(values.mean() / values.std(ddof=1))
    ratio, error = daily * _YEARLY, standard_error(daily, len(values)) * _YEARLY
    reach = _NORMAL.inv_cdf((1 + _CONFIDENCE) / 2) * error
    scores = (values - values.mean()) / values.std()
    squares = scores * scores
    skew, kurtosis = float((squares * scores).mean()), float((squares * squares).mean())
    return Sharpe(ratio, error, ratio - reach, ratio + reach, len(values), skew, kurtosis)


def standard_error(ratio: float, periods: int) -> float:
    return math.sqrt((1 + ratio**2 / 2) / periods)


def probabilistic_sharpe(
    ratio: float, hurdle: float, periods: int, skew: float = 0.0, kurtosis: float = 3.0
) -> float | None:
    variance = _variance(ratio, skew, kurtosis)
    if periods < 2 or not variance > 0:
        return None
    return _NORMAL.cdf((ratio - hurdle) * math.sqrt((periods - 1) / variance))


def minimum_track_record(
    ratio: float, hurdle: float, skew: float = 0.0, kurtosis: float = 3.0
) -> float | None:
    """The minimum track record length, in periods."""
    variance = _variance(ratio, skew, kurtosis)
    if not (ratio - hurdle > 1e-12 and variance > 0):
        return None
    return 1 + variance * (_NORMAL.inv_cdf(_CONFIDENCE) / (ratio - hurdle)) ** 2


def luckiest_sharpe(trials: int, trial_variance: float) -> float:
    """The expected best of `trials` ratios whose true value is zero: the deflated hurdle."""
    if trials < 2:
        return 0.0
    first, second = _NORMAL.inv_cdf(1 - 1 / trials), _NORMAL.inv_cdf(1 - 1 / (trials * math.e))
    return math.sqrt(trial_variance) * ((1 - np.euler_gamma) * first + np.euler_gamma * second)


def _variance(ratio: float, skew: float, kurtosis: float) -> float:
    return 1 - skew * ratio + (kurtosis - 1) / 4 * ratio**2
