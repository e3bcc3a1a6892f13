"""symbols.csv: what each symbol is."""

import math
from dataclasses import replace
from pathlib import Path

from steward.core.instruments import Instrument
from steward.data.files.headings import SYMBOL_HEADINGS
from steward.data.files.numbers import read_numbers
from steward.data.files.read_log import ReadLog
from steward.data.files.symbols import read_symbols
from steward.data.files.table import FileTable, read_table
from steward.market.universe import DEFAULT_UNIVERSE

_FIELDS = {
    "symbol": SYMBOL_HEADINGS,
    "name": ("name", "company", "security"),
    "sector": ("sector", "gicssector"),
    "kind": ("kind", "type"),
    "leverage": ("leverage", "leveragefactor", "leveragemultiple"),
    "lot": ("lot", "lotsize", "boardlot"),
}
_IS_FUND = {
    "stock": False, "equity": False, "adr": False, "reit": False,
    "etf": True, "etn": True, "fund": True, "index": True,
}  # fmt: skip
_MAX_LEVERAGE = 10
_MAX_LOT = 1_000_000


def default_instrument(symbol: str, lot: int) -> Instrument:
    return replace(DEFAULT_UNIVERSE.get(symbol, Instrument(symbol)), lot=lot)


def read_instruments(path: Path, lot: int, log: ReadLog | None = None) -> dict[str, Instrument]:
    """An empty cell keeps the default, so a known leveraged fund stays leveraged."""
    table = read_table(path, _FIELDS, log).with_prefixed({"symbol": ("symbol", "ticker")})
    table.require("symbol")
    numbers = read_numbers(table, "leverage", "lot")
    names, sectors, kinds = (table.texts(field) for field in ("name", "sector", "kind"))
    # The sector cap must see "Energy" and "energy" as one sector.
    spellings = {known.sector.casefold(): known.sector for known in DEFAULT_UNIVERSE.values()}
    instruments: dict[str, Instrument] = {}
    for row, symbol in enumerate(read_symbols(table)):
        default = default_instrument(symbol, lot)
        stated = {f: float(v[row]) for f, v in numbers.items() if not math.isnan(v[row])}
        _check(table, row, kinds[row].lower(), stated)
        sector = " ".join(sectors[row].split())[:100] or default.sector
        instrument = Instrument(
            symbol,
            " ".join(names[row].split())[:200] or default.name,
            spellings.setdefault(sector.casefold(), sector),
            _IS_FUND.get(kinds[row].lower(), default.is_fund),
            stated.get("leverage", default.leverage),
            int(stated.get("lot", lot)),
        )
        if instruments.setdefault(symbol, instrument) != instrument:
            raise table.fault(row, "symbol", "is listed twice, differently", "Keep one row.")
    return instruments


def _check(table: FileTable, row: int, kind: str, stated: dict[str, float]) -> None:
    if kind and kind not in _IS_FUND:
        raise table.fault(row, "kind", "is not a known kind", "Write stock or etf.")
    if not 0 < abs(stated.get("leverage", 1)) <= _MAX_LEVERAGE:
        fix = "Write 1 for a stock, 2 for a double fund, -3 for a triple inverse one."
        raise table.fault(row, "leverage", f"is zero or beyond {_MAX_LEVERAGE}", fix)
    lot = stated.get("lot", 1.0)
    if not (lot.is_integer() and 1 <= lot <= _MAX_LOT):
        raise table.fault(row, "lot", "is not a board lot", "Write a number of shares, like 100.")
