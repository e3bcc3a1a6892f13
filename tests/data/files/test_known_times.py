"""When rows of news and macro files count as known."""

from datetime import UTC, date, datetime, timedelta

import pytest

from steward.data.files.folder import DataFolder
from steward.errors import InputError
from steward.market.calendar import Calendar
from tests.support.price_files import prices, write


def folder_with(root, name, text, exchange="XNYS"):
    write(root / "ACME.csv", prices())
    write(root / name, text)
    return DataFolder(root, Calendar(exchange))


def known(root, heading, times, exchange="XNYS"):
    text = f"{heading},headline\n" + "".join(f'"{at}",Item {n}\n' for n, at in enumerate(times))
    news = folder_with(root, "news/a.csv", text, exchange).news
    return [f"{item.known_at:%d %H:%M}" for item in news.items]


@pytest.mark.parametrize(
    ("heading", "time", "expected"),
    [
        ("date", "2024-07-10 00:00:00 UTC", "11 00:00"),
        ("date", "2024-07-10T00:00:00-04:00", "11 04:00"),
        ("date", "2024-07-10T04:00:00Z", "11 04:00"),
        ("date", "2024-07-09T20:00:00-04:00", "11 00:00"),
        ("date", "2024-07-10 10:00", "10 14:00"),
        ("published_utc", "2024-07-10 10:00", "10 10:00"),
        ("Time (PT)", "2024-07-10 10:00", "10 17:00"),
        ("date", "Jul 10, 2024 10:00 AM ET", "10 14:00"),
        ("date", "Jan 10, 2024 10:00 AM ET", "10 15:00"),
        ("date", "2024-07-10 10:00 Europe/Berlin", "10 08:00"),
        ("date", "2024-07-10 10:00 GMT+8", "10 02:00"),
    ],
)
def test_news_is_never_known_before_it_can_have_happened(tmp_path, heading, time, expected):
    assert known(tmp_path, heading, [time]) == [expected]


def test_east_of_greenwich_utc_is_the_later_reading(tmp_path):
    assert known(tmp_path, "date", ["2024-07-10 10:00"], "XHKG") == ["10 10:00"]


def test_one_midnight_among_real_times_is_a_time(tmp_path):
    times = [f"2024-07-10T{hour:02}:00Z" for hour in range(10)]
    assert known(tmp_path, "date", times)[:2] == ["10 00:00", "10 01:00"]


def test_an_ambiguous_zone_is_refused_until_files_toml_names_it(tmp_path):
    times = ["2024-07-10 10:00 CST", "2024-07-10 11:00"]
    with pytest.raises(InputError, match=r"(?s)line 2: .* ambiguous zone.*\nzone = "):
        known(tmp_path, "date", times)
    write(tmp_path / "files.toml", '["news/a.csv"]\nzone = "Asia/Shanghai"')
    assert known(tmp_path, "date", times) == ["10 02:00", "10 03:00"]


def test_prefixed_headings_are_found_and_a_foreign_tag_is_left_out(tmp_path):
    text = 'Date,Article_title,Stock_symbol\n2024-07-10,Up,"ACME, TSX: ABX, NYSE: KO"\n'
    folder = folder_with(tmp_path, "news/a.csv", text)
    assert [(item.text, item.symbols) for item in folder.news.items] == [("Up", ("ACME", "KO"))]
    assert "'TSX: ABX' on line 2" in folder.log[tmp_path / "news" / "a.csv"].notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "realtime_start,date,value\n2024-02-02,2024-01-01,1\n2024-03-08,2024-01-01,2\n",
        "observation_date,UNRATE_20240202,UNRATE_20240308\n2024-01-01,1,2\n",
    ],
)
def test_a_vintage_counts_from_the_end_of_its_day(tmp_path, text):
    values = folder_with(tmp_path, "macro/UNRATE.csv", text).macro.observations["UNRATE"]
    assert [(value.value, f"{value.known_at:%m-%d}") for value in values] == [
        (1, "02-03"),
        (2, "03-09"),
    ]


def test_the_day_of_a_download_is_no_vintage(tmp_path):
    text = "realtime_start,date,value\n2026-01-05,2024-01-01,1\n2026-01-05,2024-02-01,2\n"
    macro = folder_with(tmp_path, "macro/UNRATE.csv", text).macro
    assert len(macro.series("UNRATE", datetime(2024, 4, 1, tzinfo=UTC), 5)) == 2


def test_one_file_may_hold_several_series_each_with_its_own_lag(tmp_path):
    text = "observation_date,DGS10,UNRATE\n2024-02-01,4,3.9\n2024-02-02,4.1,\n"
    series = folder_with(tmp_path, "macro/fredgraph.csv", text).macro.observations
    assert {name: [f"{v.known_at:%m-%d}" for v in values] for name, values in series.items()} == {
        "DGS10": ["02-02", "02-05"],
        "UNRATE": ["03-11"],
    }


@pytest.mark.parametrize(
    ("announced", "known_at"),
    [("", "2024-07-11T04:00Z"), ("2024-07-23T15:00Z", "2024-07-23T15:00Z")],
    ids=["two weeks ahead", "as its row says"],
)
def test_an_earnings_date_is_hidden_until_it_is_known(tmp_path, announced, known_at):
    text = f"symbol,date,known_at\nACME,2024-07-25,{announced}\n"
    earnings = folder_with(tmp_path, "earnings.csv", text).earnings
    moment = datetime.fromisoformat(known_at)
    assert earnings.report_dates("ACME", date.min, moment - timedelta(seconds=1)) == []
    [report] = earnings.report_dates("ACME", date.min, moment)
    assert report.day == date(2024, 7, 25)
