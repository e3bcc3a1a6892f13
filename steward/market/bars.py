"""Price history, held as it traded."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steward.core.corporate_actions import ActionKind, CorporateAction

Floats = NDArray[np.float64]
Moments = NDArray[np.datetime64]

_WINDOWS_KEPT = 3
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True, slots=True)
class Bar:
    open: float
    high: float
    low: float
    close: float
    volume: float | None = None
    split: float = 1.0
    """New shares for each old one, from this day's open."""
    dividend: float = 0.0
    """Cash for each share (after any split) held before this day's open, or a spin-off's value."""


@dataclass(frozen=True, eq=False)
class Bars:
    """One symbol's daily bars, oldest first, with no repeated day.

    Prices are finite and positive, and low <= open, close <= high. Volume is NaN where unknown.
    In a series that came already adjusted, `split` is all ones and `dividend` all zeros.
    """

    days: Moments
    """datetime64[D]"""
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    split: Floats
    dividend: Floats

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Bars":
        return Bars(
            self.days[rows],
            self.open[rows],
            self.high[rows],
            self.low[rows],
            self.close[rows],
            self.volume[rows],
            self.split[rows],
            self.dividend[rows],
        )

    def __reduce__(self) -> tuple[type["Bars"], tuple[object, ...]]:
        """Another process gets the columns, without what was cached."""
        return Bars, tuple(getattr(self, field.name) for field in fields(Bars))

    def day(self, row: int) -> date:
        return self.days.item(row)  # type: ignore[return-value]

    def bar(self, row: int) -> Bar:
        prices = self.open.item(row), self.high.item(row), self.low.item(row), self.close.item(row)
        volume = self.volume.item(row)
        events = self.split.item(row), self.dividend.item(row)
        return Bar(*prices, None if math.isnan(volume) else volume, *events)

    def row(self, day: date) -> int | None:
        numbers, wanted = self._day_numbers, day.toordinal() - _EPOCH
        row = bisect_left(numbers, wanted)
        return row if row < len(numbers) and numbers[row] == wanted else None

    def count_through(self, day: date) -> int:
        return bisect_right(self._day_numbers, day.toordinal() - _EPOCH)

    def on(self, day: date) -> Bar | None:
        if (row := self.row(day)) is None:
            return None
        if (bar := self._last_asked.get(day)) is None:
            self._last_asked.clear()
            bar = self._last_asked[day] = self.bar(row)
        return bar

    @cached_property
    def _last_asked(self) -> dict[date, Bar]:
        """The simulated broker, and then the evening through a window, ask for the same day."""
        return {}

    @cached_property
    def events(self) -> dict[date, tuple[float, float]]:
        """The split and the dividend of each day that has either."""
        rows = self._event_rows
        return {self.day(row): (self.split.item(row), self.dividend.item(row)) for row in rows}

    @cached_property
    def _event_rows(self) -> list[int]:
        return np.flatnonzero((self.split != 1) | (self.dividend != 0)).tolist()

    def through(self, day: date, count: int) -> "Bars":
        """The last `count` bars up to and including `day`.

        A day's steps, and its shadows', ask for the same few windows. They get the same objects, so
        what was worked out from one is used again. Bars never change, so it cannot go stale.
        """
        if (window := self._windows.get((day, count))) is None:
            end = self.count_through(day)
            start, rows = max(0, end - count), self._event_rows
            window = self[start:end]
            inside = rows[bisect_left(rows, start) : bisect_left(rows, end)]
            # These come from our own, which is quicker than working them out again.
            vars(window).update(
                _event_rows=[row - start for row in inside],
                _day_numbers=self._day_numbers[start:end],
                _last_asked=self._last_asked,
            )
            self._windows[day, count] = window
            for oldest in list(self._windows)[:-_WINDOWS_KEPT]:
                self._windows.pop(oldest, None)
        return window

    @cached_property
    def _day_numbers(self) -> memoryview:
        return self.days.view(np.int64).data

    @cached_property
    def _windows(self) -> dict[tuple[date, int], "Bars"]:
        return {}

    def joined(self, other: "Bars") -> "Bars":
        """The days of both. Where both have a day, this one's bar is kept."""
        _, rows = np.unique(np.concatenate([self.days, other.days]), return_index=True)
        columns = ([getattr(part, field.name) for part in (self, other)] for field in fields(Bars))
        return Bars(*(np.concatenate(pair)[rows] for pair in columns))

    def traded(self) -> "Bars":
        """Without the days of no trading, whose splits and dividends move to the next trade."""
        idle = untraded(self.high, self.low, self.volume)
        if not idle.any() or idle.all():
            return self
        split, dividend = self.split.copy(), self.dividend.copy()
        for row in np.flatnonzero(idle[:-1]).tolist():
            dividend[row + 1] += dividend[row] / split[row + 1]
            split[row + 1] *= split[row]
        return replace(self, split=split, dividend=dividend)[~idle]

    def without_bad_dividends(self) -> "Bars":
        """One worth the whole share is a bad record, and would turn adjusted prices negative."""
        dividend = self.dividend.copy()
        dividend[1:][dividend[1:] * self.split[1:] >= self.close[:-1]] = 0
        return replace(self, dividend=dividend)

    def adjusted(self, later_split: float = 1.0, later_drop: float = 0.0) -> "Bars":
        """Earlier prices restated in the terms of the last bar, for splits and dividends.

        Only events inside these bars count, so nothing later leaks in. `later_split` is one that
        takes effect at the next open, and `later_drop` the part of the price spun off then.
        """
        if later_split != 1 or later_drop:
            return self._restated(later_split, later_drop)
        return self._restated_for_own_events if self._event_rows else self

    @cached_property
    def _restated_for_own_events(self) -> "Bars":
        return self._restated(1.0, 0.0)

    def _restated(self, later_split: float, later_drop: float) -> "Bars":
        paid = np.ones(len(self))
        paid[1:] = 1 - self.dividend[1:] * self.split[1:] / self.close[:-1]
        shares = _product_after(self.split) * later_split
        factor = _product_after(paid) * (1 - later_drop) / shares
        return replace(
            self,
            open=self.open * factor,
            high=self.high * factor,
            low=self.low * factor,
            close=self.close * factor,
            volume=self.volume * shares,
            split=np.ones(len(self)),
            dividend=np.zeros(len(self)),
        )


@dataclass(frozen=True, slots=True, eq=False)
class IntradayBars:
    """One symbol's bars within days, oldest first, in the same terms as its daily bars."""

    starts: Moments
    """datetime64[s] in UTC: when each bar begins."""
    minutes: int
    """The length of a bar."""
    open: Floats
    high: Floats
    low: Floats
    close: Floats


def untraded(high: Floats, low: Floats, volume: Floats) -> NDArray[np.bool_]:
    """Vendors fill a halt with flat bars of no volume. Some files have no volume on any day."""
    idle: NDArray[np.bool_] = (high == low) & (volume == 0) & (volume > 0).any()
    return idle


def actions_in(
    daily: Mapping[str, Bars], symbols: Iterable[str], day: date
) -> list[CorporateAction]:
    """The splits and dividends that the bars show on that day."""
    actions = []
    for symbol in symbols:
        if symbol in daily and (event := daily[symbol].events.get(day)):
            actions += as_actions(symbol, day, *event)
    return actions


def as_actions(symbol: str, day: date, split: float, dividend: float) -> list[CorporateAction]:
    """From figures as a `Bar` holds them."""
    actions = [CorporateAction(ActionKind.SPLIT, symbol, day, split)] if split != 1 else []
    if dividend > 0:
        actions.append(CorporateAction(ActionKind.DIVIDEND, symbol, day, cash=dividend * split))
    return actions


def _product_after(values: Floats) -> Floats:
    """For each row, the product of the values in all later rows."""
    result = np.ones(len(values))
    result[:-1] = np.cumprod(values[:0:-1])[::-1]
    return result
