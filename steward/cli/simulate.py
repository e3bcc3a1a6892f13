"""`init` and `simulate`."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, check_where_to_run, command_line, confirm_spending
from steward.cli.output import console, errors, print_json, progress
from steward.cli.record import open_home
from steward.errors import InputError
from steward.render.wording import counted, dollars, plain, some

if TYPE_CHECKING:
    from steward.day.simulation_summary import SimulationSummary
    from steward.settings import Settings

commands = typer.Typer()


@commands.command(rich_help_panel="Starting")
def init(home: options.HomePath = DEFAULT_HOME) -> None:
    """Make a home: settings, journal and prompt repository. An existing one is kept as it is."""

    this_home = open_home(home)
    existed = this_home.exists
    this_home.create()
    mind = this_home.settings.mind
    console.print(
        f"{'Kept the' if existed else 'Made a'} home at {this_home.path}, with {mind} minds."
    )
    console.print(
        f"Settings are in {this_home.settings_path}; keys go in {this_home.path / '.env'}."
    )
    console.print(f"Next: {command_line('doctor', home)}, then {command_line('run', home)}")


@commands.command(rich_help_panel="Starting")
def simulate(
    data: options.DataPath,
    first: options.FirstDay = None,
    last: options.LastDay = None,
    seed: options.Seed = 0,
    mind: options.Mind = None,
    desk: Annotated[
        str | None,
        typer.Option(help="A desk, FILE.py:FUNCTION or FILE.csv, in place of the setting."),
    ] = None,
    assignments: options.Assignments = None,
    mask: options.Masked = False,
    max_cost: options.MaxCost = None,
    estimate: options.EstimateOnly = False,
    workers: options.Workers = None,
    cluster: options.ClusterAddress = None,
    yes: options.Yes = False,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Trade past days on the simulated broker. Run it again to resume or to go further."""
    with _loading():
        from steward.day import simulation
        from steward.operations.simulate import NO_MASKED_SWEEP, overridden
        from steward.operations.simulate import simulate as simulate_in
        from steward.overrides import parse_assignments, sweep_of
        from steward.settings import Settings, as_given

    given = as_given(parse_assignments(assignments or ()))
    if (sweep := sweep_of(Settings, given)).points:
        from steward.cli.lab import TerminalLab, run_closed_loop

        if mask:
            raise InputError(NO_MASKED_SWEEP)
        check_where_to_run(workers, cluster)
        with TerminalLab(home, None, yes, "Simulating") as lab:
            points = lab.sweep(data, first, last, overrides=given, seed=seed, mind=mind, desk=desk)
            run_closed_loop(lab, points, estimate, max_cost, workers, cluster, as_json)
        return
    if estimate or workers or cluster or max_cost is not None:
        raise InputError(
            "--max-cost, --estimate, --workers and --cluster are for a sweep, such as --set "
            "'limits.stop_atr=[2, 3, 4]'. One simulation spends under models.daily_cap."
        )
    this_home, overrides = overridden(open_home(home), sweep.fixed, mask, mind=mind, desk=desk)
    settings = this_home.settings
    with _loading():
        folder = simulation.open_data(data, settings.market)
        sessions = simulation.sessions_to_simulate(this_home, folder, first, last)
        folder.sources()  # So that a bad file is refused before a home is made.
    _agree_to_spend(settings, this_home.environ, len(sessions), mask, yes)
    this_home.create()
    with progress("Simulating") as advance:
        summary = simulate_in(
            this_home, folder, first, last, seed, advance, overrides=overrides, masked=mask
        )
    if as_json:
        print_json(summary)
        return
    print_summary(summary)
    console.print(f"Next: {command_line(f'log {summary.last}', home)}")
    if settings.shadows or settings.mind == "model":
        console.print(f"Shadows: {command_line('shadows', home)}")


@contextmanager
def _loading() -> Iterator[None]:
    """Libraries and data are here to stay, and searching them for garbage is a tenth of a run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


def print_summary(summary: "SimulationSummary") -> None:
    from steward.overrides import describe

    change = summary.end_equity / summary.start_equity - 1
    trips = ", ".join(map(str, summary.breaker_days))
    days = counted(summary.days, "day")
    console.print(f"{summary.first} to {summary.last}: {days}", style="bold")
    console.print(f"  Evidence  {summary.evidence}, {summary.mind} minds")
    for since, overrides in summary.overrides.items():
        console.print(plain(f"  Settings  {describe(overrides)}, from {since}"))
    equity = f"{summary.start_equity:,} -> {summary.end_equity:,} {summary.currency}"
    console.print(f"  Equity    {equity} ({change:+z.2%})")
    for caveat in summary.caveats:
        console.print(plain(f"            {caveat}"), style="yellow")
    console.print(f"  Fills     {summary.fills:,}")
    console.print(f"  Breaker   tripped {trips}" if trips else "  Breaker   never tripped")
    if summary.failures:
        console.print(f"  Failures  {summary.failures:,} calls or steps: see the log", style="red")
    for name, cause in summary.stopped_shadows.items():
        console.print(plain(f"  Shadow    {name} stopped: {cause}"), style="red")
    for warning in summary.cautions:
        console.print(plain(f"{some(warning.names)}: {warning.advice}"), style="yellow")


def _agree_to_spend(
    settings: "Settings", environ: dict[str, str], days: int, mask: bool, yes: bool
) -> None:
    from steward.day.minds import check_ready, daily_estimate

    accounts = settings.of_each_account()
    if not (paying := [each for each in accounts if each.mind == "model"]):
        return
    for each in paying:
        check_ready(each.models, environ, *accounts)
    daily = sum(daily_estimate(each).cost for each in paying)
    cap = sum(each.models.daily_cap for each in paying)
    if with_models := sum(each.mind == "model" for each in accounts[1:]):
        errors.print(f"With {counted(with_models, 'shadow')} on models, if no answer is reused:")
    research = "The probe of the mask" if mask else "Learning after a quarter's end"
    errors.print(
        f"Models will cost an estimated {dollars(daily * days)} for {counted(days, 'day')} "
        f"({dollars(daily)} a day), and at most {dollars(cap * days)} under the daily cap. Days "
        f"already simulated cost nothing. {research} adds at most "
        f"{dollars(settings.models.research_daily_cap)} for each day that the run lasts."
    )
    confirm_spending(yes)
