"""One self-contained HTML page. All text is escaped, and the page may fetch nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from steward.errors import InputError


@dataclass(frozen=True, slots=True)
class Heading:
    text: str


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str


@dataclass(frozen=True, slots=True)
class Notes:
    """Caveats, set apart from the text."""

    lines: Sequence[str]


@dataclass(frozen=True, slots=True)
class Table:
    headings: Sequence[str]
    """One that starts with ">" is a right-aligned column, as in the terminal."""
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, slots=True)
class Chart:
    caption: str
    figure: go.Figure


Block = Heading | Paragraph | Notes | Table | Chart


def render(title: str, blocks: Sequence[Block]) -> str:
    environment = Environment(
        loader=PackageLoader("steward.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("document.html").render(
        title=title,
        blocks=[(type(block).__name__, block) for block in blocks],
        plotly_js=get_plotlyjs() if any(isinstance(block, Chart) for block in blocks) else None,
    )


def write(path: Path, title: str, blocks: Sequence[Block]) -> None:
    page = render(title, blocks)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Name a file in a folder you can write to."
        ) from None
