"""Bars within days: kept to regular hours, summed into days, and matched to daily prices."""

from dataclasses import replace
from datetime import UTC

import numpy as np

from steward.data.files.cells import RowFlags
from steward.data.files.dates import Timestamps
from steward.data.files.headings import PRICES
from steward.data.files.rows import PriceRows
from steward.errors import InputError
from steward.market.bars import Bars, Floats, IntradayBars, Moments
from steward.market.calendar import Calendar

_MINUTE = np.timedelta64(60, "s")
_HOUR = 60 * _MINUTE
# The closing auction differs from the last trade by less than this.
_SAME_PRICE = 0.002


def exchange_days(utc: Moments, calendar: Calendar) -> Moments:
    quarters, which = np.unique(utc.astype("M8[15m]"), return_inverse=True)
    days = [calendar.day_of(moment.replace(tzinfo=UTC)) for moment in quarters.tolist()]
    return np.array(days, "M8[D]")[which]


def bar_times(stamps: Timestamps, calendar: Calendar, notes: list[str]) -> Moments:
    """In UTC. Times with no offset are the exchange's, unless only UTC fits its hours."""
    local = stamps.utc(calendar.zone)
    if stamps.zone or not np.isnan(stamps.offset_seconds).any():
        return local

    def fit(times: Moments) -> int:
        opens, closes = _hours(times, calendar)
        regular = (times >= opens) & (times < closes)
        extended = (times >= opens - 6 * _HOUR) & (times <= closes + 4 * _HOUR)
        return int(regular.sum() - 2 * (~extended).sum())

    is_utc = fit(stamps.utc()) > fit(local) + len(local) / 10
    notes.append(f"times have no offset: read as {'UTC' if is_utc else calendar.zone}")
    return stamps.utc() if is_utc else local


def regular_hours(rows: PriceRows, calendar: Calendar) -> tuple[PriceRows, IntradayBars]:
    steps, counts = np.unique(np.diff(rows.times), return_counts=True)
    length = steps[counts.argmax()] if len(steps) else _MINUTE
    if length % _MINUTE or length > 4 * _HOUR:
        raise InputError(
            f"{rows.table.path}: most rows are {length} apart. Export daily bars, or bars of "
            "1 to 240 whole minutes."
        )
    opens, closes = _hours(rows.times, calendar)
    if not (rows.times <= opens).any() and all(
        (rows.times == edge).any() for edge in (opens + length, closes)
    ):
        rows.notes.append("times mark the end of each bar: moved to its start")
        rows = replace(rows, times=rows.times - length)
    inside = (rows.times >= opens) & (rows.times < closes)
    if not inside.any():
        raise InputError(
            f"{rows.table.path}: no bar is within the hours of {calendar.exchange}. Choose the "
            "file's exchange, or write the times with their offset, like 2025-04-04 09:30-04:00."
        )
    rows.note(~inside, "outside regular hours: left out")
    rows = rows.take(inside)
    prices = (rows.values[field] for field in PRICES)
    return rows, IntradayBars(rows.times, int(length / _MINUTE), *prices)


def summed_into_days(rows: PriceRows, minutes: int, calendar: Calendar) -> PriceRows:
    days, first = np.unique(exchange_days(rows.times, calendar), return_index=True)
    last = np.append(first[1:], len(rows)) - 1
    values = {
        "open": rows.values["open"][first],
        "high": np.maximum.reduceat(rows.values["high"], first),
        "low": np.minimum.reduceat(rows.values["low"], first),
        "close": rows.values["close"][last],
    }
    for field, combine in (("volume", np.add), ("split", np.fmax), ("dividend", np.fmax)):
        if field in rows.values:
            values[field] = combine.reduceat(rows.values[field], first)
    daily = replace(rows, rows=rows.rows[first], times=days, values=values)
    late = rows.times[first] > _hours(rows.times[first], calendar)[0]
    partial = late | ~_reach_the_close(rows.times[last], minutes, calendar)
    daily.note(partial, "day whose bars miss the open or the close")
    return daily


def in_daily_terms(
    bars: IntradayBars, daily: Bars, calendar: Calendar, notes: list[str]
) -> IntradayBars:
    """Scaled day by day to the daily closes, which may be adjusted when these are not."""
    days = exchange_days(bars.starts, calendar)
    known = np.isin(days, daily.days)
    if not known.all():
        notes.append(f"days with no daily bar: left out ({len(np.unique(days[~known]))})")
    starts, close = bars.starts[known], bars.close[known]
    days, which, counts = np.unique(days[known], return_inverse=True, return_counts=True)
    last = counts.cumsum() - 1
    rows = daily.days.searchsorted(days)
    factor: Floats = np.where(
        _reach_the_close(starts[last], bars.minutes, calendar),
        daily.close[rows] / close[last],
        daily.open[rows] / bars.open[known][last - counts + 1],
    )
    factor[np.abs(factor - 1) < _SAME_PRICE] = 1
    if scaled := int((factor != 1).sum()):
        notes.append(f"days scaled to the daily bars, which are adjusted differently: {scaled}")
    prices = (getattr(bars, field)[known] * factor[which] for field in PRICES)
    return IntradayBars(starts, bars.minutes, *prices)


def _reach_the_close(starts: Moments, minutes: int, calendar: Calendar) -> RowFlags:
    return starts + minutes * _MINUTE >= _hours(starts, calendar)[1]


def _hours(utc: Moments, calendar: Calendar) -> tuple[Moments, Moments]:
    """The open and close of each moment's day; NaT where the exchange was shut."""
    days, which = np.unique(exchange_days(utc, calendar), return_inverse=True)
    hours = np.full((len(days), 2), "NaT", "M8[s]")
    for row, day in enumerate(days.tolist()):
        if session := calendar.session(day):
            hours[row] = session.open.replace(tzinfo=None), session.close.replace(tzinfo=None)
    return hours[which, 0], hours[which, 1]
