"""`report` and `rescore`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli.options import DEFAULT_HOME, FromOption, HomeOption, JsonOption, ToOption
from steward.cli.output import console, errors, plain, print_json, table
from steward.errors import InputError

if TYPE_CHECKING:
    from steward.reports.document import Block

commands = typer.Typer()

_MOST_COST_BPS = 1000


@commands.command(rich_help_panel="Operators")
def report(
    first: FromOption = None,
    last: ToOption = None,
    trials: Annotated[
        int, typer.Option(min=1, max=10**9, help="How many configurations you have tried.")
    ] = 1,
    html: Annotated[Path | None, typer.Option(help="Also write a page with charts.")] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Return, risk and costs beside matched benchmarks, and whether they show skill."""
    from steward.home import Home

    with Home(home).journal() as journal:
        from steward.replay.rescore import result
        from steward.replay.rescore.record import read_record
        from steward.reports import performance, performance_page, rescore_text
        from steward.reports import performance_text as text

        if html and html.exists() and html.samefile(journal.path):
            raise InputError(f"{html} is the journal. Name another file for the page.")
        if (record := read_record(journal, first, last)) is None:
            if html:
                performance_page.write_report(journal, html)
            _nothing_yet(as_json)
            return
        own, rescored = performance.report(record, trials), result.rescore(record)
    if html:
        performance_page.write_page(own, rescored, html)
        errors.print(f"Wrote {plain(html)}")
    if as_json:
        print_json(text.summary(own, rescored))
    else:
        _print([*text.opening(own), *text.returns(own), *text.costs(own)])
        _print([*rescore_text.waterfall(rescored), *rescore_text.sales(rescored)])


@commands.command(rich_help_panel="Researchers")
def rescore(
    first: FromOption = None,
    last: ToOption = None,
    cost_bps: Annotated[float, typer.Option(help="Cost of each side of a shadow trade.")] = 5,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Follow recorded decisions through later prices, with no model: where did the return go?"""
    if not 0 <= cost_bps <= _MOST_COST_BPS:
        raise InputError(f"--cost-bps cannot be {cost_bps:g}. Give 0 to {_MOST_COST_BPS}.")
    from steward.home import Home

    with Home(home).journal() as journal:
        from steward.replay.rescore import result
        from steward.replay.rescore.record import read_record
        from steward.reports import rescore_text

        if (record := read_record(journal, first, last)) is None:
            _nothing_yet(as_json)
            return
        rescored = result.rescore(record, cost_bps)
    if as_json:
        print_json(rescored)
    else:
        _print(rescore_text.everything(rescored))


def _nothing_yet(as_json: bool) -> None:
    from steward.reports.performance_text import NOTHING_YET

    if as_json:
        print_json({"evidence": None, "scope": {"days": 0, "caveats": [NOTHING_YET]}})
    else:
        console.print(NOTHING_YET)


def _print(blocks: Iterable["Block"]) -> None:
    from steward.reports.document import Heading, Notes, Paragraph, Table

    for block in blocks:
        match block:
            case Heading(text):
                console.print(plain(text), style="bold")
            case Paragraph(text):
                console.print(plain(text), end="\n\n")
            case Notes(lines):
                console.print(plain("\n".join(lines)), style="dim", end="\n\n")
            case Table(headings, rows):
                figures = table(*headings)
                for row in rows:
                    figures.add_row(*map(plain, row))
                console.print(figures, "")
