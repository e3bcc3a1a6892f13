"""Follows every unfinished order to its end, whoever placed it.

Every fill is the growth of one order's filled shares, whichever reply tells of it first: the open
list, a look-up, the history or the activities. So none is booked twice.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

from steward.broker.protocol import Activity, Broker, BrokerUnavailable
from steward.core.orders import Cause, Fill, Order, OrderStatus, OrderType, Side, Ticket
from steward.execution.balance import BalanceRecord
from steward.execution.outbox import Outbox
from steward.journal.database import Journal
from steward.journal.tables import OrderRow
from steward.journal.trading_queries import open_or_recent_orders

IN_TRANSIT = timedelta(seconds=30)
"""An order that the broker does not show may still be on its way for this long."""
NOT_AT_BROKER = "The broker does not have it."

_OURS = "steward-"
_BREAKER = "-breaker-"
_REMEMBERED = timedelta(days=2)
# A sale that may be working or filled keeps its claim on the shares for longer.
_SALE_IN_DOUBT = timedelta(minutes=2)
# A look-up that fails can take a whole timeout, and the breaker waits behind it.
_MOST_FAILURES = 2


@dataclass(frozen=True, slots=True)
class TrackedOrder:
    order: Order
    cause: Cause
    goal_key: str | None = None

    @property
    def is_owners(self) -> bool:
        """Someone else placed it, or put it in the place of one of ours."""
        replaced = self.order.replaces is not None and not self.order.client_id.startswith(_OURS)
        return replaced or self.cause is Cause.OUTSIDE


@dataclass(frozen=True, slots=True)
class OrderUpdate:
    """An order's new state, and what was filled since its last."""

    tracked: TrackedOrder
    fill: Fill | None
    stop_before: Decimal | None = None
    """Where this stop stood before someone else moved it."""
    is_new: bool = False


@dataclass(slots=True)
class MissingOrder:
    """An unfinished order that the broker neither lists nor finds."""

    since: datetime
    asked_at: datetime
    denied: bool
    """The broker said that it has no such order. Otherwise the look-up failed."""
    exists: bool = False
    """The broker has shown it before, or has refused its id as used."""
    refused: bool = False
    """A second copy was refused, so a third would be."""


class OrderTracker:
    def __init__(self, journal: Journal, outbox: Outbox, balance: BalanceRecord) -> None:
        self._outbox, self._balance = outbox, balance
        self._started_at = outbox.now()
        self.open: dict[str, TrackedOrder] = {}
        self.unseen: dict[str, MissingOrder] = {}
        self.sent_at: dict[str, datetime] = {}
        """For orders whose sending got no clear answer."""
        self.cancel_sent: set[str] = set()
        self._recent: dict[str, tuple[datetime, TrackedOrder]] = {}
        self._client_ids: dict[str, str] = {}
        self._day = outbox.today()
        for row in open_or_recent_orders(journal, self._forget_before()):
            self.remember(TrackedOrder(row.order, row.cause, row.goal_key))

    def poll(
        self, broker: Broker, listed: list[Order] | None, urgent: Collection[str], now: datetime
    ) -> list[OrderUpdate]:
        """Look up what has left the open list.

        Without that list, only the orders of `urgent` symbols and those being cancelled.
        """
        self._forget_old_orders()
        working = [t.order for t in self.open.values() if t.order.status is OrderStatus.WORKING]
        if listed == working and len(working) == len(self.open) and not self.unseen:
            return []
        reported, failures = {order.client_id: order for order in listed or ()}, 0
        for client_id, tracked in self.open.items():
            order, unseen = tracked.order, self.unseen.get(client_id)
            unknown = order.status is OrderStatus.UNKNOWN
            awaited = order.ticket.symbol in urgent or client_id in self.cancel_sent
            left = awaited if listed is None else client_id not in reported
            resting = unseen and self.is_lost(order, now) and now - unseen.asked_at < IN_TRANSIT
            if not (unknown or left) or resting:
                continue
            found = _look_up(broker, client_id) if failures < _MOST_FAILURES else None
            failures += found is None
            reported.update((order.client_id, order) for order in found or ())
            if client_id not in reported and (listed is not None or found is not None):
                unseen = unseen or MissingOrder(now, now, False, order.broker_id is not None)
                self.unseen[client_id] = replace(unseen, asked_at=now, denied=found is not None)
        for client_id in reported.keys() & self.unseen.keys():
            del self.unseen[client_id]
        return self.absorb(reported.values(), now)

    def absorb(self, orders: Iterable[Order], now: datetime) -> list[OrderUpdate]:
        """Take in what the broker says. Entries go before their stops, and successors last."""
        changes = []
        for order in sorted(orders, key=_booking_order):
            known = self._last_known(order)
            same = known and (known.order is order or known.order == order)
            if same and order.status is not OrderStatus.HELD:
                continue
            before = known or self._track_new(order)
            after = replace(before, order=self._normalised(order, before))
            if known and (after == known or _lags(after.order, known.order)):
                continue
            earlier = known or (self._by_broker_id(order.replaces) if after.is_owners else None)
            self._outbox.stage(self.row(after))
            self.remember(after)
            self.unseen.pop(order.client_id, None)
            self.sent_at.pop(order.client_id, None)
            fill = _fill(before, after.order, now)
            changes.append(OrderUpdate(after, fill, _moved(earlier, order), known is None))
        return changes

    def absorb_activities(self, fills: Iterable[Activity], now: datetime) -> list[OrderUpdate]:
        """Fills that the orders do not show yet."""
        by_order = defaultdict(list)
        for fill in fills:
            by_order[fill.order_id].append(fill)
        changes = []
        for each in by_order.values():
            if order := self._order_of(each[0], now):
                changes += self.absorb([_with_fills(order, each)], now)
        # An entry that these complete has started its stop.
        waiting = [t.order for t in self.open.values() if t.order.status is OrderStatus.HELD]
        return changes + self.absorb(waiting, now)

    def missing(self, side: Side) -> set[str]:
        """Symbols with an order on that side that the broker neither lists nor finds."""
        tickets = (self.open[key].order.ticket for key in self.unseen if key in self.open)
        return {ticket.symbol for ticket in tickets if ticket.side is side}

    def in_unseen_stops(self, symbol: str) -> int:
        """Shares of filled purchases whose attached stop the broker has yet to show."""
        orders = [t.order for _, t in self._recent.values() if t.order.ticket.symbol == symbol]
        entries = (o for o in orders if o.ticket.side is Side.BUY and o.ticket.stop)
        stops = [o.submitted_at for o in orders if o.ticket.kind is OrderType.STOP]
        return sum(
            entry.filled
            for entry in entries
            if entry.status is OrderStatus.FILLED and all(at < entry.submitted_at for at in stops)
        )

    def stop_of_missing_purchase(self, symbol: str) -> Decimal | None:
        """An attached stop that is working shows that its entry has filled."""
        ours = (t.order for t in self.open.values() if not t.is_owners)
        started = (
            o for o in ours if o.status is OrderStatus.WORKING and o.parent_id in self.unseen
        )
        return next((order.ticket.stop for order in started if order.ticket.symbol == symbol), None)

    def last_sent(self, order: Order) -> datetime:
        # An earlier run may have sent it again at any time until it died.
        return self.sent_at.get(order.client_id) or max(order.submitted_at, self._started_at)

    def is_lost(self, order: Order, now: datetime) -> bool:
        """Missing for so long that stops and protective sales no longer wait for it."""
        if (unseen := self.unseen.get(order.client_id)) is None:
            return False
        since = unseen.since if unseen.exists else self.last_sent(order)
        sale = order.ticket.side is Side.SELL and order.ticket.kind is not OrderType.STOP
        return now - since >= (_SALE_IN_DOUBT if sale else IN_TRANSIT)

    def intent(
        self, ticket: Ticket, cause: Cause, goal_key: str | None, now: datetime
    ) -> TrackedOrder:
        """A new order of ours. Its id follows from the time and from the orders before it."""
        # The breaker's sales say so, since the broker's list may be all that is left of a trip.
        label = _BREAKER if cause is Cause.BREAKER else "-"
        stem = f"{_OURS}{now:%Y%m%d-%H%M%S}{label}{ticket.symbol}-{ticket.side}-{ticket.kind}"
        number = 1
        while self._known(f"{stem}-{number}"):
            number += 1
        return TrackedOrder(
            Order(f"{stem}-{number}", ticket, OrderStatus.UNKNOWN, now), cause, goal_key
        )

    def row(self, tracked: TrackedOrder) -> OrderRow:
        order = tracked.order
        return OrderRow(
            **self._outbox.when(),
            client_id=order.client_id,
            symbol=order.ticket.symbol,
            status=order.status,
            cause=tracked.cause,
            goal_key=tracked.goal_key,
            order=order,
        )

    def remember(self, tracked: TrackedOrder) -> None:
        client_id = tracked.order.client_id
        self._recent[client_id] = self._outbox.now(), tracked
        if tracked.order.broker_id:
            self._client_ids[tracked.order.broker_id] = client_id
        if tracked.order.status.is_final:
            self.open.pop(client_id, None)
            self.cancel_sent.discard(client_id)
        else:
            self.open[client_id] = tracked

    def _forget_before(self) -> datetime:
        """An order is remembered for as long as the history that is read could name it."""
        return (self._balance.read_until or self._started_at) - _REMEMBERED

    def _forget_old_orders(self) -> None:
        if (today := self._outbox.today()) != self._day:
            self._day, cutoff = today, self._forget_before()
            self._recent = {key: kept for key, kept in self._recent.items() if kept[0] >= cutoff}
            self._client_ids = {b: c for b, c in self._client_ids.items() if self._known(c)}

    def _known(self, client_id: str | None) -> TrackedOrder | None:
        recent = self._recent.get(client_id or "")
        return recent[1] if recent else self.open.get(client_id or "")

    def _last_known(self, order: Order) -> TrackedOrder | None:
        """One that was first seen in the activities goes by the broker's id.

        That may be one of ours that we had given up, and its fills are then already booked.
        """
        known, seen = self._known(order.client_id), self._known(order.broker_id)
        if known and seen and (booked := seen.order).filled > known.order.filled:
            value, fees = booked.filled_value, booked.fees
            caught_up = replace(known.order, filled=booked.filled, filled_value=value, fees=fees)
            return replace(known, order=caught_up)
        return known or seen

    def _by_broker_id(self, broker_id: str | None) -> TrackedOrder | None:
        return self._known(self._client_ids.get(broker_id or ""))

    def _track_new(self, order: Order) -> TrackedOrder:
        opened_at = self._balance.opened_at
        if opened_at and (order.filled_at or order.submitted_at) >= opened_at:
            # Otherwise its fills are in the positions that were adopted at the first start.
            order = replace(order, filled=0, filled_value=Decimal(0), fees=Decimal(0))
        if earlier := self._by_broker_id(order.replaces):
            return TrackedOrder(order, earlier.cause, earlier.goal_key)
        parent = self._known(order.parent_id)
        if parent and parent.cause is not Cause.OUTSIDE:
            return TrackedOrder(replace(order, status=OrderStatus.HELD), Cause.STOP)
        if order.client_id.startswith(_OURS) and order.ticket.kind is OrderType.STOP:
            return TrackedOrder(order, Cause.STOP)
        tripped = order.client_id.startswith(_OURS) and _BREAKER in order.client_id
        return TrackedOrder(order, Cause.BREAKER if tripped else Cause.OUTSIDE)

    def _normalised(self, order: Order, before: TrackedOrder) -> Order:
        """A broker may go on calling a stop "held" after its entry filled. It is then working."""
        if before.order.parent_id and before.order.parent_id != order.parent_id:
            order = replace(order, parent_id=before.order.parent_id)
        if order.status is not OrderStatus.HELD:
            return order
        if parent := self._known(order.parent_id):
            started = parent.order.status is OrderStatus.FILLED
        else:
            started = before.order.status is OrderStatus.WORKING or before.cause is Cause.OUTSIDE
        return replace(order, status=OrderStatus.WORKING) if started else order

    def _order_of(self, fill: Activity, now: datetime) -> Order | None:
        """The order that an activity belongs to. None while that may yet become clear."""
        if known := self._by_broker_id(fill.order_id):
            return known.order
        if not (fill.order_id and fill.symbol and fill.side):
            return None
        terms = fill.symbol, fill.side
        alike = [
            t.order
            for t in self.open.values()
            if (t.order.ticket.symbol, t.order.ticket.side) == terms
            and t.order.status is not OrderStatus.HELD
        ]
        for order in alike:
            if order.broker_id is None and fill.order_filled <= order.ticket.shares:
                return replace(order, broker_id=fill.order_id, status=OrderStatus.WORKING)
        if alike and now - fill.at < _SALE_IN_DOUBT:
            return None  # It may be the successor of one of these.
        ticket = Ticket(*terms, OrderType.MARKET, 0)
        return Order(fill.order_id, ticket, OrderStatus.FILLED, fill.at, fill.order_id)


def _look_up(broker: Broker, client_id: str) -> list[Order] | None:
    try:
        return broker.find(client_id)
    except BrokerUnavailable:
        return None


def _booking_order(order: Order) -> tuple[int, datetime]:
    return 2 if order.replaces else int(order.parent_id is not None), order.submitted_at


def _lags(reported: Order, known: Order) -> bool:
    """A list can be behind what a look-up already showed. Going back would count a fill twice."""
    finished = known.status.is_final and known.broker_id and known.message != NOT_AT_BROKER
    return reported.filled < known.filled or bool(finished and reported.filled == known.filled)


def _moved(earlier: TrackedOrder | None, order: Order) -> Decimal | None:
    before = earlier.order.ticket.stop if earlier and order.ticket.kind is OrderType.STOP else None
    return before if before != order.ticket.stop else None


def _with_fills(order: Order, fills: list[Activity]) -> Order:
    for fill in fills:
        if fill.price and (shares := fill.order_filled - order.filled) > 0:
            complete = fill.order_filled >= order.ticket.shares
            order = replace(
                order,
                ticket=replace(order.ticket, shares=max(order.ticket.shares, fill.order_filled)),
                status=OrderStatus.FILLED if complete else order.status,
                filled=fill.order_filled,
                filled_value=order.filled_value + shares * fill.price,
                fees=order.fees - fill.cash,
                filled_at=fill.at,
            )
    return order


def _fill(before: TrackedOrder, order: Order, now: datetime) -> Fill | None:
    shares = order.filled - before.order.filled
    if shares <= 0:
        return None
    return Fill(
        order.filled_at or now,
        order.ticket.symbol,
        order.ticket.side,
        shares,
        (order.filled_value - before.order.filled_value) / shares,
        order.fees - before.order.fees,
        before.cause,
        order.client_id,
        before.goal_key,
    )
