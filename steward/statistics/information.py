"""Rank correlations and the information coefficient: whether scores predict returns."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from steward.market.bars import Floats
from steward.statistics.paired import PairedTest, mean_effect
from steward.statistics.series import Series, known_pairs, varies

_MIN_NAMES = 3


def rank_correlation(scores: Series, outcomes: Series) -> float | None:
    """Spearman's rank correlation, with ties sharing a rank."""
    first, second = known_pairs(scores, outcomes)
    if len(first) < _MIN_NAMES or not (varies(first) and varies(second)):
        return None
    return min(1.0, max(-1.0, float(np.mean(_ranks(first) * _ranks(second)))))


def information_coefficient(days: Iterable[tuple[Series, Series]], horizon: int = 1) -> PairedTest:
    """The mean of each day's rank correlation between (scores, outcomes), oldest day first.

    A day is one observation, however many names it has. One that ranks nothing is left out.
    """
    daily = [rank_correlation(*day) for day in days]
    return _as_correlation(mean_effect(daily, horizon))


def correlation_in_time(first: Series, second: Series, horizon: int = 1) -> PairedTest:
    """Spearman's between two daily series, oldest first, whose figures overlap by `horizon` days.

    It is the mean of each day's product of standardised ranks, and is tested as that mean.
    """
    left, right = known_pairs(first, second)
    if len(left) < _MIN_NAMES or not (varies(left) and varies(right)):
        return mean_effect([], horizon)
    return _as_correlation(mean_effect(_ranks(left) * _ranks(right), horizon))


def _ranks(values: Floats) -> Floats:
    """Standardised ranks. SciPy's `rankdata` is slower on so few, and slow to import."""
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    centred = ranks - float(len(values))
    standardised: Floats = centred / np.sqrt(centred @ centred / len(values))
    return standardised


def _as_correlation(result: PairedTest) -> PairedTest:
    if result.low is None or result.high is None:
        return result
    return replace(result, low=max(-1.0, result.low), high=min(1.0, result.high))
