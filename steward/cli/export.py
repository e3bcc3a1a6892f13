"""`steward export`."""

import sys
from pathlib import Path

import typer

from steward.cli.options import DEFAULT_HOME, HomeOption

commands = typer.Typer()
export = typer.Typer(
    help="Print the record as CSV, or pack it for another researcher.", no_args_is_help=True
)
commands.add_typer(export, name="export", rich_help_panel="Operators")


@export.command()
def fills(home: HomeOption = DEFAULT_HOME) -> None:
    """Every fill."""
    _print("fills", home)


@export.command()
def days(home: HomeOption = DEFAULT_HOME) -> None:
    """Cash and equity at each close, and when the breaker tripped."""
    _print("days", home)


@export.command()
def positions(home: HomeOption = DEFAULT_HOME) -> None:
    """Each holding and its stop at each close."""
    _print("positions", home)


def _print(table: str, home: Path) -> None:
    from steward.home import Home
    from steward.reports import exports

    with Home(home).journal() as journal:
        exports.write_csv(getattr(exports, table)(journal), sys.stdout)
