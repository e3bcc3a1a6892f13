"""Quarterly statements, and their form as the SEC's company facts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from steward.data.generated.draws import choices
from steward.data.generated.economy import WARM_UP_SESSIONS, Economy, GeneratedCompany
from steward.data.generated.events import CompanyEvents, EarningsEvent, month_end

_GROWTH_PER_DEVIATION = 0.09
_MARGIN_CHANGE_PER_DEVIATION = 0.05
_KEPT_AFTER_INTEREST_AND_TAX = 0.76

# Filers give income for the quarter and the year to date, but cash flows only for the latter.
_INCOME = {
    "Revenues": "revenue",
    "OperatingIncomeLoss": "operating_income",
    "NetIncomeLoss": "net_income",
}
_CASH_FLOWS = {
    "NetCashProvidedByUsedInOperatingActivities": "operating_cash_flow",
    "PaymentsToAcquirePropertyPlantAndEquipment": "capital_spending",
}
_BALANCES = {
    "StockholdersEquity": "equity",
    "LongTermDebt": "debt",
    "CashAndCashEquivalentsAtCarryingValue": "cash",
}
_EPS = "EarningsPerShareDiluted"


@dataclass(frozen=True, slots=True)
class Statement:
    """One fiscal quarter, in dollars."""

    report: EarningsEvent
    revenue: int
    operating_income: int
    net_income: int
    operating_cash_flow: int
    capital_spending: int
    equity: int
    debt: int
    cash: int


def accession(company: GeneratedCompany, filed: date, serial: int) -> str:
    return f"{company.cik:010d}-{filed:%y}-{serial:06d}"


def invent_statements(economy: Economy, events: CompanyEvents) -> list[Statement]:
    """Statements scaled so that the company has its price-to-earnings ratio after the warm-up."""
    company, reports = events.company, events.reports
    rng = choices(economy.seed, "statements", company.symbol)
    usual_growth, usual_margin = rng.uniform(0.02, 0.08), rng.uniform(0.07, 0.24)
    # Each quarter grows on the one a year before, so that the surprise shows in that comparison.
    sales = [rng.uniform(0.94, 1.06) for _ in range(4)]
    for report in reports:
        sales.append(sales[-4] * (1 + usual_growth + _GROWTH_PER_DEVIATION * report.surprise))
    del sales[:4]
    profits = [
        sold * usual_margin * (1 + _MARGIN_CHANGE_PER_DEVIATION * report.surprise)
        for sold, report in zip(sales, reports, strict=True)
    ]
    known = sum(report.filed < economy.sessions[WARM_UP_SESSIONS].day for report in reports)
    year_income = company.price * company.shares / company.price_to_earnings
    scale = year_income / sum(profits[known - 4 : known])

    equity, debt_to_equity = year_income / rng.uniform(0.12, 0.4), rng.uniform(0.1, 1.6)
    debt, reinvested = equity * debt_to_equity, rng.uniform(0.15, 0.8)
    statements = []
    for report, sold, profit in zip(reports, sales, profits, strict=True):
        income = profit * scale
        equity += 0.3 * income
        debt *= rng.uniform(0.98, 1.04)
        statements.append(
            Statement(
                report,
                revenue=_thousands(sold * scale),
                operating_income=_thousands(income / _KEPT_AFTER_INTEREST_AND_TAX),
                net_income=_thousands(income),
                operating_cash_flow=_thousands(income * rng.uniform(1.1, 1.5)),
                capital_spending=_thousands(income * reinvested * rng.uniform(0.85, 1.15)),
                equity=_thousands(equity),
                debt=_thousands(debt),
                cash=_thousands(equity * rng.uniform(0.18, 0.24)),
            )
        )
    return statements


def company_facts(
    company: GeneratedCompany, statements: list[Statement], accessions: dict[int, str]
) -> dict[str, Any]:
    """`accessions` names the statements that were filed, by position. Others are comparatives."""
    rows: dict[str, list[dict[str, object]]] = defaultdict(list)
    shares = []
    for at, number in accessions.items():
        report = statements[at].report
        filing = {
            "accn": number,
            "fy": report.fiscal_year,
            "fp": "FY" if report.quarter == 4 else f"Q{report.quarter}",
            "form": report.form,
            "filed": str(report.filed),
        }
        for period in (at - 4, at):
            for concept, fact in _flows(company, statements, period):
                rows[concept].append(fact | filing)
        for balance in (statements[at - report.quarter], statements[at]):
            for concept, field in _BALANCES.items():
                end = str(balance.report.period_end)
                rows[concept].append({"end": end, "val": getattr(balance, field), **filing})
        shares.append({"end": str(report.filed - timedelta(7)), "val": company.shares, **filing})
    gaap = {c: _concept(c, "USD/shares" if c == _EPS else "USD", rows[c]) for c in sorted(rows)}
    outstanding = "EntityCommonStockSharesOutstanding"
    dei = {outstanding: _concept(outstanding, "shares", shares)}
    return {"cik": company.cik, "entityName": company.name, "facts": {"dei": dei, "us-gaap": gaap}}


def _flows(
    company: GeneratedCompany, statements: list[Statement], at: int
) -> Iterator[tuple[str, dict[str, object]]]:
    report = statements[at].report
    spans = [(report.quarter, _INCOME | _CASH_FLOWS)]
    if report.quarter in (2, 3):  # a 10-K does not state its fourth quarter
        spans.append((1, _INCOME))
    for quarters, concepts in spans:
        covered = statements[at + 1 - quarters : at + 1]
        start = month_end(report.period_end, -3 * quarters) + timedelta(1)
        span = {"start": str(start), "end": str(report.period_end)}
        for concept, field in concepts.items():
            yield concept, {**span, "val": sum(getattr(quarter, field) for quarter in covered)}
        income = sum(quarter.net_income for quarter in covered)
        yield _EPS, {**span, "val": round(income / company.shares, 2)}


def _concept(name: str, unit: str, rows: list[dict[str, object]]) -> dict[str, object]:
    rows = sorted(rows, key=lambda row: str(row["end"]))
    return {"label": name, "description": "Generated.", "units": {unit: rows}}


def _thousands(dollars: float) -> int:
    return round(dollars / 1000) * 1000
