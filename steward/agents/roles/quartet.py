"""The value, growth, quant and risk agents, who each judge the same brief."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import Field

from steward.agents.brief_text import optional
from steward.agents.inputs import Company, Evidence, LatestFiling
from steward.agents.ratios import Ratios, ratios
from steward.agents.role import Report, Role, Tier
from steward.agents.roles.news import BriefHeadline, CutHeadlines, symbol_headlines
from steward.agents.roles.technical import atr_fraction
from steward.agents.roles.view import (
    AboutOne,
    ChecklistItem,
    any_figure,
    balance,
    check,
    off_subject,
)
from steward.agents.today import SymbolToday, symbol_today
from steward.agents.votes import side_of
from steward.journal.records import Opinion, Stance
from steward.market.evidence import AnnualStatement
from steward.market.indicators import Indicators


@dataclass(frozen=True, slots=True)
class SymbolBrief(AboutOne):
    sector: str
    chart: Indicators
    atr_fraction: float | None
    return_126d_over_benchmark: float | None
    ratios: Ratios | None
    vix: float | None
    headlines: tuple[BriefHeadline, ...]
    headlines_cut: tuple[CutHeadlines, ...] | None = optional()
    today: SymbolToday | None = optional()
    weekly_closes: tuple[float, ...] | None = optional(
        "every fifth close, oldest first, ending with the last."
    )
    annual_statements: tuple[AnnualStatement, ...] | None = optional(
        "fiscal years in dollars, with M for millions and B for billions. eps is in the "
        "shares of the latest filing. cash leaves out marketable securities."
    )
    latest_filing: LatestFiling | None = optional(
        "the last report or earnings release, in the company's own words."
    )


class Thesis(Report):
    # Three fields and not a list, because a schema can compel the one and not the other.
    symbol: str
    first_fact: str
    second_fact: str
    third_fact: str
    direction: Stance
    conviction: float = Field(ge=0, le=1)
    would_change_my_mind: str

    @property
    def facts(self) -> tuple[str, ...]:
        return self.first_fact, self.second_fact, self.third_fact

    @property
    def signal(self) -> float:
        return self.direction.sign * self.conviction

    def summarize(self) -> str:
        return f"{self.symbol} {self.direction}. {' '.join(self.facts)}"

    def opinions(self) -> list[Opinion]:
        return [Opinion(self.symbol, self.signal, self.direction.value, " ".join(self.facts))]


def symbol_brief(evidence: Evidence, symbol: str) -> SymbolBrief:
    chart, benchmark = evidence.charts[symbol], evidence.charts.get(evidence.benchmark)
    own, market = chart.return_126d, benchmark.return_126d if benchmark else None
    company = evidence.companies.get(symbol, Company())
    return SymbolBrief(
        *evidence.about(symbol),
        evidence.instruments[symbol].sector,
        chart,
        atr_fraction(chart),
        None if own is None or market is None else round(own - market, 4),
        ratios(evidence, symbol),
        evidence.level("VIXCLS"),
        *symbol_headlines(evidence, symbol),
        symbol_today(evidence, symbol),
        evidence.weekly_closes.get(symbol),
        company.annual_statements or None,
        company.latest_filing,
    )


def _value(brief: SymbolBrief) -> list[ChecklistItem]:
    """Cheap is fifteen times earnings; dear is twenty-five."""
    if (figures := brief.ratios) is None:
        return []
    return [
        check("Earnings yield", figures.earnings_yield, 1 / 15, 1 / 25),
        check("Free cash flow yield", figures.free_cash_flow_yield, 0.06, 0.03),
        check("Price to book", figures.price_to_book, 1.5, 5, ".1f"),
    ]


def _growth(brief: SymbolBrief) -> list[ChecklistItem]:
    """Double digits are growth; no growth at all is decline."""
    if (figures := brief.ratios) is None:
        return []
    return [
        check("Revenue growth over the year", figures.revenue_growth, 0.10, 0),
        check("Revenue growth in the quarter", figures.quarter_revenue_growth, 0.10, 0),
        check("Net income growth in the quarter", figures.quarter_net_income_growth, 0.10, 0),
        check("Revenue acceleration", figures.revenue_acceleration, 0.02, -0.02, "+.1%"),
    ]


def _quant(brief: SymbolBrief) -> list[ChecklistItem]:
    """Momentum, relative and absolute."""
    lead = brief.return_126d_over_benchmark
    return [
        check("The six-month return over the benchmark", lead, 0.05, -0.05, "+.1%"),
        check("The three-month return", brief.chart.return_63d, 0.03, -0.03, "+.1%"),
        check("The gap to the 200-day average", brief.chart.vs_sma200, 0.02, -0.02, "+.1%"),
    ]


def _risk(brief: SymbolBrief) -> list[ChecklistItem]:
    """Bullish means that little stands to go wrong."""
    debt = brief.ratios.debt_to_equity if brief.ratios else None
    return [
        check("The average daily range", brief.atr_fraction, 0.02, 0.04),
        check("The gap to the year's high", brief.chart.vs_year_high, -0.10, -0.20, "+.1%"),
        check("Debt to equity", debt, 1, 2, ".2f"),
        check("VIX", brief.vix, 20, 30, ".1f"),
    ]


def _agent(
    name: str, checks: Callable[[SymbolBrief], list[ChecklistItem]], reason: str
) -> Role[SymbolBrief, Thesis]:
    def argue(brief: SymbolBrief) -> Thesis:
        """The balance of the checklist, carried by the three checks that lean its way most."""
        listed = checks(brief)
        signal = balance(listed)
        first, second, third, *_ = sorted(
            listed, key=lambda each: (each.lean is None, -signal * (each.lean or 0))
        )
        return Thesis(
            symbol=brief.symbol,
            first_fact=first.fact,
            second_fact=second.fact,
            third_fact=third.fact,
            direction=side_of(signal),
            conviction=round(abs(signal), 2),
            would_change_my_mind=first.reversal,
        )

    def skip_reason(brief: SymbolBrief) -> str | None:
        return None if any_figure(checks(brief)) else reason

    return Role(name, SymbolBrief, Thesis, argue, Tier.MIDDLE, skip_reason, off_subject)


QUARTET_AGENTS = (
    _agent("value", _value, "no recent financial statements"),
    _agent("growth", _growth, "no recent statements to compare with the year before"),
    _agent("quant", _quant, "too little history"),
    _agent("risk", _risk, "too little history"),
)
