"""Hypothetical books, held from close to close, and what real holdings and fills made."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from steward.core.orders import Fill, Side
from steward.journal.records import Snapshot
from steward.journal.tables import FillRow
from steward.market.bars import Floats
from steward.statistics.performance import cash_returns
from steward.studies.journal_window import JournalWindow, RecordedDay


@dataclass(frozen=True, slots=True, eq=False)
class ReturnSeries:
    """One value for each day of the record."""

    returns: Floats
    exposures: Floats
    costs: Floats | float = 0.0
    """Assumed costs, which `returns` are net of."""


def shares_held(snapshot: Snapshot | None) -> dict[str, float]:
    return {position.symbol: position.shares for position in snapshot.positions} if snapshot else {}


def holding_gains(window: JournalWindow, day: RecordedDay) -> Floats:
    """By column, the money that the shares held as the day began would make by its close."""
    matrix = window.matrix
    worth = matrix.vector(shares_held(day.opening)) * matrix.close[max(day.start, 0)]
    gains: Floats = worth * (matrix.growth(day.start, day.row) - 1)
    return gains


def with_interest(window: JournalWindow, book: ReturnSeries) -> Floats:
    """The book's returns with its idle cash credited, as the benchmarks' cash is."""
    idle = np.append(window.idle_cash()[0], 1 - book.exposures[:-1])
    return book.returns + idle * cash_returns(window.cash_rate())


def follow(window: JournalWindow, wanted: Iterable[Floats | None], cost: float) -> ReturnSeries:
    """Start from the account's own holdings, and trade to each day's weights at its close.

    None keeps what is held. Weights that add up to more than all the money are scaled down.
    """
    matrix, first = window.matrix, window.days[0]
    held = matrix.vector(shares_held(first.opening)) * matrix.close[0] / first.opening_equity
    returns, exposures, costs = [], [], []
    for day, weights in zip(window.days, wanted, strict=True):
        grown = held * matrix.growth(day.start, day.row)
        growth = 1 + float(grown.sum() - held.sum())
        drifted = grown / growth
        held = drifted if weights is None else weights / max(1.0, weights.sum())
        paid = cost * float(np.abs(held - drifted).sum()) * growth
        returns.append(growth - 1 - paid)
        exposures.append(held.sum())
        costs.append(paid)
    return ReturnSeries(np.array(returns), np.array(exposures), np.array(costs))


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
