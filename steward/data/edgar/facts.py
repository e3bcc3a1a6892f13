"""Statements as they stood at a moment, from the SEC's company facts.

A 10-K has no fourth quarter, cash flows come only as year to date, and a fiscal quarter lasts
from twelve to seventeen weeks. So spans are told apart by their length, never by their label.
"""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, timedelta
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from steward.data.edgar.formats import REPORT_FORMS, UnreadableFiling, end_of_filing_day
from steward.market.evidence import AnnualStatement, Financials

DateSpan = tuple[date, date]

_QUARTER_DAYS = range(77, 122)
_YEAR_DAYS = range(350, 381)
_DAY = timedelta(days=1)
_YEARS_SHOWN = 4

# Companies differ in their tags and change them over the years. The preferred one comes first.
_TAGS = {
    "revenue": (
        "Revenues",
        "RevenuesNetOfInterestExpense",
        "RevenueFromContractWithCustomerExcludingAssessedTax",
        "RevenueFromContractWithCustomerIncludingAssessedTax",
        "RegulatedAndUnregulatedOperatingRevenue",
        "SalesRevenueNet",
        "SalesRevenueGoodsNet",
    ),
    "net_income": (
        "NetIncomeLoss",
        "NetIncomeLossAvailableToCommonStockholdersBasic",
        "ProfitLoss",
    ),
    "operating_income": ("OperatingIncomeLoss",),
    "eps": ("EarningsPerShareDiluted", "EarningsPerShareBasicAndDiluted", "EarningsPerShareBasic"),
    "operating_cash": (
        "NetCashProvidedByUsedInOperatingActivities",
        "NetCashProvidedByUsedInOperatingActivitiesContinuingOperations",
    ),
    "capital_spending": (
        "PaymentsToAcquirePropertyPlantAndEquipment",
        "PaymentsToAcquireProductiveAssets",
    ),
    "equity": (
        "StockholdersEquity",
        "StockholdersEquityIncludingPortionAttributableToNoncontrollingInterest",
    ),
    "cash": (
        "CashAndCashEquivalentsAtCarryingValue",
        "CashCashEquivalentsRestrictedCashAndRestrictedCashEquivalents",
    ),
    "debt_due_later": ("LongTermDebtNoncurrent", "LongTermDebtAndCapitalLeaseObligations"),
    "debt_due_soon": ("DebtCurrent",),
    "term_debt": (
        "LongTermDebt",
        "LongTermDebtAndCapitalLeaseObligationsIncludingCurrentMaturities",
    ),
    "term_debt_due_soon": ("LongTermDebtCurrent", "LongTermDebtAndCapitalLeaseObligationsCurrent"),
    "borrowings": ("ShortTermBorrowings", "CommercialPaper"),
    "shares": (
        "EntityCommonStockSharesOutstanding",
        "CommonStockSharesOutstanding",
        "WeightedAverageNumberOfDilutedSharesOutstanding",
    ),
}
_UNITS = {"eps": "USD/shares", "shares": "shares"}
# Growth over a trailing year reaches back through two years and the fiscal year before them.
_LOOK_BACK = timedelta(days=1200)
# A real company has under a hundred spans of one tag in that time.
_MAX_SPANS = 500
_LARGEST_FIGURE = 1e15
_XBRL_YEARS = range(1990, 2200)
_SMALLEST_SPLIT = 1.2
# Below this, rounding to the cent says too little about a split's ratio.
_SMALLEST_COMPARED_EPS = 0.1


class Periods:
    """One figure, such as revenue, over every span it was reported for."""

    def __init__(self, values: Mapping[DateSpan, float]) -> None:
        self._ending: dict[date, dict[date, float]] = {}
        for (start, end), value in values.items():
            self._ending.setdefault(end, {})[start] = value

    def quarter(self, end: date) -> float | None:
        found = self._quarter(end)
        return found[1] if found else None

    def year(self, end: date) -> float | None:
        """The twelve months to `end`."""
        if whole := self._reported(end, _YEAR_DAYS):
            return whole[1]
        earlier = self.year_before(end)
        for start, to_date in sorted(self._ending.get(end, {}).items()):
            last_year = self._reported(start - _DAY, _YEAR_DAYS)
            if last_year and earlier and last_year[0] in self._ending[earlier]:
                return to_date + last_year[1] - self._ending[earlier][last_year[0]]
        total = 0.0
        for _ in range(4):
            if not (quarter := self._quarter(end)):
                return None
            total, end = total + quarter[1], quarter[0] - _DAY
        return total

    def year_before(self, end: date) -> date | None:
        return next(iter(self._ends_before(end, _YEAR_DAYS)), None)

    def _quarter(self, end: date) -> tuple[date, float] | None:
        """The first day and the value of the quarter that ends then."""
        if reported := self._reported(end, _QUARTER_DAYS):
            return reported
        for start, total in self._ending.get(end, {}).items():
            for previous in self._ends_before(end, _QUARTER_DAYS):
                if (so_far := self._total(start, previous)) is not None:
                    return previous + _DAY, total - so_far
        return None

    def _total(self, start: date, end: date) -> float | None:
        """As reported, or as the sum of reported quarters."""
        total = 0.0
        while start not in self._ending.get(end, {}):
            if not (quarter := self._reported(end, _QUARTER_DAYS)):
                return None
            total, end = total + quarter[1], quarter[0] - _DAY
        return total + self._ending[end][start]

    def _reported(self, end: date, days: range) -> tuple[date, float] | None:
        spans = self._ending.get(end, {}).items()
        return next(((start, value) for start, value in spans if (end - start).days in days), None)

    def _ends_before(self, end: date, days: range) -> list[date]:
        return [other for other in self._ending if (end - other).days in days]


class _Fact(NamedTuple):
    known_at: datetime
    tag: str
    span: DateSpan
    """A balance starts and ends on the same day."""
    value: float
    accession: str
    form: str


class CompanyFacts:
    """`accepted` says when each filing became known; others count from their filing day's end."""

    def __init__(self, document: bytes, accepted: Mapping[str, datetime]) -> None:
        try:
            self._facts = sorted(_facts(json.loads(document)["facts"], accepted))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise UnreadableFiling("is not in the SEC's company facts format") from None
        self._moments = [fact.known_at for fact in self._facts]
        self._statements: dict[int, Financials | None] = {}
        self._years: dict[int, list[AnnualStatement]] = {}
        self.accessions = frozenset(fact.accession for fact in self._facts)

    def financials(self, as_of: datetime) -> Financials | None:
        known = bisect_right(self._moments, as_of)
        if known and known not in self._statements:
            self._statements[known] = _FiledFigures(self._recent(known)).financials()
        return self._statements.get(known)

    def annual_statements(self, as_of: datetime) -> list[AnnualStatement]:
        known = bisect_right(self._moments, as_of)
        if known and known not in self._years:
            facts = self._recent(known)
            self._years[known] = [_annual(facts, end) for end in _year_ends(facts)]
        return list(self._years.get(known, ()))

    def _recent(self, known: int) -> list[_Fact]:
        first = bisect_left(self._moments, self._moments[known - 1] - _LOOK_BACK)
        return self._facts[first:known]


def with_former_facts(current: bytes | None, former: bytes, until: date) -> bytes:
    """One company facts file that also holds what a former registrant filed before `until`."""
    joined = json.loads(current) if current else {"facts": {}}
    for taxonomy, tags in json.loads(former)["facts"].items():
        for tag, about in tags.items():
            units = joined["facts"].setdefault(taxonomy, {}).setdefault(tag, {"units": {}})["units"]
            for unit, rows in about["units"].items():
                earlier = [row for row in rows if str(row.get("filed")) < str(until)]
                units[unit] = earlier + units.get(unit, [])
    return json.dumps(joined, separators=(",", ":")).encode()


def _year_ends(facts: list[_Fact]) -> list[date]:
    """The latest fiscal year ends, from 10-Ks only: some 10-Qs report twelve months too."""
    flows = {*_TAGS["revenue"], *_TAGS["net_income"]}
    spans = {fact.span for fact in facts if fact.form == "10-K" and fact.tag in flows}
    return sorted({end for start, end in spans if (end - start).days in _YEAR_DAYS})[-_YEARS_SHOWN:]


def _annual(facts: list[_Fact], end: date) -> AnnualStatement:
    year = _FiledFigures(facts).at(end)
    return AnnualStatement(
        year_end=end,
        revenue=year.year_revenue,
        operating_income=year.year_operating_income,
        net_income=year.year_net_income,
        free_cash_flow=year.year_free_cash_flow,
        eps=year.year_eps,
        equity=year.equity,
        debt=year.debt,
        cash=year.cash,
    )


def _facts(taxonomies: Any, accepted: Mapping[str, datetime]) -> Iterator[_Fact]:
    reported = taxonomies.get("us-gaap", {}) | taxonomies.get("dei", {})
    for figure, tags in _TAGS.items():
        for tag in filter(reported.__contains__, tags):
            rows = reported[tag]["units"].get(_UNITS.get(figure, "USD"), ())
            yield from filter(None, (_fact(tag, row, accepted) for row in rows))


def _fact(tag: str, row: Any, accepted: Mapping[str, datetime]) -> _Fact | None:
    """None for another form's row or a mistyped one: filers' errors reach these files."""
    try:
        end, filed = date.fromisoformat(row["end"]), date.fromisoformat(row["filed"])
        start, value = date.fromisoformat(row.get("start", row["end"])), float(row["val"])
        form, accession = row["form"].removesuffix("/A"), str(row.get("accn"))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
        return None
    dated = start <= end <= filed and start.year in _XBRL_YEARS and filed.year in _XBRL_YEARS
    if form not in REPORT_FORMS or not dated or not abs(value) < _LARGEST_FIGURE:
        return None
    known_at = accepted.get(accession) or end_of_filing_day(filed)
    return _Fact(known_at, tag, (start, end), value, accession, form)


class _FiledFigures:
    """What a run of filings says, a restated figure taking the place of the earlier one."""

    def __init__(self, facts: list[_Fact]) -> None:
        self._facts = facts
        self._values: dict[str, dict[DateSpan, float]] = defaultdict(dict)
        for fact in facts:
            self._values[fact.tag][fact.span] = fact.value
        if any(len(spans) > _MAX_SPANS for spans in self._values.values()):
            raise UnreadableFiling(f"gives one figure for over {_MAX_SPANS} periods in three years")
        flows = self._merged("revenue") | self._merged("net_income")
        self._end = max((end for start, end in flows if start < end), default=date.min)

    def financials(self) -> Financials | None:
        return None if self._end == date.min else self.at(self._end)

    def at(self, end: date) -> Financials:
        """The statements of the period that ends then."""
        self._end = end
        cash_in, _ = self._flow("operating_cash", Periods.year)
        spent, _ = self._flow("capital_spending", Periods.year)
        quarter_revenue, quarter_revenue_growth = self._flow("revenue", Periods.quarter)
        quarter_income, quarter_income_growth = self._flow("net_income", Periods.quarter)
        year_revenue, year_revenue_growth = self._flow("revenue", Periods.year)
        year_income, year_income_growth = self._flow("net_income", Periods.year)
        eps = Periods(_eps_in_todays_shares(self._facts))
        return Financials(
            period_end=self._end,
            known_at=self._facts[-1].known_at,
            quarter_revenue=quarter_revenue,
            quarter_revenue_growth=quarter_revenue_growth,
            quarter_net_income=quarter_income,
            quarter_net_income_growth=quarter_income_growth,
            quarter_eps=_rounded(eps.quarter(self._end)),
            year_revenue=year_revenue,
            year_revenue_growth=year_revenue_growth,
            year_operating_income=self._flow("operating_income", Periods.year)[0],
            year_net_income=year_income,
            year_net_income_growth=year_income_growth,
            year_free_cash_flow=None if cash_in is None or spent is None else cash_in - spent,
            year_eps=_rounded(eps.year(self._end)),
            equity=self._balance("equity"),
            debt=self._debt(),
            cash=self._balance("cash"),
            shares_outstanding=self._shares(),
        )

    def _merged(self, figure: str) -> dict[DateSpan, float]:
        tags = reversed(_TAGS[figure])
        return {span: value for tag in tags for span, value in self._values[tag].items()}

    def _flow(
        self, figure: str, over: Callable[[Periods, date], float | None]
    ) -> tuple[float | None, float | None]:
        """A figure and its growth, both from the same tag if any has both years.

        Growth from a loss has no meaning, and is None.
        """
        value = None
        for values in (*(self._values[tag] for tag in _TAGS[figure]), self._merged(figure)):
            periods = Periods(values)
            value, year_ago = over(periods, self._end), periods.year_before(self._end)
            before = over(periods, year_ago) if year_ago else None
            if value is not None and before is not None:
                return value, value / before - 1 if before >= 1 else None
        return value, None

    def _balance(self, figure: str) -> float | None:
        return self._merged(figure).get((self._end, self._end))

    def _debt(self) -> float | None:
        later, soon = self._balance("debt_due_later"), self._balance("debt_due_soon")
        borrowings = self._balance("borrowings")
        if later is not None and soon is not None:
            return later + soon
        if later is not None:
            return later + (self._balance("term_debt_due_soon") or 0) + (borrowings or 0)
        term = self._balance("term_debt")
        return None if term is None else term + (borrowings or 0)

    def _shares(self) -> float | None:
        for tag in _TAGS["shares"]:
            if current := [span for span in self._values[tag] if span[1] >= self._end]:
                return self._values[tag][max(current)]
        return None


def _eps_in_todays_shares(facts: list[_Fact]) -> dict[DateSpan, float]:
    """After a split, last year's 10-K still holds earnings per old share.

    A split shows when a filing repeats an earlier period with the same income and another EPS.
    """
    eps: dict[DateSpan, float] = {}
    income: dict[DateSpan, float] = {}
    for _, group in groupby(facts, key=attrgetter("known_at")):
        filing = list(group)
        new_eps, new_income = _figure(filing, "eps"), _figure(filing, "net_income")
        repeated = [
            span
            for span, value in new_eps.items()
            if value * eps.get(span, 0) > 0
            and min(abs(value), abs(eps[span])) >= _SMALLEST_COMPARED_EPS
            and new_income.get(span) == income.get(span)
        ]
        if repeated:
            clearest = max(repeated, key=lambda span: abs(eps[span]))
            split = eps[clearest] / new_eps[clearest]
            if not 1 / _SMALLEST_SPLIT < split < _SMALLEST_SPLIT:
                eps = {span: value / split for span, value in eps.items()}
        eps |= new_eps
        income |= new_income
    return eps


def _figure(facts: list[_Fact], figure: str) -> dict[DateSpan, float]:
    tags = reversed(_TAGS[figure])
    return {fact.span: fact.value for tag in tags for fact in facts if fact.tag == tag}


def _rounded(eps: float | None) -> float | None:
    return None if eps is None else round(eps, 2)
