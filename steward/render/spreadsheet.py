"""The tables among some blocks, as rows for a spreadsheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

from steward.render.blocks import Block, Heading, Table

_FIGURE = re.compile(r"([+-]?[0-9][0-9,]*(?:\.[0-9]+)?)(%?)")
_INTERVAL = "% interval"


@dataclass(frozen=True, slots=True)
class SheetTable:
    place: int
    """Among the blocks."""
    rows: list[list[object]]
    """The headings first. Each row ends with its kind of evidence, which a file would lose."""


def named_tables(blocks: Sequence[Block]) -> dict[str, SheetTable]:
    """Each by the heading above it, as in "return-and-risk" and then "return-and-risk-2"."""
    tables, seen, heading = {}, Counter[str](), Heading("table")
    for place, block in enumerate(blocks):
        if isinstance(block, Heading):
            heading = block
        elif isinstance(block, Table):
            name = "-".join(re.findall(r"[a-z0-9]+", re.sub("[&']", "", heading.text.lower())))
            seen[name] += 1
            name += f"-{seen[name]}" if seen[name] > 1 else ""
            tables[name] = SheetTable(place, _rows(block, heading.evidence))
    return tables


def _rows(table: Table, evidence: str) -> list[list[object]]:
    names = [name for heading in table.headings for name in _column_names(heading)]
    rows: list[list[object]] = [[*names, "Evidence"]]
    for row in table.rows:
        cells = chain.from_iterable(map(_values, table.headings, map(str, row)))
        rows.append([*cells, evidence])
    return rows


def _column_names(heading: str) -> list[str]:
    name = heading.removeprefix(">") or "Name"
    return [f"{name}, low", f"{name}, high"] if heading.endswith(_INTERVAL) else [name]


def _values(heading: str, text: str) -> list[object]:
    """An interval becomes its two ends. A name like 0700 stays text."""
    if heading.endswith(_INTERVAL):
        low, _, high = text.partition(" to ")
        return [_number(low), _number(high)]
    return [_number(text) if heading.startswith(">") else text]


def _number(text: str) -> Decimal | str:
    """A figure becomes a number, and a percentage a fraction. Words stay as they are."""
    if figure := _FIGURE.fullmatch(text):
        return Decimal(figure[1].replace(",", "")).scaleb(-2 if figure[2] else 0)
    return text
