"""`steward replay`, its stored runs, and `steward export bundle`."""

import sys
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli.export import export
from steward.cli.options import (
    DEFAULT_HOME,
    BatchOption,
    BundleOption,
    ClusterOption,
    EstimateOption,
    FromOption,
    HomeOption,
    JsonOption,
    MaskOption,
    MaxCostOption,
    RepeatOption,
    ToOption,
    WorkersOption,
    YesOption,
    check_where_to_run,
    command_line,
    parse_day,
    parse_symbol,
)
from steward.cli.output import console, print_json, show
from steward.errors import InputError

if TYPE_CHECKING:
    from steward.replay.experiment.runs import ExperimentRun
    from steward.studies.replay_sweep import SweepResult

commands = typer.Typer()
replay = typer.Typer()
commands.add_typer(replay, name="replay", rich_help_panel="Researchers")

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="Its id, or the start of it.")]


def _change(name: str, metavar: str, help: str) -> object:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="The change")


@replay.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    first: FromOption = None,
    last: ToOption = None,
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
    mask: MaskOption = False,
    closed_loop: Annotated[
        bool, typer.Option("--closed-loop", help="Each arm trades with its own book and memory.")
    ] = False,
    data: Annotated[
        Path | None, typer.Option(help="For --closed-loop: a simulation's data, if it has moved.")
    ] = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    max_cost: MaxCostOption = None,
    estimate: EstimateOption = False,
    batch: BatchOption = False,
    repeat: RepeatOption = 0,
    margin_scale: Annotated[float, typer.Option(help="Multiplies the margins of 'inert'.")] = 1.0,
    bundle: BundleOption = None,
    yes: YesOption = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Run recorded days under a change, against a baseline. With none, play them back exactly."""
    if name := context.invoked_subcommand:
        sources = (context.get_parameter_source(option) for option in context.params)
        if any(source and source.name == "COMMANDLINE" for source in sources):
            raise InputError(f"Options go after the command: steward replay {name} --help.")
        return
    from steward.cli.lab import TerminalLab, print_estimate, run_closed_loop
    from steward.overrides import parse_assignments, sweep_of
    from steward.replay import playback_report
    from steward.settings import Settings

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
        if as_json:
            print_json(played)
        else:
            show(playback_report.blocks(played))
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
            _print_sweep(swept, as_json, command_line("replay show RUN", home))
            return
        result = experiment.run(max_cost, margin_scale=margin_scale)
    _print_run(result.run, as_json, command_line(f"replay show {result.id}", home))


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


def _print_run(run: "ExperimentRun", as_json: bool, show_all: str) -> None:
    from steward.replay.experiment.report import document
    from steward.replay.experiment.summary import summary

    if as_json:
        print_json(summary(run))
    else:
        show(document(run, show_all))


def _print_sweep(sweep: "SweepResult", as_json: bool, show_one: str) -> None:
    from steward.replay.experiment.summary import summary
    from steward.studies.replay_sweep import blocks

    if as_json:
        runs = [summary(each.run) for each in sweep.results]
        print_json({"trials": len(runs), "runs": runs})
    else:
        show(blocks(sweep, show_one))


@replay.command("list")
def list_(home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False) -> None:
    """The stored runs, newest first."""
    from steward.home import Home
    from steward.replay.experiment import report as experiment
    from steward.studies.stored_replays import every_outline

    runs = every_outline(Home(home).research)
    if as_json:
        print_json({"runs": runs})
    elif not runs:
        console.print(f"No run is stored yet. Try: {command_line('replay --desk quartet', home)}")
    else:
        show([experiment.listing(runs)])


@replay.command("show")
def show_run(
    name: RunArgument, home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False
) -> None:
    """A stored run, with every day on which the books differ."""
    from steward.home import Home
    from steward.studies.stored_replays import document_of, load_replay, summary_of

    found = load_replay(Home(home).research, name)
    if as_json:
        print_json(summary_of(found))
    else:
        show(document_of(found))


@replay.command("why")
def why_run(
    name: RunArgument,
    symbol: Annotated[str | None, typer.Argument(metavar="SYMBOL", help="Unset: all.")] = None,
    day: Annotated[
        date | None, typer.Option("--date", parser=parse_day, metavar="DATE", help="One day.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """The candidate's reasoning beside the baseline's. By default, on the first day it differs."""
    from steward.home import Home
    from steward.replay.experiment import reasoning
    from steward.studies.stored_replays import load_replay, reasoning_of

    research = Home(home).research
    stored = reasoning_of(research, load_replay(research, name))
    rows = reasoning.chosen_reasoning(stored, day, parse_symbol(symbol) if symbol else None)
    if as_json:
        print_json({"reasoning": rows})
    else:
        show(reasoning.reasoning_blocks(rows))


class RunTable(StrEnum):
    EFFECTS = "effects"
    DAYS = "days"
    DIFFERENCES = "differences"
    REASONING = "reasoning"
    FILLS = "fills"


@replay.command("export")
def export_run(
    name: RunArgument,
    part: Annotated[RunTable, typer.Option("--table", help="Which table.")] = RunTable.DAYS,
    html: Annotated[Path | None, typer.Option(help="Write a page instead.")] = None,
    home: HomeOption = DEFAULT_HOME,
) -> None:
    """Print a table of a stored run as CSV."""
    from steward.home import Home
    from steward.operations import exports
    from steward.render.html import write_html
    from steward.studies.stored_replays import document_of, load_replay, table_of

    found = load_replay(Home(home).research, name)
    if html is None:
        table = table_of(Home(home).research, found, part)
        exports.write_csv([table.headings, *table.rows], sys.stdout)
        return
    document = document_of(found)
    write_html(html, document.title, document.page_blocks())
    console.print(f"Wrote {html}")


@export.command("bundle")
def export_bundle(
    file: Annotated[Path, typer.Argument(help="The new file, such as spring.steward.")],
    first: FromOption = None,
    last: ToOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Pack a recorded period, without secrets, for `steward replay --bundle` anywhere."""
    from steward.committed_prompts import load_prompts
    from steward.home import Home
    from steward.replay.bundle import write_bundle

    this_home = Home(home)
    with this_home.journal() as journal:
        packed = write_bundle(journal, load_prompts(this_home.prompts), first, last, file)
    if as_json:
        print_json(packed)
        return
    size = f"{packed.bytes / 1e6:,.2f} MB"
    console.print(f"Wrote {file}: {packed.first} to {packed.last}, {packed.days} days, {size}.")
    console.print("It holds your prompts, the account's size and trades, and vendors' data.")
