"""One symbol as the order planner sees it: what is wanted, what is held and what is open."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import permutations

from steward.core.orders import Goal, Order, OrderStatus, OrderType, Side

# Yesterday's refusals say nothing about today's order.
_IN_A_ROW = timedelta(hours=2)


@dataclass(frozen=True, slots=True)
class Rejection:
    at: datetime
    message: str
    times: int = 1
    """How many in a row."""
    opposed: bool = False
    """An order on the other side of the symbol was in the way."""

    def after(self, earlier: "Rejection | None") -> "Rejection":
        in_a_row = earlier is not None and self.at - earlier.at < _IN_A_ROW
        return replace(self, times=earlier.times + 1) if earlier and in_a_row else self


@dataclass(frozen=True)
class SymbolState:
    symbol: str
    held: int = 0
    """The shares that are certainly there, so that no sale can go short."""
    unreconciled: bool = False
    """The broker does not confirm the journal's count, as for some seconds after a fill."""
    unsellable: int = 0
    """Shares that cannot be sold until tomorrow, or until the stop that holds them is shown."""
    stop: Decimal | None = None
    """The desired stop."""
    orders: tuple[Order, ...] = ()
    """All unfinished orders."""
    external: frozenset[str] = frozenset()
    """The client ids of those that someone else placed."""
    goal: Goal | None = None
    goal_orders: frozenset[str] = frozenset()
    filled: int = 0
    """Shares traded for the goal so far."""
    refused: Rejection | None = None
    stop_refused: Rejection | None = None
    stops_block_buying: bool = False
    restated_at: datetime | None = None
    """When a split, spin-off or dividend last changed what its prices mean."""
    irreplaceable: Collection[str] = ()
    """The broker's ids of stops that it would not replace."""
    has_lost_order: bool = False
    """One that the broker has not shown for a while. It is not among `orders`."""
    in_lost_sales: int = 0
    """Shares that such orders would hold, if the broker had them after all."""
    orders_unconfirmed: bool = False
    """The broker's list has not just shown all of `orders`, so some may have changed or ended."""
    may_inherit_stop: bool = False
    """A stop that may have come with a purchase or a rename has not been listed since."""
    set_apart: bool = False
    """It has no price, or a count that no recent fill explains."""
    untradable: bool = False
    left_to_owner: bool = False

    @property
    def is_buying(self) -> bool:
        return self.goal is not None and self.goal.side is Side.BUY

    @property
    def is_liquidating(self) -> bool:
        return self.goal is not None and self.goal.deadline is None

    @property
    def has_unknown_order(self) -> bool:
        return any(order.status is OrderStatus.UNKNOWN for order in self.orders)

    @cached_property
    def is_moving(self) -> bool:
        """Something of ours is in flight, and will probably have changed in a few seconds."""
        ours = any(order.client_id not in self.external for order in self.working)
        flying = any(o.status in (OrderStatus.UNKNOWN, OrderStatus.CANCELLING) for o in self.orders)
        return ours or flying or self.unreconciled

    @cached_property
    def is_settled(self) -> bool:
        """Nothing is wanted, and every share is under the desired stop."""
        if self.left_to_owner or self.untradable:
            ours = (o for o in self.orders if o.client_id not in self.external)
            return self.goal is None and not (self.left_to_owner and any(ours))
        current = not any(self.is_misplaced(order) for order in self.stops)
        return self.goal is None and current and self.covered == self.held and not self.is_moving

    @cached_property
    def is_at_rest(self) -> bool:
        """It is settled, and its only orders are working stops for just the shares held."""
        standing = all(
            _is_stop(order) and order.ticket.stop and order.status is OrderStatus.WORKING
            for order in self.orders
        )
        return self.is_settled and standing and self.covered == self.reserved == self.held

    def is_misplaced(self, order: Order) -> bool:
        """A stop under the desired one, or above it and in the prices of before a restatement."""
        if self.stop is None or order.ticket.stop is None or order.ticket.stop == self.stop:
            return False
        return order.ticket.stop < self.stop or self._predates_restatement(order)

    @property
    def may_be_covered(self) -> bool:
        """A broker may carry a stop through a split or a rename, and only its list would tell."""
        restated = self.orders_unconfirmed and any(map(self._predates_restatement, self.stops))
        return restated or self.may_inherit_stop

    def _predates_restatement(self, order: Order) -> bool:
        return self.restated_at is not None and order.submitted_at < self.restated_at

    @cached_property
    def whole_stop(self) -> Decimal | None:
        """The lowest stop at the broker, if those that stand there cover exactly the holding."""
        working = [order for order in self.stops if order.status is OrderStatus.WORKING]
        if self.covered != self.held or any(map(self._predates_restatement, working)):
            return None
        return min((order.ticket.stop for order in working if order.ticket.stop), default=None)

    @cached_property
    def first_expiry(self) -> datetime | None:
        """Of its stops."""
        return min((order.expires_at for order in self.stops if order.expires_at), default=None)

    @cached_property
    def working(self) -> list[Order]:
        """Unfinished orders other than stops."""
        return [order for order in self.orders if not _is_stop(order)]

    @cached_property
    def stops(self) -> list[Order]:
        """Stops that reserve shares, including those being cancelled."""
        stops = [o for o in self.orders if _is_stop(o) and o.status is not OrderStatus.HELD]
        replaced = {o.replaces for o in stops if o.replaces and o.status is not OrderStatus.UNKNOWN}
        return [order for order in stops if order.broker_id not in replaced]

    @property
    def orphans(self) -> list[Order]:
        """Attached stops whose entry ended without starting them."""
        entries = {order.client_id for order in self.working}
        return [
            o for o in self.orders if o.status is OrderStatus.HELD and o.parent_id not in entries
        ]

    @cached_property
    def covered(self) -> int:
        """Shares under a stop that the broker holds. One being cancelled is not cover."""
        return sum(order.remaining for order in self.stops if order.status is OrderStatus.WORKING)

    @cached_property
    def reserved(self) -> int:
        return reserved_shares(self.orders, self.external)

    @property
    def free(self) -> int:
        return max(0, self.held - self.reserved)


def reserved_shares(orders: Sequence[Order], external: Collection[str]) -> int:
    """Shares that one symbol's open sales have a claim on. A bracket's two exits share theirs."""
    sales = [o for o in orders if o.ticket.side is Side.SELL and o.status is not OrderStatus.HELD]
    if len(sales) == 1:
        return sales[0].remaining
    replaced = {order.replaces for order in sales if order.replaces}
    sales = [order for order in sales if order.broker_id not in replaced]
    theirs = [order for order in sales if order.client_id in external]
    shared = {
        target.client_id: min(target.remaining, stop.remaining)
        for target, stop in permutations(theirs, 2)
        if _pair(target, stop)
    }
    return sum(order.remaining for order in sales) - sum(shared.values())


def _pair(target: Order, stop: Order) -> bool:
    """Exits of one entry, or a stop attached to its target so that one cancels the other."""
    linked = stop.parent_id is not None and stop.parent_id in (target.parent_id, target.client_id)
    return linked and _is_stop(stop) and not _is_stop(target)


def _is_stop(order: Order) -> bool:
    return order.ticket.kind is OrderType.STOP and order.ticket.side is Side.SELL
