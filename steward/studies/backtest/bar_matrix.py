"""Every symbol's bars in one matrix of trading days."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from steward.core.instruments import Instrument
from steward.errors import InputError
from steward.market.bars import Bars, Moments
from steward.market.listings import Delisting, Membership, during, find_delistings

Records = NDArray[np.void]
Rows = NDArray[np.int64]

BAR = np.dtype([("open", "f8"), ("low", "f8"), ("close", "f8"), ("atr", "f8"), ("payout", "f8")])
NAME = np.dtype([("sector", "i8"), ("leverage", "f8")])


@dataclass(frozen=True, eq=False)
class BarMatrix:
    days: Moments
    instruments: tuple[Instrument, ...]
    bars: Records
    """Days by names, NaN where a name has no bar. `atr` runs through its previous close.

    `payout` is the cash for each share on the day of a delisting, and otherwise NaN.
    """
    names: Records
    """The instruments, as the kernel reads them."""
    membership: Membership | None = None

    def day(self, row: int) -> date:
        day: date = self.days[row].item()
        return day

    @cached_property
    def members(self) -> NDArray[np.bool_]:
        """Days by names: whether the name may be bought."""
        if self.membership is None:
            return np.broadcast_to(True, self.bars.shape)
        spells = self.membership.spells
        return np.column_stack(
            [during(spells.get(i.symbol, ()), self.days) for i in self.instruments]
        )

    def rebalances(self, first: int) -> Rows:
        """The row `first`, and after it the first trading day of each week."""
        # Day zero, 1970-01-01, was a Thursday.
        weeks = (self.days[first:].astype(np.int64) + 3) // 7
        return first + np.flatnonzero(np.diff(weeks, prepend=weeks[0] - 1))


def build_bar_matrix(
    daily: Mapping[str, Bars],
    instruments: Mapping[str, Instrument],
    last: date | None,
    atr_days: int,
    stated_delistings: Mapping[str, Delisting] | None = None,
    membership: Membership | None = None,
) -> BarMatrix:
    """All history through `last`, without inverse funds. Later splits restate nothing."""
    kept: dict[Instrument, Bars] = {}
    for symbol, bars in sorted(daily.items()):
        instrument = instruments.get(symbol) or Instrument(symbol)
        known = bars if last is None else bars.through(last, len(bars))
        if len(known) and instrument.leverage > 0:
            kept[instrument] = known
    if not kept:
        raise InputError(
            f"The data has no bars{f' up to {last}' if last else ''}, inverse funds aside. "
            "`steward data check` shows what it holds."
        )
    days = _trading_days([bars.days for bars in kept.values()])
    # The kernel follows a few names through consecutive days, so each name's days lie together.
    grid = np.full((len(days), len(kept)), np.nan, BAR, order="F")
    by_symbol = {instrument.symbol: bars for instrument, bars in kept.items()}
    delistings = find_delistings(by_symbol, stated_delistings or {}, days)
    for column, (symbol, bars) in enumerate(by_symbol.items()):
        adjusted = bars.adjusted()
        rows = days.searchsorted(bars.days).clip(max=len(days) - 1)
        on_grid = days[rows] == bars.days
        grid[rows[on_grid], column] = _records(adjusted, atr_days)[on_grid]
        for end in delistings.get(symbol, ()):
            if (row := days.searchsorted(np.datetime64(end.day))) < len(days):
                before = bars.days.searchsorted(days[row]) - 1
                grid["payout"][row, column] = (
                    end.price * adjusted.close[before] / bars.close[before]
                )
    sectors = {sector: at for at, sector in enumerate(dict.fromkeys(i.sector for i in kept))}
    names = np.array([(sectors[i.sector], i.leverage) for i in kept], NAME)
    return BarMatrix(days, tuple(kept), grid, names, membership)


def _trading_days(calendars: list[Moments]) -> Moments:
    """Days on which at least half of the listed names traded.

    One file's stray row on a holiday would otherwise leave every other name without a previous
    close, and so empty the book for a week.
    """
    days, traded = np.unique(np.concatenate(calendars), return_counts=True)
    begun = np.sort([own[0] for own in calendars]).searchsorted(days, side="right")
    ended = np.sort([own[-1] for own in calendars]).searchsorted(days)
    return days[2 * traded >= begun - ended]


def _records(bars: Bars, atr_days: int) -> Records:
    records = np.full(len(bars), np.nan, BAR)
    records["open"], records["low"], records["close"] = bars.open, bars.low, bars.close
    if len(bars) > atr_days + 1:
        records["atr"][atr_days + 1 :] = _wilder_atr(bars[:-1], atr_days)
    return records


def _wilder_atr(bars: Bars, days: int) -> list[float]:
    """Wilder's ATR, equal to TA-Lib's, whose import of pandas adds a fifth to a study's memory."""
    before = bars.close[:-1]
    ranges = np.maximum(bars.high[1:], before) - np.minimum(bars.low[1:], before)
    first, rest = float(ranges[:days].mean()), ranges[days:].tolist()
    return list(accumulate(rest, lambda atr, r: (atr * (days - 1) + r) / days, initial=first))
