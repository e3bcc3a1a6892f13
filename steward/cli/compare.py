"""`steward compare`."""

from typing import Annotated

import typer

from steward.cli.options import (
    DEFAULT_HOME,
    ClusterOption,
    DataOption,
    EstimateOption,
    FromOption,
    HomeOption,
    JsonOption,
    MaxCostOption,
    SetOption,
    ToOption,
    WorkersOption,
    YesOption,
    check_where_to_run,
)
from steward.cli.output import print_json, show
from steward.errors import InputError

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
    assignments: SetOption = None,
    max_cost: MaxCostOption = None,
    estimate: EstimateOption = False,
    yes: YesOption = False,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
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
    if as_json:
        print_json(report.summary(result))
    else:
        show(report.document(result))
        show(report.spending(result))


def _comma_separated(values: list[str] | None) -> list[str]:
    return " ".join(values or ()).replace(",", " ").split()
