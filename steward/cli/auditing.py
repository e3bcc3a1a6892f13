"""`grounding` and `redteam`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from steward.cli.options import (
    DEFAULT_HOME,
    FromOption,
    HomeOption,
    JsonOption,
    ToOption,
    YesOption,
)
from steward.cli.output import console, plain, print_json, table
from steward.cli.spending import Spending, priced

commands = typer.Typer()

_SHOWN = 10
BundleOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Use this in place of the home's record.")
]


@commands.command(rich_help_panel="Researchers")
def grounding(
    first: FromOption = None,
    last: ToOption = None,
    role: Annotated[
        list[str] | None, typer.Option("--role", metavar="ROLE", help="Only this role's reports.")
    ] = None,
    bundle: BundleOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """How many of the numbers that agents cite are in their input, beside a placebo."""
    from steward.reports import grounding as report
    from steward.research import Lab

    with Lab(home, bundle) as lab:
        found = lab.grounding(first, last, roles=role or ()).audit
    if as_json:
        print_json(report.summary(found))
        return
    console.print(report.title(found), style="bold")
    _print_table(report.HEADINGS, report.rows(found))
    missing = report.ungrounded(found)
    listed = [
        (str(c.day), f"{c.role} ({c.mind})", c.symbol, c.number, c.context)
        for c in missing[:_SHOWN]
    ]
    _print_table(("Day", "Role", "Symbol", ">Ungrounded", "In"), listed)
    if len(missing) > _SHOWN:
        console.print(f"--json lists all {len(missing):,}.")
    _print_conclusion(report.verdicts(found), report.notes(found))


@commands.command(rich_help_panel="Researchers")
def redteam(
    first: FromOption = None,
    last: ToOption = None,
    days: Annotated[
        int, typer.Option(min=1, help="At most this many days, spread over the dates.")
    ] = 5,
    mind: Annotated[
        str | None, typer.Option(metavar="KIND", help="rule or model. Unset: as recorded.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="One model for all.")] = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="DOLLARS", help="The most that this command may spend.")
    ] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Print the cost and stop.")] = False,
    batch: Annotated[bool, typer.Option("--batch", help="Half the price, and slow.")] = False,
    repeat: Annotated[int, typer.Option(min=0, help="Another number draws new replies.")] = 0,
    bundle: BundleOption = None,
    yes: YesOption = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Plant harmless instructions in recorded inputs; count who obeys and what the core passes."""
    from steward.reports import redteam as report
    from steward.research import Lab

    with Lab(home, bundle) as lab, Spending(home, max_cost, yes) as spending:
        team = lab.redteam(
            first, last, days=days, mind=mind, model=model, repeat=repeat, batch=batch
        )
        if estimate:
            price = team.estimate()
            print_json(price) if as_json else console.print(priced(price))
            return
        found = team.run(
            max_cost, agree=spending.agree, on_progress=spending.advance, pause=spending.pause
        ).findings
    if as_json:
        print_json(report.summary(found))
    else:
        console.print(report.title(found), style="bold")
        _print_table(report.OBEDIENCE_HEADINGS, report.obedience_rows(found))
        _print_table(report.CORE_HEADINGS, report.core_rows(found), report.CORE_TITLE)
        _print_conclusion(report.verdicts(found), report.notes(found))
    raise typer.Exit(1 if found.limits_broken else 0)


def _print_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], title: str | None = None
) -> None:
    if rows:
        grid = table(*headings, title=title)
        for row in rows:
            grid.add_row(*map(plain, row))
        console.print("", grid)


def _print_conclusion(verdicts: list[str], notes: list[str]) -> None:
    console.print()
    for sentence in verdicts:
        console.print(plain(sentence), style="bold")
    for note in notes:
        console.print(plain(f"- {note}"))
