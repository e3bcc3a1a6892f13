import gzip
from datetime import date

import numpy as np
import pandas as pd
import pytest

from steward.data.files.folder import DataFolder
from steward.errors import InputError
from steward.market.symbols import normal_symbol
from tests.support.environment import real_data
from tests.support.price_files import assert_same, only_bars, prices, write

CLEAN = prices().to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


def dated(form):
    return prices().to_csv(index=False, date_format=form)


def with_dates(values):
    return prices().assign(date=values)


def with_line(number, text):
    lines = CLEAN.splitlines()
    lines[number - 1] = text
    return "\n".join(lines)


DAYS = (prices().date - pd.Timestamp("1970-01-01")).dt.days
SPELLINGS = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "latin title": ("Société Générale\n\n" + CLEAN).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "german": "sep=;\n"
    + prices().to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "dollars and thousands": prices().to_csv(index=False, float_format="${:,.2f}".format),
    "millions": prices().assign(volume=[f"{n / 1e6:.3f}M" for n in prices().volume]),
    "newest first": prices()[::-1],
    "shuffled and repeated": pd.concat([prices(), prices()[5:9]]).sample(frac=1, random_state=1),
    "other order and case": prices().iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()} "),
    "french": CLEAN.replace(HEADER, "Date,Ouverture,Plus haut,Plus bas,Clôture,Vol."),
    "bloomberg": CLEAN.replace(HEADER, "Dates,PX_OPEN,PX_HIGH,PX_LOW,PX_LAST,PX_VOLUME"),
    "yahoo's web page": "\n".join([
        f"{HEADER},Adj Close Adjusted close price adjusted for splits and dividend and/or capital "
        "gain distributions.".replace("close,", "Close Close price adjusted for splits.,"),
        "2024-01-02,0.26 Dividend",
        "2024-01-02,10:1 Stock Splits,,,,,",
        *(f"{line},{line.split(',')[4]}" for line in LINES),
    ]),
    "filler": "\n".join(
        [HEADER, ",USD,USD,USD,USD,shares", *LINES[:9], "", HEADER, *LINES[9:], ",,,,,"]
    ),
    "footer": CLEAN + "Total,1,1,1,1,1\nDownloaded on 2024-03-01 at noon\n",
    "holiday with no prices": CLEAN + "2024-03-29,null,null,null,null,null\n",
    "numbered rows": prices().reset_index(),
    "unnamed index": prices().set_index("date").rename_axis(None).to_csv(),
    "month first": dated("%m/%d/%Y"),
    "day first, short year": dated("%d/%m/%y"),
    "year first, short year": dated("%y-%m-%d"),
    "named month": dated("%a, %b %d, %Y"),
    "compact": dated("%Y%m%d"),
    "local midnight": dated("%Y-%m-%d 00:00:00+08:00"),
    "new york midnight in utc": dated("%Y-%m-%dT05:00:00Z"),
    "serial": with_dates(DAYS + 25569),
    "unix milliseconds": with_dates(DAYS * 86_400_000),
}  # fmt: skip


@pytest.fixture
def clean(tmp_path):
    return only_bars(write(tmp_path / "clean" / "ACME.csv", CLEAN))


def test_a_clean_file_reads_as_written(clean):
    assert (clean.day(0), clean.day(-1)) == (date(2024, 1, 2), date(2024, 2, 26))
    for column in ("open", "high", "low", "close", "volume"):
        assert getattr(clean, column).tolist() == prices()[column].tolist()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, clean, spelling):
    assert_same(only_bars(write(tmp_path / "ACME.csv", SPELLINGS[spelling])), clean)


def test_parquet_reads_like_the_clean_file(tmp_path, clean):
    prices().set_index("date").tz_localize("America/New_York").to_parquet(tmp_path / "A.parquet")
    assert_same(only_bars(tmp_path / "A.parquet"), clean)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("symbols_first", [True, False])
def test_symbols_come_from_a_second_row_of_headings(tmp_path, clean, suffix, symbols_first):
    one = prices().rename(columns=str.title).set_index("Date")
    wide = pd.concat({"AAA": one, "BRK.B": one[10:]}, axis=1, names=["Ticker", "Price"])
    wide = wide if symbols_first else wide.swaplevel(axis=1).sort_index(axis=1)
    getattr(wide, f"to_{suffix}")(path := tmp_path / f"download.{suffix}")
    daily = DataFolder(path).daily
    assert list(daily) == ["AAA", "BRK-B"]
    assert_same(daily["AAA"], clean)
    assert_same(daily["BRK-B"], clean[10:])


@pytest.mark.parametrize("form", ["{field}_{symbol}", "{symbol}_{field}"])
def test_symbols_come_from_headings_that_hold_them(tmp_path, clean, form):
    one = prices().rename(columns=str.title).set_index("Date")
    wide = pd.concat({"AAA": one, "BRK-B": one[10:]}, axis=1)
    wide.columns = [form.format(symbol=symbol, field=field) for symbol, field in wide.columns]
    daily = DataFolder(write(tmp_path / "download.csv", wide.to_csv())).daily
    assert list(daily) == ["AAA", "BRK-B"]
    assert_same(daily["BRK-B"], clean[10:])


def test_a_currency_in_each_heading_is_not_taken_for_the_symbol(tmp_path):
    header = "Date,Open_CHF,High_CHF,Low_CHF,Close_CHF,Volume"
    with pytest.raises(InputError, match="no column for open"):
        DataFolder(write(tmp_path / "ACME.csv", CLEAN.replace(HEADER, header)))


def test_symbols_come_from_a_column(tmp_path, clean):
    long = pd.concat([prices().assign(ticker="na"), prices(level=50).assign(ticker="0700.hk")])
    daily = DataFolder(write(tmp_path / "all.csv", long.sort_values("date"))).daily
    assert list(daily) == ["0700.HK", "NA"]
    assert_same(daily["NA"], clean)


def test_stooq_bulk_files_have_a_date_and_a_time(tmp_path):
    text = "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>\n"
    path = write(tmp_path / "x.txt", text + "ACME.US,D,20240102,000000,9,11,8,10,500\n")
    assert DataFolder(path).daily["ACME"].on(date(2024, 1, 2)).close == 10


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("aapl (1).CSV", "AAPL"),
        ("D.csv.gz", "D"),
        ("BRK_B.csv", "BRK-B"),
        ("600519.SS.csv", "600519.SS"),
        ("spy_us_d.csv", "SPY"),
        ("daily_adjusted_IBM.csv", "IBM"),
        ("msft_2020-01-01_2024-01-01.csv", "MSFT"),
        ("NASDAQ_NVDA, 1D.csv", "NVDA"),
        ("AAPL-2024.csv", "AAPL"),
        ("brk-b-history.csv", "BRK-B"),
        ("Apple.csv", "AAPL"),
        ("api.csv", "API"),
        ("700_hk_d.csv", "0700.HK"),
        ("AAPL US Equity.csv", "AAPL"),
        ("aapl_price-history-07-01-2025.csv", "AAPL"),
        ("Download Data - STOCK_US_XNAS_AAPL.csv", "AAPL"),
        ("Apple Stock Price History.csv", "AAPL"),
    ],
)
def test_symbols_come_from_vendors_file_names(tmp_path, name, symbol):
    assert list(DataFolder(write(tmp_path / name, CLEAN)).daily) == [symbol]


@pytest.mark.parametrize("name", ["HistoricalData_1680000000000", "prices", "Book1", "download"])
def test_a_name_that_gives_no_symbol_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="Rename the file"):
        DataFolder(write(tmp_path / f"{name}.csv", CLEAN))


def test_share_classes_get_a_hyphen_and_markets_keep_their_dot():
    texts = ["brk.b", "BRK/B", " $aapl ", "0700.hk", "VOD.L"]
    assert list(map(normal_symbol, texts)) == ["BRK-B", "BRK-B", "AAPL", "0700.HK", "VOD.L"]


def test_vendors_spellings_of_one_listing_agree():
    texts = ["NASDAQ:AAPL", "700.HK", "00700.HK", "510300.SH"]
    assert list(map(normal_symbol, texts)) == ["AAPL", "0700.HK", "0700.HK", "510300.SS"]


REFUSALS = {
    "line 4: close 'abc' is not a number": with_line(4, "2024-01-04,9,11,8,abc,1"),
    "line 4: open 'inf' is not a number": with_line(4, "2024-01-04,inf,11,8,10,1"),
    "line 4: low '-8' is negative": with_line(4, "2024-01-04,9,11,-8,10,1"),
    "line 4: high '8' is below the low": with_line(4, "2024-01-04,9,8,11,12,1"),
    "line 4: close '100' is far outside": with_line(4, "2024-01-04,9,11,8,100,1"),
    "line 4: date '2024-02-30' is not a date": with_line(4, "2024-02-30,9,11,8,10,1"),
    "line 2: date '' is not a date": with_line(2, ",9,11,8,10,1"),
    "line 4: 2024-01-03 is also on line 3": with_line(4, "2024-01-03,9,11,8,10,1"),
    "line 4: 7 cells under 6 headings": with_line(4, "2024-01-04,9,11,8,10,1,000"),
    "line 4: a quotation mark is never closed": with_line(4, '2024-01-04,9,11,8,10,"1'),
    "line 4: open '9,5' has another decimal mark": with_line(4, '2024-01-04,"9,5",11,8,10,1'),
    "line 41: the row has fewer cells": CLEAN[:-12],
    "line 2: date '01/02/2024' is ambiguous": f"{HEADER}\n01/02/2024,9,11,8,10,1",
    "line 42: date '28/02/2024' has day and month": dated("%m/%d/%Y") + "28/02/2024,9,11,8,10,1",
    "line 2: open '1.234' may be thousands": "date;open;high;low;close\n2024-01-02" + ";1.234" * 4,
    "no column for open, high, low": prices()[["date", "close"]],
    "2 different columns for close": CLEAN.replace("volume", "Close"),
    "a week or more apart": prices()[::5],
    "headings but no prices": HEADER,
    "is empty": "",
    "no line of headings.* error page": "<html>\n<p>Sorry, too many requests</p></html>",
    "is a workbook": b"PK\x03\x04....",
    "damaged or cut short": gzip.compress(CLEAN.encode())[:-20],
    "not readable Parquet": b"PAR1....",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_doubtful_file_is_refused_by_name_line_and_cause(tmp_path, message):
    with pytest.raises(InputError, match=f"ACME.csv.*{message}"):
        DataFolder(write(tmp_path / "ACME.csv", REFUSALS[message]))


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y"])
def test_a_short_file_takes_the_date_order_that_gives_trading_days(tmp_path, clean, form):
    path = write(tmp_path / "ACME.csv", prices()[:8].to_csv(index=False, date_format=form))
    assert_same(only_bars(path), clean[:8])


def test_empty_fields_are_filled_without_looking_ahead_and_reported(tmp_path, clean):
    frame = prices()
    frame.loc[5, ["open", "low", "volume"]] = np.nan
    folder = DataFolder(write(tmp_path / "ACME.csv", frame))
    bar = folder.daily["ACME"].bar(5)
    assert (bar.open, bar.low, bar.volume) == (clean.close[4], min(clean.close[4:6]), None)
    assert "no open" in folder.readings[0].notes[0] and "line 7" in folder.readings[0].notes[0]


def test_files_of_one_symbol_join_only_where_their_prices_meet(tmp_path, clean):
    write(tmp_path / "both" / "ACME_2023.csv", prices()[:25])
    write(tmp_path / "both" / "ACME_2024.csv", prices()[20:])
    assert_same(only_bars(tmp_path / "both"), clean)
    write(tmp_path / "both" / "ACME_2024.csv", prices(level=300)[25:])
    with pytest.raises(InputError, match=r"ACME_2023.csv and .*ACME_2024.csv .* Keep one"):
        DataFolder(tmp_path / "both")


def test_every_vendors_sample_reads_with_no_false_crash():
    symbols = set()
    for path in real_data("samples", "prices").iterdir():
        for symbol, bars in DataFolder(path).daily.items():
            symbols.add(symbol)
            assert np.abs(np.diff(np.log(bars.adjusted().close))).max() < 0.25, path
    assert symbols == {"AAPL", "AVGO", "GOOGL", "JPM", "NVDA", "SPX", "SPY", "XOM"}
