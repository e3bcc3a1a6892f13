"""`status` and `ack`."""

from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, command_line
from steward.cli.output import console, print_json
from steward.cli.record import open_home
from steward.errors import InputError
from steward.market.clock import WallClock
from steward.render.wording import counted, plain

commands = typer.Typer()


@commands.command(rich_help_panel="Operators")
def status(
    liveness: Annotated[
        bool,
        typer.Option(
            "--liveness", help="For a health check: fail only if ticks or steps are not completing."
        ),
    ] = False,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Show the state, steps, stops, limits, sources and spending. Exits 1 if anything is wrong."""
    from steward.cli.status_text import print_alerts, print_status
    from steward.journal.database import JournalUnavailable
    from steward.operations.problems import Problem, ProblemKind, unusable
    from steward.operations.status import Health, TradingState, read_status

    this_home = open_home(home)
    try:
        with this_home.journal() as journal:
            found = read_status(this_home, journal, WallClock())
    except (InputError, JournalUnavailable) as error:
        if isinstance(error, InputError) and not (this_home.exists and this_home.has_writer()):
            raise
        problem = Problem(ProblemKind.JOURNAL, unusable(error), stalls=True)
        if as_json:
            print_json({"health": Health.STALLED, "problems": [problem]})
        else:
            console.print(plain(problem.message), style="red")
        raise typer.Exit(1) from None
    if as_json:
        print_json(found)
    elif found.state is TradingState.NEW and not found.problems:
        console.print(f"Nothing has traded in {this_home.path} yet.")
        console.print(f"Next: {command_line('doctor', home)}, then {command_line('run', home)}")
    else:
        print_status(found, brief=liveness)
        if found.unread_alerts and not liveness:
            unread = counted(len(found.unread_alerts), "unread alert")
            console.print(f"\n{unread} since {found.unread_alerts[0].date}", style="bold yellow")
            print_alerts(found.unread_alerts)
            console.print(f"To clear them: {command_line('ack', home)}", soft_wrap=True)
    if not (found.is_alive if liveness else found.health is Health.OK):
        raise typer.Exit(1)


@commands.command(rich_help_panel="Operators")
def ack(home: options.HomePath = DEFAULT_HOME, as_json: options.Json = False) -> None:
    """Clear the unread alerts from `status` and the console. They stay in the log."""
    from steward.cli.status_text import print_alerts
    from steward.operations.alerts import acknowledge, unread_alerts

    with open_home(home).journal() as journal:
        cleared = acknowledge(journal, WallClock().now())
        left = unread_alerts(journal).alerts
    if as_json:
        print_json({"acknowledged": cleared, "unread_alerts": left})
    elif cleared:
        console.print(f"Cleared {counted(len(cleared), 'alert')}.")
        print_alerts(cleared)
    else:
        console.print("No alert is unread.")
