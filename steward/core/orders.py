"""Goals, orders and fills: what is wanted, what was asked of the broker, and what happened."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum


class Side(StrEnum):
    BUY = "buy"
    SELL = "sell"


class OrderType(StrEnum):
    MARKET = "market"
    LIMIT = "limit"
    STOP = "stop"


class Cause(StrEnum):
    """Who wanted a trade."""

    MANAGER = "manager"
    REVIEWER = "reviewer"
    STOP = "stop"
    BREAKER = "breaker"
    OPERATOR = "operator"
    OUTSIDE = "outside"
    """Someone who traded the account directly."""
    CORPORATE_ACTION = "corporate_action"
    """A takeover for cash, or shares that a spin-off delivered."""

    @property
    def is_agent(self) -> bool:
        return self in (Cause.MANAGER, Cause.REVIEWER)


class OrderStatus(StrEnum):
    UNKNOWN = "unknown"
    """Journaled and perhaps sent; the broker has not confirmed either way."""
    HELD = "held"
    """A stop attached to an entry. It protects nothing while that entry is open."""
    WORKING = "working"
    CANCELLING = "cancelling"
    FILLED = "filled"
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    REJECTED = "rejected"

    @property
    def is_final(self) -> bool:
        return self in _FINAL


_FINAL = frozenset(
    {OrderStatus.FILLED, OrderStatus.CANCELLED, OrderStatus.EXPIRED, OrderStatus.REJECTED}
)


@dataclass(frozen=True, slots=True)
class Goal:
    """A change to the desired book: take `symbol` from `held` to `shares`."""

    key: str
    symbol: str
    held: int
    shares: int
    cause: Cause
    set_at: datetime
    deadline: datetime | None = None
    """None for a protective sale, which goes at market and is never given up."""
    price: float | None = None
    """The price at the decision; the collar and slippage are measured from it."""
    stop: float | None = None
    """For a purchase, the lowest stop that the position may have."""
    risk_per_share: float | None = None
    """For a purchase, the distance that it was sized on. The stop rises with the price paid."""
    confirmed: bool = True
    """False for an agent's sale whose trigger code could not confirm."""

    @property
    def side(self) -> Side:
        return Side.BUY if self.shares > self.held else Side.SELL


@dataclass(frozen=True, slots=True)
class Ticket:
    """The terms of one order.

    A stop, and a purchase with its attached stop, stand until cancelled; other orders last a day.
    """

    symbol: str
    side: Side
    kind: OrderType
    shares: int
    limit: Decimal | None = None
    stop: Decimal | None = None
    """The trigger of a stop order, or the stop attached to a purchase."""


@dataclass(frozen=True, slots=True)
class Order:
    """An order as the broker last reported it."""

    client_id: str
    ticket: Ticket
    status: OrderStatus
    submitted_at: datetime
    broker_id: str | None = None
    filled: int = 0
    filled_value: Decimal = Decimal(0)
    """Shares times price, summed over its fills so far."""
    fees: Decimal = Decimal(0)
    filled_at: datetime | None = None
    """The time of the latest fill, where the broker gives it."""
    expires_at: datetime | None = None
    parent_id: str | None = None
    """For an attached stop, the client id of its entry, or of the sale that would cancel it."""
    message: str = ""
    """Why it was rejected."""
    replaces: str | None = None
    """The broker's id of the order that this one succeeds."""
    replaced_by: str | None = None
    """The broker's id of its successor. A replaced order ends as cancelled."""

    @property
    def remaining(self) -> int:
        return self.ticket.shares - self.filled


@dataclass(frozen=True, slots=True)
class Fill:
    at: datetime
    symbol: str
    side: Side
    shares: int
    price: Decimal
    fee: Decimal
    cause: Cause
    client_id: str | None = None
    """None where no order is known."""
    goal_key: str | None = None
    estimated: bool = False
    """No order or activity gave its price. It stays out of grades and learning."""
