"""The account and its history, in the forms that agents and the core read."""

from collections.abc import Mapping
from datetime import date, timedelta

from steward.agents.inputs import Portfolio, PortfolioPosition, StopOut
from steward.core.book import Book
from steward.core.orders import Cause, Fill, Goal, Side
from steward.core.plan import BarStats
from steward.day.context import StepContext
from steward.day.settings import DaySettings
from steward.journal.database import Between
from steward.journal.memory_queries import entry_stops
from steward.journal.records import Snapshot
from steward.journal.tables import FillRow, GoalRow, SplitRow
from steward.journal.trading_queries import last_morning_opinions
from steward.market.indicators import Indicators
from steward.store import analysis_names

# Recorded even while the guard is off, so that a replay can turn it on.
_LEAST_WINDOW_HOURS = 12
_STOP_OUT_SESSIONS = 10


def portfolio(book: Book, snapshot: Snapshot, settings: DaySettings) -> Portfolio:
    costs = {position.symbol: position.entry_price for position in snapshot.positions}
    positions = []
    for symbol, weight in book.weights().items():
        price, cost = book.marks.get(symbol), costs.get(symbol)
        positions.append(
            PortfolioPosition(
                symbol,
                book.instrument(symbol).sector,
                round(weight, 4),
                round(price, 4) if price else None,
                round(price / cost - 1, 4) if price and cost else None,
                book.stops.get(symbol),
            )
        )
    today = book.equity / book.previous_equity - 1 if book.equity and book.previous_equity else None
    invested = round(sum(position.weight for position in positions), 4)
    return Portfolio(
        settings.mandate,
        invested,
        None if today is None else round(today, 4),
        tuple(positions),
    )


def opening_days(context: StepContext, snapshot: Snapshot) -> dict[str, date]:
    day_of = context.calendar.day_of
    return {p.symbol: day_of(p.opened_at) for p in snapshot.positions if p.opened_at}


def first_stops(context: StepContext, opened: Mapping[str, date]) -> dict[str, float]:
    """The stop that each holding was opened with, in today's shares."""
    stops = entry_stops(context.journal, opened) if opened else {}
    since = Between(min(opened.values(), default=context.day), context.day)
    for split in context.journal.rows(SplitRow, day=since) if stops else ():
        if split.symbol in stops and split.day > opened[split.symbol]:
            stops[split.symbol] /= split.ratio
    return {symbol: round(stop, 4) for symbol, stop in stops.items()}


def stop_outs(context: StepContext) -> tuple[StopOut, ...]:
    cooldown = context.settings.active_guards.cooldown_days or 0
    since = sessions_since_stop_out(context, _STOP_OUT_SESSIONS)
    return tuple(StopOut(symbol, ago, ago > cooldown) for symbol, ago in sorted(since.items()))


def histories(charts: Mapping[str, Indicators]) -> dict[str, BarStats]:
    return {symbol: BarStats(c.close, c.atr14, c.mean_volume) for symbol, c in charts.items()}


def agents_goals(context: StepContext) -> list[Goal]:
    """The trades that agents have decided so far today."""
    goals = context.journal.values(GoalRow.goal, day=context.day)
    return [goal for goal in goals if goal.cause.is_agent]


def trimmed_today(context: StepContext) -> tuple[str, ...]:
    """The symbols of which an agent's sale has filled today, wholly or in part."""
    sales = (fill for fill in _fills_since(context, context.day) if fill.side is Side.SELL)
    return tuple(sorted({fill.symbol for fill in sales if fill.cause.is_agent}))


def sessions_since_stop_out(context: StepContext, window: int = 0) -> dict[str, int]:
    """Sessions since a stop sold each symbol (0 is today), within the cooldown or `window`."""
    calendar, today = context.calendar, context.day
    first = today
    for _ in range(max(window, context.settings.active_guards.cooldown_days or 0)):
        first = calendar.session_before(first).day
    stopped = (fill for fill in _fills_since(context, first) if fill.cause is Cause.STOP)
    last = {f.symbol: calendar.day_of(f.at) for f in sorted(stopped, key=lambda f: f.at)}
    return {s: len(calendar.sessions(day + timedelta(1), today)) for s, day in last.items()}


def hours_since_analysis(context: StepContext) -> dict[str, float]:
    """By `steward analyze` in this home, or by the desk on an earlier morning."""
    guard = context.settings.active_guards.min_hours_between_analyses
    now = context.clock.now()
    since = now - timedelta(hours=max(guard or 0, _LEAST_WINDOW_HOURS))
    days = context.calendar.day_of(since), context.day - timedelta(1)
    times = [(at, symbol) for symbol, at in last_morning_opinions(context.journal, *days).items()]
    analyses = analysis_names(context.journal.path.parent / "research")
    times += [(name.made_at, name.symbol) for name in analyses]
    # In order of time, so that a symbol's latest analysis is the one that stays.
    return {s: (now - at) / timedelta(hours=1) for at, s in sorted(times) if since <= at <= now}


def _fills_since(context: StepContext, first: date) -> list[Fill]:
    """By the day of the trade: one that was made while the daemon was down is journaled later."""
    fills = context.journal.values(FillRow.fill, day=Between(first, date.max))
    return [fill for fill in fills if context.calendar.day_of(fill.at) >= first]
