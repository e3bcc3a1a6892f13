import json

import pytest
from typer.testing import CliRunner

from steward.cli.main import app
from steward.errors import InputError
from tests.support.environment import steward
from tests.support.price_files import prices, write


def check(*args):
    result = CliRunner().invoke(app, ["data", "check", *map(str, args)], catch_exceptions=False)
    return result.stdout


def test_check_reports_each_symbol_and_its_gaps_as_json(tmp_path):
    write(tmp_path / "ACME.csv", prices(12).drop([2, 3]))
    (found,) = json.loads(check(tmp_path, "--json"))["symbols"]
    assert [found[key] for key in ("symbol", "rows", "first", "last", "last_close")] == [
        "ACME", 10, "2024-01-02", "2024-01-17", prices(12).close[11],
    ]  # fmt: skip
    assert found["gaps"] == [{"first": "2024-01-04", "last": "2024-01-05", "sessions": 2}]
    assert found["closed_days"] == ["2024-01-15"]
    (found,) = json.loads(check(tmp_path, "--json", "--exchange", "xhkg"))["symbols"]
    assert found["closed_days"] == []


def test_check_says_what_it_understood(tmp_path):
    frame = prices().rename(columns={"close": "Last"})[::-1]
    write(tmp_path / "bars" / "ACME.csv", frame.to_csv(index=False, date_format="%d/%m/%Y"))
    write(tmp_path / "bars" / "OTHER.xlsx", b"PK")
    write(tmp_path / "macro" / "DFF.csv", "DATE,DFF\n2024-01-02,5.3\n")
    text = check(tmp_path)
    for expected in ("close from 'Last'", "day first", "newest first", "macro DFF", "OTHER.xlsx"):
        assert expected in text


def test_check_cautions_against_what_would_mislead(tmp_path):
    def cautions():
        found = json.loads(check(tmp_path, "--json"))["cautions"]
        return {warning["kind"]: warning["names"] for warning in found}

    for symbol in ("AAPL", "SPY"):
        write(tmp_path / f"{symbol}.csv", prices(60))
    assert cautions() == {}
    (tmp_path / "SPY.csv").rename(tmp_path / "^GSPC.csv")
    write(tmp_path / "MSFT.csv", prices(59))
    write(tmp_path / "SAP.DE.csv", prices(60)[10:])
    write(tmp_path / "watchlist.txt", "AAPL\nMSFT\n")
    assert cautions() == {
        "not_read": ["watchlist.txt"],
        "ends_early": ["MSFT"],
        "short_history": ["SAP.DE"],
        "index": ["^GSPC"],
        "other_market": ["SAP.DE"],
        "unknown_sector": ["SAP.DE", "^GSPC"],
        "no_benchmark": ["SPY"],
    }


def test_a_bad_file_exits_with_one_message(tmp_path):
    path = write(tmp_path / "ACME.csv", "date,open,high,low,close\n2024-01-02,1,1,1,x\n")
    result = steward("data", "check", path, "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "ACME.csv, line 2: close 'x' is not a number" in result.stderr


def test_check_gives_every_files_problem_in_one_run(tmp_path):
    bad = {
        "symbols.csv": "symbol,leverage\nA,0",
        "A.csv": "date,open,high,low,close\n2024-01-02,1,1,1,x",
        "B.csv": "date,open,high,low,close\nsoon,1,1,1,1",
        "news/a.csv": "date,source\n2024-01-02,Wire",
        "news/b.csv": "",
        "macro/DFF.csv": "date,DFF\n2024-01-02,high",
    }
    for name, text in bad.items():
        write(tmp_path / name, text)
    with pytest.raises(InputError) as refusal:
        check(tmp_path)
    assert [name for name in bad if str(tmp_path / name) not in str(refusal.value)] == []


def test_check_names_each_files_encoding_times_and_unused_columns(tmp_path):
    write(tmp_path / "ACME.csv", prices())
    news = "date,headline,mood\n2024-01-02 10:00,L\u2019Oréal rises,good\n"
    write(tmp_path / "news" / "a.csv", news.encode("cp1252"))
    _, found = json.loads(check(tmp_path, "--json"))["files"]
    assert (found["file"], found["encoding"]) == ("news/a.csv", "cp1252")
    assert found["unused_columns"] == ["mood"]
    assert "the later of UTC and America/New_York" in found["times"]
    assert "not used: 'mood'" in check(tmp_path)


def test_days_before_the_calendar_begins_are_neither_gaps_nor_closed(tmp_path):
    write(tmp_path / "OLD.csv", prices(start="1928-01-03"))
    (found,) = json.loads(check(tmp_path, "--json"))["symbols"]
    assert (found["rows"], found["gaps"], found["closed_days"]) == (40, [], [])
