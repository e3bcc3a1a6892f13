"""Beta with its interval, and how much of it rests on one week."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from steward.market.bars import Floats
from steward.statistics.performance import beta
from steward.statistics.series import Series, known_pairs

WEEK = 5
_LEAST_DAYS = 4 * WEEK


@dataclass(frozen=True, slots=True)
class WeekLeftOut:
    first: int
    last: int
    """Positions in the series that was given."""
    beta: float


def beta_interval(returns: Series, benchmark: Series) -> tuple[float, float] | None:
    """The 95% interval from HC3 errors, which allow for wild days having wild residuals."""
    own, market = known_pairs(returns, benchmark)
    if len(own) < _LEAST_DAYS or (slope := beta(own, market)) is None:
        return None
    own, market = own - own.mean(), market - market.mean()
    squares = float(market @ market)
    leverage = 1 / len(own) + market**2 / squares
    if leverage.max() > 1 - 1e-9:
        return None
    scores = market * (own - slope * market) / (1 - leverage)
    quantile = float(scipy.special.stdtrit(len(own) - 2, 0.975))
    reach = quantile * math.sqrt(scores @ scores) / squares
    return slope - reach, slope + reach


def most_influential_week(returns: Floats, benchmark: Floats) -> WeekLeftOut | None:
    """The five days in a row without which beta changes most."""
    days = np.flatnonzero(np.isfinite(returns) & np.isfinite(benchmark))
    own, market = returns[days], benchmark[days]
    if len(days) < _LEAST_DAYS or (whole := beta(own, market)) is None:
        return None
    weeks = [
        WeekLeftOut(int(days[at]), int(days[at + WEEK - 1]), without)
        for at in range(len(days) - WEEK + 1)
        if (without := beta(_without_week(own, at), _without_week(market, at))) is not None
    ]
    return max(weeks, key=lambda week: abs(week.beta - whole), default=None)


def _without_week(values: Floats, first: int) -> Floats:
    return np.concatenate([values[:first], values[first + WEEK :]])
