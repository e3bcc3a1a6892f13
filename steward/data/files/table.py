"""The one reader of tables: CSV in any dialect, gzipped or not, Parquet and .xlsx."""

import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steward.data.files.cells import Cells, RowNumbers, check_shape, matches, split_cells, split_row
from steward.data.files.file_settings import FileSettings, lines_to_paste, settings_of
from steward.data.files.headings import Fields, find_fields, find_header, heading_key
from steward.data.files.read_log import FileReport, ReadLog
from steward.data.files.saved_text import detect_encoding
from steward.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_LINE_CHARS = 1_000_000
MAX_WORKBOOK_BYTES = 200_000_000
_HEADER_WITHIN_LINES = 100
_BLOCK_CHARS = 1 << 20
_TWO_LEVELS = re.compile(r"\('([^']*)', '([^']*)'\)")
_LAST_WORD = re.compile(r"[_. ]|(?<=[a-z])(?=[A-Z])")


class MissingColumns(InputError):
    """The file lacks needed columns. It may be a table of something else."""

    def __init__(self, message: str, fields: Collection[str]) -> None:
        super().__init__(message)
        self.fields = frozenset(fields)


@dataclass(frozen=True, slots=True, eq=False)
class FileTable:
    """Text cells under headings. Each row remembers its line, for messages."""

    path: Path
    headings: tuple[str, ...]
    columns: tuple[Cells, ...]
    lines: RowNumbers
    fields: Mapping[str, int]
    """The column of each field that was found."""
    settings: FileSettings
    report: FileReport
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
        self.report.taken[self.label(self.fields[field])] = field
        return self.column(self.fields[field])

    def column(self, column: int) -> Cells:
        """Unlike `cells`, does not record the column as used."""
        cells = self.columns[column]
        return cells.fill_null("") if cells.null_count else cells

    def label(self, column: int) -> str:
        return self.headings[column] or f"column {column + 1}"

    def free_columns(self) -> list[int]:
        """The columns that are no field's."""
        return sorted(set(range(len(self.columns))) - set(self.fields.values()))

    def with_fields(self, **columns: int) -> "FileTable":
        return replace(self, fields={**self.fields, **columns})

    def with_prefixed(self, fields: Fields) -> "FileTable":
        """Finds a missing field in the one heading that ends with its name, like Article_title."""
        table = self
        for field, spellings in fields.items():
            found = [
                column
                for column in table.free_columns()
                if heading_key(_LAST_WORD.split(self.headings[column])[-1]) in spellings
            ]
            if field not in table and len(found) == 1:
                table = table.with_fields(**{field: found[0]})
        return table

    def texts(self, field: str) -> list[str]:
        """A field's cells; all empty where the table lacks it."""
        if field not in self:
            return [""] * len(self)
        return [unicodedata.normalize("NFC", text) for text in self.cells(field).to_pylist()]

    def distinct(self, field: str) -> tuple[list[str], RowNumbers]:
        """A field's distinct texts in order of appearance, and which of them each row holds."""
        coded = self.cells(field).dictionary_encode()
        return coded.dictionary.to_pylist(), np.asarray(coded.indices)

    def row(self, row: int) -> list[str]:
        return [column[row].as_py() or "" for column in self.columns]

    def take(self, rows: RowNumbers) -> "FileTable":
        columns = tuple(column.take(rows) for column in self.columns)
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
            free = (self.headings[column] or column + 1 for column in self.free_columns())
            guesses = {field: next(free, "its heading") for field in missing}
            raise MissingColumns(
                f"{self.path} has no column for {', '.join(missing)}; "
                + (f"its headings are {found}. " if any(self.headings) else "it has no headings. ")
                + f"It needs {', '.join(fields)}. Add what is missing or, to say which column is "
                f"which, {lines_to_paste(self.path, columns=self.settings.columns | guesses)}",
                missing,
            )


def read_table(path: Path, fields: Fields, log: ReadLog | None = None) -> FileTable:
    """Reads a table and finds the columns of `fields`, by their headings or from files.toml.

    `log` gets the file's report, which lists the columns whose cells no reader has taken.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path)
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give a CSV, Parquet or .xlsx file.")
        table = _read_format(path, fields, settings_of(path))
    except OSError as error:
        cause = error.strerror or "it is damaged"
        raise InputError(f"Cannot read {path}: {cause}. Check the path and the file.") from None
    except UnicodeError:
        raise InputError(f"{path} is damaged, or not in the encoding given for it.") from None
    table.report.wanted = tuple(fields)
    table.report.headings = [
        table.label(at)
        for at, cells in enumerate(table.columns)
        if pc.max(pc.binary_length(cells)).as_py()
    ]
    if log is not None:
        log[path] = table.report
    stated = _stated_columns(table, fields)
    found = find_fields(table.headings, fields)
    free = {field: column for field, column in found.items() if column not in stated.values()}
    return table.with_fields(**free | stated)


def _stated_columns(table: FileTable, fields: Fields) -> dict[str, int]:
    columns = {}
    for field, name in table.settings.columns.items():
        at = name - 1 if isinstance(name, int) else None
        if at is None and name in table.headings:
            at = table.headings.index(str(name))
        elif at is None:
            at = find_fields(table.headings, {field: [heading_key(str(name))]}).get(field)
        if field not in fields:
            cause = f"{field[:30]!r}, which is none of {', '.join(fields)}"
        elif at is None or at >= len(table.columns):
            cause = f"{field} as {name!r}, and the file has no such column"
        else:
            columns[field] = at
            continue
        raise InputError(f"{table.path}: files.toml names a column for {cause}. Correct it.")
    return columns


def _read_format(path: Path, fields: Fields, settings: FileSettings) -> FileTable:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _read_parquet(path, settings)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _read_workbook(path, fields, settings)
    text = _open_text(path, magic.startswith(b"\x1f\x8b"), settings.encoding)
    return _read_text(path, text, fields, settings, FileReport(text.encoding))


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than {MAX_BYTES // 10**9} GB. Split it into several files."
    )


def _open_text(path: Path, gzipped: bool, encoding: str | None) -> io.TextIOWrapper:
    """The file's text, with LF line ends."""
    try:
        with gzip.open(path) if gzipped else path.open("rb") as file:
            # Seeking measures a gzipped file without holding it in memory.
            if file.seek(MAX_BYTES) and file.read(1):
                raise _too_large(path)
            file.seek(0)
            data = file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Download it again.") from None
    return io.TextIOWrapper(io.BytesIO(data), encoding or detect_encoding(data), "replace")


def _read_text(
    path: Path, text: TextIO, fields: Fields, settings: FileSettings, report: FileReport
) -> FileTable:
    blocks = _whole_lines(path, text)
    first = next(blocks, "")
    if not first.strip():
        raise MissingColumns(f"{path} is empty. Export it again, or remove it.", fields)
    start = first.split("\n", _HEADER_WITHIN_LINES)[:-1]
    stated = (heading_key(name) for name in settings.columns.values() if isinstance(name, str))
    if not (header := find_header(start, {*chain(*fields.values()), *stated})):
        guesses: dict[str, str | int] = dict.fromkeys(list(fields)[:1], "its heading")
        raise MissingColumns(
            f"{path} has no line of headings that Steward knows; read as {report.encoding}, it "
            f"begins {first.lstrip()[:50]!r}. If that is an error page, download it again. If "
            f"not, {lines_to_paste(path, columns=guesses, encoding=report.encoding)}",
            fields,
        )
    at, delimiter, headings = header
    body = chain([first.split("\n", at)[-1]], blocks)
    columns, lines = split_cells(path, body, delimiter, len(headings), first_line=at + 1)
    above = split_row(start[at - 2], delimiter) if at > 1 else ()
    return _without_filler(
        FileTable(path, headings, columns, lines, {}, settings, report, delimiter, above)
    )


def _whole_lines(path: Path, text: TextIO) -> Iterator[str]:
    with text:
        while block := text.read(_BLOCK_CHARS):
            if len(rest := text.readline(MAX_LINE_CHARS)) == MAX_LINE_CHARS:
                raise InputError(
                    f"{path} has a line of over {MAX_LINE_CHARS:,} characters. "
                    "Save it as CSV, with one row on each line."
                )
            yield (block + rest).removesuffix("\n") + "\n"


def _without_filler(table: FileTable) -> FileTable:
    """Drop empty rows, comments, code fences and the headings where they are repeated."""
    filled, repeated = np.zeros(len(table), bool), np.ones(len(table), bool)
    for at, heading in enumerate(table.headings):
        if not filled.all() or repeated.any():
            filled |= np.asarray(pc.binary_length(table.column(at))) > 0
            repeated &= np.asarray(pc.equal(table.column(at), heading))
    keep = filled & ~repeated & ~matches(table.column(0), "^(```|# |#$)")
    return table if keep.all() else table.take(np.flatnonzero(keep))


def _read_workbook(path: Path, fields: Fields, settings: FileSettings) -> FileTable:
    """The sheet with the most cells, read as its CSV would be."""
    import pandas as pd
    from python_calamine import CalamineError

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{path} is too large a workbook. Save the sheet as CSV.")
        with path.open("rb") as file:
            sheets = pd.read_excel(
                file, None, header=None, dtype=str, na_filter=False, engine="calamine"
            )
        name = max(sheets, key=lambda name: sheets[name].size)
    except (zipfile.BadZipFile, CalamineError, ValueError, OverflowError):
        raise InputError(
            f"{path} is a workbook or a zip archive that cannot be read. Save the sheet as .xlsx "
            "or CSV, or unpack the archive."
        ) from None
    report = FileReport("workbook")
    if others := [repr(other) for other in sheets if other != name and sheets[other].size]:
        report.cautions["not_read"] = (
            f"only the largest sheet, {name!r}, was read, and not {', '.join(others[:10])}. "
            "Give each table a file of its own."
        )
    text = io.StringIO(sheets[name].to_csv(header=False, index=False), newline=None)
    return _read_text(path, text, fields, settings, report)


def _read_parquet(path: Path, settings: FileSettings) -> FileTable:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            shape = file.metadata
            check_shape(path, shape.num_rows, shape.num_columns)
            groups = map(shape.row_group, range(shape.num_row_groups))
            if sum(group.total_byte_size for group in groups) > MAX_BYTES:
                raise _too_large(path)
            stored = file.read()
        flat = [n for n, kind in enumerate(stored.schema.types) if not pa.types.is_nested(kind)]
        names = [re.sub(r"^__index_level_\d+__$", "", stored.column_names[n]) for n in flat]
        columns = tuple(
            pc.utf8_trim_whitespace(stored[n].cast(pa.string()).combine_chunks()).fill_null("")
            for n in flat
        )
    except MemoryError:
        raise
    except (pa.ArrowException, UnicodeError):
        raise InputError(f"{path} is not readable Parquet. Export it again.") from None
    # pandas stores two levels of headings as the text of a tuple.
    levels = [pair.groups() if (pair := _TWO_LEVELS.fullmatch(n)) else (n, "") for n in names]
    if any(heading_key(lower) == "close" for _, lower in levels):
        levels = [(lower, upper) if lower else (upper, "") for upper, lower in levels]
    headings, above = tuple(level[0] for level in levels), tuple(level[1] for level in levels)
    rows = np.arange(1, len(stored) + 1)
    return FileTable(path, headings, columns, rows, {}, settings, FileReport("Parquet"), "", above)
