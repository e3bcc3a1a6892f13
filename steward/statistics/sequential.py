"""A confidence sequence: an interval for a mean daily difference that may be read every day.

It is the asymptotic sequence of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas (arXiv 2103.06476,
theorem 2.2). The chance that it ever leaves out the true mean, on any day, is at most 1 less the
confidence, once there are enough days to know the noise.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from steward.statistics.series import Series, known

FEWEST_DAYS = 20
"""The guarantee is asymptotic, so there is no interval before this many days."""

# The day on which the interval is narrowest beside a fixed one. Changing it while a record runs
# would be a second look.
_TIGHTEST_AT_DAYS = 252
# Differences of returns below this are binary rounding, in which the test would find an effect.
_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class SequentialInterval:
    """The mean daily difference so far. `low` and `high` are None before `FEWEST_DAYS`."""

    days: int
    effect: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def significant(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def confidence_sequence(differences: Series, confidence: float = 0.95) -> SequentialInterval:
    """Today's interval, from every daily difference so far. Unknown days are left out."""
    if not 0 < confidence < 1:
        raise ValueError("the confidence must be between 0 and 1")
    values = known(differences)
    values = np.where(np.abs(values) < _ROUNDING, 0.0, values)
    days = len(values)
    effect = float(values.mean()) if days else None
    if effect is None or days < FEWEST_DAYS:
        return SequentialInterval(days, effect)
    reach = float(values.std(ddof=1)) * _half_width(days, 1 - confidence)
    return SequentialInterval(days, effect, effect - reach, effect + reach)


def _half_width(days: int, alpha: float) -> float:
    """In standard deviations of one day: Robbins' normal mixture boundary, over the days."""
    tightest = -float(scipy.special.lambertw(-(alpha**2) / math.e, -1).real) - 1
    rho_squared = tightest / _TIGHTEST_AT_DAYS
    spread = days * rho_squared + 1
    return math.sqrt(spread / rho_squared * math.log(spread / alpha**2)) / days
