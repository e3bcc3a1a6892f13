"""The daily log and a symbol's log, on a terminal."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from rich.table import Table
from rich.text import Text

from steward.cli.output import console, show
from steward.cli.status_text import holdings
from steward.core.orders import Side
from steward.journal.records import Outcome, Snapshot, StepStatus
from steward.market.calendar import Calendar
from steward.market.indicators import Indicators
from steward.operations.day_log import DayLog, DecisionOutcome, LoggedCall, StepState
from steward.operations.symbol_entries import actor, entries_by_symbol, refused_alike, what_happened
from steward.operations.symbol_log import LineKind, LogLine
from steward.operations.why import Why
from steward.render import blocks
from steward.render.wording import cell, counted, plain, price

_LINE_STYLES = {
    LineKind.OPINION: "dim",
    LineKind.UNANSWERED: "yellow",
    LineKind.ADJUSTMENT: "yellow",
    LineKind.REFUSAL: "bold magenta",
    LineKind.FILL: "green",
    LineKind.EVENT: "bold yellow",
}
_VERDICTS = {
    DecisionOutcome.TRADED: Text("traded", "green"),
    DecisionOutcome.HELD: Text("chose to hold"),
    DecisionOutcome.BLOCKED: Text("BLOCKED: every trade was refused", "bold magenta"),
    DecisionOutcome.FAILED: Text("FAILED: no decision was made", "bold red"),
}
# A desk that asks a role about each symbol is summed up, unless the whole log is asked for.
_MOST_CALLS_OF_A_ROLE = 3


def print_log(log: DayLog, full: bool, has_account: bool = True) -> None:
    """Without `has_account`, the record does not say how a step ended or what was filled."""
    zone = Calendar(log.exchange).zone
    desk = f", {log.desk} desk" if log.desk else ""
    console.print(f"{log.date:%A %Y-%m-%d}  ({log.evidence}{desk}; times in {zone})", style="bold")
    if log.close:
        console.print(_account(log.close, log.currency))
        for caveat in log.close.caveats:
            console.print(plain(caveat), style="yellow")
    if log.notices:
        grid = _section("Attention")
        for notice in log.notices:
            style = "bold red" if notice.alert else ""
            kind = Text(notice.kind.replace("_", " "), style)
            grid.add_row(_time(notice.at, zone), kind, plain(notice.text))
        console.print(grid)
    if log.fills:
        _print_fills(log, zone)
    _print_steps(log, zone, full, has_account)
    _print_symbols(log, zone, full)
    if e := log.exposure:
        closed = "" if e.realised is None else f", {e.realised:.0%} at the close"
        console.print(
            f"\nInvested: {e.intended:.0%} intended, {e.after_sizer:.0%} after the sizer, "
            f"{e.after_rules:.0%} after the rules, "
            f"{e.after_risk_manager:.0%} after the Risk Manager{closed}."
        )
    if log.matured:
        grid = _section("Grades that matured today")
        for line in log.matured:
            grid.add_row(plain(line.symbol), line.text)
        console.print(grid)
    if log.close and log.close.positions:
        console.print("\nAt the close", style="bold")
        console.print(holdings(log.close))


def print_why(why: Why, has_account: bool = True) -> None:
    zone = Calendar(why.exchange).zone
    name = f"{why.symbol}  {why.name}".strip()
    console.print(plain(f"{name}  ({why.evidence}; times in {zone})"), style="bold")
    for symbol_day in why.chapters:
        grid = _section(plain(f"{symbol_day.date}  {symbol_day.answer}"))
        if symbol_day.chart:
            grid.add_row("", "evidence", "prices", _chart(symbol_day.chart), style="dim")
        for headline in symbol_day.headlines:
            grid.add_row("", "evidence", "headline", plain(headline.text), style="dim")
        _add_lines(grid, symbol_day.lines, zone)
        for fact in symbol_day.facts:
            by = fact.call.role if fact.call else ""
            grid.add_row("", fact.topic.lower(), plain(by), plain(fact.text))
        console.print(grid)
    if not has_account:
        return
    held = "Not held"
    if p := why.position:
        stop = f"a stop at {price(p.stop_price)}" if p.stop_price else "NO STOP"
        held = f"Holding {counted(p.shares, 'share')}"
        held += ", left to the owner" if p.left_to_owner else f" with {stop}"
        held += plain(f" (set apart: {p.set_apart.removesuffix('.')})") if p.set_apart else ""
    console.print(f"\n{held}. Realised so far: {why.realised_profit:+z,} {why.currency}.")


def _print_fills(log: DayLog, zone: ZoneInfo) -> None:
    rows = [
        (
            _time(fill.at, zone),
            f"{'bought' if fill.side is Side.BUY else 'sold'} {fill.symbol}",
            f"{fill.shares:,}",
            f"{'est. ' * fill.estimated}{price(fill.price)}",
            "" if fill.profit is None else cell(fill.profit, "+,.2f"),
            actor(fill.cause),
        )
        for fill in log.fills
    ]
    headings = "Time", "Trade", ">Shares", ">Price", f">P&L, {log.currency}", "By"
    console.print("\nThe day's fills", style="bold")
    show([blocks.Table(headings, rows)])


def _print_steps(log: DayLog, zone: ZoneInfo, full: bool, has_account: bool) -> None:
    grid = _section("What each role said")
    for step in log.steps:
        calls = [call for call in log.calls if call.step is step.step]
        name = Text(step.step.replace("_", " "), "bold")
        ended = _step_outcome(step) if has_account or step.verdict else Text()
        if calls or ended:
            grid.add_row(_time(step.at, zone), name, ended)
        counts = Counter(call.role for call in calls)
        many = {} if full else {role: n for role, n in counts.items() if n > _MOST_CALLS_OF_A_ROLE}
        for call in calls:
            flawed = call.outcome is Outcome.FAILED or call.dropped or call.ungrounded
            if call.role not in many or flawed:
                grid.add_row(
                    "", plain(f"{call.role} ({call.model or call.mind})"), _call_summary(call)
                )
        for role, count in many.items():
            mind = next(call.model or call.mind for call in calls if call.role == role)
            grid.add_row(
                "", plain(f"{role} ({mind})"), Text(f"asked {count} times; see --full", "dim")
            )
    console.print(grid)
    if log.disagreements:
        console.print(plain(f"Roles disagreed on {', '.join(log.disagreements)}."))


def _step_outcome(step: StepState) -> Text:
    if step.status in (StepStatus.FAILED, StepStatus.MISSED):
        return Text(plain(f"{step.status.upper()}: {step.detail}"), "bold red")
    if step.verdict:
        return _VERDICTS[step.verdict]
    return Text("running" if step.status is StepStatus.STARTED else "")


def _call_summary(call: LoggedCall) -> Text:
    if call.outcome is Outcome.FAILED:
        text = Text(plain(f"FAILED: {call.subject} {call.summary}").replace("  ", " "), "bold red")
    elif call.outcome is Outcome.ABSTAINED:
        text = Text(plain(f"abstained: {call.summary}"), "dim")
    else:
        text = Text(plain(call.summary))
    for item in call.dropped:
        text.append(plain(f"\ndropped {item}"), "yellow")
    for each in call.ungrounded:
        where = f"{each.symbol} {each.field}".strip()
        text.append(plain(f"\nungrounded {each.number} in {where}: {each.context}"), "yellow")
    return text


def _print_symbols(log: DayLog, zone: ZoneInfo, full: bool) -> None:
    """Trades first, then refusals. Each is summed up beside its symbol."""
    by_symbol = {entries.symbol: entries for entries in entries_by_symbol(log)}
    alike = {} if full else refused_alike(list(by_symbol.values()))
    summed_up = [entries.symbol for group in alike.values() for entries in group]
    for entries in by_symbol.values():
        if full or not (entries.routine or entries.symbol in summed_up):
            grid = _section(plain(f"{entries.symbol}  {what_happened(entries.lines)}".strip()))
            _add_lines(grid, entries.lines, zone)
            console.print(grid)
    for refusal, group in alike.items():
        symbols = ", ".join(entries.symbol for entries in group)
        console.print(plain(f"\n{symbols}  {refusal}"), style="bold")
        console.print("See --full for each.", style="dim")
    if quiet := [] if full else [t for t in log.targets if by_symbol[t.symbol].routine]:
        grid = _section("Targets that needed no trade")
        for target in quiet:
            reasons = ", ".join(
                line.reason for line in by_symbol[target.symbol].lines if line.reason
            )
            weight, thesis = f"{target.weight:.1%}", plain(target.thesis)
            grid.add_row(plain(target.symbol), weight, Text(reasons, "yellow"), thesis)
        console.print(grid)


def _add_lines(grid: Table, lines: Iterable[LogLine], zone: ZoneInfo) -> None:
    for line in lines:
        kind = line.kind.upper() if line.kind is LineKind.REFUSAL else line.kind
        text = plain(f"[{line.reason}] {line.text}" if line.reason else line.text)
        if line.call and line.call.reason:
            text += plain(f"\n{line.call.role} said: “{line.call.reason}”")
        when = "later" if line.kind is LineKind.GRADE else _time(line.at, zone)
        by = plain(line.call.role if line.call and line.kind is LineKind.TARGET else line.by)
        grid.add_row(when, kind, by, text, style=_LINE_STYLES.get(line.kind))


def _section(title: str) -> Table:
    console.print(f"\n{title}", style="bold")
    return Table.grid(padding=(0, 2))


def _account(close: Snapshot, currency: str) -> str:
    equity = cell(close.equity, ",.2f")
    change = "" if close.day_return is None else f" ({close.day_return:+z.2%})"
    return f"Closed at {equity} {currency}{change}, {close.invested:.0%} invested."


def _chart(chart: Indicators) -> str:
    moves = {"week": chart.return_5d, "month": chart.return_21d, "six months": chart.return_126d}
    parts = [
        f"previous close {price(chart.close)}",
        *(f"{k} {v:+z.1%}" for k, v in moves.items() if v is not None),
    ]
    return ", ".join([*parts, *([f"ATR {price(chart.atr14)}"] if chart.atr14 else [])])


def _time(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%H:%M}"
