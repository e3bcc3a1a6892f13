"""The daily log and a symbol's story, on a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from rich.table import Table
from rich.text import Text

from steward.cli.output import console, plain, table
from steward.market.calendar import Calendar
from steward.market.indicators import Chart
from steward.memory.records import Outcome, Snapshot, StepStatus
from steward.reports.daylog import Call, DayLog, Verdict
from steward.reports.story import Line, LineKind, price
from steward.reports.why import Why

_LINE_STYLES = {
    LineKind.OPINION: "dim",
    LineKind.ADJUSTMENT: "yellow",
    LineKind.REFUSAL: "bold magenta",
    LineKind.FILL: "green",
    LineKind.EVENT: "bold yellow",
}
_VERDICTS = {
    Verdict.TRADED: Text("traded", "green"),
    Verdict.HELD: Text("chose to hold"),
    Verdict.BLOCKED: Text("BLOCKED by the core", "bold magenta"),
    Verdict.FAILED: Text("FAILED: no decision was made", "bold red"),
}
# A desk that asks a role about each symbol is summed up, unless the whole log is asked for.
_MOST_CALLS_OF_A_ROLE = 3


def print_log(log: DayLog, full: bool) -> None:
    zone = Calendar(log.exchange).zone
    desk = f", {log.desk} desk" if log.desk else ""
    console.print(f"{log.date:%A %Y-%m-%d}  ({log.evidence}{desk}; times in {zone})", style="bold")
    if log.close:
        console.print(_account(log.close, log.currency))
    if log.notices:
        grid = _section("Attention")
        for notice in log.notices:
            style = "bold red" if notice.alert else ""
            grid.add_row(
                _time(notice.at, zone),
                Text(notice.kind.replace("_", " "), style),
                plain(notice.text),
            )
        console.print(grid)
    _print_steps(log, zone, full)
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
        console.print(_holdings(log.close))


def print_why(why: Why) -> None:
    zone = Calendar(why.exchange).zone
    console.print(
        plain(f"{why.symbol}  {why.name}  ({why.evidence}; times in {zone})"), style="bold"
    )
    for chapter in why.chapters:
        grid = _section(plain(f"{chapter.date}  {chapter.answer}"))
        if chapter.chart:
            grid.add_row("", "evidence", "prices", _chart(chapter.chart), style="dim")
        for headline in chapter.headlines:
            grid.add_row("", "evidence", "headline", plain(headline.text), style="dim")
        _add_lines(grid, chapter.lines, zone)
        console.print(grid)
    held = "Not held"
    if p := why.position:
        stop = f"a stop at {price(p.stop_price)}" if p.stop_price else "NO STOP"
        held = f"Holding {p.shares:,} shares with {stop}"
    console.print(f"\n{held}. Realised so far: {why.realised_profit:+,}.")


def _print_steps(log: DayLog, zone: ZoneInfo, full: bool) -> None:
    grid = _section("What each role said")
    for step in log.steps:
        calls = [call for call in log.calls if call.step is step.step]
        name = Text(step.step.replace("_", " "), "bold")
        if step.status in (StepStatus.FAILED, StepStatus.MISSED):
            grid.add_row(
                _time(step.at, zone),
                name,
                Text(plain(f"{step.status.upper()}: {step.detail}"), "bold red"),
            )
        elif calls or step.verdict or step.status is StepStatus.STARTED:
            running = "running" if step.status is StepStatus.STARTED else ""
            grid.add_row(
                _time(step.at, zone), name, _VERDICTS[step.verdict] if step.verdict else running
            )
        counts = Counter(call.role for call in calls)
        many = {} if full else {role: n for role, n in counts.items() if n > _MOST_CALLS_OF_A_ROLE}
        for call in calls:
            flawed = call.outcome is Outcome.FAILED or call.dropped or call.ungrounded
            if call.role not in many or flawed:
                grid.add_row("", plain(f"{call.role} ({call.model or call.mind})"), _said(call))
        for role, count in many.items():
            mind = next(call.model or call.mind for call in calls if call.role == role)
            grid.add_row(
                "", plain(f"{role} ({mind})"), Text(f"asked {count} times; see --full", "dim")
            )
    console.print(grid)
    if log.disagreements:
        console.print(plain(f"Roles disagreed on {', '.join(log.disagreements)}."))


def _said(call: Call) -> Text:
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
    stories: dict[str, list[Line]] = defaultdict(list)
    for line in log.lines:
        stories[line.symbol].append(line)
    told = {s for s, lines in stories.items() if full or not all(line.is_routine for line in lines)}
    for symbol in sorted(told):
        grid = _section(plain(symbol))
        _add_lines(grid, stories[symbol], zone)
        console.print(grid)
    if quiet := [target for target in log.targets if target.symbol not in told]:
        grid = _section("Targets that needed no trade")
        for target in quiet:
            reasons = ", ".join(line.reason for line in stories[target.symbol] if line.reason)
            grid.add_row(
                plain(target.symbol),
                f"{target.weight:.1%}",
                Text(reasons, "yellow"),
                plain(target.thesis),
            )
        console.print(grid)


def _add_lines(grid: Table, lines: Iterable[Line], zone: ZoneInfo) -> None:
    for line in lines:
        kind = line.kind.upper() if line.kind is LineKind.REFUSAL else line.kind
        text = plain(f"[{line.reason}] {line.text}" if line.reason else line.text)
        when = "later" if line.kind is LineKind.GRADE else _time(line.at, zone)
        grid.add_row(when, kind, plain(line.by), text, style=_LINE_STYLES.get(line.kind))


def _section(title: str) -> Table:
    console.print(f"\n{title}", style="bold")
    return Table.grid(padding=(0, 2))


def _account(close: Snapshot, currency: str) -> str:
    equity, previous = close.equity or 0, close.previous_equity
    change = f" ({float(equity) / previous - 1:+.2%})" if previous else ""
    return f"Closed at {equity:,.2f} {currency}{change}, {close.invested:.0%} invested."


def _holdings(close: Snapshot) -> Table:
    result = table("Symbol", ">Shares", ">Price", ">Weight", ">Gain", ">Stop")
    for p in close.positions:
        gain = f"{p.mark / p.entry_price - 1:+.1%}" if p.mark and p.entry_price else ""
        covered = p.stop_price is not None and p.stop_shares >= p.shares
        stop = (
            Text(price(p.stop_price))
            if covered
            else Text(f"{p.shares - p.stop_shares} BARE", "bold red")
        )
        mark = price(p.mark) if p.mark else "unknown"
        result.add_row(plain(p.symbol), f"{p.shares:,}", mark, f"{close.weight(p):.1%}", gain, stop)
    return result


def _chart(chart: Chart) -> str:
    moves = {"week": chart.return_5d, "month": chart.return_21d, "six months": chart.return_126d}
    parts = [
        f"last close {price(chart.close)}",
        *(f"{k} {v:+.1%}" for k, v in moves.items() if v is not None),
    ]
    return ", ".join([*parts, *([f"ATR {price(chart.atr14)}"] if chart.atr14 else [])])


def _time(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%H:%M}"
