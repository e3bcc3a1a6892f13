"""Parses dates and times. A whole column is read one way, or refused."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa

from steward.data.files.cells import matches
from steward.data.files.file_settings import lines_to_paste
from steward.data.files.table import FileTable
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
# CST and IST are left out: each is the name of several zones.
_ZONE_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8,
    "pdt": -7, "bst": 1, "cet": 1, "cest": 2, "hkt": 8, "sgt": 8, "jst": 9,
}  # fmt: skip
_ZONE_PLACES = {"et": "New_York", "ct": "Chicago", "mt": "Denver", "pt": "Los_Angeles"}
_ZONES: dict[str, tzinfo] = {
    **{name: timezone(timedelta(hours=hours)) for name, hours in _ZONE_HOURS.items()},
    **{name: ZoneInfo(f"America/{place}") for name, place in _ZONE_PLACES.items()},
}
_TIME = re.compile(
    r"(?:t|,? )(\d\d?)(?::|\.(?=\d\d\.\d\d))(\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?"
    r"\(?([a-z]+/[a-z_/]+|[a-z]{1,4})?\)? ?(?:([+-])(\d\d?):?([0-5]\d)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_PARTS = re.compile(
    r"(\d{1,4}|[a-z]+)[-/. 年]+(\d\d?|[a-z]+)(?:st|nd|rd|th)?[-/., 月]+(\d{1,4})[.日]?"
)
_ORDERS = ("month first", "day first", "year first")
_NUMBER_FORMS = _SERIAL, _UNIX = "spreadsheet serial numbers", "Unix time"
_MIDNIGHTS_BY_CHANCE = 0.2
"""With this share of a file's times at midnight or more, those are dates."""
_SUMMARY = r"(?i)^(grand total|totals?|sum|average|mean)\b"
_ISO_FIX = "Write dates like 2025-04-04 (in a spreadsheet, format the column as YYYY-MM-DD)."

Plausible = Callable[[Moments], bool]


@dataclass(frozen=True, slots=True, eq=False)
class Timestamps:
    """Moments as they were written."""

    written: Moments
    """datetime64[s], on the writer's clock."""
    offset_seconds: Floats
    """How far that clock is ahead of UTC; NaN where the file does not say."""
    order: str
    zone: tzinfo | None = None
    """Of times without an offset, where the heading or files.toml names it."""

    @property
    def days(self) -> Moments:
        return self.written.astype("M8[D]")

    def utc(self, zone: tzinfo = UTC) -> Moments:
        """In UTC. Times with no offset and no stated zone are taken to be in `zone`."""
        offsets, zone = self.offset_seconds.copy(), self.zone or zone
        unknown = np.isnan(offsets)
        hours, which = np.unique(self.written[unknown].astype("M8[h]"), return_inverse=True)
        found = [zone.utcoffset(hour) or timedelta() for hour in hours.tolist()]
        offsets[unknown] = np.array([offset.total_seconds() for offset in found])[which]
        utc: Moments = self.written - offsets.astype("m8[s]")
        return utc


class _Spelling(NamedTuple):
    days: tuple[int | None, ...]
    """Days since 1970 under each of the orders; None where that order gives no date."""
    seconds: int = 0
    offset_seconds: float = np.nan
    form: str = ""
    """Set where the order is beyond doubt."""
    zone: str = ""
    """The name of a zone, where it follows the time."""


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


def read_dates(table: FileTable, field: str, plausible: Plausible | None = None) -> Timestamps:
    """Where both 01/02 and 02/01 would do throughout, `plausible` may accept just one."""
    stamps = _iso_days(table, field) or _any_spelling(table, field, plausible)
    table.report.times = table.report.times or f"dates: {stamps.order}"
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", table.heading(field))
    words += re.findall("utc", table.heading(field).lower())
    named = next(filter(None, (_ZONES.get(word.lower()) for word in words)), None)
    return replace(stamps, zone=table.settings.zone or named)


def read_known_times(table: FileTable, field: str, exchange: tzinfo) -> list[datetime]:
    """When each row became known, in UTC. Where the file leaves doubt, the later reading."""
    stamps = read_dates(table, field)
    no_offset = np.isnan(stamps.offset_seconds)
    is_date = (stamps.written == stamps.days) & no_offset
    utc = np.maximum(stamps.utc(), stamps.utc(exchange))
    utc[is_date] = stamps.utc()[is_date]
    # Exports write a date as midnight: as it stands, in UTC, or at the exchange.
    local = Timestamps(utc, np.full(len(utc), np.nan), "")
    exchange_clock = utc + (utc - local.utc(exchange))
    for clock in (stamps.written, utc, exchange_clock):
        midnight = (clock == clock.astype("M8[D]")) & ~is_date
        if midnight.sum() >= _MIDNIGHTS_BY_CHANCE * len(utc):
            is_date |= midnight
    readings = {
        "dates with no time or at midnight count from the end of the day": is_date,
        "times have their own offset or zone": ~is_date & ~no_offset,
        f"times are in {stamps.zone}"
        if stamps.zone
        else f"times name no zone: read as the later of UTC and {exchange}": ~is_date & no_offset,
    }
    used = [reading for reading, rows in readings.items() if rows.any()]
    table.report.times = "; ".join([f"dates: {stamps.order}", *used])
    utc += np.where(is_date, _DAY_SECONDS, 0).astype("m8[s]")
    return [moment.replace(tzinfo=UTC) for moment in utc.tolist()]


def with_date_column(table: FileTable, field: str) -> FileTable:
    """Where no heading is known for `field`, the one column that holds dates is taken."""
    if field in table:
        return table
    found = [column for column in table.free_columns() if _holds_dates(table, column)]
    return table.with_fields(**{field: found[0]}) if len(found) == 1 else table


def _holds_dates(table: FileTable, column: int) -> bool:
    sample = [_spelling(text) for text in table.column(column)[:50].to_pylist() if text]
    # An identifier or a volume may have as many digits as a serial number or Unix time.
    by_heading = re.search(r"(?i)date|time|^ts", table.headings[column])
    dates = [each for each in sample if each and (by_heading or each.form not in _NUMBER_FORMS)]
    return len(dates) > 0.8 * len(sample)


def _any_spelling(table: FileTable, field: str, plausible: Plausible | None) -> Timestamps:
    texts, which = table.distinct(field)
    spellings = []
    for index, text in enumerate(texts):
        if (spelling := _spelling(text)) is None:
            raise table.fault(int((which == index).argmax()), field, "is not a date", _ISO_FIX)
        spellings.append(spelling)
    # A column for each of `_ORDERS`, and NaN where that order gives no date.
    by_order = np.array([spelling.days for spelling in spellings], float).reshape(-1, 3)[which]
    order = _order(table, field, by_order, plausible)
    seconds = np.array([spelling.seconds for spelling in spellings])[which]
    offsets = np.array([spelling.offset_seconds for spelling in spellings], float)[which]
    written = (by_order[:, order] * _DAY_SECONDS + seconds).astype(np.int64).astype("M8[s]")
    zones = np.array([spelling.zone for spelling in spellings], object)[which]
    for name in sorted({spelling.zone for spelling in spellings} - {""}):
        rows = zones == name
        if not (zone := _ZONES.get(name) or _zone_database().get(name) or table.settings.zone):
            fix = f"To name it, {lines_to_paste(table.path, zone='America/Chicago')}"
            raise table.fault(int(rows.argmax()), field, "is in an unknown or ambiguous zone", fix)
        utc = Timestamps(written[rows], offsets[rows], "").utc(zone)
        offsets[rows] = (written[rows] - utc).astype(int)
    forms = {spelling.form or _ORDERS[order] for spelling in spellings}
    return Timestamps(written, offsets, ", ".join(sorted(forms)))


@cache
def _zone_database() -> dict[str, tzinfo]:
    return {name.lower(): ZoneInfo(name) for name in available_timezones() if "/" in name}


def _iso_days(table: FileTable, field: str) -> Timestamps | None:
    """The fast path, for dates like 2025-04-04."""
    try:
        days = np.asarray(table.cells(field).cast(pa.date32()).cast(pa.int32())).astype("M8[D]")
    except pa.ArrowInvalid:
        return None
    years = days.astype("M8[Y]").astype(int) + _EPOCH.year
    if ((years < _YEARS.start) | (years >= _YEARS.stop)).any():
        return None
    return Timestamps(days.astype("M8[s]"), np.full(len(days), np.nan), "year first")


def _order(table: FileTable, field: str, by_order: Floats, plausible: Plausible | None) -> int:
    failures = np.isnan(by_order).sum(axis=0)
    if stated := table.settings.date_order:
        if (unfit := np.isnan(by_order[:, _ORDERS.index(stated)])).any():
            cause = f"is not {stated}, as files.toml says"
            raise table.fault(int(unfit.argmax()), field, cause, _ISO_FIX)
        return _ORDERS.index(stated)
    if failures.min():
        row = int(np.isnan(by_order[:, failures.argmin()]).argmax())
        raise table.fault(row, field, "has day and month in another order than the rest", _ISO_FIX)
    orders = np.flatnonzero(failures == 0).tolist()
    # 31/01/24 could be in 2031, but then the file's days would be strewn over decades.
    spans = np.ptp(by_order, axis=0)
    if 2 in orders and len(orders) > 1:
        others = spans[orders[:-1]].min()
        orders = [2] if spans[2] * 10 < others else orders[:-1] if spans[2] > others else orders
    differs = (by_order[:, orders] != by_order[:, orders[:1]]).any(axis=1)
    if differs.any():
        days = {order: by_order[:, order].astype(np.int64).astype("M8[D]") for order in orders}
        fitting = [order for order in orders if plausible and plausible(days[order])]
        if len(fitting) != 1:
            row = int(differs.argmax())
            options = " or ".join(sorted({str(each[row]) for each in days.values()}))
            fix = f"{_ISO_FIX} Or {lines_to_paste(table.path, date_order=_ORDERS[orders[0]])}"
            raise table.fault(row, field, f"is ambiguous: it may be {options}", fix)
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
    text, seconds, offset, zone = _WEEKDAY.sub("", text), 0, np.nan, ""
    if time := _TIME.search(text):
        hour, minute, second = (int(part or 0) for part in time.group(1, 2, 3))
        if hour > (12 if time[4] else 23) or minute > 59 or second > 59:
            return None
        hour = hour % 12 + 12 * (time[4] == "pm") if time[4] else hour
        seconds, text = hour * 3600 + minute * 60 + second, text[: time.start()]
        if time[6]:
            offset = int(time[6] + "1") * (int(time[7]) * 3600 + int(time[8] or 0) * 60)
        else:
            zone = time[5] or ""
    days, form = _days(text)
    return _Spelling(days, seconds, offset, form, zone) if days != (None,) * 3 else None


def _from_number(digits: str, fraction: float) -> _Spelling | None:
    if len(digits) == 5:
        day = int(digits) - _SERIAL_OF_EPOCH
        minutes = round(fraction * 1440)
        return _Spelling((day,) * 3, minutes * 60, form=_SERIAL)
    if len(digits) == 8:
        days, form = _days(digits)
        return None if days[0] is None else _Spelling(days, form=form)
    # Seconds, or their thousandths, millionths or billionths.
    seconds = int(digits) // 1000 ** max(0, len(digits) // 3 - 3)
    if not 10**8 <= seconds < 4 * 10**9:
        return None
    return _Spelling((seconds // _DAY_SECONDS,) * 3, seconds % _DAY_SECONDS, 0, _UNIX)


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
