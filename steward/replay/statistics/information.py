"""Whether scores rank what follows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from steward.replay.statistics.paired import Comparison, mean_effect
from steward.replay.statistics.series import Series, known_pairs, varies

_MIN_NAMES = 3


def rank_correlation(scores: Series, outcomes: Series) -> float | None:
    """Spearman's, with ties sharing a rank."""
    first, second = known_pairs(scores, outcomes)
    if len(first) < _MIN_NAMES or not (varies(first) and varies(second)):
        return None
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])


def information_coefficient(
    days: Iterable[tuple[Series, Series]], horizon: int = 1, confidence: float = 0.95, seed: int = 0
) -> Comparison:
    """The mean of each day's rank correlation between (scores, outcomes), oldest day first.

    A day is one observation, however many names it has. One that ranks nothing is left out.
    """
    result = mean_effect([rank_correlation(*day) for day in days], horizon, confidence, seed)
    if result.low is None or result.high is None:
        return result
    return replace(result, low=max(-1.0, result.low), high=min(1.0, result.high))
