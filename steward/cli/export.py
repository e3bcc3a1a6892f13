"""`steward export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from steward.cli.options import DEFAULT_HOME, HomeOption
from steward.cli.shadows import ShadowOption, chosen_home

commands = typer.Typer()
export = typer.Typer(
    help="Print the record as CSV, or pack it for another researcher.", no_args_is_help=True
)
commands.add_typer(export, name="export", rich_help_panel="Operators")

NotesOption = Annotated[
    bool, typer.Option("--notes", help="Add a column that marks estimated and doubtful figures.")
]


@export.command()
def fills(
    notes: NotesOption = False, shadow: ShadowOption = None, home: HomeOption = DEFAULT_HOME
) -> None:
    """Every fill."""
    _print("fills", home, shadow, notes)


@export.command()
def days(
    notes: NotesOption = False, shadow: ShadowOption = None, home: HomeOption = DEFAULT_HOME
) -> None:
    """Cash and equity at each close, and when the breaker tripped."""
    _print("days", home, shadow, notes)


@export.command()
def positions(
    notes: NotesOption = False, shadow: ShadowOption = None, home: HomeOption = DEFAULT_HOME
) -> None:
    """Each holding and its stop at each close."""
    _print("positions", home, shadow, notes)


def _print(table: str, home: Path, shadow: str | None, notes: bool) -> None:
    from steward.operations import exports

    with chosen_home(home, shadow).journal() as journal:
        rows = getattr(exports, table)(journal)
        exports.write_csv(rows if notes else exports.without_notes(rows), sys.stdout)
