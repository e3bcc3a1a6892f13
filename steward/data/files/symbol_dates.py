"""membership.csv, delistings.csv and earnings.csv: when each symbol joins, ends and reports."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path

import numpy as np

from steward.data.files.dates import dated_rows, on_weekdays, read_dates, read_known_times
from steward.data.files.headings import SYMBOL_HEADINGS, heading_key
from steward.data.files.numbers import read_numbers
from steward.data.files.read_log import ReadLog
from steward.data.files.symbols import read_symbols
from steward.data.files.table import FileTable, read_table
from steward.errors import InputError
from steward.market.bars import Bars
from steward.market.evidence import EarningsDate, ReportTiming
from steward.market.listings import Delisting, Membership

_MEMBERSHIP_FIELDS = {
    "symbol": SYMBOL_HEADINGS,
    "start": ("start", "startdate", "from", "added", "dateadded"),
    "end": ("end", "enddate", "to", "thru", "removed", "dateremoved"),
}
_DELISTING_FIELDS = {
    "symbol": SYMBOL_HEADINGS,
    "date": ("date", "delistingdate", "delisted", "delistdate"),
    "price": ("price", "delistingprice", "cash"),
}

KNOWN_BEFORE = timedelta(days=14)
"""How early a date counts as known, unless its row says. Most are announced earlier than that."""

_EARNINGS_FIELDS = {
    "symbol": SYMBOL_HEADINGS,
    "date": ("reportdate", "earningsdate", "date", "day"),
    "timing": ("timing", "when", "hour", "timeoftheday"),
    "known_at": ("knownat", "announced"),
}
_TIMINGS: dict[str, ReportTiming | None] = {
    **dict.fromkeys(
        ("bmo", "premarket", "beforeopen", "beforemarketopen"), ReportTiming.BEFORE_OPEN
    ),
    **dict.fromkeys(
        ("amc", "postmarket", "afterclose", "aftermarketclose"), ReportTiming.AFTER_CLOSE
    ),
    **dict.fromkeys(("", "intraday", "dmh", "tns", "unknown")),
}


def read_membership(path: Path, log: ReadLog) -> Membership:
    """One row for each spell. An empty start is since ever, and an empty end is until today."""
    table = read_table(path, _MEMBERSHIP_FIELDS, log)
    table.require(*_MEMBERSHIP_FIELDS)
    if not len(table):
        raise InputError(f"{path} has headings but no rows. Add rows like AAPL,1982-11-30,")
    starts, ends = _days(table, "start", date.min), _days(table, "end", date.max)
    spells: dict[str, list[tuple[date, date]]] = {}
    for row, symbol in enumerate(read_symbols(table)):
        if ends[row] < starts[row]:
            raise table.fault(row, "end", "is before the start", "Correct one of the two dates.")
        spells.setdefault(symbol, []).append((starts[row], ends[row]))
    return Membership(spells)


def _days(table: FileTable, field: str, empty: date) -> list[date]:
    filled = np.flatnonzero([bool(text) for text in table.texts(field)])
    days = read_dates(table.take(filled), field).days.tolist() if len(filled) else []
    by_row = dict(zip(filled.tolist(), days, strict=True))
    return [by_row.get(row, empty) for row in range(len(table))]


def read_delistings(path: Path, daily: Mapping[str, Bars], log: ReadLog) -> dict[str, Delisting]:
    """Those of the symbols that have prices. An empty price is the last close before the date."""
    table = read_table(path, _DELISTING_FIELDS, log)
    table.require(*_DELISTING_FIELDS)
    if not len(table):
        return {}
    days, prices = read_dates(table, "date").days.tolist(), read_numbers(table, "price")["price"]
    found: dict[str, Delisting] = {}
    for row, symbol in enumerate(read_symbols(table)):
        if prices[row] < 0:
            fix = "Write the cash paid for each share, or 0 if there was none."
            raise table.fault(row, "price", "is negative", fix)
        if symbol not in daily:
            continue
        if days[row] <= daily[symbol].day(0):
            fix = "Correct it or, if another company had this symbol, remove the row."
            raise table.fault(row, "date", f"leaves {symbol} no earlier price", fix)
        last_close = daily[symbol].through(days[row] - timedelta(1), 1).close.item()
        end = Delisting(days[row], last_close if math.isnan(prices[row]) else prices.item(row))
        if found.setdefault(symbol, end) != end:
            raise table.fault(row, "symbol", "is listed twice, differently", "Keep one row.")
    return found


class EarningsFile:
    """An `EarningsCalendar`."""

    def __init__(self, path: Path, zone: tzinfo, log: ReadLog) -> None:
        table = read_table(path, _EARNINGS_FIELDS, log)
        table.require("symbol", "date")
        table = dated_rows(table, "date")
        days = read_dates(table, "date", on_weekdays).days.tolist()
        known = _known_times(table, days, zone)
        self.reports: dict[str, list[tuple[datetime, EarningsDate]]] = {}
        """By symbol and in order of day, each with when it became known."""
        rows = zip(read_symbols(table), days, _timings(table), known, strict=True)
        for symbol, day, timing, known_at in sorted(rows, key=lambda row: (row[1], not row[2])):
            self.reports.setdefault(symbol, []).append((known_at, EarningsDate(day, timing)))

    def report_dates(self, symbol: str, since: date, as_of: datetime) -> list[EarningsDate]:
        reports = self.reports.get(symbol, [])
        first = bisect_left(reports, since, key=lambda report: report[1].day)
        by_day: dict[date, EarningsDate] = {}
        for known_at, report in reports[first:]:
            if known_at <= as_of:
                by_day.setdefault(report.day, report)
        return list(by_day.values())


def _timings(table: FileTable) -> list[ReportTiming | None]:
    keys = [heading_key(text) for text in table.texts("timing")]
    for row, key in enumerate(keys):
        if key not in _TIMINGS:
            fix = "Write bmo for before the open, amc for after the close, or nothing."
            raise table.fault(row, "timing", "is not a time of reporting", fix)
    return [_TIMINGS[key] for key in keys]


def _known_times(table: FileTable, days: list[date], zone: tzinfo) -> list[datetime]:
    known = [datetime.combine(day - KNOWN_BEFORE, time.min, zone).astimezone(UTC) for day in days]
    stated = [row for row, text in enumerate(table.texts("known_at")) if text]
    if stated:
        moments = read_known_times(table.take(np.array(stated)), "known_at", zone)
        for row, moment in zip(stated, moments, strict=True):
            known[row] = moment
    else:
        table.report.times += f"; known {KNOWN_BEFORE.days} days ahead"
    return known
