"""The blocks of a report, and one self-contained page of them that may fetch nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from steward.errors import InputError

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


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
    figure: "Figure"


Block = Heading | Paragraph | Notes | Table | Chart


def render(title: str, blocks: Sequence[Block]) -> str:
    # The terminal prints the same blocks, and need not wait for these.
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from plotly.offline import get_plotlyjs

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
