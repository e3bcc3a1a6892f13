"""Judges a trial's figures: one verdict on behaviour, one on outcomes."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from steward.market.bars import Floats
from steward.replay.experiment.metrics import METRICS, MetricKind
from steward.replay.experiment.trial import Paired, Trial
from steward.statistics.paired import Method, PairedTest, compare, holm, more_days_needed
from steward.statistics.series import known_pairs

# With fewer days, a model that has shown no difference has hardly had the chance.
_FEWEST_FOR_INERT = 10
# Arms that agree because their calls failed have not shown that the change does nothing.
_MOST_FAILED_SHARE = 0.2


class Behaviour(StrEnum):
    CHANGED = "changed"
    INERT = "inert"
    INCONCLUSIVE = "inconclusive"


class Outcomes(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    INERT = "inert"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, slots=True)
class MetricEffect:
    metric: str
    kind: MetricKind
    baseline: float
    candidate: float
    """Like `baseline`, the daily mean over the days on which both are known."""
    comparison: PairedTest
    """The candidate less the baseline."""
    noise: PairedTest
    """The baseline's rerun less the baseline: what no change at all looks like."""
    margin: float | None
    identical: bool
    adjusted_p: float | None = None
    significant: bool = False
    """After Holm's adjustment."""

    @property
    def negligible(self) -> bool:
        """The whole interval lies within the margin."""
        low, high = self.comparison.low, self.comparison.high
        if low is None or high is None or self.margin is None:
            return self.identical
        return -self.margin <= low and high <= self.margin


@dataclass(frozen=True, slots=True)
class ExperimentVerdict:
    behaviour: Behaviour
    outcomes: Outcomes
    more_days_for_behaviour: int | None
    more_days_for_outcomes: int | None
    """Roughly, until an inconclusive verdict would be settled. None if there is no telling."""
    alpha: float
    tests: int
    """How many of this trial's tests the adjustment counts."""
    earlier_tests: int
    effects: tuple[MetricEffect, ...]

    def effect(self, metric: str) -> MetricEffect | None:
        """None if no day has that figure in both arms."""
        return next((each for each in self.effects if each.metric == metric), None)


def judge(
    trial: Trial,
    *,
    alpha: float = 0.05,
    metrics: Collection[str] = tuple(METRICS),
    margin_scale: float = 1.0,
    earlier_tests: int = 0,
) -> ExperimentVerdict:
    """Tests `metrics`, with Holm's adjustment over them and `earlier_tests` on the same days."""
    found = [_effect(str(name), trial.series[name], alpha, margin_scale) for name in metrics]
    effects = [effect for effect in found if effect]
    # Arms that never differ could not have raised a false alarm, so that test is not charged for.
    tested = [e for e in effects if not e.identical and e.comparison.p_value is not None]
    adjusted = holm([*(e.comparison.p_value for e in tested), *[None] * earlier_tests])
    by_name = {effect.metric: p for effect, p in zip(tested, adjusted, strict=False)}
    for at, effect in enumerate(effects):
        p = by_name.get(effect.metric, effect.comparison.p_value)
        effects[at] = replace(effect, adjusted_p=p, significant=p is not None and p <= alpha)

    behavioural = [effect for effect in effects if effect.kind is MetricKind.BEHAVIOUR]
    results = [effect for effect in effects if effect.kind is MetricKind.OUTCOME]
    behaviour = _behaviour(trial, behavioural)
    outcomes = _outcomes(trial, results, behaviour)
    strict = alpha / max(1, len(tested) + earlier_tests)
    return ExperimentVerdict(
        behaviour,
        outcomes,
        _more_days(trial, behavioural, strict) if behaviour is Behaviour.INCONCLUSIVE else None,
        _more_days(trial, results, strict) if outcomes is Outcomes.INCONCLUSIVE else None,
        alpha,
        len(tested),
        earlier_tests,
        tuple(effects),
    )


def enough_answers(trial: Trial) -> bool:
    """Whether enough was asked and answered for agreement between the arms to mean something."""
    return bool(trial.asked) and trial.failed_calls <= _MOST_FAILED_SHARE * trial.model_calls


def _effect(name: str, paired: Paired, alpha: float, margin_scale: float) -> MetricEffect | None:
    candidate, baseline = known_pairs(paired.candidate, paired.baseline)
    if not len(baseline):
        return None
    metric, terms = METRICS[name], (paired.horizon, 1 - alpha)
    return MetricEffect(
        name,
        metric.kind,
        float(baseline.mean()),
        float(candidate.mean()),
        _with_hoeffding_bound(
            compare(paired.candidate, paired.baseline, *terms), candidate - baseline
        ),
        compare(paired.rerun, paired.baseline, *terms),
        metric.margin and metric.margin * margin_scale,
        bool(np.allclose(candidate, baseline, rtol=1e-12, atol=1e-14)),
    )


def _with_hoeffding_bound(comparison: PairedTest, differences: Floats) -> PairedTest:
    """Caps a sampled p-value, whose floor enough earlier tests would lift above any alpha.

    Hoeffding's bound on the exact one has none.
    """
    if comparison.method is not Method.SAMPLED_SIGN_FLIP or comparison.p_value in (None, 1):
        return comparison
    bound = 2 * math.exp(-(differences.sum() ** 2) / (2 * (differences**2).sum()))
    return replace(comparison, p_value=min(comparison.p_value or 1, bound))


def _behaviour(trial: Trial, effects: list[MetricEffect]) -> Behaviour:
    if any(effect.significant for effect in effects):
        return Behaviour.CHANGED
    if not enough_answers(trial):
        return Behaviour.INCONCLUSIVE
    if not trial.model_calls:
        # Rules have no noise, so any difference at all is the change's doing.
        same = not trial.days_changed and all(effect.identical for effect in effects)
        return Behaviour.INERT if same else Behaviour.CHANGED
    if len(trial.days) >= _FEWEST_FOR_INERT and all(effect.negligible for effect in effects):
        return Behaviour.INERT
    return Behaviour.INCONCLUSIVE


def _outcomes(trial: Trial, effects: list[MetricEffect], behaviour: Behaviour) -> Outcomes:
    if gains := {effect.candidate > effect.baseline for effect in effects if effect.significant}:
        # Harm at one horizon is not made up for by a gain at another.
        return Outcomes.WORSE if False in gains else Outcomes.BETTER
    if behaviour is not Behaviour.INCONCLUSIVE and not trial.differences:
        return Outcomes.INERT
    bounded = [effect for effect in effects if effect.comparison.low is not None]
    if enough_answers(trial) and bounded and all(effect.negligible for effect in bounded):
        return Outcomes.INERT
    return Outcomes.INCONCLUSIVE


def _more_days(trial: Trial, effects: list[MetricEffect], strict_alpha: float) -> int | None:
    """Estimates the days until one open metric would be significant, or all negligible."""
    if not enough_answers(trial):
        return None
    to_show, to_bound = [], [max(1, _FEWEST_FOR_INERT - len(trial.days))]
    for effect in (each for each in effects if not each.negligible):
        seen = effect.comparison
        if seen.standard_error is None:
            # Too few days to know the noise: the least at which the test could speak at all.
            least = seen.horizon * math.ceil(math.log2(2 / strict_alpha))
            to_show.append(max(1, least - seen.days))
            to_bound.append(to_show[-1])
            continue
        if (days := more_days_needed(replace(seen, confidence=1 - strict_alpha))) is not None:
            to_show.append(max(1, days))
        room = (effect.margin or 0) - abs(seen.effect or 0)
        days = more_days_needed(seen, room) if room > 0 else None
        to_bound.append(to_show[-1] if days is None and to_show else days or 1)
    return min([*to_show, max(to_bound)]) if effects else None
