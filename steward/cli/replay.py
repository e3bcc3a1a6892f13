"""`steward replay`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from steward.cli import options, stored_runs
from steward.cli.options import DEFAULT_HOME, check_where_to_run, command_line, runs_subcommand
from steward.cli.output import print_result
from steward.errors import InputError

commands = typer.Typer()
replay = typer.Typer()
replay.add_typer(stored_runs.commands)
commands.add_typer(replay, name="replay", rich_help_panel="Researchers")


def _change(name: str, metavar: str, help: str) -> object:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="The change")


@replay.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    first: options.FirstDay = None,
    last: options.LastDay = None,
    prompt: Annotated[
        list[str] | None, _change("--prompt", "ROLE=FILE", "Another base prompt for a role.")
    ] = None,
    revision: Annotated[
        str | None, _change("--revision", "REV", "The prompts of a git revision.")
    ] = None,
    model: Annotated[str | None, _change("--model", "ID", "Another model.")] = None,
    desk: Annotated[str | None, _change("--desk", "NAME", "Another desk, or your own.")] = None,
    without: Annotated[
        list[str] | None, _change("--without", "LAYER", "Remove a layer of memory, or all.")
    ] = None,
    mind: Annotated[
        str | None,
        _change("--mind", "KIND", "rule or model. With another change, it holds for both arms."),
    ] = None,
    role: Annotated[
        list[str] | None, _change("--role", "ROLE", "Only this role's calls, and what they reach.")
    ] = None,
    assignments: Annotated[
        list[str] | None, _change("--set", "KEY=VALUE", "Another setting. A list makes a sweep.")
    ] = None,
    mask: options.Masked = False,
    closed_loop: Annotated[
        bool, typer.Option("--closed-loop", help="Each arm trades with its own book and memory.")
    ] = False,
    data: Annotated[
        Path | None, typer.Option(help="For --closed-loop: a simulation's data, if it has moved.")
    ] = None,
    workers: options.Workers = None,
    cluster: options.ClusterAddress = None,
    max_cost: options.MaxCost = None,
    estimate: options.EstimateOnly = False,
    batch: options.Batched = False,
    repeat: options.Repeat = 0,
    margin_scale: Annotated[float, typer.Option(help="Multiplies the margins of 'inert'.")] = 1.0,
    bundle: options.BundleFile = None,
    yes: options.Yes = False,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Run recorded days under a change, against a baseline. With none, play them back exactly."""
    if runs_subcommand(context):
        return
    from steward.cli.lab import TerminalLab, print_estimate, run_closed_loop
    from steward.overrides import parse_assignments, sweep_of
    from steward.replay.experiment.report import document
    from steward.replay.experiment.summary import summary
    from steward.replay.playback import playback_blocks
    from steward.settings import Settings
    from steward.studies.experiment import sweep_blocks, sweep_summary

    roles, overrides = role or [], parse_assignments(assignments or ())
    is_sweep = bool(sweep_of(Settings, overrides).points)
    check_where_to_run(workers, cluster)
    if not closed_loop and (data or ((workers or cluster) and not is_sweep)):
        raise InputError(
            "--data needs --closed-loop. --workers and --cluster need that or a sweep."
        )
    if closed_loop and margin_scale != 1:
        raise InputError("A closed loop has no margins. Leave out --margin-scale.")
    if not any((prompt, revision, model, desk, without, mind, overrides, mask, closed_loop)):
        if estimate:
            raise InputError("Playback is free. Name a change to estimate, such as --desk quartet.")
        with TerminalLab(home, bundle) as lab:
            played = lab.playback(first, last, roles=roles)
        print_result(played, as_json, playback_blocks)
        raise typer.Exit(1 if played.days_changed else 0)
    with TerminalLab(home, bundle, yes) as lab:
        experiment = lab.experiment(
            first,
            last,
            prompts=dict(_prompt_file(each, roles) for each in prompt or ()),
            revision=revision,
            model=model,
            mind=mind,
            desk=desk,
            without=without or (),
            roles=roles,
            repeat=repeat,
            batch=batch,
            overrides=overrides,
            mask=mask,
        )
        if closed_loop:
            loop = experiment.closed_loop(data)
            run_closed_loop(lab, loop, estimate, max_cost, workers, cluster, as_json)
            return
        if estimate:
            print_estimate(experiment.estimate(), as_json)
            return
        if is_sweep:
            swept = experiment.sweep(
                max_cost, margin_scale=margin_scale, workers=workers, cluster=cluster
            )
            lab.close()  # Ends the progress bar.
            blocks = partial(sweep_blocks, show_one=command_line("replay show RUN", home))
            print_result(swept, as_json, blocks, sweep_summary)
            return
        result = experiment.run(max_cost, margin_scale=margin_scale)
    show_all = command_line(f"replay show {result.id}", home)
    print_result(result.run, as_json, partial(document, show_all=show_all), summary)


def _prompt_file(given: str, roles: list[str]) -> tuple[str, Path]:
    """ROLE=FILE, or a FILE alone if one --role or the file's own name says whose it is."""
    from steward.agents.desks.catalogue import ROLES

    role, equals, file = given.partition("=")
    if equals and not Path(given).is_file():
        return role, Path(file)
    if len(roles) == 1:
        return roles[0], Path(given)
    if (role := Path(given).stem) not in ROLES:
        raise InputError(f"Say whose prompt {given} is, as in --prompt technical={given}.")
    return role, Path(given)
