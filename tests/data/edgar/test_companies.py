"""The two company sources: EDGAR on loopback, and the folder that a pull from it writes."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given

from steward.data.edgar import client
from steward.data.edgar import folder as downloads
from steward.data.edgar.folder import FilingFolder, read_index
from steward.data.live import SourceClients
from steward.data.pull import pull_filings
from steward.errors import InputError, SourceDown
from steward.market.clock import SimulatedClock
from steward.market.evidence import Ownership
from tests.support.damage import damaged
from tests.support.environment import real_data
from tests.support.sources import (
    ENVIRON,
    ERROR_PAGE,
    STALL,
    Reply,
    SourceServer,
    facts_json,
    form4_xml,
    raw_submission,
    report_html,
)

NOW = datetime(2025, 8, 5, 12, tzinfo=UTC)
LONG_AGO = datetime(2025, 1, 1, tzinfo=UTC)
ACCEPTED = datetime(2025, 8, 1, 10, 0, 42, tzinfo=UTC)
SECOND = timedelta(seconds=1)
INDEX = b"accession,form,accepted_utc,document\n1,10-Q,2025-08-01T10:00:42Z,q.html\n"


def quarter(accession):
    return facts_json([("Revenues", "2025-04-01", "2025-06-30", 94, "2025-08-01", accession)])


@pytest.fixture
def server():
    with SourceServer() as server:
        company = server.company("ABC", 7)
        company.file("8-K", "2025-07-31T16:30:00", b"Not wanted")
        company.facts(quarter(company.file("10-Q", "2025-08-01T06:00:42", report_html("Up."))))
        company.file("4", "2025-08-04T18:00:00", form4_xml([("P", "2025-08-04", 5, 9)], cik=7))
        company.file("4", "2025-08-04T19:00:00", form4_xml([("S", "2025-08-04", 1, 2)], cik=8))
        yield server


@pytest.fixture
def clock():
    return SimulatedClock(NOW)


@pytest.fixture
def edgar(server, clock, tmp_path):
    return SourceClients(server.settings(), clock, tmp_path / "cache").edgar(ENVIRON)


@pytest.fixture(params=["live", "folder"])
def companies(request, edgar, tmp_path):
    if request.param == "live":
        return edgar
    assert [each.added for each in pull_filings(tmp_path, edgar, ["ABC", "SPY"], None, NOW)] == [
        2,
        0,
    ]
    return FilingFolder(tmp_path / "filings")


def folder_with(root, index):
    (root / "ABC").mkdir(exist_ok=True)
    (root / "ABC" / "index.csv").write_bytes(index)
    return FilingFolder(root)


def test_a_report_and_its_figures_appear_at_the_moment_of_acceptance(companies):
    assert companies.filings("ABC", LONG_AGO, ACCEPTED - SECOND) == []
    assert companies.financials("ABC", ACCEPTED - SECOND) is None
    [filing] = companies.filings("ABC", LONG_AGO, ACCEPTED)
    assert (filing.form, companies.excerpts(filing)[0].text) == ("10-Q", "Up.")
    assert companies.financials("ABC", ACCEPTED).quarter_revenue == 94
    assert companies.filings("ABC", ACCEPTED, NOW) == []


def both_sources(edgar, folder):
    [pulled] = pull_filings(folder, edgar, ["ABC"], date(2020, 1, 1), NOW)
    assert pulled.failure is None
    return edgar, FilingFolder(folder)


def release(company, accepted, **options):
    exhibits = [("EX-99.1", b"<p>Sales rose 5%.</p>"), ("GRAPHIC", b"A large picture")]
    return company.file(
        "8-K", accepted, b"<p>See the exhibit.</p>", items="2.02,9.01", exhibits=exhibits, **options
    )


def test_an_earnings_release_is_listed_and_read_from_its_exhibit(server, edgar, tmp_path):
    release(server.companies["ABC"], "2025-07-31T16:31:00")
    for source in both_sources(edgar, tmp_path):
        first, second = source.filings("ABC", LONG_AGO, NOW)
        assert (first.form, second.form) == ("8-K", "10-Q")
        assert [each.text for each in source.excerpts(first)] == ["Sales rose 5%."]
        assert source.filings("ABC", LONG_AGO, first.known_at - SECOND) == []
    [saved] = tmp_path.glob("filings/ABC/*.txt")
    assert b"picture" not in saved.read_bytes()


def test_a_filing_stamped_in_utc_is_known_once_it_is_listed(server, edgar, clock, tmp_path):
    release(server.companies["ABC"], "2025-08-05T07:55:00", stamp="2025-08-05T11:55:00")
    [filing] = edgar.filings("ABC", NOW - timedelta(hours=1), NOW)
    assert filing.known_at == NOW - timedelta(minutes=5)
    clock.advance(86_400)
    assert edgar.excerpts(filing)
    list(pull_filings(tmp_path, edgar, ["ABC"], None, clock.now()))
    assert FilingFolder(tmp_path).filings("ABC", NOW - timedelta(hours=1), NOW) == [filing]


def test_a_10k_that_points_to_exhibit_13_is_fetched_with_it(server, edgar, tmp_path):
    pointer = report_html("It is incorporated by reference to Exhibit 13.")
    annual = b"<p>Management Discussion</p><p>A good year.</p>"
    server.companies["ABC"].file(
        "10-K", "2025-02-03T16:00:00", pointer, exhibits=[("EX-13", annual)]
    )
    for source in both_sources(edgar, tmp_path):
        assert source.excerpts(source.filings("ABC", LONG_AGO, NOW)[0])[0].text == "A good year."


def test_risks_are_compared_with_earlier_reports_and_never_with_later_ones(server, edgar, tmp_path):
    usual = "".join(f"<p>Supplier {n} could fail us, as could any other.</p>" for n in range(200))
    for month, risks in [(2, usual), (3, f"{usual}<p>A strike."), (4, f"{usual}<p>A strike.")]:
        server.companies["ABC"].file(
            "10-Q", f"2025-0{month}-03T16:00:00", report_html("Up.", risks)
        )
    for source in both_sources(edgar, tmp_path):
        _, march, april, _ = source.filings("ABC", LONG_AGO, NOW)
        assert [source.excerpts(each)[1].text for each in (march, april)] == ["A strike.", "None."]


def years(*rows):
    """Revenue, from (year, value, the year in whose February it was filed)."""
    return facts_json(
        [("Revenues", f"{y}-01-01", f"{y}-12-31", value, f"{at}-02-03") for y, value, at in rows],
        form="10-K",
    )


def test_annual_statements_are_the_last_four_as_they_stood(server, edgar, tmp_path):
    rows = [(year, year, max(2023, year + 1)) for year in range(2020, 2025)]
    server.companies["ABC"].facts(years(*rows, (2023, 1, 2025)))
    for source in both_sources(edgar, tmp_path):
        then, now = (source.annual_statements("ABC", moment) for moment in (LONG_AGO, NOW))
        assert [year.revenue for year in then] == [2020, 2021, 2022, 2023]
        assert [year.revenue for year in now] == [2021, 2022, 1, 2024]
        assert source.annual_statements("SPY", NOW) == []


@pytest.mark.parametrize("link", ["sender", "setting", "known", "none", "still listed"])
def test_a_successor_has_the_history_of_its_former_cik(link, server, clock, tmp_path):
    old_cik, new_cik = (34088, 2115436) if link == "known" else (70, 71)
    old = server.company("OLD", old_cik)
    old.file("10-K", "2025-02-03T16:00:00", report_html("Before."))
    old.file("10-Q", "2025-08-04T16:00:00", report_html("A subsidiary's own."))
    old.facts(years((2024, 50, 2025)))
    del server.companies["ABC"]
    if link != "still listed":
        del server.companies["OLD"]
    new = server.company("ABC", new_cik)
    new.file("8-K12B", "2025-07-01T08:00:00", b"", by=999)
    sender = old_cik if link in ("sender", "still listed") else 999
    new.facts(quarter(new.file("10-Q", "2025-08-01T06:00:42", report_html("After."), by=sender)))
    settings = server.settings(edgar_former_ciks={"abc": 70} if link == "setting" else {})
    linked = link not in ("none", "still listed")
    for source in both_sources(
        SourceClients(settings, clock, tmp_path / "c").edgar(ENVIRON), tmp_path
    ):
        texts = [source.excerpts(each)[0].text for each in source.filings("ABC", LONG_AGO, NOW)]
        assert texts == ["Before."] * linked + ["After."]
        assert [year.revenue for year in source.annual_statements("ABC", NOW)] == [50] * linked
        assert source.financials("ABC", NOW).quarter_revenue == 94


def test_of_downloaded_8ks_only_those_that_announce_results_are_read(tmp_path):
    for name, items in {"results": "2.02", "officer": "5.02"}.items():
        (folder := tmp_path / "sec-edgar-filings" / "ABC" / "8-K" / name).mkdir(parents=True)
        parts = [("8-K", b"<p>See the exhibit."), ("EX-99.1", b"<p>Sales rose 5%.")]
        whole = raw_submission("2025-08-01T06:00:42", parts, items)
        (folder / "full-submission.txt").write_bytes(whole)
    companies = FilingFolder(tmp_path)
    [filing] = companies.filings("ABC", LONG_AGO, NOW)
    assert (filing.accession, companies.excerpts(filing)[0].text) == ("results", "Sales rose 5%.")


def test_insider_trades_are_in_the_companys_own_stock_and_known_when_filed(companies):
    [trade] = companies.insider_trades("ABC", LONG_AGO, NOW)
    assert (trade.shares, trade.known_at) == (5, datetime(2025, 8, 4, 22, tzinfo=UTC))
    assert companies.insider_trades("ABC", LONG_AGO, trade.known_at - SECOND) == []


def test_a_fund_has_nothing_and_that_is_no_failure(companies):
    assert companies.filings("SPY", LONG_AGO, NOW) == companies.ownership("SPY", NOW) == []
    assert companies.insider_trades("SPY", LONG_AGO, NOW) == []
    assert companies.financials("SPY", NOW) is None


def test_a_long_running_client_sees_new_filings_and_fetches_no_document_twice(server, edgar, clock):
    edgar.insider_trades("ABC", LONG_AGO, NOW)
    server.companies["ABC"].file("10-K", "2031-02-03T16:00:00", report_html("Later."))
    clock.advance_to(datetime(2031, 2, 4, tzinfo=UTC))
    assert [filing.form for filing in edgar.filings("ABC", NOW, clock.now())] == ["10-K"]
    edgar.insider_trades("ABC", LONG_AGO, clock.now())
    assert server.hits("form4.xml") == 2
    assert {request.user_agent for request in server.requests} == {ENVIRON["EDGAR_USER_AGENT"]}


def test_figures_are_fetched_again_only_while_they_trail_the_latest_report(server, edgar, clock):
    company = server.companies["ABC"]
    company.facts(facts_json([]))
    assert edgar.financials("ABC", NOW) is None
    company.facts(quarter(edgar.filings("ABC", LONG_AGO, NOW)[0].accession))
    for _ in range(2):
        clock.advance(3600)
        assert edgar.financials("ABC", NOW).quarter_revenue == 94
    assert server.hits("companyfacts") == 2


def test_older_pages_of_the_list_are_fetched_only_when_the_dates_need_them(server, edgar):
    server.companies["ABC"].archive()
    assert edgar.filings("ABC", NOW, NOW) == []
    assert server.hits("submissions-001") == 0
    assert len(edgar.filings("ABC", LONG_AGO, NOW)) == 1


@pytest.mark.parametrize("fault", [ERROR_PAGE, b"[]", Reply(status=403), Reply(status=404)])
def test_an_outage_is_reported_and_not_cached(server, edgar, clock, fault):
    server.outage = fault
    with pytest.raises(SourceDown, match="EDGAR"):
        edgar.filings("ABC", LONG_AGO, NOW)
    server.outage = None
    clock.advance(61)
    assert len(edgar.filings("ABC", LONG_AGO, NOW)) == 1


def test_a_stall_costs_one_deadline_for_all_symbols(server, clock, tmp_path):
    server.outage = STALL
    edgar = SourceClients(server.settings(edgar_timeout_seconds=0.2), clock, tmp_path).edgar(
        ENVIRON
    )
    for symbol in "ABCDE":
        with pytest.raises(SourceDown, match="did not finish"):
            edgar.financials(symbol, NOW)
    assert len(server.requests) <= 1


def test_a_pull_keeps_what_it_got_and_fetches_the_rest_next_time(server, edgar, tmp_path):
    [path] = [path for path in server.pages if path.endswith("0002/report.htm")]
    server.pages[path] = [Reply(status=404), server.pages[path]]
    [first], [second] = (list(pull_filings(tmp_path, edgar, ["ABC"], None, NOW)) for _ in range(2))
    assert "404" in first.failure
    assert (second.added, second.failure) == (1, None)


def test_apples_real_list_report_and_figures_fit_together(server, edgar):
    def sample(name):
        return real_data("samples", "edgar", name).read_bytes()

    server.company("AAPL", 320193).facts(sample("companyfacts_CIK0000320193.json"))
    server.pages["/submissions/CIK0000320193.json"] = sample("submissions_CIK0000320193.json")
    path = "/Archives/edgar/data/320193/000032019325000073/aapl-20250628.htm"
    server.pages[path] = sample("aapl-10-q-2025-08-01.html")
    filing = edgar.filings("AAPL", LONG_AGO, NOW)[-1]
    assert filing.known_at == ACCEPTED
    assert "Americas net sales" in edgar.excerpts(filing)[0].text
    ends = [edgar.financials("AAPL", moment).period_end for moment in (ACCEPTED - SECOND, ACCEPTED)]
    assert ends == [date(2025, 3, 29), date(2025, 6, 28)]
    revenues = [round(year.revenue / 1e9) for year in edgar.annual_statements("AAPL", NOW)]
    assert revenues == [366, 394, 383, 391]
    assert [each.form for each in edgar.filings("AAPL", LONG_AGO, NOW)] == ["8-K", "10-Q"] * 3


def test_the_downloaders_private_modules_still_hold_the_secs_addresses_and_our_folder_names():
    document = client.get_to_download("0000000007", "0000000007-25-000001", "xsl/form4.xml")
    assert (
        document.primary_doc_uri
        == "https://www.sec.gov/Archives/edgar/data/7/000000000725000001/form4.xml"
    )
    sec = client.sec
    assert sec.URL_CIK_MAPPING == "https://www.sec.gov/files/company_tickers_exchange.json"
    assert sec.URL_SUBMISSIONS == "https://data.sec.gov/submissions/{submission}"
    assert (sec.HOST_DATA_SEC, client.SEC_REQUESTS_PER_SECOND) == ("data.sec.gov", 8)
    assert sec.ROOT_SAVE_FOLDER_NAME == downloads.DOWNLOADS_FOLDER
    assert sec.FILING_FULL_SUBMISSION_FILENAME == downloads.SUBMISSION_FILE


def test_the_folder_that_the_downloader_writes_needs_no_index(tmp_path):
    form4 = b"<XML>\n<?xml version='1.0'?>" + form4_xml([("P", "2025-07-31", 5, 9)]) + b"\n</XML>"
    for form, document in {"10-Q": b"<XBRL>" + report_html("Up."), "4": form4}.items():
        folder = tmp_path / "sec-edgar-filings" / "ABC" / form / f"accession-{form}"
        folder.mkdir(parents=True)
        (folder / "full-submission.txt").write_bytes(
            b"<SEC-HEADER>\n<ACCEPTANCE-DATETIME>20250801060042\n<DOCUMENT><TEXT>\n%b\n</TEXT>"
            b"<DOCUMENT><TEXT>%b</TEXT>" % (document, report_html("A longer exhibit."))
        )
    companies = FilingFolder(tmp_path)
    [filing] = companies.filings("ABC", LONG_AGO, NOW)
    assert (filing.known_at, companies.excerpts(filing)[0].text) == (ACCEPTED, "Up.")
    assert [trade.shares for trade in companies.insider_trades("ABC", LONG_AGO, NOW)] == [5]


def test_an_index_saved_by_a_spreadsheet_reads_like_a_clean_one(tmp_path):
    saved = b"\xef\xbb\xbfForm, Accession ,document,accepted_utc\r\n"
    saved += b"10-q,1,q.html,2025-08-01 10:00:42\r\n,,,\r\n"
    clean, messy = (folder_with(tmp_path, i).filings("ABC", LONG_AGO, NOW) for i in (INDEX, saved))
    assert clean == messy != []
    assert folder_with(tmp_path, saved.replace(b",", b";")).filings("ABC", LONG_AGO, NOW) == clean


def test_a_company_folder_may_spell_its_share_class_with_a_dot(tmp_path):
    folder_with(tmp_path, INDEX)
    (tmp_path / "ABC").rename(tmp_path / "brk.b")
    assert len(FilingFolder(tmp_path).filings("BRK-B", LONG_AGO, NOW)) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"accepted_utc", b"when", "no column for accepted_utc"),
        (b"2025-08-01T10:00:42Z", b"last week", "line 2: accepted_utc 'last week' is not a time"),
        (b"q.html", b"../q.html", "file in this folder"),
    ],
)
def test_a_bad_index_names_the_fault(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        folder_with(tmp_path, INDEX.replace(old, new))


def test_a_missing_oversize_or_broken_file_takes_down_one_company(tmp_path):
    folder = folder_with(tmp_path, INDEX)
    [filing] = folder.filings("ABC", LONG_AGO, NOW)
    with pytest.raises(SourceDown, match=r"ABC/q\.html cannot be read"):
        folder.excerpts(filing)
    with (tmp_path / "ABC" / "q.html").open("wb") as sparse:
        sparse.truncate(100_000_001)
    with pytest.raises(SourceDown, match="limit of 100 MB"):
        folder.excerpts(filing)
    (tmp_path / "ABC" / "companyfacts.json").write_bytes(ERROR_PAGE)
    with pytest.raises(SourceDown, match="company facts format"):
        folder.financials("ABC", NOW)


@given(index=damaged(INDEX))
def test_a_damaged_index_is_read_or_refused(tmp_path_factory, index):
    path = tmp_path_factory.getbasetemp() / "index.csv"
    path.write_bytes(index)
    with suppress(InputError):
        assert all(each.known_at.tzinfo for each in read_index(path))


def test_ownership_is_the_last_two_quarters_known_with_amendments(tmp_path):
    def held(period, filed, shares):
        return Ownership("ABC", date(2025, period, 28), LONG_AGO.replace(month=filed), shares)

    holdings = [held(1, 2, 1), held(3, 5, 2), held(6, 7, 3), held(3, 8, 4), held(9, 11, 5)]
    folder = FilingFolder(tmp_path / "absent", holdings)
    assert [each.shares for each in folder.ownership("ABC", NOW)] == [4, 3]
