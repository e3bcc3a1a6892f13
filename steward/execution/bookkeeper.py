"""Books what the broker says of orders: fills, refusals, and stops that someone else moved."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from steward.core.orders import Cause, Fill, Order, OrderStatus, OrderType, Side
from steward.core.symbol_state import Rejection
from steward.execution.balance import Balance
from steward.execution.corporate_actions import LARGEST_DIVIDEND, CorporateActions
from steward.execution.goals import Goals
from steward.execution.holdings import Holdings
from steward.execution.outbox import Outbox
from steward.execution.tracker import OrderUpdate, TrackedOrder
from steward.journal.records import EventKind
from steward.journal.tables import FillRow

_CLOCK_SKEW = timedelta(seconds=5)


class Bookkeeper:
    def __init__(
        self,
        outbox: Outbox,
        holdings: Holdings,
        balance: Balance,
        actions: CorporateActions,
        goals: Goals,
    ) -> None:
        self._outbox, self._calendar, self._holdings = outbox, outbox.calendar, holdings
        self._balance, self._actions, self._goals = balance, actions, goals
        self.refused_stops: dict[str, Rejection] = {}
        self.irreplaceable: set[str] = set()
        """The broker's ids of stops that it would not replace."""
        self.new_fills: list[FillRow] = []
        """Staged, and still without the benchmark's price."""
        self.own_sales: dict[str, datetime] = {}
        """When a sale of ours was last booked."""
        self.breaker_sold_on: date | None = None
        """The day of a sale of the breaker's that the journal did not know."""

    def book(self, changes: Iterable[OrderUpdate], opposed: bool = False) -> None:
        """`opposed` says that a refusal among them was for an order on the other side."""
        for change in changes:
            tracked, order = change.tracked, change.tracked.order
            if change.fill:
                self._book_order_fill(change.fill, tracked)
            if change.stop_before and order.ticket.stop and order.status is OrderStatus.WORKING:
                self._note_moved_stop(change, change.stop_before, order.ticket.stop)
            if tracked.cause is Cause.BREAKER and not tracked.goal_key:
                self.breaker_sold_on = self._calendar.day_of(order.submitted_at)
            if order.status.is_final and order.broker_id and not order.message:
                self.refused_stops.pop(order.ticket.symbol, None)  # It may have been in the way.
            if tracked.is_owners:
                continue
            if order.status is OrderStatus.REJECTED:
                self._note_rejection(tracked, opposed)
            elif order.ticket.kind is OrderType.STOP and order.status is OrderStatus.WORKING:
                self.refused_stops.pop(order.ticket.symbol, None)
            elif order.status.is_final and not order.broker_id:
                self._note_never_arrived(order)

    def book_fill(self, fill: Fill, attached_stop: Decimal | None = None) -> FillRow:
        holding = self._holdings[fill.symbol]
        self._actions.take_first_price(fill.symbol, float(fill.price))
        if fill.side is Side.SELL and fill.shares > holding.shares and holding.pending_split:
            shares = int(holding.shares * holding.pending_split.ratio)
            self._actions.count_split_shares(fill.symbol, shares)
        if fill.side is Side.SELL and (fill.estimated or fill.cause is Cause.CORPORATE_ACTION):
            self._actions.take_payout(fill.symbol, float(fill.price))
        self._balance.post_fill(fill)
        return self._holdings.fill(fill, attached_stop)

    def _book_order_fill(self, fill: Fill, tracked: TrackedOrder) -> None:
        if self._balance.record.opened_at is None:
            return  # It is in the positions that the first start has yet to adopt.
        self._goals.note_fill(fill)
        ours = tracked.cause is not Cause.OUTSIDE
        stop = tracked.order.ticket.stop if ours and fill.side is Side.BUY else None
        if not (shares := fill.shares - self._correct_estimates(fill)):
            return
        part = replace(fill, shares=shares, fee=fill.fee * shares / fill.shares)
        self.new_fills.append(self.book_fill(fill if shares == fill.shares else part, stop))
        if ours and fill.side is Side.SELL:
            self.own_sales[fill.symbol] = self._outbox.now()
        if not ours:
            what = f"{fill.side} {fill.symbol}"
            message = f"An unrecorded order to {what} filled {shares} at {fill.price:.2f}."
            self._outbox.event(
                EventKind.OUTSIDE_TRADE, message, fill.symbol, key=tracked.order.client_id
            )

    def _correct_estimates(self, fill: Fill) -> int:
        """How many of a fill's shares were booked by estimate before its order was seen."""
        record, matched, kept = self._balance.record, 0, []
        for estimate in record.estimates:
            same = (estimate.symbol, estimate.side) == (fill.symbol, fill.side)
            earlier = fill.at <= estimate.at + _CLOCK_SKEW
            shares = min(estimate.shares, fill.shares - matched) if same and earlier else 0
            if shares < estimate.shares:
                kept.append(replace(estimate, shares=estimate.shares - shares))
            if shares:
                matched += shares
                message = (
                    f"The {fill.side} of {shares} {fill.symbol} that was booked at an estimated "
                    f"{estimate.price:.2f} was order {fill.client_id}, filled at {fill.price:.2f}."
                )
                key = f"{fill.client_id}:{estimate.shares}"
                self._outbox.event(EventKind.CORRECTION, message, fill.symbol, key=key, alert=False)
        record.estimates = kept
        return matched

    def _note_moved_stop(self, change: OrderUpdate, before: Decimal, stop: Decimal) -> None:
        order, now = change.tracked.order, self._outbox.now()
        symbol, session = order.ticket.symbol, self._calendar.session(self._outbox.today())
        # A broker allows for a dividend at night. By day it is the owner, or a wrong reply.
        last_look = order.submitted_at if change.is_new else self._balance.record.read_until or now
        at_night = session is None or not session.open <= last_look < session.close
        whole = order.remaining == self._holdings[symbol].shares
        if stop < before and at_night:
            self._actions.follow_lowered_stop(symbol, before, stop, now)
        elif whole and stop * (1 - LARGEST_DIVIDEND) <= before < stop and not change.is_new:
            self._holdings.raise_stop(symbol, stop, now)  # The lowering was a wrong reply.

    def _note_never_arrived(self, order: Order) -> None:
        """After a refused stop, one that got no answer was probably refused too."""
        earlier = self.refused_stops.get(order.ticket.symbol)
        if earlier and order.ticket.kind is OrderType.STOP and order.submitted_at > earlier.at:
            again = replace(earlier, at=order.submitted_at)
            self.refused_stops[order.ticket.symbol] = again.after(earlier)

    def _note_rejection(self, tracked: TrackedOrder, opposed: bool) -> None:
        order, symbol = tracked.order, tracked.order.ticket.symbol
        rejection = Rejection(self._outbox.now(), order.message, opposed=opposed)
        if order.replaces:
            self.irreplaceable.add(order.replaces)
        elif tracked.goal_key:
            self._goals.note_rejection(symbol, tracked.goal_key, rejection)
        else:
            self.refused_stops[symbol] = rejection.after(self.refused_stops.get(symbol))
