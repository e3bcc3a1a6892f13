"""Reads one price file, and joins several of one symbol."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from steward.core.instruments import Instrument
from steward.data.files.adjustments import daily_bars
from steward.data.files.columns import price_tables, rows_by_symbol
from steward.data.files.dates import Timestamps, on_weekdays, read_dates
from steward.data.files.headings import PRICES
from steward.data.files.intraday import bar_times, exchange_days, regular_hours, summed_into_days
from steward.data.files.numbers import read_numbers
from steward.data.files.read_log import ReadLog
from steward.data.files.rows import PriceRows, tidied
from steward.data.files.table import FileTable
from steward.errors import InputError
from steward.market.bars import Bars, IntradayBars, Moments
from steward.market.calendar import Calendar

_SAME_CLOSE = 0.005
_MAX_GAP_AT_JOIN = 1.4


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
        _, rows = np.unique(np.concatenate([bars.days, new.days]), return_index=True)
        parts = ([getattr(part, field.name) for part in (bars, new)] for field in fields(Bars))
        bars, previous = Bars(*(np.concatenate(pair)[rows] for pair in parts)), file
    return bars


def joined_intraday(parts: Sequence[IntradayBars]) -> IntradayBars:
    """The parts must have bars of one length. The first to hold a bar wins."""
    starts, rows = np.unique(np.concatenate([part.starts for part in parts]), return_index=True)
    prices = (np.concatenate([getattr(part, field) for part in parts])[rows] for field in PRICES)
    return IntradayBars(starts, parts[0].minutes, *prices)
