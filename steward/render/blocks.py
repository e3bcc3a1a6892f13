"""The blocks that describe a result. They hold plain text: each renderer escapes it."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Emphasis(Enum):
    """How a terminal styles the text. Pages leave that to their style sheet."""

    NONE = auto()
    STRONG = auto()
    FAINT = auto()
    GOOD = auto()
    BAD = auto()


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    evidence: str = ""
    """The kind of evidence that the figures below it are."""
    page_only: bool = False

    def __str__(self) -> str:
        return f"{self.text} ({self.evidence})" if self.evidence else self.text


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    emphasis: Emphasis = Emphasis.NONE


@dataclass(frozen=True, slots=True)
class TextLine:
    """A paragraph that a terminal prints directly under the block before it."""

    text: str
    emphasis: Emphasis = Emphasis.NONE
    wrap: bool = True
    """False for text that will be copied, such as a hash."""


@dataclass(frozen=True, slots=True)
class Notes:
    """Caveats, set apart from the text."""

    lines: Sequence[str]
    emphasis: Emphasis = Emphasis.NONE
    bullets: bool = False


@dataclass(frozen=True, slots=True)
class TitledList:
    title: str
    lines: Sequence[str]


@dataclass(frozen=True, slots=True)
class Facts:
    """Labels and their values."""

    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class CellWithNote:
    text: str
    note: str

    def __str__(self) -> str:
        return f"{self.text}\n{self.note}"


@dataclass(frozen=True, slots=True)
class Table:
    """Cells are formatted text for readers, or raw values for DataFrames, CSV and JSON."""

    headings: Sequence[str]
    """One that starts with ">" is a right-aligned column."""
    rows: Sequence[Sequence[object]]
    wrap_first_column: bool = True

    @classmethod
    def from_dataclasses(cls, kind: type[Any], items: Iterable[Any]) -> Self:
        """Makes a column of each field."""
        return cls([field.name for field in fields(kind)], [astuple(item) for item in items])

    def records(self) -> list[dict[str, object]]:
        return [dict(zip(self.headings, row, strict=True)) for row in self.rows]


@dataclass(frozen=True, slots=True)
class Chart:
    """Only pages show it."""

    caption: str
    figure: "Figure"
    evidence: str = ""


Block = Heading | Paragraph | TextLine | Notes | TitledList | Facts | Table | Chart


@dataclass(frozen=True, slots=True)
class Document:
    """A whole result. Its conclusion goes where the reader looks first: at the end of terminal
    output, and near the top of a page."""

    title: str
    body: Sequence[Block]
    opening: Sequence[Block] = ()
    conclusion: Sequence[Block] = ()

    def terminal_blocks(self) -> list[Block]:
        return [Paragraph(self.title, Emphasis.STRONG), *self.opening, *self.body, *self.conclusion]

    def page_blocks(self) -> list[Block]:
        """Without the title, which a page has its own place for."""
        return [*self.opening, *self.conclusion, *self.body]


def verdict_and_notes(verdict: Sequence[str], notes: Sequence[str]) -> list[Block]:
    """The usual conclusion: the sentences of a verdict, and the caveats on it."""
    return [
        *(Paragraph(sentence, Emphasis.STRONG) for sentence in verdict[:1]),
        *(TextLine(sentence, Emphasis.STRONG) for sentence in verdict[1:]),
        Notes(notes, bullets=True),
    ]
