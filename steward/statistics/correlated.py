"""How many days to test as one block, where each day's figure resembles the day before."""

import math

from steward.statistics.series import Series, known, varies

_FEWEST_BLOCKS = 4


def block_length(differences: Series) -> int:
    """The `horizon` for a paired test: 1 unless neighbouring days are plainly correlated.

    With a correlation of r at lag one, (1 + r) / (1 - r) days are worth one independent day.
    A block holds three such runs, so that its neighbours share little with it.
    """
    values = known(differences)
    days = len(values)
    if days < 2 * _FEWEST_BLOCKS or not varies(values):
        return 1
    centred = values - values.mean()
    seen = float(centred[1:] @ centred[:-1] / (centred @ centred))
    # A short series understates its own correlation (Marriott and Pope 1954).
    correlation = min(0.99, seen + (1 + 4 * seen) / days)
    if correlation < 2 / math.sqrt(days):
        return 1
    return min(days // _FEWEST_BLOCKS, math.ceil(3 * (1 + correlation) / (1 - correlation)))
