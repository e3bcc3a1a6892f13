"""earnings.csv: the days on which companies report."""

from bisect import bisect_left
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path

import numpy as np

from steward.data.files.dates import dated_rows, on_weekdays, read_dates, read_known_times
from steward.data.files.headings import SYMBOL_HEADINGS, heading_key
from steward.data.files.read_log import ReadLog
from steward.data.files.symbols import read_symbols
from steward.data.files.table import FileTable, read_table
from steward.market.evidence import EarningsDate, ReportTiming

KNOWN_BEFORE = timedelta(days=14)
"""How early a date counts as known, unless its row says. Most are announced earlier than that."""

_FIELDS = {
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


class EarningsFile:
    """An `EarningsCalendar`."""

    def __init__(self, path: Path, zone: tzinfo, log: ReadLog) -> None:
        table = read_table(path, _FIELDS, log)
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
