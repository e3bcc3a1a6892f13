"""Parses numbers such as 1,234.5 and 1.234,5 and $165.63 and 39.48M."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steward.data.files.cells import Cells, matches
from steward.data.files.table import FileTable
from steward.market.bars import Floats

_MISSING = r"(?i)^(|[.\-\x{2013}\x{2014}]|--|null|none|nan|na|n/a|nd|<na>|#n/a)$"
_DECORATION = r"^(US|HK|CN|[CAR])?\p{Sc}|\p{Sc}$|^(USD|EUR|GBP|HKD|CNY)|(USD|EUR|GBP|HKD|CNY)$"
_SPACING = r"[\s\p{Zs}'\x{2019}]"
_SUFFIXES = {"[Kk]": "e3", "M": "e6", "B": "e9", "%": "e-2"}


def _spelling(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}})"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d{{1,3}})?$"


_WITH_POINT, _WITH_COMMA = _spelling(".", ","), _spelling(",", ".")


def read_numbers(table: FileTable, *fields: str, counts: bool = False) -> dict[str, Floats]:
    """The numbers of those `fields` that the table has; NaN where a cell says there is none.

    The fields are read together because one cell such as 12,5 settles what 1,234 means in all.
    Failing that, it is a whole number if the fields are `counts`, and is refused if not.
    """
    cells = {field: table.cells(field) for field in fields if field in table}
    if table.delimiter != ";" and (plain := _plain(cells)) is not None:
        return plain
    cells = {field: _undecorated(column) for field, column in cells.items()}
    comma = _has_decimal_comma(table, cells, counts)
    numbers = {}
    for field, column in cells.items():
        digits = pc.replace_substring(column, "." if comma else ",", "")
        digits = pc.replace_substring_regex(pc.replace_substring(digits, ",", "."), "^$", "nan")
        numbers[field] = np.asarray(digits.cast(pa.float64()))
        if (huge := np.isinf(numbers[field])).any():
            raise table.fault(int(huge.argmax()), field, "is too large", "Correct it.")
    return numbers


def _plain(cells: dict[str, Cells]) -> dict[str, Floats] | None:
    """The fast path, for numbers as programs write them."""
    try:
        numbers = {field: np.asarray(column.cast(pa.float64())) for field, column in cells.items()}
    except pa.ArrowInvalid:
        return None
    return None if any(np.isinf(column).any() for column in numbers.values()) else numbers


def _undecorated(cells: Cells) -> Cells:
    """Only signs, digits, marks and exponents are left of a number, and nothing of a blank."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
    cells = pc.replace_substring_regex(cells, f"{_SPACING}|{_DECORATION}", "")
    cells = pc.replace_substring_regex(cells, _MISSING, "")
    cells = pc.replace_substring_regex(cells, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")
    if matches(cells, "[KkMB%]$").any():
        for suffix, exponent in _SUFFIXES.items():
            cells = pc.replace_substring_regex(cells, rf"(\d){suffix}$", rf"\1{exponent}")
    return cells


def _has_decimal_comma(table: FileTable, cells: dict[str, Cells], counts: bool) -> bool:
    points: list[tuple[int, int, str]] = []  # How many cells say so, and the first of them.
    commas: list[tuple[int, int, str]] = []
    for field, column in cells.items():
        point, comma = matches(column, _WITH_POINT), matches(column, _WITH_COMMA)
        if (bad := ~point & ~comma & matches(column, ".")).any():
            fix = "Write a plain number such as 1234.5, or leave the cell empty."
            raise table.fault(int(bad.argmax()), field, "is not a number", fix)
        for found_in, only in ((points, point & ~comma), (commas, comma & ~point)):
            if only.any():
                found_in.append((int(only.sum()), int(only.argmax()), field))
    if points and commas:
        _, row, field = min(points, commas, key=lambda found: sum(n for n, _, _ in found))[0]
        cause = "has another decimal mark than the rest of the file"
        raise table.fault(row, field, cause, "Use one decimal mark throughout.")
    if not points and not commas:
        if counts:
            return any(matches(column, r"\.").any() for column in cells.values())
        _refuse_ambiguous(table, cells)
    return bool(commas)


def _refuse_ambiguous(table: FileTable, cells: dict[str, Cells]) -> None:
    # Semicolons are the sign of a country where the point may separate thousands.
    marks = "[.,]" if table.delimiter == ";" else ","
    for field, column in cells.items():
        if (marked := matches(column, marks)).any():
            fix = "Save the numbers without thousands separators, or with four decimals."
            raise table.fault(int(marked.argmax()), field, "may be thousands or decimals", fix)
