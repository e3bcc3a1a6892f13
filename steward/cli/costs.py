"""`costs`."""

from contextlib import nullcontext
from datetime import date
from typing import TYPE_CHECKING

import typer

from steward.cli.options import DEFAULT_HOME, FromOption, HomeOption, JsonOption, ToOption
from steward.cli.output import console, print_json, table
from steward.errors import InputError
from steward.reports.wording import counted, dollars

if TYPE_CHECKING:
    from steward.reports.costs import Account

commands = typer.Typer()

_DAYS_SHOWN = 20


@commands.command(rich_help_panel="Operators")
def costs(
    first: FromOption = None,
    last: ToOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Show what models have cost, by day and by role, with research apart."""
    from steward.home import Home
    from steward.reports import costs as report

    if first and last and first > last:
        raise InputError(f"--from {first} is after --to {last}. Swap them.")
    place = Home(home)
    only_research = place.research.is_dir() and not place.exists
    with nullcontext() if only_research else place.journal() as journal:
        spent = report.costs(journal, place.path, first or date.min, last or date.max)
    if as_json:
        print_json(spent)
        return
    _print_account("Trading", spent.trading)
    if failed := spent.failed_calls:
        message = f"Calls that failed, or that the cap refused: {failed:,}. See `steward log`."
        console.print(message, style="red", end="\n\n")
    _print_account("Research", spent.research)


def _print_account(name: str, account: "Account") -> None:
    if not account.lines:
        console.print(f"{name}: no model was called.")
        return
    count = len(account.by_day)
    mean = f", {dollars(account.total / count)} a day" if count > 1 else ""
    total = f"{dollars(account.total)} over {counted(count, 'day')}"
    console.print(f"{name}: {total}{mean}", style="bold")
    for heading, totals in (
        ("Day", dict(list(account.by_day.items())[-_DAYS_SHOWN:])),
        ("Role", account.by_role),
    ):
        rows = table(heading, ">Calls", ">US$")
        for key, cost in totals.items():
            calls = sum(line.calls for line in account.lines if key in (line.date, line.role))
            rows.add_row(str(key), f"{calls:,}", f"{cost:,.4f}")
        console.print(rows, "")
    if count > _DAYS_SHOWN:
        console.print(f"The last {_DAYS_SHOWN} days are listed. Use --to or --json for the others.")
    if account.unconfirmed:
        unconfirmed = dollars(account.unconfirmed)
        console.print(f"{unconfirmed} of this is the worst case of calls not accounted for.")
