"""Carries orders to the broker, and what the broker says of them into the writer's records."""

from dataclasses import replace
from datetime import datetime, timedelta

from steward.broker.protocol import Broker, BrokerUnavailable, OrderRefused
from steward.core.orders import Cause, Kind, Order, Side, Status, Ticket
from steward.core.planner import Conditions
from steward.core.reasons import Reason
from steward.core.rules import Cleared, Refusal, clear
from steward.core.standing import Rejection
from steward.day.writer.goals import Goals
from steward.day.writer.holdings import Holdings
from steward.day.writer.outbox import Outbox
from steward.day.writer.picture import Picture
from steward.day.writer.tracker import Change, Tracked, Tracker
from steward.market.clock import Clock
from steward.memory.records import EventKind
from steward.memory.tables import FillRow

# An order that the broker has never heard of may still be on its way for this long.
_IN_TRANSIT = timedelta(seconds=30)


class Sender:
    """The only code that writes to a broker."""

    def __init__(
        self,
        broker: Broker,
        clock: Clock,
        outbox: Outbox,
        tracker: Tracker,
        holdings: Holdings,
        goals: Goals,
    ) -> None:
        self._broker, self._clock, self._outbox = broker, clock, outbox
        self._tracker, self._holdings, self._goals = tracker, holdings, goals
        self._started_at = clock.now()
        self._sent_at: dict[str, datetime] = {}
        self.refused_stops: dict[str, Rejection] = {}
        self.new_fills: list[FillRow] = []
        """Staged, and still without the benchmark's price."""

    def poll(self) -> None:
        self._absorb(self._tracker.poll(self._broker, self._clock.now()))

    def cancel(self, broker_id: str) -> None:
        self._outbox.flush()
        try:
            self._broker.cancel(broker_id)
        except BrokerUnavailable:
            return  # It still shows as working, so the next tick asks again.

    def place(self, ticket: Ticket, picture: Picture, conditions: Conditions) -> bool:
        """Journal the intent, then send it. Without a journal only sales and stops go out.

        Returns False if nothing was sent.
        """
        progress = self._goals.open.get(ticket.symbol)
        if ticket.kind is Kind.STOP:
            intent = self._tracker.intent(ticket, Cause.STOP, None, self._clock.now())
        elif progress:
            goal = progress.goal
            intent = self._tracker.intent(ticket, goal.cause, goal.key, self._clock.now())
        else:
            return False
        cleared = clear(intent.order.client_id, ticket, picture.book(), conditions.limits)
        if isinstance(cleared, Refusal):
            return False
        if not self._outbox.flush(row := self._tracker.row(intent)):
            if ticket.side is Side.BUY:
                refusal = Refusal(Reason.JOURNAL_DOWN, self._outbox.failure or "")
                self._goals.end(ticket.symbol, refusal)
                return False
            self._outbox.stage(row)
        self._tracker.remember(intent)
        self._send(intent, cleared, picture, on_its_way=False)
        return True

    def settle_absent(self, picture: Picture, conditions: Conditions) -> None:
        """Send again, under the same id, what never arrived. If its time has passed, close it."""
        for client_id in self._tracker.absent:
            tracked = self._tracker.open[client_id]
            order = tracked.order
            cleared = clear(client_id, order.ticket, picture.book(client_id), conditions.limits)
            on_its_way = picture.now - self._last_sent(order) < _IN_TRANSIT
            if isinstance(cleared, Cleared) and self._is_still_wanted(tracked, picture, conditions):
                self._send(tracked, cleared, picture, on_its_way)
            elif not on_its_way:
                message = "The broker does not have it."
                lost = replace(order, status=Status.CANCELLED, message=message)
                self._absorb(self._tracker.absorb([lost], picture.now))
        self._tracker.absent = []

    def _last_sent(self, order: Order) -> datetime:
        # An earlier run may have sent it again at any time until it died.
        return self._sent_at.get(order.client_id) or max(order.submitted_at, self._started_at)

    def _send(self, intent: Tracked, cleared: Cleared, picture: Picture, on_its_way: bool) -> None:
        try:
            orders = self._broker.submit(cleared)
        except BrokerUnavailable:
            # It stays unknown until a look-up by its id says one way or the other.
            self._sent_at[cleared.client_id] = self._clock.now()
            return
        except OrderRefused as refusal:
            if on_its_way:
                return  # The earlier copy could still arrive and be taken.
            orders = [replace(intent.order, status=Status.REJECTED, message=str(refusal))]
        changes = self._tracker.absorb(orders, self._clock.now())
        self._absorb(changes)
        for fill in (change.fill for change in changes):
            if fill and fill.side is Side.BUY:
                picture.spent += float(fill.shares * fill.price + fill.fee)

    def _is_still_wanted(self, tracked: Tracked, picture: Picture, c: Conditions) -> bool:
        order, progress = tracked.order, self._goals.open.get(tracked.order.ticket.symbol)
        if order.status is not Status.UNKNOWN:
            return False
        if order.ticket.kind is Kind.STOP:
            # Any stop is better than none, and the planner replaces one that is too low.
            stop = self._holdings[order.ticket.symbol].stop
            return stop is not None and (order.ticket.stop or 0) <= stop
        age = (picture.now - order.submitted_at).total_seconds()
        fresh = order.ticket.kind is Kind.MARKET or age < c.execution.reprice_seconds
        current = progress is not None and progress.goal.key == tracked.goal_key
        return fresh and current and picture.market_open and not c.closing

    def _absorb(self, changes: list[Change]) -> None:
        for change in changes:
            order, goal_key = change.tracked.order, change.tracked.goal_key
            symbol, ours = order.ticket.symbol, change.tracked.cause is not Cause.OUTSIDE
            self._sent_at.pop(order.client_id, None)
            if fill := change.fill:
                stop = order.ticket.stop if ours and fill.side is Side.BUY else None
                self.new_fills.append(self._holdings.fill(fill, stop))
                self._goals.note_fill(fill)
                if not ours:
                    message = f"An unrecorded order to {fill.side} {symbol} filled {fill.shares}."
                    kind = EventKind.OUTSIDE_TRADE
                    self._outbox.event(kind, message, symbol, key=order.client_id)
            if order.status is Status.REJECTED and ours:
                rejection = Rejection(self._clock.now(), order.message)
                if goal_key:
                    self._goals.note_rejection(symbol, goal_key, rejection)
                else:
                    before = self.refused_stops.get(symbol)
                    times = before.times + 1 if before else 1
                    self.refused_stops[symbol] = replace(rejection, times=times)
            elif ours and order.ticket.kind is Kind.STOP and order.status is Status.WORKING:
                self.refused_stops.pop(symbol, None)
