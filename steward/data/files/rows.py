"""One symbol's rows of a price file: put in order, checked and repaired."""

from dataclasses import dataclass, replace

import numpy as np

from steward.data.files.cells import RowFlags, RowNumbers
from steward.data.files.headings import PRICES, heading_key
from steward.data.files.table import FileTable
from steward.errors import InputError
from steward.market.bars import Floats, Moments

# Vendors' opens and closes come from auctions that their highs and lows sometimes leave out.
_RANGE_SLACK = 1.10
_ORDINARY_GAP = 1.25
_PRICE_RANGE = 1e-9, 1e15


@dataclass(frozen=True, slots=True, eq=False)
class PriceRows:
    table: FileTable
    rows: RowNumbers
    """Each row's index in the table."""
    times: Moments
    values: dict[str, Floats]
    notes: list[str]
    """What was done to them, for `steward data check`."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: RowNumbers | RowFlags) -> "PriceRows":
        values = {field: column[chosen] for field, column in self.values.items()}
        return replace(self, rows=self.rows[chosen], times=self.times[chosen], values=values)

    def note(self, affected: RowFlags, what: str) -> None:
        if count := int(affected.sum()):
            line = self.table.lines[self.rows[affected]].min()
            where = f"line {line}" if count == 1 else f"{count} rows, from line {line}"
            self.notes.append(f"{what} ({where})")

    def refuse(self, affected: RowFlags, field: str, cause: str, fix: str) -> None:
        if affected.any():
            raise self.table.fault(self.rows[affected.argmax()], field, cause, fix)


def tidied(rows: PriceRows) -> PriceRows:
    """Oldest first, one row for each time, and four positive prices that agree in each."""
    if len(rows) > 1 and (rows.times[1:] < rows.times[:-1]).any():
        newest_first = (rows.times[1:] <= rows.times[:-1]).all()
        rows.notes.append("newest first: reversed" if newest_first else "out of order: sorted")
    rows = rows.take(rows.times.argsort(kind="stable"))
    _read_negative_markers(rows)
    for field, column in rows.values.items():
        rows.refuse(column < 0, field, "is negative", "Correct it, or remove the row.")
        if field in (*PRICES, "adjusted", "split", "previous_close"):
            column[column == 0] = np.nan
            absurd = (column < _PRICE_RANGE[0]) | (column > _PRICE_RANGE[1])
            rows.refuse(absurd, field, "is out of all range", "Correct it, or remove the row.")
    rows = _without_repeats(_with_closes(rows))
    if len(rows):
        _fill_prices(rows)
        _swap_high_and_low(rows)
        _widen_ranges(rows)
    return rows


def _read_negative_markers(rows: PriceRows) -> None:
    if "volume" in rows.values:
        unknown = rows.values["volume"] == -1
        rows.values["volume"][unknown] = np.nan
        rows.note(unknown, "volume of -1: read as none")
    if heading_key(rows.table.heading("close")) == "prc":
        # CRSP negates a close that is the middle of bid and ask.
        rows.note(rows.values["close"] < 0, "negative PRC: read as the middle of bid and ask")
        np.abs(rows.values["close"], out=rows.values["close"])


def _with_closes(rows: PriceRows) -> PriceRows:
    empty = np.isnan(rows.values["close"])
    for event in ("split", "dividend"):
        if event in rows.values:
            happened = rows.values[event] > 0
            if event == "split":
                happened &= rows.values[event] != 1
            fix = "Fill in the prices, or move it to the next row that has them."
            rows.refuse(empty & happened, event, "is on a row with no close", fix)
    rows.note(empty, "no close: left out")
    return rows.take(~empty) if empty.any() else rows


def _without_repeats(rows: PriceRows) -> PriceRows:
    repeat = np.zeros(len(rows), bool)
    repeat[1:] = rows.times[1:] == rows.times[:-1]
    if not repeat.any():
        return rows
    for field, column in rows.values.items():
        clash = repeat & ~np.isclose(column, np.roll(column, 1), rtol=1e-6, equal_nan=True)
        if clash.any():
            at = int(clash.argmax())
            raise InputError(
                f"{rows.table.place(rows.rows[at])}: {rows.times[at]} is also on line "
                f"{rows.table.lines[rows.rows[at - 1]]}, with another {field}. Remove the wrong "
                "row or, if the file holds several symbols, add a column named symbol."
            )
    rows.note(repeat, "repeated: read once")
    return rows.take(~repeat)


def _fill_prices(rows: PriceRows) -> None:
    open_, high, low, close = (rows.values[field] for field in PRICES)
    for field in ("open", "high", "low"):
        if len(rows) > 5 and np.isnan(rows.values[field]).all():
            fix = "Export the file with open, high, low and close: stops are sized by the range."
            rows.refuse(np.isnan(rows.values[field]), field, "is missing in every row", fix)
    if (empty := np.isnan(open_)).any():
        # The previous close, unlike this one, gives away nothing of the day.
        before = np.append(close[0], close[:-1])
        guess = np.where(np.abs(np.log(before / close)) < np.log(_ORDINARY_GAP), before, close)
        open_[empty] = np.fmax(np.fmin(guess, high), low)[empty]
        rows.note(empty, "no open: took the previous close, within the day's range")
    for column, name, extreme in ((high, "high", np.maximum), (low, "low", np.minimum)):
        empty = np.isnan(column)
        column[empty] = extreme(open_, close)[empty]
        rows.note(empty, f"no {name}: took it from the open and close")


def _swap_high_and_low(rows: PriceRows) -> None:
    """Repairs a few rows. More of them mean that the headings are wrong."""
    open_, high, low, close = (rows.values[field] for field in PRICES)
    swapped = high * 1.001 < low
    if swapped.sum() <= min(max(3, len(rows) / 100), len(rows) / 4):
        swapped &= (high <= np.minimum(open_, close)) & (low >= np.maximum(open_, close))
        high[swapped], low[swapped] = low[swapped], high[swapped]
        rows.note(swapped, "high below the low: swapped them")


def _widen_ranges(rows: PriceRows) -> None:
    open_, high, low, close = (rows.values[field] for field in PRICES)
    fix = "Correct the row or remove it, and check that the headings match the columns."
    rows.refuse(high * 1.001 < low, "high", "is below the low", fix)
    for field in ("open", "close"):
        price = rows.values[field]
        far = (price > high * _RANGE_SLACK) | (price < low / _RANGE_SLACK)
        rows.refuse(far, field, "is far outside the row's low and high", fix)
    top, bottom = np.maximum(open_, close), np.minimum(open_, close)
    outside = (top > high * 1.0001) | (bottom < low / 1.0001)
    rows.note(outside, "open or close outside the range: widened it")
    np.maximum(high, top, out=high)
    np.minimum(low, bottom, out=low)
