"""delistings.csv: the day on which a company's shares ended, and what each was paid."""

import math
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from steward.data.files.dates import read_dates
from steward.data.files.headings import SYMBOL_HEADINGS
from steward.data.files.numbers import read_numbers
from steward.data.files.read_log import ReadLog
from steward.data.files.symbols import read_symbols
from steward.data.files.table import read_table
from steward.market.bars import Bars
from steward.market.listings import Delisting

_FIELDS = {
    "symbol": SYMBOL_HEADINGS,
    "date": ("date", "delistingdate", "delisted", "delistdate"),
    "price": ("price", "delistingprice", "cash"),
}


def read_delistings(path: Path, daily: Mapping[str, Bars], log: ReadLog) -> dict[str, Delisting]:
    """Those of the symbols that have prices. An empty price is the last close before the date."""
    table = read_table(path, _FIELDS, log)
    table.require(*_FIELDS)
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
