"""membership.csv and delistings.csv: when each symbol was in the universe, and how it ended."""

import math
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from steward.data.files.dates import read_dates
from steward.data.files.headings import SYMBOL_HEADINGS
from steward.data.files.numbers import read_numbers
from steward.data.files.read_log import ReadLog
from steward.data.files.symbols import read_symbols
from steward.data.files.table import FileTable, read_table
from steward.errors import InputError
from steward.market.bars import Bars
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
