"""The simulated account's whole state, and its stored form."""

from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from steward.core.orders import Order, Side
from steward.errors import InputError

CENT = Decimal("0.01")
TICK = Decimal("0.0001")


@dataclass(frozen=True, slots=True)
class Execution:
    at: datetime
    client_id: str
    symbol: str
    side: Side
    shares: int
    price: Decimal
    fee: Decimal

    @property
    def signed_shares(self) -> int:
        return self.shares if self.side is Side.BUY else -self.shares


@dataclass(frozen=True, slots=True)
class CashEvent:
    """Cash that no fill explains. Negative on a short position."""

    at: datetime
    symbol: str
    kind: Literal["dividend", "cash_in_lieu"]
    amount: Decimal


@dataclass(slots=True)
class Holding:
    shares: int
    entry_price: Decimal
    mark: Decimal
    """Its value at the last fill, close or split, for when the tape has nothing newer."""
    marked_at: datetime
    bought_today: int = 0


@dataclass(slots=True)
class Slip:
    """An order, with what only the broker knows about it."""

    order: Order
    live_from: datetime
    """It cannot fill earlier."""
    leg: str | None = None
    """The client id of its attached stop."""
    triggered: bool = False
    cancel_at: datetime | None = None
    finished_at: datetime | None = None


@dataclass(slots=True)
class Ledger:
    account_id: str
    as_of: datetime
    written_at: datetime
    """When the last order was placed."""
    cash: Decimal
    previous_equity: Decimal
    closing_equity: Decimal
    """At the latest close. It becomes `previous_equity` at midnight."""
    holdings: dict[str, Holding] = field(default_factory=dict)
    open: dict[str, Slip] = field(default_factory=dict)
    """By client id, oldest first."""
    finished: dict[str, Slip] = field(default_factory=dict)
    splits_due: dict[str, list[date]] = field(default_factory=dict)
    """Days for which the tape could not yet say. Such a symbol neither trades nor is repriced."""
    dividends_due: list[tuple[date, str, int]] = field(default_factory=list)
    """Shares held into a day's open, until the tape can say what they earned."""

    def slip(self, client_id: str | None) -> Slip | None:
        return (self.open.get(client_id) or self.finished.get(client_id)) if client_id else None

    def shares(self, symbol: str) -> int:
        return self.holdings[symbol].shares if symbol in self.holdings else 0

    def symbols(self) -> set[str]:
        """Those that the tape must follow."""
        ordered = (slip.order.ticket.symbol for slip in self.open.values())
        return {*self.holdings, *ordered, *(symbol for _, symbol, _ in self.dividends_due)}

    def post(self, fill: Execution) -> None:
        change = fill.signed_shares
        self.cash -= change * fill.price + fill.fee
        holding = self.holdings.setdefault(fill.symbol, Holding(0, fill.price, fill.price, fill.at))
        before, after = holding.shares, holding.shares + change
        if before * after < 0:
            holding.entry_price = fill.price
        elif abs(after) > abs(before):
            cost = before * holding.entry_price + change * fill.price
            holding.entry_price = round(cost / after, 6)
        holding.shares = after
        holding.bought_today += max(change, 0)
        if not after:
            del self.holdings[fill.symbol]


_STORED = TypeAdapter(Ledger)


def dump(ledger: Ledger) -> str:
    return _STORED.dump_json(ledger, exclude_none=True).decode()


def load(state: str) -> Ledger:
    try:
        return _STORED.validate_json(state)
    except ValidationError as error:
        raise InputError(
            f"The simulated account's saved state is damaged ({error.errors()[0]['msg']}). "
            "Restore the home from a backup, or start a new one."
        ) from error


def on_tick(price: float) -> Decimal:
    return Decimal(f"{price:.4f}") or TICK
