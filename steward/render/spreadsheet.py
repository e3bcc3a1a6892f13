"""The tables among some blocks, as rows for a spreadsheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from steward.render.blocks import Block, Heading, Table

_FIGURE = re.compile(r"([+-]?[0-9][0-9,]*(?:\.[0-9]+)?)(%?)")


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
    names = [heading.removeprefix(">") or "Name" for heading in table.headings]
    cells = ([*map(_value, table.headings, row), evidence] for row in table.rows)
    return [[*names, "Evidence"], *cells]


def _value(heading: str, cell: object) -> object:
    """A figure becomes a number, and a percentage a fraction. A name like 0700 stays text."""
    if heading.startswith(">") and (figure := _FIGURE.fullmatch(str(cell))):
        return Decimal(figure[1].replace(",", "")).scaleb(-2 if figure[2] else 0)
    return str(cell)
