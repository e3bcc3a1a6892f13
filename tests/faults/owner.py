"""The account's owner, who trades, edits orders and moves cash at the broker's own screen."""

from contextlib import suppress
from decimal import Decimal

from steward.broker.ledger import SimulatedHolding, on_tick
from steward.broker.protocol import OrderRefused
from steward.core.orders import OrderType, Side, Ticket
from steward.core.prices import round_down
from tests.faults.wrong_replies import ORDERS, POSITIONS
from tests.support import corporate_events as broker_side


class Owner:
    def __init__(self, run):
        self.run, self.broker, self.account, self.random = run, run.broker, run.account, run.random
        self.orders = set()
        """The client ids of the orders that they placed."""
        self.partial_stops = {}
        """The price of a stop of theirs that is for only a part of a holding."""

    def act(self, _):
        """Not while orders or positions are wrong or late: no client could know of it in time."""
        run, replies = self.run, self.run.replies
        hidden = replies.showing(*POSITIONS, *ORDERS) or replies.unlisted() or run.in_transit
        if hidden or not self.broker.is_open():
            return
        acts = [self.tighten_a_stop, self.replace_an_exit, self.leave_an_order, self.move_cash]
        acts += [self.trade] * (0 if run.scenario.behaviour.position_lag_seconds else 2)
        with suppress(OrderRefused):
            self.random.choice(acts)()

    def trade(self):
        symbol = self.random.choice(self.tradable(self.run.scenario.instruments))
        held = self.account.shares().get(symbol, 0)
        self.cancel_orders(symbol)
        if held and self.random.random() < 0.6:
            ticket = Ticket(
                symbol, Side.SELL, OrderType.MARKET, self.random.choice([held, held // 2])
            )
        else:
            ticket = Ticket(symbol, Side.BUY, OrderType.MARKET, self.affordable(symbol))
        self.place(ticket, f"direct {ticket.side}")

    def leave_an_order(self, symbol=None):
        symbol = symbol or self.random.choice(self.tradable(self.run.scenario.instruments))
        held, price = self.account.shares().get(symbol, 0), self.account.price(symbol)
        lot = self.run.scenario.instruments[symbol].lot
        tickets = {
            "limit purchase": Ticket(
                symbol, Side.BUY, OrderType.LIMIT, self.affordable(symbol), round_down(price * 0.8)
            ),
            "take-profit": Ticket(
                symbol, Side.SELL, OrderType.LIMIT, held, round_down(price * 1.2)
            ),
            "tight stop on one lot": Ticket(
                symbol, Side.SELL, OrderType.STOP, lot, stop=round_down(price * 0.995)
            ),
        }
        name = self.random.choice(list(tickets) if held > lot else ["limit purchase"])
        # Theirs could fill while positions lag, as a direct trade would.
        if (
            tickets[name].kind is OrderType.STOP
            and self.run.scenario.behaviour.position_lag_seconds
        ):
            return
        self.cancel_orders(symbol)
        self.place(tickets[name], f"resting {name}")
        if tickets[name].kind is OrderType.STOP:
            self.partial_stops[symbol] = tickets[name].stop

    def tighten_a_stop(self):
        if order := self.working(OrderType.STOP):
            stop = round_down(
                (float(order.ticket.stop) + self.account.price(order.ticket.symbol)) / 2
            )
            if stop > order.ticket.stop:
                self.replace(order, "tightens a stop", stop=stop)

    def replace_an_exit(self):
        if order := self.working(OrderType.LIMIT):
            limit = round_down(self.account.price(order.ticket.symbol) * 0.99)
            self.replace(order, "replaces a sale", limit=limit)

    def move_cash(self):
        run, share = self.run, self.random.choice([0.003, 0.02, 0.1, -0.003, -0.02, -0.1])
        amount = round(max(share * self.account.equity(), -self.account.spare_cash() / 2), 2)
        broker_side.transfer(self.broker, amount)
        run.seen[f"owner: {'deposit' if amount > 0 else 'withdrawal'}"] += 1
        run.checker.breaker.not_a_return += amount
        session = run.scenario.calendar.session_after(run.checker.session.day)
        # With no activities, cash that has come or gone is believed once it has stood overnight.
        run.checker.buying.excuse(
            self.run.clock.now() if run.scenario.has_activities else session.open
        )

    def invest_before_the_first_start(self):
        for symbol in self.random.sample(list(self.run.scenario.instruments), 3):
            shares, price = self.affordable(symbol), on_tick(self.account.price(symbol))
            with self.broker.back_office() as office:
                office.ledger.cash -= shares * price
                cost = round(price * Decimal(self.random.uniform(0.7, 1.3)), 2)
                office.ledger.holdings[symbol] = SimulatedHolding(
                    shares, cost, price, office.ledger.as_of
                )
            self.run.checker.journal.unordered[symbol, "buy"].add(shares, cost)
            self.run.seen["owner: holding before the first start"] += 1
            with suppress(OrderRefused):
                self.leave_an_order(symbol)

    def tradable(self, symbols):
        return [symbol for symbol in symbols if symbol not in self.account.ledger().delisted]

    def affordable(self, symbol):
        lot = self.run.scenario.instruments[symbol].lot
        return int(self.account.spare_cash() / 10 / self.account.price(symbol)) // lot * lot

    def working(self, kind):
        """One of the sales of that kind, if any is working."""
        orders = [
            order
            for order in self.account.open_orders()
            if (order.ticket.side, order.ticket.kind, order.status) == ("sell", kind, "working")
        ]
        return self.random.choice(orders) if orders else None

    def cancel_orders(self, symbol):
        for order in self.account.open_orders():
            if order.ticket.symbol == symbol:
                self.broker.cancel(order.broker_id)
        self.run.checker.owner_acted(symbol)

    def place(self, ticket, what):
        self.orders.add(key := f"owner-{next(self.run.numbers)}")
        self.broker.trade_by_hand(key, ticket)
        self.run.seen[f"owner: {what}"] += 1

    def replace(self, order, what, **terms):
        self.orders.add(broker_side.owner_replaces(self.broker, order, **terms).client_id)
        self.run.checker.owner_acted(order.ticket.symbol)
        self.run.seen[f"owner: {what}"] += 1
