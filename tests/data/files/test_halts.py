"""Days without trading, moves across them, and the files of members and of delistings."""

from datetime import date

import numpy as np
import pytest

from steward.data.files.data_check import data_warnings
from steward.data.files.folder import DataFolder
from steward.errors import InputError
from steward.market.exchanges import MarketSettings

USUAL, STALE = "60,61,59,60,1000000,", "60,60,60,60,0,"


def read(folder, rows, **files):
    """A row of None is a weekday that the file leaves out."""
    days = np.busday_offset("2025-03-03", np.arange(len(rows)))
    lines = [f"{day},{row}" for day, row in zip(days, rows, strict=True) if row]
    (folder / "AAA.csv").write_text("\n".join(["date,open,high,low,close,volume,dividend", *lines]))
    for name, text in files.items():
        (folder / f"{name}.csv").write_text(text)
    return DataFolder(folder, read_all=True)


def cautions(folder):
    return {warning.kind for warning in data_warnings(folder, MarketSettings())}


@pytest.mark.parametrize("halt", [None, STALE])
@pytest.mark.parametrize(
    ("reopening", "split"),
    [("605,610,595,600,100000,", 0.1), ("0.41,0.6,0.09,0.13,80000000,", 1)],
)
def test_a_split_in_a_halt_is_told_from_a_collapse_with_a_caution(tmp_path, halt, reopening, split):
    folder = read(tmp_path, [USUAL] * 5 + [halt] * 22 + [reopening])
    assert folder.daily["AAA"].split.tolist() == [1] * 5 + [split]
    assert "move_in_halt" in cautions(folder)


def test_a_penny_stock_may_open_far_from_where_it_trades(tmp_path):
    rows = ["0.09,0.1,0.08,0.09,100000,"] * 5 + ["0.001,0.11,0.001,0.05,300000,"]
    assert read(tmp_path, rows).daily["AAA"].split.tolist() == [1] * 6


def test_a_dividend_in_a_halt_is_paid_at_the_next_trade(tmp_path):
    bars = read(tmp_path, [USUAL, STALE + "0.5", STALE, USUAL]).daily["AAA"]
    assert bars.dividend.tolist() == [0, 0.5]


def test_flat_bars_are_trades_in_a_file_without_volumes(tmp_path):
    assert len(read(tmp_path, [STALE] * 4).daily["AAA"]) == 4


def test_rows_of_a_halt_count_in_the_fingerprint_that_older_simulations_stored(tmp_path):
    day = date(2025, 12, 31)
    prints = {read(tmp_path, [USUAL, halt, USUAL]).fingerprint(day) for halt in (None, STALE)}
    assert len(prints) == 2


def test_prices_from_a_stated_delisting_on_are_not_traded(tmp_path):
    folder = read(tmp_path, [USUAL] * 5, delistings="symbol,date,price\nAAA,2025-03-06,1\n")
    assert folder.daily["AAA"].day(-1) == date(2025, 3, 5)


def test_a_symbol_that_is_never_a_member_brings_a_caution(tmp_path):
    assert "never_member" in cautions(read(tmp_path, [USUAL], membership="symbol,start,end\nB,,"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("membership", "symbol,start,end\nAAA,2025-03-05,2025-03-04", "before the start"),
        ("membership", "symbol,start,end\nAAA,soon,", "line 2"),
        ("membership", "symbol,start,end\n", "no rows"),
        ("delistings", "symbol,date,price\nAAA,2025-03-05,-1", "negative"),
        ("delistings", "symbol,date,price\nAAA,2025-03-03,1", "no earlier price"),
        ("delistings", "symbol,date,price\nAAA,2025-03-05,1\nAAA,2025-03-05,2", "twice"),
        ("delistings", "symbol,date\nAAA,2025-03-05", "price"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, [USUAL] * 5, **{name: text})
