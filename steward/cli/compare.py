"""`steward compare`."""

from contextlib import ExitStack
from decimal import Decimal
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steward.cli.options import (
    DEFAULT_HOME,
    DataOption,
    FromOption,
    HomeOption,
    JsonOption,
    ToOption,
    YesOption,
    confirm_spending,
)
from steward.cli.output import console, errors, plain, print_json, progress, table
from steward.errors import InputError

if TYPE_CHECKING:
    from steward.replay.compare.store import DeskComparison
    from steward.scheduler.comparison import Lineup

commands = typer.Typer()


@commands.command(rich_help_panel="Researchers")
def compare(
    data: DataOption,
    first: FromOption = None,
    last: ToOption = None,
    desks: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Unset: all five.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="Reruns of each desk.")] = 3,
    noise: Annotated[
        float | None, typer.Option(help="A rule's error on signals from -1 to 1. Unset: 0.3.")
    ] = None,
    rounds: Annotated[
        list[str] | None, typer.Option(metavar="N,...", help="Lengths of debate. Unset: 1,3.")
    ] = None,
    mind: Annotated[str, typer.Option(metavar="rule|model", help="Who fills the roles.")] = "rule",
    yes: YesOption = False,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Local processes. Unset: one a core.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, in place of those.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Run desks over the same days and seeds, beside the market and their own signals."""
    if workers and cluster:
        raise InputError("--workers and --cluster both say where to run. Give one of them.")
    lineup = _lineup(desks, seeds, noise, rounds, mind)

    from steward.home import Home
    from steward.reports.comparison import verdict
    from steward.scheduler.comparison import compare_desks

    place = Home(home)
    with ExitStack() as stack:
        # The bar starts late, or it would draw over the question.
        bar = cache(lambda: stack.enter_context(progress("Comparing")))
        result = compare_desks(
            place,
            data,
            first,
            last,
            lineup,
            agree=partial(_agree, place.settings.models.research_daily_cap, yes),
            workers=workers,
            cluster=cluster,
            on_progress=lambda done, total: bar()(done, total),
        )
    if as_json:
        from pydantic_core import to_jsonable_python

        print_json(to_jsonable_python(result) | {"verdict": verdict(result)})
    else:
        _print(result)


def _lineup(
    desks: list[str] | None, seeds: int, noise: float | None, rounds: list[str] | None, mind: str
) -> "Lineup":
    from steward.memory.records import MindKind
    from steward.scheduler.comparison import Lineup

    if mind not in tuple(MindKind):
        raise InputError(f"--mind cannot be {mind[:40]!r}. Give rule or model.")
    given: dict[str, Any] = {}
    if desks:
        given["desks"] = tuple(_words(desks))
    if rounds:
        try:
            given["rounds"] = tuple(map(int, _words(rounds)))
        except ValueError:
            raise InputError("--rounds takes whole numbers, such as 1,3.") from None
    return Lineup(seeds=seeds, noise=noise, mind=MindKind(mind), **given)


def _words(values: list[str]) -> list[str]:
    return " ".join(values).lower().replace(",", " ").split()


def _agree(cap: float, yes: bool, runs: int, dollars: Decimal) -> None:
    errors.print(
        f"Models will cost an estimated ${dollars:,.2f} for {runs} run{'s' * (runs > 1)}, with ten "
        f"holdings; replies already paid for are free. It stops at ${cap:,.2f} a day "
        "(models.research_daily_cap), and the same command goes on from there."
    )
    confirm_spending(yes)


def _print(result: "DeskComparison") -> None:
    from steward.reports import comparison as report

    console.print(f"{report.scope(result)} Evidence: {result.evidence}.", end="\n\n")
    headline, *rest = report.verdict(result)
    console.print(headline, style="bold")
    console.print("\n".join(rest))
    for exhibit in report.exhibits(result):
        listing = table(*exhibit.headings, title=f"{exhibit.title} ({result.evidence})")
        for row in exhibit.rows:
            listing.add_row(*map(plain, row))
        console.print()
        console.print(listing)
        console.print(exhibit.key, style="dim")
    console.print()
    for caveat in report.caveats(result):
        console.print(plain(caveat))
    if result.spent:
        console.print(f"This command spent ${result.spent:,.2f} of the research budget.")
