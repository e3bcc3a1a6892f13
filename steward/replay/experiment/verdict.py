"""Judges a trial's figures: one verdict on behaviour, one on outcomes."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from steward.agents.roles.evening import EVENING
from steward.market.bars import Floats
from steward.replay.experiment.metrics import DISTANCES, METRICS, NET_RETURN, MetricKind
from steward.replay.experiment.trial import Paired, Trial
from steward.statistics.paired import (
    Method,
    PairedTest,
    block_length,
    compare,
    holm,
    more_days_needed,
)
from steward.statistics.series import known_pairs

# With fewer days, a model that has shown no difference has hardly had the chance.
_FEWEST_FOR_INERT = 10
# Arms that agree because their calls failed have not shown that the change does nothing.
_MOST_FAILED_SHARE = 0.2
# A one-sided test at 10%. The bar is low, since clearing it only withholds the word "inert".
_BEYOND_RERUN_ERRORS = 1.28


class Behaviour(StrEnum):
    CHANGED = "changed"
    INERT = "inert"
    INCONCLUSIVE = "inconclusive"
    NOT_MEASURABLE = "not measurable"


class Outcomes(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    INERT = "inert"
    INCONCLUSIVE = "inconclusive"
    NOT_MEASURABLE = "not measurable"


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
    effects = [e if reaches(trial, e.kind) else _unmeasured(e) for e in found if e]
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
    more_for_behaviour = more_for_outcomes = None
    if behaviour is Behaviour.INCONCLUSIVE:
        more_for_behaviour = _more_days(trial, behavioural, strict, may_be_inert=True)
    if outcomes is Outcomes.INCONCLUSIVE:
        may_be_inert = behaviour is not Behaviour.CHANGED
        more_for_outcomes = _more_days(trial, results, strict, may_be_inert)
    return ExperimentVerdict(
        behaviour,
        outcomes,
        more_for_behaviour,
        more_for_outcomes,
        alpha,
        len(tested),
        earlier_tests,
        tuple(effects),
    )


def enough_answers(trial: Trial) -> bool:
    """Whether enough was asked and answered for agreement between the arms to mean something."""
    return bool(trial.asked) and trial.failed_calls <= _MOST_FAILED_SHARE * trial.model_calls


def reaches(trial: Trial, kind: MetricKind) -> bool:
    """Whether the change could have moved figures of that kind. If not, they are equal by design.

    Rules read no prompt, and the evening acts only through memory, which stays as recorded.
    """
    if trial.days_changed:
        return True
    if not trial.asked or (trial.only_prompts_differ and not trial.model_calls):
        return False
    return kind is not MetricKind.OUTCOME or trial.asked.keys() != {EVENING.name}


def differs_beyond_rerun(trial: Trial) -> bool:
    """Whether the candidate changed trades or stops on more days than noise explains.

    Where the rerun changed no day, a single one is enough.
    """
    own, rerun = trial.days_changed, trial.days_changed_by_rerun
    if own <= rerun:
        return False
    error = math.sqrt((own + rerun) * (1 - (own + rerun) / (2 * len(trial.days))))
    return not rerun or own - rerun > _BEYOND_RERUN_ERRORS * error


def _unmeasured(effect: MetricEffect) -> MetricEffect:
    """Without the interval of zero width, which would read as proof of no effect."""
    seen = effect.comparison
    blank = PairedTest(seen.days, seen.horizon, seen.confidence, Method.NOT_ENOUGH_DATA)
    return replace(effect, comparison=blank, noise=blank)


def _effect(name: str, paired: Paired, alpha: float, margin_scale: float) -> MetricEffect | None:
    candidate, baseline = known_pairs(paired.candidate, paired.baseline)
    if not len(baseline):
        return None
    metric, horizon = METRICS[name], paired.horizon
    if metric.kind is MetricKind.BEHAVIOUR and name not in DISTANCES:
        horizon = max(horizon, block_length(candidate - baseline))
    terms = horizon, 1 - alpha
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
    if not reaches(trial, MetricKind.BEHAVIOUR):
        return Behaviour.NOT_MEASURABLE
    if any(effect.significant for effect in effects):
        return Behaviour.CHANGED
    if not enough_answers(trial):
        return Behaviour.INCONCLUSIVE
    if not trial.model_calls:
        # Rules have no noise, so any difference at all is the change's doing.
        same = not trial.days_changed and all(effect.identical for effect in effects)
        return Behaviour.INERT if same else Behaviour.CHANGED
    if differs_beyond_rerun(trial) or len(trial.days) < _FEWEST_FOR_INERT:
        return Behaviour.INCONCLUSIVE
    return Behaviour.INERT if all(e.negligible for e in effects) else Behaviour.INCONCLUSIVE


def _outcomes(trial: Trial, effects: list[MetricEffect], behaviour: Behaviour) -> Outcomes:
    if not reaches(trial, MetricKind.OUTCOME):
        return Outcomes.NOT_MEASURABLE
    # Holding more in a rising market is no skill, so the net return only stands against "inert".
    clear = [effect for effect in effects if effect.significant and effect.metric != NET_RETURN]
    if gains := {effect.candidate > effect.baseline for effect in clear}:
        # Harm at one horizon is not made up for by a gain at another.
        return Outcomes.WORSE if False in gains else Outcomes.BETTER
    if behaviour is not Behaviour.INCONCLUSIVE and not trial.days_changed:
        return Outcomes.INERT
    if behaviour is Behaviour.CHANGED or differs_beyond_rerun(trial):
        # One day's decisions may move the book little, and yet add up when traded day after day.
        return Outcomes.INCONCLUSIVE
    bounded = [effect for effect in effects if effect.comparison.low is not None]
    if enough_answers(trial) and bounded and all(effect.negligible for effect in bounded):
        return Outcomes.INERT
    return Outcomes.INCONCLUSIVE


def _more_days(
    trial: Trial, effects: list[MetricEffect], strict_alpha: float, may_be_inert: bool
) -> int | None:
    """Estimates the days until one open metric would be significant, or all negligible."""
    if not enough_answers(trial):
        return None
    to_show, to_bound = [], [max(1, _FEWEST_FOR_INERT - len(trial.days))]
    for effect in (each for each in effects if not (may_be_inert and each.negligible)):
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
    if not may_be_inert or differs_beyond_rerun(trial):
        return min(to_show, default=None)
    return min([*to_show, max(to_bound)]) if effects else None
