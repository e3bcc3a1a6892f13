"""The fund flow analyst, who follows volume, insiders and institutions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from steward.agents.inputs import Company, Evidence
from steward.agents.role import Role, Tier
from steward.agents.roles.view import ChecklistItem, View, any_figure, check, off_subject, view_from
from steward.market.evidence import InsiderTrade, Ownership

INSIDER_DAYS = 90
# Form 13F is due 45 days after its quarter, and stands until the next one.
_STALE_OWNERSHIP_DAYS = 180
# A sale under a plan was decided months earlier, so it says little about today.
_PLANNED_SALE_WEIGHT = 0.25


@dataclass(frozen=True, slots=True)
class Insiders:
    """Open-market trades of the last 90 days."""

    trades: int
    roles: tuple[str, ...]
    bought_dollars: int
    sold_at_will_dollars: int
    sold_under_plans_dollars: int
    net_bought_dollars: int


@dataclass(frozen=True, slots=True)
class FlowBrief:
    day: date
    symbol: str
    name: str
    money_flow_21d: float | None
    volume_ratio_5d: float | None
    return_5d: float | None
    insiders: Insiders | None
    institutional_shares_change: float | None


def flow_brief(evidence: Evidence, symbol: str) -> FlowBrief:
    chart, company = evidence.charts[symbol], evidence.companies.get(symbol, Company())
    return FlowBrief(
        evidence.day,
        symbol,
        evidence.instruments[symbol].name,
        chart.money_flow,
        chart.volume_ratio,
        chart.return_5d,
        _insiders(company.insider_trades, evidence.day),
        _ownership_change(company.ownership, evidence.day),
    )


def _insiders(trades: Sequence[InsiderTrade], day: date) -> Insiders | None:
    recent = [trade for trade in trades if (day - trade.traded_on).days <= INSIDER_DAYS]
    if not recent:
        return None
    bought = round(sum(t.shares * t.price for t in recent if t.shares > 0))
    at_will = round(sum(-t.shares * t.price for t in recent if t.shares < 0 and not t.planned))
    planned = round(sum(-t.shares * t.price for t in recent if t.shares < 0 and t.planned))
    roles = tuple(sorted({trade.role for trade in recent if trade.role}))
    return Insiders(len(recent), roles, bought, at_will, planned, bought - at_will - planned)


def _ownership_change(quarters: Sequence[Ownership], day: date) -> float | None:
    if len(quarters) < 2 or (day - quarters[-1].period).days > _STALE_OWNERSHIP_DAYS:
        return None
    before, latest = quarters[-2:]
    return round(latest.shares / before.shares - 1, 4) if before.shares > 0 else None


def _checks(brief: FlowBrief) -> list[ChecklistItem]:
    return [
        check("Money flow over 21 days", brief.money_flow_21d, 0.05, -0.05, "+.2f"),
        _insider_check(brief.insiders),
        check("The change in 13F holdings", brief.institutional_shares_change, 0.02, -0.02, "+.1%"),
    ]


def _insider_check(insiders: Insiders | None) -> ChecklistItem:
    """Net dollars bought, as a share of all dollars traded."""
    if insiders is None:
        return ChecklistItem(None, "No insider traded.")
    bought, planned = insiders.bought_dollars, insiders.sold_under_plans_dollars
    sold = insiders.sold_at_will_dollars + planned
    net = bought - insiders.sold_at_will_dollars - _PLANNED_SALE_WEIGHT * planned
    fact = f"Insiders bought ${bought:,} and sold ${sold:,}, of which ${planned:,} under plans."
    return ChecklistItem(net / max(bought + sold, 1), fact)


FLOW = Role(
    "flow",
    FlowBrief,
    View,
    rule=lambda brief: view_from(brief.symbol, _checks(brief)),
    tier=Tier.MIDDLE,
    skip_reason=lambda brief: None if any_figure(_checks(brief)) else "no volume, Form 4 or 13F",
    validate=off_subject,
)
