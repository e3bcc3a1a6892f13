"""Whatever a file holds, it is read soundly or refused."""

import gzip
import os
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from steward.data.files.cells import MAX_COLUMNS
from steward.data.files.desk_tables import read_scores
from steward.data.files.file_settings import MAX_SETTINGS_BYTES
from steward.data.files.folder import DataFolder
from steward.data.files.table import MAX_BYTES, MAX_LINE_CHARS, read_table
from steward.errors import InputError
from tests.support.price_files import prices, write

DAILY = prices(8).assign(adj_close=prices(8).close * 0.99, split=1, dividend=0, symbol="A")
SEEDS = {
    "bars/A.csv": DAILY.to_csv(index=False),
    "intraday/A.csv": "time,open,high,low,close\n"
    + "".join(f"2024-01-02 {hour}:30,9,11,8,10\n" for hour in range(9, 16)),
    "symbols.csv": "symbol,name,sector,kind,leverage,lot\nA,Acme,Energy,stock,1,1\n",
    "news/a.csv": "published_utc,symbol,headline\n2024-01-02T10:00:00Z,A,Up\n",
    "social/a.csv": "published_utc,symbol,text,account_age_days\n2024-01-02 10:00,A,Up,3\n",
    "macro/DFF.csv": "date,DFF\n2024-01-02,5.3\n2024-01-03,.\n",
    "macro/X.csv": "date,X,known_at\n2024-01-01,5.3,2024-02-02\n",
    "ownership.csv": "symbol,period,filed,shares\nA,2024-03-31,2024-05-15,900\n",
    "scores.csv": "date,symbol,score\n2024-01-02,A,1\n01/13/2024,B,2\n",
}
ODD_CELLS = st.sampled_from(
    ["", "0", "-1", "1e308", "1e-320", "1e999", "nan", "1,5", '"', "\n", "\0", "4", "0.25",
     "9" * 30, "1.5M", "²", "٣", "1e5K", "0001-01-01", "9999-12-31", "1800-01-01", "1/2/3", "99999",
     "Total",
     "2024-01-02 25:00", "2024-01-02 10:00+99:00", "2024-01-02 10:30:07", "Ticker", "close", ";"]
) | st.text(max_size=6)  # fmt: skip
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 15))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SEEDS)
@settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
@given(
    edits=st.lists(st.tuples(st.integers(0, 8), st.integers(0, 9), ODD_CELLS), max_size=3),
    cut=st.none() | st.integers(0, 200),
    noise=st.just(b"") | st.binary(max_size=4),
)
def test_a_damaged_file_gives_sound_bars_or_a_message(tmp_path, name, edits, cut, noise):
    rows = [line.split(",") for line in SEEDS[name].splitlines()]
    for row, column, text in edits:
        rows[row % len(rows)][column % len(rows[0])] = text
    write(tmp_path / "bars" / "A.csv", SEEDS["bars/A.csv"])
    path = write(tmp_path / name, "\n".join(map(",".join, rows)).encode()[:cut] + noise)
    with suppress(InputError):
        if name == "scores.csv":
            read_scores(path)
        folder = DataFolder(tmp_path)
        folder.sources()
        for bars in folder.daily.values():
            assert (np.diff(bars.days).astype(int) > 0).all()
            assert (bars.low <= np.minimum(bars.open, bars.close)).all()
            assert (bars.high >= np.maximum(bars.open, bars.close)).all()
            assert (bars.adjusted().low > 0).all() and np.isfinite(bars.adjusted().high).all()


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "A.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="more than 1 GB"):
        DataFolder(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory.")
def test_a_file_too_large_for_the_memory_gets_a_message(tmp_path):
    with (tmp_path / "A.csv").open("wb") as file:
        file.truncate(MAX_BYTES)
    script = """
import resource, steward.data.files.data_check, exchange_calendars
from steward.cli.main import main
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 500_000_000,) * 2)
main()
"""
    command = [sys.executable, "-c", script, "data", "check", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert f"not enough memory to read {tmp_path / 'A.csv'}" in result.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"x" * 3 * MAX_LINE_CHARS), "a line of over"),
        ("date" + ",x" * MAX_COLUMNS, "20,000 columns"),
        (
            "date,symbol,open,high,low,close\n"
            + "".join(f"2024-01-02,S{n},1,1,1,1\n" for n in range(20_001)),
            "20,000 symbols",
        ),
    ],
    ids=["line", "columns", "symbols"],
)
def test_a_file_past_another_limit_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        DataFolder(write(tmp_path / "A.csv", content))


def test_the_size_limit_counts_a_gzipped_file_as_unpacked(tmp_path, monkeypatch):
    text = prices().to_csv(index=False).encode()
    path = write(tmp_path / "A.csv.gz", gzip.compress(text))
    monkeypatch.setattr("steward.data.files.table.MAX_BYTES", len(text))
    assert DataFolder(path).daily.keys() == {"A"}
    monkeypatch.setattr("steward.data.files.table.MAX_BYTES", len(text) - 1)
    with pytest.raises(InputError, match="Split it into several files"):
        DataFolder(path)


def test_a_workbook_that_unpacks_past_its_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("steward.data.files.table.MAX_WORKBOOK_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "A.xlsx", "w", zipfile.ZIP_DEFLATED) as workbook:
        for sheet in (1, 2):
            workbook.writestr(f"xl/worksheets/sheet{sheet}.xml", " " * 6_000)
    with pytest.raises(InputError, match="too large a workbook"):
        DataFolder(tmp_path)


def test_a_files_toml_past_its_limit_is_refused(tmp_path):
    write(tmp_path / "A.csv", prices())
    write(tmp_path / "files.toml", "#" * (MAX_SETTINGS_BYTES + 1))
    with pytest.raises(InputError, match=r"files\.toml is over the limit"):
        DataFolder(tmp_path)


def test_line_numbers_hold_through_a_long_file_with_quoted_newlines(tmp_path):
    text = "title\na,b\n" + ("1," + "x" * 98 + "\n") * 15_000 + '2,"two\nlines"\n\n3,last'
    table = read_table(write(tmp_path / "t.csv", text), {"a": ["a"], "b": ["b"]})
    assert table.texts("b")[-2:] == ["two\nlines", "last"]
    assert table.lines[[0, -2, -1]].tolist() == [3, 15_003, 15_006]
