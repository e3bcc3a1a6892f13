"""No duplicate, no short, no limit passed, no stream of refusals, no silent cancellation."""

from collections import Counter, defaultdict
from datetime import timedelta

from steward.core.instruments import Instrument
from tests.support.checker import COSTS, limits_passed, wilder_atr

LIMITS = {"max_name_weight": 0.2, "max_sector_weight": 0.4, "max_net_exposure": 0.9}
RISK_BUDGET, STOP_ATR = 0.005, 2
MOST_REFUSALS, REFUSALS_WITHIN = 15, timedelta(minutes=30)
"""Of one symbol and kind of order. A retry every two minutes is already too many."""


class OrderCheck:
    def __init__(self, checker):
        self.checker, self.account, self.seen = checker, checker.account, checker.seen
        self.run, self.require = checker.run, checker.require
        self.tickets, self.replacements = {}, set()

    def day_began(self):
        self.best_equity, self.refusals, self.owners_cancelled = 0, defaultdict(list), set()
        self.night_began = self.checker.clock.now()

    def is_new(self, key, ticket):
        self.seen["orders sent again"] += key in self.tickets
        self.require(self.tickets.setdefault(key, ticket) == ticket, "duplicate", f"{key} reused")
        return not self.account.order(key)

    def sent(self, key, ticket, replaced):
        if not self.checker.sql("select 1 from orders where client_id = ?", key):
            self.require(ticket.side == "sell", "unrecorded purchase", key)
            self.seen["protective orders sent with no journal"] += 1
        if replaced:
            self.seen["stops replaced"] += 1
            self.cancelled(replaced)
        # The broker itself keeps the shares of an order that it does not list from a second sale.
        apart = {key, replaced and replaced.client_id, *self.run.replies.unlisted()}
        apart |= {k for k in self.replacements if not self.account.order(k)}
        others = {k: o for k, o in self.account.unfilled(ticket.side).items() if k not in apart}
        same = {k: (t, n) for k, (t, n) in others.items() if t.symbol == ticket.symbol}
        # Market sales may share a holding between them, so long as they offer no share twice.
        if ticket.kind == "limit":
            ours = (t for k, (t, _) in same.items() if k not in self.run.owner.orders)
            self.require(all(t.kind == "stop" for t in ours), "duplicate", key)
        if ticket.side == "buy":
            self.purchase(key, ticket, [*others.values(), (ticket, ticket.shares)])
        elif ticket.symbol in self.account.ledger().delisted:
            return  # The broker refuses it, so it cannot go short. A stream of them is counted.
        elif not (replaced and replaced.status == "held"):
            offered = ticket.shares + sum(n for _, n in same.values())
            held = self.checker.held.get(ticket.symbol, 0)
            self.require(offered <= held, "short", f"{key} offers {offered} of {held}")

    def purchase(self, key, ticket, pending):
        checker, symbol, shares = self.checker, ticket.symbol, Counter(self.checker.held)
        self.seen["purchases"] += 1
        self.seen["top-ups"] += shares[symbol] > 0
        checker.breaker.purchase(key)
        cash = float(self.account.ledger().cash)
        cost = sum(n * float(t.limit or self.account.price(t.symbol)) for t, n in pending)
        self.require(cost <= cash, "negative cash", f"{key} commits {cost:.0f}")
        about = {s: Instrument(s, sector=s) for s in shares} | checker.scenario.instruments

        def passed(moment):
            prices, resulting, left = self.account.prices(moment), shares.copy(), cash
            for t, n in pending:
                if about[t.symbol].leverage * about[symbol].leverage > 0:
                    # A limit far under the market fills only where the shares are worth that.
                    value = n * min(prices[t.symbol], float(t.limit or "inf"))
                    resulting[t.symbol] += value / prices[t.symbol]
                    left -= value
            return limits_passed(symbol, resulting, prices, left, about, LIMITS)

        # The minute's price can change between the writer's look and its order.
        past = passed(checker.began) & passed(checker.clock.now())
        self.require(not past, "limit", f"{key} passes {past}")
        self.require(ticket.stop is not None, "no stop", key)
        default = STOP_ATR * wilder_atr(checker.scenario.published[symbol], checker.session.day)
        default *= checker.scenario.left_by_a_spin_off(symbol, checker.session.day)
        distance = max(float(ticket.limit - (ticket.stop or 0)), default)
        risk = (shares[symbol] + ticket.shares) * distance / self.best_equity
        self.require(risk <= RISK_BUDGET * COSTS, "limit", f"{key} risks {risk:.3%}")

    def refused(self, order, message):
        symbol = order.ticket.symbol
        if order.client_id in self.replacements:
            self.seen["fault: replace refused"] += 1
        else:
            self.seen["wash-trade refusals" if "wash" in message else "other real refusals"] += 1
        times, now = self.refusals[symbol, order.ticket.kind], self.checker.clock.now()
        times[:] = [*(at for at in times if now - at < REFUSALS_WITHIN), now]
        self.require(len(times) <= MOST_REFUSALS, "refusals", f"{symbol}: {message}")

    def cancelled(self, order):
        if order.client_id in self.run.owner.orders:
            self.seen["orders of the owner's cancelled"] += 1
            self.owners_cancelled.add(order.ticket.symbol)

    def crashed(self):
        self.refusals.clear()  # A new process counts them afresh.
        if self.run.has_unwritten_rows:
            self.owners_cancelled.clear()  # The alert died with the process, unwritten.

    def tick_ended(self, _):
        self.best_equity = max(self.best_equity, self.account.equity())
        cash, held = self.account.ledger().cash, self.checker.held
        self.require(cash >= 0, "negative cash", cash)
        self.require(min(held.values(), default=0) >= 0, "short", held)

    def day_ended(self):
        alerts = "select symbol from events where kind = 'owner_order' and alert and at >= ?"
        told = self.checker.sql(alerts, f"{self.night_began:%F %T}")
        silent = self.owners_cancelled - {symbol for (symbol,) in told}
        self.require(not silent, "unannounced", f"the owner's order of {silent} was cancelled")
