"""Renders blocks as terminal text. Control characters in them are dropped."""

from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from steward.render.blocks import (
    Block,
    CellWithNote,
    Chart,
    Emphasis,
    Facts,
    Heading,
    Notes,
    Paragraph,
    Table,
    TextLine,
    TitledList,
)
from steward.render.wording import plain

_STYLES = {
    Emphasis.NONE: None,
    Emphasis.STRONG: "bold",
    Emphasis.FAINT: "dim",
    Emphasis.GOOD: "green",
    Emphasis.BAD: "red",
}


def print_blocks(console: Console, blocks: Iterable[Block]) -> None:
    previous: Block | None = None
    for block in filter(_is_shown, blocks):
        if previous is not None and _has_blank_line_between(previous, block):
            console.print()
        _print_block(console, block)
        previous = block


def table(*headings: str, title: str | None = None) -> RichTable:
    """An empty table in the house style. A heading that starts with ">" is right-aligned."""
    grid = RichTable(
        title=title, title_justify="left", title_style="bold", box=None, pad_edge=False
    )
    for heading in headings:
        right = heading.startswith(">")
        name = heading.removeprefix(">")
        justify = "right" if right else "left"
        grid.add_column(name, justify=justify, header_style="dim", overflow="fold")  # type: ignore[arg-type]
    return grid


def _is_shown(block: Block) -> bool:
    match block:
        case Chart() | Heading(page_only=True) | Table(rows=[]) | Notes(lines=[]):
            return False
    return True


def _has_blank_line_between(previous: Block, block: Block) -> bool:
    match block:
        case TextLine() | Facts() | Notes(bullets=True):
            return False
    return not isinstance(previous, Heading)


def _print_block(console: Console, block: Block) -> None:
    match block:
        case Heading():
            console.print(plain(block), style="bold")
        case Paragraph(text, emphasis):
            console.print(plain(text), style=_STYLES[emphasis])
        case TextLine(text, emphasis, wrap):
            console.print(plain(text), style=_STYLES[emphasis], soft_wrap=not wrap)
        case Notes(lines, emphasis, bullets):
            for line in lines:
                console.print(plain(f"- {line}" if bullets else line), style=_STYLES[emphasis])
        case TitledList(title, lines):
            console.print(plain(title), style="bold")
            for line in lines:
                console.print(Padding(plain(line), (0, 0, 0, 2), expand=False))
        case Facts(rows):
            console.print(_filled(Table(("", ""), [(f"  {label}", text) for label, text in rows])))
        case Table():
            grid, unlimited = _filled(block), console.options.update_width(10_000)
            # Columns move closer together before a word is cut in two.
            if console.measure(grid, options=unlimited).minimum > console.width:
                grid.padding = 0, 1, 0, 0
            console.print(grid)


def _filled(block: Table) -> RichTable:
    grid = table(*block.headings)
    grid.show_header = any(block.headings)
    grid.columns[0].no_wrap = not block.wrap_first_column
    for row in block.rows:
        grid.add_row(*map(_cell, row))
    return grid


def _cell(value: object) -> Text:
    if isinstance(value, CellWithNote):
        return Text.assemble(plain(value.text), "\n", (plain(value.note), "dim"))
    return Text(plain(value))
