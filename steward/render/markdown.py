"""Renders blocks as Markdown. Their text stays text: it makes no link, image, tag or cell."""

import re
from collections.abc import Iterable, Sequence

from steward.render.blocks import Block, Paragraph, Table, TextLine, TitledList

_MARKUP = re.compile(r"[\\`*_\[\]<>|#~&$@]|:(?=//)|(?<=www)\.")


def to_markdown(title: str, blocks: Sequence[Block]) -> str:
    """Supports paragraphs, tables and titled lists."""
    return "\n\n".join([f"# {_escaped(title)}", *map(_block, blocks)]) + "\n"


def _block(block: Block) -> str:
    match block:
        case Paragraph(text) | TextLine(text):
            return _escaped(text)
        case TitledList(title, lines):
            return "\n".join([f"## {_escaped(title)}", "", *(f"- {_escaped(x)}" for x in lines)])
        case Table(headings, rows):
            names = _row(_escaped(heading.removeprefix(">")) for heading in headings)
            alignments = _row("--:" if heading.startswith(">") else "---" for heading in headings)
            return "\n".join([names, alignments, *(_row(map(_escaped, row)) for row in rows)])
    raise TypeError(f"Markdown has no {type(block).__name__} block.")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: object) -> str:
    line = "".join(filter(str.isprintable, " ".join(str(text).split())))
    return _MARKUP.sub(lambda found: "\\" + found[0], line)
