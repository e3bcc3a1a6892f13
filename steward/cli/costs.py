"""`costs`."""

from contextlib import nullcontext
from datetime import date

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME
from steward.cli.output import print_result
from steward.cli.record import open_home

commands = typer.Typer()


@commands.command(rich_help_panel="Operators")
def costs(
    first: options.FirstDay = None,
    last: options.LastDay = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Show what models have cost, by day and by role, with shadows and research apart."""
    from steward.market.calendar import check_period
    from steward.operations import costs as report

    check_period(first, last)
    this_home = open_home(home)
    only_research = this_home.research.is_dir() and not this_home.exists
    with nullcontext() if only_research else this_home.journal() as journal:
        spent = report.costs(journal, this_home, first or date.min, last or date.max)
    print_result(spent, as_json, report.blocks)
