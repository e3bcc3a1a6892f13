"""Layouts that no list of headings covers, and files.toml for those that still cannot be told."""

import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest

from steward.data.files.data_check import data_warnings
from steward.data.files.folder import DataFolder
from steward.data.files.symbols import listed_symbol
from steward.errors import InputError
from steward.market.exchanges import MarketSettings
from tests.support.price_files import assert_same, cautions, only_bars, prices, write

CLEAN = prices().to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


def headed(header, **more):
    return header + "\n" + prices().assign(**more).to_csv(index=False, header=False)


LAYOUTS = {
    "date under any name": headed("Handelstag,open,high,low,close,volume,id", id=10001),
    "vendor's prefix": headed("TrdDt,TrdOpen,TrdHigh,TrdLow,TrdClose,TrdVol"),
    "symbol before": headed("Index,ACME.Open,ACME.High,ACME.Low,ACME.Close,ACME.Volume"),
    "symbol after": headed("Date,Open ACME,High ACME,Low ACME,Close ACME,Volume ACME"),
    "crsp": headed("date,OPENPRC,ASKHI,BIDLO,PRC,VOL", close=-prices().close),
    "bloomberg's ticker": prices().assign(ticker="ACME UN Equity"),
    "dotted time": prices().to_csv(index=False, date_format="%d/%m/%Y 16.00.00"),
    "gbk": headed("日期,开盘价,最高价,最低价,收盘价,成交量,名称", name="示例").encode("gbk"),
    "spaces before quotes": prices().to_csv(index=False, quoting=1).replace(",", ", "),
}  # fmt: skip


@pytest.fixture
def clean(tmp_path_factory):
    return only_bars(write(tmp_path_factory.mktemp("clean") / "ACME.csv", CLEAN))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_vendors_layout_reads_like_the_clean_file(tmp_path, clean, layout):
    assert_same(DataFolder(write(tmp_path / "ACME.csv", LAYOUTS[layout])).daily["ACME"], clean)


def test_metatraders_file_has_no_headings_and_minutes_in_its_name(tmp_path, clean):
    text = prices().to_csv(index=False, header=False, date_format="%Y.%m.%d_00:00")
    folder = DataFolder(write(tmp_path / "ACME1440.csv", text.replace("_", ",")))
    assert_same(folder.daily["ACME"], clean)


def test_of_two_prefixes_neither_is_guessed(tmp_path):
    one = prices().set_index("date").drop(columns="volume")
    both = pd.concat([one.add_prefix("bid_"), one.add_prefix("ask_")], axis=1)
    with pytest.raises(InputError, match="no column for open"):
        DataFolder(write(tmp_path / "ACME.csv", both.to_csv()))


def test_a_workbook_is_read_from_its_largest_sheet(tmp_path, clean):
    write_workbook(tmp_path / "ACME.xlsx", About=[["From a vendor"]], Prices=workbook_rows())
    folder = DataFolder(tmp_path)
    assert_same(folder.daily["ACME"], clean)
    (warning,) = [w for w in data_warnings(folder, MarketSettings()) if w.kind == "not_read"]
    assert "not 'About'" in warning.advice


def test_a_workbook_that_was_also_saved_as_csv_is_left_out(tmp_path):
    write_workbook(tmp_path / "ACME.xlsx", Prices=workbook_rows())
    write(tmp_path / "ACME.csv", prices(level=7))
    assert only_bars(tmp_path).close[0] == 7
    assert cautions(tmp_path)["not_read"] == ["ACME.xlsx"]


def workbook_rows():
    serials = (prices().date - pd.Timestamp("1899-12-30")).dt.days
    return [["A title"], [], HEADER.split(","), *prices().assign(date=serials).to_numpy().tolist()]


def write_workbook(path, **sheets):
    def cell(value):
        text = f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return text if isinstance(value, str) else f"<c><v>{value}</v></c>"

    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    names = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    links = "".join(
        f'<Relationship Id="{name}" Type="{kind}/worksheet" Target="worksheets/{name}.xml"/>'
        for name in sheets
    )
    book = f'<Relationship Id="b" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("_rels/.rels", f"<Relationships>{book}</Relationships>")
        file.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        file.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>'
        )
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            sheet = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            file.writestr(f"xl/worksheets/{name}.xml", sheet)


@pytest.mark.parametrize(
    ("symbol", "spellings"),
    [
        ("600000.SS", "600000 '600000 sh.600000 SH600000 600000.XSHG SSE:600000"),
        ("000001.SS", "sh000001 000001.SH"),
        ("000001.SZ", "000001 sz000001 000001.XSHE"),
        ("0700.HK", "00700 0700 HK.00700 hk00700 HKEX:700"),
        ("005930", "005930"),
        ("SH", "SH"),
    ],
)
def test_chinese_and_hong_kong_codes_get_their_market(symbol, spellings):
    assert set(map(listed_symbol, spellings.split())) == {symbol}


def test_a_code_of_no_known_market_is_cautioned(tmp_path):
    for name in ("7203", "00001", "700 HK Equity", "SPY"):
        write(tmp_path / f"{name}.csv", CLEAN)
    assert cautions(tmp_path)["other_market"] == ["0001.HK", "0700.HK", "7203"]


def test_a_few_swapped_rows_are_repaired_and_many_are_refused(tmp_path, clean):
    frame = prices()
    frame.loc[5, ["high", "low"]] = [clean.low[5], clean.high[5]]
    (reading,) = DataFolder(write(tmp_path / "ACME.csv", frame)).readings
    assert_same(reading.daily, clean)
    assert reading.notes == ["high below the low: swapped them (line 7)"]
    with pytest.raises(InputError, match="is below the low"):
        DataFolder(write(tmp_path / "ACME.csv", headed("date,open,low,high,close,volume")))


def test_a_volume_of_minus_one_is_none(tmp_path):
    assert np.isnan(
        only_bars(write(tmp_path / "ACME.csv", prices().assign(volume=-1))).volume
    ).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bars/AAPL.csv", headed("日付,始値,高値,安値,終値,volume")),
        ("AAPL.csv", headed("日付,始値,高値,安値,終値,出来高")),
        ("AAPL.csv", "\n".join(LINES)),
        ("download.csv", CLEAN),
    ],
    ids=["in bars", "unknown headings", "no headings", "no symbol"],
)
def test_the_lines_that_a_refusal_shows_make_the_file_readable(tmp_path, clean, name, text):
    write(tmp_path / name, text)
    with pytest.raises(InputError, match=f"in {tmp_path}/files.toml") as refusal:
        DataFolder(tmp_path)
    write(tmp_path / "files.toml", str(refusal.value).partition("\n")[2])
    bars = DataFolder(tmp_path).daily["AAPL"]
    for column in ("days", "open", "high", "low", "close"):
        assert (getattr(bars, column) == getattr(clean, column)).all()
    assert "not_read" not in cautions(tmp_path)


def test_files_toml_gives_the_encoding_and_the_order_of_dates(tmp_path):
    write(tmp_path / "A.csv", "date,open,high,low,Цена\n01/02/2024,9,11,8,10".encode("cp1251"))
    settings = """
        ["*.csv"]
        encoding = "cp1251"
        date_order = "month first"
        ["A.csv"]
        date_order = "day first"
        columns = { close = "Цена" }
        ["bars/A.csv"]
    """
    write(tmp_path / "files.toml", settings)
    assert only_bars(tmp_path).on(date(2024, 2, 1)).close == 10
    assert cautions(tmp_path)["unmatched_settings"] == ["bars/A.csv"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("zone = 'Mars'", "zone: invalid timezone"),
        ("encoding = 'hex'", "name an encoding"),
        ("symbl = 'A'", "symbl: Extra inputs"),
        ("columns = { closing = 5 }", "'closing', which is none of"),
        ("columns = { close = 9 }", "no such column"),
        ("columns = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_files_toml_is_named(tmp_path, line, message):
    write(tmp_path / "A.csv", CLEAN)
    write(tmp_path / "files.toml", f'["A.csv"]\n{line}')
    with pytest.raises(InputError, match=message):
        DataFolder(tmp_path)


def test_unused_columns_and_files_are_listed_with_a_caution_where_they_may_matter(tmp_path):
    write(tmp_path / "ACME.csv", prices().assign(vwap=1))
    write(tmp_path / "symbols.csv", "symbol,Daily Multiplier,Issuer\nACME,-3,Someone\n")
    write(tmp_path / "news" / "feed.json", "[]")
    write(tmp_path / "macro" / "old" / "DFF.csv", "")
    unused = {path.name: report.unused for path, report in DataFolder(tmp_path).log.items()}
    assert unused == {"ACME.csv": ["vwap"], "symbols.csv": ["Daily Multiplier", "Issuer"]}
    found = cautions(tmp_path)
    assert found["unused_column"] == ["symbols.csv"]
    assert found["not_read"] == ["macro/old", "news/feed.json"]
