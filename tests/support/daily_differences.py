"""Simulated daily differences between two accounts, and a reader who looks at them every day."""

import numpy as np

from steward.statistics.sequential import confidence_sequence


def simulated_differences(pairs, days, deviation, seed=0):
    """A row for each pair, with mean zero: GARCH(1, 1) with Student's t shocks of 4 degrees."""
    shocks = np.random.default_rng(seed).standard_t(4, (days, pairs)) / np.sqrt(2)
    variance, rows = np.ones(pairs), []
    for shock in shocks:
        rows.append(np.sqrt(variance) * shock)
        variance = 0.05 + 0.10 * rows[-1] ** 2 + 0.85 * variance
    return deviation * np.array(rows).T


def first_alarm(differences):
    """The first interval that leaves out zero, or None."""
    daily = (confidence_sequence(differences[: day + 1]) for day in range(len(differences)))
    return next((interval for interval in daily if interval.significant), None)
