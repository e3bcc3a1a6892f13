"""What the order writer needs from a broker. The simulated one and Alpaca keep this contract."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Protocol

from steward.core.orders import Order
from steward.core.rules import Cleared


class BrokerUnavailable(Exception):
    """No clear answer: a timeout, a 429, a 5xx. A write may or may not have taken effect."""


class OrderRefused(Exception):
    """The broker certainly did not take the order. The message is the broker's own."""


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


class Broker(Protocol):
    """Any method can raise `BrokerUnavailable`. Lists of orders are flat: legs stand alone."""

    def account(self) -> Account: ...

    def positions(self) -> list[Position]: ...

    def is_open(self) -> bool:
        """The broker's word on whether the market is open, which knows of surprise closures."""
        ...

    def is_tradable(self, symbol: str) -> bool: ...

    def open_orders(self) -> list[Order]:
        """Every unfinished order, whoever placed it, attached stops included."""
        ...

    def orders_since(self, since: datetime) -> list[Order]:
        """Orders in any state that were placed after `since`, at most a few days ago."""
        ...

    def find(self, client_id: str) -> list[Order]:
        """That order in any state, then any stop attached to it. Empty if it never arrived."""
        ...

    def submit(self, order: Cleared) -> list[Order]:
        """Place an order and return it, then its attached stop if it is a purchase.

        Sending the same client id again places nothing and returns the order that has it.
        Raises `OrderRefused`.
        """
        ...

    def cancel(self, broker_id: str) -> None:
        """Ask for a cancel, which may take long or lose to a fill. Harmless on a finished order."""
        ...
