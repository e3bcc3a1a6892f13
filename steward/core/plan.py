"""A plan: targets on their way to becoming goals, with every change made to them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from steward.core.book import Book
from steward.core.intents import Target
from steward.core.orders import Cause, Goal
from steward.core.reasons import Reason


class Stage(StrEnum):
    SIZER = "sizer"
    RULES = "rules"
    RISK_MANAGER = "risk_manager"
    REVIEW = "review"
    EXECUTION = "execution"


@dataclass(frozen=True, slots=True)
class BarStats:
    """What the core needs from a symbol's bars, through the previous close."""

    close: float
    atr: float | None
    mean_volume: float | None = None


@dataclass(frozen=True, slots=True)
class Trade:
    """A sized change to one position. The fields mean what they do on a `Goal`."""

    symbol: str
    held: int
    shares: int
    price: float
    stop: float | None = None
    risk_per_share: float | None = None
    confirmed: bool = True
    target: Target | None = None

    @property
    def is_purchase(self) -> bool:
        return self.shares > self.held

    def as_goal(self, key: str, cause: Cause, now: datetime, deadline: datetime) -> Goal:
        """The trade once it is committed, for the order writer to carry out."""
        terms = self.price, self.stop, self.risk_per_share, self.confirmed
        return Goal(key, self.symbol, self.held, self.shares, cause, now, deadline, *terms)


@dataclass(frozen=True)
class Adjustment:
    """Its fields are columns of an `AdjustmentRow`."""

    symbol: str
    stage: Stage
    reason: Reason
    weight_before: float
    weight_after: float
    detail: str = ""


@dataclass(frozen=True, slots=True)
class StopMove:
    symbol: str
    price: float


@dataclass(frozen=True, slots=True)
class Plan:
    trades: tuple[Trade, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    stops: tuple[StopMove, ...] = ()

    def __add__(self, other: "Plan") -> "Plan":
        return Plan(
            self.trades + other.trades,
            self.adjustments + other.adjustments,
            self.stops + other.stops,
        )

    def weights(self, book: Book) -> dict[str, float]:
        """The book that results if every trade fills."""
        shares = book.shares | {trade.symbol: trade.shares for trade in self.trades}
        return {symbol: book.weight(symbol, n) for symbol, n in shares.items() if n}


def note(
    book: Book, symbol: str, stage: Stage, reason: Reason, before: int, after: int, detail: str = ""
) -> Plan:
    """A plan that holds one adjustment, from `before` shares to `after`."""
    weights = book.weight(symbol, before), book.weight(symbol, after)
    return Plan(adjustments=(Adjustment(symbol, stage, reason, *weights, detail),))
