"""Each measure that a learning may promise to move, computed from a replayed day."""

from collections.abc import Collection, Iterable
from statistics import fmean

from steward.agents.learning import CALLERS, Measure
from steward.agents.roles.evening import EveningReport
from steward.agents.roles.macro import MacroReport
from steward.agents.roles.technical import TechnicalReport
from steward.core.decision import Decision
from steward.journal.records import Stance, Step
from steward.replay.days import ReplayedDay
from steward.replay.step_runner import ReplayedCall

__all__ = ["Measure", "measure_day"]

# Prices move a holding's weight between the brief and the decision. That much is not a change.
_DRIFT = 0.005


def measure_day(day: ReplayedDay, changed: Collection[str]) -> dict[Measure, float | None]:
    """Computes one measure for a day. None where it has no value, as after a failed call.

    "The analyst's own calls" are those of the `changed` analysts, or else of all three.
    """
    calls, morning = day.calls, day.steps.get(Step.MORNING)
    reports = [each.answer.report for each in calls if each.answer.report]
    callers = CALLERS.intersection(changed) or CALLERS
    stances = [
        opinion.stance
        for each in calls
        if each.role in callers and each.answer.report
        for opinion in each.answer.report.opinions()
    ]
    values: dict[Measure, float | None] = dict.fromkeys(Measure)
    if morning and morning.decision and not morning.decision.failed:
        values |= _of_targets(morning.decision)
    return values | {
        Measure.BULLISH_SHARE: _mean(stance is Stance.BULLISH for stance in stances),
        Measure.BEARISH_SHARE: _mean(stance is Stance.BEARISH for stance in stances),
        Measure.MEAN_CONVICTION: _mean(
            a.conviction for r in reports if isinstance(r, TechnicalReport) for a in r.assessments
        ),
        Measure.STOP_DISTANCE: _mean(gap for each in calls for gap in _stop_distances(each)),
        Measure.SUGGESTED_EXPOSURE: _mean(
            r.suggested_exposure for r in reports if isinstance(r, MacroReport)
        ),
        Measure.BULLISH_OUTLOOK: _mean(
            r.outlook is Stance.BULLISH for r in reports if isinstance(r, EveningReport)
        ),
    }


def _of_targets(decision: Decision) -> dict[Measure, float | None]:
    before, intended = decision.books.before, decision.books.intended
    moves = [intended.get(s, 0.0) - before.get(s, 0.0) for s in sorted({*before, *intended})]
    return {
        Measure.NAMES_TARGETED: sum(target.weight > 0 for target in decision.targets),
        Measure.NEW_EXPOSURE: sum(move for move in moves if move > 0),
        Measure.INTENDED_EXPOSURE: sum(intended.values()),
        Measure.TURNOVER: sum(map(abs, moves)),
        Measure.SELL_SHARE: _mean(move < 0 for move in moves if abs(move) > _DRIFT),
    }


def _stop_distances(call: ReplayedCall) -> list[float]:
    if not isinstance(report := call.answer.report, TechnicalReport):
        return []
    closes = {each.chart.symbol: each.chart.close for each in call.question.brief.subjects}
    return [abs(1 - a.stop / closes[a.symbol]) for a in report.assessments if a.stop]


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None
