"""`steward replay list / show / why / export`."""

import sys
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, command_line, parse_symbol
from steward.cli.output import console, print_json, print_result, show
from steward.cli.overwriting import check_output
from steward.cli.record import open_home

commands = typer.Typer()

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="Its id, or the start of it.")]


@commands.command("list")
def list_(home: options.HomePath = DEFAULT_HOME, as_json: options.Json = False) -> None:
    """The stored runs, newest first."""
    from steward.replay.experiment import report as experiment
    from steward.studies.stored_replays import every_outline

    runs = every_outline(open_home(home).research)
    if as_json:
        print_json({"runs": runs})
    elif not runs:
        console.print(f"No run is stored yet. Try: {command_line('replay --desk quartet', home)}")
    else:
        show([experiment.listing(runs)])


@commands.command("show")
def show_run(
    name: RunArgument, home: options.HomePath = DEFAULT_HOME, as_json: options.Json = False
) -> None:
    """A stored run, with every day on which the books differ."""
    from steward.studies.stored_replays import document_of, load_replay, summary_of

    found = load_replay(open_home(home).research, name)
    print_result(found, as_json, document_of, summary_of)


@commands.command("why")
def why_run(
    name: RunArgument,
    symbol: Annotated[str | None, typer.Argument(metavar="SYMBOL", help="Unset: all.")] = None,
    day: Annotated[date | None, options.day("--date", "One day.")] = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """The candidate's reasoning beside the baseline's. By default, on the first day it differs."""
    from steward.replay.experiment import reasoning
    from steward.studies.stored_replays import load_replay, reasoning_of

    research = open_home(home).research
    stored = reasoning_of(research, load_replay(research, name))
    rows = reasoning.chosen_reasoning(stored, day, parse_symbol(symbol) if symbol else None)
    if as_json:
        print_json({"reasoning": rows})
    else:
        show(reasoning.reasoning_blocks(rows))


class RunTable(StrEnum):
    EFFECTS = "effects"
    DAYS = "days"
    DIFFERENCES = "differences"
    REASONING = "reasoning"
    FILLS = "fills"


@commands.command("export")
def export_run(
    name: RunArgument,
    part: Annotated[RunTable, typer.Option("--table", help="Which table.")] = RunTable.DAYS,
    html: Annotated[Path | None, typer.Option(help="Write a page instead.")] = None,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    """Print a table of a stored run as CSV."""
    from steward.operations import exports
    from steward.render.html import write_html
    from steward.studies.stored_replays import document_of, load_replay, table_of

    found = load_replay(open_home(home).research, name)
    if html is None:
        table = table_of(open_home(home).research, found, part)
        exports.write_csv([table.headings, *table.rows], sys.stdout)
        return
    check_output(html, journal=open_home(home).journal_path)
    document = document_of(found)
    write_html(html, document.title, document.page_blocks())
    console.print(f"Wrote {html}")
