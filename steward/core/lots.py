"""Lots, matched first in, first out over every fill."""

from collections import deque
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from steward.core.orders import Cause, Fill, Side


@dataclass(frozen=True, slots=True)
class Lot:
    """Shares bought in one fill and still held. `cost` is for all of them, fees included."""

    opened_at: datetime
    shares: int
    cost: Decimal
    goal_key: str | None = None
    estimated: bool = False


@dataclass(frozen=True, slots=True)
class ClosedLot:
    symbol: str
    opened_at: datetime
    closed_at: datetime
    shares: int
    cost: Decimal
    proceeds: Decimal
    closed_by: Cause
    goal_key: str | None = None
    """The goal that bought it."""
    estimated: bool = False
    """The price of its purchase or of its sale is an estimate."""

    @property
    def profit(self) -> Decimal:
        return self.proceeds - self.cost

    @property
    def realised_return(self) -> float:
        return float(self.profit / self.cost) if self.cost else 0.0


Lots = tuple[Lot, ...]
"""The open lots of one symbol, oldest first."""


def apply_fill(lots: Lots, fill: Fill) -> tuple[Lots, list[ClosedLot]]:
    """Open a lot, or close the oldest ones. Shares sold beyond those held match nothing."""
    if fill.side is Side.BUY:
        cost = fill.shares * fill.price + fill.fee
        return (*lots, Lot(fill.at, fill.shares, cost, fill.goal_key, fill.estimated)), []
    held, closed, left = deque(lots), [], fill.shares
    while left and held:
        lot = held.popleft()
        taken = min(left, lot.shares)
        cost = lot.cost * taken / lot.shares
        if taken < lot.shares:
            held.appendleft(replace(lot, shares=lot.shares - taken, cost=lot.cost - cost))
        proceeds = taken * fill.price - fill.fee * taken / fill.shares
        closed.append(
            ClosedLot(
                fill.symbol,
                lot.opened_at,
                fill.at,
                taken,
                cost,
                proceeds,
                fill.cause,
                lot.goal_key,
                lot.estimated or fill.estimated,
            )
        )
        left -= taken
    return tuple(held), closed


def split_lots(lots: Lots, ratio: float, shares: int) -> Lots:
    """One old share is now `ratio` new ones, and the broker shows `shares` of them.

    The cost of a share is divided by `ratio` whatever the broker did with the count, so a
    split that it ignores shows no false loss.
    """
    before, rescaled = sum(lot.shares for lot in lots), []
    running = given = 0
    for lot in lots:
        running += lot.shares
        count = running * shares // before - given
        given += count
        if count:
            cost = lot.cost * count / (lot.shares * Decimal(str(ratio)))
            rescaled.append(replace(lot, shares=count, cost=cost))
    return tuple(rescaled)
