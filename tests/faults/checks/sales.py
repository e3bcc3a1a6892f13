"""Nothing is sold without a reason, and what the breaker or `flatten` wants sold goes promptly."""

import json
from datetime import datetime, timedelta
from math import inf

FLAT_SECONDS = 30
CLOSING = timedelta(minutes=3, seconds=FLAT_SECONDS)


class SaleCheck:
    def __init__(self, checker):
        self.checker, self.account, self.clock = checker, checker.account, checker.clock
        self.run = checker.run
        self.ordered = {}
        """Why each symbol may be sold out, from then until the writer next buys it."""
        self.due_since = {}
        """Holdings that must go."""

    def flatten(self, symbol):
        self.sell_out("flatten", [symbol] if symbol else self.checker.scenario.daily)

    def sell_out(self, why, symbols, since=None):
        self.checker.note_fills()
        for symbol in symbols:
            self.ordered[symbol] = why
            if symbol in self.checker.held:
                self.due_since.setdefault(symbol, since or self.clock.now())

    def move(self, symbol, new_symbol):
        if why := self.why(symbol):
            self.ordered[new_symbol] = why

    def why(self, symbol):
        """What explains a sale of that symbol now, if anything does."""
        if self.checker.breaker.loss_reached_the_limit():
            self.ordered |= dict.fromkeys(self.checker.scenario.daily, "a true loss")
        if symbol not in self.ordered and self.fell_to_its_stop(symbol):
            self.ordered[symbol] = "its stop"
        return self.ordered.get(symbol) or (self.decided(symbol, "sell") and "a decision")

    def fell_to_its_stop(self, symbol):
        """Within a spread of it, in this tick or the last minutes, which a crash can prolong."""
        stop, session = self.checker.stops.highest_wanted(symbol), self.checker.session
        stop = stop if stop < inf else self.first_stop(symbol)
        start = max(session.open, self.checker.stops.decided_since.get(symbol, session.open))
        return self.run.tape.crossing(symbol, start, self.clock.now(), stop * 1.0005, inf)

    def first_stop(self, symbol):
        """The writer's own choice for an outside purchase, which no order has shown yet."""
        query = "select holding ->> 'stop' from holdings where symbol = ? order by id desc limit 1"
        return next((float(stop or 0) for (stop,) in self.checker.sql(query, symbol)), 0)

    def decided(self, symbol, side):
        """Whether an agent's decision to trade that way still stands."""
        query = "select goal from goals where symbol = ? and day = ?"
        for (text,) in self.checker.sql(query, symbol, str(self.checker.session.day)):
            goal = json.loads(text)
            wanted = "buy" if goal["shares"] > goal["held"] else "sell"
            if wanted == side and goal["cause"] in ("manager", "reviewer"):
                deadline = goal.get("deadline")
                if not deadline or self.checker.began <= datetime.fromisoformat(deadline):
                    return True
        return False

    def sent(self, key, ticket):
        if ticket.side == "buy":
            self.ordered.pop(ticket.symbol, None)
        elif ticket.kind != "stop":
            self.checker.require(self.why(ticket.symbol), "sale", f"nothing explains {key}")

    def day_ended(self):
        """A sale through the stop that could not go out today keeps its reason overnight."""
        query = "select symbol from goals where day = ? and goal ->> 'cause' = 'stop'"
        for (symbol,) in self.checker.today(query):
            if symbol in self.checker.held and self.fell_to_its_stop(symbol):
                self.ordered.setdefault(symbol, "its stop")

    def tick_ended(self, _):
        checker, now = self.checker, self.clock.now()
        self.due_since = {s: since for s, since in self.due_since.items() if s in checker.held}
        if not self.due_since:
            return
        ledger, calendar = self.account.ledger(), checker.scenario.calendar
        trading = calendar.is_open(checker.began) and calendar.is_open(now + CLOSING)
        offered, orders = self.account.on_offer(), self.account.open_orders()
        cancelling = {order.ticket.symbol for order in orders if order.status == "cancelling"}
        for symbol, since in self.due_since.items():
            holding = ledger.holdings[symbol]
            locked = holding.bought_today if checker.scenario.next_day_selling else 0
            locked += sum(t.shares for t in checker.unlisted_stops().values() if t.symbol == symbol)
            waits = not trading or symbol in cancelling or symbol in ledger.delisted
            if waits or offered[symbol] >= holding.shares - locked:
                self.due_since[symbol] = now
            else:
                late = checker.has_had_time(symbol, since, FLAT_SECONDS)
                checker.require(not late, "not flat", f"{symbol} since {since:%T}")
