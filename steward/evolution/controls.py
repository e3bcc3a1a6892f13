"""What a learning did not promise to change, and so must leave alone.

Every day is run twice without the learning. Those two runs are the controls.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steward.agents.learning import Direction, Effect
from steward.agents.measure import Measure
from steward.replay.experiment.trial import Trial
from steward.replay.statistics.paired import mean_effect

TESTS = 6
"""The most that one replay makes: three actions that may end, two that may grow, and failures."""

_ACTIONS = {"buying": ("opened", "added"), "selling": ("trimmed", "closed")}
# The action that a rise in the measure explains. A fall explains the other.
_RISE_EXPLAINS = {
    Measure.NAMES_TARGETED: "buying",
    Measure.NEW_EXPOSURE: "buying",
    Measure.INTENDED_EXPOSURE: "buying",
    Measure.BULLISH_SHARE: "buying",
    Measure.MEAN_CONVICTION: "buying",
    Measure.SUGGESTED_EXPOSURE: "buying",
    Measure.SELL_SHARE: "selling",
    Measure.BEARISH_SHARE: "selling",
}
_ENDED_BELOW = 0.1
# Each day starts from the recorded book, so one trade that a learning wants is counted every day.
_EXTRA_TRADES = 1.0
_EXTRA_FAILURES = 0.1

Counts = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Disturbance:
    what: str
    certain: bool
    """Otherwise it may be noise: enough to hold a promotion back, but not to condemn."""


def disturbances(trial: Trial, promise: Effect | None, alpha: float) -> Iterator[Disturbance]:
    """`alpha` is the two-sided level of each test, so noise passes for certain half as often."""
    # Topping up old holdings must not hide that no new one is ever opened.
    for action, names in (_ACTIONS | {"opening positions": ("opened",)}).items():
        baseline, rerun, candidate = _counts(trial, *names)
        usual, own = min(map(np.count_nonzero, (baseline, rerun))), np.count_nonzero(candidate)
        if own < _ENDED_BELOW * usual:
            what = f"it all but ends {action}: {own} days of it, against {usual} without"
            yield Disturbance(what, _chance_of_so_few(baseline, rerun, candidate) <= alpha / 2)
        if action in _ACTIONS and not _explains(promise, action):
            # Chosen by the rerun and compared with the baseline, so the choice biases nothing.
            extra = (candidate - baseline)[rerun == 0]
            what = f"on control days, which had no {action}, it adds trades"
            yield from _excess(what, extra, _EXTRA_TRADES, alpha)
    baseline, _, candidate = _counts(trial, "failures")
    yield from _excess("it makes calls fail", candidate - baseline, _EXTRA_FAILURES, alpha)


def _counts(trial: Trial, *names: str) -> tuple[Counts, Counts, Counts]:
    series = [trial.series[name] for name in names]
    arms = np.array([(s.baseline, s.rerun, s.candidate) for s in series], dtype=np.float64)
    baseline, rerun, candidate = np.nansum(arms, axis=0)
    return baseline, rerun, candidate


def _chance_of_so_few(baseline: Counts, rerun: Counts, candidate: Counts) -> float:
    """Of the candidate acting on no more days than it did, were a day's three runs shuffled."""
    chances = np.ones(1)
    for share in (np.array([baseline, rerun, candidate]) > 0).mean(axis=0):
        chances = np.convolve(chances, [1 - share, share])
    return float(chances[: np.count_nonzero(candidate) + 1].sum())


def _explains(promise: Effect | None, action: str) -> bool:
    if promise is None:
        return True  # Its promise is lost, so nothing can be held against it.
    rises = promise.direction is Direction.UP
    if promise.measure not in _RISE_EXPLAINS:
        return rises and promise.measure is Measure.TURNOVER
    return (_RISE_EXPLAINS[promise.measure] == action) == rises


def _excess(what: str, extra: Counts, margin: float, alpha: float) -> Iterator[Disturbance]:
    if len(extra) and extra.mean() > margin:
        certain = mean_effect(extra, confidence=1 - alpha).significant
        yield Disturbance(f"{what}: {extra.mean():.2f} more a day", certain)
