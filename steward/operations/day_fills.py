"""A day's fills, summed by symbol, side and cause."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from steward.core.orders import Cause, Fill, Side
from steward.journal.database import Journal
from steward.journal.tables import ClosedLotRow, FillRow


@dataclass(frozen=True, slots=True)
class FillTotal:
    at: datetime
    """Of the first fill."""
    symbol: str
    side: Side
    cause: Cause
    shares: int
    price: Decimal
    """The mean, weighted by shares."""
    value: Decimal
    """Before fees."""
    profit: Decimal | None
    """Realised, after fees. None where no lot was closed."""
    estimated: bool
    """A price behind these figures is an estimate."""


def day_fills(journal: Journal, day: date) -> list[FillTotal]:
    """In order of time."""
    groups: dict[tuple[str, Side, Cause], list[Fill]] = defaultdict(list)
    for fill in sorted(journal.values(FillRow.fill, day=day), key=lambda fill: fill.at):
        groups[fill.symbol, fill.side, fill.cause].append(fill)
    closed, totals = journal.rows(ClosedLotRow, day=day), []
    for (symbol, side, cause), fills in groups.items():
        sold = closed if side is Side.SELL else ()
        lots = [row.lot for row in sold if (row.symbol, row.lot.closed_by) == (symbol, cause)]
        shares = sum(fill.shares for fill in fills)
        value = sum((fill.shares * fill.price for fill in fills), Decimal(0))
        profit = round(sum((lot.profit for lot in lots), Decimal(0)), 2) if lots else None
        estimated = any(fill.estimated for fill in fills) or any(lot.estimated for lot in lots)
        figures = shares, round(value / shares, 4), round(value, 2), profit, estimated
        totals.append(FillTotal(fills[0].at, symbol, side, cause, *figures))
    return totals
