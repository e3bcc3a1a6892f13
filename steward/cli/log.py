"""`log` and `why`."""

import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, parse_day
from steward.cli.output import console, print_json
from steward.cli.record import chosen_record

if TYPE_CHECKING:
    from steward.journal.database import Journal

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
    shadow: options.ShadowName = None,
    bundle: options.BundleFile = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """One day's decisions: what each role said, and each target through to its fills."""
    from steward.cli.log_text import print_log
    from steward.operations.day_log import day_log

    with chosen_record(home, shadow, bundle) as journal:
        lacks, has_account = _bundle_limits(journal, date) if bundle else ("", True)
        result = day_log(journal, date)
    if as_json:
        print_json(result, **({"lacks": lacks} if lacks else {}))
    else:
        print_log(result, full, has_account)
        _print_limits(lacks)


@commands.command(rich_help_panel="Operators")
def why(
    symbol: options.OneSymbol,
    day: Annotated[datetime.date | None, options.day("--date", "Unset: the last day.")] = None,
    earlier: Annotated[
        int, typer.Option(min=0, max=1000, help="Earlier days with a trade or refusal to show.")
    ] = 5,
    shadow: options.ShadowName = None,
    bundle: options.BundleFile = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Follow one symbol from evidence to outcome, or see why it was not bought."""
    from steward.cli.log_text import print_why
    from steward.operations.why import why as explain

    with chosen_record(home, shadow, bundle) as journal:
        lacks, has_account = _bundle_limits(journal, day) if bundle else ("", True)
        result = explain(journal, symbol, day, earlier)
    if as_json:
        unknown = {} if has_account else {"realised_profit": None}
        print_json(result, **({"lacks": lacks} if lacks else {}), **unknown)
    else:
        print_why(result, has_account)
        _print_limits(lacks)


def _bundle_limits(bundle: "Journal", day: datetime.date | None) -> tuple[str, bool]:
    """What it lacks, and whether it has fills and closes. Refuses a day outside its period."""
    from steward.operations.bundle_record import what_it_lacks
    from steward.replay.bundle import holds_account
    from steward.replay.recording import Recording

    Recording(bundle).days(day, day)
    return what_it_lacks(bundle), holds_account(bundle)


def _print_limits(lacks: str) -> None:
    if lacks:
        console.print(f"\n{lacks}", style="yellow")
