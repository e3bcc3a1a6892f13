"""`steward shadows`."""

from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME
from steward.cli.output import print_result
from steward.cli.record import open_home

commands = typer.Typer()


@commands.command(rich_help_panel="Operators")
def shadows(
    ended: Annotated[
        bool, typer.Option("--all", help="Also the shadows that were removed or changed.")
    ] = False,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Compare each shadow account with the real one: better, worse or inconclusive."""
    from steward.operations.shadows import shadow_report
    from steward.shadows.report import blocks

    this_home = open_home(home)
    with this_home.journal() as journal:
        report = shadow_report(this_home, journal, ended)
    print_result(report, as_json, blocks)
