"""What the order writer needs from a broker. The simulated one and Alpaca keep this contract."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Protocol

from steward.core.orders import Order, OrderType, Side, Ticket
from steward.core.rules import Cleared
from steward.market.calendar import Calendar

GOOD_TILL_CANCELLED = timedelta(days=90)


class BrokerUnavailable(Exception):
    """No clear answer: a timeout, a 429, a 5xx. A write may or may not have taken effect."""


class OrderExists(BrokerUnavailable):
    """The broker has an order with that client id, and does not show it."""


class OrderRefused(Exception):
    """The broker certainly did not take the order. The message is the broker's own."""


class OpposingOrder(OrderRefused):
    """Refused because an order on the other side of the symbol is open: a wash trade."""


@dataclass(frozen=True, slots=True)
class Account:
    """A figure that the broker omits or garbles is None."""

    id: str
    cash: Decimal | None
    equity: Decimal | None
    previous_equity: Decimal | None
    """Equity at the close of the previous session. Zero if the account has seen no close."""


@dataclass(frozen=True, slots=True)
class Position:
    symbol: str
    shares: int
    """Whole shares, rounded toward zero; negative if someone sold short by hand."""
    entry_price: Decimal | None
    mark: Decimal | None
    unsellable: int = 0
    """Shares bought today on an exchange that allows selling only from the next session."""
    fraction: Decimal = Decimal(0)
    """The part of a share beyond `shares`, which may be all there is. Steward trades none."""


class ActivityKind(StrEnum):
    FILL = "fill"
    INCOME = "income"
    """A dividend, interest or a fee: part of the account's return."""
    TRANSFER = "transfer"
    """A deposit or a withdrawal, of cash or of shares."""
    REORGANISATION = "reorganisation"
    """Cash or shares from a merger, split, spin-off or rename, cash for a fraction included."""


@dataclass(frozen=True, slots=True)
class Activity:
    """One line of the account's statement."""

    id: str
    kind: ActivityKind
    at: datetime
    """The start of its day at the exchange, where the broker gives only a date."""
    symbol: str | None = None
    shares: int = 0
    """Whole shares. For a fill, how many traded; otherwise signed, as they change the position."""
    cash: Decimal = Decimal(0)
    """Signed, as it changes the balance. For a fill, only its fee."""
    side: Side | None = None
    price: Decimal | None = None
    order_id: str | None = None
    """The broker's id of a fill's order."""
    order_filled: int = 0
    """How many shares of that order were filled once this one was."""


class Broker(Protocol):
    """Any method can raise `BrokerUnavailable`. Lists of orders are flat: legs stand alone."""

    def account(self) -> Account: ...

    def positions(self) -> list[Position]: ...

    def is_open(self) -> bool:
        """Whether the broker says that the market is open. It knows of surprise closures."""
        ...

    def is_tradable(self, symbol: str) -> bool: ...

    def open_orders(self) -> list[Order]:
        """Every unfinished order, whoever placed it, attached stops included."""
        ...

    def orders_since(self, since: datetime) -> list[Order]:
        """Orders in any state that were placed after `since`, at most a few days ago."""
        ...

    def find(self, client_id: str) -> list[Order]:
        """That order in any state, then any stop attached to it, then whatever replaced either.

        Empty if the broker says that it has no such order.
        """
        ...

    def activities(self, since: datetime) -> list[Activity]:
        """Oldest first. One that has only a date is included if that day ends after `since`."""
        ...

    def submit(self, order: Cleared) -> list[Order]:
        """Place an order and return it, then its attached stop if it is a purchase.

        Sending the same client id again places nothing and returns the order that has it.
        Raises `OrderRefused`.
        """
        ...

    def replace(self, broker_id: str, order: Cleared) -> list[Order]:
        """Exchange a working stop for `order`, with no moment between them, and return the new one.

        It is idempotent as `submit` is. If the old stop fills first, the new one ends rejected.
        Raises `OrderRefused`, and the old stop then stands.
        """
        ...

    def cancel(self, broker_id: str) -> None:
        """Ask for a cancel, which may take long or lose to a fill. Harmless on a finished order."""
        ...


def has_leg(ticket: Ticket) -> bool:
    return ticket.side is Side.BUY and ticket.kind is not OrderType.STOP and ticket.stop is not None


def day_order_expiry(calendar: Calendar, placed_at: datetime) -> datetime:
    """An order placed after the close waits for the next session, and lasts through it."""
    day = calendar.day_of(placed_at)
    session = calendar.session(day)
    if session is None or placed_at >= session.close:
        session = calendar.session_after(day)
    return session.close
