"""The closed list of adjustments that a typed learning may ask for, and what each does to a report.

None raises a weight above what is held or was wanted, suggests more exposure, or touches a stop.
Sentences in prompt repositories are read back by these words, so never change them.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from steward.agents.conditions import Condition, Operator
from steward.agents.prompts import Editable
from steward.agents.roles.earnings import EarningsReport
from steward.agents.roles.evening import EveningReport
from steward.agents.roles.macro import MacroReport, Regime
from steward.agents.roles.news import NewsReport
from steward.agents.roles.portfolio_manager import Allocation, ManagerBrief, ManagerReport
from steward.agents.roles.technical import Rating, TechnicalReport
from steward.core.intents import Trigger
from steward.journal.records import MARKET, Stance

Symbols = Collection[str]

_MOST_SCORE = 0.1
_CHART_TRIGGERS = (Trigger.NONE, Trigger.BELOW_TREND, Trigger.DOWNGRADE, Trigger.TARGET_REACHED)


class LearningAdjustment(StrEnum):
    RATE_LOWER = "rate_lower"
    HOLD_NOT_SELL = "hold_not_sell"
    SCORE_LOW = "score_low"
    LESS_EXPOSURE = "less_exposure"
    NEUTRAL_NOT_RISK_OFF = "neutral_not_risk_off"
    NEUTRAL_NOT_BULLISH = "neutral_not_bullish"
    HALF_WEIGHT = "half_weight"
    PASS = "pass"
    KEEP = "keep"
    NO_BULLISH_OUTLOOK = "no_bullish_outlook"


@dataclass(frozen=True, slots=True)
class AdjustmentRule:
    agent: Editable
    words: str
    apply: Callable[[Any, Any, Symbols], Any]
    """Given a report, its brief and the symbols that meet the condition: the adjusted report."""
    levels: Callable[[Any, Any], Mapping[str, float]]
    """Given a report and its brief: for each symbol, the number that it moves."""
    cautious: bool = True
    """It lowers that number, and so helps where outcomes are poor. Otherwise it raises it."""
    needs: Condition | None = None
    """A condition that a learning with this adjustment must name."""


def _rerating(new: Mapping[Rating, Rating]) -> Callable[[Any, Any, Symbols], TechnicalReport]:
    def apply(report: TechnicalReport, _: object, met: Symbols) -> TechnicalReport:
        rated = [
            a.replace(rating=new[a.rating], reason=f"{a.reason} (a learning changed {a.rating})")
            if a.symbol in met and a.rating in new
            else a
            for a in report.assessments
        ]
        return report.replace(assessments=rated)

    return apply


def _score_low(report: NewsReport, _: object, met: Symbols) -> NewsReport:
    return report.rescored(lambda i: min(i.score, _MOST_SCORE) if i.symbol in met else i.score)


def _less_exposure(report: MacroReport, *_: object) -> MacroReport:
    reason = f"{report.reason} A learning took a quarter off the exposure."
    exposure = round(0.75 * report.suggested_exposure, 4)
    return report.replace(suggested_exposure=exposure, reason=reason)


def _neutral_not_risk_off(report: MacroReport, *_: object) -> MacroReport:
    if report.regime is not Regime.RISK_OFF:
        return report
    reason = f"{report.reason} A learning changed risk_off."
    return report.replace(regime=Regime.NEUTRAL, reason=reason)


def _neutral_not_bullish(report: EarningsReport, *_: object) -> EarningsReport:
    return report.replace(stance=Stance.NEUTRAL) if report.stance is Stance.BULLISH else report


def _no_bullish_outlook(report: EveningReport, *_: object) -> EveningReport:
    return report.replace(outlook=Stance.NEUTRAL) if report.outlook is Stance.BULLISH else report


def _retargeted(report: ManagerReport, targets: list[Allocation], how: str) -> ManagerReport:
    if not (changed := [target.symbol for target in report.targets if target not in targets]):
        return report
    summary = f"{report.summary} A learning {how} {', '.join(changed)}."
    return report.replace(targets=targets, summary=summary)


def _half_weight(report: ManagerReport, _: object, met: Symbols) -> ManagerReport:
    halved = [t.replace(weight=t.weight / 2) if t.symbol in met else t for t in report.targets]
    return _retargeted(report, halved, "halved")


def _pass(report: ManagerReport, brief: ManagerBrief, met: Symbols) -> ManagerReport:
    held = brief.portfolio.weight
    left = [t for t in report.targets if t.symbol not in met or t.weight <= held(t.symbol)]
    return _retargeted(report, left, "passed on")


def _keep(report: ManagerReport, brief: ManagerBrief, met: Symbols) -> ManagerReport:
    """Drops those sales, and then the least wanted purchases until they free as much weight."""
    if brief.macro and brief.macro.regime is Regime.RISK_OFF:
        return report
    held = brief.portfolio.weight
    sales = (t for t in report.targets if not t.weight and t.trigger in _CHART_TRIGGERS)
    dropped = {t.symbol for t in sales if t.symbol in met}
    extra = sum(map(held, sorted(dropped)))
    for target in reversed(report.targets):
        if extra > 0 and (added := target.weight - held(target.symbol)) > 0:
            dropped.add(target.symbol)
            extra -= added
    left = [t for t in report.targets if t.symbol not in dropped]
    return _retargeted(report, left, "left alone")


def _ratings(report: TechnicalReport, _: object) -> dict[str, float]:
    return {a.symbol: a.rating.direction for a in report.assessments}


def _scores(report: Any, _: object) -> dict[str, float]:
    return {opinion.symbol: opinion.score for opinion in report.opinions()}


def _exposure(report: MacroReport, _: object) -> dict[str, float]:
    return {MARKET: report.suggested_exposure}


def _weights(report: ManagerReport, brief: ManagerBrief) -> dict[str, float]:
    held = {position.symbol: position.weight for position in brief.portfolio.positions}
    return held | {target.symbol: target.weight for target in report.targets}


ADJUSTMENTS: Mapping[LearningAdjustment, AdjustmentRule] = {
    LearningAdjustment.RATE_LOWER: AdjustmentRule(
        Editable.TECHNICAL,
        "rate that symbol one step lower than you otherwise would",
        _rerating(dict(zip(list(Rating)[1:], Rating, strict=False))),
        _ratings,
    ),
    LearningAdjustment.HOLD_NOT_SELL: AdjustmentRule(
        Editable.TECHNICAL,
        "rate that symbol hold where you would have rated it sell",
        _rerating({Rating.SELL: Rating.HOLD}),
        _ratings,
        cautious=False,
    ),
    LearningAdjustment.SCORE_LOW: AdjustmentRule(
        Editable.NEWS, f"score that symbol no higher than {_MOST_SCORE}", _score_low, _scores
    ),
    LearningAdjustment.LESS_EXPOSURE: AdjustmentRule(
        Editable.MACRO,
        "suggest three quarters of the exposure that you otherwise would",
        _less_exposure,
        _exposure,
    ),
    LearningAdjustment.NEUTRAL_NOT_RISK_OFF: AdjustmentRule(
        Editable.MACRO,
        "report neutral in place of risk_off, but suggest no more exposure for it",
        _neutral_not_risk_off,
        _scores,
        cautious=False,
        needs=Condition(field="spread_change_1m", op=Operator.BELOW, value=0),
    ),
    LearningAdjustment.NEUTRAL_NOT_BULLISH: AdjustmentRule(
        Editable.EARNINGS,
        "give a neutral stance where you would have given a bullish one",
        _neutral_not_bullish,
        _scores,
    ),
    LearningAdjustment.HALF_WEIGHT: AdjustmentRule(
        Editable.PORTFOLIO_MANAGER,
        "give that symbol half the target weight that you otherwise would",
        _half_weight,
        _weights,
    ),
    LearningAdjustment.PASS: AdjustmentRule(
        Editable.PORTFOLIO_MANAGER, "do not buy that symbol or add to it", _pass, _weights
    ),
    LearningAdjustment.KEEP: AdjustmentRule(
        Editable.PORTFOLIO_MANAGER,
        "keep a holding that you would sell on its chart alone and buy that much less, except in "
        "risk_off",
        _keep,
        _weights,
        cautious=False,
    ),
    LearningAdjustment.NO_BULLISH_OUTLOOK: AdjustmentRule(
        Editable.EVENING,
        "give a neutral outlook where you would have given a bullish one",
        _no_bullish_outlook,
        _scores,
    ),
}
