"""The debate desk's trader, three debaters over the size of its trade, and the fund manager."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from pydantic import Field

from steward.agents.brief_text import optional
from steward.agents.inputs import Portfolio, PortfolioPosition
from steward.agents.role import Report, Role, Tier
from steward.agents.roles.researchers import AnalystReport, DebateScore, Summary
from steward.agents.roles.view import AboutOne, off_subject
from steward.agents.today import SymbolToday
from steward.agents.votes import Action, mean
from steward.journal.records import Opinion
from steward.memory.layers import Calibration, HoldingHistory

_THRESHOLD = 0.75

_ORDINARY_ATR = 0.02


@dataclass(frozen=True, slots=True)
class TraderBrief(AboutOne):
    analysts: tuple[AnalystReport, ...]
    facilitator: Summary
    tally: DebateScore
    position: PortfolioPosition | None
    holding_story: HoldingHistory | None
    track_record: tuple[Calibration, ...]
    today: SymbolToday | None = optional()


class Proposal(Report):
    symbol: str
    reason: str
    action: Action
    confidence: float = Field(ge=0, le=1)

    def summarize(self) -> str:
        return f"{self.symbol} {self.action}. {self.reason}"


def _follow_the_tally(brief: TraderBrief) -> Proposal:
    """Trade on a mean rating of 0.75 either way, unless the ratings are contested."""
    count = brief.tally
    action = Action.BUY if count.verdict > 0 else Action.SELL
    reason = f"Verdict {count.verdict:+.2f}, disagreement {count.disagreement:.2f}"
    if count.contested:
        action, reason = Action.HOLD, f"{reason}: too contested to trade"
    elif abs(count.verdict) < _THRESHOLD:
        action, reason = Action.HOLD, f"{reason}: short of {_THRESHOLD}"
    confidence = round(0.5 + (abs(count.verdict) - count.disagreement / 2) / 4, 2)
    return Proposal(symbol=brief.symbol, reason=f"{reason}.", action=action, confidence=confidence)


TRADER = Role(
    "trader",
    TraderBrief,
    Proposal,
    rule=_follow_the_tally,
    tier=Tier.LARGE,
    validate=off_subject,
    decides=True,
)


@dataclass(frozen=True, slots=True)
class RiskArgument:
    speaker: str
    round: int
    argument: str
    size: float


@dataclass(frozen=True, slots=True)
class SizingBrief(AboutOne):
    sector: str
    debate_summary: str
    tally: DebateScore
    trader: Proposal
    atr_fraction: float | None
    vix: float | None
    full_position_weight: float
    portfolio: Portfolio
    discussion: tuple[RiskArgument, ...] = ()
    today: SymbolToday | None = optional()


class Advice(Report):
    symbol: str
    argument: str
    size: float = Field(ge=0, le=1)

    def summarize(self) -> str:
        return f"{self.symbol}: {self.argument}"


class Approval(Report):
    symbol: str
    thesis: str
    invalidation: str
    action: Action
    size: float = Field(ge=0, le=1)
    confidence: float = Field(ge=0, le=1)

    def summarize(self) -> str:
        return f"{self.symbol} {self.action}. {self.thesis}"

    def opinions(self) -> list[Opinion]:
        score = self.action.sign * self.confidence
        return [Opinion(self.symbol, score, self.action.value, self.thesis)]


def _debater(
    name: str, basis: str, opening: Callable[[SizingBrief], float]
) -> Role[SizingBrief, Advice]:
    def advise(brief: SizingBrief) -> Advice:
        """Open by temperament. In later rounds, meet the last three speakers half way."""
        if brief.trader.action is not Action.BUY:
            return Advice(symbol=brief.symbol, argument="There is no purchase to size.", size=0)
        size = opening(brief)
        if any(earlier.speaker == name for earlier in brief.discussion):
            size = (size + mean([earlier.size for earlier in brief.discussion[-3:]])) / 2
        argument = f"{size:.0%} of a full position, {basis}."
        return Advice(symbol=brief.symbol, argument=argument, size=round(size, 2))

    return Role(name, SizingBrief, Advice, advise, Tier.SMALL, validate=off_subject)


def _volatility_scale(brief: SizingBrief) -> float:
    return min(1.0, _ORDINARY_ATR / brief.atr_fraction) if brief.atr_fraction else 0.5


RISK_DEBATERS = (
    _debater("risk_seeking", "since the case has cleared the bar", lambda _: 1.0),
    _debater("risk_neutral", "in step with the trader's confidence", lambda b: b.trader.confidence),
    _debater("risk_conservative", "given its volatility", lambda b: _volatility_scale(b) / 2),
)


def _take_the_middle(brief: SizingBrief) -> Approval:
    """Approve the trader's action, at the median size of the last round."""
    proposal = brief.trader
    return Approval(
        symbol=brief.symbol,
        thesis=f"{proposal.reason} {brief.debate_summary}",
        invalidation="The verdict turns to sell." if proposal.action is Action.BUY else "",
        action=proposal.action,
        size=median(argument.size for argument in brief.discussion[-len(RISK_DEBATERS) :]),
        confidence=proposal.confidence,
    )


def _validate(brief: SizingBrief, item: object) -> str | None:
    if isinstance(item, Approval) and item.action not in (brief.trader.action, Action.HOLD):
        return f"it chose to {item.action}, but the trader proposed to {brief.trader.action}"
    return off_subject(brief, item)


FUND_MANAGER = Role(
    "fund_manager",
    SizingBrief,
    Approval,
    rule=_take_the_middle,
    tier=Tier.LARGE,
    validate=_validate,
    decides=True,
)
