"""Dates and times as they are spelled. A whole column is read one way, or refused."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from steward.data.files.arrays import as_numpy, matches
from steward.data.files.table import FileTable, heading_key
from steward.market.bars import Floats, Moments

_EPOCH = date(1970, 1, 1)
_DAY_SECONDS = 86_400
_SERIAL_OF_EPOCH = 25_569
_YEARS = range(1800, 2200)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "hkt": 8}
_TIME = re.compile(
    r"(?:t|,? )(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?"
    r"(z|utc|gmt|est|edt|hkt)? ?(?:([+-])(\d\d):?([0-5]\d)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_PARTS = re.compile(
    r"(\d{1,4}|[a-z]+)[-/. 年]+(\d\d?|[a-z]+)(?:st|nd|rd|th)?[-/., 月]+(\d{1,4})[.日]?"
)
_ORDERS = ("month first", "day first", "year first")
_SUMMARY = r"(?i)^(grand total|totals?|sum|average|mean)\b"
_ISO_FIX = "Write dates like 2025-04-04 (in a spreadsheet, format the column as YYYY-MM-DD)."

Plausible = Callable[[Moments], bool]


@dataclass(frozen=True, slots=True, eq=False)
class Stamps:
    """Moments as they were written."""

    written: Moments
    """datetime64[s], on the writer's clock."""
    offset_seconds: Floats
    """How far that clock is ahead of UTC; NaN where the file does not say."""
    order: str

    @property
    def days(self) -> Moments:
        return self.written.astype("M8[D]")

    def utc(self, zone: tzinfo = UTC) -> Moments:
        """In UTC, taking times without an offset to be in `zone`."""
        offsets = self.offset_seconds.copy()
        unknown = np.isnan(offsets)
        hours, which = np.unique(self.written[unknown].astype("M8[h]"), return_inverse=True)
        found = [zone.utcoffset(hour) or timedelta() for hour in hours.tolist()]
        offsets[unknown] = np.array([offset.total_seconds() for offset in found])[which]
        utc: Moments = self.written - offsets.astype("m8[s]")
        return utc

    def moments(self) -> list[datetime]:
        """When each became known. UTC unless stated; a bare date counts from its end."""
        bare = (self.written == self.days) & np.isnan(self.offset_seconds)
        utc = self.utc() + np.where(bare, _DAY_SECONDS, 0).astype("m8[s]")
        return [moment.replace(tzinfo=UTC) for moment in utc.tolist()]


class _Spelling(NamedTuple):
    days: tuple[int | None, ...]
    """Days since 1970 under each of the orders; None where that order gives no date."""
    seconds: int = 0
    offset_seconds: float = np.nan
    form: str = ""
    """Set where the order is beyond doubt."""


def dated_rows(table: FileTable, field: str) -> FileTable:
    """Without the rows around the data: units under the headings, totals and notes at the end."""
    cells = table.cells(field)
    doubtful = np.flatnonzero(~matches(cells, r"^\d|^[A-Za-z]+\.?,? \d.*\d$")).tolist()
    keep = np.ones(len(table), bool)
    for row in doubtful[:1000]:
        texts = [text for text in table.row(row) if text]
        no_figures = not any(re.fullmatch(r"[\W\d]*\d[\W\d]*", text) for text in texts)
        at_edge = row < 3 or row >= len(table) - 10
        summary = any(re.match(_SUMMARY, text) for text in texts[:1] + texts[-1:])
        is_note = len(texts) == 1 or (row < 2 and all(len(text) <= 12 for text in texts))
        if at_edge and (summary or (no_figures and is_note)):
            keep[row] = _spelling(cells[row].as_py()) is not None
    return table if keep.all() else table.take(np.flatnonzero(keep))


def on_weekdays(days: Moments) -> bool:
    """Whether these look like trading days: no weekend, and mostly close together."""
    steps = np.diff(np.unique(days)).astype(int)
    return len(steps) > 1 and bool(np.is_busday(days).all() and np.median(steps) <= 4)


def read_dates(table: FileTable, field: str, plausible: Plausible | None = None) -> Stamps:
    """Where both 01/02 and 02/01 would do throughout, `plausible` may accept just one."""
    if (stamps := _iso_days(table, field)) is not None:
        return stamps
    texts, which = table.distinct(field)
    spellings = []
    for index, text in enumerate(texts):
        if (spelling := _spelling(text)) is None:
            raise table.fault(int((which == index).argmax()), field, "is not a date", _ISO_FIX)
        spellings.append(spelling)
    files = np.array([spelling.days for spelling in spellings], float).reshape(-1, 3)[which]
    order = _order(table, field, files, plausible)
    seconds = np.array([spelling.seconds for spelling in spellings])[which]
    offsets = np.array([spelling.offset_seconds for spelling in spellings], float)[which]
    if "utc" in heading_key(table.heading(field)):
        offsets[np.isnan(offsets) & (seconds > 0)] = 0
    written = (files[:, order] * _DAY_SECONDS + seconds).astype(np.int64).astype("M8[s]")
    forms = {spelling.form or _ORDERS[order] for spelling in spellings}
    return Stamps(written, offsets, ", ".join(sorted(forms)))


def _iso_days(table: FileTable, field: str) -> Stamps | None:
    """The quick way, for 2025-04-04."""
    try:
        days = as_numpy(table.cells(field).cast(pa.date32()).cast(pa.int32())).astype("M8[D]")
    except pa.ArrowInvalid:
        return None
    years = days.astype("M8[Y]").astype(int) + _EPOCH.year
    if ((years < _YEARS.start) | (years >= _YEARS.stop)).any():
        return None
    return Stamps(days.astype("M8[s]"), np.full(len(days), np.nan), "year first")


def _order(table: FileTable, field: str, files: Floats, plausible: Plausible | None) -> int:
    failures = np.isnan(files).sum(axis=0)
    if failures.min():
        row = int(np.isnan(files[:, failures.argmin()]).argmax())
        raise table.fault(row, field, "has day and month in another order than the rest", _ISO_FIX)
    orders = np.flatnonzero(failures == 0).tolist()
    # 31/01/24 could be in 2031, but then the file's days would be strewn over decades.
    spans = np.ptp(files, axis=0)
    if 2 in orders and len(orders) > 1:
        others = spans[orders[:-1]].min()
        orders = [2] if spans[2] * 10 < others else orders[:-1] if spans[2] > others else orders
    differs = (files[:, orders] != files[:, orders[:1]]).any(axis=1)
    if differs.any():
        days = {order: files[:, order].astype(np.int64).astype("M8[D]") for order in orders}
        fitting = [order for order in orders if plausible and plausible(days[order])]
        if len(fitting) != 1:
            row = int(differs.argmax())
            options = " or ".join(sorted({str(file[row]) for file in days.values()}))
            raise table.fault(row, field, f"is ambiguous: it may be {options}", _ISO_FIX)
        orders = fitting
    return int(orders[0])


def _spelling(text: str) -> _Spelling | None:
    return _parse(text) if len(text) <= 64 else None


@lru_cache(maxsize=20_000)  # The files of one folder hold much the same days.
def _parse(text: str) -> _Spelling | None:
    text = " ".join(unicodedata.normalize("NFKC", text).lower().lstrip("'").split())
    if not text.replace("年", "").replace("月", "").replace("日", "").isascii():
        return None
    if number := re.fullmatch(r"(\d+)([.,]\d+)?", text):
        return _from_number(number[1], float("0." + (number[2] or ".0")[1:]))
    seconds, offset = 0, np.nan
    if time := _TIME.search(text):
        hour, minute, second = (int(part or 0) for part in time.group(1, 2, 3))
        if hour > (12 if time[4] else 23) or minute > 59 or second > 59:
            return None
        hour = hour % 12 + 12 * (time[4] == "pm") if time[4] else hour
        seconds, text = hour * 3600 + minute * 60 + second, text[: time.start()]
        if time[6]:
            offset = int(time[6] + "1") * (int(time[7]) * 3600 + int(time[8] or 0) * 60)
        elif time[5]:
            offset = _ZONE_HOURS[time[5]] * 3600
    days, form = _days(_WEEKDAY.sub("", text))
    return _Spelling(days, seconds, offset, form) if days != (None,) * 3 else None


def _from_number(digits: str, fraction: float) -> _Spelling | None:
    if len(digits) == 5:
        day = int(digits) - _SERIAL_OF_EPOCH
        minutes = round(fraction * 1440)
        return _Spelling((day,) * 3, minutes * 60, form="spreadsheet serial numbers")
    if len(digits) == 8:
        days, form = _days(digits)
        return None if days[0] is None else _Spelling(days, form=form)
    # Seconds, or their thousandths, millionths or billionths.
    seconds = int(digits) // 1000 ** max(0, len(digits) // 3 - 3)
    if not 10**8 <= seconds < 4 * 10**9:
        return None
    return _Spelling((seconds // _DAY_SECONDS,) * 3, seconds % _DAY_SECONDS, 0, "Unix time")


def _days(text: str) -> tuple[tuple[int | None, ...], str]:
    parts = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text) or _PARTS.fullmatch(text)
    if parts is None:
        return (None,) * 3, ""
    first, second, third = parts.groups()
    if first.isalpha():
        return (_day(third, first, second),) * 3, "month by name"
    if len(first) == 4:
        return (_day(first, second, third),) * 3, "year first"
    if second.isalpha():
        return (_day(third, second, first),) * 3, "month by name"
    day_first, month_first = _day(third, second, first), _day(third, first, second)
    return (month_first, day_first, _day(first, second, third) if len(third) == 2 else None), ""


def _day(year: str, month: str, day: str) -> int | None:
    try:
        full_year = int(year) + (0 if len(year) != 2 else 2000 if int(year) < 50 else 1900)
        found = date(full_year, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    return (found - _EPOCH).days if full_year in _YEARS else None
