from datetime import UTC, date, datetime

import pytest

from steward.core.instruments import Instrument
from steward.data.files.desk_tables import read_scores
from steward.data.files.folder import DataFolder
from steward.errors import InputError
from tests.support.price_files import prices, write


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.fixture
def folder_with(tmp_path):
    def build(files):
        write(tmp_path / "bars" / "GOOGL.csv", prices())
        for name, content in files.items():
            write(tmp_path / name, content)
        return DataFolder(tmp_path, lot=100)

    return build


def test_bars_are_served_through_a_day_and_absent_sources_are_none(folder_with):
    folder = folder_with({"bars/LATE.csv": prices(start="2024-06-03"), "bars/README.txt": "Hi"})
    found = folder.bars(["GOOGL", "LATE", "NONE"], date(2024, 1, 7), 3)
    assert {s: (len(b), b.day(-1)) for s, b in found.items()} == {"GOOGL": (3, date(2024, 1, 5))}
    sources = folder.sources()
    assert not (sources.news or sources.social or sources.macro or sources.companies)
    assert not folder.generated and folder_with({"GENERATED": ""}).generated


def test_other_tables_among_the_prices_are_passed_over_and_named(folder_with):
    strays = {
        "bars/Positions.csv": "Symbol,Quantity,Price\nAAPL,3,200\n",
        "bars/watchlist.txt": "AAPL\n",
        "old/GOOGL.csv": prices(level=5),
        "todo.txt": "",
    }
    folder = folder_with(strays | {"news/README.txt": "Hi"})
    assert (list(folder.daily), folder.news) == (["GOOGL"], None)
    assert [p.name for p in folder.unread()] == [
        "Positions.csv",
        "watchlist.txt",
        "old",
        "todo.txt",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("zzzz.csv", "<html>Too many requests</html>"),
        ("Apple Stock Price History.csv", "date,close\n2024-01-02,3\n"),
        ("all of them.csv", "date,symbol,open,high,low\n2024-01-02,A,3,3,3\n"),
    ],
)
def test_a_failed_price_file_is_never_passed_over(folder_with, name, text):
    with pytest.raises(InputError, match=name):
        folder_with({f"bars/{name}": text})


def test_a_pull_into_a_plain_folder_does_not_hide_its_prices(folder_with):
    assert list(folder_with({"MINE.csv": prices()}).daily) == ["GOOGL", "MINE"]


def test_a_folder_with_no_prices_of_its_own_is_read_from_its_subfolders(tmp_path):
    for name in ("stocks/AAPL.csv", "funds/SPY.csv", "macro/DFF.csv"):
        write(tmp_path / name, prices())
    assert list(DataFolder(tmp_path).daily) == ["AAPL", "SPY"]


def test_the_fingerprint_ignores_what_comes_later(folder_with):
    day = date(2024, 1, 31)
    before = folder_with({}).fingerprint(day)
    later = {"bars/GOOGL.csv": prices(60), "bars/LATE.csv": prices(start="2024-06-03")}
    assert folder_with(later).fingerprint(day) == before
    assert folder_with({"bars/GOOGL.csv": prices(level=1201)}).fingerprint(day) != before


def test_instruments_come_from_the_listing_then_the_built_in_universe(folder_with):
    listing = "Symbol,Name,Sector,Kind,Leverage,Lot\nacme,Acme,energy,ETF,-2,500\nSQQQ,,,,\n"
    files = {f"bars/{symbol}.csv": prices() for symbol in ("ACME", "SQQQ", "ZZZZ")}
    assert folder_with(files).instruments["SQQQ"].leverage == -3
    instruments = folder_with({"symbols.csv": listing}).instruments
    assert instruments["ACME"] == Instrument("ACME", "Acme", "Energy", True, -2, 500)
    assert instruments["SQQQ"].leverage == -3
    assert instruments["ZZZZ"] == Instrument("ZZZZ", lot=100)


def test_a_story_is_one_headline_and_is_not_known_early(folder_with):
    news = """published_utc,symbol,headline,source,url
2024-01-03T15:00:00Z,MSFT,Giants rise,Wire,
2024-01-03T10:00:00-05:00,GOOG,Giants rise,Wire,
2024-01-03T16:00:00Z,MSFT,Giants rise,Copy,
2024-01-03,,Some time that day,,
"""
    (source,) = folder_with({"news/a.csv": news}).sources().news
    assert source.headlines(utc(2024, 1, 1), utc(2024, 1, 3, 14, 59)) == []
    (story,) = source.headlines(utc(2024, 1, 1), utc(2024, 1, 3, 23))
    assert (story.symbols, story.known_at) == (("GOOGL", "MSFT"), utc(2024, 1, 3, 15))
    (undated,) = source.headlines(story.known_at, utc(2024, 1, 4))
    assert undated.text == "Some time that day"


def test_posts_carry_the_age_of_their_account(folder_with):
    rows = 'published_utc,symbol,text,account_age_days\n2024-01-03 15:00,$googl,up,"1,200"\n'
    (source,) = folder_with({"social/a.csv": rows + "2024-01-04 15:00,,hm,\n"}).sources().social
    posts = source.posts(utc(2024, 1, 1), utc(2024, 2, 1))
    assert [(p.symbols, p.account_age_days) for p in posts] == [(("GOOGL",), 1200), ((), None)]


def test_a_daily_series_is_known_before_the_next_open(folder_with):
    text = "DATE,DGS10\n2024-01-03,.\n2024-01-04,3.9\n2024-01-05,4.1\n"
    macro = folder_with({"macro/DGS10.csv": text}).sources().macro
    assert [o.value for o in macro.series("DGS10", utc(2024, 1, 5, 21), 9)] == [3.9]
    assert [o.value for o in macro.series("DGS10", utc(2024, 1, 8, 13), 1)] == [4.1]
    assert macro.series("DGS2", utc(2024, 1, 8), 1) == []


@pytest.mark.parametrize(
    ("name", "period", "released"),
    [
        ("UNRATE", "2024-02-01", utc(2024, 3, 8, 13, 30)),
        ("CPIAUCSL", "2024-02-01", utc(2024, 3, 12, 12, 30)),
        ("PCEPI", "2024-02-01", utc(2024, 3, 29, 12, 30)),
        ("UNRATE", "2025-09-01", utc(2025, 11, 20, 13, 30)),
    ],
)
def test_a_monthly_series_is_known_only_after_its_release(folder_with, name, period, released):
    folder = folder_with({f"macro/{name}.csv": f"observation_date,{name}\n{period},4\n"})
    (value,) = folder.macro.series(name, utc(2030, 1, 1), 5)
    assert 0 <= (value.known_at - released).days < 21


def test_months_that_a_spreadsheet_rewrote_stay_months(folder_with):
    text = "DATE,UNRATE\n1/1/2024,3.7\n2/1/2024,3.9\n3/1/2024,3.8\n"
    values = folder_with({"macro/UNRATE.csv": text}).macro.series("UNRATE", utc(2030, 1, 1), 5)
    assert [value.period.month for value in values] == [1, 2, 3]


def test_a_revision_replaces_a_value_from_when_it_is_known(folder_with):
    text = "date,value,known_at\n2024-01-01,1,2024-02-02T13:30Z\n2024-01-01,2,2024-03-08T13:30Z\n"
    macro = folder_with({"macro/UNRATE.csv": text}).macro
    seen = [macro.series("UNRATE", utc(2024, month, 1), 5) for month in (2, 3, 4)]
    assert [[o.value for o in values] for values in seen] == [[], [1], [2]]


def test_ownership_is_known_the_day_after_filing(folder_with):
    text = "symbol,period,filed,shares\nGOOGL,2024-03-31,2024-05-15,900\n"
    companies = folder_with({"ownership.csv": text}).sources().companies
    assert companies.ownership("GOOGL", utc(2024, 5, 16, 2)) == []
    assert [held.shares for held in companies.ownership("GOOGL", utc(2024, 5, 16, 12))] == [900]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("symbols.csv", "symbol,leverage\nA,0", "line 2: leverage '0' is zero"),
        ("symbols.csv", "symbol,sector\nA,x\nA,y", "line 3: symbol 'A' is listed twice"),
        ("news/a.csv", "published_utc,headline\nsoon,Prices rise sharply", "line 2: .* not a date"),
        ("macro/DFF.csv", "date,DGS2\n2024-01-02,4", "no column named DFF"),
        ("macro/DFF.csv", "date,DFF\n2024-01-02,4\n2024-01-02,5", "line 3: .* two different"),
        ("ownership.csv", "symbol,period,filed,shares\nA,2024-03-31,2024-01-01,9", "before the"),
    ],
)
def test_bad_evidence_is_refused_by_file_and_cause(folder_with, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        folder_with({name: text}).sources()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("datetime,instrument,score\n2024-01-02,brk.b,-0.5\n2024-01-02,A,", {"BRK-B": -0.5}),
        ("Date;Symbol;Score\n2 Jan 2024;A;0,25", {"A": 0.25}),
        ("date,symbol\n2024-01-02,A", {"A": 1.0}),
    ],
)
def test_scores_are_read_by_day_and_symbol(tmp_path, text, expected):
    assert read_scores(write(tmp_path / "s.csv", text)) == {date(2024, 1, 2): expected}


def test_scores_under_an_unknown_heading_do_not_become_ones(tmp_path):
    with pytest.raises(InputError, match="no column for score"):
        read_scores(write(tmp_path / "s.csv", "date,symbol,momentum\n2024-01-02,A,3"))
