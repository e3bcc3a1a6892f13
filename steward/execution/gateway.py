"""Carries orders to the broker."""

from dataclasses import replace
from datetime import datetime, timedelta

from steward.broker.protocol import (
    Broker,
    BrokerUnavailable,
    OpposingOrder,
    OrderExists,
    OrderRefused,
)
from steward.core.orders import Cause, Order, OrderStatus, OrderType, Side, Ticket
from steward.core.planner import PlannerInputs
from steward.core.reasons import Reason
from steward.core.rules import Cleared, Refusal, clear
from steward.core.symbol_state import reserved_shares
from steward.execution.account_records import AccountRecords
from steward.execution.account_state import AccountState
from steward.execution.first_start import describe_order
from steward.execution.tracker import IN_TRANSIT, NOT_AT_BROKER, MissingOrder, TrackedOrder
from steward.journal.records import EventKind

# An order that stays unseen this long, in a symbol whose count is agreed, is not at the broker.
_GIVE_UP_AFTER = timedelta(minutes=10)


class OrderGateway:
    """The only code that writes to a broker."""

    def __init__(self, broker: Broker, records: AccountRecords) -> None:
        self._broker, self._outbox, self._tracker = broker, records.outbox, records.tracker
        self._bookkeeper, self._goals = records.bookkeeper, records.goals

    def cancel(self, order: Order, why: str) -> None:
        self._announce(order, "cancelled", why)
        self._outbox.flush()
        self._tracker.cancel_sent.add(order.client_id)
        try:
            self._broker.cancel(str(order.broker_id))
        except BrokerUnavailable:
            return  # It still shows as working, so the next tick asks again.

    def place(
        self, ticket: Ticket, replaces: Order | None, state: AccountState, conditions: PlannerInputs
    ) -> bool:
        """Journal the intent, then send it. Without a journal only sales and stops go out.

        Returns False if nothing was sent.
        """
        progress = self._goals.open.get(ticket.symbol)
        if ticket.kind is OrderType.STOP:
            intent = self._tracker.intent(ticket, Cause.STOP, None, self._outbox.now())
        elif progress:
            goal = progress.goal
            intent = self._tracker.intent(ticket, goal.cause, goal.key, self._outbox.now())
        else:
            return False
        if replaces:
            intent = replace(intent, order=replace(intent.order, replaces=replaces.broker_id))
        book = state.book(without=intent.order)
        cleared = clear(intent.order.client_id, ticket, book, conditions.limits)
        if isinstance(cleared, Refusal):
            return False
        if replaces:
            self._announce(replaces, "replaced", f"the stop belongs at {ticket.stop}")
        if not self._outbox.flush(row := self._tracker.row(intent)):
            if ticket.side is Side.BUY:
                refusal = Refusal(Reason.JOURNAL_DOWN, self._outbox.failure or "")
                self._goals.end(ticket.symbol, refusal)
                return False
            self._outbox.stage(row)
        self._tracker.remember(intent)
        self._send(intent, cleared, on_its_way=False)
        return True

    def settle_unseen(self, state: AccountState, conditions: PlannerInputs) -> None:
        """Send again, under the same id, what never arrived. If its time has passed, close it."""
        for client_id, unseen in list(self._tracker.unseen.items()):
            tracked = self._tracker.open.get(client_id)
            if tracked is None or unseen.asked_at < state.replies.read_at:
                continue
            order = tracked.order
            on_its_way = state.now - self._tracker.last_sent(order) < IN_TRANSIT
            if on_its_way and unseen.refused:
                continue
            if order.replaces and order.status is OrderStatus.UNKNOWN:
                # The old stop still stands, and a late copy could do no more than replace it.
                self._bookkeeper.irreplaceable.add(order.replaces)
                on_its_way = False
            elif _may_resend(unseen, state.now) and self._is_still_wanted(
                tracked, state, conditions
            ):
                cleared = clear(client_id, order.ticket, state.book(order), conditions.limits)
                if isinstance(cleared, Cleared):
                    self._send(tracked, cleared, on_its_way)
                    continue
            if not on_its_way and _is_not_at_broker(order, unseen, state):
                ended = replace(order, status=OrderStatus.CANCELLED, message=NOT_AT_BROKER)
                self._bookkeeper.book(self._tracker.absorb([ended], state.now))

    def _announce(self, order: Order, what: str, why: str) -> None:
        """A cancel takes the rest of a bracket with it."""
        group = {order.client_id, order.parent_id} - {None}
        for tracked in self._tracker.open.values():
            other = tracked.order
            linked = what == "cancelled" and group & {other.client_id, other.parent_id}
            if tracked.is_owners and (linked or other.client_id == order.client_id):
                message = f"The owner's {describe_order(other)} is being {what}: {why}."
                symbol = other.ticket.symbol
                self._outbox.event(EventKind.OWNER_ORDER, message, symbol, key=other.client_id)

    def _send(self, intent: TrackedOrder, cleared: Cleared, on_its_way: bool) -> None:
        replaces, opposed = intent.order.replaces, False
        try:
            if replaces:
                orders = self._broker.replace(replaces, cleared)
            else:
                orders = self._broker.submit(cleared)
        except BrokerUnavailable as error:
            # It stays unknown until a look-up by its id says one way or the other.
            now = self._tracker.sent_at[cleared.client_id] = self._outbox.now()
            if isinstance(error, OrderExists):
                unseen = self._tracker.unseen.setdefault(
                    cleared.client_id, MissingOrder(now, now, False)
                )
                unseen.exists = True
            return
        except OrderRefused as refusal:
            if on_its_way:
                # The earlier copy could still arrive and be taken.
                self._tracker.unseen[cleared.client_id].refused = True
                return
            orders = [replace(intent.order, status=OrderStatus.REJECTED, message=str(refusal))]
            opposed = isinstance(refusal, OpposingOrder)
        self._bookkeeper.book(self._tracker.absorb(orders, self._outbox.now()), opposed)

    def _is_still_wanted(
        self, tracked: TrackedOrder, state: AccountState, c: PlannerInputs
    ) -> bool:
        order, progress = tracked.order, self._goals.open.get(tracked.order.ticket.symbol)
        if order.status is not OrderStatus.UNKNOWN or self._tracker.is_lost(order, state.now):
            return False
        if order.ticket.kind is OrderType.STOP:
            # Any stop is better than none, and the planner replaces one that is too low.
            stop = state.holdings[order.ticket.symbol].stop
            return stop is not None and (order.ticket.stop or 0) <= stop
        age = (state.now - order.submitted_at).total_seconds()
        fresh = order.ticket.kind is OrderType.MARKET or age < c.execution.reprice_seconds
        if progress is None or progress.goal.key != tracked.goal_key:
            return False
        in_time = progress.goal.deadline is None or state.now < progress.goal.deadline
        return fresh and in_time and state.market_open and not c.closing


def _may_resend(unseen: MissingOrder, now: datetime) -> bool:
    """Each copy restarts the wait for it, so an id that only ever fails is soon left alone."""
    return not unseen.exists and (unseen.denied or now - unseen.since < IN_TRANSIT)


def _is_not_at_broker(order: Order, unseen: MissingOrder, state: AccountState) -> bool:
    if unseen.denied and not unseen.exists:
        return True
    if order.ticket.side is Side.SELL and _may_hold_shares(order, state):
        return False
    listed = state.replies.positions is not None
    agreed = listed and order.ticket.symbol not in state.findings.certain
    return agreed and state.now - unseen.since >= _GIVE_UP_AFTER


def _may_hold_shares(sale: Order, state: AccountState) -> bool:
    """Some shares are in no order that the broker has accepted, and in no earlier missing one."""
    s = next(each for each in state.symbol_states() if each.symbol == sale.ticket.symbol)
    if s.left_to_owner or s.untradable:
        return False  # No other order would ever be sent for them.
    others = [
        order
        for order in (tracked.order for tracked in state.tracker.open.values())
        if order.ticket.symbol == s.symbol and order is not sale
        if order.status is not OrderStatus.UNKNOWN or order.submitted_at < sale.submitted_at
    ]
    return reserved_shares(others, s.external) < s.held
