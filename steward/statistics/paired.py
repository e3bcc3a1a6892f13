"""Whether two arms differ, from one difference for each day. Every p-value is two-sided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import scipy  # Its modules load on first use, which a simulation need not wait for.

from steward.market.bars import Floats
from steward.statistics.series import Series, known, known_pairs, varies

# Up to this many days every pattern of signs is tried; beyond it, as many are drawn at random.
_EXACT_DAYS = 14
_MIN_BLOCKS = 3
_FEWEST_BLOCKS = 4
_POWER = 0.8


class Method(StrEnum):
    EXACT_SIGN_FLIP = "exact sign-flip"
    SAMPLED_SIGN_FLIP = "sampled sign-flip"
    BLOCKS = "blocks"
    NOT_ENOUGH_DATA = "not enough data"


@dataclass(frozen=True, slots=True)
class PairedTest:
    """The mean daily difference. The interval holds the effects that the test does not reject.

    It is None where the test could reject none, as with five days at 95%.
    """

    days: int
    horizon: int
    confidence: float
    method: Method
    effect: float | None = None
    standard_error: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None

    @property
    def significant(self) -> bool:
        """For this comparison alone. Among several, judge by `holm`."""
        return self.p_value is not None and self.p_value <= 1 - self.confidence


def compare(
    candidate: Series, baseline: Series, horizon: int = 1, confidence: float = 0.95
) -> PairedTest:
    """Tests the candidate less the baseline, over the days on which both are known."""
    first, second = known_pairs(candidate, baseline)
    # The test is blind to scale, so it would find an effect in a steady rounding error.
    same = np.isclose(first, second, rtol=1e-12, atol=1e-14)
    return mean_effect(np.where(same, 0.0, first - second), horizon, confidence)


def mean_effect(differences: Series, horizon: int = 1, confidence: float = 0.95) -> PairedTest:
    """Tests the mean of daily figures, oldest first, against zero.

    `horizon` is the number of days that each figure spans. Above one, neighbours overlap, and it
    takes three horizons of days to say anything.
    """
    if horizon < 1 or not 0 < confidence < 1:
        raise ValueError("the horizon must be at least 1, and the confidence between 0 and 1")
    values = known(differences)
    if len(values) < (2 if horizon == 1 else _MIN_BLOCKS * horizon):
        effect = float(values.mean()) if len(values) else None
        return PairedTest(len(values), horizon, confidence, Method.NOT_ENOUGH_DATA, effect)
    if horizon == 1:
        return _sign_flip(values, confidence)
    return _blocks(values, horizon, confidence)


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


def more_days_needed(comparison: PairedTest, effect: float | None = None) -> int | None:
    """Further days until an effect of this size (by default the one seen) would show.

    None where the effect is zero or the noise is not yet known. A rough figure: a short record
    measures its own noise poorly.
    """
    size = abs((comparison.effect if effect is None else effect) or 0.0)
    if comparison.standard_error is None or size < 1e-12:
        return None
    alpha = 1 - comparison.confidence
    z_alpha, z_power = float(scipy.special.ndtri(1 - alpha / 2)), float(scipy.special.ndtri(_POWER))
    days = comparison.days * ((z_alpha + z_power) * comparison.standard_error / size) ** 2
    # Guenther's allowance for estimating the noise, and the least at which the test can reject.
    days += comparison.horizon * z_alpha**2 / 2
    days = max(days, comparison.horizon * math.ceil(math.log2(2 / alpha)))
    return max(0, math.ceil(days) - comparison.days)


def least_detectable_effect(comparison: PairedTest) -> float | None:
    """The smallest true daily effect that a record like this one shows four times in five."""
    if comparison.standard_error is None or comparison.low is None:
        return None
    freedom = comparison.days // comparison.horizon - 1
    quantiles = scipy.special.stdtrit(freedom, [(1 + comparison.confidence) / 2, _POWER])
    return float(quantiles.sum()) * comparison.standard_error


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted p-values in the order given. A None stays None, and still counts as a test tried."""
    ranked = sorted((p, at) for at, p in enumerate(p_values) if p is not None and not math.isnan(p))
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, at) in enumerate(ranked):
        adjusted[at] = highest = min(1.0, max(highest, (len(p_values) - rank) * p))
    return adjusted


def _sign_flip(values: Floats, confidence: float) -> PairedTest:
    """Flipping a subset's signs lowers the total just when that subset's mean is positive.

    So the sorted means of subsets give both the test and its interval (Hartigan 1969).
    """
    exact = len(values) <= _EXACT_DAYS
    sums, sizes = _all_subsets(values) if exact else _random_subsets(values)
    means = np.sort(sums[sizes > 0] / sizes[sizes > 0])
    # The empty subset is the observed pattern itself, which counts against both tails.
    patterns, unflipped = len(sizes), len(sizes) - len(means)
    tie = 1e-12 * np.abs(values).max()
    tail = unflipped + min(int((means <= tie).sum()), int((means >= -tie).sum()))
    rank = int((1 - confidence) * patterns / 2) - unflipped
    return PairedTest(
        len(values),
        1,
        confidence,
        Method.EXACT_SIGN_FLIP if exact else Method.SAMPLED_SIGN_FLIP,
        float(values.mean()),
        float(values.std(ddof=1)) / math.sqrt(len(values)),
        float(means[rank]) if rank >= 0 else None,
        float(means[-1 - rank]) if rank >= 0 else None,
        min(1.0, 2 * tail / patterns),
    )


def _all_subsets(values: Floats) -> tuple[Floats, Floats]:
    sums, sizes = np.zeros(1), np.zeros(1)
    for value in values:
        sums, sizes = np.concatenate([sums, sums + value]), np.concatenate([sizes, sizes + 1])
    return sums, sizes


def _random_subsets(values: Floats) -> tuple[Floats, Floats]:
    """The empty subset, then random ones, drawn a byte at a time so that memory stays flat."""
    random = np.random.default_rng(0)
    sums, sizes = np.zeros(2**_EXACT_DAYS), np.zeros(2**_EXACT_DAYS)
    for start in range(0, len(values), 8):
        part_sums, part_sizes = _all_subsets(values[start : start + 8])
        drawn = random.integers(len(part_sums), size=len(sums) - 1)
        sums[1:] += part_sums[drawn]
        sizes[1:] += part_sizes[drawn]
    return sums, sizes


def _blocks(values: Floats, horizon: int, confidence: float) -> PairedTest:
    """A t-test on the means of blocks at least one horizon long.

    Neighbouring blocks still share days of outcome, which is why a block bootstrap rejects far too
    often on a few months. How much they share is known from the overlap, so it is allowed for
    rather than estimated. Figures that overlap less than fully make the test cautious.
    """
    count, effect = len(values) // horizon, float(values.mean())
    means = np.array([block.mean() for block in np.array_split(values, count)])
    if not varies(means):
        p_value = 1.0 if abs(effect) < 1e-15 else 2.0 ** (1 - count)
        bound = effect if p_value == 1 or p_value <= 1 - confidence else None
        return PairedTest(
            len(values), horizon, confidence, Method.BLOCKS, effect, 0.0, bound, bound, p_value
        )
    shared = (horizon**2 - 1) / 6
    correlation = shared / (len(values) / count * horizon - 2 * shared)
    inflation = (count + 2 * correlation * (count - 1)) / (count - 2 * correlation)
    error = math.sqrt(float(means.var(ddof=1)) * inflation / count)
    freedom = (count - 1) / (1 + 2 * correlation**2)
    reach = float(scipy.special.stdtrit(freedom, (1 + confidence) / 2)) * error
    p_value = 2 * float(scipy.special.stdtr(freedom, -abs(effect) / error))
    low, high = effect - reach, effect + reach
    return PairedTest(
        len(values), horizon, confidence, Method.BLOCKS, effect, error, low, high, p_value
    )
