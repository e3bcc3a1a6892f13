"""Textbook strategies on the same data: an equal-weight market, a moving average and MACD.

Each gives every name an equal share of equity. A rule reads closes through the day before, and at
the open holds the name's share, or leaves it in cash. The periods are the usual ones, never fitted.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from steward.market.bars import Bars, Floats
from steward.studies.compare.books import ComparedBook

Flags = NDArray[np.bool_]


def _above_its_average(closes: Floats) -> Flags:
    import talib

    return closes > talib.SMA(closes, 50)


def _macd_above_its_signal(closes: Floats) -> Flags:
    import talib

    return talib.MACD(closes, 12, 26, 9)[2] > 0


_RULES: dict[str, Callable[[Floats], Flags]] = {
    "equal-weight market": lambda closes: np.ones(len(closes), dtype=bool),
    "50-day moving average": _above_its_average,
    "MACD": _macd_above_its_signal,
}


def baseline_books(
    daily: Mapping[str, Bars],
    days: Sequence[date],
    non_members: Callable[[date], Collection[str]],
    delisted_at: Mapping[tuple[str, date], float],
) -> dict[str, ComparedBook]:
    """`delisted_at` has the price at which a symbol's shares become cash before that day's open."""
    shape, stamps = (len(days), len(daily)), np.array(days, dtype="datetime64[D]")
    to_open, to_close = np.ones(shape), np.ones(shape)
    trades, ends = np.zeros(shape, dtype=bool), np.zeros(shape, dtype=bool)
    wanted = {name: np.zeros(shape, dtype=bool) for name in _RULES}
    for column, (symbol, bars) in enumerate(daily.items()):
        # A name's first bar has no close before it to read.
        _, at, rows = np.intersect1d(stamps, bars.days[1:], return_indices=True)
        before, rows = rows, rows + 1
        opening = bars.open[rows] + bars.dividend[rows]
        to_open[at, column] = opening * bars.split[rows] / bars.close[before]
        to_close[at, column] = bars.close[rows] / bars.open[rows]
        trades[at, column] = True
        closes = bars.adjusted().close
        for name, rule in _RULES.items():
            wanted[name][at, column] = rule(closes)[before]
        for row, day in enumerate(days):
            if (price := delisted_at.get((symbol, day))) is not None:
                last = bars.close[max(0, int(bars.days.searchsorted(stamps[row])) - 1)]
                to_open[row, column], ends[row, column] = price / last, True
    barred = (set(non_members(day)) for day in days)
    members = np.array([[symbol not in out for symbol in daily] for out in barred], dtype=bool)
    buyable = trades & members & ~ends
    shares = buyable / np.maximum(buyable.sum(axis=1, keepdims=True), 1)
    return {name: _book(shares * wanted[name], to_open, to_close, trades, ends) for name in _RULES}


def _book(
    shares: Floats, to_open: Floats, to_close: Floats, trades: Flags, ends: Flags
) -> ComparedBook:
    """A holding that does not trade is kept, and the others share the rest of the equity."""
    held = np.zeros(shares.shape[1])
    gross, traded, exposures = [], [], []
    for day, wanted in enumerate(shares):
        grown = held * to_open[day]
        equity = 1 + float(grown.sum() - held.sum())
        before = np.where(ends[day], 0.0, grown)
        halted = np.where(trades[day], 0.0, before)
        after = halted + wanted * (equity - halted.sum())
        closing = after * to_close[day]
        equity += float(closing.sum() - after.sum())
        held = closing / equity if equity > 0 else closing
        gross.append(equity - 1)
        traded.append(float(np.abs(after - before).sum()))
        exposures.append(float(held.sum()))
    return ComparedBook(tuple(gross), tuple(traded), tuple(exposures))
