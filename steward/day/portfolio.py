"""The account and its history, in the forms that agents and the core read."""

from collections.abc import Mapping
from datetime import date

from sqlmodel import bindparam, col, select

from steward.agents.case import Mandate, Portfolio, Position
from steward.core.book import Book
from steward.core.limits import Limits
from steward.core.orders import Goal
from steward.core.plan import History
from steward.day.sitting import Sitting
from steward.market.indicators import Chart
from steward.memory.records import Snapshot
from steward.memory.tables import GoalRow

_GOALS = select(col(GoalRow.goal)).where(GoalRow.day == bindparam("day"))


def mandate(limits: Limits) -> Mandate:
    return Mandate(
        limits.max_name_weight,
        limits.max_sector_weight,
        limits.max_net_exposure,
        limits.exits_need_trigger,
    )


def portfolio(book: Book, snapshot: Snapshot, limits: Limits) -> Portfolio:
    costs = {position.symbol: position.entry_price for position in snapshot.positions}
    positions = []
    for symbol, weight in book.weights().items():
        price, cost = book.marks.get(symbol), costs.get(symbol)
        positions.append(
            Position(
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
        mandate(limits), invested, None if today is None else round(today, 4), tuple(positions)
    )


def opening_days(sitting: Sitting, snapshot: Snapshot) -> dict[str, date]:
    held = (position for position in snapshot.positions)
    return {p.symbol: sitting.calendar.day_of(p.opened_at) for p in held if p.opened_at}


def histories(charts: Mapping[str, Chart]) -> dict[str, History]:
    return {symbol: History(c.close, c.atr14, c.mean_volume) for symbol, c in charts.items()}


def agents_goals(sitting: Sitting) -> list[Goal]:
    """The trades that agents have decided so far today."""
    goals = sitting.journal.all(_GOALS, {"day": sitting.day})
    return [goal for goal in goals if goal.cause.is_agent]
