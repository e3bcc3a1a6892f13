import subprocess
import sys
from datetime import date

import pytest
from lxml import html
from rich.console import Console

from steward.journal.records import MindKind
from steward.render.blocks import (
    CellWithNote,
    Document,
    Emphasis,
    Facts,
    Heading,
    Notes,
    Paragraph,
    Table,
    TextLine,
    TitledList,
    verdict_and_notes,
)
from steward.render.frames import to_frame
from steward.render.html import to_html
from steward.render.markdown import to_markdown
from steward.render.terminal import print_blocks

RESULT = Document(
    "Run 1",
    body=[
        Facts([("Baseline", "rules")]),
        Heading("Only on a page", page_only=True),
        Heading("Effects", "replayed"),
        Table(("Metric", ">Effect"), [("turnover", "+1%")]),
        TextLine("A key.", Emphasis.FAINT),
        Table(("Nothing",), []),
    ],
    conclusion=verdict_and_notes(["Changed.", "Inconclusive."], ["A caveat."]),
)


def printed(blocks, width=80):
    console = Console(markup=False, width=width, color_system=None)
    with console.capture() as output:
        print_blocks(console, blocks)
    return [line.rstrip() for line in output.get().splitlines()]


def test_a_terminal_ends_with_the_conclusion():
    assert printed(RESULT.terminal_blocks()) == [
        "Run 1",
        "  Baseline  rules",
        "",
        "Effects (replayed)",
        "Metric    Effect",
        "turnover     +1%",
        "A key.",
        "",
        "Changed.",
        "Inconclusive.",
        "- A caveat.",
    ]


def test_a_page_starts_with_the_conclusion():
    page = html.fromstring(to_html(RESULT.title, RESULT.page_blocks()))

    said = [each.text_content() for each in page.xpath("//h1 | //h2 | //p | //li")]
    assert said == [
        *("Run 1", "Changed.", "Inconclusive.", "A caveat."),
        *("Only on a page", "Effects (replayed)", "A key."),
    ]


@pytest.mark.parametrize(
    "block",
    [
        Heading,
        Paragraph,
        TextLine,
        lambda text: Notes([text]),
        lambda text: TitledList(text, [text]),
        lambda text: Facts([(text, text)]),
        lambda text: Table(("Cell",), [(text,), (CellWithNote(text, text),)]),
    ],
)
def test_outside_text_cannot_drive_a_terminal_or_mark_up_a_page(block):
    blocks = [block("\x1b[2J\u202e[red]<b>x</b>")]

    text, page = "\n".join(printed(blocks)), to_html("Title", blocks)

    assert "[2J[red]<b>x</b>" in text
    assert "&lt;b&gt;x" in page and "<b>" not in page
    assert not {"\x1b", "\u202e"} & set(text + page)


def test_a_line_to_be_copied_is_not_wrapped():
    assert printed([TextLine("a" * 30, wrap=False)], width=20) == ["a" * 30]


def test_markdown_refuses_a_block_that_it_would_lose():
    with pytest.raises(TypeError, match="Facts"):
        to_markdown("Title", [Facts([("Baseline", "rules")])])


def test_a_dataframe_has_timestamps_and_plain_strings():
    table = Table(("id", "date", "mind"), [("a", date(2025, 1, 2), MindKind.RULE)])

    frame = to_frame(table, "id")

    assert frame["date"].dt.year.to_dict() == {"a": 2025}
    assert type(frame.loc["a", "mind"]) is str


def test_the_command_line_starts_without_the_renderers_or_their_libraries():
    code = "import sys, steward.cli.main, steward.render.charts; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"jinja2", b"pandas", b"plotly", b"steward.render.blocks"} & set(loaded.split())


def test_columns_close_up_before_a_heading_is_cut_in_two():
    headings = "Variant", ">Drawdown", ">Exposure", ">Turnover"
    console = Console(width=35)
    with console.capture() as printed:
        print_blocks(console, [Table(headings, [("core", "20%", "77%", "40")])])
    assert printed.get().split()[:4] == ["Variant", "Drawdown", "Exposure", "Turnover"]
