"""Tests a typed learning on the agent's own answers: where its condition held, and elsewhere.

Every replayed day starts from the record, so if a learning does nothing, the sign of each day's
difference is decided by that day's draws alone. The days therefore need no blocks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from steward.agents.typed_learning import TypedLearning, apply_literally
from steward.journal.learnings import LearningVerdict, MetricEstimate
from steward.market.bars import Floats
from steward.replay.days import ReplayedDay
from steward.statistics.paired import PairedTest, compare

# It is inert once the days on which it had something to change rule out this much of that change.
_INERT_BELOW = 0.25
_FEWEST_FOR_INERT = 10
_BASELINE, _RERUN, _CANDIDATE, _LITERAL, _LITERAL_RERUN = range(5)


@dataclass(frozen=True, slots=True)
class ConditionTrial:
    """For each day, an array with a row for each symbol, signed so that following raises it.

    Its columns are the answers of the baseline, the rerun and the candidate, and then of the first
    two had they followed the learning to the letter. Days with no such symbol are left out.
    """

    met: Sequence[Floats]
    unmet: Sequence[Floats]
    cautious: bool

    def verdict(self, alpha: float, harm_alpha: float) -> LearningVerdict:
        """Whether the promised change shows where the condition held."""
        daily = _daily(self.met)
        moved, noise = (_test(daily, arm, _BASELINE, alpha) for arm in (_CANDIDATE, _RERUN))
        if _is_beyond(moved, noise):
            if (moved.effect or 0) > 0:
                return LearningVerdict.EFFECTIVE
            if moved.p_value is not None and moved.p_value <= harm_alpha:
                return LearningVerdict.HARMFUL
        asked = daily[:, _LITERAL] - daily[:, _BASELINE]
        had_room = np.count_nonzero(asked) >= _FEWEST_FOR_INERT
        if had_room and moved.high is not None and moved.high < _INERT_BELOW * asked.mean():
            return LearningVerdict.INERT
        return LearningVerdict.INCONCLUSIVE

    def moves_elsewhere(self, alpha: float) -> bool:
        """Whether the other answers shift one way, or scatter, more than the rerun's do."""
        daily = _daily(self.unmet)
        shift, noise = (_test(daily, arm, _LITERAL, alpha) for arm in (_CANDIDATE, _LITERAL_RERUN))
        distances = _daily([np.abs(day - day[:, [_LITERAL]]) for day in self.unmet])
        scatter = _test(distances, _CANDIDATE, _LITERAL_RERUN, alpha)
        return _is_beyond(shift, noise) or (scatter.significant and (scatter.effect or 0) > 0)

    def estimates(self, alpha: float) -> tuple[MetricEstimate | None, MetricEstimate | None]:
        """Where it held and elsewhere, in the answer's own sign: a lower rating is negative."""
        sign = -1 if self.cautious else 1
        return (
            _estimate("where_met", sign * _daily(self.met), _BASELINE, _RERUN, alpha),
            _estimate("elsewhere", sign * _daily(self.unmet), _LITERAL, _LITERAL_RERUN, alpha),
        )


def condition_trial(typed: TypedLearning, runs: Sequence[Sequence[ReplayedDay]]) -> ConditionTrial:
    """`runs` are the days of the baseline, its rerun and the candidate."""
    met, unmet = list[Floats](), list[Floats]()
    for arms in zip(*runs, strict=True):
        answers = list(_answers(typed, arms))
        for days, wanted in (met, True), (unmet, False):
            if rows := [levels for holds, levels in answers if holds is wanted]:
                days.append(np.array(rows, dtype=np.float64))
    return ConditionTrial(met, unmet, typed.rule.cautious)


def _answers(
    typed: TypedLearning, arms: Sequence[ReplayedDay]
) -> Iterator[tuple[bool, list[float]]]:
    """For each symbol of each question that all arms answered: whether it holds, and its row."""
    asked = [{c.question.subject: c for c in day.calls if c.role == typed.agent} for day in arms]
    for subject, call in asked[0].items():
        brief, calls = call.question.brief, (each.get(subject) for each in asked)
        reports = [each.answer.report for each in calls if each and each.answer.report]
        if len(reports) == len(arms):
            reports += [apply_literally([typed], report, brief) for report in reports[:2]]
            levels = [typed.levels(report, brief) for report in reports]
            for symbol, holds in typed.met(brief).items():
                yield holds, [each[symbol] for each in levels]


def _daily(days: Sequence[Floats]) -> Floats:
    """A day's symbols are one observation."""
    return np.array([day.mean(axis=0) for day in days]).reshape(-1, _LITERAL_RERUN + 1)


def _test(daily: Floats, arm: int, against: int, alpha: float) -> PairedTest:
    return compare(daily[:, arm], daily[:, against], confidence=1 - alpha)


def _is_beyond(moved: PairedTest, noise: PairedTest) -> bool:
    return moved.significant and abs(moved.effect or 0) > abs(noise.effect or 0)


def _estimate(
    name: str, daily: Floats, baseline: int, rerun: int, alpha: float
) -> MetricEstimate | None:
    moved, noise = (_test(daily, arm, baseline, alpha) for arm in (_CANDIDATE, rerun))
    if moved.effect is None:
        return None
    without, interval = float(daily[:, baseline].mean()), (moved.low, moved.high, moved.p_value)
    return MetricEstimate(name, moved.days, without, moved.effect, *interval, noise.effect)
