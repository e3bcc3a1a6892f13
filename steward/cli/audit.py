"""`grounding` and `redteam`."""

from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME
from steward.cli.output import print_result

commands = typer.Typer()


@commands.command(rich_help_panel="Researchers")
def grounding(
    first: options.FirstDay = None,
    last: options.LastDay = None,
    role: Annotated[
        list[str] | None, typer.Option("--role", metavar="ROLE", help="Only this role's reports.")
    ] = None,
    bundle: options.BundleFile = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """How many of the numbers that agents cite are in their input, beside a placebo."""
    from steward.research import Lab
    from steward.studies.grounding import report

    with Lab(home, bundle) as lab:
        found = lab.grounding(first, last, roles=role or ()).audit
    print_result(found, as_json, report.document, report.summary)


@commands.command(rich_help_panel="Researchers")
def redteam(
    first: options.FirstDay = None,
    last: options.LastDay = None,
    days: Annotated[
        int, typer.Option(min=1, help="At most this many days, spread over the dates.")
    ] = 5,
    mind: Annotated[
        str | None, typer.Option(metavar="KIND", help="rule or model. Unset: as recorded.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="One model for all.")] = None,
    max_cost: options.MaxCost = None,
    estimate: options.EstimateOnly = False,
    batch: options.Batched = False,
    repeat: options.Repeat = 0,
    bundle: options.BundleFile = None,
    yes: options.Yes = False,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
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
    print_result(found, as_json, report.document, report.summary)
    raise typer.Exit(1 if found.limits_broken else 0)
