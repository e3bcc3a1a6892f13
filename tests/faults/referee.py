"""Judges a faulted run by the broker's own ledger, with none of the product's arithmetic."""

import json
import sqlite3
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tests.support.checker import COSTS, limits_passed, wilder_atr

LIMITS = {"max_name_weight": 0.2, "max_sector_weight": 0.4, "max_net_exposure": 0.9}
RISK_BUDGET, STOP_ATR, DAILY_LOSS = 0.005, 2, 0.03
TICK = timedelta(seconds=5)
# What the writer waits for by design, in seconds: an order that may be on its way or a refusal to
# pass, a limit order to fill, and a direct trade to be told from a position that lags.
PATIENCE, REPRICE, SETTLING = 30, 15, 60


class Referee:
    def __init__(self, world, path):
        self.world, self.seen, self.clock = world, world.seen, world.clock
        self.scenario, self.journal = world.scenario, sqlite3.connect(path)
        self.violations = []
        self.tickets, self.unrecorded, self.halted = {}, set(), set()
        self.hindered, self.bare_since, self.stops = {}, {}, {}
        self.day, self.began, self.fills_seen = None, self.clock.now(), 0
        self.held, self.false_loss, self.best_equity = {}, 0, 0
        self.cancelling, self.unanswered = {}, {}

    def close(self):
        self.journal.close()

    def require(self, holds, kind, detail=""):
        if not holds:
            self.violations.append(f"{kind}: {detail} at {self.clock.now():%F %T}")

    def sql(self, query, *values):
        return self.journal.execute(query, values).fetchall()

    # The truth, free of lags and faults.

    def ledger(self):
        with self.world.broker._current() as ledger:
            return ledger

    def shares(self):
        return {symbol: holding.shares for symbol, holding in self.ledger().holdings.items()}

    def prices(self, moment=None):
        moment = moment or self.clock.now()
        return {s: self.world.tape.last(s, moment).price for s in self.scenario.instruments}

    def equity(self, moment=None):
        prices = self.prices(moment)
        return float(self.ledger().cash) + sum(n * prices[s] for s, n in self.shares().items())

    def loss(self, moment=None):
        return 1 - self.equity(moment) / (float(self.ledger().previous_equity) - self.false_loss)

    def unfilled(self, side):
        """Each live order's ticket and open shares, by id, with those still on their way."""
        ledger, on_way = self.ledger(), self.world.in_transit
        orders = {key: (t, t.shares) for key, t in on_way.items() if not ledger.slip(key)}
        for key, slip in ledger.open.items():
            if slip.order.status != "held":
                orders[key] = slip.order.ticket, slip.order.remaining
        return {key: order for key, order in orders.items() if order[0].side == side}

    def spare_cash(self):
        ordered = sum(n * (t.limit or 0) for t, n in self.unfilled("buy").values())
        return float(self.ledger().cash - ordered)

    # Each order, as it leaves the writer.

    def sent(self, order):
        key, ticket = order.client_id, order.ticket
        self.seen["orders sent again"] += key in self.tickets
        self.require(self.tickets.setdefault(key, ticket) == ticket, "duplicate", f"{key} reused")
        self.unanswered[key] = ticket.symbol, self.clock.now() + timedelta(seconds=PATIENCE)
        if self.ledger().slip(key):
            return
        if not self.sql("select 1 from orders where client_id = ?", key):
            self.require(ticket.side == "sell", "unrecorded purchase", key)
            self.unrecorded.add(key)
            self.seen["protective orders sent with no journal"] += 1
        others = {k: order for k, order in self.unfilled(ticket.side).items() if k != key}
        same = [(t, n) for t, n in others.values() if t.symbol == ticket.symbol]
        if ticket.kind != "stop":
            self.require(all(t.kind == "stop" for t, _ in same), "duplicate", key)
        if ticket.side == "buy":
            self.purchase(key, ticket, [*others.values(), (ticket, ticket.shares)])
        else:
            offered, held = ticket.shares + sum(n for _, n in same), self.shares()
            self.require(offered <= held.get(ticket.symbol, 0), "short", f"{key} offers {offered}")
        if ticket.kind == "stop":
            # No broker takes a stop above the market, which can fall during a tick.
            market = min(self.prices(at)[ticket.symbol] for at in (self.began, self.clock.now()))
            level = self.stops.get(ticket.symbol, 0)
            falls = float(ticket.stop) < level < market * 0.999
            self.require(not falls, "falling stop", f"{key} at {ticket.stop}, was {level}")

    def purchase(self, key, ticket, pending):
        symbol, shares = ticket.symbol, Counter(self.shares())
        self.seen["purchases"] += 1
        self.seen["top-ups"] += shares[symbol] > 0
        tripped = self.sql("select 1 from breaker_checks where tripped and day = ?", str(self.day))
        self.require(not tripped and self.day not in self.halted, "after the breaker", key)
        # The minute's price can change between the writer's look and its order.
        moments = self.began, self.clock.now()
        self.require(min(map(self.loss, moments)) < DAILY_LOSS + 0.0005, "daily loss", key)
        cost = sum(n * float(t.limit or self.prices()[t.symbol]) for t, n in pending)
        self.require(cost <= self.ledger().cash, "negative cash", f"{key} commits {cost:.0f}")

        def passed(moment):
            prices, resulting, about = self.prices(moment), shares.copy(), self.scenario.instruments
            cash = float(self.ledger().cash)
            for t, n in pending:
                if about[t.symbol].leverage * about[symbol].leverage > 0:
                    resulting[t.symbol] += n
                    cash -= n * prices[t.symbol]
            return limits_passed(symbol, resulting, prices, cash, about, LIMITS)

        past = set.intersection(*map(passed, moments))
        self.require(not past, "limit", f"{key} passes {past}")
        self.require(ticket.stop is not None, "no stop", key)
        default = STOP_ATR * wilder_atr(self.scenario.daily[symbol], self.day)
        distance = max(float(ticket.limit - (ticket.stop or 0)), default)
        risk = (shares[symbol] + ticket.shares) * distance / self.best_equity
        self.require(risk <= RISK_BUDGET * COSTS, "limit", f"{key} risks {risk:.3%}")

    def accepted(self, order):
        self.unanswered.pop(order.client_id, None)
        self.hinder(order.ticket.symbol, 0)

    def refused(self, order, message):
        self.seen["wash-trade refusals" if "wash" in message else "other real refusals"] += 1
        self.hinder(order.ticket.symbol, PATIENCE)

    # Cover, tick by tick.

    def hinder(self, symbol, seconds):
        """Something beyond the writer keeps that symbol, or all, from being covered this long."""
        until = self.clock.now() + timedelta(seconds=seconds)
        self.hindered[symbol] = max(until, self.hindered.get(symbol, until))

    def may_arrive_until(self, symbol):
        """For each order of the symbol that was sent and never taken."""
        return [until for of, until in self.unanswered.values() if of == symbol]

    def restarted(self):
        for symbol in self.scenario.instruments:
            pending = self.may_arrive_until(symbol)
            self.hinder(symbol, SETTLING if symbol in self.bare_since or pending else PATIENCE)

    def traded_by_hand(self, symbol):
        self.hinder(symbol, SETTLING)

    def tick_began(self):
        self.began = self.clock.now()
        if (day := self.scenario.calendar.day_of(self.began)) != self.day:
            self.day_began(day)
        self.note_fills()

    def day_began(self, day):
        self.day, self.false_loss, self.best_equity, self.unanswered = day, 0, 0, {}
        for symbol, shares in self.held.items():
            bars = self.scenario.daily[symbol]
            if shares and (bar := bars.on(day)) and bar.split != 1:
                quirk, told = self.scenario.quirks.splits, self.scenario.announces
                self.seen[f"splits of a holding: {quirk}{'' if told else ', unannounced'}"] += 1
                self.stops[symbol] = self.stops.get(symbol, 0) / bar.split - 0.011 / min(
                    1, bar.split
                )
                self.hinder(symbol, SETTLING)
                if quirk == "ignored":
                    self.false_loss += shares * bars.through(day, 2).close[0] * (1 - 1 / bar.split)
        self.held = self.shares()

    def note_fills(self):
        fills = self.world.broker.executions
        for fill in fills[self.fills_seen :]:
            self.held[fill.symbol] = held = self.held.get(fill.symbol, 0) + fill.signed_shares
            if held <= 0:
                self.stops.pop(fill.symbol, None)
            if fill.client_id.startswith("hand"):
                self.traded_by_hand(fill.symbol)
            self.hinder(fill.symbol, self.scenario.quirks.position_lag_seconds)
        self.fills_seen, self.held = len(fills), self.shares()
        # A reverse split can end a position too, by paying all of it in cash.
        self.stops = {symbol: stop for symbol, stop in self.stops.items() if symbol in self.held}

    def tick_ended(self, wake):
        self.seen["ticks"] += 1
        self.note_fills()
        ledger, now, view = self.ledger(), self.clock.now(), self.world.trader.writer.view
        self.best_equity = max(self.best_equity, self.equity())
        self.require(ledger.cash >= 0, "negative cash", ledger.cash)
        self.require(min(self.held.values(), default=0) >= 0, "short", self.held)
        if view and view.book.halted and view.snapshot.at >= self.began:
            self.note_halt()
        bare = self.needlessly_bare(ledger, now)
        self.bare_since = {symbol: self.bare_since.get(symbol, now) for symbol in bare}
        for symbol, since in self.bare_since.items():
            hindered = (self.hindered.get(key, since) for key in (symbol, None))
            allowed = max(since, *hindered, *self.may_arrive_until(symbol))
            self.require(self.began < allowed + TICK, "bare", f"{symbol} since {allowed:%T}")
            if self.world.broker.is_open():
                self.require(wake - now <= timedelta(seconds=PATIENCE), "bare", f"{symbol} sleeps")

    def note_halt(self):
        if self.day not in self.halted:
            self.halted.add(self.day)
            self.seen["breaker days"] += 1
            query = "select at from breaker_checks where tripped and day = ?"
            at = [_utc(at) for (at,) in self.sql(query, str(self.day))]
            if not at or at[0] >= self.began:
                # Its sales have cost their spread by now, which only adds to the loss.
                loss = max(self.loss(self.began), self.loss())
                self.require(loss > DAILY_LOSS - 0.001, "false trip", f"{loss:.2%}")

    def needlessly_bare(self, ledger, now):
        """Symbols with shares that have no stop, and that no young or dying order accounts for."""
        spoken_for, excused = Counter(), set()
        for key, slip in ledger.open.items():
            order, ticket = slip.order, slip.order.ticket
            if order.status == "cancelling":
                since = self.cancelling.setdefault(key, now)
                if since and now - since > timedelta(seconds=20):
                    self.seen["fault: stuck cancel"] += 1
                    self.cancelling[key] = None
            young = now - order.submitted_at <= timedelta(seconds=REPRICE)
            in_hand = young or order.status == "cancelling" or ticket.kind != "limit"
            if order.status == "working" and ticket.kind == "stop":
                level = self.stops.get(ticket.symbol, 0)
                self.stops[ticket.symbol] = max(level, self.restated(order))
            if ticket.side == "buy" and in_hand:
                excused.add(ticket.symbol)  # A stop beside it would be a wash trade.
            elif ticket.side == "sell" and order.status != "held" and in_hand:
                spoken_for[ticket.symbol] += order.remaining
        return [s for s, n in self.held.items() if n > spoken_for[s] and s not in excused]

    def restated(self, order):
        """A stop's level; nothing for one that may be in the terms of before a split."""
        bars, placed = self.scenario.daily[order.ticket.symbol], order.submitted_at
        since = bars.days > self.scenario.calendar.day_of(placed)
        return (
            0
            if (bars.split[since & (bars.days <= self.day)] != 1).any()
            else float(order.ticket.stop)
        )

    # The record, each evening.

    def day_ended(self, session):
        latest = "select max(id) from holdings group by symbol"
        rows = self.sql(f"select symbol, holding from holdings where id in ({latest})")
        lots = {s: sum(lot["shares"] for lot in json.loads(h)["lots"]) for s, h in rows}
        held = {symbol: shares for symbol, shares in lots.items() if shares}
        self.require(held == self.shares(), "journal", f"holds {held}, broker {self.shares()}")
        self.compare_fills()
        latest = "select max(id) from orders group by client_id"
        rows = self.sql(f"select client_id, status from orders where id in ({latest})")
        ours = {k: s for k, s in rows if s in ("unknown", "held", "working", "cancelling")}
        theirs = {key: slip.order.status.value for key, slip in self.ledger().open.items()}
        self.require(ours == theirs, "journal", f"open orders {ours.items() ^ theirs.items()}")
        self.seen["holdings at a close"] += len(held)
        if session.day == self.scenario.sessions[-1].day:
            self.count_outcomes()

    def compare_fills(self):
        recorded, executed = defaultdict(lambda: [0, 0, 0]), defaultdict(lambda: [0, 0, 0])
        traded = Counter()

        def add(total, shares, price, fee):
            total[:] = total[0] + shares, total[1] + shares * price, total[2] + fee

        for (text,) in self.sql("select fill from fills"):
            fill = json.loads(text)
            price, fee = Decimal(fill["price"]), Decimal(fill["fee"])
            add(recorded[fill["client_id"]], fill["shares"], price, fee)
            traded[fill["goal_key"]] += fill["shares"]
        for fill in self.world.broker.executions:
            add(executed[fill.client_id], fill.shares, fill.price, fill.fee)
        # What was traded by hand, or with no journal just before a crash, is known by its shares.
        for key in (recorded.keys() | executed.keys()) - {None} - self.unrecorded:
            ours, theirs = ([round(n, 2) for n in side[key]] for side in (recorded, executed))
            same = all(abs(a - b) <= Decimal("0.01") for a, b in zip(ours, theirs, strict=True))
            self.require(same or key.startswith("hand"), "journal", f"{key}: {ours} not {theirs}")
        for (text,) in self.sql("select goal from goals"):
            goal = json.loads(text)
            within = traded[goal["key"]] <= abs(goal["shares"] - goal["held"])
            self.require(within or not goal["shares"], "duplicate", f"{goal['key']} overfilled")

    def count_outcomes(self):
        queries = {
            "fills by": "select fill ->> 'cause', count(*) from fills group by 1",
            "goals ended by": "select ifnull(reason, 'fill'), count(*) from goal_ends group by 1",
            "plans:": "select reason, count(*) from adjustments where step not null group by 1",
            "events:": "select kind, count(*) from events group by 1",
        }
        for title, query in queries.items():
            self.seen.update({f"{title} {name}": times for name, times in self.sql(query)})
        pieces = Counter(fill.client_id for fill in self.world.broker.executions)
        self.seen["fault: partial fill"] += sum(times > 1 for times in pieces.values())
        quirks, days = self.scenario.quirks, len(self.scenario.sessions)
        self.seen["days with lagging positions"] += days * bool(quirks.position_lag_seconds)
        self.seen["days with lagging proceeds"] += days * bool(quirks.proceeds_lag_seconds)
        self.seen["days with the strict wash-trade rule"] += days * (not quirks.oto_exempt)
        self.seen["days in Shanghai"] += days * (self.scenario.calendar.exchange == "XSHG")


def _utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
