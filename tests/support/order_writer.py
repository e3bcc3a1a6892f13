"""The real order writer, journal and simulated broker on a hand-made market."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from sqlmodel import col, select

from steward.core.limits import ExecutionSettings, Limits
from steward.core.orders import Cause, Goal, OrderStatus, OrderType, Side
from steward.execution.writer import TICK, OrderWriter
from steward.journal.database import Journal
from steward.journal.tables import CommandRow, EventRow, FillRow, GoalEndRow, GoalRow
from steward.market.tape import HistoricalTape
from tests.support.trading import Market, flat


class BrokerProxy:
    """The line to a broker. `instead[name]` holds stand-ins for its next calls, and `always[name]`
    one for all; each gets the real method and the arguments."""

    def __init__(self, broker):
        self.broker, self.instead, self.always = broker, defaultdict(list), {}

    def __getattr__(self, name):
        real = getattr(self.broker, name)
        stand_in = self.instead[name].pop(0) if self.instead[name] else self.always.get(name)
        return (lambda *args: stand_in(real, *args)) if stand_in else real


class MovableTape(HistoricalTape):
    """Prices that a test sets override the bars while the market is open."""

    is_history = False

    def __init__(self, market):
        super().__init__(market.daily, {}, market.calendar, 1)
        self.prices = {}

    def last(self, symbol, moment):
        trade = super().last(symbol, moment)
        return trade and trade._replace(price=self.prices.get(symbol, trade.price))

    def crossing(self, symbol, start, end, floor, ceiling):
        if symbol not in self.prices:
            return super().crossing(symbol, start, end, floor, ceiling)
        trade = super().crossing(symbol, start, end, float("inf"), 0)
        inside = floor < self.prices[symbol] < ceiling
        return None if inside or not trade else trade._replace(price=self.prices[symbol])


class Account(Market):
    """Unless `rows` says otherwise, AAA, BBB, CCC and SPY stand at 100 for some days."""

    def __init__(self, path, rows=None, exchange="XNYS", settings=None, **behaviour):
        steady = {symbol: [flat(100)] * 4 for symbol in ("AAA", "BBB", "CCC", "SPY")}
        shanghai = exchange == "XSHG"
        super().__init__(steady | (rows or {}), exchange, 100 if shanghai else 1, settings)
        self.tape = MovableTape(self)
        self.broker = self.open_account(self.tape, next_day_selling=shanghai)
        self.behaviour(**behaviour)
        self.limits = Limits()
        self.line, self.journal, self.goals = (
            BrokerProxy(self.broker),
            Journal(path, durable=False),
            [],
        )
        self.restart()

    def restart(self):
        parts = self.line, self.line, self.journal, self.clock, self.calendar, self.instruments
        self.writer = OrderWriter(*parts, "SPY", self.limits, ExecutionSettings())

    def behaviour(self, **changes):
        self.broker.behaviour = replace(self.broker.behaviour, **changes)

    def price(self, **prices):
        self.broker.account()
        self.tape.prices |= prices
        self.behaviour()

    def when(self):
        return {"day": self.calendar.day_of(self.clock.now()), "at": self.clock.now()}

    def want(self, symbol, shares, stop=96, price=100, risk_per_share=None):
        now, held, key = self.clock.now(), self.held(symbol), f"goal {len(self.goals)}"
        terms = (stop, risk_per_share or price - stop) if shares > held else ()
        deadline = now + timedelta(minutes=30)
        goal = Goal(key, symbol, held, shares, Cause.MANAGER, now, deadline, price, *terms)
        self.goals.append(key)
        self.journal.add(GoalRow(**self.when(), key=key, symbol=symbol, goal=goal))

    def hold(self, stop=96, **shares):
        for symbol, count in shares.items():
            self.want(symbol, count, stop)
        self.run(60)
        assert {symbol: self.held(symbol) for symbol in shares} == shares
        return self

    def command(self, command, symbol=None):
        self.journal.add(CommandRow(**self.when(), command=command, symbol=symbol, reason="test"))

    def tick(self):
        return self.writer.tick()

    def run(self, seconds):
        """Tick now, and then whenever the writer asks or the broker has news."""
        end = self.clock.now() + timedelta(seconds=seconds)
        while (wake := min(self.tick(), end)) > (now := self.clock.now()):
            self.clock.advance_to(min(wake, max(self.broker.next_event(wake) or wake, now + TICK)))

    def held(self, symbol):
        return sum(p.shares for p in self.broker.positions() if p.symbol == symbol)

    def stops(self, symbol):
        """The shares that the broker protects, by level."""
        levels = defaultdict(int)
        for order in self.broker.open_orders():
            ticket = order.ticket
            if (ticket.symbol, ticket.kind, order.status) == (
                symbol,
                OrderType.STOP,
                OrderStatus.WORKING,
            ):
                levels[round(float(ticket.stop), 1)] += order.remaining
        return levels

    def purchases(self):
        return [order for order in self.broker.orders() if order.ticket.side is Side.BUY]

    def rows(self, table, *conditions):
        return self.journal.all(select(table).where(*conditions).order_by(col(table.id)))

    def fills(self):
        return [row.fill for row in self.rows(FillRow)]

    def events(self, kind):
        return self.rows(EventRow, EventRow.kind == kind)

    def alerts(self):
        return [row.kind.value for row in self.rows(EventRow, EventRow.alert)]

    def outcome(self):
        """How the latest goal ended: "reached", a reason, or None while it is open."""
        ends = self.rows(GoalEndRow, GoalEndRow.goal_key == self.goals[-1])
        return (ends[0].reason or "reached") if ends else None
