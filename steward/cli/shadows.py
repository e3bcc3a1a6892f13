"""`steward shadows`."""

from typing import Annotated

import typer

from steward.cli.options import DEFAULT_HOME, HomeOption, JsonOption
from steward.cli.output import print_json, show

commands = typer.Typer()


@commands.command(rich_help_panel="Operators")
def shadows(
    ended: Annotated[
        bool, typer.Option("--all", help="Also the shadows that were removed or changed.")
    ] = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Compare each shadow account with the real one: better, worse or inconclusive."""
    from steward.home import Home
    from steward.operations.shadows import shadow_report
    from steward.shadows.report import blocks

    this_home = Home(home)
    with this_home.journal() as journal:
        report = shadow_report(this_home, journal, ended)
    if as_json:
        print_json(report)
    else:
        show(blocks(report))
