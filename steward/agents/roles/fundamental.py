"""The fundamental analyst."""

from dataclasses import dataclass, field
from datetime import date

from steward.agents.brief_text import OMIT_IF_NONE
from steward.agents.inputs import Evidence
from steward.agents.ratios import Ratios, ratios
from steward.agents.role import Role, Tier
from steward.agents.roles.view import ChecklistItem, View, any_figure, check, off_subject, view_from
from steward.agents.today import SymbolToday, symbol_today


@dataclass(frozen=True, slots=True)
class FundamentalBrief:
    day: date
    symbol: str
    name: str
    sector: str
    ratios: Ratios | None
    today: SymbolToday | None = field(default=None, metadata=OMIT_IF_NONE)


def fundamental_brief(evidence: Evidence, symbol: str) -> FundamentalBrief:
    about = evidence.instruments[symbol]
    return FundamentalBrief(
        evidence.day,
        symbol,
        about.name,
        about.sector,
        ratios(evidence, symbol),
        symbol_today(evidence, symbol),
    )


def _checks(brief: FundamentalBrief) -> list[ChecklistItem]:
    """A growing, profitable business with little debt, at under twenty times earnings."""
    if (figures := brief.ratios) is None:
        return []
    return [
        check("Revenue growth over the year", figures.revenue_growth, 0.05, 0),
        check("Net income growth in the quarter", figures.quarter_net_income_growth, 0.05, -0.05),
        check("Net margin", figures.net_margin, 0.10, 0),
        check("Earnings yield", figures.earnings_yield, 0.05, 0.025),
        check("Debt to equity", figures.debt_to_equity, 1, 2, ".2f"),
    ]


FUNDAMENTAL = Role(
    "fundamental",
    FundamentalBrief,
    View,
    rule=lambda brief: view_from(brief.symbol, _checks(brief)),
    tier=Tier.MIDDLE,
    skip_reason=lambda brief: (
        None if any_figure(_checks(brief)) else "no recent financial statements"
    ),
    validate=off_subject,
)
