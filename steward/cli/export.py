"""`steward export`."""

import sys
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from steward.cli.options import (
    DEFAULT_HOME,
    FromOption,
    HomeOption,
    JsonOption,
    ShadowOption,
    ToOption,
)
from steward.cli.output import console, print_json
from steward.cli.record import chosen_home

commands = typer.Typer()
export = typer.Typer(
    help="Print the record as CSV or JSON Lines, or pack it for another researcher.",
    no_args_is_help=True,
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


@export.command()
def targets(
    first: FromOption = None,
    last: ToOption = None,
    shadow: ShadowOption = None,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Each target with its thesis, and the weight that the core allowed."""
    _print_trace("targets", home, shadow, first, last)


@export.command()
def opinions(
    first: FromOption = None,
    last: ToOption = None,
    shadow: ShadowOption = None,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """What each role said of each symbol."""
    _print_trace("opinions", home, shadow, first, last)


@export.command()
def grades(
    first: FromOption = None,
    last: ToOption = None,
    shadow: ShadowOption = None,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """How each day's trades turned out, at each horizon."""
    _print_trace("grades", home, shadow, first, last)


@export.command()
def calls(
    first: FromOption = None,
    last: ToOption = None,
    shadow: ShadowOption = None,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Every call to a role, with its input, prompt, reply and report, as JSON Lines."""
    from steward.operations import exports, traces

    with chosen_home(home, shadow).journal() as journal:
        exports.write_json_lines(traces.calls(journal, first, last), sys.stdout)


@export.command("bundle")
def export_bundle(
    file: Annotated[Path, typer.Argument(help="The new file, such as spring.steward.")],
    first: FromOption = None,
    last: ToOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Pack a recorded period, without secrets, for `steward replay --bundle` anywhere."""
    from steward.committed_prompts import load_prompts
    from steward.home import Home
    from steward.replay.bundle import write_bundle

    this_home = Home(home)
    with this_home.journal() as journal:
        packed = write_bundle(journal, load_prompts(this_home.prompts), first, last, file)
    if as_json:
        print_json(packed)
        return
    size = f"{packed.bytes / 1e6:,.2f} MB"
    console.print(f"Wrote {file}: {packed.first} to {packed.last}, {packed.days} days, {size}.")
    console.print("It holds your prompts, the account's size and trades, and vendors' data.")


def _print_trace(
    name: str, home: Path, shadow: str | None, first: date | None, last: date | None
) -> None:
    from steward.operations import exports, traces

    with chosen_home(home, shadow).journal() as journal:
        table = getattr(traces, name)(journal, first, last)
    exports.write_csv([table.headings, *table.rows], sys.stdout)


def _print(table: str, home: Path, shadow: str | None, notes: bool) -> None:
    from steward.operations import exports

    with chosen_home(home, shadow).journal() as journal:
        rows = getattr(exports, table)(journal)
        exports.write_csv(rows if notes else exports.without_notes(rows), sys.stdout)
