"""Drops missing values from a series: a day whose figure is None, NaN or infinite."""

from collections.abc import Iterable, Sequence
from statistics import fmean, median

import numpy as np

from steward.market.bars import Floats

Series = Sequence[float | None] | Floats


def known(values: Series) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    return array[np.isfinite(array)]


def known_pairs(first: Series, second: Series) -> tuple[Floats, Floats]:
    left, right = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    if left.shape != right.shape:
        raise ValueError(f"cannot pair {left.size} figures with {right.size}")
    both = np.isfinite(left) & np.isfinite(right)
    return left[both], right[both]


def known_median(values: Iterable[float | None]) -> float | None:
    figures = known(list(values)).tolist()
    return median(figures) if figures else None


def mean_or_none(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


def varies(values: Floats) -> bool:
    """Whether the values differ by more than binary rounding."""
    return len(values) > 1 and bool(np.ptp(values) > 1e-10 * np.abs(values).max() + 1e-15)
