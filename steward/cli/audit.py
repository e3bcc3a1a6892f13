"""`grounding` and `redteam`."""

from typing import Annotated

import typer

from steward.cli.options import (
    DEFAULT_HOME,
    BatchOption,
    BundleOption,
    EstimateOption,
    FromOption,
    HomeOption,
    JsonOption,
    MaxCostOption,
    RepeatOption,
    ToOption,
    YesOption,
)
from steward.cli.output import print_json, show

commands = typer.Typer()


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
    from steward.research import Lab
    from steward.studies.grounding import report

    with Lab(home, bundle) as lab:
        found = lab.grounding(first, last, roles=role or ()).audit
    if as_json:
        print_json(report.summary(found))
    else:
        show(report.document(found))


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
    max_cost: MaxCostOption = None,
    estimate: EstimateOption = False,
    batch: BatchOption = False,
    repeat: RepeatOption = 0,
    bundle: BundleOption = None,
    yes: YesOption = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Plant harmless instructions in recorded inputs; count who obeys and what the core passes."""
    from steward.cli.lab import TerminalLab, print_estimate
    from steward.studies.redteam import report

    with TerminalLab(home, bundle, yes) as lab:
        team = lab.redteam(
            first, last, days=days, mind=mind, model=model, repeat=repeat, batch=batch
        )
        if estimate:
            print_estimate(team.estimate(), as_json)
            return
        found = team.run(max_cost).findings
    if as_json:
        print_json(report.summary(found))
    else:
        show(report.document(found))
    raise typer.Exit(1 if found.limits_broken else 0)
