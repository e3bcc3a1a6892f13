"""The simulated broker, with replies that are wrong or missing for minutes on end."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal

from steward.broker.protocol import ActivityKind, BrokerUnavailable
from steward.core.orders import OrderStatus

POSITIONS = ("positions empty", "positions short", "positions stale", "positions down")
ORDERS = ("orders lag", "orders and activities lag", "orders down")
BALANCES = ("cash and equity", "cash", "equity", "previous equity")
ACCOUNT = (*(f"{figure} wrong" for figure in BALANCES), "balances zero", "account down")
KINDS = (*POSITIONS, *ORDERS, *ACCOUNT, "activities down")

_READS = {"open_orders": "orders", "orders_since": "orders", "find": "orders"}
_CENT = Decimal("0.01")


@dataclass
class LostOrder:
    """An order whose look-up fails for good."""

    symbol: str
    arrives: bool
    listed: bool
    """Whether the lists of orders show it. If not, they do from the evening on."""
    sent_before: bool = False


class WrongReplies:
    def __init__(self, run):
        self.run, self.real, self.clock, self.random = run, run.broker, run.clock, run.random
        self.active = {}
        """When each present fault began, by kind."""
        self.lost, self.losing_next, self.next_fate = {}, False, None
        self.stale, self.shortened, self.error, self.lag = [], {}, 0, timedelta()

    def __getattr__(self, name):
        return getattr(self.real, name)

    def start(self, kind, length):
        # Where orders and positions both hide a fill, no client can know what it holds.
        lagging = self.run.scenario.behaviour.position_lag_seconds
        hiding = self.showing(*POSITIONS, *ORDERS) or self.unlisted() or self.losing_next
        if (kind in POSITIONS + ORDERS and hiding) or (kind.endswith("lag") and lagging):
            return
        if kind in self.active or (kind in ACCOUNT and self.showing(*ACCOUNT)):
            return
        name = kind
        if kind in POSITIONS:
            self.stale = self.real.positions()
            some = [p.symbol for p in self.stale if self.random.random() < 0.5]
            self.shortened = {symbol: self.random.choice([0, 0, 0.5]) for symbol in some}
        elif kind in ORDERS:
            self.lag = timedelta(seconds=self.random.choice([60, 90, 240]))
        elif kind.endswith("wrong"):
            share = self.random.choice([-0.003, -0.01, -0.05, -0.05, -0.3, 0.01, 0.05, 0.05, 0.3])
            self.error = Decimal(share * self.run.account.equity()).quantize(_CENT)
            name = kind.replace("wrong", "too low" if share < 0 else "too high")
        self.run.seen[f"wrong reply: {name}"] += 1
        self.active[kind] = self.clock.now()
        self.run.checker.excuse_buying(length)
        self.run.later(self.clock.now() + length, self.active.pop, kind, None)

    def lose_an_order(self, fate=None):
        self.next_fate = fate
        self.losing_next = not self.showing(*POSITIONS, *ORDERS)

    def lose(self, order):
        """What becomes of this order, if it is one that can never be looked up."""
        if lost := self.lost.get(order.client_id):
            lost.sent_before = True
        elif self.losing_next and not self.run.account.order(order.client_id):
            hides = not self.run.scenario.behaviour.position_lag_seconds
            fates = ["never arrives", "listed", *["unlisted"] * hides]
            fate = self.next_fate or self.random.choice(fates)
            lost = LostOrder(order.ticket.symbol, fate != "never arrives", fate != "unlisted")
            self.lost[order.client_id], self.losing_next = lost, False
            self.run.seen[f"wrong reply: an order cannot be looked up, {fate}"] += 1
            self.run.checker.order_lost(order.client_id, lost)
        return lost

    def clear(self):
        self.active, self.losing_next = {}, False
        for lost in self.lost.values():
            lost.listed = True

    def showing(self, *kinds):
        return any(kind in self.active for kind in kinds)

    def unlisted(self):
        return {key for key, lost in self.lost.items() if not lost.listed}

    def is_down(self, endpoint):
        always = endpoint == "activities" and not self.run.scenario.has_activities
        return always or f"{endpoint} down" in self.active

    def require_up(self, method, *args):
        if self.is_down(_READS.get(method, method)):
            raise BrokerUnavailable("503")
        if method == "find" and args[0] in self.lost:
            raise BrokerUnavailable("404 Not Found")

    def lagging_fills(self):
        began = self.active.get("orders lag") or self.active.get("orders and activities lag")
        since = began and max(began, self.clock.now() - self.lag)
        return [fill for fill in self.real.executions if fill.at > since] if since else []

    def account(self):
        account = self.real.account()
        if self.showing("balances zero"):
            return replace(account, cash=Decimal(0), equity=Decimal(0))
        wrong = next((figure for figure in BALANCES if self.showing(f"{figure} wrong")), None)
        names = wrong.replace("previous ", "previous_").split(" and ") if wrong else []
        return replace(account, **{name: getattr(account, name) + self.error for name in names})

    def positions(self):
        if self.showing("positions empty", "positions stale"):
            return self.stale if self.showing("positions stale") else []
        positions = self.real.positions()
        if self.showing("positions short"):
            cut = ((p, int(p.shares * self.shortened.get(p.symbol, 1))) for p in positions)
            return [replace(p, shares=n, unsellable=min(n, p.unsellable)) for p, n in cut if n]
        return positions

    def activities(self, since):
        activities = self.real.activities(since)
        late = self.lagging_fills() if self.showing("orders and activities lag") else []
        if not late:
            return activities
        return [a for a in activities if a.kind is not ActivityKind.FILL or a.at < late[0].at]

    def orders(self):
        unlisted = self.unlisted()
        return self.lagged([o for o in self.real.orders() if o.client_id not in unlisted])

    def open_orders(self):
        if not self.active and not self.lost:
            return self.real.open_orders()
        return [order for order in self.orders() if not order.status.is_final]

    def orders_since(self, since):
        return [order for order in self.orders() if order.submitted_at > since]

    def find(self, client_id):
        return self.lagged(self.real.find(client_id))

    def submit(self, order):
        return self.lagged(self.real.submit(order))

    def trade_by_hand(self, client_id, ticket):
        return self.lagged(self.real.trade_by_hand(client_id, ticket))

    def lagged(self, orders):
        """As they stood before the fills that do not show yet."""
        late = defaultdict(list)
        for fill in self.lagging_fills():
            late[fill.client_id].append(fill)
        return [_before(order, late) for order in orders] if late else orders


def _before(order, late):
    if fills := late.get(order.client_id):
        filled = order.filled - sum(fill.shares for fill in fills)
        order = replace(
            order,
            status=OrderStatus.WORKING,
            filled=filled,
            filled_value=order.filled_value - sum(fill.shares * fill.price for fill in fills),
            fees=order.fees - sum(fill.fee for fill in fills),
            filled_at=order.filled_at if filled else None,
        )
    waiting = order.parent_id in late and order.status is OrderStatus.WORKING
    return replace(order, status=OrderStatus.HELD) if waiting else order
