"""The panel's trader, who is asked only when the analysts take opposite sides."""

from dataclasses import dataclass
from enum import StrEnum

from steward.agents.brief_text import optional
from steward.agents.inputs import PortfolioPosition
from steward.agents.role import Report, Role, Tier
from steward.agents.roles.view import AboutOne, off_subject
from steward.agents.today import SymbolToday
from steward.journal.records import Stance

_DECISIVE_LEAD = 2


class Conflict(StrEnum):
    VALUE_TRAP = "value_trap"
    DISTRIBUTION = "distribution"
    REGIME_RISK = "regime_risk"


@dataclass(frozen=True, slots=True)
class Contradiction:
    kind: Conflict
    major: bool
    detail: str


@dataclass(frozen=True, slots=True)
class AnalystVote:
    analyst: str
    stance: Stance
    score: float
    confidence: float
    weight: float
    reason: str


@dataclass(frozen=True, slots=True)
class TieBrief(AboutOne):
    panel: tuple[AnalystVote, ...]
    not_heard: tuple[str, ...]
    contradictions: tuple[Contradiction, ...]
    position: PortfolioPosition | None
    today: SymbolToday | None = optional()


class TieBreak(Report):
    symbol: str
    reason: str
    side: Stance
    """Neutral leaves the tie, and any contradiction, unresolved."""

    def summarize(self) -> str:
        return f"{self.symbol} {self.side}. {self.reason}"


def _weigh_the_sides(brief: TieBrief) -> TieBreak:
    """A side wins if it is twice as strong: distance from 5, times confidence, times weight."""
    bulls, bears = (
        sum(abs(s.score - 5) * s.confidence * s.weight for s in brief.panel if s.stance is side)
        for side in (Stance.BULLISH, Stance.BEARISH)
    )
    side = Stance.NEUTRAL
    if max(bulls, bears) >= _DECISIVE_LEAD * min(bulls, bears) and bulls != bears:
        side = Stance.BULLISH if bulls > bears else Stance.BEARISH
    reason = f"The bulls weigh {bulls:.1f} and the bears {bears:.1f}."
    return TieBreak(symbol=brief.symbol, reason=reason, side=side)


PANEL_TRADER = Role(
    "panel_trader",
    TieBrief,
    TieBreak,
    rule=_weigh_the_sides,
    tier=Tier.LARGE,
    validate=off_subject,
    decides=True,
)
