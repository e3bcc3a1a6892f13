"""Macro series and 13F ownership from files, each value with when it became knowable."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import pairwise
from operator import attrgetter
from pathlib import Path

import numpy as np

from steward.data.files.dates import dated_rows, read_dates, read_known_times, with_date_column
from steward.data.files.file_settings import lines_to_paste
from steward.data.files.headings import SYMBOL_HEADINGS, heading_key
from steward.data.files.numbers import read_numbers
from steward.data.files.read_log import ReadLog, read_each
from steward.data.files.symbols import bare_name, read_symbols, stated_symbol
from steward.data.files.table import FileTable, read_table
from steward.errors import InputError
from steward.market.bars import Moments
from steward.market.evidence import MACRO_SERIES, MONTHLY_SERIES, Observation, Ownership

# Days after the month's end by which the release is out in ordinary times. The jobs report comes
# by the 10th, consumer prices by about the 20th, and PCE at the turn of the following month.
_DAYS_AFTER_MONTH = {"UNRATE": 10, "CPIAUCSL": 21, "CPILFESL": 21, "PCEPI": 36}
_DAYS_AFTER_OTHER_PERIOD = 45
_DAYS_AFTER_WEEK = 7
# Federal shutdowns held back the releases for these months, by up to so many more days.
_SHUTDOWNS = (("2013-09", "2013-10", 14), ("2018-12", "2019-02", 30), ("2025-09", "2026-02", 55))
# Before New York's open in summer and winter, and after every US close of the day before.
_MORNING = np.timedelta64(12, "h")
_DAY = np.timedelta64(1, "D")
_SERIES_HEADING = re.compile(r"([A-Z][A-Z0-9]{2,29})(?:_((?:19|20)\d{6}))?")
"""FRED's name of a series, to which ALFRED adds the day of a vintage."""

_OWNERSHIP_FIELDS = {
    "symbol": SYMBOL_HEADINGS,
    "period": ("period",),
    "filed": ("filed",),
    "shares": ("shares",),
}


def release_times(series_id: str, periods: Moments) -> list[datetime]:
    steps = np.diff(np.unique(periods)).astype(int)
    step = float(np.median(steps)) if len(steps) else 1
    if series_id in MONTHLY_SERIES or step > 20:
        months = periods.astype("M8[M]")
        # FRED dates a period by its first day; other sources by its last month.
        length = max(1, round(step / 30.4)) if (periods == months).all() else 1
        days = (months + np.timedelta64(length, "M")).astype("M8[D]")
        days += _DAY * _DAYS_AFTER_MONTH.get(series_id, _DAYS_AFTER_OTHER_PERIOD)
        for first, last, delay in _SHUTDOWNS:
            days[(months >= np.datetime64(first)) & (months <= np.datetime64(last))] += _DAY * delay
        # No month is known before the one that precedes it.
        order = periods.argsort()
        days[order] = np.maximum.accumulate(days[order])
    else:
        days = periods + _DAY * (_DAYS_AFTER_WEEK if step > 4 else 1)
    mornings = np.busday_offset(days, 0, roll="forward") + _MORNING
    return [datetime.fromtimestamp(at, UTC) for at in mornings.astype("M8[s]").view(int).tolist()]


class MacroFiles:
    def __init__(self, paths: Sequence[Path], zone: tzinfo, log: ReadLog) -> None:
        self.observations: dict[str, list[Observation]] = {}
        """By series, in the order in which they became known."""

        def add(path: Path) -> None:
            for name, values in _read_macro(path, zone, log).items():
                if name in self.observations:
                    raise InputError(f"{path} is a second file for {name}. Keep one of them.")
                self.observations[name] = values

        read_each(paths, add)
        self._in_period_order = {
            name
            for name, values in self.observations.items()
            if all(a.period < b.period for a, b in pairwise(values))
        }

    def series(self, series_id: str, as_of: datetime, count: int) -> list[Observation]:
        values = self.observations.get(series_id, [])
        end = bisect_right(values, as_of, key=attrgetter("known_at"))
        if series_id in self._in_period_order:
            return values[max(0, end - count) : end]
        latest = {value.period: value for value in values[:end]}
        return [latest[period] for period in sorted(latest)[max(0, len(latest) - count) :]]


def _read_macro(path: Path, zone: tzinfo, log: ReadLog) -> dict[str, list[Observation]]:
    """The series that the file is named after or, as in fredgraph.csv, one for each column."""
    name = bare_name(path).upper()
    fields = {
        "date": ("observationdate", "date", "period", "periodstartdate"),
        "value": (heading_key(name), "value", "close"),
        "known_at": ("knownat", "realtimestart", "realtimestartdate"),
    }
    table = with_date_column(read_table(path, fields, log), "date")
    table.require("date")
    table, name = dated_rows(table, "date"), stated_symbol(table) or name
    if "value" in table:
        return {name: _read_series(table, name, zone)}
    columns: dict[str, list[tuple[str, int]]] = {}
    for column in table.free_columns():
        if heading := _SERIES_HEADING.fullmatch(table.headings[column]):
            columns.setdefault(heading[1], []).append((heading[2] or "", column))
    if not columns or (name in MACRO_SERIES and name not in columns):
        guess = next((table.headings[n] or n + 1 for n in table.free_columns()), "its heading")
        raise InputError(
            f"{path} has no column named {name} or value. Name the file and its column of values "
            f"after the series, like DGS10, or {lines_to_paste(path, columns={'value': guess})}"
        )
    return {name: _read_vintages(table, name, sorted(each), zone) for name, each in columns.items()}


def _read_vintages(
    table: FileTable, name: str, columns: list[tuple[str, int]], zone: tzinfo
) -> list[Observation]:
    """Each value counts from the end of its vintage's day. A lone vintage is lagged like FRED's."""
    found: list[Observation] = []
    latest: dict[date, float] = {}
    for vintage, column in columns:
        series = table.with_fields(value=column)
        # Beside a daily series, a monthly one is empty on most rows.
        series = series.take(np.flatnonzero(~np.isnan(read_numbers(series, "value")["value"])))
        values = _read_series(series, name, zone)
        if len(columns) == 1:
            return values
        try:
            known_at = datetime.strptime(vintage, "%Y%m%d").replace(tzinfo=UTC) + timedelta(1)
        except ValueError:
            raise InputError(f"{table.path} has several columns for {name}. Keep one.") from None
        changed = {
            each.period: each.value for each in values if latest.get(each.period) != each.value
        }
        found += [Observation(period, value, known_at) for period, value in sorted(changed.items())]
        latest |= changed
    table.report.times = "each value counts from the end of the day in its heading"
    return found


def _has_known_times(table: FileTable) -> bool:
    """FRED's API repeats the day of the download as realtime_start, which dates no release."""
    if "known_at" not in table:
        return False
    is_realtime = heading_key(table.heading("known_at")).startswith("realtime")
    return not is_realtime or len(table.column(table.fields["known_at"]).unique()) > 1


def _read_series(table: FileTable, name: str, zone: tzinfo) -> list[Observation]:
    values = read_numbers(table, "value")["value"]
    stamps = read_dates(table, "date", _month_starts)
    periods = stamps.days
    if _has_known_times(table):
        rows = np.flatnonzero(~np.isnan(values))
        table, periods, values = table.take(rows), periods[rows], values[rows]
        known = read_known_times(table, "known_at", zone)
    else:
        known = release_times(name, periods)
        table.report.times = f"dates: {stamps.order}; known after the usual release lag"
    found: dict[tuple[datetime, date], float] = {}
    for row, (at, period, value) in enumerate(
        zip(known, periods.tolist(), values.tolist(), strict=True)
    ):
        if not math.isnan(value) and found.setdefault((at, period), value) != value:
            fix = "Keep one row, or tell revisions apart with a known_at column."
            raise table.fault(row, "date", "has two different values", fix)
    return [Observation(period, value, at) for (at, period), value in sorted(found.items())]


def _month_starts(days: Moments) -> bool:
    return len(days) > 2 and bool((days == days.astype("M8[M]")).all())


def read_ownership(path: Path, log: ReadLog) -> list[Ownership]:
    """Oldest first. A filing counts from the day after it was made, as its hour is unknown."""
    table = read_table(path, _OWNERSHIP_FIELDS, log)
    table.require(*_OWNERSHIP_FIELDS)
    table = dated_rows(table, "period")
    periods, filed = (read_dates(table, field).days.tolist() for field in ("period", "filed"))
    shares = read_numbers(table, "shares", counts=True)["shares"].tolist()
    found: dict[tuple[datetime, date, str], float] = {}
    for row, symbol in enumerate(read_symbols(table)):
        if not shares[row] >= 0:
            raise table.fault(row, "shares", "is not a count", "Fill it in, or remove the row.")
        if filed[row] < periods[row]:
            fix = "Write the quarter's last day as period, and the day of filing as filed."
            raise table.fault(row, "filed", "is before the period ends", fix)
        # EDGAR takes filings until 22:00 in New York, which is the next day in UTC.
        known_at = datetime.combine(filed[row] + timedelta(1), time(5), UTC)
        if found.setdefault((known_at, periods[row], symbol), shares[row]) != shares[row]:
            fix = "Add up the institutions into one row for each symbol and quarter."
            raise table.fault(row, "symbol", "has two rows for one period and filing day", fix)
    return [Ownership(symbol, period, at, n) for (at, period, symbol), n in sorted(found.items())]
