"""Which column of a price file is which, and which rows belong to which symbol."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from steward.core.instruments import Instrument
from steward.data.files.cells import RowNumbers, matches
from steward.data.files.dates import dated_rows, with_date_column
from steward.data.files.headings import PRICE_FIELDS, PRICES, find_fields, heading_key
from steward.data.files.read_log import ReadLog
from steward.data.files.symbols import listed_symbol, read_symbols, stated_symbol, symbol_of_file
from steward.data.files.table import FileTable, read_table
from steward.errors import InputError
from steward.market.symbols import is_symbol

MAX_SYMBOLS = 20_000
_FIELD = r"(?P<field>Open|High|Low|Close|Adj[ _.]Close|Adjusted|Volume|Dividends|Stock[ _]Splits)"
_SYMBOL = r"(?P<symbol>[A-Z0-9^.-]+)"
_FIELD_FIRST = re.compile(f"{_FIELD}[_. ]{_SYMBOL}")
_SYMBOL_FIRST = re.compile(f"{_SYMBOL}[_. ]{_FIELD}")
_METATRADER_ROW = re.compile(r"\d{4}\.\d\d\.\d\d \d\d:\d\d( [\d.]+){5}")
_UNITS = ("PRICE", "PRICES", "OHLC", "OHLCV", "USD", "EUR", "GBP", "HKD", "CNY")


def price_tables(path: Path, log: ReadLog) -> Iterator[tuple[FileTable, str]]:
    """The file's table or, where headings name symbols, a table for each with its symbol."""
    table = _with_symbols_above(read_table(path, PRICE_FIELDS, log))
    table, symbols = _without_symbol_row(table)
    if not symbols:
        yield _checked(table), ""
    for symbol, columns in symbols.items():
        chosen = [table.fields["date"], *columns]
        table.report.taken[table.label(chosen[0])] = "date"
        headings = ("Date", *(table.headings[column] for column in columns))
        part = replace(
            table,
            headings=headings,
            columns=tuple(table.columns[column] for column in chosen),
            fields=find_fields(headings, PRICE_FIELDS),
        )
        yield _checked(part), symbol


def rows_by_symbol(
    table: FileTable, symbol: str, known: Mapping[str, Instrument]
) -> dict[str, RowNumbers]:
    if stated := stated_symbol(table):
        return {stated: np.arange(len(table))}
    if "symbol" not in table:
        symbol = symbol or symbol_of_file(table.path, known, not any(table.headings))
        return {symbol: np.arange(len(table))}
    if pc.count_distinct(table.cells("symbol")).as_py() > MAX_SYMBOLS:
        raise too_many_symbols(table.path)
    codes: dict[str, int] = {}
    coded = np.array([codes.setdefault(name, len(codes)) for name in read_symbols(table)])
    groups = np.split(coded.argsort(kind="stable"), np.bincount(coded).cumsum()[:-1])
    return dict(zip(codes, groups, strict=True))


def too_many_symbols(path: Path) -> InputError:
    return InputError(f"{path} holds over {MAX_SYMBOLS:,} symbols. Keep fewer in it.")


def _with_symbols_above(table: FileTable) -> FileTable:
    """Splits headings such as Close_AAPL and AAPL.Close into a field and a symbol above it."""
    if all(field in table for field in PRICES):
        return table
    parts = [_FIELD_FIRST.fullmatch(h) or _SYMBOL_FIRST.fullmatch(h) for h in table.headings]
    # Close_CHF names a currency. Only a symbol is attached to the volume too.
    if not any(part and part["field"] == "Volume" for part in parts):
        return table
    headings = tuple(p["field"] if p else h for p, h in zip(parts, table.headings, strict=True))
    above = tuple(part["symbol"] if part else "" for part in parts)
    renamed = dict(zip(table.headings, headings, strict=True))
    table.report.headings = [renamed.get(label, label) for label in table.report.headings]
    fields = {**find_fields(headings, PRICE_FIELDS), **table.fields}
    return with_date_column(replace(table, headings=headings, above=above, fields=fields), "date")


def _without_symbol_row(table: FileTable) -> tuple[FileTable, dict[str, list[int]]]:
    """Removes yfinance's row of symbols above or below the headings, and gives their columns."""
    below = table.row(0) if len(table) and table.delimiter else []
    for cells, is_below in ((below, True), (table.above, False)):
        keys = [heading_key(cell) for cell in cells]
        labels = [keys.index(key) for key in ("ticker", "symbols", "") if key in keys]
        symbols = _symbol_columns(cells) if len(cells) == len(table.headings) else {}
        if "ticker" not in keys:  # Unlabelled, such a row may give units or name a group.
            symbols = {name: at for name, at in symbols.items() if name not in _UNITS}
        if labels and symbols and (labels[0] == table.fields.get("date", labels[0])):
            table = table.take(np.arange(1, len(table))) if is_below else table
            return replace(table, fields={**table.fields, "date": labels[0]}), symbols
    return table, {}


def _symbol_columns(cells: Sequence[str]) -> dict[str, list[int]]:
    """A symbol stands over all of its prices, which tells this row from units or figures."""
    columns: dict[str, list[int]] = {}
    for column, cell in enumerate(cells):
        symbol = listed_symbol(cell)
        if is_symbol(symbol) and cell.isupper():
            columns.setdefault(symbol, []).append(column)
    return {symbol: found for symbol, found in columns.items() if len(found) >= len(PRICES)}


def _checked(table: FileTable) -> FileTable:
    table = with_date_column(_with_metatrader_columns(_with_vendor_prefix(table)), "date")
    fields = dict(table.fields)
    keys = [heading_key(heading) for heading in table.headings]
    if "date" not in fields and keys.count("") == 1:  # pandas leaves an index's heading empty.
        fields["date"] = keys.index("")
    adjusted_open = "open" in fields and keys[fields["open"]] == "adjopen"
    if adjusted_open and "adjusted" in fields and "close" not in table.settings.columns:
        fields["close"] = fields["adjusted"]
    table = replace(table, fields=fields)
    table.require("date", *PRICES)
    table = _without_event_rows(dated_rows(table, "date"))
    if not len(table):
        raise InputError(f"{table.path} has headings but no prices. Export it again, or remove it.")
    _refuse_duplicate_columns(table, keys)
    _refuse_short_rows(table)
    return _with_one_date_column(_with_names_as_symbols(table, keys))


def _with_vendor_prefix(table: FileTable) -> FileTable:
    """Ignores a prefix that all four prices share, as in DlyOpen. Of two, neither is chosen."""
    if all(field in table for field in PRICES):
        return table
    keys = [heading_key(heading) for heading in table.headings]
    layouts = []
    for prefix in {key.removesuffix("low") for key in keys if key.endswith("low")} - {""}:
        rests = [key[len(prefix) :] if key.startswith(prefix) else "" for key in keys]
        if (found := find_fields(rests, PRICE_FIELDS)).keys() >= set(PRICES):
            layouts.append({f: at for f, at in found.items() if f not in table.settings.columns})
    return table.with_fields(**layouts[0]) if len(layouts) == 1 else table


def _with_metatrader_columns(table: FileTable) -> FileTable:
    """MetaTrader 4 writes no headings. Any other such file needs files.toml."""
    if table.fields or not len(table) or not _METATRADER_ROW.fullmatch(" ".join(table.row(0))):
        return table
    table.report.notes.append("no headings: read in MetaTrader's order")
    order = ("date", "time", *PRICES, "volume")
    return table.with_fields(**{field: column for column, field in enumerate(order)})


def _without_event_rows(table: FileTable) -> FileTable:
    """Drops the dividend and split rows of Yahoo's web page. The adjusted close shows them too."""
    if "adjusted" not in table:
        return table
    events = matches(table.cells("open"), r"^[\d.,:]+\s*(Dividend|Stock Splits?|Capital Gain)$")
    return table.take(np.flatnonzero(~events)) if events.any() else table


def _refuse_duplicate_columns(table: FileTable, keys: list[str]) -> None:
    for field, column in table.fields.items():
        twins = [other for other, key in enumerate(keys) if key and key == keys[column]]
        if field in table.settings.columns:
            continue
        if any(not table.columns[other].equals(table.columns[column]) for other in twins):
            raise InputError(
                f"{table.path} has {len(twins)} different columns for {field}. "
                "Remove or rename all but one."
            )


def _refuse_short_rows(table: FileTable) -> None:
    # A split or dividend column that was added by hand is filled in on few lines.
    needed = [
        field for field in table.fields if field not in ("split", "dividend", "previous_close")
    ]
    last = table.columns[max(table.fields[field] for field in needed)]
    if last.null_count:
        row = int(np.asarray(last.is_null()).argmax())
        raise InputError(
            f"{table.place(row)}: the row has fewer cells than the headings, as in a download "
            "that was cut short. Complete the row or remove it."
        )


def _with_names_as_symbols(table: FileTable, keys: list[str]) -> FileTable:
    """Takes a "Name" column for the symbols where it holds them, as in Kaggle's files."""
    if "symbol" in table or "name" not in keys:
        return table
    names = table.column(keys.index("name")).unique()
    is_symbols = len(names) > 1 or is_symbol(names[0].as_py())
    return table.with_fields(symbol=keys.index("name")) if is_symbols else table


def _with_one_date_column(table: FileTable) -> FileTable:
    fields, columns = dict(table.fields), list(table.columns)
    time = fields.pop("time", fields["date"])
    if time != fields["date"] and not matches(table.cells("date"), ":").any():
        clock = pc.replace_substring_regex(
            table.cells("time"), r"^(\d\d?)(\d\d)(\d\d)$", r"\1:\2:\3"
        )
        columns[fields["date"]] = pc.binary_join_element_wise(table.cells("date"), clock, " ")
    return replace(table, fields=fields, columns=tuple(columns))
