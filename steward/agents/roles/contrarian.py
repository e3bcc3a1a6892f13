"""The contrarian, who looks for what is overdone. Like its peers, it sees no other analyst."""

from dataclasses import dataclass
from datetime import date

from steward.agents.inputs import Evidence
from steward.agents.ratios import Ratios, ratios
from steward.agents.role import Role, Tier
from steward.agents.roles.sentiment import Crowd, crowd
from steward.agents.roles.view import ChecklistItem, View, any_figure, check, off_subject, view_from
from steward.market.indicators import Indicators


@dataclass(frozen=True, slots=True)
class ContrarianBrief:
    day: date
    symbol: str
    name: str
    chart: Indicators
    ratios: Ratios | None
    crowd: Crowd


def contrarian_brief(evidence: Evidence, symbol: str, min_account_age_days: int) -> ContrarianBrief:
    return ContrarianBrief(
        evidence.day,
        symbol,
        evidence.instruments[symbol].name,
        evidence.charts[symbol],
        ratios(evidence, symbol),
        crowd(evidence, symbol, min_account_age_days),
    )


def _checks(brief: ContrarianBrief) -> list[ChecklistItem]:
    """Lean against each extreme, and against nothing that is merely ordinary."""
    return [
        check("RSI", brief.chart.rsi14, 30, 70, ".0f"),
        check("The gap to the 50-day average", brief.chart.vs_sma50, -0.10, 0.10, "+.1%"),
        check("The tone of posts", brief.crowd.tone, -0.5, 0.5, "+.2f"),
        check("Fear and greed", brief.crowd.market_fear_and_greed, 25, 75, ".0f"),
    ]


CONTRARIAN = Role(
    "contrarian",
    ContrarianBrief,
    View,
    rule=lambda brief: view_from(brief.symbol, _checks(brief)),
    # A dissenter on a weaker model than its peers would lose every argument.
    tier=Tier.MIDDLE,
    skip_reason=lambda brief: None if any_figure(_checks(brief)) else "too little history",
    validate=off_subject,
)
