"""`steward replay`, and its `list`, `show`, `why` and `export` of stored runs."""

import sys
from datetime import date
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, command_line, parse_symbol, runs_subcommand
from steward.cli.output import console, print_json, print_result, show
from steward.cli.overwriting import check_output
from steward.cli.record import open_home
from steward.errors import InputError

commands = typer.Typer(name="replay")

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="Its id, or the start of it.")]


def _change(name: str, metavar: str, help: str) -> object:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="The change")


@commands.callback(invoke_without_command=True)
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
    options.check_where_to_run(workers, cluster)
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


@commands.command("list")
def list_(home: options.HomePath = DEFAULT_HOME, as_json: options.Json = False) -> None:
    """The stored runs, newest first."""
    from steward.replay.experiment import report as experiment
    from steward.studies.stored_replays import every_outline

    runs = every_outline(open_home(home).research)
    if as_json:
        print_json({"runs": runs})
    elif not runs:
        console.print(f"No run is stored yet. Try: {command_line('replay --desk quartet', home)}")
    else:
        show([experiment.listing(runs)])


@commands.command("show")
def show_run(
    name: RunArgument, home: options.HomePath = DEFAULT_HOME, as_json: options.Json = False
) -> None:
    """A stored run, with every day on which the books differ."""
    from steward.studies.stored_replays import document_of, load_replay, summary_of

    found = load_replay(open_home(home).research, name)
    print_result(found, as_json, document_of, summary_of)


@commands.command("why")
def why_run(
    name: RunArgument,
    symbol: Annotated[str | None, typer.Argument(metavar="SYMBOL", help="Unset: all.")] = None,
    day: Annotated[date | None, options.day("--date", "One day.")] = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """The candidate's reasoning beside the baseline's. By default, on the first day it differs."""
    from steward.replay.experiment import reasoning
    from steward.studies.stored_replays import load_replay, reasoning_of

    research = open_home(home).research
    stored = reasoning_of(research, load_replay(research, name))
    rows = reasoning.chosen_reasoning(stored, day, parse_symbol(symbol) if symbol else None)
    print_result(rows, as_json, reasoning.reasoning_blocks, lambda rows: {"reasoning": rows})


class RunTable(StrEnum):
    EFFECTS = "effects"
    DAYS = "days"
    DIFFERENCES = "differences"
    REASONING = "reasoning"
    FILLS = "fills"


@commands.command("export")
def export_run(
    name: RunArgument,
    part: Annotated[RunTable, typer.Option("--table", help="Which table.")] = RunTable.DAYS,
    html: Annotated[Path | None, typer.Option(help="Write a page instead.")] = None,
    home: options.HomePath = DEFAULT_HOME,
) -> None:
    """Print a table of a stored run as CSV."""
    from steward.operations import exports
    from steward.render.html import write_html
    from steward.studies.stored_replays import document_of, load_replay, table_of

    found = load_replay(open_home(home).research, name)
    if html is None:
        table = table_of(open_home(home).research, found, part)
        exports.write_csv([table.headings, *table.rows], sys.stdout)
        return
    check_output(html, journal=open_home(home).journal_path)
    document = document_of(found)
    write_html(html, document.title, document.page_blocks())
    console.print(f"Wrote {html}")
