"""A file of targets, one row for each date and symbol."""

import math
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from steward.core.intents import Target
from steward.data.files.dates import dated_rows, on_weekdays, read_dates, with_date_column
from steward.data.files.headings import SYMBOL_HEADINGS
from steward.data.files.numbers import read_numbers
from steward.data.files.symbols import read_symbols
from steward.data.files.table import read_table

_FIELDS = {
    "date": ("date", "datetime", "day", "timestamp", "time"),
    "symbol": SYMBOL_HEADINGS,
    "weight": ("weight", "targetweight"),
    "stop": ("stop", "stopprice", "stoploss"),
}


@dataclass(frozen=True, slots=True)
class TargetLine:
    number: int
    target: Target
    """As written: an empty weight is NaN."""


def read_targets(path: Path) -> dict[date, list[TargetLine]]:
    """By date, oldest first. A file with headings alone has none."""
    table = with_date_column(read_table(path, _FIELDS), "date")
    table.require("date", "symbol", "weight")
    if not len(table := dated_rows(table, "date")):
        return {}
    days = read_dates(table, "date", on_weekdays).days.tolist()
    numbers, symbols = read_numbers(table, "weight", "stop"), read_symbols(table)
    weights = numbers["weight"].tolist()
    stops = numbers["stop"].tolist() if "stop" in table else [math.nan] * len(days)
    found: dict[date, list[TargetLine]] = {}
    for row, weight in enumerate(weights):
        target = Target(symbols[row], weight, None if math.isnan(stops[row]) else stops[row])
        found.setdefault(days[row], []).append(TargetLine(int(table.lines[row]), target))
    return dict(sorted(found.items()))
