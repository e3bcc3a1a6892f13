"""Which names to hold. Each ranking for an open uses nothing later than the close before it.

A ranking is a score for each rebalance and name, NaN where the name cannot be chosen.
"""

import zlib
from bisect import bisect_left
from collections.abc import Mapping
from datetime import date

import numpy as np
from numpy.typing import NDArray

from steward.market.bars import Floats
from steward.studies.backtest.bar_matrix import BarMatrix, Rows

Signals = Mapping[date, Mapping[str, float]]


def momentum_scores(matrix: BarMatrix, rows: Rows, lookback: int) -> Floats:
    returns = _closes(matrix, rows - 1) / _closes(matrix, rows - 1 - lookback) - 1
    return _listed(returns, matrix, rows)


def random_scores(matrix: BarMatrix, rows: Rows, seed: int) -> Floats:
    """A hash of seed, date and symbol, so that neither the window nor a later listing moves it."""
    symbols = np.array([zlib.crc32(i.symbol.encode()) for i in matrix.instruments], np.uint64)
    days = _splitmix64(matrix.days[rows].astype(np.uint64) + np.uint64(seed << 32))
    draws = _splitmix64(days[:, None] + _splitmix64(symbols)).astype(np.float64)
    return _listed(draws, matrix, rows)


def signal_scores(matrix: BarMatrix, rows: Rows, signals: Signals) -> Floats:
    """The scores of the latest date before each day. They stand until a later date has others."""
    dates = sorted(signals)
    scores = np.full((len(rows), len(matrix.instruments)), np.nan)
    for at, row in enumerate(rows):
        if earlier := bisect_left(dates, matrix.day(row)):
            latest = signals[dates[earlier - 1]]
            scores[at] = [latest.get(i.symbol, np.nan) for i in matrix.instruments]
    return _listed(scores, matrix, rows)


def best(scores: Floats, count: int) -> Rows:
    """Columns, best first and ties by symbol; -1 where there are too few."""
    order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    return np.where(np.isnan(np.take_along_axis(scores, order, axis=1)), -1, order)


def _closes(matrix: BarMatrix, rows: Rows) -> Floats:
    return np.where(rows[:, None] >= 0, matrix.bars["close"][rows.clip(min=0)], np.nan)


def _listed(scores: Floats, matrix: BarMatrix, rows: Rows) -> Floats:
    return np.where(np.isnan(_closes(matrix, rows - 1)) | ~matrix.members[rows], np.nan, scores)


def _splitmix64(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)
