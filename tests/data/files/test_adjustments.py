from datetime import date

import numpy as np
import pandas as pd
import pytest

from steward.data.files.folder import DataFolder
from steward.errors import InputError
from steward.market.sources import split_ratios
from tests.support.environment import real_data
from tests.support.price_files import cautions, only_bars, prices, write

PRICES = ["open", "high", "low", "close"]
ROW, LINE, DAY = 25, 27, date(2024, 2, 6)


def moved(ratio, volume=None):
    """From one open on, prices are divided by `ratio` and the volume is multiplied."""
    frame = prices().astype({"volume": float})
    frame.loc[ROW:, PRICES] = (frame.loc[ROW:, PRICES] / ratio).round(4)
    frame.loc[ROW:, "volume"] *= volume or ratio
    return frame


def on_row(value, otherwise, row=ROW):
    return np.where(np.arange(40) == row, value, otherwise)


def events(tmp_path, frame):
    bars = only_bars(write(tmp_path / "ACME.csv", frame))
    splits = {int(row): bars.split[row] for row in np.flatnonzero(bars.split != 1)}
    paid = {int(row): round(bars.dividend[row], 2) for row in np.flatnonzero(bars.dividend)}
    return splits, paid


def test_raw_prices_keep_their_split_and_dividend(tmp_path):
    frame = moved(4).assign(split=on_row(4, 1), dividend=on_row(3, 0, row=10))
    assert events(tmp_path, frame) == ({ROW: 4}, {10: 3})
    folder = DataFolder(tmp_path / "ACME.csv")
    assert split_ratios(folder.corporate_actions(["ACME"], DAY)) == {"ACME": 4}
    assert (
        split_ratios(folder.corporate_actions(["OTHER"], DAY))
        == split_ratios(folder.corporate_actions(["ACME"], date(2024, 2, 7)))
        == {}
    )


def test_a_split_written_the_other_way_up_is_inverted(tmp_path):
    assert events(tmp_path, moved(4).assign(split=on_row(0.25, 1))) == ({ROW: 4}, {})


@pytest.mark.parametrize("split", [0, 1.05, 10])
def test_yfinance_history_lists_events_that_are_already_in_its_prices(tmp_path, split):
    listed = {"Dividends": on_row(3, 0, row=10), "Stock Splits": on_row(split, 0)}
    assert events(tmp_path, prices().assign(**listed)) == ({}, {})


def split_adjusted(fall, listed):
    """A 4-for-1 split that the prices allow for, after a dividend on which they fall by `fall`."""
    frame = prices().assign(split=on_row(4, 1), dividend=on_row(listed, 0, row=10))
    frame.loc[10:, PRICES] -= fall
    return frame


@pytest.mark.parametrize(("fall", "listed"), [(20, 20), (20, 80), (0, 20)])
def test_prices_adjusted_for_splits_keep_the_dividends_that_they_show(tmp_path, fall, listed):
    assert events(tmp_path, split_adjusted(fall, listed)) == ({}, {10: fall} if fall else {})
    assert "dividends_unclear" not in cautions(tmp_path)


def test_a_dividend_too_small_to_show_is_cautioned_until_files_toml_settles_it(tmp_path):
    assert events(tmp_path, split_adjusted(0, 0.5)) == ({}, {})
    assert cautions(tmp_path)["dividends_unclear"] == ["ACME.csv"]
    write(tmp_path / "files.toml", '["ACME.csv"]\ndividends_in_prices = false')
    assert events(tmp_path, split_adjusted(0, 0.5)) == ({}, {10: 0.5})
    assert "dividends_unclear" not in cautions(tmp_path)


@pytest.mark.parametrize(("ratio", "cash"), [(1.3, 0), (1, 12), (1.4, 5), (2, 0)])
def test_a_restated_previous_close_gives_bonus_shares_and_dividends(tmp_path, ratio, cash):
    frame = moved(ratio)
    frame["pre_close"] = frame.close.shift()
    frame.loc[ROW, "pre_close"] = frame.pre_close[ROW] / ratio - cash
    assert events(tmp_path, frame) == (
        {ROW: ratio} if ratio > 1 else {},
        {ROW: cash} if cash else {},
    )


def test_a_previous_close_after_a_missing_row_is_no_dividend(tmp_path):
    frame = prices().assign(pre_close=prices().close.shift()).drop(3)
    assert events(tmp_path, frame) == ({}, {})
    assert cautions(tmp_path)["previous_close"] == ["ACME.csv"]


def adjusted_close():
    close = prices().close
    return (close * np.where(np.arange(40) < 10, 1 - 3 / close[9], 1)).round(6)


def test_an_adjusted_close_gives_the_dividends_that_the_close_lacks(tmp_path):
    assert events(tmp_path, prices().assign(adj_close=adjusted_close())) == ({}, {10: 3})


def test_a_dividend_both_listed_and_implied_is_paid_once(tmp_path):
    listed = {"Dividends": on_row(3, 0, row=10), "Stock Splits": on_row(10, 0)}
    frame = prices().assign(adj_close=adjusted_close(), **listed)
    assert events(tmp_path, frame) == ({}, {10: 3})


def test_noise_in_an_adjusted_close_is_no_dividend(tmp_path):
    noise = 1 + 0.001 * np.sin(2.0 * np.arange(40))
    assert events(tmp_path, prices().assign(adj_close=prices().close * noise)) == ({}, {})


@pytest.mark.parametrize("ratio", [1.5, 4, 0.1])
def test_an_adjusted_close_gives_an_unlisted_split(tmp_path, ratio):
    frame = moved(ratio).assign(adj_close=(prices().close / ratio).round(4))
    assert events(tmp_path, frame) == ({ROW: ratio}, {})


@pytest.mark.parametrize("ratio", [2, 7, 20, 0.125])
def test_a_round_ratio_on_an_ordinary_day_is_a_split_and_is_reported(tmp_path, ratio):
    assert events(tmp_path, moved(ratio)) == ({ROW: ratio}, {})
    assert f"split (line {LINE})" in DataFolder(tmp_path / "ACME.csv").readings[0].notes[0]


@pytest.mark.parametrize(("ratio", "volume"), [(1.35, 1), (1.5, 8), (2, 30), (4, 60), (0.5, 30)])
def test_a_crash_or_a_takeover_is_no_split(tmp_path, ratio, volume):
    frame = moved(ratio, volume)
    frame.loc[ROW, "low"] *= 0.85
    assert events(tmp_path, frame) == ({}, {})


@pytest.mark.parametrize("ratio", [1.5, 2.5])
def test_a_doubtful_jump_is_refused_and_either_fix_works(tmp_path, ratio):
    with pytest.raises(InputError, match=f"line {LINE}: .* column named split"):
        events(tmp_path, moved(ratio))
    for written, expected in ((ratio, {ROW: ratio}), (1, {})):
        lines = moved(ratio).to_csv(index=False).splitlines()
        lines[0] += ",split"
        lines[LINE - 1] += f",{written}"
        assert events(tmp_path, "\n".join(lines)) == (expected, {})


def test_one_row_in_the_wrong_unit_is_not_two_splits(tmp_path):
    frame = prices()
    frame.loc[ROW, PRICES] /= 100
    with pytest.raises(InputError, match=f"line {LINE}: .* a wrong price"):
        events(tmp_path, frame)


@pytest.mark.parametrize("symbol", ["AAPL", "NEE", "NFLX", "SPY", "V"])
def test_real_splits_and_dividends_are_recovered_without_their_columns(tmp_path, symbol):
    path = real_data("samples", "unadjusted", f"{symbol}.csv")
    listed = only_bars(path)
    frame = pd.read_csv(path).drop(columns=["split_coefficient", "dividend_amount"])
    implied = only_bars(write(tmp_path / "A.csv", frame))
    bare = only_bars(write(tmp_path / "A.csv", frame.drop(columns="adjusted_close")))
    assert implied.split.tolist() == bare.split.tolist() == listed.split.tolist()
    np.testing.assert_allclose(implied.dividend, listed.dividend, rtol=0.06)


def test_no_real_crash_is_taken_for_a_split():
    daily = DataFolder(real_data("market")).daily
    assert len(daily) == 104
    assert all((bars.split == 1).all() for bars in daily.values())
