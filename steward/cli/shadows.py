"""`shadows`, and the option that points other commands at one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli.options import DEFAULT_HOME, HomeOption, JsonOption
from steward.cli.output import print_json, show

if TYPE_CHECKING:
    from steward.home import Home

commands = typer.Typer()

ShadowOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Read this shadow account's record.")
]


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


def chosen_home(home: Path, shadow: str | None) -> "Home":
    from steward.home import Home

    if shadow is None:
        return Home(home)
    from steward.operations.shadows import shadow_home

    return shadow_home(Home(home), shadow)
