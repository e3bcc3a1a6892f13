"""The analysts of one symbol: fundamental, sentiment, fund flow and the contrarian.

Each gives a `View`, and none sees another's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

from steward.agents.brief_text import optional
from steward.agents.inputs import Company, Evidence
from steward.agents.ratios import Ratios, ratios
from steward.agents.role import Role, Tier
from steward.agents.roles.view import (
    AboutOne,
    ChecklistItem,
    View,
    any_figure,
    check,
    off_subject,
    view_from,
)
from steward.agents.today import SymbolToday, symbol_today
from steward.agents.tone import tone
from steward.market.evidence import InsiderTrade, Ownership
from steward.market.indicators import Indicators

_MOST_POSTS = 40
# Three neutral posts are added to the count, so that one voice is not a crowd.
_PRIOR_POSTS = 3

INSIDER_DAYS = 90
# Form 13F is due 45 days after its quarter, and stands until the next one.
_STALE_OWNERSHIP_DAYS = 180
# A sale under a plan was decided months earlier, so it says little about today.
_PLANNED_SALE_WEIGHT = 0.25

A = TypeVar("A", bound=AboutOne)


def _analyst(
    name: str, brief_type: type[A], checks: Callable[[A], list[ChecklistItem]], lacking: str
) -> Role[A, View]:
    """Its rule is the balance of its checklist. With no figure to check, it abstains."""
    return Role(
        name,
        brief_type,
        View,
        rule=lambda brief: view_from(brief.symbol, checks(brief)),
        tier=Tier.MIDDLE,
        skip_reason=lambda brief: None if any_figure(checks(brief)) else lacking,
        validate=off_subject,
    )


@dataclass(frozen=True, slots=True)
class FundamentalBrief(AboutOne):
    sector: str
    ratios: Ratios | None
    today: SymbolToday | None = optional()


def fundamental_brief(evidence: Evidence, symbol: str) -> FundamentalBrief:
    sector, today = evidence.instruments[symbol].sector, symbol_today(evidence, symbol)
    return FundamentalBrief(*evidence.about(symbol), sector, ratios(evidence, symbol), today)


def _fundamental_checks(brief: FundamentalBrief) -> list[ChecklistItem]:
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


FUNDAMENTAL = _analyst(
    "fundamental", FundamentalBrief, _fundamental_checks, "no recent financial statements"
)


@dataclass(frozen=True, slots=True)
class Crowd:
    posts: tuple[str, ...]
    """Newest first, each wording once."""
    posts_from_new_accounts_left_out: int
    market_put_call_ratio: float | None
    market_fear_and_greed: float | None

    @property
    def tone(self) -> float | None:
        """From -1 to 1, by a count of words."""
        return sum(map(tone, self.posts)) / (len(self.posts) + _PRIOR_POSTS) if self.posts else None


@dataclass(frozen=True, slots=True)
class SentimentBrief(AboutOne):
    crowd: Crowd


def crowd(evidence: Evidence, symbol: str, min_account_age_days: int) -> Crowd:
    """A post whose account's age is unknown is kept, since feeds do not state it."""
    posts = sorted((p for p in evidence.posts if symbol in p.symbols), key=lambda p: p.known_at)
    kept = [
        post.text
        for post in reversed(posts)
        if post.account_age_days is None or post.account_age_days >= min_account_age_days
    ]
    return Crowd(
        tuple(dict.fromkeys(kept))[:_MOST_POSTS],
        len(posts) - len(kept),
        evidence.level("PUT_CALL"),
        evidence.level("FEAR_GREED"),
    )


def sentiment_brief(evidence: Evidence, symbol: str, min_account_age_days: int) -> SentimentBrief:
    return SentimentBrief(*evidence.about(symbol), crowd(evidence, symbol, min_account_age_days))


def _follow_the_crowd(brief: SentimentBrief) -> View:
    """The tone of the posts, and each market-wide gauge that is supplied at half strength."""
    heard = brief.crowd
    gauges = (
        check("The put/call ratio", heard.market_put_call_ratio, 0.7, 1.0, ".2f"),
        check("Fear and greed", heard.market_fear_and_greed, 55, 45, ".0f"),
    )
    posts = ChecklistItem(
        heard.tone, f"The tone of {len(heard.posts)} posts is {heard.tone or 0:+.2f}."
    )
    halved = [ChecklistItem(each.lean / 2, each.fact) for each in gauges if each.lean is not None]
    return view_from(brief.symbol, [posts, *halved])


def _skip_reason(brief: SentimentBrief) -> str | None:
    heard = brief.crowd
    if heard.posts or (heard.market_put_call_ratio, heard.market_fear_and_greed) != (None, None):
        return None
    return "only posts from new accounts" if heard.posts_from_new_accounts_left_out else "no posts"


SENTIMENT = Role(
    "sentiment", SentimentBrief, View, _follow_the_crowd, Tier.MIDDLE, _skip_reason, off_subject
)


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
class FlowBrief(AboutOne):
    money_flow_21d: float | None
    volume_ratio_5d: float | None
    return_5d: float | None
    insiders: Insiders | None
    institutional_shares_change: float | None


def flow_brief(evidence: Evidence, symbol: str) -> FlowBrief:
    chart, company = evidence.charts[symbol], evidence.companies.get(symbol, Company())
    return FlowBrief(
        *evidence.about(symbol),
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


def _flow_checks(brief: FlowBrief) -> list[ChecklistItem]:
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


FLOW = _analyst("flow", FlowBrief, _flow_checks, "no volume, Form 4 or 13F")


@dataclass(frozen=True, slots=True)
class ContrarianBrief(AboutOne):
    chart: Indicators
    ratios: Ratios | None
    crowd: Crowd


def contrarian_brief(evidence: Evidence, symbol: str, min_account_age_days: int) -> ContrarianBrief:
    return ContrarianBrief(
        *evidence.about(symbol),
        evidence.charts[symbol],
        ratios(evidence, symbol),
        crowd(evidence, symbol, min_account_age_days),
    )


def _contrarian_checks(brief: ContrarianBrief) -> list[ChecklistItem]:
    """Lean against each extreme, and against nothing that is merely ordinary."""
    return [
        check("RSI", brief.chart.rsi14, 30, 70, ".0f"),
        check("The gap to the 50-day average", brief.chart.vs_sma50, -0.10, 0.10, "+.1%"),
        check("The tone of posts", brief.crowd.tone, -0.5, 0.5, "+.2f"),
        check("Fear and greed", brief.crowd.market_fear_and_greed, 25, 75, ".0f"),
    ]


# A dissenter on a weaker model than its peers would lose every argument, so it has their tier.
CONTRARIAN = _analyst("contrarian", ContrarianBrief, _contrarian_checks, "too little history")
