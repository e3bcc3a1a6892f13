"""The debate desk's trader."""

from dataclasses import dataclass, field
from datetime import date

from pydantic import Field

from steward.agents.brief_text import OMIT_IF_NONE
from steward.agents.inputs import PortfolioPosition
from steward.agents.role import Report, Role, Tier
from steward.agents.roles.researchers import AnalystReport, DebateScore, Summary
from steward.agents.roles.view import off_subject
from steward.agents.today import SymbolToday
from steward.agents.votes import Action
from steward.memory.layers import Calibration, HoldingHistory

_THRESHOLD = 0.75


@dataclass(frozen=True, slots=True)
class TraderBrief:
    day: date
    symbol: str
    name: str
    analysts: tuple[AnalystReport, ...]
    facilitator: Summary
    tally: DebateScore
    position: PortfolioPosition | None
    holding_story: HoldingHistory | None
    track_record: tuple[Calibration, ...]
    today: SymbolToday | None = field(default=None, metadata=OMIT_IF_NONE)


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
