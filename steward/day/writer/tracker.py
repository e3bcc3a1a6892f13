"""Follows every unfinished order to its end, whoever placed it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlmodel import col, func, select

from steward.broker.protocol import Broker
from steward.core.orders import Cause, Fill, Order, Side, Status, Ticket
from steward.day.writer.outbox import Outbox
from steward.memory.journal import Journal
from steward.memory.tables import OrderRow

_OURS = "steward-"
_LOOK_BACK = timedelta(days=1)
_CLOCK_SKEW = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Tracked:
    order: Order
    cause: Cause
    goal_key: str | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """An order's new state, and what was filled since its last."""

    tracked: Tracked
    fill: Fill | None


class Tracker:
    def __init__(self, journal: Journal, outbox: Outbox) -> None:
        self._outbox = outbox
        latest = select(func.max(OrderRow.id)).group_by(col(OrderRow.client_id))
        unfinished = [status for status in Status if not status.is_final]
        query = select(OrderRow).where(
            col(OrderRow.id).in_(latest), col(OrderRow.status).in_(unfinished)
        )
        rows = journal.all(query.order_by(col(OrderRow.id)))
        self.open = {row.client_id: Tracked(row.order, row.cause, row.goal_key) for row in rows}
        self.absent: list[str] = []
        """Unfinished orders that the broker, when last asked, had never heard of."""
        self._day = outbox.today()
        recent = select(OrderRow).where(OrderRow.day >= self._day - 2 * _LOOK_BACK)
        rows = journal.all(recent.order_by(col(OrderRow.id)))
        self._recent = {row.client_id: Tracked(row.order, row.cause, row.goal_key) for row in rows}
        newest = select(col(OrderRow.at)).order_by(col(OrderRow.id).desc())
        self._recorded_until = journal.first(newest)
        """Where the last run's record ends. None once the broker has been asked what followed."""

    def poll(self, broker: Broker, now: datetime) -> list[Change]:
        """Nothing changes here unless the broker answered every question."""
        unrecorded = self._unrecorded_sales(broker, now)
        reported = {order.client_id: order for order in broker.open_orders()}
        absent = []
        for client_id, tracked in self.open.items():
            if client_id not in reported or tracked.order.status is Status.UNKNOWN:
                found = broker.find(client_id)
                reported.update((order.client_id, order) for order in found)
                if not found:
                    absent.append(client_id)
        self.absent, self._recorded_until = absent, None
        if (today := self._outbox.today()) != self._day:
            self._day, self._recent = today, {}
        for sale in sorted(unrecorded, key=lambda order: order.submitted_at):
            reported.setdefault(sale.client_id, sale)
            unfilled = Order(sale.client_id, sale.ticket, Status.UNKNOWN, sale.submitted_at)
            self.remember(Tracked(unfilled, Cause.OUTSIDE))
        return self.absorb(list(reported.values()), now)

    def absorb(self, orders: list[Order], now: datetime) -> list[Change]:
        """Take in what the broker says. Entries go first, since their stops depend on them."""
        changes = []
        for order in sorted(orders, key=lambda order: order.parent_id is not None):
            known = self._known(order.client_id)
            if known and known.order == order and order.status is not Status.HELD:
                continue
            before = known or self._first_sight(order)
            after = replace(before, order=self._normalised(order, before))
            if known and (after == known or _lags(after.order, known.order)):
                continue
            self._outbox.stage(self.row(after))
            self.remember(after)
            changes.append(Change(after, _fill(before, after.order, now)))
        return changes

    def intent(self, ticket: Ticket, cause: Cause, goal_key: str | None, now: datetime) -> Tracked:
        """A new order of ours. Its id follows from the time and from the orders before it."""
        stem = f"{_OURS}{now:%Y%m%d-%H%M%S}-{ticket.symbol}-{ticket.side}-{ticket.kind}"
        number = 1
        while self._known(f"{stem}-{number}"):
            number += 1
        return Tracked(Order(f"{stem}-{number}", ticket, Status.UNKNOWN, now), cause, goal_key)

    def row(self, tracked: Tracked) -> OrderRow:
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

    def remember(self, tracked: Tracked) -> None:
        client_id = tracked.order.client_id
        self._recent[client_id] = tracked
        if tracked.order.status.is_final:
            self.open.pop(client_id, None)
        else:
            self.open[client_id] = tracked

    def _unrecorded_sales(self, broker: Broker, now: datetime) -> list[Order]:
        """What the last run sold while it could not write the journal, before it died.

        The broker's positions can lag such a sale, and the shares would then be sold again.
        """
        if self._recorded_until is None:
            return []
        placed = broker.orders_since(max(self._recorded_until - _CLOCK_SKEW, now - _LOOK_BACK))
        lost = [o for o in placed if o.client_id.startswith(_OURS) and not self._known(o.client_id)]
        # No purchase goes out unrecorded. One means a restored backup, which positions settle.
        bought = {order.ticket.symbol for order in lost if order.ticket.side is Side.BUY}
        return [order for order in lost if order.filled and order.ticket.symbol not in bought]

    def _known(self, client_id: str | None) -> Tracked | None:
        return self.open.get(client_id or "") or self._recent.get(client_id or "")

    def _first_sight(self, order: Order) -> Tracked:
        parent = self._known(order.parent_id)
        if parent and parent.cause is not Cause.OUTSIDE:
            unfilled = Order(order.client_id, order.ticket, Status.HELD, order.submitted_at)
            return Tracked(unfilled, Cause.STOP)
        # What it filled before it was seen is found by comparing positions.
        return Tracked(order, Cause.OUTSIDE)

    def _normalised(self, order: Order, before: Tracked) -> Order:
        """A broker may go on calling a stop "held" after its entry filled. It is then working."""
        order = replace(order, parent_id=order.parent_id or before.order.parent_id)
        if order.status is not Status.HELD:
            return order
        if parent := self._known(order.parent_id):
            started = parent.order.status is Status.FILLED
        else:
            started = before.order.status is Status.WORKING or before.cause is Cause.OUTSIDE
        return replace(order, status=Status.WORKING) if started else order


def _lags(reported: Order, known: Order) -> bool:
    """A list can be behind what a look-up already showed. Going back would count a fill twice."""
    finished = known.status.is_final and known.broker_id is not None
    return reported.filled < known.filled or (finished and reported.filled == known.filled)


def _fill(before: Tracked, order: Order, now: datetime) -> Fill | None:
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
