"""From lines of delimited text to cells."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steward.data.files.arrays import Cells, Rows, as_cells, as_numpy
from steward.errors import InputError

_CHUNK_CELLS = 200_000
_BATCH_ROWS = 250
_PADDING = " \t\n\xa0\ufeff\u200b\x1a"

Chunk = tuple[Cells, Rows]
"""The cells of some rows, one row after another, and the line on which each row starts."""


def split_cells(
    path: Path, blocks: Iterator[str], delimiter: str, width: int, first_line: int
) -> Iterator[Chunk]:
    """Every row gets `width` trimmed cells, the last of them null if its line ends early."""
    # Arrow splits plain lines several times faster. From the first quote or odd line, csv does.
    for block in blocks:
        lines = pc.split_pattern(as_cells([block[:-1]]), "\n").flatten()
        rows = pc.split_pattern(lines, delimiter)
        if '"' in block or (as_numpy(pc.list_value_length(rows)) != width).any():
            yield from _parsed(path, chain([block], blocks), delimiter, width, first_line)
            return
        yield pc.utf8_trim(rows.flatten(), _PADDING), first_line + np.arange(len(rows))
        first_line += len(rows)


def batched(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Chunks of enough rows that cutting a very wide table into columns stays cheap."""
    while pending := list(_enough_rows(chunks)):
        cells, lines = zip(*pending, strict=True)
        yield pa.concat_arrays(cells), np.concatenate(lines)


def _enough_rows(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    rows = 0
    for chunk in chunks:
        yield chunk
        if (rows := rows + len(chunk[1])) >= _BATCH_ROWS:
            return


def _parsed(
    path: Path, blocks: Iterator[str], delimiter: str, width: int, first_line: int
) -> Iterator[Chunk]:
    # An unclosed quote would swallow the rest of the file in silence; the added line shows it.
    lines = chain(chain.from_iterable(map(io.StringIO, blocks)), ["\0"])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows: list[Sequence[str | None]] = []
    numbers: list[int] = []
    line, row, size = first_line, [""], _CHUNK_CELLS // width + 1
    try:
        for row in reader:
            if len(rows) == size:
                yield _chunk(rows, numbers)
                rows, numbers = [], []
            rows.append(row if len(row) == width else _fitted(path, line, row, width))
            numbers.append(line)
            line = first_line + reader.line_num
    except csv.Error:
        row = []
        numbers.append(line)
    if row != ["\0"]:
        raise InputError(
            f"{path}, line {numbers[-1]}: a quotation mark is never closed, or a cell has over "
            f"{csv.field_size_limit():,} characters. Close the quote or shorten the cell."
        )
    yield _chunk(rows[:-1], numbers[:-1])


def _chunk(rows: list[Sequence[str | None]], numbers: list[int]) -> Chunk:
    cells = as_cells(list(chain.from_iterable(rows)))
    return pc.utf8_trim(cells, _PADDING), np.array(numbers, np.int64)


def _fitted(path: Path, line: int, row: list[str], width: int) -> list[str | None]:
    if any(cell.strip() for cell in row[width:]) and not row[0].startswith("# "):
        raise InputError(
            f"{path}, line {line}: {len(row)} cells under {width} headings. Put quotes around "
            "any cell that holds the separator, or add the missing heading."
        )
    return [*row[:width], *[None] * (width - len(row))]
