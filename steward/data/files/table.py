"""The one reader of tables: CSV in any dialect, gzipped or not, and Parquet."""

import csv
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steward.data.files.arrays import Cells, Rows, as_cell, as_numpy, matches, taken, without_nulls
from steward.data.files.cells import batched, split_cells
from steward.data.files.decoding import MAX_BYTES, is_parquet, text_blocks, too_large
from steward.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 150_000_000
_HEADER_WITHIN_LINES = 100
_DELIMITERS = ",;\t|"
_TWO_LEVELS = re.compile(r"\('([^']*)', '([^']*)'\)")

Fields = Mapping[str, Sequence[str]]
"""Each field's possible headings, the preferred first, as `heading_key` spells them."""


class MissingColumns(InputError):
    """The file may be a sound table of something else."""

    def __init__(self, message: str, fields: Collection[str] = ()) -> None:
        super().__init__(message)
        self.fields = frozenset(fields)


@dataclass(frozen=True, slots=True, eq=False)
class FileTable:
    """Text cells under headings. Each row remembers its line, for messages."""

    path: Path
    headings: tuple[str, ...]
    columns: tuple[Cells, ...]
    lines: Rows
    fields: Mapping[str, int]
    """The column of each field that was found."""
    delimiter: str = ""
    """Empty for Parquet."""
    above: tuple[str, ...] = ()
    """The row just above the headings."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, field: str) -> bool:
        return field in self.fields

    def heading(self, field: str) -> str:
        return self.headings[self.fields[field]]

    def cells(self, field: str) -> Cells:
        return without_nulls(self.columns[self.fields[field]])

    def texts(self, field: str) -> list[str]:
        """A field's cells; all empty where the table lacks it."""
        if field not in self:
            return [""] * len(self)
        return [unicodedata.normalize("NFC", text) for text in self.cells(field).to_pylist()]

    def distinct(self, field: str) -> tuple[list[str], Rows]:
        """A field's distinct texts in order of appearance, and which of them each row holds."""
        coded = self.cells(field).dictionary_encode()
        return coded.dictionary.to_pylist(), as_numpy(coded.indices)

    def row(self, row: int) -> list[str]:
        return [column[row].as_py() or "" for column in self.columns]

    def take(self, rows: Rows) -> "FileTable":
        columns = tuple(taken(column, rows) for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[rows])

    def place(self, row: int) -> str:
        return f"{self.path}, {'line' if self.delimiter else 'row'} {self.lines[row]}"

    def fault(self, row: int, field: str, cause: str, fix: str) -> InputError:
        """The error for one cell: "FILE, line 3: close 'x' <cause>. <fix>"."""
        text = self.cells(field)[int(row)].as_py()[:60]
        name = self.heading(field)[:40] or field
        return InputError(f"{self.place(row)}: {name} {text!r} {cause}. {fix}")

    def require(self, *fields: str) -> None:
        if missing := [field for field in fields if field not in self]:
            found = ", ".join(repr(heading[:30]) for heading in self.headings[:12])
            raise MissingColumns(
                f"{self.path} has no column for {', '.join(missing)}; its headings are {found}. "
                f"It needs {', '.join(fields)}: name or add those columns, or leave the file out.",
                missing,
            )


def read_table(path: Path, fields: Fields) -> FileTable:
    """Read the table whose headings are the line that names the most of `fields`."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large(path)
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give a CSV or Parquet file.")
        table = _read_parquet(path) if is_parquet(path) else _read_text(path, fields)
    except OSError as error:
        cause = error.strerror or "it is damaged"
        raise InputError(f"Cannot read {path}: {cause}. Check the path and the file.") from None
    return replace(table, fields=find_fields(table.headings, fields))


def find_fields(headings: Sequence[str], fields: Fields) -> dict[str, int]:
    keys = [heading_key(heading) for heading in headings]
    found = {}
    for field, spellings in fields.items():
        if columns := [keys.index(key) for key in spellings if key in keys]:
            found[field] = columns[0]
    return found


@lru_cache(maxsize=1024)
def heading_key(heading: str) -> str:
    """Lower-case letters and digits, without a unit or a number: "4. Close (USD)" is "close"."""
    text = unicodedata.normalize("NFKC", heading[:100]).casefold().replace("%", "percent")
    return re.sub(r"^\d+\. |[(\[](?![^)\]]*(adj|utc|percent))[^)\]]*[)\]]|[\W_]", "", text)


def _read_text(path: Path, fields: Fields) -> FileTable:
    blocks = text_blocks(path)
    first = next(blocks, "")
    if not first.strip():
        raise MissingColumns(f"{path} is empty. Export it again, or remove it.", fields)
    start = first.split("\n", _HEADER_WITHIN_LINES)[:-1]
    at, delimiter = _find_header(start, fields)
    headings = _split(start[at], delimiter)
    if not find_fields(headings, fields):
        raise MissingColumns(
            f"{path} has no line of headings that Steward knows; it begins "
            f"{first.lstrip()[:50]!r}. If that is an error page, download it again. If not, name "
            "the columns in English on the first line.",
            fields,
        )
    width = len(headings)
    _check_size(path, 0, width)
    chunks: list[list[Cells]] = [[] for _ in headings]
    numbers, count = [], 0
    body = chain([first.split("\n", at + 1)[-1]], blocks)
    for cells, lines in batched(split_cells(path, body, delimiter, width, first_line=at + 2)):
        count += len(lines)
        _check_size(path, count, width)
        numbers.append(lines)
        for column, parts in enumerate(chunks):
            parts.append(taken(cells, np.arange(column, len(cells), width)))
    # One column at a time, so that the table is never held twice.
    columns = tuple(pa.concat_arrays(chunks.pop(0)) for _ in headings)
    above = _split(start[at - 1], delimiter) if at else ()
    return _without_filler(
        FileTable(path, headings, columns, np.concatenate(numbers), {}, delimiter, above)
    )


def _split(line: str, delimiter: str) -> tuple[str, ...]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = []
    return tuple(cell.strip().strip("\ufeff") for cell in cells) or ("",)


def _find_header(lines: Sequence[str], fields: Fields) -> tuple[int, str]:
    known = {key for spellings in fields.values() for key in spellings}
    best, found = (-1, 0), (0, ",")
    for at, line in enumerate(lines):
        if not line.strip() or (best[0] > 1 and line[0].isdigit()):
            continue
        for delimiter in [mark for mark in _DELIMITERS if mark in line] or [","]:
            cells = _split(line, delimiter)
            named = len(known.intersection(map(heading_key, cells)))
            score = named, len(cells) if named else 0
            if score > best:
                best, found = score, (at, delimiter)
    return found


def _without_filler(table: FileTable) -> FileTable:
    """Drop empty rows, comments, code fences and the headings where they are repeated."""
    filled, repeated = np.zeros(len(table), bool), np.ones(len(table), bool)
    for heading, column in zip(table.headings, table.columns, strict=True):
        if not filled.all() or repeated.any():
            cells = without_nulls(column)
            filled |= as_numpy(pc.binary_length(cells)) > 0
            repeated &= as_numpy(pc.equal(cells, as_cell(heading)))
    keep = filled & ~repeated & ~matches(without_nulls(table.columns[0]), "^(```|# |#$)")
    return table if keep.all() else table.take(np.flatnonzero(keep))


def _read_parquet(path: Path) -> FileTable:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            shape = file.metadata
            _check_size(path, shape.num_rows, shape.num_columns)
            groups = map(shape.row_group, range(shape.num_row_groups))
            if sum(group.total_byte_size for group in groups) > MAX_BYTES:
                raise too_large(path)
            stored = file.read()
        flat = [n for n, kind in enumerate(stored.schema.types) if not pa.types.is_nested(kind)]
        names = [re.sub(r"^__index_level_\d+__$", "", stored.column_names[n]) for n in flat]
        columns = tuple(
            without_nulls(pc.utf8_trim_whitespace(stored[n].cast(pa.string()).combine_chunks()))
            for n in flat
        )
    except (pa.ArrowException, UnicodeError):
        raise InputError(f"{path} is not readable Parquet. Export it again.") from None
    # pandas stores two levels of headings as the text of a tuple.
    levels = [pair.groups() if (pair := _TWO_LEVELS.fullmatch(n)) else (n, "") for n in names]
    if any(heading_key(lower) == "close" for _, lower in levels):
        levels = [(lower, upper) if lower else (upper, "") for upper, lower in levels]
    headings, above = tuple(level[0] for level in levels), tuple(level[1] for level in levels)
    return FileTable(path, headings, columns, np.arange(1, len(stored) + 1), {}, "", above)


def _check_size(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{path} has more than {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or "
            f"{MAX_CELLS:,} cells. Split it into several files."
        )
