"""A home's status and its holdings, on a terminal."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from rich.table import Table
from rich.text import Text

from steward.cli.output import console
from steward.journal.alerts import Alert
from steward.journal.records import PositionState, Snapshot
from steward.market.calendar import Calendar
from steward.operations.alerts import condensed
from steward.operations.status import Status, TradingState
from steward.render.terminal import table
from steward.render.wording import cell, dollars, fractions, plain, price, spaced


def print_status(status: Status, brief: bool) -> None:
    zone = Calendar(status.exchange).zone
    when = "simulated time " * (status.state is TradingState.SIMULATED) + _time(status.at, zone)
    health = "" if status.state is TradingState.STOPPED else f", {status.health},"
    console.print(f"{status.state.capitalize()}{health} at {when}", style="bold")
    grid = Table.grid(padding=(0, 2))
    for problem in status.problems:
        label, style = ("Stalled", "red") if problem.stalls else ("Problem", "yellow")
        grid.add_row(f"  {label}", plain(problem.message), style=style)
    for label, text in [] if brief else _facts(status, zone):
        grid.add_row(f"  {label}", plain(text))
    console.print(grid)
    if brief:
        return
    if status.limits:
        limits = table("Limit", ">Used", ">Most", ">Room", "Nearest")
        for headroom in status.limits:
            figures = (f"{figure:.2%}" for figure in (headroom.used, headroom.most, headroom.left))
            limits.add_row(spaced(headroom.limit), *figures, plain(headroom.subject))
        console.print("", limits)
    if status.account and status.account.positions:
        console.print("", holdings(status.account))


def print_alerts(alerts: Sequence[Alert]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    for alert, earlier in condensed(alerts):
        more = f" (and {earlier:,} earlier of this kind)" if earlier else ""
        grid.add_row(f"  {alert.date}", spaced(alert.kind), plain(alert.message + more))
    console.print(grid)


def holdings(account: Snapshot) -> Table:
    result = table("Symbol", ">Shares", ">Price", ">Weight", ">Gain", ">Stop")
    for p in account.positions:
        mark, weight = price(p.mark) if p.mark else "unknown", cell(account.weight(p), ".1%")
        mark += " (set apart)" if p.set_apart else ""
        gain = cell(p.mark / p.entry_price - 1, "+.1%") if p.mark and p.entry_price else ""
        result.add_row(plain(p.symbol), f"{p.shares:,}", mark, weight, gain, _stop(p))
    return result


def _stop(position: PositionState) -> Text:
    unprotected = position.unprotected_shares
    if position.left_to_owner:
        return Text("left to the owner", "dim")
    if position.stop_price and unprotected <= 0 < position.shares:
        return Text(price(position.stop_price))
    return Text("SHORT" if position.shares < 0 else f"{unprotected:,} BARE", "bold red")


def _facts(status: Status, zone: tzinfo) -> list[tuple[str, str]]:
    facts = [("Evidence", f"{status.evidence}, {status.mind} minds, {status.desk} desk")]
    if status.running_since:
        facts.append(("Daemon", f"started {_time(status.running_since, zone)}"))
    if account := status.account:
        equity, cash = cell(account.equity, ",.2f"), cell(account.cash, ",.2f")
        as_of = _time(account.at, zone)
        facts.append(("Equity", f"{equity} {status.currency}, cash {cash}, as of {as_of}"))
        facts += [("", caveat) for caveat in account.caveats]
        if parts := fractions(account.fractions):
            facts.append(("Fractions", f"{parts}: never traded, and with no stop"))
    if status.stop_coverage is not None:
        facts.append(("Stops", f"cover {status.stop_coverage:.1%} of the shares held"))
    if checked := status.breaker_checked_at:
        verdict = "tripped, and halted for the day," if status.halted else "last checked"
        facts.append(("Breaker", f"{verdict} {_time(checked, zone)}"))
    if last := status.last_step:
        done = _time(last.at, zone)
        facts.append(("Last step", f"{spaced(last.step)} of {last.date}, done {done}"))
    if coming := status.next_step:
        due = _time(coming.due, zone) + (f", {coming.status}" if coming.status else "")
        facts.append(("Next step", f"{spaced(coming.step)}, due {due}"))
    if status.restrictions.paused is not None:
        facts.append(("Paused", status.restrictions.paused))
    facts += [("Locked", f"{s}: {why}") for s, why in sorted(status.restrictions.locks.items())]
    left = sorted(status.restrictions.left_to_owner.items())
    facts += [("Left to the owner", f"{symbol}: {why}") for symbol, why in left]
    if status.sources:
        answering = sum(source.ok for source in status.sources)
        facts.append(("Sources", f"{answering} of {len(status.sources)} answered"))
    spent = status.spending
    today = f"{dollars(spent.today)} today, of {dollars(spent.daily_cap)}"
    facts.append(("Models", f"{today}; {dollars(spent.month)} this month"))
    return facts


def _time(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"
