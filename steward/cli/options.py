"""Options that several commands share, as in `seed: options.Seed`."""

import os
import shlex
import sys
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from steward.cli.output import errors
from steward.errors import InputError
from steward.market.symbols import is_symbol, normal_symbol
from steward.render.wording import plain

DEFAULT_HOME = Path("steward-home")

_COST = "Cost"

BundleFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Use this in place of the home's record.")
]
ShadowName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Read this shadow account's record.")
]
Mind = Annotated[str | None, typer.Option(help="rule or model, in place of the setting.")]
Masked = Annotated[
    bool, typer.Option("--mask", help="Hide names, dates and price levels from models.")
]
MaxCost = Annotated[
    float | None,
    typer.Option(
        metavar="DOLLARS", help="The most that this command may spend.", rich_help_panel=_COST
    ),
]
EstimateOnly = Annotated[
    bool, typer.Option("--estimate", help="Print the cost and stop.", rich_help_panel=_COST)
]
Batched = Annotated[
    bool, typer.Option("--batch", help="Half the price, and slow.", rich_help_panel=_COST)
]
Repeat = Annotated[
    int, typer.Option(min=0, help="Another number draws new replies.", rich_help_panel=_COST)
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. A list makes a sweep."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, max=256, help="Local processes. Unset: one a core.")
]
ClusterAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, in place of those.")
]


def check_where_to_run(workers: int | None, cluster: str | None) -> None:
    if workers and cluster:
        raise InputError("--workers and --cluster both say where to run. Give one of them.")


def runs_subcommand(context: typer.Context) -> bool:
    """For a command that also has subcommands. Refuses options that those would not be given."""
    name, sources = context.invoked_subcommand, map(context.get_parameter_source, context.params)
    if name and any(source and source.name == "COMMANDLINE" for source in sources):
        raise InputError(
            f"Options go after the command: steward {context.info_name} {name} --help."
        )
    return name is not None


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a date. Write it like 2025-04-04.") from None


def day(flag: str, help: str) -> object:
    return typer.Option(flag, parser=parse_day, metavar="DATE", help=help)


def parse_symbol(text: str) -> str:
    if not is_symbol(symbol := normal_symbol(text)):
        raise InputError(f"{text[:30]!r} is not a symbol. Write one such as AAPL or BRK-B.")
    return symbol


def command_line(arguments: str, home: Path) -> str:
    """A command to suggest, which works as printed."""
    implied = Path(os.environ.get("STEWARD_HOME") or DEFAULT_HOME)
    return f"steward {arguments}" + ("" if home == implied else f" --home {shlex.quote(str(home))}")


def agrees(question: str) -> bool:
    """Asks the user. Ctrl-C, or the end of the input, is a no."""
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:
        return False


def confirm_spending(yes: bool) -> None:
    """Raises InputError unless the user agrees, here or with --yes."""
    if not (yes or agrees("Go ahead?")):
        raise InputError("Nothing was spent. Answer yes, or pass --yes, to go ahead.")


def _warn_of_missing_prompts(context: typer.Context, home: Path) -> Path:
    """After a command that needed none. One that needs them has already refused."""

    def warn() -> None:
        ending = sys.exception()
        succeeded = ending is None or (isinstance(ending, typer.Exit) and not ending.exit_code)
        if succeeded and not (home.expanduser() / "prompts" / ".git").exists():
            from steward.home_paths import HomePaths

            if message := HomePaths(home).missing_prompts():
                errors.print(f"steward: {plain(message)}")

    context.call_on_close(warn)
    return home


HomePath = Annotated[
    Path,
    typer.Option(
        "--home",
        envvar="STEWARD_HOME",
        help="The folder with the settings and the journal.",
        callback=_warn_of_missing_prompts,
    ),
]
OneSymbol = Annotated[
    str, typer.Argument(metavar="SYMBOL", help="Such as AAPL or BRK-B.", callback=parse_symbol)
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
DataPath = Annotated[Path, typer.Option("--data", help="A data folder, or one price file.")]
FirstDay = Annotated[date | None, day("--from", "The first day.")]
LastDay = Annotated[date | None, day("--to", "The last day.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="The same seed, the same result.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Spend on models without asking.")]
