"""Judges a learning by one replay: its two verdicts, its side effects and its new standing.

Every day is run twice without the learning. Those two runs are the controls.

Promotion needs every condition at once, so each is tested at the checkpoint's whole share of alpha.
Only the measure that was promised in advance can show a learning effective.

Any one sign of harm condemns, so those tests must share it. A loss has one tail, which is half. The
other half is split between the controls and a move against the promise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steward.agents.learning import Direction, Effect, Measure
from steward.core.grades import HEADLINE_HORIZON
from steward.evolution.by_condition import ConditionTrial
from steward.evolution.schedule import ReviewPoint
from steward.evolution.settings import Promotion
from steward.journal.learnings import Judgement, LearningVerdict, MetricEstimate, Standing
from steward.render.wording import counted
from steward.replay.experiment.metrics import MetricKind, excess_return
from steward.replay.experiment.trial import Trial
from steward.replay.experiment.verdict import (
    MetricEffect,
    differs_beyond_rerun,
    enough_answers,
    judge,
    reaches,
)
from steward.statistics.paired import block_length, mean_effect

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

MIN_DAYS = 15
RULES_NOTE = "rules do not read prompts, so replay can measure no effect"
UNTESTED_NOTE = "it changed no outcome on these days, so its harm is untested"
ELSEWHERE_NOTE = "it also changes answers where its condition does not hold"
OPPOSITE_NOTE = "it does the opposite of its promise"
EVENING_NOTE = "it reaches a book only through memory, so replay cannot measure its harm"
_OUTCOME = excess_return(HEADLINE_HORIZON)


@dataclass(frozen=True, slots=True)
class SideEffect:
    what: str
    certain: bool
    """Otherwise it may be noise: enough to hold a promotion back, but not to condemn."""


def side_effects(trial: Trial, promise: Effect | None, alpha: float) -> Iterator[SideEffect]:
    """`alpha` is the two-sided level of each test, so noise passes for certain half as often."""
    # Topping up old holdings must not hide that no new one is ever opened.
    for action, names in (_ACTIONS | {"opening positions": ("opened",)}).items():
        baseline, rerun, candidate = _counts(trial, *names)
        usual, own = min(map(np.count_nonzero, (baseline, rerun))), np.count_nonzero(candidate)
        if own < _ENDED_BELOW * usual:
            what = f"it all but ends {action}: {own} days of it, against {usual} without"
            yield SideEffect(what, _chance_of_so_few(baseline, rerun, candidate) <= alpha / 2)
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
    """The chance that the candidate acts on so few days, if each day's runs were shuffled."""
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


def _excess(what: str, extra: Counts, margin: float, alpha: float) -> Iterator[SideEffect]:
    if len(extra) and extra.mean() > margin:
        certain = mean_effect(extra, block_length(extra), 1 - alpha).significant
        yield SideEffect(f"{what}: {extra.mean():.2f} more a day", certain)


def judgement(
    trial: Trial,
    promise: Effect | None,
    point: ReviewPoint,
    harm_margin: float,
    prompts_hash: str,
    by_condition: ConditionTrial | None = None,
) -> Judgement:
    """Judges a trial whose candidate is the prompt with the learning, on probation too.

    With `by_condition`, the promise is tested where the learning's condition held.
    """
    if by_condition:
        trial = replace(trial, only_prompts_differ=False)  # Whatever the mind, it read this one.
    promised = _effect(trial, promise.measure, point) if promise else None
    measurable = reaches(trial, MetricKind.OUTCOME)
    result = _effect(trial, _OUTCOME, point) if measurable else None
    harm_alpha = point.alpha / (TESTS + 1)
    upsets = list(side_effects(trial, promise, harm_alpha))
    if by_condition and by_condition.moves_elsewhere(point.alpha):
        upsets.append(SideEffect(ELSEWHERE_NOTE, certain=False))
    notes = [upset.what for upset in upsets]
    behaviour = outcomes = LearningVerdict.INCONCLUSIVE
    harmless = False
    if not trial.asked:
        notes.append("that agent was not asked on any of these days")
    elif not (by_condition or trial.model_calls or trial.days_changed):
        behaviour = outcomes = LearningVerdict.NOT_MEASURABLE
        promised = result = None
        notes.append(RULES_NOTE)
    elif not enough_answers(trial):
        notes.append(f"{trial.failed_calls} of {trial.model_calls} calls failed")
    else:
        if by_condition and len(trial.days) >= MIN_DAYS:
            behaviour = by_condition.verdict(point.alpha, harm_alpha)
            notes.append(_days_reached(trial, by_condition))
        elif promise and promised and promised.comparison.days >= MIN_DAYS:
            behaviour = _behaviour(promised, promise.direction, harm_alpha)
        notes += [OPPOSITE_NOTE] if behaviour is LearningVerdict.HARMFUL else []
        if result and result.comparison.days >= MIN_DAYS:
            outcomes = _outcomes(result, harm_margin)
            harmless = outcomes is not LearningVerdict.HARMFUL and _within(result, harm_margin)
            # Its condition may yet arise, or what it changes may yet reach a trade.
            if result.identical and (by_condition or behaviour is LearningVerdict.EFFECTIVE):
                outcomes = _not_inert(outcomes)
                notes.append(UNTESTED_NOTE)
        if not measurable:
            outcomes = LearningVerdict.NOT_MEASURABLE
            notes.append(EVENING_NOTE)
        if differs_beyond_rerun(trial):
            behaviour, outcomes = _not_inert(behaviour), _not_inert(outcomes)
    where_met, elsewhere = by_condition.estimates(point.alpha) if by_condition else (None, None)
    return Judgement(
        probation=point.probation,
        checkpoint=point.number,
        checkpoints=point.of,
        first=trial.days[0],
        last=trial.days[-1],
        days=len(trial.days),
        alpha=point.alpha,
        prompts_hash=prompts_hash,
        behaviour=LearningVerdict.HARMFUL if any(upset.certain for upset in upsets) else behaviour,
        outcomes=outcomes,
        promised=_estimate(promised),
        excess_return=_estimate(result),
        controls_undisturbed=not upsets,
        harm_ruled_out=harmless,
        harm_margin=harm_margin,
        model_calls=trial.model_calls,
        notes=tuple(notes),
        where_met=where_met,
        elsewhere=elsewhere,
    )


def _days_reached(trial: Trial, by_condition: ConditionTrial) -> str:
    held = f"its condition held on {counted(len(by_condition.met), 'day')}"
    noise = f" (a rerun on {trial.days_changed_by_rerun})" if trial.days_changed_by_rerun else ""
    return f"{held}, and it changed the orders on {trial.days_changed}{noise}"


def with_shared_margin(found: Judgement, together: Trial, point: ReviewPoint) -> Judgement:
    """The margin of harm belongs to all learnings. `together` has them all, against none."""
    result = _effect(together, _OUTCOME, point)
    # Here an interval of zero width is a result: the learning undoes what the others do.
    within = result is not None and (result.identical or _within(result, found.harm_margin))
    found = replace(found, together=_estimate(result))
    if within and enough_answers(together):
        return found
    note = "with the learnings in force, harm beyond the margin is not ruled out"
    return replace(found, harm_ruled_out=False, notes=(*found.notes, note))


def meets_promotion_bar(found: Judgement, promotion: Promotion) -> bool:
    """Whether the verdicts suffice. `manual` and `off` use the default's bar but never promote."""
    if found.harmful or not found.controls_undisturbed:
        return False
    if promotion is Promotion.OUTCOME:
        return found.outcomes is LearningVerdict.EFFECTIVE
    kept_promise = found.behaviour is LearningVerdict.EFFECTIVE
    return kept_promise and found.harm_ruled_out and not _loss(found)


def standing_after(found: Judgement, promotion: Promotion) -> Standing:
    """The standing after a verdict. A harmful one stays on probation until git has its revert."""
    last = found.checkpoint == found.checkpoints
    if found.probation:
        return Standing.ACTIVE if last and not found.harmful else Standing.PROBATION
    if meets_promotion_bar(found, promotion) or _left_to_a_person(found):
        return Standing.WITHHELD if promotion is Promotion.OFF else Standing.READY
    deciding = found.outcomes if promotion is Promotion.OUTCOME else found.behaviour
    settled = (
        last or found.harmful or deciding in (LearningVerdict.INERT, LearningVerdict.NOT_MEASURABLE)
    )
    return Standing.WITHHELD if settled else Standing.WAITING


def standing_reason(
    found: Judgement, promotion: Promotion, automatic: bool = True
) -> tuple[str, bool]:
    """The reason for `standing_after`, and whether it leaves the operator something to decide.

    `automatic` says whether this learning may take effect without a person.
    """
    standing = standing_after(found, promotion)
    if standing is Standing.ACTIVE:
        if found.harm_ruled_out and found.controls_undisturbed:
            return f"it passed probation; {found.gist}", False
        doubt = "probation ended with harm neither shown nor ruled out"
        return f"{doubt}, and it stays in force until it is reverted; {found.gist}", True
    if standing is Standing.WITHHELD and meets_promotion_bar(found, promotion):
        return f"{found.gist}; promotion is off", False
    if standing is Standing.READY and _left_to_a_person(found):
        advice = "`steward replay --closed-loop` can measure it"
        return f"{found.gist}; it waits for your approval, and {advice}", True
    if standing is Standing.READY and (promotion is Promotion.MANUAL or not automatic):
        return f"{found.gist}; it waits for your approval", True
    if not found.probation and found.behaviour is LearningVerdict.EFFECTIVE and _loss(found):
        loss = f"{_loss(found) * 10_000:.2f} bp"
        return f"{found.gist}; its measured effect on returns is negative ({loss})", False
    return found.gist, False


def _left_to_a_person(found: Judgement) -> bool:
    """It keeps its promise, and no number of days would let replay measure its harm."""
    kept_promise = found.behaviour is LearningVerdict.EFFECTIVE and found.controls_undisturbed
    return kept_promise and found.outcomes is LearningVerdict.NOT_MEASURABLE


def _loss(found: Judgement) -> float:
    """Its measured effect on returns if that is negative, and else zero."""
    return min(found.excess_return.effect, 0.0) if found.excess_return else 0.0


def _within(result: MetricEffect, margin: float) -> bool:
    """Arms whose outcomes never differ have an interval of zero width, which rules nothing out."""
    low = result.comparison.low
    return not result.identical and low is not None and low > -margin


def _not_inert(verdict: LearningVerdict) -> LearningVerdict:
    return LearningVerdict.INCONCLUSIVE if verdict is LearningVerdict.INERT else verdict


def _effect(trial: Trial, metric: str, point: ReviewPoint) -> MetricEffect | None:
    return judge(trial, alpha=point.alpha, metrics=[metric]).effect(metric)


def _behaviour(effect: MetricEffect, direction: Direction, harm_alpha: float) -> LearningVerdict:
    moved = effect.candidate - effect.baseline
    if effect.significant and abs(moved) > abs(effect.noise.effect or 0):
        if (moved > 0) == (direction is Direction.UP):
            return LearningVerdict.EFFECTIVE
        if effect.adjusted_p is not None and effect.adjusted_p <= harm_alpha:
            return LearningVerdict.HARMFUL
    return LearningVerdict.INERT if effect.negligible else LearningVerdict.INCONCLUSIVE


def _outcomes(effect: MetricEffect, margin: float) -> LearningVerdict:
    if effect.significant:
        return (
            LearningVerdict.EFFECTIVE
            if effect.candidate > effect.baseline
            else LearningVerdict.HARMFUL
        )
    low, high = effect.comparison.low, effect.comparison.high
    # Half the margin, so that a gain as large as the harm that is feared is not written off.
    bounded = low is not None and high is not None and max(-low, high) <= margin / 2
    return LearningVerdict.INERT if bounded else LearningVerdict.INCONCLUSIVE


def _estimate(effect: MetricEffect | None) -> MetricEstimate | None:
    if effect is None:
        return None
    seen, moved = effect.comparison, effect.candidate - effect.baseline
    interval = seen.low, seen.high, seen.p_value
    return MetricEstimate(
        effect.metric, seen.days, effect.baseline, moved, *interval, effect.noise.effect
    )
