"""Judges a faulted run by the broker's own ledger, with none of the product's arithmetic.

It hears of each tick and each write, and keeps what the checks share: the violations, and what
hindered the order writer. docs/benchmarks.md lists every allowance.
"""

import sqlite3
from datetime import UTC, datetime, timedelta

from tests.faults.checks.breaker import BreakerCheck
from tests.faults.checks.buying import BuyingCheck
from tests.faults.checks.journal import JournalCheck
from tests.faults.checks.orders import OrderCheck
from tests.faults.checks.sales import SaleCheck
from tests.faults.checks.stops import StopCheck
from tests.faults.checks.waits import LOST_SALE, PATIENCE, SETTLING, TICK
from tests.faults.wrong_replies import ORDERS, POSITIONS

_NEVER = datetime.min.replace(tzinfo=UTC)


class InvariantChecker:
    def __init__(self, run, path):
        self.run, self.seen, self.clock, self.account = run, run.seen, run.clock, run.account
        self.scenario, self.connection = run.scenario, sqlite3.connect(path)
        self.violations = []
        self.session, self.began = None, self.clock.now()
        self.held, self.fills_seen = {}, 0
        self.hindered, self.unanswered, self.failed_at = {}, {}, _NEVER
        self.lost_and_open = set()
        self.unquoted = set()
        """Symbols that the writer asked about in this tick, and got no sane quote of."""
        self.unseen_fills = []
        """Fills that no list of orders has been able to show yet."""
        self.orders, self.stops, self.sales = OrderCheck(self), StopCheck(self), SaleCheck(self)
        self.breaker, self.buying = BreakerCheck(self), BuyingCheck(self)
        self.journal = JournalCheck(self)

    def close(self):
        self.connection.close()

    def require(self, holds, kind, detail=""):
        if not holds:
            self.violations.append(f"{kind}: {detail} at {self.clock.now():%F %T}")

    def sql(self, query, *values):
        return self.connection.execute(query, values).fetchall()

    def today(self, query):
        return self.sql(query, str(self.session.day))

    # What hinders the writer.

    def hinder(self, symbol, seconds):
        """Something beyond the writer keeps it from acting on that symbol, or all, this long."""
        until = self.clock.now() + timedelta(seconds=seconds)
        self.hindered[symbol] = max(until, self.hindered.get(symbol, until))

    def call_failed(self):
        self.failed_at = self.clock.now()
        self.hinder(None, 0)

    def hinder_at_the_open(self, symbol):
        """A corporate event is settled by the first prices of its day."""
        self.hinder(symbol, (self.session.open - self.clock.now()).total_seconds() + SETTLING)

    def owner_acted(self, symbol):
        self.hinder(symbol, SETTLING)
        self.excuse_buying(timedelta())

    def hindered_until(self, symbol=None):
        arriving = (until for of, until in self.unanswered.values() if of == symbol)
        return max(self.hindered.get(symbol, _NEVER), self.hindered.get(None, _NEVER), *arriving)

    def has_had_time(self, symbol, since, seconds=TICK):
        """Whether this tick began that long after `since` and after the last hindrance."""
        return self.began >= max(since, self.hindered_until(symbol)) + timedelta(seconds=seconds)

    def excuse_buying(self, length):
        self.buying.excuse(self.clock.now() + length)

    def order_lost(self, client_id, lost):
        self.hinder(lost.symbol, LOST_SALE)
        self.buying.barred.add(lost.symbol)

    def crashed(self, downtime):
        self.hinder(None, downtime.total_seconds())  # Stops can fill before the restart.
        self.excuse_buying(downtime)
        self.orders.crashed()
        self.breaker.crashed()

    def restarted(self):
        self.hinder(None, 0)
        unsettled = {
            *self.stops.unprotected_since,
            *(symbol for symbol, _ in self.unanswered.values()),
        }
        for symbol in self.account.prices():
            self.hinder(symbol, SETTLING if symbol in unsettled else PATIENCE)
        for lost in self.run.replies.lost.values():
            self.hinder(lost.symbol, LOST_SALE)

    def note_disputes(self):
        """A symbol waits while the replies about it contradict one another, or are all missing."""
        replies = self.run.replies
        if replies.showing("orders down"):
            self.hinder(None, TICK)
        if replies.showing(*POSITIONS) and not replies.showing("positions down"):
            shown = {position.symbol: position.shares for position in replies.positions()}
            for symbol in shown.keys() | self.held.keys():
                if shown.get(symbol) != self.held.get(symbol):
                    self.hinder(symbol, PATIENCE)
        for key in replies.unlisted() - self.unlisted_stops().keys():
            self.hinder(replies.lost[key].symbol, PATIENCE)
        # An order that cannot be looked up is lost again when it leaves the open list.
        listed = {key for key in replies.lost if key in self.account.ledger().open}
        for key in self.lost_and_open - listed:
            self.hinder(replies.lost[key].symbol, LOST_SALE)
        self.lost_and_open = listed
        for fill in replies.lagging_fills():
            self.hinder(fill.symbol, PATIENCE)

    def unlisted_stops(self):
        """Stops that no list shows and that have sold nothing. They hold only their own shares."""
        unlisted, orders = self.run.replies.unlisted(), self.account.open_orders()
        stops = (o for o in orders if o.client_id in unlisted and o.ticket.kind == "stop")
        return {o.client_id: o.ticket for o in stops if o.status == "working" and not o.filled}

    # Each write, as it leaves the writer.

    def sent(self, order, replacing=None):
        self.note_fills()
        key, ticket = order.client_id, order.ticket
        self.unanswered[key] = ticket.symbol, self.clock.now() + timedelta(seconds=PATIENCE)
        old = replacing and self.account.open_order(replacing)
        if replacing:
            self.orders.replacements.add(key)
        if not self.orders.is_new(key, ticket) or (replacing and not old):
            return
        self.orders.sent(key, ticket, old)
        self.stops.sent(key, ticket, old)
        self.sales.sent(key, ticket)
        if ticket.side == "buy":
            self.buying.bought = True

    def accepted(self, order):
        self.unanswered.pop(order.client_id, None)
        self.hinder(order.ticket.symbol, 0)

    def refused(self, order, message):
        self.orders.refused(order, message)
        self.hinder(order.ticket.symbol, PATIENCE)

    def cancelled(self, broker_id):
        self.note_fills()
        if (order := self.account.open_order(broker_id)) and order.status != "cancelling":
            self.orders.cancelled(order)
            self.stops.cancelled(order)

    # Ticks and days.

    def tick_began(self):
        self.began, self.unquoted = self.clock.now(), set()
        self.note_fills()
        self.note_disputes()

    def day_began(self, session):
        """In the night before it, with that day's corporate events still to come."""
        self.note_fills()
        self.session, self.unanswered = session, {}
        for check in (self.orders, self.stops, self.breaker, self.buying):
            check.day_began()

    def note_fills(self):
        fills, replies = self.run.broker.executions, self.run.replies
        hidden = replies.showing(*ORDERS)
        self.unseen_fills = [
            fill for fill in self.unseen_fills if hidden or fill.client_id in replies.unlisted()
        ]
        for fill in fills[self.fills_seen :]:
            self.held[fill.symbol] = self.held.get(fill.symbol, 0) + fill.signed_shares
            self.stops.filled(fill)
            self.journal.client_ids[self.account.order(fill.client_id).broker_id] = fill.client_id
            if hidden or fill.client_id in replies.lost:
                self.unseen_fills.append(fill)
                self.journal.hidden.add(fill.client_id)
            if fill.client_id in self.run.owner.orders:
                self.owner_acted(fill.symbol)
            self.hinder(fill.symbol, self.scenario.behaviour.position_lag_seconds)
        self.fills_seen, self.held = len(fills), self.account.shares()

    def tick_ended(self, wake):
        self.seen["ticks"] += 1
        self.note_fills()
        self.note_disputes()
        for check in (self.orders, self.breaker, self.stops, self.sales):
            check.tick_ended(wake)

    def day_ended(self, session):
        for check in (self.orders, self.stops, self.sales, self.buying, self.journal):
            check.day_ended()
        if session is self.scenario.sessions[-1]:
            self.journal.count_outcomes()
