"""Macro series and 13F ownership from files, each value with when it became knowable."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from operator import attrgetter
from pathlib import Path

import numpy as np

from steward.errors import InputError
from steward.market.bars import Moments
from steward.market.evidence import Observation, Ownership
from steward.market.files.dates import dated_rows, read_dates
from steward.market.files.headings import SYMBOL_HEADINGS
from steward.market.files.numbers import read_numbers
from steward.market.files.releases import release_times
from steward.market.files.symbols import bare_name, read_symbols
from steward.market.files.table import heading_key, read_table

_OWNERSHIP_FIELDS = {
    "symbol": SYMBOL_HEADINGS,
    "period": ("period",),
    "filed": ("filed",),
    "shares": ("shares",),
}


class MacroFiles:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.observations: dict[str, list[Observation]] = {}
        """By series, in the order in which they became known."""
        for path in paths:
            name = bare_name(path).upper()
            if name in self.observations:
                raise InputError(f"{path} is a second file for {name}. Keep one of them.")
            self.observations[name] = _read_series(path, name)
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


def _read_series(path: Path, name: str) -> list[Observation]:
    fields = {
        "date": ("observationdate", "date", "period"),
        "value": (heading_key(name), "value", "close"),
        "known_at": ("knownat",),
    }
    table = read_table(path, fields)
    table.require("date")
    if "value" not in table:
        raise InputError(
            f"{path} has no column named {name} or value. Name the file after its series, like "
            "DGS10.csv, and head the column of values with the same name."
        )
    table = dated_rows(table, "date")
    values = read_numbers(table, "value")["value"]
    periods = read_dates(table, "date", _month_starts).days
    if "known_at" in table:
        rows = np.flatnonzero(~np.isnan(values))
        table, periods, values = table.take(rows), periods[rows], values[rows]
        known = read_dates(table, "known_at").moments()
    else:
        known = release_times(name, periods)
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


def read_ownership(path: Path) -> list[Ownership]:
    """Oldest first. A filing counts from the day after it was made, as its hour is unknown."""
    table = read_table(path, _OWNERSHIP_FIELDS)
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
