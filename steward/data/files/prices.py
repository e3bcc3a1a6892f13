"""Reads one price file, of days or of bars within days, and joins several of one symbol."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path

import numpy as np

from steward.core.instruments import Instrument
from steward.data.files.adjustments import daily_bars
from steward.data.files.cells import RowFlags
from steward.data.files.columns import price_tables, rows_by_symbol
from steward.data.files.dates import Timestamps, on_weekdays, read_dates
from steward.data.files.headings import PRICES
from steward.data.files.numbers import read_numbers
from steward.data.files.read_log import ReadLog
from steward.data.files.rows import PriceRows, tidied
from steward.data.files.table import FileTable
from steward.errors import InputError
from steward.market.bars import Bars, Floats, IntradayBars, Moments
from steward.market.calendar import Calendar

_SAME_CLOSE = 0.005
_MAX_GAP_AT_JOIN = 1.4

_MINUTE = np.timedelta64(60, "s")
_HOUR = 60 * _MINUTE
# The closing auction differs from the last trade by less than this.
_SAME_PRICE = 0.002


@dataclass(frozen=True, slots=True, eq=False)
class PriceFile:
    """What one file holds for one symbol, and how it was understood."""

    path: Path
    symbol: str
    daily: Bars
    """For an intraday file, summed over regular hours."""
    intraday: IntradayBars | None
    columns: dict[str, str]
    """The heading that each field was read from."""
    date_order: str
    notes: list[str]


def read_prices(
    path: Path, calendar: Calendar, known: Mapping[str, Instrument], log: ReadLog
) -> list[PriceFile]:
    files = [
        file
        for table, symbol in price_tables(path, log)
        for file in _read_table(table, symbol, calendar, known)
    ]
    if not files:
        raise InputError(f"{path} has no row with a close. Export it again, or remove it.")
    return files


def _read_table(
    table: FileTable, named: str, calendar: Calendar, known: Mapping[str, Instrument]
) -> Iterator[PriceFile]:
    stamps = read_dates(table, "date", on_weekdays)
    values = read_numbers(
        table, *PRICES, "adjusted", "volume", "split", "dividend", "previous_close"
    )
    groups = rows_by_symbol(table, named, known)
    notes: list[str] = []
    within_days = _is_intraday(stamps.written[max(groups.values(), key=len)])
    times = bar_times(stamps, calendar, notes) if within_days else _days(stamps, calendar)
    if within_days:
        stated = f"times are in {stamps.zone}" if stamps.zone else "times have their own offset"
        table.report.times = f"dates: {stamps.order}; {notes[0] if notes else stated}"
    columns = {field: table.label(column) for field, column in table.fields.items()}
    whole = PriceRows(table, np.arange(len(table)), times, values, notes)
    for symbol, chosen in groups.items():
        rows, intraday = tidied(replace(whole.take(chosen), notes=list(notes))), None
        if not len(rows):
            continue
        if within_days:
            rows, intraday = regular_hours(rows, calendar)
            rows = summed_into_days(rows, intraday.minutes, calendar)
        elif len(rows) > 5 and np.percentile(np.diff(rows.times).astype(int), 25) >= 6:
            raise InputError(
                f"{table.path}: the rows of {symbol} are a week or more apart. Export daily bars."
            )
        bars = daily_bars(rows, calendar)
        yield PriceFile(table.path, symbol, bars, intraday, columns, stamps.order, rows.notes)


def _is_intraday(written: Moments) -> bool:
    days = written.astype("M8[D]")
    if (written == days).all():
        return False
    return len(np.unique(written)) >= 1.5 * len(np.unique(days))


def _days(stamps: Timestamps, calendar: Calendar) -> Moments:
    """Midnight, where written or in UTC, names a day. Any other moment falls on the exchange's."""
    days = stamps.days
    moments = (stamps.written != days) & (~np.isnan(stamps.offset_seconds) | bool(stamps.zone))
    if moments.any():
        utc = stamps.utc()[moments]
        utc_days = utc.astype("M8[D]")
        named = (utc == utc_days).all()
        days[moments] = utc_days if named else exchange_days(utc, calendar)
    return days


def joined_daily(files: Sequence[PriceFile]) -> Bars:
    """One history from several files, provided that they are adjusted alike."""
    first, *later = sorted(files, key=lambda file: file.daily.day(0))
    bars, previous = first.daily, first
    for file in later:
        new = file.daily
        _, ours, theirs = np.intersect1d(bars.days, new.days, return_indices=True)
        if len(ours):
            ratios, slack = bars.close[ours] / new.close[theirs], 1 + _SAME_CLOSE
        else:
            ours = bars.days.searchsorted(new.days[:1]) - 1
            ratios, slack = bars.close[ours] / new.open[0], _MAX_GAP_AT_JOIN
        if (apart := np.abs(np.log(ratios)) > np.log(slack)).any():
            raise InputError(
                f"{previous.path} and {file.path} both hold {file.symbol}, and their prices "
                f"do not meet at {bars.days[ours[apart.argmax()]]}: they may be adjusted "
                "differently. Keep one of them in the folder."
            )
        file.notes.append(f"joined to {previous.path.name}")
        bars, previous = bars.joined(new), file
    return bars


def joined_intraday(parts: Sequence[IntradayBars]) -> IntradayBars:
    """The parts must have bars of one length. The first to hold a bar wins."""
    starts, rows = np.unique(np.concatenate([part.starts for part in parts]), return_index=True)
    prices = (np.concatenate([getattr(part, field) for part in parts])[rows] for field in PRICES)
    return IntradayBars(starts, parts[0].minutes, *prices)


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
