"""`log` and `why`."""

import datetime
from typing import Annotated

import typer

from steward.cli.options import (
    DEFAULT_HOME,
    HomeOption,
    JsonOption,
    SymbolArgument,
    parse_day,
    parse_symbol,
)
from steward.cli.output import print_json
from steward.cli.shadows import ShadowOption, chosen_home

commands = typer.Typer()


@commands.command(rich_help_panel="Operators")
def log(
    date: Annotated[
        datetime.date | None,
        typer.Argument(parser=parse_day, metavar="DATE", help="Unset: the last day."),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Every opinion and call, not only what mattered.")
    ] = False,
    shadow: ShadowOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """One day's decisions: what each role said, and each target through to its fills."""
    from steward.cli.log_text import print_log
    from steward.operations.day_log import day_log

    with chosen_home(home, shadow).journal() as journal:
        result = day_log(journal, date)
    if as_json:
        print_json(result)
    else:
        print_log(result, full)


@commands.command(rich_help_panel="Operators")
def why(
    symbol: SymbolArgument,
    day: Annotated[
        datetime.date | None,
        typer.Option("--date", parser=parse_day, metavar="DATE", help="Unset: the last day."),
    ] = None,
    earlier: Annotated[
        int, typer.Option(min=0, max=1000, help="Earlier days with a trade or refusal to show.")
    ] = 5,
    shadow: ShadowOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Follow one symbol from evidence to outcome, or see why it was not bought."""
    from steward.cli.log_text import print_why
    from steward.operations.why import why as explain

    symbol = parse_symbol(symbol)
    with chosen_home(home, shadow).journal() as journal:
        result = explain(journal, symbol, day, earlier)
    if as_json:
        print_json(result)
    else:
        print_why(result)
