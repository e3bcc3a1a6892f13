"""Splits the rows of delimited text into columns of cells."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from steward.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 150_000_000
_BLOCK_BYTES = 16 << 20
_PADDING = " \t\n\xa0\ufeff\u200b\x1a"

Cells = Any
"""A pyarrow array of trimmed strings. Null is a cell that its line ended before."""
RowNumbers = NDArray[np.int64]
RowFlags = NDArray[np.bool_]


def matches(cells: Cells, pattern: str) -> RowFlags:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def check_shape(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{path} has more than {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or "
            f"{MAX_CELLS:,} cells. Split it into several files."
        )


def split_row(text: str, delimiter: str) -> tuple[str, ...]:
    """One row of unknown width: a line of headings, or a row that is too short or too long."""
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = []
    return tuple(cell.strip(_PADDING) for cell in cells) or ("",)


def split_cells(
    path: Path, blocks: Iterable[str], delimiter: str, width: int, first_line: int
) -> tuple[tuple[Cells, ...], RowNumbers]:
    """`width` columns, and the line on which each row starts."""
    text, line_count, has_quotes = pa.BufferOutputStream(), 0, False
    for block in blocks:
        check_shape(path, line_count := line_count + block.count("\n"), width)
        has_quotes |= '"' in block
        text.write(block.encode())
    # An unclosed quote would swallow the rest of the file in silence, and this last row with it.
    text.write(b"end" + delimiter.encode() * width + b"\n")
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(width)))
    try:
        columns = read_csv(
            text.getvalue(),
            ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
            ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        raise _unclosed_quote(str(path)) from None
    del text
    is_even = np.ones(len(columns[0]) + len(uneven), bool)
    is_even[list(uneven)] = False
    heights = np.ones(len(is_even), np.int64)
    if has_quotes:
        heights[is_even] += sum(np.asarray(pc.count_substring(each, "\n")) for each in columns)
        heights[~is_even] += np.array([row.count("\n") for row in uneven.values()], np.int64)
    lines = first_line + heights.cumsum() - heights
    if uneven.pop(len(lines) - 1, "") != "end" + delimiter * width:
        raise _unclosed_quote(f"{path}, line {lines[-1]}")
    if uneven:
        rows = [_padded(path, lines[at], row, delimiter, width) for at, row in uneven.items()]
        order = np.argsort(~is_even[:-1], kind="stable").argsort()
        columns = [
            pa.chunked_array([*column.chunks, pa.array(more, pa.string())]).take(order)
            for column, more in zip(columns, zip(*rows, strict=True), strict=True)
        ]
    # One column at a time, so that the table is never held twice.
    return tuple(_trimmed(columns.pop(0), has_quotes) for _ in names), lines[:-1]


def _trimmed(column: Any, has_quotes: bool) -> Cells:
    if has_quotes:  # read_csv does not see a quote that follows a space.
        column = pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1")
    return pc.utf8_trim(column, _PADDING).combine_chunks()


def _padded(path: Path, line: int, text: str, delimiter: str, width: int) -> list[str | None]:
    row = split_row(text, delimiter)
    if any(row[width:]) and not row[0].startswith("# "):
        raise InputError(
            f"{path}, line {line}: {len(row)} cells under {width} headings. Put quotes around "
            "any cell that holds the separator, or add the missing heading."
        )
    return [*row[:width], *[None] * (width - len(row))]


def _unclosed_quote(place: str) -> InputError:
    return InputError(f"{place}: a quotation mark is never closed. Close it or remove it.")
