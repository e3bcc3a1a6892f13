"""The life of an order in the simulated account: placed, then filled, cancelled or expired.

Chance is drawn by hashing the seed and the order, so no outcome depends on what else was asked.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from steward.broker.conditions import BrokerBehaviour, SimulationSettings
from steward.broker.ledger import CENT, SimulatedFill, SimulatedLedger, SimulatedOrder, on_tick
from steward.broker.protocol import GOOD_TILL_CANCELLED, day_order_expiry, has_leg
from steward.core.instruments import Instrument
from steward.core.orders import Order, OrderStatus, OrderType, Side, Ticket
from steward.market.calendar import Calendar
from steward.market.minute_paths import stable_hash
from steward.market.tape import Tape

_KEPT = timedelta(days=4)


class OrderEvent(NamedTuple):
    at: datetime
    record: SimulatedOrder
    outcome: OrderStatus
    price: float = math.nan


@dataclass(slots=True)
class MatchingEngine:
    ledger: SimulatedLedger
    tape: Tape
    calendar: Calendar
    instruments: Mapping[str, Instrument]
    settings: SimulationSettings
    seed: int
    next_day_selling: bool
    behaviour: BrokerBehaviour
    executions: list[SimulatedFill] = field(default_factory=list)

    def bid_and_ask(self, price: float) -> tuple[float, float]:
        half = price * self.settings.spread_bps / 20_000
        return round((price - half) * 10_000) / 10_000, round((price + half) * 10_000) / 10_000

    def lot(self, symbol: str) -> int:
        return self.instruments[symbol].lot if symbol in self.instruments else 1

    def unquoted(self) -> set[str]:
        return {*self.behaviour.halted, *self.ledger.delisted}

    def unsellable(self, symbol: str) -> int:
        holding = self.ledger.holdings.get(symbol)
        return holding.bought_today if holding and self.next_day_selling else 0

    def place(self, client_id: str, ticket: Ticket) -> None:
        now = self.ledger.as_of
        self._forget_old_orders()
        expires_at = (
            now + GOOD_TILL_CANCELLED if ticket.stop else day_order_expiry(self.calendar, now)
        )
        broker_id = self._id("order", client_id)
        order = Order(client_id, ticket, OrderStatus.WORKING, now, broker_id, expires_at=expires_at)
        record = self.ledger.open[client_id] = SimulatedOrder(order, now)
        if has_leg(ticket):
            record.leg = self._id("leg", client_id)
            leg = replace(
                order,
                client_id=record.leg,
                broker_id=self._id("order", record.leg),
                ticket=Ticket(
                    ticket.symbol, Side.SELL, OrderType.STOP, ticket.shares, stop=ticket.stop
                ),
                status=OrderStatus.HELD,
                parent_id=client_id,
            )
            self.ledger.open[record.leg] = SimulatedOrder(leg, now)

    def supersede(self, old: SimulatedOrder, client_id: str, ticket: Ticket) -> None:
        """End an order and start its successor in one step. A waiting stop stays with its entry."""
        ledger, now = self.ledger, self.ledger.as_of
        self._forget_old_orders()
        order = Order(
            client_id,
            ticket,
            old.order.status,
            now,
            self._id("order", client_id),
            expires_at=now + GOOD_TILL_CANCELLED if ticket.stop else old.order.expires_at,
            parent_id=old.order.parent_id if old.order.status is OrderStatus.HELD else None,
            replaces=old.order.broker_id,
        )
        ledger.open[client_id] = SimulatedOrder(order, now, old.leg)
        if stop := ledger.attached_stop(old):
            resized = replace(stop.order.ticket, shares=old.order.filled + ticket.shares)
            stop.order = replace(stop.order, parent_id=client_id, ticket=resized)
        old.order = replace(old.order, replaced_by=order.broker_id)
        old.leg, old.successor = None, client_id
        self.finish(old, OrderStatus.CANCELLED, now)

    def request_cancel(self, record: SimulatedOrder) -> None:
        if record.order.status is OrderStatus.HELD and record.order.parent_id:
            # Cancelling one order of a group cancels them all.
            record = self.ledger.open[record.order.parent_id]
        if record.cancel_at:
            return
        slow = self._chance(record, "slow") < self.settings.slow_cancel_chance
        seconds = round(5 + 10 * self._chance(record, "delay")) if slow else 0
        delay = timedelta(seconds=max(seconds, self.behaviour.stuck_cancel_seconds))
        record.cancel_at = self.ledger.as_of + delay
        record.order = replace(record.order, status=OrderStatus.CANCELLING)

    def first_event(self, start: datetime, end: datetime) -> OrderEvent | None:
        """The earliest within one day, inclusive. In a tie the older order goes first."""
        first, session = None, self.calendar.session(self.calendar.day_of(start))
        trading = session is not None and session.overlaps(start, end)
        stopped = self.unquoted().union(self.ledger.splits_due)
        for record in self.ledger.open.values():
            symbol = record.order.ticket.symbol
            event = self._event(record, start, end, trading and symbol not in stopped)
            if event and (first is None or event.at < first.at):
                first = event
        return first

    def apply(self, event: OrderEvent) -> None:
        if event.outcome is OrderStatus.FILLED:
            self._fill(event.record, event.at, event.price)
        else:
            self.finish(event.record, event.outcome, event.at)

    def finish(self, record: SimulatedOrder, status: OrderStatus, at: datetime) -> None:
        record.order, record.finished_at = replace(record.order, status=status), at
        self.ledger.finished[record.order.client_id] = self.ledger.open.pop(record.order.client_id)
        if leg := self.ledger.attached_stop(record):
            if status is OrderStatus.FILLED:
                leg.order, leg.live_from = replace(leg.order, status=OrderStatus.WORKING), at
            else:
                self.finish(leg, OrderStatus.CANCELLED, at)

    def _event(
        self, record: SimulatedOrder, start: datetime, end: datetime, trading: bool
    ) -> OrderEvent | None:
        order = record.order
        if order.status is OrderStatus.HELD:
            return None
        ending = None
        if order.expires_at and order.expires_at <= end:
            ending = OrderEvent(order.expires_at, record, OrderStatus.EXPIRED)
            end = ending.at
        if record.cancel_at and record.cancel_at <= end:
            ending = OrderEvent(record.cancel_at, record, OrderStatus.CANCELLED)
            end = ending.at
        if not trading or (start := max(start, record.live_from)) > end:
            return ending
        trade = self.tape.crossing(order.ticket.symbol, start, end, *self._band(record))
        return OrderEvent(trade.at, record, OrderStatus.FILLED, trade.price) if trade else ending

    def _band(self, record: SimulatedOrder) -> tuple[float, float]:
        """The order waits while the last trade lies strictly between these prices."""
        ticket = record.order.ticket
        buying = ticket.side is Side.BUY
        if ticket.limit is not None:
            limit, half = float(ticket.limit), self.settings.spread_bps / 20_000
            return (limit / (1 + half), math.inf) if buying else (0, limit / (1 - half))
        if ticket.kind is OrderType.STOP and ticket.stop is not None and not record.triggered:
            return (0, float(ticket.stop)) if buying else (float(ticket.stop), math.inf)
        return math.inf, 0

    def _fill(self, record: SimulatedOrder, at: datetime, last: float) -> None:
        order, ticket = record.order, record.order.ticket
        record.triggered = ticket.kind is OrderType.STOP
        shares = self._fill_size(record)
        if not shares:
            record.live_from = self.calendar.session_after(self.calendar.day_of(at)).open
            return
        price = self._fill_price(record, at, last)
        fee = (shares * price * Decimal(str(self.settings.fee_bps)) / 10_000).quantize(CENT)
        fill = SimulatedFill(at, order.client_id, ticket.symbol, ticket.side, shares, price, fee)
        self.executions.append(fill)
        record.order = replace(
            order,
            filled=order.filled + shares,
            filled_value=order.filled_value + shares * price,
            fees=order.fees + fee,
            filled_at=at,
        )
        self.ledger.post(fill, record.order)
        if holding := self.ledger.holdings.get(ticket.symbol):
            holding.mark = on_tick(last)
        if record.order.remaining:
            record.live_from = at + timedelta(seconds=round(5 + 55 * self._chance(record, "rest")))
        else:
            self.finish(record, OrderStatus.FILLED, at)

    def _fill_size(self, record: SimulatedOrder) -> int:
        symbol, shares = record.order.ticket.symbol, record.order.remaining
        if self.next_day_selling and record.order.ticket.side is Side.SELL:
            shares = max(0, min(shares, self.ledger.shares(symbol) - self.unsellable(symbol)))
        lots = shares // self.lot(symbol)
        if lots > 1 and self._chance(record, "partial") < self.settings.partial_fill_chance:
            return (1 + int((lots - 1) * self._chance(record, "size"))) * self.lot(symbol)
        return shares

    def _fill_price(self, record: SimulatedOrder, at: datetime, last: float) -> Decimal:
        """The quote, except that a limit order which the market came to gets only its limit."""
        ticket = record.order.ticket
        bid, ask = self.bid_and_ask(last)
        quoted = on_tick(ask if ticket.side is Side.BUY else bid)
        if ticket.limit is None:
            return quoted
        reopening = not self.calendar.is_open(at - timedelta.resolution)
        if at > record.live_from and not reopening:
            return ticket.limit
        return min(quoted, ticket.limit) if ticket.side is Side.BUY else max(quoted, ticket.limit)

    def _forget_old_orders(self) -> None:
        # Counted from the previous order, not from now: an owner who was away for weeks can
        # still look up what happened meanwhile. An entry is kept as long as its stop.
        ledger, cutoff = self.ledger, self.ledger.written_at - _KEPT
        old = {key for key, s in ledger.finished.items() if (s.finished_at or cutoff) < cutoff}
        for key in old:
            if (leg := ledger.finished[key].leg) is None or leg in old:
                del ledger.finished[key]
        ledger.activities = [line for line in ledger.activities if line.at >= cutoff]
        ledger.written_at = ledger.as_of

    def _chance(self, record: SimulatedOrder, purpose: str) -> float:
        return stable_hash(self.seed, record.order.client_id, record.order.filled, purpose) / 2**128

    def _id(self, purpose: str, client_id: str) -> str:
        return str(UUID(int=stable_hash(self.seed, client_id, purpose), version=4))
