"""A company's statements set against its price. Code computes every ratio that an agent reads."""

from dataclasses import dataclass
from datetime import date

from steward.agents.inputs import Company, Evidence

# The newest statements of a punctual filer are up to six months old.
_STALE_AFTER_DAYS = 270
# Under this, the price is likelier adjusted for a later split than a bargain, and is not used.
_LEAST_CREDIBLE_PE = 3


@dataclass(frozen=True, slots=True)
class Ratios:
    """Fractions, over the twelve months to `period_end` unless named `quarter_`.

    Growth is against a year earlier. None means not reported, or without meaning.
    """

    period_end: date
    market_value_millions: float | None
    revenue_millions: float | None
    net_income_millions: float | None
    price_to_earnings: float | None
    earnings_yield: float | None
    free_cash_flow_yield: float | None
    price_to_book: float | None
    price_to_sales: float | None
    operating_margin: float | None
    net_margin: float | None
    return_on_equity: float | None
    debt_to_equity: float | None
    revenue_growth: float | None
    net_income_growth: float | None
    quarter_revenue_growth: float | None
    quarter_net_income_growth: float | None
    revenue_acceleration: float | None
    """The quarter's revenue growth less the year's."""


def ratios(evidence: Evidence, symbol: str) -> Ratios | None:
    """None where there are no statements, or only stale ones."""
    company = evidence.companies.get(symbol, Company())
    filed = company.financials
    if filed is None or (evidence.day - filed.period_end).days > _STALE_AFTER_DAYS:
        return None
    price: float | None = evidence.latest_price(symbol) * company.split_since_filing
    if (_ratio(price, filed.year_eps) or _LEAST_CREDIBLE_PE) < _LEAST_CREDIBLE_PE:
        price = None
    worth = price * filed.shares_outstanding if price and filed.shares_outstanding else None
    earnings_yield = _ratio(filed.year_eps, price)
    quarter, year = filed.quarter_revenue_growth, filed.year_revenue_growth
    return Ratios(
        period_end=filed.period_end,
        market_value_millions=_ratio(worth, 1e6, 0),
        revenue_millions=_ratio(filed.year_revenue, 1e6, 1),
        net_income_millions=_ratio(filed.year_net_income, 1e6, 1),
        price_to_earnings=_ratio(price, filed.year_eps, 1),
        earnings_yield=(
            _ratio(filed.year_net_income, worth) if earnings_yield is None else earnings_yield
        ),
        free_cash_flow_yield=_ratio(filed.year_free_cash_flow, worth),
        price_to_book=_ratio(worth, filed.equity, 1),
        price_to_sales=_ratio(worth, filed.year_revenue, 1),
        operating_margin=_ratio(filed.year_operating_income, filed.year_revenue),
        net_margin=_ratio(filed.year_net_income, filed.year_revenue),
        return_on_equity=_ratio(filed.year_net_income, filed.equity),
        debt_to_equity=_ratio(filed.debt, filed.equity, 2),
        revenue_growth=_ratio(year, 1),
        net_income_growth=_ratio(filed.year_net_income_growth, 1),
        quarter_revenue_growth=_ratio(quarter, 1),
        quarter_net_income_growth=_ratio(filed.quarter_net_income_growth, 1),
        revenue_acceleration=None if quarter is None or year is None else round(quarter - year, 4),
    )


def _ratio(top: float | None, bottom: float | None, places: int = 4) -> float | None:
    """A ratio to a loss or to negative equity would read as a bargain, so it is None."""
    return None if top is None or bottom is None or bottom <= 0 else round(top / bottom, places)
