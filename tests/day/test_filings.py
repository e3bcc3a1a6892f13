"""Which filings the earnings analyst is given, and when."""

from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from steward.data.edgar.folder import FilingFolder
from steward.data.files.folder import DataFolder
from tests.support.days import FIRST, Scripted, run, small_market
from tests.support.sources import facts_json, report_html

THIRD, FOURTH = date(2025, 1, 23), date(2025, 1, 24)
RELEASE = b"<p>Sales rose 20%.</p><p>We are raising our guidance.</p>"
FACTS = facts_json(
    [
        ("Revenues", "2024-07-01", "2024-09-30", 80, "2024-10-25", "last quarter"),
        ("Revenues", "2024-10-01", "2024-12-31", 94, "2025-01-21", "10-Q"),
    ]
)


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    return small_market(tmp_path_factory.mktemp("market") / "data")


class LateFacts(FilingFolder):
    """As EDGAR does, it serves last quarter's figures for some days after a report."""

    arrive = datetime.min.replace(tzinfo=UTC)

    def financials(self, symbol, as_of):
        return super().financials(symbol, as_of if as_of >= self.arrive else as_of.replace(day=1))


def readings(market, folder, accepted, facts_arrive=LateFacts.arrive):
    """The briefs by day, from January 21 to 24. `accepted` gives each form's time."""
    company = folder / "filings" / market.symbols[0]
    company.mkdir(parents=True)
    rows = "".join(f"{form},{form},2025-01-{at}Z,{form}.html\n" for form, at in accepted.items())
    (company / "index.csv").write_text(f"accession,form,accepted_utc,document\n{rows}")
    (company / "8-K.html").write_bytes(RELEASE)
    (company / "10-Q.html").write_bytes(report_html("Margins held."))
    (company / "companyfacts.json").write_bytes(FACTS)
    companies = LateFacts(folder)
    companies.arrive = facts_arrive

    class Data(DataFolder):
        def sources(self):
            return replace(super().sources(), companies=companies)

    found = {}
    for day in (FIRST, date(2025, 1, 22), THIRD, FOURTH):
        mind = Scripted()
        run(folder / "home", Data(market.folder), last=day, mind=mind)
        if briefs := mind.briefs("earnings"):
            found[day.day] = briefs
    return found


def text(brief):
    return {excerpt.title: excerpt.text for excerpt in brief.excerpts}


def test_a_release_is_read_first_and_its_guidance_comes_again_with_the_report(market, tmp_path):
    found = readings(market, tmp_path, {"8-K": "21T11:00", "10-Q": "22T21:00"})
    assert list(found) == [21, 23]
    [release], [report] = found.values()
    assert (release.form, release.financials) == ("8-K", None)
    assert text(release) == {
        "Earnings release": "Sales rose 20%.",
        "Outlook": "We are raising our guidance.",
    }
    assert (report.form, report.financials.quarter_revenue) == ("10-Q", 94)
    assert text(report)["Outlook (8-K of 2025-01-21)"] == "We are raising our guidance."


@pytest.mark.parametrize("release_at", ["21T21:00", "21T22:00"])
def test_a_release_and_a_report_of_one_evening_are_one_call(market, tmp_path, release_at):
    found = readings(market, tmp_path, {"8-K": release_at, "10-Q": "21T21:30"})
    assert list(found) == [22]
    [brief] = found[22]
    assert brief.form == "10-Q"
    assert {"Sales rose 20%.", "Margins held."} <= set(text(brief).values())


def test_a_report_is_read_once_more_when_its_figures_arrive(market, tmp_path):
    found = readings(market, tmp_path, {"10-Q": "21T11:00"}, datetime(2025, 1, 23, tzinfo=UTC))
    assert list(found) == [21, 23]
    [first], [second] = found.values()
    assert (first.financials, second.financials.quarter_revenue) == (None, 94)
