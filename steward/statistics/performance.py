"""The figures of a series of simple returns, one for each trading day."""

import math
from dataclasses import dataclass

import numpy as np

from steward.market.bars import Floats
from steward.statistics.series import Series, known, known_pairs, varies
from steward.statistics.sharpe import DAYS_A_YEAR, Sharpe, sharpe_of_excess

CashRate = float | Series
"""A yearly rate as a fraction (0.05 is 5%): one for all days, or one for each."""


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


def beta(returns: Series, benchmark: Series) -> float | None:
    own, market = known_pairs(returns, benchmark)
    if not varies(market):
        return None
    market = market - market.mean()
    return float((own - own.mean()) @ market / (market @ market))


def blend(benchmark: Series, weight: float | Series, cash_rate: CashRate = 0.0) -> Floats:
    """The returns of `weight` in the benchmark and the rest in cash, rebalanced every day."""
    share = np.asarray(weight, dtype=np.float64)
    return share * np.asarray(benchmark, dtype=np.float64) + (1 - share) * cash_returns(cash_rate)


def cash_returns(cash_rate: CashRate) -> Floats:
    """What cash earns in one trading day."""
    return np.expm1(np.log1p(np.asarray(cash_rate, dtype=np.float64)) / DAYS_A_YEAR)
