"""Every share has a stop, which never falls, and stands until there is a reason to take it off."""

from collections import Counter
from datetime import timedelta
from math import inf

from tests.faults.checks.waits import PATIENCE, REPRICE, SETTLING

TICK_SIZE = 0.011


class StopCheck:
    def __init__(self, checker):
        self.checker, self.account, self.clock = checker, checker.account, checker.clock
        self.run, self.require = checker.run, checker.require
        self.floor = {}
        """The highest stop that has stood for each holding, in today's prices."""
        self.ceiling = {}
        """The highest that an order has asked for."""
        self.restated_at = {}
        """An order from before this may be in the prices of before a corporate event."""
        self.decided_since = {}
        """A decision from before this is about another holding, or other prices."""
        self.unprotected_since, self.cancelling = {}, {}

    def day_began(self):
        self.to_lower, self.restated_today, self.stuck_today = {}, set(), set()

        self.due_back = {}
        """The least that the stop of a spin-off's parent must be again by the evening."""

    def day_ended(self):
        for order in self.account.open_orders():
            symbol, stop = order.ticket.symbol, float(order.ticket.stop or inf)
            level = self.due_back.get(symbol, 0) - 3 * TICK_SIZE
            held_up = symbol in self.stuck_today or level >= self.account.price(symbol)
            self.require(stop >= level or held_up, "falling stop", f"{symbol} stays at {stop}")

    def restate(self, symbol, lowest, highest, settled_at):
        """A corporate event moves the stop to between these two functions of what it was."""
        self.floor[symbol] = lowest(self.floor.get(symbol, 0))
        self.ceiling[symbol] = highest(self.highest_wanted(symbol))
        self.restated_at[symbol], self.decided_since[symbol] = settled_at, self.clock.now()
        self.restated_today.add(symbol)
        self.checker.hinder(symbol, SETTLING)

    def move(self, symbol, new_symbol, ratio):
        """The holding becomes one of another symbol, or joins it and may take either's stop."""
        floor = self.floor.pop(symbol, 0) / ratio - TICK_SIZE / min(1, ratio)
        ceiling = self.highest_wanted(symbol) / ratio
        self.floor[new_symbol] = min(floor, self.floor.get(new_symbol, inf))
        self.ceiling[new_symbol] = max(ceiling, self.ceiling.get(new_symbol, 0))
        self.restated_today |= {symbol, new_symbol}
        self.checker.hinder(new_symbol, SETTLING)

    def highest_wanted(self, symbol):
        """By an order, or by a decision that the journal holds and the broker may not have seen."""
        decided = self.checker.sql(
            "select max(price) from stops where symbol = ?1 and at > ?2 union all "
            "select max(goal ->> 'stop') from goals where symbol = ?1 and at > ?2",
            symbol,
            f"{self.decided_since[symbol]:%F %T}" if symbol in self.decided_since else "",
        )
        return max(self.ceiling.get(symbol, inf), *(price or 0 for (price,) in decided))

    def sent(self, key, ticket, replaced):
        symbol, checker = ticket.symbol, self.checker
        if ticket.stop is None:
            return
        if ticket.kind == "stop":
            # No broker takes a stop above the market, which can fall during a tick.
            market = min(self.account.price(symbol, at) for at in (checker.began, None))
            level = self.floor.get(symbol, 0)
            if replaced and symbol not in self.restated_today and self.is_current(replaced):
                level = max(level, float(replaced.ticket.stop))
            # A restated floor is a tick under the stop, which may itself be over the market.
            rounding = TICK_SIZE * (symbol in self.restated_today)
            falls = float(ticket.stop) < level < market * 0.999 - rounding
            self.require(not falls, "falling stop", f"{key} at {ticket.stop}, was {level}")
            copied = self.run.owner.partial_stops.get(symbol) == ticket.stop
            raised = float(ticket.stop) > self.highest_wanted(symbol) + TICK_SIZE
            self.require(not (copied and raised), "raised stop", f"{key} follows a part's stop")
        self.ceiling[symbol] = max(float(ticket.stop), self.ceiling.get(symbol, 0))

    def cancelled(self, order):
        symbol, checker = order.ticket.symbol, self.checker
        if order.ticket.kind != "stop" or order.status != "working":
            return
        sales = self.account.unfilled("sell").values()
        holding = self.account.ledger().holdings.get(symbol)
        all_new = (
            checker.scenario.next_day_selling and holding and holding.bought_today >= holding.shares
        )
        reasons = (
            (checker.sales.why(symbol) and not all_new)
            or checker.sales.decided(symbol, "buy")  # A stop beside it can be a wash trade.
            or symbol in self.restated_today
            or not self.is_current(order)
            or float(order.ticket.stop) < self.highest_wanted(symbol) - 0.0001
            or sum(n for t, n in sales if t.symbol == symbol) > checker.held.get(symbol, 0)
        )
        self.require(reasons, "stop cancelled", f"{symbol} {order.client_id} for no reason")

    def filled(self, fill):
        order, checker = self.account.order(fill.client_id), self.checker
        if order and order.ticket.kind == "stop" and fill.symbol in self.to_lower:
            level, dividend = self.to_lower.pop(fill.symbol)
            # The owner's tighter stop on a part of the holding is lowered from its own level.
            theirs = float(self.run.owner.partial_stops.get(fill.symbol, inf)) - dividend
            if abs(float(order.ticket.stop) - theirs) <= TICK_SIZE:
                level = theirs + dividend
            untouched = float(order.ticket.stop) > level - dividend / 2
            crossed = self.account.price(fill.symbol, fill.at) + dividend > level + TICK_SIZE
            # The last minute before the open is the writer's last chance.
            since = checker.session.open - timedelta(minutes=1)
            able = checker.hindered_until(fill.symbol) < since and order.submitted_at < since
            able = able and order.client_id not in self.cancelling
            # One that fired on an earlier day only waits for shares that could not be sold then.
            fills = (e for e in self.run.broker.executions if e.client_id == order.client_id)
            able = able and all(each.at >= since for each in fills)
            self.require(not (untouched and crossed and able), "sale", f"{fill.symbol} ex-dividend")
        if checker.held[fill.symbol] <= 0:
            self.floor.pop(fill.symbol, None)
            self.due_back.pop(fill.symbol, None)
        elif checker.held[fill.symbol] == fill.signed_shares:
            self.opened(fill, order)

    def opened(self, fill, order):
        # The first stop of an outside purchase is the writer's to choose.
        stop = order and fill.client_id not in self.run.owner.orders and order.ticket.stop
        self.ceiling[fill.symbol] = float(stop) if stop else inf
        self.decided_since[fill.symbol] = fill.at - timedelta(hours=1)

    def is_current(self, order):
        settled_at = self.restated_at.get(order.ticket.symbol)
        return settled_at is None or order.submitted_at >= settled_at

    def is_restated(self, order):
        """It was placed for an event, at the level that the floor has only to within a tick."""
        symbol = order.ticket.symbol
        above = float(order.ticket.stop) - self.floor.get(symbol, inf)
        return order.submitted_at >= self.decided_since[symbol] and 0 < above < TICK_SIZE + 1e-9

    def tick_ended(self, wake):
        checker, now = self.checker, self.clock.now()
        # A reverse split can end a position too, by paying all of it in cash.
        self.floor = {symbol: stop for symbol, stop in self.floor.items() if symbol in checker.held}
        self.due_back = {s: level for s, level in self.due_back.items() if s in checker.held}
        self.note_stops()
        unprotected = self.needlessly_unprotected()
        self.unprotected_since = {
            symbol: self.unprotected_since.get(symbol, now) for symbol in unprotected
        }
        for symbol, since in self.unprotected_since.items():
            self.require(not checker.has_had_time(symbol, since), "bare", f"{symbol} {since:%T}")
            if self.run.broker.is_open():
                self.require(wake - now <= timedelta(seconds=PATIENCE), "bare", f"{symbol} sleeps")

    def note_stops(self):
        checker, now = self.checker, self.clock.now()
        for order in self.account.open_orders():
            key, symbol = order.client_id, order.ticket.symbol
            if order.status == "cancelling":
                since = self.cancelling.setdefault(key, now)
                if since and now - since > timedelta(seconds=20):
                    checker.seen["fault: stuck cancel"] += 1
                    self.cancelling[key] = None
                if self.cancelling[key] is None:
                    self.stuck_today.add(symbol)
            if order.status != "working" or order.ticket.kind != "stop":
                continue
            stop = float(order.ticket.stop)
            if key in self.run.owner.orders:
                # It is the holding's stop if it is for all of it, once the writer could see it.
                whole = order.remaining == checker.held.get(symbol)
                if not whole or checker.hindered_until() >= checker.began:
                    continue
            current = self.is_current(order) or self.is_restated(order)
            if current and key not in self.run.replies.unlisted():
                self.floor[symbol] = max(self.floor.get(symbol, 0), stop)
                known = self.ceiling.get(symbol, inf)
                self.ceiling[symbol] = max(stop, known) if known < inf else stop

    def needlessly_unprotected(self):
        """Symbols with shares that have no stop, and that no young or dying order accounts for."""
        spoken_for, excused = Counter(), set(self.account.ledger().delisted)
        for order in self.account.open_orders():
            ticket = order.ticket
            young = self.clock.now() - order.submitted_at <= timedelta(seconds=REPRICE)
            in_hand = young or order.status == "cancelling" or ticket.kind != "limit"
            if ticket.side == "buy" and in_hand:
                excused.add(ticket.symbol)  # A stop beside it would be a wash trade.
            elif ticket.side == "sell" and order.status != "held" and in_hand:
                spoken_for[ticket.symbol] += order.remaining
        held = self.checker.held
        return [s for s, n in held.items() if n > spoken_for[s] and s not in excused]
