"""`steward export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME
from steward.cli.output import console, print_json
from steward.cli.record import open_home

commands = typer.Typer(
    name="export",
    help="Print the record as CSV or JSON Lines, or pack it for another researcher.",
    no_args_is_help=True,
)

NotesOption = Annotated[
    bool, typer.Option("--notes", help="Add a column that marks estimated and doubtful figures.")
]


# Typer lists stacked commands from the bottom up.
@commands.command("positions", help="Each holding and its stop at each close.")
@commands.command("days", help="Cash and equity at each close, and when the breaker tripped.")
@commands.command("fills", help="Every fill.")
def account_table(
    context: typer.Context,
    notes: NotesOption = False,
    shadow: options.ShadowName = None,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    from steward.operations import exports

    with open_home(home, shadow).journal() as journal:
        rows = getattr(exports, str(context.info_name))(journal)
        exports.write_csv(rows if notes else exports.without_notes(rows), sys.stdout)


@commands.command("grades", help="How each day's trades turned out, at each horizon.")
@commands.command("opinions", help="What each role said of each symbol.")
@commands.command(
    "targets", help="Each target with its thesis, and the weight that the core allowed."
)
def trace_table(
    context: typer.Context,
    first: options.FirstDay = None,
    last: options.LastDay = None,
    shadow: options.ShadowName = None,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    from steward.operations import exports

    with open_home(home, shadow).journal() as journal:
        table = getattr(exports, str(context.info_name))(journal, first, last)
    exports.write_csv([table.headings, *table.rows], sys.stdout)


@commands.command()
def calls(
    first: options.FirstDay = None,
    last: options.LastDay = None,
    shadow: options.ShadowName = None,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    """Every call to a role, with its input, prompt, reply and report, as JSON Lines."""
    from steward.operations import exports

    with open_home(home, shadow).journal() as journal:
        exports.write_json_lines(exports.calls(journal, first, last), sys.stdout)


@commands.command("bundle")
def export_bundle(
    file: Annotated[Path, typer.Argument(help="The new file, such as spring.steward.")],
    first: options.FirstDay = None,
    last: options.LastDay = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Pack a recorded period, without secrets, for `steward replay --bundle` anywhere."""
    from steward.committed_prompts import load_prompts
    from steward.replay.bundle import write_bundle

    this_home = open_home(home)
    with this_home.journal() as journal:
        packed = write_bundle(journal, load_prompts(this_home.prompts), first, last, file)
    if as_json:
        print_json(packed)
        return
    size = f"{packed.bytes / 1e6:,.2f} MB"
    console.print(f"Wrote {file}: {packed.first} to {packed.last}, {packed.days} days, {size}.")
    console.print("It holds your prompts, the account's size and trades, and vendors' data.")
