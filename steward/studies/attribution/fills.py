"""What each fill made against trading at that day's close, and what it cost."""

from collections.abc import Iterator
from dataclasses import dataclass

from steward.core.orders import Fill, Side
from steward.journal.tables import FillRow
from steward.studies.journal_window import JournalWindow


@dataclass(frozen=True, slots=True)
class FillGain:
    """In the account's currency."""

    day_index: int
    """Of the window's days."""
    row: FillRow
    gain: float
    """From an agent's price at the decision, or else from the price filled, to the close."""
    cost: float
    """The fee, and an agent's slippage from its price at the decision."""


def signed_shares(fill: Fill) -> int:
    return fill.shares if fill.side is Side.BUY else -fill.shares


def fill_gains(window: JournalWindow) -> Iterator[FillGain]:
    matrix = window.matrix
    for at, day in enumerate(window.days):
        for row in day.fills:
            fill, then, fee = row.fill, window.row_of(row.day), float(row.fill.fee)
            # What an estimate gained is unknown. A write-off, at 0, took just that from equity.
            if (fill.estimated and fill.price) or not (close := matrix.price(fill.symbol, then)):
                yield FillGain(at, row, 0.0, fee)
                continue
            worth = close * float(matrix.growth(then, day.row)[matrix.columns[fill.symbol]])
            goal, price = window.goals.get(fill.goal_key or ""), float(fill.price)
            decided = goal.price if goal and goal.price and fill.cause.is_agent else price
            shares = signed_shares(fill)
            yield FillGain(at, row, shares * (worth - decided), fee + shares * (price - decided))
