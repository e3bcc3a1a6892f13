from contextlib import suppress
from dataclasses import astuple
from datetime import UTC, date, datetime
from functools import cache
from math import isfinite

import pytest
from hypothesis import given

from steward.data.edgar.facts import CompanyFacts, with_former_facts
from steward.data.edgar.formats import UnreadableFiling
from tests.support.damage import damaged
from tests.support.environment import real_data
from tests.support.sources import facts_json

APPLE, ALPHABET = 320193, 1652044
NEW_TAG = "RevenueFromContractWithCustomerExcludingAssessedTax"
ROWS = [
    ("SalesRevenueNet", "2023-01-01", "2023-03-31", 10, "2023-05-01"),
    ("SalesRevenueNet", "2023-01-01", "2023-09-30", 60, "2023-11-01"),
    ("SalesRevenueNet", "2023-01-01", "2023-12-31", 100, "2024-02-01"),
    (NEW_TAG, "2024-01-01", "2024-03-31", 15, "2024-05-01"),
    (NEW_TAG, "2024-01-01", "2024-03-31", 12, "2024-06-01"),
]


def at(day):
    return datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)


def known(rows, day):
    return CompanyFacts(facts_json(rows), {}).financials(at(day))


@cache
def real(cik):
    path = real_data("samples", "edgar", f"companyfacts_CIK{cik:010}.json")
    return CompanyFacts(path.read_bytes(), {})


def test_the_fourth_quarter_is_the_year_less_nine_months():
    assert known(ROWS, "2024-02-02").quarter_revenue == 40


def test_the_trailing_year_spans_a_change_of_tag():
    financials = known(ROWS, "2024-05-02")
    assert (financials.year_revenue, financials.quarter_revenue_growth) == (105, 0.5)


def test_a_restatement_counts_only_from_when_it_was_filed():
    assert known(ROWS, "2024-06-01") == known(ROWS[:-1], "2024-06-01")
    assert known(ROWS, "2024-06-02").quarter_revenue == 12
    assert known(ROWS, "2023-05-01") is None


def test_quarters_of_twelve_and_sixteen_weeks_add_up_without_year_to_date_rows():
    spans = ["2023-09-04 2023-11-26", "2023-11-27 2024-02-18", "2024-02-19 2024-05-12"]
    rows = [("Revenues", *span.split(), 10, "2024-06-01") for span in spans]
    rows += [("Revenues", "2023-09-04", "2024-09-01", 45, "2024-10-01")]
    rows += [("Revenues", "2024-09-02", "2024-11-24", 12, "2024-12-01")]
    assert known(rows, "2024-10-02").quarter_revenue == 15
    assert known(rows, "2024-12-02").year_revenue == 47


def test_growth_from_a_loss_and_an_old_balance_are_not_reported():
    rows = [
        ("NetIncomeLoss", "2023-01-01", "2023-03-31", -10, "2023-05-01"),
        ("StockholdersEquity", None, "2023-03-31", 99, "2023-05-01"),
        ("NetIncomeLoss", "2024-01-01", "2024-03-31", 5, "2024-05-01"),
    ]
    financials = known(rows, "2024-05-02")
    assert financials.quarter_net_income == 5
    assert financials.quarter_net_income_growth is financials.equity is None


def test_trailing_eps_is_in_shares_after_a_split():
    tag = "EarningsPerShareDiluted"
    rows = [
        *ROWS[:-1],
        (tag, "2023-01-01", "2023-03-31", 10, "2023-05-01"),
        (tag, "2023-01-01", "2023-12-31", 40, "2024-02-01"),
        (tag, "2023-01-01", "2023-03-31", 1, "2024-05-01"),
        (tag, "2024-01-01", "2024-03-31", 1.5, "2024-05-01"),
    ]
    assert [known(rows, day).year_eps for day in ("2024-02-02", "2024-05-02")] == [40, 4.5]


def test_a_mistyped_row_is_passed_over():
    typos = [("Revenues", "2204-01-01", "2204-03-31", 1, "2024-05-01")]
    typos += [("Revenues", "2024-01-01", "2024-03-31", "n/a", "2024-05-01")]
    assert known(ROWS + typos, "2024-05-02") == known(ROWS, "2024-05-02")


@given(damaged(facts_json(ROWS)))
def test_a_damaged_file_gives_finite_figures_or_is_refused(document):
    with suppress(UnreadableFiling):
        if financials := CompanyFacts(document, {}).financials(at("2025-01-01")):
            assert all(figure is None or isfinite(figure) for figure in astuple(financials)[2:])


def test_apples_2024_annual_report():
    f = real(APPLE).financials(at("2024-11-02"))
    assert (f.year_revenue, f.year_net_income, f.year_eps) == (391_035e6, 93_736e6, 6.08)
    assert (f.quarter_revenue, f.quarter_net_income, f.quarter_eps) == (94_930e6, 14_736e6, 0.97)
    assert f.year_free_cash_flow == 118_254e6 - 9_447e6
    assert f.debt == 9_967e6 + 10_912e6 + 85_750e6
    assert (f.equity, f.cash, f.shares_outstanding) == (56_950e6, 29_943e6, 15_115_823_000)


def test_apples_june_2025_quarter():
    f = real(APPLE).financials(at("2025-08-02"))
    assert f.quarter_revenue_growth == pytest.approx(94_036 / 85_777 - 1)
    assert f.year_revenue == (94_930 + 124_300 + 95_359 + 94_036) * 1e6


def test_alphabets_trailing_year_across_its_split():
    f = real(ALPHABET).financials(at("2022-08-01"))
    assert f.year_revenue == (65_118 + 75_325 + 68_011 + 69_685) * 1e6
    assert f.year_eps == pytest.approx((27.99 + 30.69 + 24.62) / 20 + 1.21, abs=0.02)


@pytest.mark.parametrize("cik", [APPLE, ALPHABET])
def test_real_companies_have_every_figure_through_their_changes_of_tag(cik):
    days = [f"{year}-{month:02}-15" for year in range(2020, 2026) for month in (2, 5, 8, 11)]
    for day in days:
        financials = real(cik).financials(at(day))
        assert None not in astuple(financials)
        assert (at(day).date() - financials.period_end).days < 60


def test_what_a_former_registrant_files_later_is_not_the_companys():
    own = facts_json([("Revenues", "2025-04-01", "2025-06-30", 94, "2025-08-01")])
    before = "Revenues", "2025-01-01", "2025-03-31", 90, "2025-05-01"
    as_subsidiary = "Revenues", "2025-04-01", "2025-06-30", 7, "2025-08-04"
    joined = with_former_facts(own, facts_json([before, as_subsidiary]), date(2025, 8, 1))
    facts = CompanyFacts(joined, {})
    assert facts.financials(at("2025-06-01")).quarter_revenue == 90
    assert facts.financials(at("2025-09-01")).quarter_revenue == 94
