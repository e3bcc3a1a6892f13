"""`status`."""

from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli.options import DEFAULT_HOME, HomeOption, JsonOption, command_line
from steward.cli.output import console, plain, print_json, table
from steward.errors import InputError

if TYPE_CHECKING:
    from steward.reports.status import Status

commands = typer.Typer()


@commands.command(rich_help_panel="Operators")
def status(
    liveness: Annotated[
        bool,
        typer.Option(
            "--liveness", help="For a health check: fail only if ticks or steps are not completing."
        ),
    ] = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Show the state, steps, stops, limits, sources and spending. Exits 1 if anything is wrong."""
    from steward.home import Home
    from steward.market.clock import WallClock
    from steward.memory.journal import JournalUnavailable
    from steward.reports.problems import Problem, Trouble
    from steward.reports.status import Health, State, read_status

    place = Home(home)
    try:
        with place.journal() as journal:
            found = read_status(place, journal, WallClock())
    except (InputError, JournalUnavailable) as error:
        if isinstance(error, InputError) and not (place.exists and place.has_writer()):
            raise
        problem = Problem(Trouble.JOURNAL, f"The journal cannot be read: {error}", stalls=True)
        if as_json:
            print_json({"health": Health.STALLED, "problems": [problem]})
        else:
            console.print(plain(problem.message), style="red")
        raise typer.Exit(1) from None
    if as_json:
        print_json(found)
    elif found.state is State.NEW:
        console.print(f"Nothing has traded in {place.path} yet.")
        console.print(f"Next: {command_line('doctor', home)}, then {command_line('run', home)}")
    else:
        _show(found, brief=liveness)
    if not (found.is_alive if liveness else found.health is Health.OK):
        raise typer.Exit(1)


def _show(status: "Status", brief: bool) -> None:
    from steward.market.calendar import Calendar

    zone = Calendar(status.exchange).zone
    when = "simulated time " * (status.state == "simulated") + _time(status.at, zone)
    console.print(f"{status.state.capitalize()}, {status.health}, at {when}", style="bold")
    for problem in status.problems:
        style = "red" if problem.stalls else "yellow"
        console.print(f"  ! {plain(problem.message)}", style=style)
    if brief:
        return
    for label, text in _facts(status, zone):
        console.print(f"  {label:<10}{plain(text)}")
    if status.limits:
        limits = table("Limit", ">Used", ">Most", ">Room", "Nearest")
        for room in status.limits:
            figures = (f"{figure:.2%}" for figure in (room.used, room.most, room.left))
            limits.add_row(room.limit.replace("_", " "), *figures, plain(room.subject))
        console.print("", limits)
    if (account := status.account) and account.positions:
        holdings = table("Holding", ">Shares", ">Price", ">Weight", ">Stop", ">Covered")
        for p in account.positions:
            prices = _money(p.mark), f"{account.weight(p):.1%}", _money(p.stop_price)
            holdings.add_row(plain(p.symbol), f"{p.shares:,}", *prices, f"{p.stop_shares:,}")
        console.print("", holdings)


def _facts(status: "Status", zone: tzinfo) -> list[tuple[str, str]]:
    facts = [("Evidence", f"{status.evidence}, {status.mind} minds, {status.desk} desk")]
    if account := status.account:
        equity = f"{_money(account.equity)} {status.currency}, cash {_money(account.cash)}"
        facts.append(("Equity", f"{equity}, as of {_time(account.at, zone)}"))
    if status.stop_coverage is not None:
        facts.append(("Stops", f"cover {status.stop_coverage:.1%} of the shares held"))
    if checked := status.breaker_checked_at:
        verdict = "tripped, and halted for the day," if status.halted else "last checked"
        facts.append(("Breaker", f"{verdict} {_time(checked, zone)}"))
    if last := status.last_step:
        facts.append(("Last step", f"{last.step} of {last.day}, done {_time(last.at, zone)}"))
    if coming := status.next_step:
        state = f", {coming.status}" if coming.status else ""
        facts.append(("Next step", f"{coming.step}, due {_time(coming.due, zone)}{state}"))
    if status.restrictions.paused is not None:
        facts.append(("Paused", status.restrictions.paused))
    facts += [("Locked", f"{s}: {why}") for s, why in sorted(status.restrictions.locks.items())]
    if status.sources:
        answering = sum(source.ok for source in status.sources)
        facts.append(("Sources", f"{answering} of {len(status.sources)} answered"))
    spent = status.spending
    sign = "$" if status.currency == "USD" else "US$"
    today = f"{sign}{spent.today:,.2f} today, of {sign}{spent.daily_cap:,.2f}"
    facts.append(("Models", f"{today}; {sign}{spent.month:,.2f} this month"))
    return facts + [("Alert", f"{a.at.astimezone(zone):%H:%M} {a.message}") for a in status.alerts]


def _time(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"


def _money(amount: object) -> str:
    return "none" if amount is None else f"{amount:,.2f}"
