"""The figures of a series of simple returns, one for each trading day."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from steward.market.bars import Floats
from steward.statistics.series import Series, known, known_pairs, varies
from steward.statistics.sharpe import DAYS_A_YEAR, Sharpe, sharpe_of_excess

CashRate = float | Series
"""A yearly rate as a fraction (0.05 is 5%): one for all days, or one for each."""

WEEK = 5
_LEAST_DAYS_FOR_BETA = 4 * WEEK


@dataclass(frozen=True, slots=True)
class Performance:
    days: int
    total_return: float | None
    cagr: float | None
    volatility: float | None
    sharpe: Sharpe | None
    max_drawdown: float | None
    beta: float | None


def performance(
    returns: Series, benchmark: Series | None = None, cash_rate: CashRate = 0.0
) -> Performance:
    return Performance(
        len(known(returns)),
        total_return(returns),
        cagr(returns),
        volatility(returns),
        sharpe(returns, cash_rate),
        max_drawdown(returns),
        None if benchmark is None else beta(returns, benchmark),
    )


def returns_of(equity: Series) -> Floats:
    """Simple returns of a series of values. NaN after a value that is unknown or not positive."""
    values = np.asarray(equity, dtype=np.float64)
    return values[1:] / np.where(values[:-1] > 0, values[:-1], np.nan) - 1


def total_return(returns: Series) -> float | None:
    values = known(returns)
    return float(np.prod(1 + values)) - 1 if len(values) else None


def compounded(returns: Series) -> float:
    """The total return, which is zero where no day is known."""
    return total_return(returns) or 0.0


def cagr(returns: Series) -> float | None:
    values = known(returns)
    if not len(values):
        return None
    if values.min() <= -1:
        return -1.0
    try:
        return math.expm1(float(np.log1p(values).mean()) * DAYS_A_YEAR)
    except OverflowError:
        return None


def volatility(returns: Series) -> float | None:
    """The yearly standard deviation."""
    values = known(returns)
    return float(values.std(ddof=1)) * math.sqrt(DAYS_A_YEAR) if len(values) > 1 else None


def sharpe(returns: Series, cash_rate: CashRate = 0.0) -> Sharpe | None:
    """The yearly Sharpe ratio. None for a book that never moves, whatever the cash rate does."""
    if not varies(known(returns)):
        return None
    excess = np.asarray(returns, dtype=np.float64) - cash_returns(cash_rate)
    return sharpe_of_excess(excess)


def drawdowns(returns: Series) -> Floats:
    """Each day's fall from the highest value so far, the start included, as a positive fraction."""
    growth = np.cumprod(1 + known(returns))
    peaks: Floats = np.maximum.accumulate(growth).clip(min=1.0)
    return 1 - growth / peaks


def max_drawdown(returns: Series) -> float | None:
    falls = drawdowns(returns)
    return float(falls.max()) if len(falls) else None


def blend(benchmark: Series, weight: float | Series, cash_rate: CashRate = 0.0) -> Floats:
    """The returns of `weight` in the benchmark and the rest in cash, rebalanced every day."""
    share = np.asarray(weight, dtype=np.float64)
    return share * np.asarray(benchmark, dtype=np.float64) + (1 - share) * cash_returns(cash_rate)


def cash_returns(cash_rate: CashRate) -> Floats:
    """What cash earns in one trading day."""
    return np.expm1(np.log1p(np.asarray(cash_rate, dtype=np.float64)) / DAYS_A_YEAR)


def beta(returns: Series, benchmark: Series) -> float | None:
    own, market = known_pairs(returns, benchmark)
    if not varies(market):
        return None
    market = market - market.mean()
    return float((own - own.mean()) @ market / (market @ market))


@dataclass(frozen=True, slots=True)
class WeekLeftOut:
    first: int
    last: int
    """Positions in the series that was given."""
    beta: float


def beta_interval(returns: Series, benchmark: Series) -> tuple[float, float] | None:
    """The 95% interval from HC3 errors, which allow for wild days having wild residuals."""
    own, market = known_pairs(returns, benchmark)
    if len(own) < _LEAST_DAYS_FOR_BETA or (slope := beta(own, market)) is None:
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
    if len(days) < _LEAST_DAYS_FOR_BETA or (whole := beta(own, market)) is None:
        return None
    weeks = [
        WeekLeftOut(int(days[at]), int(days[at + WEEK - 1]), without)
        for at in range(len(days) - WEEK + 1)
        if (without := beta(_without_week(own, at), _without_week(market, at))) is not None
    ]
    return max(weeks, key=lambda week: abs(week.beta - whole), default=None)


def _without_week(values: Floats, first: int) -> Floats:
    return np.concatenate([values[:first], values[first + WEEK :]])
