"""membership.csv: when each symbol belonged to the universe."""

from datetime import date
from pathlib import Path

import numpy as np

from steward.data.files.dates import read_dates
from steward.data.files.headings import SYMBOL_HEADINGS
from steward.data.files.read_log import ReadLog
from steward.data.files.symbols import read_symbols
from steward.data.files.table import FileTable, read_table
from steward.errors import InputError
from steward.market.listings import Membership

_FIELDS = {
    "symbol": SYMBOL_HEADINGS,
    "start": ("start", "startdate", "from", "added", "dateadded"),
    "end": ("end", "enddate", "to", "thru", "removed", "dateremoved"),
}


def read_membership(path: Path, log: ReadLog) -> Membership:
    """One row for each spell. An empty start is since ever, and an empty end is until today."""
    table = read_table(path, _FIELDS, log)
    table.require(*_FIELDS)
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
