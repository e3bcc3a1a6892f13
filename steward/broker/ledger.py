"""The simulated account's whole state, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from steward.broker.protocol import Activity, ActivityKind
from steward.core.orders import Order, Side
from steward.errors import InputError

CENT = Decimal("0.01")
TICK = Decimal("0.0001")


@dataclass(frozen=True, slots=True)
class SimulatedFill:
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


@dataclass(slots=True)
class SimulatedHolding:
    shares: int
    entry_price: Decimal
    mark: Decimal
    """Its value at the last fill, close or split, for when the tape has nothing newer."""
    marked_at: datetime
    bought_today: int = 0
    fraction: Decimal = Decimal(0)


@dataclass(slots=True)
class SimulatedOrder:
    """The broker's record of an order, with what only the broker knows about it."""

    order: Order
    live_from: datetime
    """It cannot fill earlier."""
    leg: str | None = None
    """The client id of its attached stop."""
    triggered: bool = False
    cancel_at: datetime | None = None
    finished_at: datetime | None = None
    successor: str | None = None
    """The client id of the order that replaced it."""


@dataclass(slots=True)
class SimulatedLedger:
    account_id: str
    as_of: datetime
    written_at: datetime
    """When the last order was placed."""
    cash: Decimal
    previous_equity: Decimal
    closing_equity: Decimal
    """At the latest close. It becomes `previous_equity` at midnight."""
    holdings: dict[str, SimulatedHolding] = field(default_factory=dict)
    open: dict[str, SimulatedOrder] = field(default_factory=dict)
    """By client id, oldest first."""
    finished: dict[str, SimulatedOrder] = field(default_factory=dict)
    splits_due: dict[str, list[date]] = field(default_factory=dict)
    """Days for which the tape could not yet say. Such a symbol neither trades nor is repriced."""
    dividends_due: list[tuple[date, str, int]] = field(default_factory=list)
    """Shares held into a day's open, until the tape can say what they earned."""
    activities: list[Activity] = field(default_factory=list)
    """Oldest first, and kept as long as finished orders are."""
    activity_count: int = 0
    delisted: list[str] = field(default_factory=list)
    """These have no price and do not trade. A holding stays, and counts for nothing in equity."""
    halted: list[str] = field(default_factory=list)
    """Those of `delisted` that the tape halted, and that come back with their next trade."""

    def record(self, client_id: str | None) -> SimulatedOrder | None:
        return (self.open.get(client_id) or self.finished.get(client_id)) if client_id else None

    def group(self, client_id: str) -> list[SimulatedOrder]:
        """That order, then its attached stop, then whatever replaced either."""
        group = [first] if (first := self.record(client_id)) else []
        for record in group:
            group += filter(None, map(self.record, (record.leg, record.successor)))
        return group

    def open_record(self, broker_id: str) -> SimulatedOrder | None:
        return next((s for s in self.open.values() if s.order.broker_id == broker_id), None)

    def attached_stop(self, entry: SimulatedOrder) -> SimulatedOrder | None:
        """The one that is still open, which may be a successor of the first."""
        stops = self.group(entry.leg) if entry.leg else []
        return stops[-1] if stops and not stops[-1].order.status.is_final else None

    def shares(self, symbol: str) -> int:
        return self.holdings[symbol].shares if symbol in self.holdings else 0

    def symbols(self) -> set[str]:
        """The symbols that are held, ordered or owed a dividend, which the tape must follow."""
        ordered = (record.order.ticket.symbol for record in self.open.values())
        return {*self.holdings, *ordered, *(symbol for _, symbol, _ in self.dividends_due)}

    def equity(self, marks: Mapping[str, Decimal]) -> Decimal:
        listed = (item for item in self.holdings.items() if item[0] not in self.delisted)
        return self.cash + sum((h.shares + h.fraction) * marks[symbol] for symbol, h in listed)

    def report(
        self,
        kind: ActivityKind,
        symbol: str | None = None,
        shares: int = 0,
        cash: Decimal = Decimal(0),
    ) -> None:
        """Add a line to the statement, for a change that is no fill."""
        self.activities.append(Activity(self._next_id(), kind, self.as_of, symbol, shares, cash))

    def post(self, fill: SimulatedFill, order: Order) -> None:
        """Books a fill in the statement, the cash and the holding. `order` already counts it."""
        self.activities.append(
            Activity(
                self._next_id(),
                ActivityKind.FILL,
                fill.at,
                fill.symbol,
                fill.shares,
                -fill.fee,
                fill.side,
                fill.price,
                order.broker_id,
                order.filled,
            )
        )
        change = fill.signed_shares
        self.cash -= change * fill.price + fill.fee
        holding = self.holdings.setdefault(
            fill.symbol, SimulatedHolding(0, fill.price, fill.price, fill.at)
        )
        before, after = holding.shares, holding.shares + change
        if before * after < 0:
            holding.entry_price = fill.price
        elif abs(after) > abs(before):
            cost = before * holding.entry_price + change * fill.price
            holding.entry_price = round(cost / after, 6)
        holding.shares = after
        holding.bought_today += max(change, 0)
        if not after and not holding.fraction:
            del self.holdings[fill.symbol]

    def _next_id(self) -> str:
        self.activity_count += 1
        return f"{self.account_id}-{self.activity_count:09}"


_STORED = TypeAdapter(SimulatedLedger)


def dump(ledger: SimulatedLedger) -> str:
    return _STORED.dump_json(ledger, exclude_none=True).decode()


def load(state: str) -> SimulatedLedger:
    try:
        return _STORED.validate_json(state)
    except ValidationError as error:
        raise InputError(
            f"The simulated account's saved state is damaged ({error.errors()[0]['msg']}). "
            "Restore the home from a backup, or start a new one."
        ) from error


@lru_cache(maxsize=1024)  # Each shadow marks much the same holdings at the same moments.
def on_tick(price: float) -> Decimal:
    return Decimal(f"{price:.4f}") or TICK
