"""Rule minds with random errors, so that desks can be compared under noise without a model."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Any, ClassVar

from steward.agents.mind import AgentRequest, AgentResult
from steward.agents.role import R
from steward.agents.roles.earnings import EarningsBrief, EarningsReport
from steward.agents.roles.generalist import GeneralistBrief, decide_alone
from steward.agents.roles.macro import MacroReport, Regime
from steward.agents.roles.news import NewsReport
from steward.agents.roles.quartet import Thesis
from steward.agents.roles.researchers import Argument
from steward.agents.roles.technical import PLAIN, Assessment, Rating, TechnicalReport
from steward.agents.roles.view import View
from steward.agents.votes import side_of
from steward.journal.records import MindKind, Outcome, stance_of

Blur = Callable[[str, float], float]
"""Given a name for what is read and its true signal, the signal as read."""

# The mean step in exposure between the macro rule's regimes.
_EXPOSURE_PER_REGIME = 0.225


@dataclass(frozen=True, slots=True)
class NoisyMind:
    """Adds normal noise to roles that read evidence, and none to those that only weigh reports.

    A draw depends on the seed, the repeat, the day, the role, the subject and the item, and on
    nothing else, so neither the order of questions nor the process that asks them matters.
    """

    noise: float
    """The standard deviation of the error, on signals from -1 to 1. Zero is the plain rule."""
    seed: int = 0
    repeat: int = 0
    kind: ClassVar[MindKind] = MindKind.RULE

    def answer(self, request: AgentRequest[Any, R]) -> AgentResult[R]:
        role, brief = request.role, request.brief
        if not self.noise:
            return AgentResult(Outcome.REPORTED, role.rule(brief))
        day = brief.filed if isinstance(brief, EarningsBrief) else getattr(brief, "day", "")
        blur = partial(self._blur, f"{day}|{role.name}|{request.subject}")
        report: Any
        if isinstance(brief, GeneralistBrief):
            report = decide_alone(brief, lambda read: _add_noise(read, blur))
        else:
            report = _add_noise(role.rule(brief), blur)
        return AgentResult(Outcome.REPORTED, report)

    def _blur(self, request: str, item: str, signal: float) -> float:
        hashed = hashlib.sha256(f"{self.seed}|{self.repeat}|{request}|{item}".encode()).digest()
        quantile = (int.from_bytes(hashed[:6]) + 0.5) / 2**48
        return round(min(max(NormalDist(signal, self.noise).inv_cdf(quantile), -1), 1), 3)


def _add_noise(report: Any, blur: Blur) -> Any:
    match report:
        case View():
            signal = blur("view", report.signal)
            return View.of(report.symbol, signal, report.confidence, report.reason)
        case Thesis():
            signal = blur("thesis", report.signal)
            return report.replace(direction=side_of(signal), conviction=abs(signal))
        case Argument():
            marks = [m.replace(rating=2 * blur(m.analyst, m.rating / 2)) for m in report.ratings]
            return report.replace(ratings=marks)
        case TechnicalReport():
            rated = [_rated(a, blur(f"chart {a.symbol}", a.score)) for a in report.assessments]
            return TechnicalReport(assessments=rated)
        case NewsReport():
            return report.rescored(lambda item: blur(f"news {item.symbol}", item.score))
        case MacroReport():
            true = report.opinions()[0].score
            read = round(blur("regime", true))
            exposure = round(report.suggested_exposure + _EXPOSURE_PER_REGIME * (read - true), 3)
            regime = (Regime.RISK_OFF, Regime.NEUTRAL, Regime.RISK_ON)[read + 1]
            return report.replace(regime=regime, suggested_exposure=exposure)
        case EarningsReport():
            signal = blur(report.symbol, report.opinions()[0].score)
            return report.replace(stance=stance_of(signal), conviction=abs(signal))
    return report


def _rated(assessment: Assessment, signal: float) -> Assessment:
    """The rating and conviction whose score is `signal`."""
    strong = abs(signal) > PLAIN
    direction = ((signal > 0) - (signal < 0)) * (2 if strong else 1)
    conviction = abs(signal) if strong else round(abs(signal) / PLAIN, 4)
    return assessment.replace(rating=list(Rating)[direction + 2], conviction=conviction)
