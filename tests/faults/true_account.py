"""The account as the broker's own ledger and the tape have it, free of lags and faults."""

from collections import defaultdict


class TrueAccount:
    def __init__(self, run):
        self.run, self.clock, self.scenario = run, run.clock, run.scenario

    def ledger(self):
        with self.run.broker._current():
            return self.run.broker._ledger

    def shares(self):
        return {symbol: holding.shares for symbol, holding in self.ledger().holdings.items()}

    def price(self, symbol, moment=None):
        return self.run.tape.last(symbol, moment or self.clock.now()).price

    def prices(self, moment=None):
        """Of the universe, and of whatever else is held."""
        symbols = {**self.scenario.instruments, **self.ledger().holdings}
        return {symbol: self.price(symbol, moment) for symbol in symbols}

    def equity(self, moment=None):
        ledger = self.ledger()
        held = (h.shares * self.price(symbol, moment) for symbol, h in ledger.holdings.items())
        return float(ledger.cash) + sum(held)

    def order(self, client_id):
        record = self.ledger().record(client_id)
        return record and record.order

    def open_orders(self):
        return [record.order for record in self.ledger().open.values()]

    def open_order(self, broker_id):
        return next((order for order in self.open_orders() if order.broker_id == broker_id), None)

    def unfilled(self, side):
        """Each live order's ticket and open shares, by id, with those still on their way."""
        on_way = self.run.in_transit
        orders = {key: (t, t.shares) for key, t in on_way.items() if not self.order(key)}
        for order in self.open_orders():
            if order.status != "held":
                orders[order.client_id] = order.ticket, order.remaining
        return {key: order for key, order in orders.items() if order[0].side == side}

    def on_offer(self):
        """Shares in working market sales, by symbol."""
        offered = defaultdict(int)
        for record in self.ledger().open.values():
            ticket = record.order.ticket
            if ticket.side == "sell" and (ticket.kind == "market" or record.triggered):
                offered[ticket.symbol] += record.order.remaining
        return offered

    def spare_cash(self):
        ordered = sum(n * (t.limit or 0) for t, n in self.unfilled("buy").values())
        return float(self.ledger().cash - ordered)
