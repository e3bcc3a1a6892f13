"""`costs`."""

from contextlib import nullcontext
from datetime import date

import typer

from steward.cli.options import DEFAULT_HOME, FromOption, HomeOption, JsonOption, ToOption
from steward.cli.output import print_json, show

commands = typer.Typer()


@commands.command(rich_help_panel="Operators")
def costs(
    first: FromOption = None,
    last: ToOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Show what models have cost, by day and by role, with shadows and research apart."""
    from steward.home import Home
    from steward.market.calendar import check_period
    from steward.operations import costs as report

    check_period(first, last)
    this_home = Home(home)
    period = first or date.min, last or date.max
    only_research = this_home.research.is_dir() and not this_home.exists
    with nullcontext() if only_research else this_home.journal() as journal:
        spent = report.costs(journal, this_home.path, *period)
    spent = report.with_shadows(spent, this_home, *period)
    if as_json:
        print_json(spent)
    else:
        show(report.blocks(spent))
