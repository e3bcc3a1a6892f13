"""`steward analyze`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, parse_day
from steward.cli.output import console, errors, print_json, print_result, show
from steward.cli.overwriting import check_output
from steward.cli.record import open_home
from steward.errors import InputError, explaining_os_errors
from steward.render.wording import plain

if TYPE_CHECKING:
    from steward.studies.analyze.result import Analysis

commands = typer.Typer()


@commands.command(rich_help_panel="Researchers")
def analyze(
    symbol: Annotated[str | None, typer.Argument(help="The stock or fund.")] = None,
    desk: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="standard, single, debate, panel, quartet or your own."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="A data folder. Unset: the home's live sources.")
    ] = None,
    day: Annotated[
        str | None,
        typer.Option("--date", metavar="DATE", help="With --data. Unset: after the last close."),
    ] = None,
    mind: Annotated[
        str | None, typer.Option(metavar="rule|model", help="Models spend the research budget.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=0, help="Another number asks afresh.")] = 0,
    save: Annotated[Path | None, typer.Option(help="Also write a .md or .json file.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the stored analyses.")] = False,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Ask a desk about one symbol. Nothing is traded, and the trading record is not changed."""
    if symbol is None and not listing:
        raise InputError("Name a symbol, as in `steward analyze AAPL --desk panel`, or use --list.")
    if save and (save.suffix.lower() not in (".md", ".json") or not save.parent.is_dir()):
        raise InputError(f"Cannot save to {save}. Name a .md or .json file in an existing folder.")
    check_output(save, data)

    from steward.studies.analyze import report, run

    if symbol is None or listing:
        found = run.stored_analyses(open_home(home), symbol)
        if as_json:
            print_json({"analyses": found})
        elif found:
            show([report.listing(found)])
        else:
            console.print(f"No analyses are stored in {plain(home)}.")
        return
    this_home = open_home(home).with_flags(desk=desk, mind=mind)
    when = parse_day(day) if day else None
    analysis = run.analyze(this_home, symbol, data=data, day=when, repeat=repeat)
    print_result(analysis, as_json, report.document)
    if save:
        _save(analysis, save)
    if analysis.failures:
        raise typer.Exit(1)


def _save(analysis: "Analysis", path: Path) -> None:
    from pydantic_core import to_json

    from steward.atomic import write_atomically
    from steward.studies.analyze.report import markdown

    as_markdown = path.suffix.lower() == ".md"
    content = markdown(analysis).encode() if as_markdown else to_json(analysis, indent=2) + b"\n"
    with explaining_os_errors(f"Cannot write {path}"):
        write_atomically(path, content)
    errors.print(f"Wrote {plain(path)}")
