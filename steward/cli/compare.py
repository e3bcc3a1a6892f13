"""`steward compare`."""

from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, check_where_to_run
from steward.cli.output import print_result
from steward.errors import InputError

commands = typer.Typer()


@commands.command(rich_help_panel="Researchers")
def compare(
    data: options.DataPath,
    first: options.FirstDay = None,
    last: options.LastDay = None,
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
    assignments: options.Assignments = None,
    max_cost: options.MaxCost = None,
    estimate: options.EstimateOnly = False,
    yes: options.Yes = False,
    workers: options.Workers = None,
    cluster: options.ClusterAddress = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Run desks over the same days and seeds, beside the market and their own signals."""
    check_where_to_run(workers, cluster)
    try:
        lengths = [int(word) for word in _comma_separated(rounds)]
    except ValueError:
        raise InputError("--rounds takes whole numbers, such as 1,3.") from None

    from steward.cli.lab import TerminalLab, print_estimate
    from steward.overrides import parse_assignments
    from steward.studies.compare import report

    with TerminalLab(home, None, yes, "Comparing") as lab:
        comparison = lab.compare(
            data,
            first,
            last,
            desks=_comma_separated(desks),
            seeds=seeds,
            noise=noise,
            rounds=lengths,
            mind=mind,
            overrides=parse_assignments(assignments or ()),
        )
        if estimate:
            print_estimate(comparison.estimate(), as_json)
            return
        result = comparison.run(max_cost, workers=workers, cluster=cluster).comparison
    print_result(result, as_json, report.terminal_blocks, report.summary)


def _comma_separated(values: list[str] | None) -> list[str]:
    return " ".join(values or ()).replace(",", " ").split()
