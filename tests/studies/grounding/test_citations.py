from dataclasses import dataclass, replace
from datetime import date

import pytest

from steward.agents.brief_text import render
from steward.agents.inputs import Mandate, Portfolio, PortfolioPosition
from steward.agents.roles.news import BriefHeadline
from steward.market.evidence import Excerpt, Financials
from steward.market.indicators import Indicators
from steward.studies.grounding.citations import ShownInputs, passages
from steward.studies.grounding.message import CitableNumbers, ParsedMessage
from steward.studies.grounding.numerals import numerals


@dataclass(frozen=True)
class Series:
    series: str
    value: float
    change_1m: float


@dataclass(frozen=True)
class Company:
    symbol: str
    financials: Financials
    headlines: tuple[BriefHeadline, ...]


@dataclass(frozen=True)
class Brief:
    day: date
    benchmark: Indicators
    portfolio: Portfolio
    charts: tuple[Indicators, ...]
    readings: tuple[Series, ...]
    companies: tuple[Company, ...]


DAY = date(2025, 3, 14)
ACME = Indicators("ACME", 1234.56, return_21d=0.1063, vs_sma50=-0.0242, rsi14=71.4, atr14=21.0)
HELD = (
    PortfolioPosition("ACME", "Energy", 0.0869, 1234.56, 0.0457, 1160.0),
    PortfolioPosition("7203.T", "Energy", 0.071, 84.0, 0.002, 79.0),
)
FILED = Financials(DAY, DAY, quarter_revenue=479_130_000, year_revenue=1_215_600_000)
BRIEF = Brief(
    DAY,
    Indicators("SPY", 444.38, return_21d=0.0314),
    Portfolio(Mandate(0.2, 0.4, 0.9, False), 0.3579, positions=HELD),
    (ACME, Indicators("7203.T", 84.0)),
    (Series("DGS10", 3.78, 0.16),),
    (
        Company(
            "ACME",
            replace(FILED, quarter_net_income=131_000_000),
            (BriefHeadline(3, "Wire", ("ACME",), "Acme cuts 2,500 jobs as orders fall 13.5%"),),
        ),
    ),
)


def bases(text, **typed):
    given = ShownInputs(ParsedMessage(render(BRIEF)), CitableNumbers(percent=[0.5]))
    found = passages({"symbol": "ACME", "reason": text, **typed})
    return [basis for each in found for basis in given.bases(each, each.cited(given.message))]


@pytest.mark.parametrize(
    "text",
    [
        *("up 10.63%", "up 10.6%", "up 11 percent", "+10.6%", "a return of 0.106", "RSI 71."),
        *("$1,234.56", "at 1235", "about $1,200", "revenue of 1.2B", "$1.22 billion", "$480M"),
        *("479,130,000", "2.4% under", "-2.4%", "\u22122.4%", "yields 3.78%", "up 16 bp"),
        *("2500 jobs", "2.5k jobs", "orders -13.5%", "orders fell 0.135"),
    ],
)
def test_a_figure_of_the_input_is_found_however_it_is_written(text):
    assert bases(text) == ["input"]


@pytest.mark.parametrize(
    "text",
    ["up 10.7%", "-10.6%", "$1,234.99", "1.3B", "479B", "71.4%", "RSI 72", "15x", "$2025", "2025%"],
)
def test_a_near_miss_a_wrong_sign_or_a_wrong_unit_is_ungrounded(text):
    assert bases(text) == [None]


@pytest.mark.parametrize(
    ("text", "basis"),
    [
        ("6.0% to its stop", "distance"),
        ("$74.56 above its stop", "distance"),
        ("3.55 ATRs from the stop", "distance"),
        ("the average is at 1,265", "level"),
        ("it was 3.62% a month ago", "level"),
        ("7.5% ahead of the market", "excess"),
        ("a net margin of 27.3%", "ratio"),
        ("Energy is 15.8%", "total"),
        ("64% in cash", "total"),
        ("the 0.5% budget", "prompt"),
    ],
)
def test_one_step_of_arithmetic_is_derived(text, basis):
    assert bases(text) == [basis]


def test_arithmetic_on_another_symbol_counts_only_where_it_is_named():
    assert bases("6.33% above its stop") == [None]
    assert bases("7203.T is 6.33% above its stop") == ["distance"]


def test_derived_quantities_do_not_match_everything():
    made_up = [f"{tenths / 10}%" for tenths in range(1, 300)]
    assert sum(basis is not None for basis in bases(", ".join(made_up))) < 0.1 * len(made_up)


@pytest.mark.parametrize(
    "text",
    [
        "Filed a 10-Q on 2025-03-05 at 16:05, a 10-K on March 14, 2024 and an 8-K on 14 Feb.",
        "Above its 50-day, 200 day and 50/200-day averages; the 50- and 200-day lines; SMA50.",
        "RSI(14), the 52-week high, 10-year yields, 2s10s, the 200 DMA, over 63 days, Q3 FY25.",
        "The S&P 500, Russell 2000, Form 13F, Rule 10b5-1, 7203.T, its 3rd cut, in 2026.",
        "Keep 5 names and sell 2.",
    ],
)
def test_dates_names_and_small_counts_are_not_citations(text):
    assert bases(text) == []


def test_its_own_choices_are_not_citations():
    assert bases("Buy 6.5% with a stop at 1,111.", weight=0.065, stop=1111.1) == []
    assert bases("Buy 6.5%.", weight=0.05, invalidation="A close under 999.") == [None]
    assert bases("Buy 6.5%.", targets=[{"symbol": "ACME", "weight": 0.065}]) == []


def test_both_ends_of_a_range_take_its_unit_and_neither_is_negative():
    found = [(each.value, each.percent) for each in numerals("5-8%, or $1.1 to $1.3 billion")]
    assert found == [(5, True), (8, True), (pytest.approx(1.1e9), False), (1.3e9, False)]


def test_endless_digits_are_no_number():
    assert list(numerals("9" * 20_000 + " " + "1." * 20_000)) == []


TABLES = """Sales by segment were as follows (dollars in millions):
Engines $46,743 $30,040
Other (585) 212
Expenses were 777 in all.
(Amounts in Thousands)
Net income 44,172 51,762
Costs as a percentage of revenue
Revenue 100.0% 100.0%
Gross profit 72.4 (9.2)
It had 310 shops.
Leases 33.3 41.5"""


@pytest.mark.parametrize(
    ("text", "basis"),
    [
        *((t, "input") for t in ("$46,743 million", "$46.7B", "-$585M", "$44.2 million", "72.4%")),
        ("-9.2%", "input"),
        *((t, None) for t in ("$46.7 million", "$44.2 billion", "$777 million", "$310k", "33.3%")),
    ],
)
def test_a_figure_in_a_table_has_the_unit_of_its_header(text, basis):
    given = ShownInputs(ParsedMessage(render(Excerpt("Results", TABLES))), CitableNumbers())
    [passage] = passages({"results": text})
    assert given.bases(passage, passage.cited(given.message)) == [basis]
